"""Shared by the tests that need Blender."""

import importlib.util
import os

import numpy as np
import pytest
from PIL import Image

from eigenpose.render import render_dataset
from eigenpose.render.cycles import CyclesEngine
from eigenpose.scenes import EigenposeError, make_scene
from eigenpose.scenes.blender.pool import borrow_blender


def _why_no_bpy():
    try:
        CyclesEngine.versions()
    except EigenposeError as error:
        if os.environ.get("CI") == "true" and importlib.util.find_spec("bpy"):
            raise
        return str(error)
    return ""


needs_bpy = pytest.mark.skipif(bool(_reason := _why_no_bpy()), reason=_reason)

# As seen from +z with y up: top left, top right, bottom left, bottom right.
QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [128, 128, 128]]], np.uint8)


def saved(path, builder, *args):
    """The file of one of the scenes in blender_scenes.py."""
    with borrow_blender("building a test scene") as blender:
        blender.call("blender_scenes", "save", str(path), builder, *args)
    return path


def quarters_png(path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(QUARTERS.repeat(16, 0).repeat(16, 1)).save(path)
    return str(path)


def quarter_colors(model, **options):
    """The colour (2, 2, 3) in the middle of each quarter of a plate, lit straight from +z."""
    options = {"views": "ring:4@0", "lights": "dir:0,0,1", "size": 32, "color": True} | options
    dataset = render_dataset(make_scene(model, **options))
    pose, K = dataset.read("camera_from_object")[0], dataset.read("K")
    corners = [[[x, y, 0, 1] for x in (-0.5, 0.5)] for y in (0.5, -0.5)]
    seen = np.array(corners) @ pose[:3].T @ K.T
    x, y = np.rint(seen[..., :2] / seen[..., 2:]).astype(int).transpose(2, 0, 1)
    return dataset.read("images")[0, 0][y, x].astype(float)
