import pickle

import numpy as np
import pytest
from scipy import ndimage

from eigenpose.decomposition import Normalization
from eigenpose.decomposition.normalize import REACH, placements
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, make_scene

FULL = Normalization("full", (64, 64))


def blob(shape, x, y, size):
    """A shaded ellipse, and its mask, with soft edges."""
    v, u = (np.indices(shape) - np.reshape([y, x], (2, 1, 1))) / size
    mask = np.clip((1 - np.hypot(u, 2 * v + u / 2)) * size + 0.5, 0, 1)
    return (mask * (1 + u / 2))[None, None].astype("f4"), mask[None].astype("f4")


def test_a_disc_has_the_centroid_and_rms_radius_of_the_formula():
    y, x = np.indices((200, 300))
    found = placements(np.clip(60.5 - np.hypot(x - 170, y - 90), 0, 1)[None].astype("f2"))
    np.testing.assert_allclose(found[0], [170, 90, 60 / np.sqrt(2)], atol=0.05)


def test_full_undoes_place_size_and_brightness():
    small = FULL.apply(*blob((90, 120), 40.3, 50.8, 30)).vectors
    images, masks = blob((700, 500), 260, 411.5, 210)
    large = FULL.apply(0.1 * images, masks).vectors
    assert np.linalg.norm(large) == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(large - small) < 0.06


def test_enlarging_is_bilinear_interpolation():
    images, masks = blob((40, 50), 12, 30, 10)
    vectors, ((x, y, radius),) = FULL.apply(images, masks)
    steps = (np.indices((64, 64)) - 31.5) * 2 * REACH * radius / 64
    expected = ndimage.map_coordinates(images[0, 0], [steps[0] + y, steps[1] + x], order=1)
    np.testing.assert_allclose(
        vectors.ravel(), expected.ravel() / np.linalg.norm(expected), 0, 1e-5
    )


def test_rolled_views_stay_rotated_copies():
    images, masks = blob((80, 80), 30, 45, 22)
    upright = FULL.apply(images, masks).vectors.reshape(64, 64)
    rolled = FULL.apply(np.rot90(images, axes=(2, 3)), np.rot90(masks, axes=(1, 2))).vectors
    np.testing.assert_allclose(rolled.reshape(64, 64), np.rot90(upright), atol=1e-5)


@pytest.mark.parametrize("mode", ["full", "intensity"])
def test_a_views_images_stay_linear_in_the_light(mode):
    image, mask = blob((64, 64), 30, 30, 20)
    images = np.concatenate([image, image**3, image + image**3, 0 * image], axis=1)
    given = images.copy()
    a, b, both, black = Normalization(mode, (64, 64)).apply(images, mask).vectors[0]
    np.testing.assert_allclose(a + b, both, atol=1e-6)
    assert a.any() and not black.any()
    np.testing.assert_array_equal(images, given)


def test_black_and_empty_views_are_neither_refused_nor_amplified():
    image, mask = blob((64, 64), 30, 30, 20)
    assert 0 < FULL.apply(1e-5 * image, mask).vectors.max() < 2e-5
    assert not FULL.apply(0 * image, 0 * mask).vectors.any()


def test_none_keeps_the_stored_values():
    images = np.random.default_rng(0).random((3, 2, 5, 7)).astype("f2")
    normalization = pickle.loads(pickle.dumps(Normalization("none", (5, 7))))
    np.testing.assert_array_equal(
        normalization.apply(images, None).vectors, images.reshape(3, 2, 35)
    )


def test_only_full_takes_datasets_of_different_sizes():
    datasets = [render_dataset(make_scene("sample:mug", views="ring:2", size=s)) for s in (16, 24)]
    assert Normalization.for_datasets("full", datasets).shape == (24, 24)
    with pytest.raises(EigenposeError, match=r"16x16.*24x24.*--normalize full"):
        Normalization.for_datasets("none", datasets)
