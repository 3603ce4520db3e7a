"""`build`, from Python and from the command line, on rendered datasets."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from eigenpose.decomposition import (
    build_eigenspace,
    check_build_options,
    decompose,
    load_eigenspace,
    matrix,
    power_spectrum,
)
from eigenpose.decomposition.options import METHODS
from eigenpose.decomposition.reproduction.setup import quietly
from eigenpose.render import render_dataset
from eigenpose.render.dataset import layout
from eigenpose.scenes import EigenposeError, make_scene, parse_grid


def render(views, path=None, model="sample:bracket", size=24, **options):
    return render_dataset(make_scene(model, views=views, size=size, **options), path)


def rows(*datasets):
    images = np.concatenate(
        [dataset.read("images").reshape(len(dataset), -1) for dataset in datasets]
    )
    return images.astype(float)


def exact_energy(images, k):
    squares = np.linalg.svd(images - images.mean(axis=0), compute_uv=False) ** 2
    return squares[:k].sum() / squares.sum()


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return render("ring:36", tmp_path_factory.mktemp("build") / "ring.zarr")


@pytest.mark.parametrize(
    ("views", "lights"),
    [
        *((grid, "head") for grid in ("ring:20", "roll:20", "gl:4", "ea:3", "healpix:2", "so3:1")),
        *(("hemisphere:4", "head"), ("ring:6", "healpix:1"), ("so3:1", "hemisphere:2")),
    ],
)
def test_every_grid_builds_by_every_method(views, lights, cli, tmp_path):
    dataset, output = render(views, tmp_path / "set.zarr", lights=lights), tmp_path / "space.npz"
    images = rows(dataset)
    for method in METHODS:
        words = "--method", method, "--normalize", "none", "--k", 6, "--json"
        assert cli("build", dataset.path, "-o", output, *words).json["k"] == 6
        space = load_eigenspace(output)
        assert_allclose(space.coordinates, space.coordinates_of(images), atol=1e-3)
        if method != "harmonic":
            assert space.energy[-1] == pytest.approx(exact_energy(images, 6), abs=5e-4)


def test_a_real_model_meets_the_promises(data):
    model = data / "objects/featuretype/featuretype.STL"
    dataset = render("healpix:8", model=model, size=32)
    exact = exact_energy(rows(dataset), 16)
    for method, points in (("svd", 1e-4), ("auto", 0.05), ("harmonic", 0.5)):
        space = build_eigenspace(dataset, method=method, normalize="none", k=16)
        assert 100 * abs(exact - space.energy[-1]) < points


def test_the_stopping_rules_and_centring_on_the_command_line(ring, cli, tmp_path):
    def build(*words):
        assert cli("build", ring.path, "-o", tmp_path / "space.npz", *words).status == 0
        return load_eigenspace(tmp_path / "space.npz")

    energy = build("--energy", 0.9).energy
    assert energy[-2] < 0.9 <= energy[-1]
    steps = np.diff(build("--energy-step", 0.02).energy)
    assert steps[-2] > 0.02 >= steps[-1]
    assert not build("--no-center").mean.any()
    assert build().mean.any()


@pytest.mark.parametrize("method", METHODS)
def test_several_datasets_on_different_grids_share_one_space(ring, method):
    mug = render("healpix:4", model="sample:mug")
    space = build_eigenspace([ring.path, mug], method=method, normalize="none", k=8)
    assert_allclose(space.coordinates, space.coordinates_of(rows(ring, mug)), atol=1e-3)
    tolerance = 0.01 if method == "harmonic" else 5e-4
    assert space.energy[-1] == pytest.approx(exact_energy(rows(ring, mug), 8), abs=tolerance)


def test_the_power_spectrum_of_a_ring_is_its_ffts(ring):
    images = rows(ring)
    power = np.sum(np.abs(np.fft.fft(images - images.mean(axis=0), axis=0)) ** 2, axis=1)
    folded = np.bincount(np.minimum(np.arange(36), 36 - np.arange(36)), power) / power.sum()
    space = build_eigenspace(ring, method="harmonic", normalize="none", k=35)
    assert_allclose(space.power, folded, atol=1e-6)
    assert_allclose(power_spectrum(space), folded, atol=1e-5)
    assert power_spectrum(build_eigenspace(render("random:12"))) is None


@pytest.mark.parametrize("method", METHODS)
def test_a_matrix_too_large_to_hold_is_streamed(method, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    monkeypatch.setattr(layout, "_CHUNK_VALUES", 2**17)
    monkeypatch.setattr(matrix, "_BLOCK_VALUES", 2**18)
    dataset = render("so3:4", size=32)
    held = build_eigenspace(dataset, method=method, k=4)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", 2**21)
    monkeypatch.setattr("eigenpose.decomposition.harmonics.spectrum._TILE_VALUES", 1)
    tracemalloc.start()
    streamed = build_eigenspace(dataset, method=method, k=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 4 * len(dataset) * 32**2
    assert_allclose(streamed.energy[-1], held.energy[-1], atol=5e-4)
    assert_allclose(streamed.objects[0].placements, held.objects[0].placements)


def test_what_cannot_be_done_is_said_and_nothing_is_lost(ring, cli, tmp_path):
    notes, output = tmp_path / "notes.npz", tmp_path / "space.npz"
    notes.write_text("mine")
    assert cli("build", ring.path, "-o", notes).status == 1
    assert notes.read_text() == "mine"
    scattered = render("random:5", tmp_path / "scattered.zarr")
    ran = cli("build", scattered.path, "-o", output, "--method", "harmonic")
    assert "scattered has no regular grid" in ran.err
    lone = render("ring:1", tmp_path / "lone.zarr")
    assert "lone: The images are all the same" in cli("build", lone.path, "-o", output).err
    assert (
        "need the method harmonic" in cli("build", ring.path, "-o", output, "--max-degree", 3).err
    )
    assert not output.exists()
    ran = cli("build", ring.path, "-o", output, "--k", 500, "--json")
    assert ran.json["k"] == 35
    assert "k = 500 was not reached" in ran.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"energy": 90}, "such as 0.9"),
        ({"energy": "0.9"}, "such as 0.9"),
        ({"k": 0}, "1 or more"),
        ({"k": True}, "whole number"),
        ({"k": "folds", "energy": 0.5}, "just one"),
        ({"center": "no"}, "true or false"),
        ({"subspace": "discriminative", "energy": 0.5}, "with k"),
        ({"method": "harmonic"}, "no regular grid"),
        ({"kk": 3}, "No build setting"),
    ],
)
def test_options_are_refused_without_any_image(options, words):
    with pytest.raises(EigenposeError, match=words):
        check_build_options(options, parse_grid("random:5"))


def test_builds_on_several_threads_leave_blas_and_warnings_as_they_were(ring):
    def work(_):
        build_eigenspace(ring, k=4)
        quietly(rows(ring), k=500)

    def state():
        blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
        return blas, list(warnings.filters)

    work(0)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = state()
        list(pool.map(work, range(16)))
        assert state() == before


def test_an_object_too_small_to_see_is_not_blamed_on_the_lights(ring):
    arrays = {name: ring.read(name) for name in ring.arrays}
    empty = ring.changed(arrays | {name: 0 * arrays[name] for name in ("images", "mask")})
    with pytest.raises(EigenposeError, match="stray part"):
        build_eigenspace(empty)


@pytest.mark.parametrize("memory", [2**30, 2**15])
def test_large_images_are_solved_exactly_a_slab_of_pixels_at_a_time(ring, memory, monkeypatch):
    monkeypatch.setattr("eigenpose.decomposition.solvers.wide._LEAST_PIXELS", 1)
    monkeypatch.setattr(matrix, "MEMORY_BYTES", memory)
    images, found = rows(ring), decompose(ring, method="svd", k=35)
    _, values, basis = np.linalg.svd(images - images.mean(axis=0), full_matrices=False)
    assert found.solver == "gram"
    assert_allclose(found.singular_values, values[:35], rtol=1e-5)
    assert_allclose(np.abs(found.basis @ basis[:35].T), np.eye(35), atol=1e-3)
    assert_allclose(found.coordinates, found.transform(images), atol=1e-4)
