"""The estimator on input as users have it: poor masks, real lenses, wrong models."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pose_scenes import INTRINSICS, cluttered_photos, distance_error, lmo_photos, spoilt
from scipy.spatial.transform import Rotation

from eigenpose.core import EigenposeError, Lens, Rigid
from eigenpose.decomposition import Estimator, Failure, build_eigenspace, estimate, evaluate
from eigenpose.render import render_dataset
from eigenpose.scenes import Model, angle_between_deg, load_model, make_scene

BRACKET = load_model("sample:bracket")
RELEASED = Path(__file__).parent / "released"  # written and answered by version 0.1.0


def trained(model, views="healpix:5", size=64):
    return build_eigenspace(render_dataset(make_scene(model, views=views, size=size)), k=8)


def model_of(mesh):
    return Model(np.array(mesh.vertices), np.array(mesh.faces), name="part")


def errors(estimator, photos, camera=INTRINSICS):
    """Degrees, shares of the distance, and the estimates."""
    found = [estimator.estimate(image, camera, mask=mask) for image, mask, _ in photos]
    poses = np.array([photo.camera_from_object for photo in photos])
    degrees = angle_between_deg(np.array([each.rotation for each in found]), poses[:, :3, :3])
    return degrees, np.array(list(map(distance_error, found, poses))), found


@pytest.fixture(scope="module")
def space():
    return trained(BRACKET)


@pytest.fixture(scope="module")
def photos():
    return list(cluttered_photos(BRACKET, 4, seed=21))


@pytest.mark.parametrize("way", ["plain", "nearest", "calibrated", "polished"])
def test_a_released_eigenspace_gives_the_poses_that_it_gave(way):
    then = np.load(RELEASED / "answers.npz")
    options = {
        "search": "nearest" if way == "nearest" else "refine",
        "intrinsics": (200, 200, 64, 48) if way in ("calibrated", "polished") else None,
        "model": BRACKET if way == "polished" else None,
    }
    # The released polish had the last image upside down.
    kept, limit_deg = (slice(7), 0.2) if way == "polished" else (slice(8), 0.02)
    found = estimate(
        RELEASED / "space.npz", then["images"][kept], masks=then["masks"][kept], **options
    )
    rotations, centers = (
        np.array([getattr(f, name) for f in found]) for name in ("rotation", "center")
    )
    assert angle_between_deg(rotations, then[f"{way}_rotations"][kept]).max() < limit_deg
    assert np.allclose(
        centers, then[f"{way}_centers"][kept], atol=limit_deg / 50 * centers[:, 2].max()
    )
    assert np.allclose([f.confidence for f in found], then[f"{way}_confidences"][kept], atol=0.02)


@pytest.mark.parametrize("fault", ["fat", "thin", "ragged", "spill", "blob", "hidden"])
def test_the_polish_needs_no_perfect_mask(space, photos, fault):
    given = [spoilt(photo, fault, seed) for seed, photo in enumerate(photos)]
    degrees, distances, found = errors(Estimator(space, BRACKET), given)
    assert degrees.max() < 1 and distances.max() < 0.01
    visible = [each.visible_fraction for each in found]
    assert np.allclose(visible, 0.8 if fault == "hidden" else 1, atol=0.04)
    assert np.median([each.confidence for each in found]) > 0.5


def test_a_part_with_one_end_hidden_is_not_taken_for_a_whole_one_seen_otherwise(data):
    bottle = load_model(data / "objects/ycb_mustard/006_mustard_bottle_textured.obj")
    photo = spoilt(next(islice(cluttered_photos(bottle, 50, seed=21), 14, None)), "hidden", 14)
    # A whole bottle, turned by 163 degrees, has almost this outline.
    assert errors(Estimator(trained(bottle), bottle), [photo])[0] < 1


@pytest.mark.parametrize(("seed", "count", "index"), [(5, 24, 1), (77, 50, 34)])
def test_a_partly_hidden_plate_is_never_confidently_wrong(data, seed, count, index):
    plate = load_model(data / "objects/featuretype/featuretype.STL")
    photo = next(islice(cluttered_photos(plate, count, seed), index, None))
    estimator = Estimator(trained(plate), plate)
    degrees, _, (found,) = errors(estimator, [spoilt(photo, "hidden", index)])
    assert degrees[0] < 2 or found.confidence < 0.2


def test_a_hidden_object_is_found_without_a_camera(space, photos):
    image, mask, pose = spoilt(photos[0], "hidden")
    found = Estimator(space, BRACKET).estimate(image, mask=mask)
    center = Rigid.from_matrix(pose) @ BRACKET.center
    aimed = Rotation.align_vectors([[0, 0, 1]], [center])[0].as_matrix() @ pose[:3, :3]
    assert angle_between_deg(found.rotation, aimed) < 3 and found.translation is None


def test_a_blob_a_floor_or_thickness_costs_nothing_without_a_model_and_a_box_is_not_trusted(
    space, photos
):
    estimator = Estimator(space)
    degrees, distances, _ = errors(estimator, photos)
    soft = [photo._replace(mask=0.03 + 0.9 * photo.mask) for photo in photos]
    for given in ([spoilt(photo, "blob") for photo in photos], soft):
        assert np.allclose(errors(estimator, given)[0], degrees, atol=0.2)
    fat = errors(estimator, [spoilt(photo, "fat") for photo in photos])[1]
    assert np.median(fat) < np.median(distances) + 0.01
    for photo in photos:
        image, box, _ = spoilt(photo, "box")
        (found,) = estimate(space, image, masks=box, intrinsics=INTRINSICS, errors="return")
        assert "is a box" in found.error if isinstance(found, Failure) else found.confidence < 0.3


def test_a_mask_of_scattered_specks_is_no_match(space, photos):
    specks = np.zeros_like(photos[0].mask)
    specks[::37, ::41] = True
    for model in (None, BRACKET):
        assert Estimator(space, model).estimate(photos[0].image, mask=specks).confidence < 0.1


def test_another_objects_bare_silhouette_is_no_match(space):
    mask = next(cluttered_photos(load_model("sample:mug"), 1, seed=0)).mask
    assert Estimator(space, BRACKET).estimate(np.uint8(255) * mask, INTRINSICS).confidence < 0.3


def test_an_object_in_two_parts_keeps_both():
    small = trimesh.creation.box([0.5, 0.7, 0.4]).apply_translation([1.5, 1, 2])
    model = model_of(trimesh.creation.box([1, 2, 1.5]) + small)
    photos = list(cluttered_photos(model, 6, seed=2))
    assert np.median(errors(Estimator(trained(model)), photos)[0]) < 3


def test_a_distorting_lens_is_undone(space):
    lens = Lens(640, 480, *INTRINSICS, distortion=(-0.45, 0.1, 0.002, -0.003))
    photos = list(cluttered_photos(BRACKET, 4, seed=21, lens=lens))
    degrees, distances, _ = errors(Estimator(space, BRACKET), photos, lens)
    assert degrees.max() < 0.5 and distances.max() < 0.003
    right, ignored = (errors(Estimator(space), photos, each)[1] for each in (lens, lens.pinhole))
    assert right.max() < 0.02 and ignored.mean() > 1.5 * right.mean()
    camera = Lens(96, 72, 80, 80, 48, 36, distortion=lens.distortion)
    scene = make_scene(BRACKET, views="random:5", camera=camera, distance=4, offset=0.4)
    result = evaluate(space, render_dataset(scene), model=BRACKET)
    assert np.median(result.error_deg) < 0.5 and np.median(result.translation_error) < 0.005


@pytest.mark.parametrize("polished", [False, True])
def test_a_start_chooses_among_equal_poses_and_yields_to_a_better_one(polished):
    model = model_of(trimesh.creation.box([1, 2, 3]))
    estimator = Estimator(trained(model), model if polished else None)
    image, mask, pose = next(cluttered_photos(model, 1, seed=1))
    nudge = Rigid.from_rotvec_rad([0.05, -0.08, 0.03])
    equals = Rigid.from_matrix(pose) @ Rigid.from_rotvec_rad(np.pi * np.eye(4, 3))
    for equal in equals:
        found = estimator.estimate(image, INTRINSICS, mask=mask, start=equal @ nudge)
        assert angle_between_deg(found.rotation, equal.rotation) < 3
    wrong = (equals[0] @ Rigid.from_rotvec_rad([0, np.pi / 2, 0])).as_matrix()
    found = estimator.estimate(image, INTRINSICS, mask=mask, start=wrong)
    assert angle_between_deg(found.rotation, equals.rotation).min() < 3


def test_hue_outlasts_the_polish_and_a_start_of_the_wrong_hue():
    box = trimesh.creation.box([1, 2, 3])
    red, green = np.array([0.9, 0.1, 0.1]), np.array([0.1, 0.338, 0.1])  # equally bright
    painted = np.where((box.face_normals.sum(axis=1) > 0)[:, None], red, green)
    model = replace(model_of(box), colors=np.repeat(painted[:, None], 3, axis=1).astype("f4"))
    views = render_dataset(make_scene(model, views="so3:3", size=48, color=True))
    estimator = Estimator(build_eigenspace(views, color=True), model)
    for image, mask, pose in cluttered_photos(model, 3, seed=4):
        flipped = pose @ np.diag([1, -1, -1, 1])
        found = estimator.estimate(image, INTRINSICS, mask=mask, start=flipped)
        assert angle_between_deg(found.rotation, pose[:3, :3]) < 2


def test_a_mirrored_or_turned_model_is_refused_and_a_symmetric_ones_mirror_is_not(space):
    for signs, reason in (([-1, 1, 1], "mirror image"), ([1, -1, -1], "turned half round")):
        vertices = (BRACKET.vertices - BRACKET.center) * signs + BRACKET.center
        with pytest.raises(EigenposeError, match=reason):
            Estimator(space, replace(BRACKET, vertices=vertices))
    hull = trimesh.convex.convex_hull(BRACKET.vertices)
    with pytest.raises(EigenposeError, match="another shape"):
        Estimator(space, model_of(hull))
    mug = load_model("sample:mug")
    across = np.where(np.abs(mug.center) < 1e-6 * mug.radius, -1, 1) * [1, 1, 1]
    assert (across == -1).any()
    Estimator(trained(mug, "healpix:3"), replace(mug, vertices=mug.vertices * across))


def test_a_part_whose_only_handedness_is_a_few_holes_is_told_from_its_mirror_image(data):
    part = load_model(data / "objects/featuretype/featuretype.STL")
    space = trained(part, "healpix:2", 128)
    Estimator(space, data / "objects/featuretype/featuretype.STEP")  # other triangles, in metres
    vertices = (part.vertices - part.center) * [1, -1, 1] + part.center
    with pytest.raises(EigenposeError, match="mirror image"):
        Estimator(space, replace(part, vertices=vertices))


@pytest.mark.parametrize("object_id", [5, 8, 9])
def test_real_frames_that_nothing_was_tuned_on(data, object_id):
    model, lens, photos = lmo_photos(data / "photos/lmo", object_id)
    estimator = Estimator(trained(model, size=128), model)
    # Without a care for thickness, 2 pixels would cost these objects 5 to 9 % of the distance.
    for fault, limit_deg, limit in (("exact", 1, 0.01), ("fat", 3, 0.03), ("hidden", 5, 0.03)):
        given = [spoilt(photo, fault, seed) for seed, photo in enumerate(photos[:3])]
        degrees, distances, _ = errors(estimator, given, lens)
        assert np.median(degrees) < limit_deg and np.median(distances) < limit, fault
