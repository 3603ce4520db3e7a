"""The hand-vectorised loops and the shortcuts, beside their plain definitions."""

import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from sklearn.decomposition import PCA

from eigenpose.core import EigenposeWarning
from eigenpose.decomposition import HarmonicPCA, build_eigenspace, decompose, matrix, sources
from eigenpose.decomposition.keyviews import charts, layers
from eigenpose.decomposition.keyviews.appearance import describe
from eigenpose.decomposition.keyviews.sight import aims, look_at
from eigenpose.decomposition.normalize import REACH, placements, reframe
from eigenpose.decomposition.solvers import wide
from eigenpose.decomposition.sources import ArraySource
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene, parse_grid


@pytest.mark.parametrize(("shape", "width"), [((7, 9), 3), ((32, 32), 16), ((1, 5), 21)])
def test_sparse_blocks_multiply_as_the_dense_matrix(shape, width):
    rng = np.random.default_rng(0)
    images = rng.standard_normal((45, 1, *shape), np.float32)
    images *= rng.random((45, 1, shape[0], 1)) < 0.4
    images[:13] = 0  # a whole block
    rows, weights = images.reshape(45, -1), rng.random(45)
    held = matrix.ImageMatrix(ArraySource(images), center=True, weights=weights)
    dense = np.sqrt(weights)[:, None] * (rows - weights @ rows / weights.sum())
    right, left = (rng.standard_normal((n, width), np.float32) for n in dense.shape[::-1])
    np.testing.assert_allclose(held.pixel_energy, (dense**2).sum(axis=0), atol=1e-9)
    np.testing.assert_allclose(held.times(right), dense @ right, atol=1e-4)
    np.testing.assert_allclose(held.transposed_times(left), dense.T @ left, atol=1e-4)
    np.testing.assert_allclose(held.both_products(right)[1], dense.T @ dense @ right, atol=1e-3)
    pixels = rng.integers(rows.shape[1], size=40)
    assert np.array_equal(np.vstack(list(held.map(lambda b: b.at(pixels)))), rows[:, pixels])
    distances = np.hstack(list(held.map(lambda block: block.distances(rows[20]))))
    np.testing.assert_allclose(distances, (rows * (rows - 2 * rows[20])).sum(axis=1), atol=1e-3)


@pytest.mark.parametrize("shape", [(3, 2), (9, 8), (50, 77), (300, 201)])
@pytest.mark.parametrize("side", [5, 40, 64])
def test_reframing_is_by_tent_filters(shape, side):
    rng = np.random.default_rng(0)
    frames = rng.random((6, 2, *shape), np.float32)
    frames[:3, :, : shape[0] // 3] = frames[1:4, :, -(shape[0] // 3) :] = 0
    places = rng.uniform((-0.3, -0.3, 0.02), (1.3, 1.3, 0.5), (6, 3)) * shape[0]
    offsets = np.arange(side) - (side - 1) / 2

    def tents(middle, step, n):
        reach = max(step, 1)
        gaps = np.arange(-2000, 2000) - (middle + step * offsets[:, None])
        weights = (reach - np.abs(gaps)).clip(min=0)
        return (weights / weights.sum(axis=1, keepdims=True))[:, 2000 : 2000 + n]

    for found, frame, (x, y, radius) in zip(
        reframe(frames, places, side), frames, places, strict=True
    ):
        step = 2 * REACH * radius / side
        expected = tents(y, step, shape[0]) @ frame @ tents(x, step, shape[1]).T
        expected *= np.hypot(offsets, offsets[:, None]) <= side / 2
        np.testing.assert_allclose(found, expected, atol=2e-5)


def test_layers_and_spectra_follow_their_definitions():
    rng, tuning = np.random.default_rng(0), layers.TUNING
    y, x = np.indices((64, 64))
    mask = np.clip(24 - np.hypot(x - 30, 1.5 * (y - 36)), 0, 1).astype(np.float32)
    images = rng.random((2, 64, 64), np.float32) ** 4 * mask

    def blur(picture, sigma=tuning.surround):
        return gaussian_filter(picture, sigma, mode="constant", truncate=6)

    levels = images.sum(axis=(1, 2), keepdims=True) / mask.sum()
    log = np.log(images[0] / levels[0] / np.maximum(mask, 1e-3) + tuning.shade)
    slope, cover = np.hypot(*np.gradient(log)), blur(mask) + 1e-3
    inside = np.prod([np.roll(mask, by, axis) for by in (1, -1) for axis in (0, 1)], axis=0)
    detail = (log - blur(log * mask) / cover) * mask
    texture = detail / np.sqrt(blur(detail**2) / cover + tuning.faint_texture**2)
    edges = np.sqrt(inside) * slope / (slope + tuning.strong_edge)
    expected = np.array([mask, edges, texture, *(images - levels * mask)])
    found = layers.layers_of(mask[None, None], images[None])
    np.testing.assert_allclose(found[0], expected, atol=1e-3)

    kinds, radii = np.array([0, 1, 2, 3, 3]), (np.arange(16)[:, None] + 0.5) / 16 * 31
    rings = (31.5 + 31.5j) + radii * np.exp(2j * np.pi * np.arange(48) / 48)
    for spectrum, layer, kind in zip(
        layers.spectra_of(found, kinds)[0], expected, kinds, strict=True
    ):
        polar = map_coordinates(blur(layer, tuning.blurs[kind]), [rings.imag, rings.real], order=1)
        harmonics = np.fft.fft(polar * np.sqrt(radii))[:, :16] * np.sqrt([1] + [2] * 15)
        assert (
            np.abs(spectrum[0] + 1j * spectrum[1] - harmonics).max() < 1e-3 * abs(harmonics).max()
        )


def test_key_views_are_described_as_single_views_are_however_slanted(monkeypatch):
    scene = make_scene("sample:bracket", views="healpix:2", size=48, distance=1.4, color=True)
    dataset = render_dataset(scene)
    spaces = []
    for threads in ("1", "2"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        spaces.append(build_eigenspace(dataset, k=4, color=True))
    keys, other = (space.objects[0].keys for space in spaces)
    assert np.array_equal(keys.layers, other.layers)
    masks = dataset.read("mask").astype(np.float32)
    assert 0 < aims(placements(masks), dataset.lens)[2].sum() < len(masks)
    greys = dataset.read("images").astype(np.float32) @ np.float32([0.2126, 0.7152, 0.0722])
    sights = [look_at(*view, dataset.lens) for view in zip(greys, masks, strict=True)]
    np.testing.assert_allclose(keys.spectra, describe(sights), atol=1e-3)
    spans = keys.anchors[:, 3] / keys.anchors[:, 2]
    np.testing.assert_allclose(spans, [sight.span for sight in sights])


@pytest.mark.parametrize("views", ["healpix:4", "so3:3", "ring:12", "random:40", "random:500"])
def test_even_views_are_all_kept_as_the_full_search_would(views, monkeypatch):
    manifold = charts.Manifold(parse_grid(views).rotations())
    quick = manifold.spread_out()
    monkeypatch.setattr(charts, "_evenly_spread", lambda _: False)
    assert np.array_equal(quick, manifold.spread_out())


def test_rolled_images_too_many_to_copy_keep_the_steerable_route(monkeypatch):
    dataset = render_dataset(make_scene("sample:bracket", views="so3:2", size=48))
    images = dataset.read("images")[:, 0]
    held = decompose(images, views="so3:2", k=8)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", 1000)
    streamed = decompose(images, views="so3:2", k=8)
    assert held.solver == streamed.solver == "steerable"
    np.testing.assert_allclose(streamed.coordinates, held.coordinates, atol=1e-4)


@pytest.mark.parametrize("shape", [(30, 200), (200, 30)])
def test_most_of_a_small_matrixs_eigenimages_are_those_of_an_svd(shape):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((side, 25)))[0] for side in shape)
    rows = (left * np.geomspace(1, 1e-4, 25) @ right.T).astype(np.float32)
    found = decompose(rows, k=20)
    _, values, vectors = np.linalg.svd(rows - rows.mean(axis=0, dtype=float))
    assert found.solver == "gram"
    np.testing.assert_allclose(found.singular_values, values[:20], rtol=1e-6)
    np.testing.assert_allclose(np.abs(found.basis @ vectors[:20].T), np.eye(20), atol=1e-5)
    np.testing.assert_allclose(found.coordinates, found.transform(rows), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.int64, np.float64])
def test_the_transformer_takes_other_types_with_no_whole_copy(dtype, monkeypatch):
    rng = np.random.default_rng(0)
    rows = (rng.integers(0, 8, (4000, 4)) @ rng.integers(0, 8, (4, 256))).astype(dtype)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", 2**18)
    monkeypatch.setattr(matrix, "_BLOCK_VALUES", 2**14)
    monkeypatch.setattr(sources, "_CHUNK_VALUES", 2**12)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    ours, theirs = HarmonicPCA(3), PCA(3, svd_solver="full").fit(rows)
    ours.fit(rows)  # which compiles
    tracemalloc.start()
    ours.fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dtype is np.int64 or peak < 4 * rows.size
    assert ours.components_.dtype == ours.mean_.dtype == np.float64
    np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows), atol=0.05)


@pytest.mark.parametrize("method", ["auto", "svd"])
def test_large_images_that_repeat_give_no_eigenimage_of_rounding(method, monkeypatch):
    monkeypatch.setattr(wide, "_MOST_ITERATED_VALUES", 2**20)
    rows = np.tile(np.random.default_rng(0).random((5, 2**18), np.float32), (4, 1))
    with pytest.warns(EigenposeWarning, match="span no more"):
        found = decompose(rows, method=method, k=6)
    centered = rows - rows.mean(axis=0, dtype=float)
    assert (found.solver, found.k) == ("gram", 4)
    energies = np.linalg.eigvalsh(centered @ centered.T)[:-5:-1]
    np.testing.assert_allclose(found.singular_values**2, energies, rtol=1e-5)
    np.testing.assert_allclose(found.basis @ found.basis.T, np.eye(4), atol=1e-5)
