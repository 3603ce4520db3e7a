"""Cluttered photographs with known poses, for the tests of alignment and detection."""

from functools import cache

import numpy as np

from eigenpose.core import Capture
from eigenpose.detection.pose_errors import pose_errors
from eigenpose.render import generate_dataset
from eigenpose.scenes import diameter, find_symmetries, load_model


@cache
def sample(name):
    return load_model(f"sample:{name}")


@cache
def scene(*names, objects=2, seed=0, **options):
    """A capture with depth, and each instance's name, pose, visible fraction and visible box."""
    settings = {"distractors": 3, "distance": "0.55:0.7m", "elevation": "45:70", "aim": "0:0.3"}
    settings |= {"gap": "0.2:0.4", "blur": 0.5, **options}
    data = generate_dataset([*map(sample, names)], images=1, objects=objects, seed=seed, **settings)
    labels, name_of = data.labels(0), dict(data.classes)
    columns = labels.camera_from_object, labels.visible_fraction, labels.box_visible
    instances = list(zip([name_of[n] for n in labels.object_id], *columns, strict=True))
    return Capture(data.image(0).copy(), data.lens, None, data.depth(0).copy()), instances


def errors(name, lens, estimate, truth):
    model = sample(name)
    points = model.vertices[np.random.default_rng(0).integers(len(model.vertices), size=300)]
    symmetries = find_symmetries(model).transforms(5)
    return pose_errors(points, diameter(model.vertices), symmetries, lens, estimate, truth)
