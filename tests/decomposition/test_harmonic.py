"""The published algorithms, each against the dense SVD of the matrix that it estimates."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from eigenpose.decomposition import (
    HarmonicSettings,
    decompose,
    energy_recovery,
    fourier_matrix,
    harmonic_images,
    matrix,
    spherical_harmonics,
    transform_for,
)
from eigenpose.decomposition.harmonics.plans import halving_schedule
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeWarning, make_scene, parse_grid


@cache
def rendered(views, lights="head", **options):
    scene = make_scene("sample:bracket", views=views, lights=lights, size=24, **options)
    return render_dataset(scene).read("images").reshape(-1, 24 * 24).astype(np.float32)


def weighted(images, views, lights=None, center=True):
    weights = np.outer(parse_grid(views).weights, parse_grid(lights).weights if lights else 1)
    weights = weights.reshape(-1, 1) / weights.mean()
    return np.sqrt(weights) * (images - center * np.mean(weights * images, axis=0))


def exact_energy(rows):
    squares = np.linalg.svd(rows, compute_uv=False) ** 2
    return np.cumsum(squares) / squares.sum()


def leading(rows, k):
    return np.linalg.svd(rows, full_matrices=False)[2][:k]


def harmonic(images, views, **options):
    return decompose(images, method="harmonic", views=views, **options)


def assert_same_span(one, other, angle=3e-3):
    assert subspace_angles(one.T, other.T).max() < angle


@pytest.mark.parametrize(
    ("views", "lights", "points"),
    [
        ("ring:64", None, 0.5),
        ("roll:32", None, 0.5),
        ("gl:16", None, 0.5),
        ("ea:16", None, 0.5),
        ("healpix:8", None, 0.5),
        ("hemisphere:8", None, 1),
        ("so3:3", None, 1),
        ("ring:36", "healpix:2", 2),
        ("ring:36", "gl:4", 2),
        ("healpix:3", "healpix:2", 2),
        ("so3:2", "healpix:1", 2),
    ],
)
def test_sixteen_eigenimages_are_close_to_exact(views, lights, points):
    images = rendered(views, lights or "head")
    rows, result = weighted(images, views, lights), harmonic(images, views, lights=lights, k=16)
    assert_allclose(result.energy, energy_recovery(rows, result.basis), atol=1e-5)
    assert (np.diff(result.singular_values) <= 0).all()  # sorted by what each was measured to hold
    assert_allclose(result.coordinates, (images - result.mean) @ result.basis.T, atol=1e-3)
    assert 100 * (exact_energy(rows)[15] - result.energy[-1]) < points


@pytest.mark.parametrize("center", [False, True])
def test_changs_algorithm_step_by_step(center):
    images = rendered("ring:64")
    rows = weighted(images, "ring:64", center=center)
    series = fourier_matrix(64).T @ rows
    count = np.argmax(np.cumsum(np.sum(series**2, axis=1)) >= 0.9 * np.sum(rows**2)) + 1
    vectors = leading(series[int(center) : count], count)
    vectors = vectors[np.argsort(-np.linalg.norm(rows @ vectors.T, axis=0))]
    k = np.argmax(energy_recovery(rows, vectors) >= 0.9) + 1
    result = harmonic(images, "ring:64", energy=0.9, center=center)
    assert (result.n_harmonics, len(result.basis)) == (count - center, k)
    assert_same_span(result.basis, vectors[:k])


def test_exact_rolls_have_their_fourier_images_as_eigenimages_in_equal_pairs():
    polar = np.random.default_rng(0).random((10, 16)) + np.cos(np.pi * np.arange(16) / 8)
    images = np.stack([np.roll(polar, step, axis=1).ravel() for step in range(16)])
    result = harmonic(images, "roll:16", k=15)
    values = np.linalg.svd(images - images.mean(axis=0), compute_uv=False)
    assert_allclose(result.singular_values, values[:15], rtol=1e-5)
    series = (fourier_matrix(16).T @ images)[1:]
    series /= np.linalg.norm(series, axis=1, keepdims=True)
    assert_allclose(np.abs(result.basis @ series.T).max(axis=1), 1, atol=1e-5)
    lone = len(harmonic(images, "roll:16", energy_step=0.5).basis)
    paired = len(harmonic(images, "roll:16", energy_step=0.5, keep_ties=True).basis)
    assert (lone, paired) == (1, 2)


def test_rolls_whose_shading_changes_do_not_get_the_closed_form():
    images = rendered("roll:32", "dir:1,0,-0.2", lights_frame="camera")
    exact = exact_energy(images - images.mean(axis=0))
    assert exact[5] - harmonic(images, "roll:32", k=6).energy[-1] < 2e-3


@pytest.mark.parametrize("views", ["healpix:4", "hemisphere:8", "so3:2"])
def test_the_first_round_is_the_svd_of_the_stronger_half_of_the_harmonic_images(views):
    images, transform = rendered(views), transform_for(views)
    spectrum = transform.matrix().T @ (images - images.mean(axis=0))
    kept = spectrum[np.argsort(-np.linalg.norm(spectrum, axis=1))[: len(spectrum) // 2]]
    result = harmonic(images, views, k=8)
    assert result.n_harmonics == len(kept)
    assert np.linalg.norm(leading(kept, 16) @ result.basis.T, axis=0).min() > 0.9999


def test_the_schedules_of_rounds():
    assert halving_schedule(576)[:4] == [288, 432, 504, 540]
    assert halving_schedule(4495)[:4] == [2247, 3371, 3933, 4214]
    assert halving_schedule(144)[-3:] == [142, 143, 144]
    assert halving_schedule(1) == [1]


def test_a_later_round_gives_what_starting_afresh_would():
    images, once = rendered("healpix:4"), HarmonicSettings(only_round=0)
    target = harmonic(images, "healpix:4", k=72, harmonic=once).energy[-1] + 0.002
    result = harmonic(images, "healpix:4", energy=target)
    afresh = harmonic(images, "healpix:4", energy=target, harmonic=HarmonicSettings(only_round=1))
    assert result.n_harmonics == 108
    assert result.energy[-2] < target <= result.energy[-1]
    assert_allclose(result.energy, afresh.energy, atol=1e-5)


@pytest.mark.parametrize(("views", "lights"), [("healpix:4", None), ("ring:8", "healpix:2")])
def test_a_target_that_the_transform_cannot_reach_is_reported(views, lights):
    n = len(parse_grid(views)) * (48 if lights else 1)
    noise = np.random.default_rng(0).normal(size=(n, 900))
    with pytest.warns(EigenposeWarning, match="target of 95 % was not reached"):
        result = harmonic(noise, views, lights=lights, energy=0.95)
    assert len(result.basis) == result.n_harmonics == (72 if lights else 144) - 1  # less the mean
    assert result.energy[-1] == pytest.approx(
        energy_recovery(noise - noise.mean(axis=0), result.basis)[-1], abs=1e-5
    )


@pytest.mark.parametrize("views", ["gl:8", "ea:8"])
def test_unequal_weights_estimate_the_weighted_matrix_about_the_weighted_mean(views):
    rng, grid = np.random.default_rng(0), parse_grid(views)
    images = spherical_harmonics(3, grid.directions()) @ rng.normal(size=(16, 50))
    result, rows = harmonic(images, views, k=5), weighted(images, views)
    assert_allclose(result.mean, grid.weights @ images / (4 * np.pi), atol=1e-6)
    assert_same_span(result.basis, leading(rows, 5))
    assert subspace_angles(result.basis.T, leading(images - images.mean(0), 5).T).max() > 0.1
    assert result.power.sum() == pytest.approx(1, abs=1e-5)
    assert result.power[4:].max() < 1e-9


def test_rendered_rolls_turn_the_way_that_the_wigner_functions_expect():
    images = rendered("so3:3")
    by_roll = images.reshape(108, 18, -1)
    reversed_rolls = by_roll[:, -np.arange(18)].reshape(images.shape)
    right, wrong = (harmonic(each, "so3:3", k=4).power.sum() for each in (images, reversed_rolls))
    assert right > wrong + 0.02


def test_pose_and_light_step_by_step():
    """The mean is taken from the images, and each series keeps its constant term."""
    images, lights = rendered("ring:36", "healpix:2"), parse_grid("healpix:2")
    centered = (images - images.mean(axis=0, dtype=float)).reshape(36, 48, -1)
    kept = []
    for harmonic_of_light in spherical_harmonics(2, lights.directions()).T:
        series = fourier_matrix(36).T @ (harmonic_of_light @ centered)
        energies = np.cumsum(np.sum(series**2, axis=1))
        kept.append(series[: np.argmax(energies >= 0.95 * energies[-1]) + 1])
    result = harmonic(images, "ring:36", lights="healpix:2", energy=0.6)
    assert result.n_harmonics == sum(map(len, kept)) - 1  # the very first is the mean, now zero
    assert_same_span(result.basis, leading(np.vstack(kept), len(result.basis)))


@pytest.mark.parametrize(
    ("views", "lights"),
    [("ring:36", "healpix:2"), ("gl:16", None), ("so3:2", "healpix:1"), ("roll:32", None)],
)
def test_streaming_gives_what_holding_gives(views, lights, monkeypatch):
    images = rendered(views, lights or "head")
    held = harmonic(images, views, lights=lights, k=10)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", images.nbytes // 8)
    streamed = harmonic(images, views, lights=lights, k=10)
    assert streamed.n_harmonics == held.n_harmonics
    assert_allclose(streamed.energy, held.energy, atol=3e-5)
    assert_allclose(streamed.power, held.power, atol=1e-6)


def test_nine_harmonic_images_relight_a_matte_surface():
    normals, lights = parse_grid("random:400").directions(), parse_grid("gl:16")
    images = np.maximum(lights.directions() @ normals.T, 0).reshape(-1, 20, 20)
    nine = harmonic_images(images, lights)
    # The clamped cosine's own expansion has these factors for degrees 0, 1 and 2.
    factors = np.repeat([np.pi, 2 * np.pi / 3, np.pi / 4], [1, 3, 5])
    assert_allclose(
        nine.images.reshape(9, -1).T, factors * spherical_harmonics(2, normals), atol=5e-3
    )
    lamps = parse_grid("random:3", seed=1).directions()
    truth = np.maximum(lamps @ normals.T, 0).sum(axis=0).reshape(20, 20)
    relit, fitted = (
        np.linalg.norm(x - truth) for x in (nine.relight(lamps), nine.reconstruct(truth))
    )
    assert fitted <= relit < 0.08 * np.linalg.norm(truth)
    sizes = [len(harmonic_images(images, lights, degree).images) for degree in (3, 4, 5)]
    assert sizes == [16, 25, 36]
