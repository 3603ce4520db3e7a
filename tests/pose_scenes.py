"""Synthetic photographs for the pose tests and benchmark."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt, gaussian_filter

from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.render.importing import bop
from eigenpose.scenes import load_model, make_scene, srgb_from_linear

INTRINSICS = (572.0, 574.0, 325.0, 242.0)


class Photo(NamedTuple):
    image: np.ndarray  # (480, 640, 3) uint8
    mask: np.ndarray  # bool
    camera_from_object: np.ndarray


def cluttered_photos(model, count, seed, lens=None):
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
        images, masks = engine.shoot(
            Shots(lens or scene.lens, pose[None], light[None, None, None], 4)
        )
        patches = Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8))
        picture = np.array(patches.resize((640, 480), Image.Resampling.NEAREST))
        shown = masks[0] > 0
        behind = (picture[shown] / 255) ** 2.2 * (1 - masks[0][shown, None])
        picture[shown] = srgb_from_linear(0.8 * images[0, 0][shown] + behind)
        picture = np.clip(picture + noise[index : index + 480] + 0.5, 0, 255).astype(np.uint8)
        yield Photo(picture, masks[0] >= 0.5, pose)


def spoilt(photo, fault, seed=0):
    """With a mask that is "exact", 2 pixels too "fat" or "thin", has a stray "blob", is a "box",
    is "ragged" by 3 % of its size, has a "spill" onto the background, or lacks the fifth of the
    object that is "hidden" by another part of the picture."""
    image, mask, pose = photo
    (y, x), angle = np.indices(mask.shape), np.random.default_rng(seed).uniform(0, 2 * np.pi)
    along, size = x * np.cos(angle) + y * np.sin(angle), np.sqrt(mask.sum())
    if fault == "hidden":
        hidden = along > np.quantile(along[mask], 0.8)
        image = np.where(hidden[..., None], np.roll(image, (200, 280), (0, 1)), image)
        return Photo(image, mask & ~hidden, pose)
    blob = x[mask].mean() + 1j * y[mask].mean() + 1.6 * size * np.exp(1j * angle)
    tip = (x + 1j * y)[mask][along[mask].argmax()]
    masks = {
        "exact": lambda: mask,
        "fat": lambda: distance_transform_edt(~mask) <= 2,
        "thin": lambda: distance_transform_edt(mask) > 2,
        "blob": lambda: mask | (np.abs(x + 1j * y - blob) < 0.15 * size),
        "ragged": lambda: _ragged(mask, size, seed),
        "spill": lambda: mask | (np.abs(x + 1j * y - tip) < 0.2 * size),
        "box": lambda: np.outer(*(_span(mask.any(axis=axis)) for axis in (1, 0))),
    }
    return Photo(image, masks[fault](), pose)


def _ragged(mask, size, seed):
    waves = gaussian_filter(np.random.default_rng(seed).standard_normal(mask.shape), size / 10)
    depth = distance_transform_edt(mask) - distance_transform_edt(~mask)
    return depth + 0.03 * size * waves / waves.std() > 0


def _span(line):
    return np.maximum.accumulate(line) & np.maximum.accumulate(line[::-1])[::-1]


def lmo_photos(root, object_id):
    """The model, the lens, and those of LM-O's last 20 validation frames that show 90 % of it.

    No constant was tuned on them. The masks are drawn from the true poses.
    """
    model = load_model(bop.read_models(root)[object_id])
    engine, images = DirectEngine(make_scene(model)), bop.read_images(root, "val")
    photos, lens = [], None
    for key, instances in list(bop.read_truth(root, "val").items())[20:]:
        for each in instances:
            if each.object_id == object_id and each.visible_fraction > 0.9:
                pose, capture = each.camera_from_object.as_matrix(), images[key].capture()
                left, _, right = np.linalg.svd(pose[:3, :3])
                pose[:3, :3], lens = left @ right, capture.lens
                mask = engine.geometry(lens, pose[None]).depth[0] > 0
                photos.append(Photo(capture.pixels, mask, pose))
    return model, lens, photos


def distance_error(found, camera_from_object):
    """The error in translation, as a share of the object's distance."""
    return np.linalg.norm(found.translation - camera_from_object[:3, 3]) / np.linalg.norm(
        found.center
    )
