import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from pose_scenes import INTRINSICS, cluttered_photos, distance_error
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from eigenpose.core import workers
from eigenpose.decomposition import build_eigenspace, estimate, evaluate
from eigenpose.decomposition.keyviews.charts import Manifold
from eigenpose.decomposition.pose.surface import surface_errors
from eigenpose.render import import_images, open_dataset, render_dataset
from eigenpose.scenes import (
    EigenposeError,
    Model,
    angle_between_deg,
    load_model,
    make_scene,
    parse_grid,
    srgb_from_linear,
)
from eigenpose.scenes.rotations import angle_about_rad, facing

BRACKET, MUG = load_model("sample:bracket"), load_model("sample:mug")


def rendered(model=BRACKET, size=64, **options):
    return render_dataset(make_scene(model, size=size, **options))


def model_from(mesh, name):
    tilt = Rotation.from_rotvec([0.3, 0.5, 0.2])  # so that no grid shares the part's symmetry
    return Model(tilt.apply(np.array(mesh.vertices)), np.array(mesh.faces), name=name)


def pixels(dataset):
    return {"images": dataset.read("images")[:, 0], "masks": dataset.read("mask")}


@pytest.fixture(scope="module")
def space():
    return build_eigenspace(rendered(views="so3:5"))


@pytest.fixture(scope="module")
def unseen():
    return rendered(views="random:100", seed=11)


def test_small_turns_agree_with_scipy():
    ray, axis = np.array([0.3, -0.5, 1.0]), np.array([0.6, 0, 0.8])
    shortest = Rotation.align_vectors([[0, 0, 1]], [ray])[0]
    np.testing.assert_allclose(facing(ray), shortest.as_matrix(), atol=1e-12)
    assert angle_about_rad(Rotation.from_rotvec(-3 * axis).as_matrix(), axis) == pytest.approx(-3)


def test_the_chart_of_a_ring_is_the_natural_cubic_spline():
    ring, fine = parse_grid("ring:36").rotations(), parse_grid("ring:360").rotations()
    values = np.random.default_rng(0).normal(size=36)
    keys, _, weights, _ = Manifold(ring).chart(fine[[103]])
    spline = CubicSpline(np.radians(np.arange(70, 150, 10)), values[7:15], bc_type="natural")
    value, slope, _ = weights[0] @ values[keys[0]]
    assert value == pytest.approx(spline(np.radians(103)), abs=1e-4)
    assert abs(slope) == pytest.approx(abs(spline(np.radians(103), 1)), abs=1e-3)


def test_refinement_is_far_finer_than_the_grid(space, unseen):
    refined, nearest = (evaluate(space, unseen, search=s) for s in ("refine", "nearest"))
    figures = refined.summary()
    assert figures["median_deg"] < 1 and figures["within_5_deg"] >= 0.95
    assert np.median(refined.confidence) > 0.9 and figures["ambiguous"] < 0.1
    assert 4 < nearest.summary()["median_deg"] < 9
    training = space.objects[0].rotations
    np.testing.assert_allclose(nearest.rotations, training[nearest.nearest], atol=1e-9)
    few = evaluate(space, unseen, search="nearest", k=2)
    assert few.summary()["within_15_deg"] < 0.5 < nearest.summary()["within_15_deg"]


@pytest.mark.parametrize(
    ("views", "queries", "options"),
    [
        ("ring:36", "ring:23", {}),
        ("ring:36@0", "ring:23@0", {"up": "y"}),
        ("roll:24", "roll:23", {}),
        ("gl:12", "random:30", {}),
        ("ea:10", "random:30", {"color": True}),
        ("hemisphere:5", "ring:23@50", {}),
        ("healpix:5", "random:30", {"orthographic": True}),
        ("healpix:5", "random:30", {"intrinsics": (200, 230, 40, 28), "size": "80x60"}),
        ("random:500", "random:30", {"distance": "8:12", "offset": 0.3, "size": 96}),
    ],
)
def test_every_kind_of_training_set_is_refined(views, queries, options):
    space = build_eigenspace(rendered(views=views, **options), k=16)
    result = evaluate(space, rendered(views=queries, seed=5, **options))
    assert np.median(result.error_deg) < 1
    if options.get("orthographic"):  # such a camera cannot tell the distance
        assert np.isnan(result.translation_error).all()
    else:
        assert np.median(result.translation_error) < 0.02


@pytest.mark.parametrize("views", ["random:1", "ring:2", "random:3", "healpix:1"])
def test_the_smallest_training_sets_find_their_own_views(views):
    dataset = rendered(views=views)
    assert evaluate(build_eigenspace(dataset, center=False), dataset).error_deg.max() < 0.5


def test_a_ring_gives_the_azimuth():
    space = build_eigenspace(rendered(views="ring:36", up="y"))
    found = estimate(space, **pixels(rendered(views="ring:7", up="y")))
    errors = np.array([each.azimuth_deg for each in found]) - 360 * np.arange(7) / 7
    errors = np.abs((errors + 180) % 360 - 180)
    assert np.median(errors) < 0.25 and errors.max() < 1
    assert found[0].translation is None


def test_side_lit_photographs_over_clutter(space):
    photos = list(cluttered_photos(BRACKET, 12, seed=12))
    images, masks, poses = map(np.array, zip(*photos, strict=True))
    for model, limit_deg in ((None, 3), (BRACKET, 0.5)):
        found = estimate(space, images, masks=masks, intrinsics=INTRINSICS, model=model)
        errors = angle_between_deg(np.array([each.rotation for each in found]), poses[:, :3, :3])
        assert np.median(errors) < limit_deg and errors.max() < 5
        assert np.median(list(map(distance_error, found, poses))) < 0.02


def test_polish_needs_no_intrinsics_and_takes_the_model_in_any_unit(space, unseen):
    in_millimetres = replace(BRACKET, vertices=1000 * BRACKET.vertices)
    crops = {name: np.pad(v[:6], [(0, 0), (30, 0), (0, 50)]) for name, v in pixels(unseen).items()}
    found = estimate(space, **crops, model=in_millimetres)
    true = unseen.camera_from_object[:6]
    assert (
        np.median(angle_between_deg(np.array([f.rotation for f in found]), true[:, :3, :3])) < 0.25
    )
    (located,) = estimate(space, unseen[0]["image"], intrinsics=unseen.lens.K, model=in_millimetres)
    assert distance_error(located, true[0]) < 0.01
    with pytest.raises(EigenposeError, match="shape of none"):
        estimate(space, unseen[0]["image"], model=MUG)


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e6, 0), (1, 1e4)])
def test_a_models_size_and_origin_do_not_matter(scale, offset):
    model = replace(BRACKET, vertices=scale * BRACKET.vertices + offset)
    space = build_eigenspace(rendered(model, views="healpix:3"), k=4)
    result = evaluate(space, rendered(model, views="random:3", distance=5), model=model)
    assert result.error_deg.max() < 0.25 and result.translation_error.max() < 0.005


def test_an_image_with_nothing_but_an_outline_is_fitted_by_that(space, unseen):
    masks = unseen.read("mask")[:9]
    for images in (masks, 0 * masks):
        found = estimate(space, images, masks=masks)
        rotations = np.array([each.rotation for each in found])
        assert np.median(angle_between_deg(rotations, unseen.camera_from_object[:9, :3, :3])) < 3
    assert np.isfinite(
        estimate(space, 0 * masks[0], masks=masks[0], model=BRACKET)[0].rotation
    ).all()


def test_a_mask_that_is_too_wide_does_not_tilt_the_pose(space, unseen):
    given = pixels(unseen)
    found = estimate(space, given["images"], masks=given["masks"] > 0)
    rotations = np.array([each.rotation for each in found])
    assert np.median(angle_between_deg(rotations, unseen.camera_from_object[:, :3, :3])) < 1


@pytest.mark.parametrize("count", [1, 2, 3])
def test_an_illumination_sphere_copes_with_lights_from_anywhere(count):
    space = build_eigenspace(rendered(views="ring:36", lights="healpix:2", size=48), k=20)
    sets = [rendered(views="ring:7", lights=f"random:{count}", seed=s, size=48) for s in range(5)]
    errors = np.concatenate([evaluate(space, each).error_deg for each in sets])
    assert np.median(errors) < 0.5 and np.mean(errors < 5) >= 0.95


@pytest.mark.parametrize(
    "mesh",
    [trimesh.creation.cone(1, 1.5, 64), trimesh.creation.box([1, 2, 3])],
    ids=["cone", "box"],
)
def test_symmetric_parts_have_alternatives_and_no_surface_error(mesh):
    model = model_from(mesh, "part")
    space, queries = (
        build_eigenspace(rendered(model, views="healpix:5")),
        rendered(model, views="random:30"),
    )
    result = evaluate(space, queries)
    assert result.ambiguous.mean() > 0.9 and np.median(result.confidence) < 0.6
    assert np.mean(result.error_deg > 15) > 0.3 and np.median(result.surface_error) < 0.003
    assert np.median(result.symmetric_error_deg) < 2 and result.summary()["symmetries"] != "none"
    (polished,) = estimate(space, queries[0]["image"], model=model)
    assert polished.alternatives and polished.confidence < 0.7
    assert angle_between_deg(polished.rotation, polished.alternatives[0].rotation) > 10


def test_surface_error_is_the_mean_distance_that_trimesh_measures():
    mesh = trimesh.creation.box([1, 2, 3])
    turn = Rotation.from_rotvec([0.2, 0.1, 0.3]).as_matrix()
    probes = trimesh.sample.sample_surface(mesh, 2000, seed=0)[0] @ turn
    expected = trimesh.proximity.closest_point(mesh, probes)[1].mean() / np.sqrt(14)
    model = Model(np.array(mesh.vertices), np.array(mesh.faces))
    assert surface_errors(model, np.eye(3)[None], turn[None])[0] == pytest.approx(
        expected, rel=0.15
    )


def test_another_object_gets_low_confidence(space):
    others = [MUG, model_from(trimesh.creation.box([1, 2, 3]), "box")]
    for other in others:
        found = estimate(space, **pixels(rendered(other, views="random:20")))
        assert max(each.confidence for each in found) < 0.4


def test_one_eigenspace_names_several_objects(unseen):
    space = build_eigenspace([rendered(model, views="so3:3", size=48) for model in (MUG, BRACKET)])
    assert evaluate(space, unseen).recognized.all()
    mugs = rendered(MUG, views="random:10")
    assert {each.object for each in estimate(space, **pixels(mugs), model=BRACKET)} == {"mug"}
    with pytest.raises(EigenposeError, match="--object: mug, bracket"):
        evaluate(space, rendered(model_from(trimesh.creation.box(), "box"), views="ring:2"))


def test_unscaled_eigenspaces_refine_any_image_and_search_only_their_own_size():
    space = build_eigenspace(rendered(views="ring:36"), normalize="none")
    larger = pixels(rendered(views="ring:5", size=100))
    assert estimate(space, **larger)[1].azimuth_deg == pytest.approx(72, abs=1)
    with pytest.raises(EigenposeError, match="differs in size"):
        estimate(space, **larger, search="nearest")


def test_evaluation_holds_only_a_few_chunks(tmp_path, monkeypatch):
    # On one thread, the peak does not depend on how batches happen to overlap.
    monkeypatch.setattr(workers, "thread_count", lambda: 1)
    space = build_eigenspace(rendered(views="ring:12"))
    peaks = []
    for count in (150, 350):
        path = tmp_path / f"{count}.zarr"
        render_dataset(make_scene(BRACKET, views=f"ring:{count}", size=256, samples=1), path)
        tracemalloc.start()
        evaluate(space, open_dataset(path))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200 * 256 * 256  # a quarter of the further images and masks


def test_a_turntable_with_uneven_steps_is_still_a_curve(tmp_path):
    dataset, kept = rendered(views="ring:72"), [i for i in range(72) if i % 5 in (0, 2)]
    for view in kept:
        Image.fromarray(srgb_from_linear(dataset[view]["image"])).save(tmp_path / f"{view}.png")
    rows = "".join(f"{view}.png,{5 * view}\n" for view in kept)
    (tmp_path / "poses.csv").write_text(f"file,azimuth_deg\n{rows}")
    space = build_eigenspace(import_images(tmp_path, poses=tmp_path / "poses.csv"))
    assert np.median(evaluate(space, dataset).error_deg) < 0.5
    found = estimate(space, dataset[3]["image"], intrinsics=dataset.lens.K, model=BRACKET)
    assert distance_error(found[0], dataset.camera_from_object[3]) < 0.02


def test_coil_photographs(data, tmp_path):
    folders, true = sorted((data / "photos/coil-100").iterdir()), np.arange(5, 360, 10)
    for folder in folders:
        shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("*5.png"))
    space = build_eigenspace([import_images(tmp_path / f.name, views="ring:36") for f in folders])
    for folder in folders:
        found = estimate(space, [folder / f"{folder.name}__{angle}.png" for angle in true])
        assert {each.object for each in found} == {folder.name}
        errors = ([each.azimuth_deg for each in found] - true + 180) % 360 - 180
        assert np.median(np.abs(errors)) <= 0.5
