"""Synthetic photographs for the pose tests and benchmark."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import make_scene, srgb_from_linear

INTRINSICS = (572.0, 574.0, 325.0, 242.0)


class Photo(NamedTuple):
    image: np.ndarray  # (480, 640, 3) uint8
    mask: np.ndarray  # bool
    camera_from_object: np.ndarray


def cluttered_photos(model, count, seed):
    """Off centre, 4 to 12 radii away, lit from 30 degrees off axis, with sensor noise."""
    options = {"size": "640x480", "intrinsics": INTRINSICS, "distance": "4:12", "offset": 0.4}
    scene = make_scene(
        model, views=f"random:{count}", seed=seed, color=True, ambient=0.15, **options
    )
    engine, rng = DirectEngine(scene), np.random.default_rng(seed)
    noise = 3 * rng.standard_normal((480 + count, 640, 3), np.float32)
    for index, pose in enumerate(scene.camera_from_object):
        side = rng.uniform(0, 2 * np.pi)
        light = np.array([np.cos(side) / 2, np.sin(side) / 2, -np.sqrt(3) / 2]) @ pose[:3, :3]
        images, masks = engine.shoot(Shots(scene.lens, pose[None], light[None, None, None], 4))
        patches = Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8))
        picture = np.array(patches.resize((640, 480), Image.Resampling.NEAREST))
        shown = masks[0] > 0
        behind = (picture[shown] / 255) ** 2.2 * (1 - masks[0][shown, None])
        picture[shown] = srgb_from_linear(0.8 * images[0, 0][shown] + behind)
        picture = np.clip(picture + noise[index : index + 480] + 0.5, 0, 255).astype(np.uint8)
        yield Photo(picture, masks[0] >= 0.5, pose)


def distance_error(found, camera_from_object):
    """The error in translation, as a share of the object's distance."""
    return np.linalg.norm(found.translation - camera_from_object[:3, 3]) / np.linalg.norm(
        found.center
    )
