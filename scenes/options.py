"""Scene options as users write them, shared by the command line, scene files and Python."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError
from .camera import Camera
from .material import Material
from .model import Model
from .readers import load_model
from .scene import CyclesSettings, Scene


class Option(NamedTuple):
    parse: Callable[[Any], Any]  # takes text or a native value; raises ValueError or TypeError
    form: str  # how a value looks; empty for a switch
    help: str


def _word(value: Any) -> str:
    return str.strip(value).lower()


def _switch(value: Any) -> bool:
    return ("false", "true").index(str(value).strip().lower()) == 1


def _number(value: Any) -> float:
    if isinstance(value, bool) or not np.isfinite(float(value)):
        raise ValueError(value)
    return float(value)


def _whole(value: Any) -> int:
    if not _number(value).is_integer():
        raise ValueError(value)
    return int(value) if str(value).isdecimal() else int(_number(value))


def _several(parse: Callable[[Any], Any], between: str, *counts: int) -> Callable[[Any], tuple]:
    def parse_all(value: Any) -> tuple:
        parts = re.split(between, value) if isinstance(value, str) else np.ravel(value).tolist()
        if len(parts) not in counts:
            raise ValueError(value)
        return tuple(parse(part) for part in parts)

    return parse_all


def _words(value: Any) -> tuple[str, ...]:
    parts = re.findall(r"[^,;\s]+", value) if isinstance(value, str) else value
    return tuple(_word(part) for part in parts)


_range = _several(_number, ":", 1, 2)

OPTIONS = {
    "views": Option(
        _word,
        "GRID",
        "ring:90, ring:90@45, roll:128, gl:16, ea:16, healpix:8, hemisphere:8, random:300 "
        "or so3:5 (the default)",
    ),
    "lights": Option(
        _word,
        "LIGHTS",
        "head (the default), dir:X,Y,Z or random:3, joined by + to shine at once; "
        "or a grid such as healpix:2 for one image per light",
    ),
    "lights_frame": Option(_word, "object|camera", "what the lights are fixed to (object)"),
    "ambient": Option(_number, "NUMBER", "light from all sides, unshadowed (0)"),
    "engine": Option(_word, "direct|cycles", "direct, or cycles for a Blender scene"),
    "size": Option(_several(_whole, "[xX\u00d7]", 1, 2), "N|WxH", "image size in pixels (128)"),
    "samples": Option(_whole, "N", "samples per pixel (4)"),
    "color": Option(_switch, "", "render in colour, not grey"),
    "passes": Option(_words, "depth,normals", "further arrays to store"),
    "roughness": Option(_number, "NUMBER", "RMS slope of the surface's facets (0.3)"),
    "f0": Option(_number, "NUMBER", "specular reflectance head on (0.04)"),
    "distance": Option(
        _range, "D|NEAR:FAR", "in radii of the bounding sphere (8); random views take a range"
    ),
    "offset": Option(
        _range, "MAX|MIN:MAX", "shift of the object in random views; 1 reaches the edge (0)"
    ),
    "orthographic": Option(_switch, "", "project without perspective"),
    "intrinsics": Option(
        _several(_number, ",", 4), "FX,FY,CX,CY", "your camera's, in place of automatic framing"
    ),
    "unit": Option(_word, "m|cm|mm|in|ft", "the unit of the model file's numbers"),
    "up": Option(_word, "x|y|z", "the model's up axis (the format's own, else z)"),
    "seed": Option(_whole, "N", "for random views and lights (0)"),
    "materials": Option(
        _word, "own|cook-torrance", "cycles: the model's own materials (a Blender scene's default)"
    ),
    "bounces": Option(_whole, "N", "cycles: bounces of indirect light (0)"),
    "device": Option(_word, "DEVICE", "cycles: cpu, or a GPU such as cuda or optix:0"),
}


def parse_option(name: str, value: Any) -> Any:
    """One option's value in its parsed form, from text or a native value."""
    if name not in OPTIONS:
        nearest = difflib.get_close_matches(name, OPTIONS, 1, 0)[0]
        raise EigenposeError(f"No option is called {name!r}; did you mean {nearest!r}?")
    try:
        return OPTIONS[name].parse(value)
    except (ValueError, TypeError, OverflowError):
        form = OPTIONS[name].form or "true|false"
        raise EigenposeError(f"{name} takes {form}, not {value!r}.") from None


def _pick(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}


def _camera(values: Mapping[str, Any]) -> Camera:
    fields = _pick(values, "orthographic", "intrinsics")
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
    values = {k: parse_option(k, value) for k, value in options.items() if value is not None}
    # Built round a stand-in first, so that a bad option is refused before a large file is read.
    scene = Scene(
        Model(np.eye(3), np.array([[0, 1, 2]])),
        camera=_camera(values),
        material=Material(**_pick(values, "roughness", "f0")),
        cycles=CyclesSettings(**_pick(values, "materials", "bounces", "device")),
        **_pick(values, "views", "lights", "lights_frame", "ambient", "samples", "color"),
        **_pick(values, "passes", "seed", "engine"),
    )
    return replace(scene, model=load_model(model, **_pick(values, "unit", "up")))
