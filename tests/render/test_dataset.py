"""The dataset format, as we and other programs read it."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

from eigenpose.core.half import to_half, to_single
from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import make_scene

OPTIONS = dict(views="ring:3", lights="healpix:1", size="20x16", color=True, passes="depth,normals")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "part.zarr"
    render_dataset(make_scene("sample:bracket", **OPTIONS), path)
    return path


def test_xarray_opens_it_without_us(stored):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = xarray.open_zarr(stored, chunks=None)
    assert dict(data["images"].sizes) == dict(view=3, light=12, y=16, x=20, channel=3)
    assert data["normals"].shape == (3, 16, 20, 3) and data["camera_from_object"].shape == (3, 4, 4)
    assert float(data["mask"].max()) == 1 and float(data["mask"].min()) == 0
    assert data.attrs["scene"]["views"] == "ring:3" and len(data.attrs["model_hash"]) == 64


def test_disk_and_memory_hold_the_same(stored):
    in_memory = render_dataset(make_scene("sample:bracket", **OPTIONS))
    group = zarr.open_group(stored, mode="r")
    for name, values in in_memory.arrays.items():
        assert np.array_equal(group[name][:], values), name


def test_indexing_goes_through_the_lights_of_each_view(stored):
    dataset, group = open_dataset(stored), zarr.open_group(stored, mode="r")
    assert len(dataset) == len(list(dataset)) == 36
    item = dataset[-11]
    assert (item["view"], item["light"]) == (2, 1)
    assert np.array_equal(item["image"], group["images"][2, 1])
    assert np.array_equal(item["camera_from_object"], group["camera_from_object"][2])


def test_a_version_1_dataset_opens_whole():
    dataset = open_dataset(Path(__file__).parents[1] / "formats" / "version1.zarr")
    assert dataset.attrs["format_version"] == 1 and dataset.grid.spec == "ring:4"
    assert dataset.read("images").shape == (4, 1, 16, 16) and len(dataset.model().faces) == 4
    # It shows the tetrahedron with corners at the origin and at 1, 2 and 3 along the axes.
    for item in dataset:
        y, x = np.nonzero(item["depth"])
        points = np.stack([x, y, np.ones_like(x)], 1) @ np.linalg.inv(item["K"]).T
        pose = item["camera_from_object"]
        shares = (points * item["depth"][y, x, None] - pose[:3, 3]) @ pose[:3, :3] / (1, 2, 3)
        assert len(x) > 10 and item["mask"][y, x].mean() > 0.7 and item["image"].max() > 0.3
        np.testing.assert_allclose(np.minimum(shares.min(1), 1 - shares.sum(1)), 0, atol=1e-4)


def test_half_floats_convert_as_numpy_does():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    assert np.array_equal(to_single(halves), halves.astype(np.float32))
    singles = np.random.default_rng(0).random(100_000, np.float32) ** 20 * 65504
    assert np.array_equal(to_half(singles), singles.astype(np.float16))
    assert to_half(np.float32([1e9])) == 65504


@pytest.mark.parametrize(
    "views", ["ring:90@40", "roll:300", "healpix:4", "gl:5", "hemisphere:8", "random:300"]
)
def test_unseen_views_miss_the_training_views(views):
    scene = make_scene("sample:bracket", views=views, lights="head+random:2")
    unseen = scene.unseen()
    gaps = np.linalg.norm(scene.grid.rotations()[:, None] - unseen.grid.rotations(), axis=(2, 3))
    assert unseen.n_views >= 300 and (gaps.min(axis=0) < 1e-6).sum() <= 1
    assert gaps.min(axis=0).max() < 1
    np.testing.assert_allclose(unseen.lighting.directions, scene.lighting.directions)


@pytest.mark.parametrize("views", ["so3:2", "roll:31", "roll:127"])
def test_chunks_stay_large_and_change_no_pixel_whatever_the_number_of_rolls(views, monkeypatch):
    scene = make_scene("sample:bracket", views=views, size=32)
    whole = render_dataset(scene)
    for ideal in (5, 7, 16):
        monkeypatch.setattr("eigenpose.render.dataset.layout._CHUNK_VALUES", ideal * 32 * 32)
        cut = render_dataset(scene)
        assert ideal / 2 < cut.views_per_chunk <= 2 * ideal
        assert np.array_equal(cut.read("images"), whole.read("images"))
        assert np.array_equal(cut.read("mask"), whole.read("mask"))
