"""`svd` and `auto` against NumPy's dense SVD, on easy and on awkward matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.ndimage import gaussian_filter

from eigenpose.decomposition import (
    decompose,
    energy_change,
    energy_recovery,
    matrix,
    residue,
    sources,
    subspace_criterion,
)
from eigenpose.scenes import EigenposeError, EigenposeWarning

SIDE = 40


def with_spectrum(n, singular_values, seed=0):
    """Images (n, SIDE, SIDE) that are white in space, with these singular values once centred."""
    rng, rank = np.random.default_rng(seed), len(singular_values)
    left = rng.normal(size=(n, rank))
    left, right = (
        np.linalg.qr(left - left.mean(0)).Q,
        np.linalg.qr(rng.normal(size=(SIDE**2, rank))).Q,
    )
    return (left * singular_values @ right.T + 0.05).reshape(n, SIDE, SIDE).astype(np.float32)


def smooth(n, seed=0):
    noise = np.random.default_rng(seed).normal(size=(n, SIDE, SIDE))
    return gaussian_filter(noise, (0, 4, 4)).astype(np.float32)


def dense(images, center=True):
    rows = images.reshape(len(images), -1).astype(float)
    rows -= center * rows.mean(axis=0)
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    return rows, values, vectors


def hiding(pattern, in_one_image=False):
    """Smooth images, and a pattern that only just belongs among their 8 eigenimages."""
    images = smooth(500)
    values = dense(images)[1]
    amounts = np.eye(500)[250] if in_one_image else np.random.default_rng(1).normal(size=500)
    strength = np.sqrt(values[7] ** 2 + 3e-3 * np.sum(values**2))
    hidden = amounts[:, None, None] * pattern
    return (images + strength * hidden / np.linalg.norm(hidden)).astype(np.float32)


def two_pixels():
    pattern = np.zeros((SIDE, SIDE))
    pattern[20, 20:22] = 1, -1
    return pattern


MATRICES = {
    "smooth": lambda: smooth(400),
    "noise": lambda: np.random.default_rng(0).random((300, SIDE, SIDE), np.float32),
    "tall": lambda: smooth(900)[:, :12, :12],
    "flat rows": lambda: smooth(200).reshape(200, -1),
    "slow decay": lambda: with_spectrum(400, np.arange(1, 300) ** -0.3),
    "steep decay": lambda: with_spectrum(200, 0.5 ** np.arange(14)),
    "faint on bright": lambda: 0.1 * smooth(300) + 1,
    "chequerboard": lambda: hiding(np.indices((SIDE, SIDE)).sum(axis=0) % 2 - 0.5),
    "two pixels": lambda: hiding(two_pixels()),
    "one odd image": lambda: hiding(np.random.default_rng(2).normal(size=(SIDE, SIDE)), True),
}


@pytest.fixture(params=["held", "streamed"])
def memory(request, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_VALUES", 20 * SIDE**2)
    if request.param == "streamed":
        monkeypatch.setattr(matrix, "MEMORY_BYTES", 400_000)


@pytest.mark.parametrize("kind", MATRICES)
def test_auto_keeps_its_promise_and_reports_the_energy_of_the_matrix_itself(kind, memory):
    images = MATRICES[kind]()
    rows, values, _ = dense(images)
    result = decompose(images, k=8)
    measured = energy_recovery(rows, result.basis)
    assert np.sum(values[:8] ** 2) / np.sum(values**2) - measured[-1] < 5e-4
    assert_allclose(result.energy, measured, atol=2e-5)
    assert_allclose(result.basis @ result.basis.T, np.eye(8), atol=2e-4)
    assert_allclose(result.coordinates, rows @ result.basis.T, atol=1e-4 * values[0])
    assert_allclose(result.mean, images.mean(axis=0, dtype=float).ravel(), atol=1e-6)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("kind", ["smooth", "tall", "slow decay"])
def test_svd_is_exact(kind, center, memory):
    images = MATRICES[kind]()
    _, values, vectors = dense(images, center)
    result = decompose(images, method="svd", k=12, center=center)
    assert_allclose(result.singular_values, values[:12], rtol=5e-6)
    assert subspace_angles(result.basis.T, vectors[:12].T).max() < 5e-4
    assert result.mean.any() == center


@pytest.mark.parametrize("method", ["auto", "svd"])
def test_the_three_stopping_rules(method, memory):
    shares = np.r_[0.3, 0.2, np.linspace(0.01, 0.0025, 80)]
    images = with_spectrum(200, np.sqrt(shares))
    assert len(decompose(images, method=method, k=5).basis) == 5
    assert len(decompose(images, method=method, energy=0.4).basis) == 2
    assert len(decompose(images, method=method, energy=np.sum(shares[:60]) - 1e-3).basis) == 60
    assert len(decompose(images, method=method, energy=1).basis) == 82
    assert len(decompose(images, method=method, energy_step=0.1).basis) == 3  # the small one counts


def test_svd_ends_quietly_among_equal_singular_values(memory, recwarn):
    result = decompose(with_spectrum(200, np.ones(150)), method="svd", k=8)
    assert_allclose(result.singular_values, 1, rtol=1e-5)
    assert not recwarn.list


def test_ties_are_kept_together_on_request():
    images = with_spectrum(100, np.sqrt([0.5, 0.2, 0.2, 0.04, 0.04, 0.02]))
    assert len(decompose(images, energy_step=0.05).basis) == 4
    assert len(decompose(images, energy_step=0.05, keep_ties=True).basis) == 5


def test_asking_for_more_than_the_images_span_is_reported(memory):
    with pytest.warns(EigenposeWarning, match="k = 20 was not reached: 3 eigenimages"):
        result = decompose(with_spectrum(120, [3, 2, 1]), k=20)
    assert_allclose(result.singular_values, [3, 2, 1], rtol=1e-5)


def test_a_stream_whose_sample_is_blank_is_still_solved(monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_VALUES", 20 * SIDE**2)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", 1)
    images = smooth(60)
    images[:20] = 0
    assert_allclose(
        decompose(images, method="svd", k=4).singular_values, dense(images)[1][:4], rtol=1e-5
    )


def test_the_result_is_the_same_on_any_number_of_threads(monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        results.append(decompose(smooth(1500), k=8).basis)
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    ("images", "options", "words"),
    [
        (smooth(9), {"k": 0}, "1 or more"),
        (smooth(9), {"k": 2.5}, "whole number"),
        (smooth(9), {"energy": 90}, "such as 0.9"),
        (smooth(9), {"energy_step": float("nan")}, "such as 0.01"),
        (smooth(9), {"k": 2, "energy": 0.5}, "just one"),
        (smooth(9), {"k": 2, "method": "pca"}, "auto, harmonic, svd"),
        (smooth(9), {"k": 2, "method": "harmonic"}, "no regular grid"),
        (smooth(9), {"k": 2, "views": "ring:10"}, r"\(10, ...\)"),
        (smooth(4), {"k": 2, "method": "harmonic", "views": "ea:1"}, "so coarse a grid"),
        (np.zeros((4, 3, 3)), {"k": 2}, "all black"),
        (np.full((4, 3, 3), 0.3), {"k": 2}, "all the same"),
        (np.full((4, 3, 3), np.nan), {"k": 2}, "NaN"),
    ],
)
def test_mistakes_are_named(images, options, words):
    with pytest.raises(EigenposeError, match=words):
        decompose(images, **options)


def test_the_measures_on_a_plane_tilted_by_a_known_angle():
    cos, sin = np.cos(0.4), np.sin(0.4)
    true, tilted = np.eye(4)[:2], np.array([[0, cos, sin, 0], [-1, 0, 0, 0]])
    images = np.diag([3.0, 2, 1, 1])
    assert_allclose(energy_change(images, tilted), [(4 * cos**2 + sin**2) / 15, 9 / 15])
    assert_allclose(energy_recovery(images, true), [9 / 15, 13 / 15])
    assert subspace_criterion(true, tilted) == pytest.approx(np.sqrt((1 + cos**2) / 2))
    assert subspace_criterion(true, np.eye(4)[2::-1]) == pytest.approx(1)
    assert residue(true, tilted) == pytest.approx(2 * np.sin(0.2))
    assert residue(true, np.eye(4)[2:], normalized=True) == pytest.approx(1)
    with pytest.raises(EigenposeError, match="orthonormal"):
        energy_recovery(images, 2 * true)


def test_the_residue_of_equal_spans_is_never_the_root_of_a_negative():
    rng = np.random.default_rng(0)
    for _ in range(50):
        basis, turn = (
            np.linalg.qr(rng.normal(size=(30, 6))).Q.T,
            np.linalg.qr(rng.normal(size=(6, 6))).Q,
        )
        assert 0 <= residue(basis, turn @ basis) < 1e-6
