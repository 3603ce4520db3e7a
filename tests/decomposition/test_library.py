"""Eigenspaces and decompositions as a researcher calls them."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image

from eigenpose.decomposition import (
    build_eigenspace,
    decompose,
    direct_search,
    energy_recovery,
    evaluate,
    fold_clearance,
    k_from_folds,
    load_eigenspace,
    power_spectrum,
    subspace_criterion,
)
from eigenpose.render import dataset_from_arrays, render_dataset
from eigenpose.scenes import EigenposeError, Model, load_model, make_scene, srgb_from_linear


def render(model="sample:bracket", path=None, **options):
    return render_dataset(make_scene(model, **({"views": "ring:36", "size": 32} | options)), path)


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return render(path=tmp_path_factory.mktemp("library") / "ring.zarr")


@pytest.fixture(scope="module")
def space(ring):
    return build_eigenspace(ring, k=12)


def test_a_decomposition_transforms_and_inverts(ring):
    images = ring.read("images")[:, 0]
    whole = decompose(images, k=35, method="svd")
    for given in (images, images.reshape(36, -1)):
        assert_allclose(whole.transform(given), whole.coordinates, atol=1e-3)
    assert_allclose(whole.inverse_transform(whole.transform(images[3])), images[3], atol=1e-3)
    assert subspace_criterion(decompose(ring.path, k=6, method="svd"), whole) == pytest.approx(1)


def test_project_normalises_images_in_every_form(ring, space, tmp_path):
    images, masks = ring.read("images")[:, 0], ring.read("mask")
    assert_allclose(space.project(images, masks), space.coordinates, atol=1e-4)
    assert_allclose(space.project(images.reshape(36, -1), masks), space.coordinates, atol=1e-4)
    assert_allclose(space.project(ring.path), space.coordinates, atol=1e-4)
    # Dimmer, twice the size and off centre, as a file.
    large = np.pad(np.kron(images[5] / 2, np.ones((2, 2))), ((0, 9), (20, 0)))
    Image.fromarray(srgb_from_linear(large)).save(tmp_path / "5.png")
    distances = np.linalg.norm(space.coordinates - space.project(tmp_path / "5.png"), axis=1)
    assert distances.argmin() == 5


def test_whole_frames_are_projected_whole():
    frames = np.random.default_rng(0).integers(0, 256, (8, 20, 20), np.uint8)
    whole = build_eigenspace(
        dataset_from_arrays(frames, views="ring:8", whole_frame=True, turn="clockwise")
    )
    assert_allclose(whole.project(frames), whole.coordinates, atol=1e-3)


def test_energy_recovery_centres_as_the_basis_was(ring, space, tmp_path):
    images = ring.read("images")[:, 0]
    found = decompose(images, k=5)
    assert_allclose(energy_recovery(images, found), found.energy, atol=1e-5)
    assert_allclose(energy_recovery(ring, found.basis, center=True), found.energy, atol=1e-5)
    space.save(file := tmp_path / "space.npz")
    assert_allclose(energy_recovery(ring.path, file), space.energy, atol=1e-5)
    assert_allclose(power_spectrum(file), power_spectrum(space))


def test_a_wrong_argument_is_told_the_right_one(ring, space):
    found, unscaled = decompose(ring, k=5), build_eigenspace(ring, normalize="none")
    for call, words in (
        (lambda: found.transform(np.ones((3, 30, 30))), r"\(\.\.\., 32, 32\), not \(3, 30, 30\)"),
        (lambda: found.inverse_transform(np.ones(4)), r"\(\.\.\., 5\)"),
        (lambda: space.reconstruct(np.ones((2, 5))), r"\(\.\.\., 12\)"),
        (lambda: space.project(np.ones(7)), r"\(\.\.\., y, x"),
        (lambda: unscaled.project(np.ones((20, 20))), r"takes \(32, 32\)"),
        (lambda: build_eigenspace(np.ones((9, 8, 8))), "dataset_from_arrays"),
        (lambda: build_eigenspace(ring, color=True), "is grey"),
        (lambda: decompose([np.ones((3, 3)), np.ones((4, 4))]), "one shape"),
        (lambda: decompose(None), "real numbers"),
        (lambda: power_spectrum(found), "eigenspace or its path"),
        (lambda: direct_search(space.coordinates, np.ones(12)), r"\(n_poses, n_lights, k\)"),
        (lambda: space.truncated(2.5), "from 1 to 12"),
    ):
        with pytest.raises(EigenposeError, match=words):
            call()


RED, GREEN = (0.9, 0.1, 0.1), (0.1, 0.1 + 0.8 * 0.2126 / 0.7152, 0.1)  # of equal luminance


def test_colour_tells_apart_objects_that_differ_only_in_hue(tmp_path):
    bracket, training, tests = load_model("sample:bracket"), [], []
    for name, color in (("red", RED), ("green", GREEN)):
        colors = np.full((*bracket.faces.shape, 3), color, np.float32)
        model = Model(bracket.vertices, bracket.faces, colors, name=name)
        training.append(render(model, color=True))
        tests.append(render(model, color=True, views="ring:11"))
    build_eigenspace(training, color=True).save(tmp_path / "space.npz")
    in_color, in_grey = load_eigenspace(tmp_path / "space.npz"), build_eigenspace(training)
    assert in_color.eigenimages.shape == (64, 32, 32, 3)
    assert all(evaluate(in_color, each).recognized.all() for each in tests)
    assert not all(evaluate(in_grey, each).recognized.all() for each in tests)
    exact = decompose(training[0].read("images")[:, 0], k=8, method="svd").energy[-1]
    assert decompose(training[0], k=8).energy[-1] == pytest.approx(exact, abs=5e-4)


def test_colour_tells_apart_poses_that_differ_only_in_hue():
    box = trimesh.creation.box((3, 2, 1)).subdivide()
    colors = np.where(box.triangles_center[:, None, :1] > 0, RED, GREEN).repeat(3, axis=1)
    model = Model(box.vertices, box.faces, colors.astype(np.float32))
    training, test = render(model, color=True), render(model, color=True, views="ring:23")
    assert evaluate(build_eigenspace(training, color=True), test).error_deg.max() < 5
    assert evaluate(build_eigenspace(training), test).error_deg.max() > 170


def test_the_discriminative_subspace_resists_light_better_than_the_principal_one():
    scene = make_scene("sample:bracket", views="ring:24", lights="healpix:2", size=24, ambient=0.05)
    dataset, unseen = render_dataset(scene), render_dataset(scene.unseen())
    principal = build_eigenspace(dataset, k=4)
    chosen = build_eigenspace(dataset, k=4, subspace="discriminative")
    rows = chosen.eigenimages.reshape(4, -1)
    assert_allclose(rows @ rows.T, np.eye(4), atol=1e-4)
    assert_allclose(chosen.project(dataset), chosen.coordinates, atol=1e-3)
    assert_allclose(energy_recovery(dataset, chosen), chosen.energy, atol=1e-4)
    right = [
        np.mean(evaluate(each, unseen, search="nearest").error_deg <= 15)
        for each in (principal, chosen)
    ]
    assert chosen.energy[-1] < principal.energy[-1] and right[1] > right[0] + 0.1


def test_k_from_folds_is_the_first_that_opens_a_known_fold(space, ring, cli, tmp_path):
    # Twice round a circle, so that opposite poses meet, until the fourth coordinate parts them.
    angles = 2 * np.pi * np.arange(36) / 36
    waves = [np.cos(2 * angles), np.sin(2 * angles), 0 * angles, 9 * np.cos(angles + 0.1)]
    waves += [9 * np.sin(angles + 0.1), 0.1 * np.cos(3 * angles)]
    folded = replace(space.truncated(6), coordinates=np.transpose(waves).astype(np.float32))
    clearance = fold_clearance(folded)
    assert clearance[1] == clearance[2] == 0 and 0.5 < clearance[3] < 1 and clearance[4] == 1
    assert k_from_folds(folded) == 5
    built = cli("build", ring.path, "-o", tmp_path / "a.npz", "--k", "folds", "--json").json
    assert built["k"] == k_from_folds(build_eigenspace(ring)) < 20
