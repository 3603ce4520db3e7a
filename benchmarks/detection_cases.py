"""Photographs with known poses, real and generated, for fitting the detector and for testing it."""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA
from PIL import Image

from eigenpose.core import Capture, Rigid
from eigenpose.render.importing import bop
from eigenpose.scenes import load_model

LMO = DATA / "photos" / "lmo"
LEFT_OUT = Path(__file__).with_name("left_out")  # for each LM-O object, a fit that never saw it
FITTED_FRAMES = 20  # of the 40 validation frames; nothing is fitted on the others


class Instance(NamedTuple):
    model: int  # a place in the case's models
    camera_from_object: Rigid
    visible: float
    box_xywh: tuple | None = None


class Case(NamedTuple):
    name: str
    capture: Capture
    models: list
    instances: list


@cache
def lmo_models(colors):
    models = [load_model(path, unit="mm") for path in bop.read_models(LMO).values()]
    return [model if colors else replace(model, colors=None) for model in models]


def lmo_cases(colors=True, split="val"):
    """The real frames in order, with their targets only."""
    ids, truth = list(bop.read_models(LMO)), bop.read_truth(LMO, split)
    listed = {target[:3] for target in bop.read_targets(LMO, LMO / "val_targets.json")}
    for key, image in bop.read_images(LMO, split).items():
        instances = [
            Instance(ids.index(i.object_id), i.camera_from_object.scaled(0.001), i.visible_fraction)
            for i in truth[key]
            if i.object_id in ids and (split != "val" or (*key, i.object_id) in listed)
        ]
        yield Case(f"lmo-{key[1]}-{colors}", image.capture(), lmo_models(colors), instances)


def as_jpeg(srgb, quality):
    file = io.BytesIO()
    Image.fromarray(srgb).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def noisy_depth(depth, rng, strength=1.0):
    """As a structured-light camera gives it: noise of 1.5 mm at 1 m that grows with the square of
    the distance, ragged edges, holes at steps and in patches, and whole millimetres."""
    from scipy import ndimage

    def field(sigma):
        values = ndimage.gaussian_filter(rng.standard_normal(depth.shape, np.float32), sigma)
        return values / values.std()

    places = np.indices(depth.shape) + 0.7 * strength * np.stack([field(1.5), field(1.5)])
    depth = ndimage.map_coordinates(depth, places, order=0, mode="nearest")
    steps = ndimage.maximum_filter(depth, 3) - ndimage.minimum_filter(depth, 3) > 0.02 * depth
    noise = 0.0015 * strength * depth**2 * (0.7 * field(2) + 0.7 * field(0.3))
    lost = (steps & (field(3) > 0.2)) | (field(6) > 2.4 - 0.3 * strength) | (depth > 6)
    return np.where(lost, 0, np.round(depth + noise, 3)).astype(np.float32)


def bent_depth(depth, rng):
    """With the errors that are not noise: blurred, with near things too fat, off the colour image
    by a pixel or two, and wrong by some tenths of a per cent in broad waves."""
    from scipy import ndimage

    fat = ndimage.minimum_filter(np.where(depth > 0, depth, np.inf), 2 * rng.integers(4) + 1)
    depth = np.where(fat < 0.98 * depth, fat, depth)
    known, blur = np.float32(depth > 0), rng.uniform(0.3, 2)
    smooth = ndimage.gaussian_filter(depth, blur) / (ndimage.gaussian_filter(known, blur) + 1e-6)
    waves = ndimage.zoom(rng.normal(0, 0.002, (12, 16)), np.divide(depth.shape, (12, 16)), order=1)
    bent = known * smooth * (1 + waves + rng.normal(0, 0.003))
    return np.roll(np.float32(bent), np.rint(rng.normal(0, 1.3, 2)).astype(int), axis=(0, 1))


def generated_cases(name, dataset, models):
    """One for each image of a dataset that `generate` made from `models`."""
    places = {each.id: [m.name for m in models].index(each.name) for each in dataset.classes}
    for index in range(len(dataset)):
        labels = dataset.labels(index)
        columns = labels.camera_from_object, labels.visible_fraction, labels.box_visible
        instances = [
            Instance(places[number], pose, float(visible), tuple(box.tolist()))
            for number, pose, visible, box in zip(labels.object_id, *columns, strict=True)
        ]
        capture = Capture(dataset.image(index).copy(), dataset.lens, None, dataset.depth(index))
        yield Case(f"{name}-{index}", capture, models, instances)
