"""Scene options as users write them, shared by the command line, scene files and Python."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .camera import Camera
from .material import Material
from .model import Model
from .readers import load_model
from .scene import CyclesSettings, Scene
from .values import (
    Option,
    image_size,
    number,
    number_range,
    parse_value,
    parse_values,
    pick,
    several,
    switch,
    whole,
    word,
    words,
)

OPTIONS = {
    "views": Option(
        word,
        "GRID",
        "ring:90, ring:90@45, roll:128, gl:16, ea:16, healpix:8, hemisphere:8, random:300 "
        "or so3:5 (the default)",
    ),
    "lights": Option(
        word,
        "LIGHTS",
        "head (the default), dir:X,Y,Z or random:3, joined by + to shine at once; "
        "or a grid such as healpix:2 for one image per light",
    ),
    "lights_frame": Option(word, "object|camera", "what the lights are fixed to (object)"),
    "ambient": Option(number, "NUMBER", "light from all sides, unshadowed (0)"),
    "engine": Option(word, "direct|cycles", "direct, or cycles for a Blender scene"),
    "size": Option(image_size, "N|WxH", "image size in pixels (128)"),
    "samples": Option(whole, "N", "samples per pixel (4)"),
    "color": Option(switch, "", "render in colour, not grey"),
    "passes": Option(words, "depth,normals", "further arrays to store"),
    "roughness": Option(number, "NUMBER", "RMS slope of the surface's facets (0.3)"),
    "f0": Option(number, "NUMBER", "specular reflectance head on (0.04)"),
    "distance": Option(
        number_range, "D|NEAR:FAR", "in radii of the bounding sphere (8); random views take a range"
    ),
    "offset": Option(
        number_range, "MAX|MIN:MAX", "shift of the object in random views; 1 reaches the edge (0)"
    ),
    "orthographic": Option(switch, "", "project without perspective"),
    "intrinsics": Option(
        several(number, ",", 4), "FX,FY,CX,CY", "your camera's, in place of automatic framing"
    ),
    "unit": Option(word, "m|cm|mm|in|ft", "the unit of the model file's numbers"),
    "up": Option(word, "x|y|z", "the model's up axis (the format's own, else z)"),
    "seed": Option(whole, "N", "for random views and lights (0)"),
    "materials": Option(
        word, "own|cook-torrance", "cycles: the model's own materials (a Blender scene's default)"
    ),
    "bounces": Option(whole, "N", "cycles: bounces of indirect light (0)"),
    "device": Option(word, "DEVICE", "cycles: cpu, or a GPU such as cuda or optix:0"),
}


def _camera(values: Mapping[str, Any]) -> Camera:
    fields = pick(values, "orthographic", "intrinsics")
    if size := values.get("size"):
        fields.update(width=size[0], height=size[-1])
    if distance := values.get("distance"):
        fields.update(zip(("distance", "max_distance"), distance, strict=False))
    if offset := values.get("offset"):
        fields.update(offset=(0.0, *offset)[-2:])
    return Camera(**fields)


def make_scene(model: Model | str | Path, **options: Any) -> Scene:
    """A scene from a model, or its file, and the options of `eigenpose render`.

    An option that is None keeps its default.
    """
    values = parse_values(options, OPTIONS)
    # Built round a stand-in first, so that a bad option is refused before a large file is read.
    scene = Scene(
        Model(np.eye(3), np.array([[0, 1, 2]])),
        camera=_camera(values),
        material=Material(**pick(values, "roughness", "f0")),
        cycles=CyclesSettings(**pick(values, "materials", "bounces", "device")),
        **pick(values, "views", "lights", "lights_frame", "ambient", "samples", "color"),
        **pick(values, "passes", "seed", "engine"),
    )
    return replace(scene, model=load_model(model, **pick(values, "unit", "up")))


def parse_option(name: str, value: Any) -> Any:
    return parse_value(name, value, OPTIONS)
