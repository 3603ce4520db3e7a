"""The options of `eigenpose generate`: one table for flags, scene files and Python."""
# ruff: noqa: RUF009  (each call makes a `field`)

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens
from ...core.limits import MAX_IMAGE_SIDE, MAX_IMAGES, MAX_SAMPLES, MAX_VIEW_VALUES, check_limit
from ..lengths import Lengths, parse_lengths
from ..options import CAMERA_OPTIONS, own_lens
from ..values import (
    Option,
    image_size,
    number,
    parse_values,
    path,
    several,
    whole,
    word,
    words,
)

LAYOUTS = ("table", "pile", "floating")
PASSES = ("depth", "normals", "nocs")
MAX_OBJECTS = 1_000  # in one arrangement, distractors included
MAX_VIEWS = 64  # of one arrangement
TABLES = ("generate", "arrangement", "appearance", "light", "floor", "sensor", "output")
_DEFAULT_SIZE, _LEAST_SIDE = (640, 480), 8
_FOCAL_SHARE = 0.9  # of the longer side: 58 degrees across, as in common depth cameras
_MOST_JOB_BYTES = 2**31

Range = tuple[float, float]


def _within(parse: Callable[[Any], Any], least: float, most: float) -> Callable[[Any], Any]:
    def parse_within(value: Any) -> Any:
        parsed = parse(value)
        if not least <= parsed <= most:
            allowed = f"from {least:,} to {most:,}" if most < np.inf else f"{least:,} or more"
            raise EigenposeError(f"{parsed:,} is out of range; it must be {allowed}.")
        return parsed

    return parse_within


def _one_of(choices: tuple[str, ...]) -> Callable[[Any], str]:
    return lambda value: choices[choices.index(word(value))]


def _option(default: Any, parse: Any, form: str, text: str, is_path: bool = False) -> Any:
    if default is not None and form:
        text += f" ({':'.join(map(str, default)) if isinstance(default, tuple) else default})"
        default = parse(default)  # so that it is stored alike whether or not it is spelt out
    return field(default=default, metadata={"option": Option(parse, form, text, is_path)})


def _range(default: tuple | None, least: float, most: float, text: str, of: Any = number) -> Any:
    def parse(value: Any) -> tuple:
        ends = several(_within(of, least, most), ":", 1, 2)(value)
        if ends[0] > ends[-1]:
            raise EigenposeError(f"A range starts with its lower end, not as {value}.")
        return ends[0], ends[-1]

    return _option(default, parse, "MIN:MAX", text)


def _share(default: float, text: str) -> Any:
    return _option(default, _within(number, 0, 1), "SHARE", text)


def _folder(text: str) -> Any:
    return _option(None, path, "DIR", text, is_path=True)


def _passes(value: Any) -> tuple[str, ...]:
    return tuple(sorted({"depth", *map(_one_of(PASSES), words(value))}))


@dataclass(frozen=True, eq=False)
class Recipe:
    """How scenes are drawn at random. `make_recipe` parses and checks the values."""

    images: int = _option(None, _within(whole, 1, MAX_IMAGES), "N", "how many to make")
    seed: int = _option(0, _within(whole, 0, np.inf), "N", "decides all that is random")
    unit: str | None = _option(None, word, "m|cm|mm|in|ft", "of the model files' numbers")
    up: str | None = _option(None, word, "x|y|z", "the models' up axis (the format's own, else z)")
    # The arrangement
    layout: str = _option("table", _one_of(LAYOUTS), "|".join(LAYOUTS), "how the objects lie")
    objects: tuple[int, int] = _range((3, 10), 0, np.inf, "labelled instances in a scene", whole)
    distractors: tuple[int, int] = _range((0, 5), 0, np.inf, "objects without a label", whole)
    distractor_models: Path | None = _folder("models for those, in place of generated shapes")
    distractor_size: Range | None = _range(
        None, 0.05, 10, "over a middling model's (0.6:1.8; your own keep their size)"
    )
    gap: Range = _range((0, 0.15), 0, 20, "table, floating: to a neighbour, in own diameters")
    spread: Range = _range((0.17, 0.3), 0.05, 5, "pile: how widely the objects are dropped")
    upright: float = _share(0.75, "table: objects that stand on their up axis if they can")
    # The cameras
    views_per_arrangement: int = _option(
        5, _within(whole, 1, MAX_VIEWS), "N", "cameras that share one"
    )
    size: tuple[int, ...] | None = _option(None, image_size, "WxH", "in pixels (640x480)")
    camera: Any = field(default=None, metadata={"option": CAMERA_OPTIONS["camera"]})
    intrinsics: Any = field(default=None, metadata={"option": CAMERA_OPTIONS["intrinsics"]})
    cropped: bool = field(default=False, metadata={"option": CAMERA_OPTIONS["cropped"]})
    distance: Lengths | None = _option(
        None, parse_lengths, "NEAR:FAR", "as 0.5:1.2m, or in radii of the arrangement (to frame it)"
    )
    framing: Range = _range((0.75, 1.2), 0.05, 100, "without a distance: 1 just holds it all")
    elevation: Range = _range((15, 85), 0, 90, "degrees at which the camera looks down")
    roll: Range = _range((-40, 40), -180, 180, "degrees about the camera's axis")
    aim: Range = _range((0, 0.7), 0, 1, "off the middle: 1 is as far as an object or the edge")
    # Light, floor and materials
    environments: Path | None = _folder("HDR and EXR panoramas, in place of generated skies")
    lamps: tuple[int, int] = _range((1, 3), 0, 32, "in a generated sky", whole)
    lamp_size: Range = _range((3, 56), 2.5, 120, "degrees across")
    lamp_elevation: Range = _range((30, 88), 0, 90, "degrees above the horizon")
    lamp_warmth: Range = _range((-0.3, 0.4), -8, 8, "stops of red over blue")
    lamp_share: Range = _range((0.5, 0.95), 0, 1, "of a generated sky's light")
    backgrounds: Path | None = _folder("pictures for the floor, in place of generated ones")
    litter: tuple[int, int] = _range((20, 240), 0, 1000, "things drawn on a generated floor", whole)
    floor_size: Range = _range((2.5, 5), 0.01, 1000, "of its picture, in radii of the arrangement")
    floor_roughness: Range = _range((0.06, 0.8), 0.01, 2, "RMS slope of the floor's facets")
    roughness: Range = _range((0.05, 0.6), 0.01, 2, "the same, of models whose file gives none")
    metals: float = _share(0.25, "of colourless instances")
    look_alikes: float = _share(0.45, "of litter and distractors: in the models' colours")
    glass: float = _share(0.05, "cycles: of colourless instances")
    # The sensor
    exposure: Range = _range((-0.6, 0.6), -10, 10, "stops; at 0 white paper is about white")
    white_balance: Range = _range((-0.25, 0.25), -4, 4, "stops of red over blue")
    tint: Range = _range((-0.06, 0.12), -4, 4, "stops of green")
    saturation: Range = _range((0, 0.6), -1, 4, "added share of a colour's own; -1 gives grey")
    contrast: Range = _range((0, 0.3), -0.9, 4, "added to the tone curve's slope of 1 at mid grey")
    vignette: Range = _range((0, 0.3), 0, 0.99, "share of the light lost in the corners")
    blur: Range = _range((0, 0.7), 0, 20, "standard deviation, in pixels")
    noise: Range = _range((0.002, 0.015), 0, 1, "standard deviation at mid grey, in linear light")
    # Drawing
    passes: tuple[str, ...] = _option(("depth",), _passes, ",".join(PASSES), "further arrays")
    engine: str = _option("direct", _one_of(("direct", "cycles")), "direct|cycles", "what draws")
    samples: int | None = _option(None, _within(whole, 1, MAX_SAMPLES), "N", "per pixel")
    bounces: int | None = _option(None, _within(whole, 0, 64), "N", "of indirect light")
    device: str = _option("cpu", word, "DEVICE", "cycles: or a GPU such as cuda or optix:0")

    @cached_property
    def lens(self) -> Lens:
        size = self.size or _DEFAULT_SIZE
        if min(size) < _LEAST_SIDE:
            raise EigenposeError(f"size must be {_LEAST_SIDE} or more a side, not {min(size)}.")
        given = {name: value for name, value in vars(self).items() if value is not None}
        lens = own_lens(given, _DEFAULT_SIZE)
        lens = lens or Lens.centered(size[0], size[-1], _FOCAL_SHARE * max(size))
        check_limit("pixels a side", max(lens.shape), MAX_IMAGE_SIDE)
        return lens

    @property
    def n_arrangements(self) -> int:
        return -(-self.images // self.views_per_arrangement)

    def settings(self) -> dict[str, Any]:
        """What decides the images besides the files and the lens, as plain data."""
        apart = {"size", *CAMERA_OPTIONS, "unit", "up"}
        values = {name: getattr(self, name) for name in OPTIONS if name not in apart}
        values["distance"] = self.distance and str(self.distance)
        return {name: value for name, value in values.items() if not OPTIONS[name].is_path}


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Recipe)}


def make_recipe(**options: Any) -> Recipe:
    """From the options of `eigenpose generate`, as text or values. None keeps a default."""
    values = parse_values(options, OPTIONS)
    if "images" not in values:
        raise EigenposeError("Say how many images to make, as in --images 1000.")
    recipe = Recipe(**values)
    if recipe.objects[1] < 1:
        raise EigenposeError("objects is 0, so nothing would be labelled; ask for at least 1.")
    most = recipe.objects[1] + recipe.distractors[1]
    check_limit("objects and distractors in a scene", most, MAX_OBJECTS)
    if recipe.lens.orthographic:
        raise EigenposeError("Generated scenes need a perspective camera, not an orthographic one.")
    pixels = recipe.lens.width * recipe.lens.height
    what = "bytes in the masks of one image (objects x pixels / 8)"
    check_limit(what, recipe.objects[1] * pixels // 8, MAX_VIEW_VALUES)
    per_pixel = 9 + 12 * (len(recipe.passes) - 1) + recipe.objects[1] / 8
    n_bytes = int(min(recipe.views_per_arrangement, recipe.images) * pixels * per_pixel)
    cure = "lower views_per_arrangement or the size"
    check_limit("bytes in the images of one arrangement", n_bytes, _MOST_JOB_BYTES, cure)
    return recipe
