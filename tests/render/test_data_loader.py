import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import make_scene

METHODS = [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]
pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
inherited = []


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("loader") / "a.zarr"
    scene = make_scene(
        "sample:bracket", views="ring:3", lights="healpix:1", size=16, passes="depth"
    )
    render_dataset(scene, path)
    dataset = open_dataset(path)
    dataset[0]  # the parent has read before its workers start, as it has in a second epoch
    return dataset


def inherit(dataset):
    inherited.append(dataset)


def fetch(index):
    return inherited[-1][index]["image"]


@pytest.mark.parametrize("method", METHODS)
def test_worker_processes_read_the_same_images(dataset, method):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method), inherit, [dataset]) as pool:
        images = list(pool.map(fetch, range(len(dataset)), timeout=300))
    assert np.array_equal(images, dataset.read("images").reshape(36, 16, 16))


@pytest.mark.parametrize("method", METHODS)
def test_pytorch_batches_every_image_once(dataset, method, torch):
    loader = torch.utils.data.DataLoader(
        dataset, 5, shuffle=True, num_workers=2, multiprocessing_context=method, timeout=300
    )
    batches = list(loader)
    views, lights, images, depth, poses = (
        torch.cat([batch[key] for batch in batches]).numpy()
        for key in ("view", "light", "image", "depth", "camera_from_object")
    )
    assert sorted(views * 12 + lights) == list(range(36))
    assert np.array_equal(images, dataset.read("images")[views, lights])
    assert np.array_equal(depth, dataset.read("depth")[views])
    assert np.array_equal(poses, dataset.camera_from_object[views])
