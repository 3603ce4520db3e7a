"""Exports of generated scenes, read back by each format's own rules."""

import csv
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from eigenpose.core import EigenposeError, EigenposeWarning, Lens
from eigenpose.core.calibration import lens_for
from eigenpose.render import export_dataset, generate_dataset
from eigenpose.render.export import bop, coco
from eigenpose.scenes import Model

# pycocotools on NumPy 2
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
WIDTH, HEIGHT, IMAGES = 96, 72, 9
BENT = Lens(WIDTH, HEIGHT, 90, 92, 47, 36, distortion=(-0.25, 0.08, 0.002, -0.001))


def models(names=("obj_000005", "obj_000002"), scale=1.0):
    """Two parts, away from their origins."""
    meshes = trimesh.creation.box((6, 4, 3)), trimesh.creation.cone(3, 7, 24)
    return [
        Model(np.add(mesh.vertices, (9, -4, 20)) * scale / 100, mesh.faces, unit="m", name=name)
        for name, mesh in zip(names, meshes * len(names), strict=False)
    ]


def generate(parts=None, path=None, **options):
    settings = {"images": IMAGES, "views_per_arrangement": 3, "objects": "6:8", "distractors": 2}
    settings |= {"size": f"{WIDTH}x{HEIGHT}", "framing": "0.3:0.9", "elevation": "8:50"}
    return generate_dataset(parts or models(), path, **settings | options)


@cache
def scenes(**options):
    return generate(**options)


def read(path):
    return np.asarray(Image.open(path))


def load(path):
    return json.loads(path.read_bytes())


def visible(dataset):
    """Each image's ids and masks of the instances that have a pixel; some must have none."""
    found = []
    for i in range(len(dataset)):
        masks = dataset.visible_masks(i)
        seen = masks.any(axis=(1, 2))
        found.append((dataset.labels(i).object_id[seen].tolist(), masks[seen], seen.all()))
    assert not all(whole for *_, whole in found)
    return [(ids, masks) for ids, masks, _ in found]


def toolkit_box(mask):
    y, x = np.nonzero(mask)
    return [x.min(), y.min(), x.max() - x.min(), y.max() - y.min()]


def test_bop_models_in_their_poses_give_its_masks_depth_and_floor(tmp_path, monkeypatch):
    monkeypatch.setattr(bop, "_IMAGES_PER_SCENE", 5)
    dataset = scenes()
    export_dataset(dataset, tmp_path, "bop")
    assert list(load(tmp_path / "models/models_info.json")) == ["2", "5"]
    meshes = {i: trimesh.load_mesh(tmp_path / f"models/obj_{i:06}.ply") for i in (2, 5)}
    assert all(np.allclose(mesh.bounds.sum(axis=0), 0, atol=1e-4) for mesh in meshes.values())
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    hidden = 0
    for index in range(IMAGES):
        scene, key = tmp_path / f"train/{index // 5:06}", index % 5
        camera, truths, infos = (
            load(scene / f"scene_{name}.json")[str(key)] for name in ("camera", "gt", "gt_info")
        )
        assert np.array_equal(read(scene / f"rgb/{key:06}.png"), dataset.image(index))
        assert camera["depth_scale"] <= 1
        depth = read(scene / f"depth/{key:06}.png") * camera["depth_scale"]
        rays = np.dstack([x, y, 0 * x + 1]) @ np.linalg.inv(np.reshape(camera["cam_K"], (3, 3))).T
        world = (rays * depth[..., None] - camera["cam_t_w2c"]) @ np.reshape(
            camera["cam_R_w2c"], (3, 3)
        )
        heights = world[depth > 0][:, 2]
        assert heights.min() > -1 and (np.abs(heights) < 0.1).mean() > 0.1
        assert [truth["obj_id"] for truth in truths] == dataset.labels(index).object_id.tolist()
        for row, (truth, info) in enumerate(zip(truths, infos, strict=True)):
            full, seen = (
                read(scene / f"{n}/{key:06}_{row:06}.png") == 255 for n in ("mask", "mask_visib")
            )
            mesh = meshes[truth["obj_id"]].copy()
            mesh.vertices = (
                mesh.vertices @ np.reshape(truth["cam_R_m2c"], (3, 3)).T + truth["cam_t_m2c"]
            )
            flat = rays.reshape(-1, 3)
            points, hit, _ = mesh.ray.intersects_location(0 * flat, flat, multiple_hits=False)
            exact = np.zeros((HEIGHT, WIDTH))
            exact.flat[hit] = points.reshape(-1, 3)[:, 2]
            assert (full != (exact > 0)).sum() <= 1 and not (seen & ~full).any()
            assert (np.abs(exact - depth)[seen] > camera["depth_scale"]).sum() <= 1
            assert (info["px_count_visib"], info["px_count_valid"]) == (
                seen.sum(),
                (full & (depth > 0)).sum(),
            )
            assert info["visib_fract"] == seen.sum() / max(info["px_count_all"], 1)
            if not seen.any():
                hidden += 1
                assert info["bbox_obj"] == info["bbox_visib"] == [-1] * 4
                continue
            assert info["bbox_visib"] == toolkit_box(seen)
            assert info["px_count_all"] > full.sum() or info["bbox_obj"] == toolkit_box(full)
    assert hidden


def test_bop_depth_keeps_millimetres_and_drops_the_far_floor(tmp_path):
    dataset = generate(models(scale=60), images=1, elevation=4, framing=1, objects=3)
    export_dataset(dataset, tmp_path, "bop")
    assert load(tmp_path / "camera.json")["depth_scale"] == 1
    steps, millimetres = read(tmp_path / "train/000000/depth/000000.png"), 1000 * dataset.depth(0)
    assert (far := millimetres > 65536).any() and not steps[far].any()
    assert np.allclose(steps[~far], millimetres[~far], atol=0.51)
    with pytest.raises(EigenposeError, match="--unit"):
        export_dataset(generate(models(scale=1000), images=1), tmp_path / "far", "bop")


@pytest.mark.parametrize("options", [{}, {"camera": BENT}])
def test_pycocotools_reads_exactly_the_visible_instances(tmp_path, options):
    dataset = scenes(**options)
    truth = COCO(export_dataset(dataset, tmp_path, "coco") / "annotations.json")
    assert {i: each["name"] for i, each in truth.cats.items()} == dict(dataset.classes)
    for index, (image, (ids, masks)) in enumerate(
        zip(truth.dataset["images"], visible(dataset), strict=True)
    ):
        assert np.array_equal(read(tmp_path / "images" / image["file_name"]), dataset.image(index))
        rows = truth.imgToAnns[image["id"]]
        assert [row["category_id"] for row in rows] == ids
        for row, mask in zip(rows, masks, strict=True):
            assert np.array_equal(truth.annToMask(row), mask) and row["area"] == mask.sum()
            assert row["bbox"] == rle.toBbox(row["segmentation"]).tolist()
    perfect = [dict(row, score=1.0) for row in truth.dataset["annotations"]]
    scoring = COCOeval(truth, truth.loadRes(perfect), "segm")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (1500, 1100)])
def test_run_lengths_are_written_as_pycocotools_writes_them(shape):
    rng = np.random.default_rng(0)
    for share in (3e-6, 0.01, 0.5, 1):
        mask = rng.random(shape) < share
        expected = rle.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
        assert coco._packed(coco._runs(mask, 0, shape[1])) == expected


def test_yolo_boxes_are_the_visible_ones_and_no_arrangement_is_split(tmp_path):
    dataset = scenes()
    data = yaml.safe_load((export_dataset(dataset, tmp_path, "yolo") / "data.yaml").read_bytes())
    assert data["names"] == {0: "obj_000002", 1: "obj_000005"} and "path" not in data
    train, val = ([int(p.stem) for p in (tmp_path / data[n]).iterdir()] for n in ("train", "val"))
    assert sorted(train + val) == list(range(IMAGES)) and len(train) > len(val) > 0
    assert not set(dataset.arrangements[train]) & set(dataset.arrangements[val])
    for index, (ids, masks) in enumerate(visible(dataset)):
        label = tmp_path / f"labels/{'val' if index in val else 'train'}/{index:06}.txt"
        rows = np.array(label.read_text().split(), float).reshape(-1, 5)
        assert [(2, 5)[int(row[0])] for row in rows] == ids
        for (_, x, y, width, height), mask in zip(
            rows * (1, *(WIDTH, HEIGHT) * 2), masks, strict=True
        ):
            box = x - width / 2, y - height / 2, width - 1, height - 1
            assert np.allclose(box, toolkit_box(mask), atol=1e-4)


def test_class_names_stay_text(tmp_path):
    names = ["no", "1e3", "007", "a: b #c", 'Größe "2" 🔩', "x\ndownload: echo", "*a", "l\u2028s"]
    dataset = generate([replace(models()[0], name=name) for name in names], images=1, objects=2)
    with pytest.warns(EigenposeWarning, match="one arrangement"):
        export_dataset(dataset, tmp_path, "yolo")
    data = yaml.safe_load(text := (tmp_path / "data.yaml").read_text("utf-8"))
    assert sorted(data["names"].values()) == sorted(names) and '"1e3"' in text
    assert set(data) == {"train", "val", "nc", "names"} and (tmp_path / data["val"]).is_dir()


def test_png_has_the_lens_and_a_row_for_each_instance(tmp_path):
    dataset = scenes(camera=BENT)
    export_dataset(dataset, tmp_path)
    assert lens_for(tmp_path / "camera.json", WIDTH, HEIGHT) == BENT
    rows = list(csv.DictReader((tmp_path / "instances.csv").read_text().splitlines()))
    assert len(rows) == sum(len(dataset.labels(i)) for i in range(IMAGES))
    for row in (row for row in rows if float(row["visible_fraction"]) == 1):
        mask = read(tmp_path / row["file"].replace("images", "instances")) == int(row["instance"])
        pose = np.array(
            [
                [row[n] for n in (f"r{i}1", f"r{i}2", f"r{i}3", f"t{a}")]
                for i, a in zip("123", "xyz", strict=True)
            ],
            float,
        )
        points = trimesh.load_mesh(tmp_path / f"models/obj_{int(row['object_id']):06}.ply").vertices
        middle = BENT.project(pose[:, :3] @ points.mean(axis=0) + pose[:, 3]).round().astype(int)
        assert mask[middle[1], middle[0]]


def test_what_a_format_cannot_hold_is_refused_by_name(tmp_path):
    for dataset, format, options, cause in [
        (scenes(camera=BENT), "bop", {}, "distortion"),
        (scenes(), "nerf", {}, "one scene"),
        (scenes(), "coco", {"backgrounds": tmp_path}, "eigenpose generate"),
    ]:
        with pytest.raises(EigenposeError, match=cause):
            export_dataset(dataset, tmp_path / "out", format, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["png", "bop", "coco", "yolo"])
def test_the_command_resumes_to_the_same_bytes(tmp_path, monkeypatch, cli, format):
    stored = generate(path=tmp_path / "s.zarr", objects=2)
    whole, out = export_dataset(stored, tmp_path / "whole", format), tmp_path / "out"
    image, seen = type(stored).image, []

    def counted(self, index):
        seen.append(index)
        if seen.count(8) == 1 and index == 8:
            raise KeyboardInterrupt
        return image(self, index)

    monkeypatch.setattr(type(stored), "image", counted)
    with pytest.raises(KeyboardInterrupt):
        export_dataset(stored, out, format)
    assert cli("export", stored.path, "-o", out, "--format", format, "--json").json["images"] == 9
    assert sorted(seen) == [*range(IMAGES), 8]
    files = [{p.relative_to(r): p.read_bytes() for p in r.rglob("*.*")} for r in (whole, out)]
    assert files[0] == files[1]
