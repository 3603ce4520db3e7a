"""Turntables, segmenters' masks, arrays, whole frames and BOP sets."""

import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from eigenpose.core import EigenposeError, EigenposeWarning, Lens, Rigid, srgb_from_linear
from eigenpose.decomposition import build_eigenspace, estimate, evaluate
from eigenpose.render import export_dataset, import_images, open_dataset, render_dataset
from eigenpose.render.importing import bop, dataset_from_arrays
from eigenpose.scenes import Model, angle_between_deg, make_scene


def rendered(model="sample:bracket", size=64, **options):
    return render_dataset(make_scene(model, size=size, ambient=0.1, **options))


def saved(folder, images):
    folder.mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index}.png")
    return folder


def backwards(frames):
    return frames[-np.arange(len(frames)) % len(frames)]


def over_clutter(dataset):
    images, masks = (dataset.read(name).astype(np.float32) for name in ("images", "mask"))
    patches = np.random.default_rng(0).uniform(0, 0.1, (8, 8))
    behind = np.kron(patches, np.ones(np.array(dataset.frame_shape) // 8))
    return srgb_from_linear(images[:, 0] + (1 - masks) * behind), masks > 0.5


@pytest.fixture(scope="module")
def ring():
    return rendered(views="ring:24")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("listed", [False, True])
def test_a_turntable_gives_true_rotations_and_the_users_azimuths(ring, tmp_path, sign, listed):
    frames = srgb_from_linear(ring.read("images")[:, 0])
    folder = saved(tmp_path / "part", frames if sign > 0 else backwards(frames))
    rows = "".join(f"{index}.png,{15 * index}\n" for index in range(24))
    (tmp_path / "poses.csv").write_text(f"file,azimuth_deg\n{rows}")
    poses = {"poses": tmp_path / "poses.csv"} if listed else {"views": "ring:24"}
    (found,) = estimate(build_eigenspace(import_images(folder, **poses)), folder / "5.png")
    assert found.azimuth_deg == pytest.approx(75, abs=0.5)
    assert angle_between_deg(found.rotation, ring.camera_from_object[5 * sign, :3, :3]) < 0.5


def test_the_user_may_name_the_turn_and_is_asked_to_where_it_does_not_show(ring, tmp_path, cli):
    folder = saved(tmp_path / "part", srgb_from_linear(ring.read("images")[::6, 0]))
    with pytest.warns(EigenposeWarning, match="--turn"):
        plain = import_images(folder, views="ring:4")
    words = "import", folder, "-o", tmp_path / "a.zarr", "--views", "ring:4", "--json"
    assert cli(*words, "--turn", "anticlockwise").json["anticlockwise"]
    turned = open_dataset(tmp_path / "a.zarr")
    assert np.array_equal(turned.read("images"), backwards(plain.read("images")))


@pytest.mark.parametrize("name", ["obj1", "obj10", "obj48"])
def test_coils_turntable_is_told_from_its_reverse(data, name):
    files = [data / f"photos/coil-100/{name}/{name}__{angle}.png" for angle in range(0, 360, 15)]
    frames = np.array([Image.open(file) for file in files])
    ways = [dataset_from_arrays(each, views="ring:24") for each in (frames, backwards(frames))]
    assert [way.record.scene.get("turntable") for way in ways] == [None, "anticlockwise"]
    assert np.array_equal(ways[0].read("images"), ways[1].read("images"))


def test_stray_blobs_and_floors_are_dropped_and_boxes_refused(ring):
    images, masks = over_clutter(ring)
    clean = dataset_from_arrays(images, views="ring:24", masks=masks).read("mask")
    spoilt = masks.copy()
    spoilt[::2, 2:7, 3:8] = spoilt[1::2, 1:6, 58:63] = True
    for given in (spoilt, 0.05 + 0.9 * masks):
        found = dataset_from_arrays(images, views="ring:24", masks=given).read("mask")
        assert np.array_equal(found > 0.5, clean > 0.5) and not found[:, :4].any()
    cut = np.stack([*[np.where(masks, images, 200 * spoilt)] * 3, 255 * spoilt], -1).astype("u1")
    assert np.array_equal(dataset_from_arrays(cut, views="ring:24").read("mask"), clean)
    boxes = masks.any(axis=1)[:, None] & masks.any(axis=2)[..., None]
    with pytest.raises(EigenposeError, match="is a box"):
        dataset_from_arrays(images, views="ring:24", masks=boxes)


def test_objects_that_are_in_two_parts_or_rectangular_are_kept_whole():
    box = trimesh.creation.box([2, 3, 2])
    pair = box + trimesh.creation.box([0.7] * 3).apply_translation([0, 1, 2])
    for mesh in (box, pair):
        model = Model(np.array(mesh.vertices), np.array(mesh.faces))
        images, masks = over_clutter(rendered(model, views="ring:12@90", orthographic=True))
        kept = dataset_from_arrays(images, views="ring:12@90", masks=masks, turn="clockwise")
        assert np.array_equal(kept.read("mask"), masks)


def test_arrays_with_poses_and_a_camera_make_the_dataset_that_they_came_from():
    source = rendered(views="random:6", color=True, size="48x32")
    images, masks, poses = (
        source.read("images")[:, 0],
        source.read("mask"),
        source.camera_from_object,
    )
    for given in (poses, Rigid.from_matrix(poses)):
        made = dataset_from_arrays(images, given, masks=masks, camera=source.lens.K, name="mine")
        assert made.name == "mine" and made.lens == source.lens
        assert np.allclose(made.camera_from_object, poses)
        assert np.array_equal(made.read("images"), source.read("images"))
    for given, reason in (
        ((images.transpose(0, 3, 1, 2), poses), r"\(n, y, x\) or"),
        ((images, poses[:, 0]), r"\(n, 4, 4\), \(n, 3, 4\) or \(n, 3, 3\), not \(6, 4\)"),
        ((images, poses.swapaxes(1, 2)), "transposed matrices"),
        ((images, poses[:5]), "6 images and 5 poses"),
    ):
        with pytest.raises(EigenposeError, match=reason):
            dataset_from_arrays(*given)


def test_twelve_bit_frames_keep_their_brightness_relative_to_one_another(tmp_path):
    frames = np.zeros((2, 16, 16), np.uint16)
    frames[:, 4:9, 4:12] = np.array([4095, 819])[:, None, None]  # sRGB 255 and 51
    from_files = import_images(saved(tmp_path / "a", frames), views="ring:2")
    for dataset in (from_files, dataset_from_arrays(frames, views="ring:2")):
        assert np.allclose(dataset.read("images")[:, 0, 6, 6], [1, 0.0331], atol=1e-3)


@pytest.mark.parametrize(("views", "unseen"), [("ring:24", "ring:7"), ("healpix:4", "random:9")])
def test_whole_frames_need_no_background(tmp_path, views, unseen):
    sets = rendered(views=views), rendered(views=unseen)
    training, queries = (srgb_from_linear(0.3 + each.read("images")[:, 0] / 2) for each in sets)
    folder = saved(tmp_path / "part", training)
    with pytest.raises(EigenposeError, match="--whole-frame"):
        import_images(folder, views=views)
    found = estimate(
        build_eigenspace(import_images(folder, views=views, whole_frame=True)), queries
    )
    rotations = np.array([each.rotation for each in found])
    assert np.median(angle_between_deg(rotations, sets[1].camera_from_object[:, :3, :3])) < 2


def test_a_bop_set_comes_back_in_metres_and_without_its_path(tmp_path, cli):
    source = rendered(views="random:5", size="64x48", offset=0.1)
    root = export_dataset(source, tmp_path / "set", "bop", unit=None if source.record.unit else "m")
    assert cli("import", root, "-o", tmp_path / "a.zarr", "--json").json["images"] == 5
    dataset = open_dataset(tmp_path / "a.zarr")
    assert dataset.lens == source.lens and dataset.record.unit == "m"
    ours, theirs = (
        Rigid.from_matrix(each.camera_from_object) @ np.array(each.record.center)
        for each in (dataset, source)
    )
    assert np.allclose(ours, theirs, atol=1e-5)
    assert np.abs(dataset.read("mask") - source.read("mask")).mean() < 0.02
    files = [file for file in (tmp_path / "a.zarr").rglob("*") if file.is_file()]
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files)

    # As in T-LESS, one image is another crop.
    scene = next((root / "train").iterdir())
    cameras = json.loads((scene / "scene_camera.json").read_text())
    cameras["1"]["cam_K"][2] += 2
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    for file in [*scene.glob("rgb/000001*"), *scene.glob("mask_visib/000001*")]:
        Image.fromarray(np.roll(Image.open(file), 2, axis=1)).save(file)
    assert np.allclose(
        import_images(root / "train").read("images"), dataset.read("images"), atol=1e-3
    )


def test_real_bop_frames_are_imported_with_masks_from_their_poses(data):
    root = data / "photos/lmo"
    with pytest.raises(EigenposeError, match="--object: 5, 8, 9, 10"):
        import_images(root, split="val")
    dataset = import_images(root, split="val", object=5)
    assert len(dataset) == 12 and dataset.lens == Lens(
        640, 480, 572.4114, 573.57043, 325.2611, 242.04899
    )
    assert dataset[0]["mask"].sum() == pytest.approx(4330, rel=0.02)  # BOP's own px_count_all
    space = build_eigenspace(rendered(dataset.model(), views="healpix:4"), k=8)
    result = evaluate(space, dataset)
    assert np.median(result.error_deg) < 5 and np.median(result.translation_error) < 0.03


def test_bops_images_and_targets_are_read_without_the_truth(tmp_path):
    scene = tmp_path / "test_primesense/000007"
    for kind, pixels in (("gray", np.zeros((8, 8), "u1")), ("depth", np.full((8, 8), 5000, "u2"))):
        (scene / kind).mkdir(parents=True)
        Image.fromarray(pixels).save(scene / kind / "000012.tif")
    camera = {"cam_K": [9, 0, -3, 0, 9, 4, 0, 0, 1], "depth_scale": 0.1}
    (scene / "scene_camera.json").write_text(json.dumps({"12": camera}))
    (scene / "scene_gt.json").write_text("not to be opened")
    (tmp_path / "few.json").write_text(
        '[{"im_id": 12, "inst_count": 2, "obj_id": 3, "scene_id": 7}]'
    )
    capture = bop.read_images(tmp_path, "test")[7, 12].capture()
    assert capture.lens.cx == -3 and np.allclose(capture.depth, 0.5)
    assert bop.read_targets(tmp_path, tmp_path / "few.json") == [(7, 12, 3, 2)]
    with pytest.raises(EigenposeError, match=r"scene_gt\.json is not as BOP writes it"):
        bop.read_truth(tmp_path, "test")
