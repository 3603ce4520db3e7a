import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.distance import pdist

from eigenpose.render import import_images, open_dataset, render_dataset
from eigenpose.render.export import bop, export_dataset
from eigenpose.scenes import diameter
from eigenpose.scenes import (
    EigenposeError,
    EigenposeWarning,
    Model,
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
    assert (info["min_x"], info["size_x"]) == pytest.approx((200 * scale, 50 * scale))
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
            box = [x.min() - 40, y.min() - 40, np.ptp(x) + 1, np.ptp(y) + 1]
            assert info["bbox_obj"] == box and info["px_count_visib"] == mask.sum()
            assert info["visib_fract"] == pytest.approx(mask.sum() / len(x), abs=0.01)
            image = read(scene / f"{'rgb' if options.get('color') else 'gray'}/{name}.png")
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
            assert meta["near"] < depth[depth > 0].min() < depth.max() < meta["far"]
            seen.append(int(frame["file_path"][-6:]))
            on_black = linear_from_srgb(rgba[..., 0]) * rgba[..., 3] / 255
            assert np.allclose(on_black, dataset[seen[-1]]["image"], atol=0.01)
    assert sorted(seen) == list(range(6))


def test_nerf_warns_of_a_camera_that_an_angle_cannot_express(tmp_path):
    with pytest.warns(EigenposeWarning, match="off-centre"):
        export_dataset(rendered(intrinsics="90,90,30,30"), tmp_path, "nerf")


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


def test_only_an_untouched_export_is_ever_replaced(tmp_path):
    (mine := tmp_path / "thesis.tex").write_text("mine")
    for target in (tmp_path, mine):
        with pytest.raises(EigenposeError, match="never replaced"):
            export_dataset(rendered(), target, overwrite=True)
    out = export_dataset(rendered(), tmp_path / "out")
    with pytest.raises(EigenposeError, match="--overwrite"):
        export_dataset(rendered(), out)
    mine.rename(out / "images/thesis.tex")
    with pytest.raises(EigenposeError, match=r"images/thesis\.tex"):
        export_dataset(rendered(), out, overwrite=True)
    (out / "images/thesis.tex").rename(mine)
    with pytest.raises(EigenposeError, match="--unit"):
        export_dataset(rendered(None), out, "bop", overwrite=True)
    assert len(list(out.glob("images/*"))) == 6
    export_dataset(rendered(), out, "nerf", overwrite=True)
    assert (out / "transforms_val.json").exists() and not (out / "images").exists()


def test_a_killed_export_shows_nothing_and_the_same_command_mends_it(tmp_path, cli):
    scene = make_scene(part(), views="ring:3", size=16)
    render_dataset(replace(scene, samples=1), dataset := tmp_path / "a.zarr")
    out = tmp_path / "out"
    stalls = (
        "import sys, time; from eigenpose.render.export import export_dataset, png;"
        "png.write_pose_table = lambda *_: time.sleep(600); export_dataset(*sys.argv[1:])"
    )
    with subprocess.Popen([sys.executable, "-c", stalls, dataset, out]) as process:
        while not list(out.glob(".*/model.ply")) and process.poll() is None:
            time.sleep(0.1)
        process.kill()
    assert os.name == "nt" or process.returncode == -signal.SIGKILL
    assert not list(out.glob("[!.]*"))
    assert cli("export", dataset, "-o", out).status == 0
    assert len(list(out.glob("images/*"))) == len(open_dataset(dataset))
    assert not list(out.glob(".*"))


@pytest.mark.parametrize("seed", range(4))
def test_the_diameter_is_the_longest_chord(seed):
    points = np.random.default_rng(seed).normal(size=(700, 3))
    points = points / np.linalg.norm(points, axis=1, keepdims=True) ** (seed % 2) + 1000
    assert diameter(points) == pytest.approx(pdist(points).max(), rel=1e-9)
