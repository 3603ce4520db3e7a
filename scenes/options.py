"""Scene options as users write them, shared by the command line, scene files and Python."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError, Lens, load_calibration
from ..core.calibration import parse_intrinsics
from .camera import NEAREST_RADII, Camera, framing_distance
from .lengths import Lengths, parse_lengths
from .material import Material
from .model import Model
from .own_poses import OwnPoses, load_poses
from .readers import load_model
from .scene import CyclesSettings, Scene
from .values import (
    Option,
    image_size,
    number,
    number_range,
    parse_values,
    path_or_value,
    pick,
    switch,
    whole,
    word,
    words,
)


def _intrinsics(value: Any) -> tuple[float, ...]:
    return tuple(parse_intrinsics(value)[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())


CAMERA_OPTIONS = {
    "camera": Option(
        path_or_value,
        "FILE",
        "your camera's calibration, with its size and distortion, from OpenCV, ROS or BOP",
        is_path=True,
    ),
    "intrinsics": Option(
        _intrinsics, "FX,FY,CX,CY", "your camera's, at --size, in place of automatic framing"
    ),
    "cropped": Option(switch, "", "accept intrinsics whose principal point is far off centre"),
}
OPTIONS = {
    "views": Option(
        word,
        "GRID",
        "ring:90, ring:90@45, roll:128, gl:16, ea:16, healpix:8, hemisphere:8, random:300 "
        "or so3:5 (the default)",
    ),
    "poses": Option(path_or_value, "FILE", "your own poses, as CSV or .npy", is_path=True),
    "elevation": Option(number_range, "MIN:MAX", "of random views, in degrees (-90:90)"),
    "roll": Option(number_range, "MIN:MAX", "of random views, in degrees; 0 is upright (0:360)"),
    "lights": Option(
        word,
        "LIGHTS",
        "head (the default), dir:X,Y,Z or random:3, joined by + to shine at once; "
        "or a grid such as healpix:2 for one image per light",
    ),
    "lights_frame": Option(word, "object|camera", "what the lights are fixed to (object)"),
    "lights_per_view": Option(
        switch, "", "draw the random lights afresh for each view, on the camera's side"
    ),
    "ambient": Option(number, "NUMBER", "light from all sides, unshadowed (0)"),
    "engine": Option(word, "direct|cycles", "direct, or cycles for a Blender scene"),
    "size": Option(image_size, "N|WxH", "image size in pixels (128)"),
    "samples": Option(whole, "N", "samples per pixel (4)"),
    "color": Option(switch, "", "render in colour, not grey"),
    "passes": Option(words, "depth,normals", "further arrays to store"),
    "roughness": Option(number, "NUMBER", "RMS slope of the surface's facets (0.3)"),
    "f0": Option(number, "NUMBER", "specular reflectance head on (0.04)"),
    "distance": Option(
        parse_lengths,
        "D|NEAR:FAR",
        "in radii of the bounding sphere (8), or with a unit, as in 0.5:1.2m; random views take "
        "a range",
    ),
    "offset": Option(
        number_range, "MAX|MIN:MAX", "shift of the object in random views; 1 reaches the edge (0)"
    ),
    "orthographic": Option(switch, "", "project without perspective"),
    **CAMERA_OPTIONS,
    "unit": Option(word, "m|cm|mm|in|ft", "the unit of the model file's numbers"),
    "up": Option(word, "x|y|z", "the model's up axis (the format's own, else z)"),
    "seed": Option(whole, "N", "for random views and lights (0)"),
    "materials": Option(
        word, "own|cook-torrance", "cycles: the model's own materials (a Blender scene's default)"
    ),
    "bounces": Option(whole, "N", "cycles: bounces of indirect light (0)"),
    "device": Option(word, "DEVICE", "cycles: cpu, or a GPU such as cuda or optix:0"),
}


def own_lens(values: Mapping[str, Any], default_size: tuple[int, int]) -> Lens | None:
    """The checked lens that parsed `size` and `CAMERA_OPTIONS` give, if they give one."""
    match [values[name] for name in ("camera", "intrinsics") if name in values]:
        case []:
            return None
        case [source]:
            calibration = load_calibration(source, values.get("cropped", False))
        case _:
            raise EigenposeError("Give either --camera or --intrinsics, not both.")
    size = values.get("size") or calibration.size or default_size
    try:
        return calibration.lens(size[0], size[-1], "the render")
    except EigenposeError as error:
        raise EigenposeError(
            f"{error}\nTo render at the camera's own size, give it as --size WxH."
        ) from None


def _camera(values: Mapping[str, Any]) -> Camera:
    """But for a distance in metres, which needs the model."""
    fields = pick(values, "orthographic", "cropped")
    if size := values.get("size"):
        fields.update(width=size[0], height=size[-1])
    if offset := values.get("offset"):
        fields.update(offset=(0.0, *offset)[-2:])
    camera = Camera(**fields)
    if (distance := values.get("distance")) and not distance.in_metres:
        camera = _at(camera, distance.low, distance.high)
    lens = own_lens(values, (camera.width, camera.height))
    return camera if lens is None else camera.with_lens(lens)


def _at(camera: Camera, near: float, far: float) -> Camera:
    return replace(camera, distance=near, max_distance=None if far == near else far)


def _at_metres(camera: Camera, distance: Lengths, model: Model) -> Camera:
    if model.unit is None:
        raise EigenposeError(
            f"A distance of {distance} needs the size of {model.name}, whose file states no "
            "unit; add --unit, such as --unit mm."
        )
    try:
        return _at(camera, distance.low / model.radius, distance.high / model.radius)
    except EigenposeError:
        raise EigenposeError(
            f"A distance of {distance} does not suit {model.name}, whose bounding sphere has a "
            f"radius of {model.radius:.4g} m; it must be over {NEAREST_RADII * model.radius:.4g} m "
            "and under 10000 radii. Check --unit."
        ) from None


def _with_poses(scene: Scene, poses: OwnPoses, values: Mapping[str, Any]) -> Scene:
    camera = scene.camera
    if poses.placed and (unused := pick(values, "distance", "offset")):
        raise EigenposeError(f"The poses have translations, so leave out --{min(unused)}.")
    if camera.intrinsics is None and poses.intrinsics is not None:
        camera = _camera({**values, "intrinsics": poses.intrinsics})
    if camera.intrinsics is None and poses.placed and not camera.orthographic:
        centers = poses.camera_from_object @ scene.model.center
        camera = replace(camera, distance=framing_distance(centers / scene.model.radius))
    return replace(scene, camera=camera, poses=poses)


def check_options(options: Mapping[str, Any]) -> Scene:
    """Refuse what is wrong whatever the model, before a large file is read.

    Returns the scene round a stand-in, without what needs the real model.
    """
    values = parse_values(options, OPTIONS)
    if "poses" in values and "views" in values:
        raise EigenposeError("Give either --views or --poses, not both.")
    if isinstance(values.get("poses"), os.PathLike) and not Path(values["poses"]).is_file():
        load_poses(values["poses"])
    if "unit" in values or "up" in values:
        load_model(_stand_in(), **pick(values, "unit", "up"))
    limits = {name: (ends[0], ends[-1]) for name, ends in pick(values, "elevation", "roll").items()}
    return Scene(
        _stand_in(),
        views=values.get("views", "random:1" if "poses" in values else Scene.views),
        camera=_camera(values),
        material=Material(**pick(values, "roughness", "f0")),
        cycles=CyclesSettings(**pick(values, "materials", "bounces", "device")),
        elevation_deg=limits.get("elevation"),
        roll_deg=limits.get("roll"),
        **pick(values, "lights", "lights_frame", "lights_per_view", "ambient", "samples"),
        **pick(values, "color", "passes", "seed", "engine"),
    )


def _stand_in() -> Model:
    return Model(np.eye(3), np.array([[0, 1, 2]]))


def make_scene(model: Model | str | Path, **options: Any) -> Scene:
    """A scene from a model, or its file, and the options of `eigenpose render`.

    An option that is None keeps its default. `camera` may also be a `Lens`, `intrinsics` the
    matrix K, and `poses` a `Rigid` or an array of matrices or rotations.
    """
    scene, values = check_options(options), parse_values(options, OPTIONS)
    model = load_model(model, **pick(values, "unit", "up"))
    scene = replace(scene, model=model)
    if (distance := values.get("distance")) and distance.in_metres:
        scene = replace(scene, camera=_at_metres(scene.camera, distance, model))
    if "poses" in values:
        scene = _with_poses(scene, load_poses(values["poses"], model.up), values)
    return scene
