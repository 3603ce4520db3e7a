import json
from functools import cache

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.distance import pdist

from eigenpose.render import import_images, render_dataset
from eigenpose.render.export import bop, export_dataset
from eigenpose.scenes import (
    EigenposeError,
    EigenposeWarning,
    Model,
    diameter,
    linear_from_srgb,
    make_scene,
)

WANDERING = {"views": "random:6", "size": "80x60", "distance": "4:6", "offset": "0.9"}


def part(unit="m", scale=1.0):
    """An asymmetric part, well away from its origin."""
    arms = [([0, 0, 0], [5, 1, 1]), ([0, 1, 0], [1, 3, 1]), ([4, 0, 1], [5, 1, 2.5])]
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=arm) for arm in arms])
    return Model((mesh.vertices + np.array([20, -7, 3])) * scale / 100, mesh.faces, unit=unit)


@cache
def rendered(unit="m", scale=1.0, **options):
    return render_dataset(make_scene(part(unit, scale), **({"samples": 16} | WANDERING | options)))


def read(path):
    return np.asarray(Image.open(path))


def load(path):
    return json.loads(path.read_text())


def cast(ply, K, pose, shape, margin=0):
    """The depth of an exported model at every pixel centre, by trimesh's ray caster."""
    mesh = trimesh.load_mesh(ply).apply_transform(pose)
    y, x = np.mgrid[-margin : shape[0] + margin, -margin : shape[1] + margin]
    rays = np.stack([x, y, np.ones_like(x)], -1).reshape(-1, 3) @ np.linalg.inv(K).T
    points, hit, _ = mesh.ray.intersects_location(0 * rays, rays, multiple_hits=False)
    depth = np.zeros(len(rays))
    depth[hit] = points[:, 2]
    return depth.reshape(x.shape)


def assert_covers(coverage, silhouette):
    """Pixels that are wholly in or out agree, and the outline is not shifted."""
    assert silhouette[coverage == 255].all() and not silhouette[coverage == 0].any()
    y, x = np.mgrid[: coverage.shape[0], : coverage.shape[1]]
    for axis in (x, y):
        assert abs(np.average(axis, weights=coverage) - axis[silhouette].mean()) < 0.3


def test_png_model_projects_onto_its_masks(tmp_path):
    export_dataset(rendered(), tmp_path, "png")
    rows = np.genfromtxt(tmp_path / "poses.csv", None, delimiter=",", names=True, encoding="utf-8")
    assert len(rows) == 6
    for row in rows:
        pose = np.eye(4)
        pose[:3] = [[row[f"r{i + 1}{j}"] for j in "123"] + [row[f"t{'xyz'[i]}"]] for i in range(3)]
        K = [[row["fx"], 0, row["cx"]], [0, row["fy"], row["cy"]], [0, 0, 1]]
        mask = read(tmp_path / row["mask"])
        assert_covers(mask, cast(tmp_path / "model.ply", K, pose, mask.shape) > 0)


@pytest.mark.parametrize(
    "options",
    [{"color": True}, {"views": "healpix:1", "lights": "healpix:1", "distance": 8, "offset": 0}],
)
def test_import_reads_back_a_png_export(tmp_path, options):
    original = rendered(**options)
    export_dataset(original, tmp_path)
    header, *rows = (tmp_path / "poses.csv").read_text().splitlines()
    (tmp_path / "poses.csv").write_text("\n".join([header, *rows[::-1]]))
    back = import_images(tmp_path, poses=tmp_path / "poses.csv")
    assert np.allclose(back.camera_from_object, original.camera_from_object, atol=1e-12)
    assert np.allclose(back.lens.K, original.lens.K)
    assert back.read("images").shape == original.read("images").shape
    assert np.allclose(back.read("images"), original.read("images").clip(0, 1), atol=0.006)
    assert np.allclose(back.read("mask"), original.read("mask"), atol=0.003)
    assert all(back.attrs[key] == original.attrs[key] for key in ("views", "light_grid", "unit"))


def test_an_exported_random_grid_keeps_its_seed(tmp_path):
    original = rendered(seed=3)
    back = import_images(export_dataset(original, tmp_path), views="random:6")
    assert np.allclose(back.camera_from_object[:, :3, :3], original.camera_from_object[:, :3, :3])


@pytest.mark.parametrize(
    ("scale", "options"), [(1, {"color": True}), (1000, {"passes": "depth"}), (0.001, {})]
)
def test_bop_model_projects_onto_its_masks_depth_and_boxes(tmp_path, monkeypatch, scale, options):
    monkeypatch.setattr(bop, "_IMAGES_PER_SCENE", 4)
    export_dataset(rendered("m", scale, **options), tmp_path, "bop")
    ply, info = tmp_path / "models/obj_000001.ply", load(tmp_path / "models/models_info.json")["1"]
    assert (info["min_x"], info["size_x"]) == pytest.approx((-25 * scale, 50 * scale))
    assert info["offset"] == pytest.approx(np.array([225, -55, 42.5]) * scale)
    assert np.allclose(trimesh.load_mesh(ply).bounds.sum(axis=0), 0, atol=1e-4 * scale)
    assert info["diameter"] == pytest.approx(pdist(trimesh.load_mesh(ply).vertices).max(), 1e-4)
    assert load(tmp_path / "camera.json")["width"] == 80
    shown = []
    for scene in sorted(tmp_path.glob("train/*")):
        cameras, infos = load(scene / "scene_camera.json"), load(scene / "scene_gt_info.json")
        for key, (truth,) in load(scene / "scene_gt.json").items():
            pose, name, (info,) = np.eye(4), f"{int(key):06}", infos[key]
            pose[:3, :3], pose[:3, 3] = np.reshape(truth["cam_R_m2c"], (3, 3)), truth["cam_t_m2c"]
            wide = cast(ply, np.reshape(cameras[key]["cam_K"], (3, 3)), pose, (60, 80), 40)
            exact, mask = wide[40:-40, 40:-40], read(scene / f"mask/{name}_000000.png") == 255
            assert (mask != (exact > 0)).sum() <= 1
            assert np.array_equal(mask, read(scene / f"mask_visib/{name}_000000.png") > 0)
            depth = read(scene / f"depth/{name}.png") * cameras[key]["depth_scale"]
            assert np.isclose(depth, exact, rtol=1e-4, atol=0)[mask].mean() > 0.99
            y, x = np.nonzero(wide)
            box = [x.min() - 40, y.min() - 40, np.ptp(x), np.ptp(y)]  # as bop_toolkit has it
            assert info["bbox_obj"] == box and info["px_count_visib"] == mask.sum()
            assert info["visib_fract"] == pytest.approx(mask.sum() / len(x), abs=0.01)
            image = read(scene / f"rgb/{name}.png")
            assert image.shape == (60, 80, 3)
            assert image[mask].mean() > 100 > 5 * image[~mask].mean()
            shown.append(info["visib_fract"])
    assert len(shown) == 6 and min(shown) < 0.9 and max(shown) == 1


def test_bop_needs_a_unit(tmp_path, cli):
    render_dataset(make_scene(part(None), views="ring:2", size=16), tmp_path / "a.zarr")
    command = "export", tmp_path / "a.zarr", "-o", tmp_path / "out", "--format", "bop"
    refusal = cli(*command)
    assert refusal.status == 1 and "--unit" in refusal.err and not (tmp_path / "out").exists()
    assert cli(*command, "--unit", "in", "--json").json["images"] == 2
    size = load(tmp_path / "out/models/models_info.json")["1"]["size_x"]
    assert size == pytest.approx(0.05 * 25.4)


def test_nerf_model_projects_onto_its_alpha(tmp_path):
    dataset = rendered()
    export_dataset(dataset, tmp_path, "nerf")
    seen = []
    for split in ("train", "val", "test"):
        meta = load(tmp_path / f"transforms_{split}.json")
        focal = 0.5 * 80 / np.tan(0.5 * meta["camera_angle_x"])
        assert (meta["fl_x"], meta["cx"], meta["cy"]) == pytest.approx((focal, 40, 30))
        K = [[focal, 0, 39.5], [0, focal, 29.5], [0, 0, 1]]
        assert meta["frames"]
        for frame in meta["frames"]:
            rgba = read(tmp_path / f"{frame['file_path']}.png")
            pose = np.diag([1, -1, -1, 1]) @ np.linalg.inv(frame["transform_matrix"])
            depth = cast(tmp_path / "model.ply", K, pose, (60, 80))
            assert_covers(rgba[..., 3], depth > 0)
            assert 2 <= meta["near"] < depth[depth > 0].min() < depth.max() < meta["far"] <= 6
            seen.append(int(frame["file_path"][-6:]))
            on_black = linear_from_srgb(rgba[..., 0]) * rgba[..., 3] / 255
            assert np.allclose(on_black, dataset[seen[-1]]["image"], atol=0.01)
    assert sorted(seen) == list(range(6))


def test_nerfstudio_finds_every_image_and_the_model_is_where_the_record_says(tmp_path):
    export_dataset(rendered(), tmp_path, "nerf")
    meta = load(tmp_path / "transforms.json")
    paths = [frame["file_path"] for frame in meta["frames"]]
    assert len(paths) == 6 and all(p.endswith(".png") and (tmp_path / p).is_file() for p in paths)
    splits = [meta[f"{split}_filenames"] for split in ("train", "val", "test")]
    assert all(splits) and sorted(p for split in splits for p in split) == sorted(paths)
    world = trimesh.transform_points(part().vertices, meta["world_from_model"])
    assert np.allclose(trimesh.load_mesh(tmp_path / "model.ply", process=False).vertices, world)
    assert np.allclose(world.min(axis=0), -world.max(axis=0)) and world.max() <= 1.5


def test_nerf_centres_an_imported_object_that_is_far_from_its_origin(tmp_path):
    export_dataset(rendered(views="healpix:1", distance=5, offset=0), tmp_path / "png")
    photos = import_images(tmp_path / "png", poses=tmp_path / "png/poses.csv")
    meta = load(export_dataset(photos, tmp_path / "nerf", "nerf") / "transforms.json")
    world = trimesh.transform_points(part().vertices, meta["world_from_model"])
    assert np.abs(world).max() < 1.5 and np.ptp(world, axis=0).max() > 1
    for frame in meta["frames"]:
        depths = -trimesh.transform_points(world, np.linalg.inv(frame["transform_matrix"]))[:, 2]
        assert depths.min() > 2 and depths.max() < 6


def test_bop_lists_symmetries_about_the_centred_model(tmp_path):
    for name, mesh in (
        ("cone", trimesh.creation.cone(1, 3, 64)),
        ("box", trimesh.creation.box((1, 2, 3))),
    ):
        model = Model(mesh.vertices / 100 + (0.2, 0.1, -0.3), mesh.faces, unit="m")
        export_dataset(
            render_dataset(make_scene(model, views="ring:1", size=16)), tmp_path / name, "bop"
        )
    cone, box = (load(tmp_path / n / "models/models_info.json")["1"] for n in ("cone", "box"))
    (turn,) = cone["symmetries_continuous"]
    assert np.allclose([*turn["axis"], *turn["offset"][:2]], [0, 0, 1, 0, 0], atol=0.01)
    assert "symmetries_discrete" not in cone and "symmetries_continuous" not in box
    found = {tuple(np.round(each, 4)) for each in box["symmetries_discrete"]}
    flips = [(1, -1, -1, 1), (-1, 1, -1, 1), (-1, -1, 1, 1)]
    assert found == {tuple(np.diag(flip).ravel()) for flip in flips}


def test_one_object_goes_to_coco_and_yolo_with_the_box_of_its_mask(tmp_path):
    dataset = rendered()
    coco = load(export_dataset(dataset, tmp_path / "coco", "coco") / "annotations.json")
    labels = export_dataset(dataset, tmp_path / "yolo", "yolo").glob("labels/*/*.txt")
    labels = sorted(labels, key=lambda path: path.name)
    assert len(labels) == 6
    for view, (row, label) in enumerate(zip(coco["annotations"], labels, strict=True)):
        y, x = np.nonzero(dataset[view]["mask"] > 0.5)
        assert row["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
        assert np.loadtxt(label)[1] * 80 == pytest.approx((x.min() + x.max() + 1) / 2, abs=1e-3)


def distorted(*terms):
    return rendered(views="ring:4", distance=5, offset=0).changed(distortion=list(terms))


def test_distortion_is_kept_or_refused_by_name(tmp_path):
    dataset = distorted(-0.2, 0.05, 0.001, 0.002, 0.01)
    with pytest.raises(EigenposeError, match="distortion"):
        export_dataset(dataset, tmp_path / "bop", "bop")
    with pytest.raises(EigenposeError, match="distortion"):
        export_dataset(distorted(-0.2, 0, 0, 0, 0, 0.1), tmp_path / "nerf", "nerf")
    assert not list(tmp_path.iterdir())
    nerf = export_dataset(dataset, tmp_path / "nerf", "nerf")
    (meta,) = map(load, nerf.glob("transforms*"))
    assert [meta[key] for key in ("k1", "k2", "p1", "p2", "k3")] == list(dataset.lens.distortion)
    png = export_dataset(dataset, tmp_path / "png")
    stored = cv2.FileStorage(str(png / "camera.json"), cv2.FILE_STORAGE_READ)
    assert tuple(stored.getNode("distortion_coefficients").mat()[0]) == dataset.lens.distortion
    assert import_images(png, poses=png / "poses.csv").lens == dataset.lens


def test_nerf_warns_of_a_camera_that_an_angle_cannot_express(tmp_path):
    with pytest.warns(EigenposeWarning, match="off-centre"):
        export_dataset(rendered(cropped=True, intrinsics="90,90,30,30"), tmp_path, "nerf")


@pytest.mark.parametrize("format", ["bop", "nerf"])
def test_an_orthographic_camera_is_not_passed_off_as_a_pinhole(tmp_path, format):
    with pytest.raises(EigenposeError, match="orthographic"):
        export_dataset(rendered(orthographic=True), tmp_path, format)


def test_backgrounds_mix_with_the_outline_as_light_and_follow_the_seed(tmp_path):
    (pictures := tmp_path / "pictures").mkdir()
    Image.new("RGB", (30, 300), (0, 0, 200)).save(pictures / "blue.png")
    Image.new("L", (500, 400), 90).save(pictures / "grey.JPG")
    dataset, chosen = rendered(color=True), []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        export_dataset(dataset, tmp_path / name, backgrounds=pictures, seed=seed)
        chosen.append([])
        for view, path in enumerate(sorted((tmp_path / name).glob("images/*"))):
            image, item = read(path), dataset[view]
            behind = image[item["mask"] == 0][0]
            mixed = item["image"] + (1 - item["mask"][..., None]) * linear_from_srgb(behind)
            assert np.allclose(linear_from_srgb(image), mixed, atol=0.006)
            chosen[-1].append(tuple(behind))
    assert chosen[0] == chosen[1] != chosen[2] and set(chosen[0]) == {(0, 0, 200), (90, 90, 90)}


@pytest.mark.parametrize("seed", range(4))
def test_the_diameter_is_the_longest_chord(seed):
    points = np.random.default_rng(seed).normal(size=(700, 3))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) ** (seed % 2) + 1000
    assert diameter(points) == pytest.approx(pdist(points).max(), rel=1e-9)
