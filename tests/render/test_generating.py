"""Generated datasets: their labels against Embree, their storage, and their sensor."""

import pickle
import shutil
import sys

import numpy as np
import pytest
import trimesh
import zarr
from runs import contents

from eigenpose.core import EigenposeError, Lens, linear_from_srgb, srgb_from_linear
from eigenpose.render import GeneratedDataset, generate_dataset, open_dataset
from eigenpose.render.generating import describe_generated, labelled_picture
from eigenpose.render.generating.sensor import photograph
from eigenpose.scenes.staging import make_recipe

MODELS = ["sample:mug", "sample:bracket"]
SMALL = dict(images=7, size="75x56", views_per_arrangement=3, objects="2:5", litter=0)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return generate_dataset(MODELS, tmp_path_factory.mktemp("scenes") / "a.zarr", **SMALL)


def depths(dataset, index, pixels):
    """z (instance, ...) of each instance alone along each pixel's ray, or infinity; by Embree."""
    labels, rays = dataset.labels(index), dataset.lens.rays(pixels).reshape(-1, 3)
    found = np.full((len(labels), len(rays)), np.inf)
    for row, number, pose in zip(found, labels.object_id, labels.camera_from_object, strict=True):
        model = dataset.model(number)
        mesh = trimesh.Trimesh(pose @ model.vertices, model.faces, process=False)
        points, hit, _ = mesh.ray.intersects_location(0 * rays, rays, multiple_hits=False)
        row[hit] = points.reshape(-1, 3)[:, 2]
    return found.reshape(-1, *pixels.shape[:2])


def box(mask, left=0, top=0):
    y, x = np.nonzero(mask)
    return [x.min() + left, y.min() + top, np.ptp(x) + 1, np.ptp(y) + 1] if len(x) else [-1] * 4


@pytest.mark.parametrize("distortion", [(), (-0.2, 0.05, 0.002, -0.001)])
def test_stored_labels_agree_with_embree(distortion):
    pytest.importorskip("embreex")
    lens = Lens(91, 70, 95, 90, 47, 33, distortion=distortion)
    options = dict(objects=6, distractors=0, framing=0.5, elevation="20:30", passes="nocs,normals")
    dataset = generate_dataset(MODELS, images=3, camera=lens, litter=0, **options)
    cut_off = hidden = 0
    for index in range(3):
        labels, item = dataset.labels(index), dataset[index]
        alone = depths(dataset, index, lens.pixels())
        full, covered = np.isfinite(alone), np.isfinite(alone.min(axis=0))
        visible = full & (alone == alone.min(axis=0))
        assert (dataset.full_masks(index) != full).sum() <= 1
        assert (dataset.visible_masks(index) != visible).sum() <= 2
        assert (
            np.isclose(dataset.depth(index), alone.min(axis=0), rtol=1e-4).sum()
            >= covered.sum() - 1
        )
        assert labels.box_visible.tolist() == [box(mask) for mask in dataset.visible_masks(index)]
        assert np.abs(labels.pixels_in_frame - full.sum(axis=(1, 2))).max() <= 1

        points = lens.unproject(None, item["depth"])
        floor = (item["instances"] == 0) & (item["depth"] > 0)
        assert np.abs((labels.camera_from_world.inverse() @ points[floor])[:, 2]).max() < 1e-4
        assert np.allclose(
            item["normals"][floor], labels.camera_from_world.rotation[:, 2], atol=1e-4
        )
        for i, pose in enumerate(labels.camera_from_object):
            model, own = dataset.model(labels.object_id[i]), item["instances"] == i + 1
            nocs = (pose.inverse() @ points[own] - model.center) / np.linalg.norm(model.extents)
            assert np.allclose(item["nocs"][own], nocs + 0.5, atol=1e-3)

        if not distortion:  # BOP's canvas, three frames wide and high
            wide = np.isfinite(
                depths(dataset, index, lens.cropped(0, 0, 273, 210).pixels() - (91, 70))
            )
            assert np.abs(labels.box_full - [box(mask, -91, -70) for mask in wide]).max() <= 1
            fraction = visible.sum(axis=(1, 2)) / wide.sum(axis=(1, 2))
            assert np.allclose(labels.visible_fraction, fraction, atol=0.01)
        cut_off += (labels.pixels_in_frame < labels.pixels_full).sum()
        hidden += (labels.pixels_visible < labels.pixels_in_frame).sum()
    assert cut_off and hidden


@pytest.mark.parametrize("layout", ["table", "pile", "floating"])
def test_objects_are_in_view_and_often_hide_each_other(layout):
    options = dict(images=20, size="64x48", samples=1, distractors=1, litter=0, layout=layout)
    facts = describe_generated(generate_dataset(MODELS, **options))
    assert facts["instances_seen"] > 0.85 * facts["instances"]
    assert facts["instances_partly_hidden"] > 0.2 * facts["instances"]


def test_distractors_hide_objects_and_have_no_label():
    options = dict(objects=1, distractors=8, layout="floating", images=10)
    dataset = generate_dataset("sample:mug", **SMALL | options)
    assert dataset.read("instances").max() == 1
    assert (dataset.read("pixels_visible") < dataset.read("pixels_in_frame")).any()


def test_shards_repair_and_one_thread_give_the_same_bytes(stored, tmp_path, monkeypatch):
    path = tmp_path / "b.zarr"
    generate_dataset(MODELS, path, shard=(2, 2), **SMALL)
    with pytest.raises(EigenposeError, match="unfinished"):
        open_dataset(path)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    generate_dataset(MODELS[::-1], path, shard=(1, 2), elevation="15:85", **SMALL)
    assert contents(path) == contents(stored.path)
    (path / "box_full" / "c.1.0.0").unlink()
    (path / "images" / "c.6.0.0.0").write_bytes(b"damaged")
    generate_dataset(MODELS, path, **SMALL)
    assert contents(path) == contents(stored.path)
    with pytest.raises(EigenposeError, match="layout is table there and pile here"):
        generate_dataset(MODELS, path, layout="pile", **SMALL)


def test_a_dask_worker_piles_the_same_bytes(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = SMALL | dict(layout="pile", images=4, distractors=1)
    generate_dataset("sample:bracket", tmp_path / "here.zarr", **options)
    settings = dict(n_workers=1, threads_per_worker=2, dashboard_address=None, scheduler_port=0)
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        address = cluster.scheduler_address
        generate_dataset("sample:bracket", tmp_path / "far.zarr", scheduler=address, **options)
    assert contents(tmp_path / "far.zarr") == contents(tmp_path / "here.zarr")


def test_zarr_reads_what_memory_holds_and_more_images_extend_fewer(stored):
    longer, group = generate_dataset(MODELS, **SMALL | {"images": 9}), zarr.open_group(stored.path)
    for name in stored.attrs["streamed"]:
        assert np.array_equal(group[name][:], longer.read(name)[:7]), name
    assert isinstance(open_dataset(stored.path), GeneratedDataset)
    assert stored.arrangements.tolist() == [0, 0, 0, 1, 1, 1, 2]
    world = [
        each.camera_from_world.inverse() @ each.camera_from_object
        for each in map(stored.labels, (0, 2))
    ]
    assert np.allclose(world[0].as_matrix(), world[1].as_matrix())
    other = generate_dataset(MODELS, **SMALL | {"images": 1, "seed": 1})
    assert not np.array_equal(other.image(0), stored.image(0))


def test_a_moved_dataset_holds_no_path_and_finds_its_models(tmp_path):
    from PIL import Image

    folder = tmp_path / "project"
    (folder / "floors").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(folder / "floors" / "black.png")
    trimesh.creation.box((30, 20, 10)).export(folder / "box.stl")
    options = SMALL | dict(images=1, unit="mm", backgrounds=folder / "floors")
    generate_dataset(folder, folder / "a.zarr", **options)
    files = [file.read_bytes() for file in (folder / "a.zarr").rglob("*") if file.is_file()]
    assert not any(tmp_path.name.encode() in data for data in files)
    moved = open_dataset(shutil.move(folder, tmp_path / "moved") / "a.zarr")
    assert np.allclose(moved.original_model(1).extents, (0.03, 0.02, 0.01))
    (tmp_path / "moved" / "box.stl").unlink()
    assert moved.original_model(1) is None and moved.model(1).unit == "m"


def test_a_data_loader_batches_scenes_with_different_counts(stored, torch):
    [batch] = torch.utils.data.DataLoader(pickle.loads(pickle.dumps(stored)), batch_size=7)
    counts = (batch["object_id"] > 0).sum(dim=1).tolist()
    assert counts == [len(stored.labels(i)) for i in range(7)] and len(set(counts)) > 1
    assert batch["image"].shape == (7, 56, 75, 3) and batch["full_masks"].shape == (7, 5, 56, 75)
    assert (batch["full_masks"].sum(dim=(2, 3)) == batch["pixels_in_frame"]).all()


def test_more_images_are_refused_with_the_way_to_get_them(stored):
    with pytest.raises(EigenposeError, match=r"made for 7 images.* 13 new ones.* another --seed"):
        generate_dataset(MODELS, stored.path, **SMALL | {"images": 20})
    with pytest.raises(EigenposeError, match="different scene"):
        generate_dataset(MODELS, stored.path, **SMALL | {"images": 20, "layout": "floating"})
    assert len(open_dataset(stored.path)) == 7


def test_drawn_labels_follow_the_masks():
    dataset = generate_dataset("sample:mug", images=1, size="160x120", objects=1, distractors=0)
    changed = (labelled_picture(dataset, 0, 160) != dataset.image(0)).any(axis=2)
    x, y, width, height = dataset.labels(0).box_visible[0]
    assert changed[y : y + height, x].all() and changed[y + height - 1, x : x + width].all()
    assert not changed[y + height :].any()


PLAIN = dict(images=1, exposure=0, white_balance=0, tint=0, vignette=0, blur=0, noise=0)
PLAIN |= dict(saturation=0, contrast=0)


def shot(light, **options):
    return photograph(light, make_recipe(**PLAIN | options), np.random.default_rng(0))


def test_a_plain_sensor_only_encodes():
    light = np.random.default_rng(0).uniform(0, 1.2, (20, 31, 3)).astype(np.float32) ** 3
    assert np.abs(shot(light).astype(int) - srgb_from_linear(light)).max() <= 1


def test_the_sensor_gains_blurs_and_adds_noise_by_the_amounts_asked():
    grey = np.full((200, 200, 3), 0.18, np.float32)
    gained = linear_from_srgb(shot(grey, exposure=1, white_balance=1, vignette=0.5))
    assert np.allclose(gained[100, 100], 0.36 * np.exp2([0.5, 0, -0.5]), rtol=0.02)
    assert np.allclose(gained[0, 0] / gained[100, 100], 0.5, rtol=0.03)
    assert linear_from_srgb(shot(grey, noise=0.02)).std() == pytest.approx(0.02, rel=0.05)
    for sigma in (0.4, 1.5):
        line = np.zeros((21, 21, 3), np.float32)
        line[:, 10, 0] = line[10, :, 1] = 1
        blurred = linear_from_srgb(shot(line, blur=sigma))
        for profile in (blurred[0, :, 0], blurred[:, 0, 1]):
            assert profile @ (np.arange(21) - 10) ** 2 == pytest.approx(sigma**2, rel=0.05)


def test_saturation_keeps_the_luminance_and_contrast_keeps_mid_grey():
    color = np.full((8, 8, 3), (0.3, 0.2, 0.1), np.float32)
    grey = color[0, 0] @ (0.2126, 0.7152, 0.0722)
    for added in (-1, 0.5):
        expected = grey + (1 + added) * (color - grey)
        assert np.allclose(linear_from_srgb(shot(color, saturation=added)), expected, rtol=0.02)
    ramp = np.tile(np.float32([0, 0.14, 0.18, 0.22, 1])[:, None], (8, 1, 3))
    black, below, middle, above, white = linear_from_srgb(shot(ramp, contrast=0.5))[0, :, 0]
    assert (black, white) == (0, 1) and middle == pytest.approx(0.18, rel=0.02)
    assert (above - below) / 0.08 == pytest.approx(1.5, rel=0.05)


def test_a_pile_is_refused_before_any_work_where_mujoco_is_absent(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(EigenposeError, match="needs MuJoCo"):
        generate_dataset("sample:mug", tmp_path / "a.zarr", images=1, layout="pile")
    assert not any(tmp_path.iterdir())
