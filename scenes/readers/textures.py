"""The files that a model names: material libraries, buffers and textures."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

import numpy as np

from ...core import EigenposeError, EigenposeWarning
from ..model import Channel, Texture, Wrap

# Below the model's folder, or beside it as in a ROS or Gazebo package.
_USUAL_FOLDERS = ([], ["textures"], ["..", "textures"], ["..", "materials", "textures"])
# OBJ and PLY name no encoding, and Windows programs write file names in the local one.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "cp936", "cp949", "cp950")
_CLEAR = 2  # of 255: an alpha up to this is fully transparent, but for compression's noise


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _follow(place: Path, steps: list[str]) -> Path | None:
    """The file that `steps` lead to, minding letter case no more than Windows does."""
    try:
        for step in steps:
            if not (place / step).exists():
                alike = (name for name in os.listdir(place) if _folded(name) == _folded(step))  # noqa: PTH208
                step = min(alike, default=step)
            place = place / step
        return place if place.is_file() else None
    except (OSError, ValueError):
        return None


def decoded(data: bytes) -> str:
    """Text from a file that names no encoding. Bytes that are not UTF-8 stay distinct."""
    return data.decode("utf-8-sig", "surrogateescape")


def _spellings(reference: str) -> list[str]:
    spellings = [reference, unquote(reference, errors="surrogateescape")]
    if re.search("[\udc80-\udcff]", spellings[1]):
        raw = spellings[1].encode(errors="surrogateescape")
        spellings += [raw.decode(page, "replace") for page in _CODE_PAGES]
    return list(dict.fromkeys(spellings))


def find_file(reference: str, folder: Path) -> Path | None:
    """The local file that a model in `folder` means by `reference`, maybe from another machine.

    A URL or a network share is never opened; the end of its path is looked for beside the model.
    """
    for spelling in _spellings(reference):
        text = spelling.strip().strip('"').replace("\\", "/").removeprefix("file:///")
        steps = [step for step in text.split("/") if step]
        rooted = re.match(r"/(?!/)|[A-Za-z]:/", text) or spelling.startswith("file:///")
        routes = [(Path(folder.absolute().anchor), steps)] if rooted else []
        routes += [(folder, steps[start:]) for start in range(len(steps))]
        routes += [(folder, usual + steps[-1:]) for usual in _USUAL_FOLDERS]
        for place, route in routes:
            if found := _follow(place, route):
                return found
    return None


def part_file(name: str, assembly: Path, opened: tuple[Path, ...]) -> Path:
    """The file in which `assembly` keeps a part. `opened` are those that have led to this one."""
    if not (file := find_file(name, assembly.parent)):
        raise EigenposeError(f"{assembly} keeps a part in {name}; put that file beside it.")
    if file.resolve() in opened:
        raise ValueError(f"{name} is a part of itself")
    return file.resolve()


def warn(model: Path, message: str) -> None:
    message = message.encode(errors="replace").decode()
    warnings.warn(f"{model}: {message}", EigenposeWarning, stacklevel=2)


class Sampled(NamedTuple):
    """An image as a material refers to it."""

    name: str
    data: bytes = b""  # where the model's file holds the image itself
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False


class _Decoding(Texture):
    """A texture whose `srgb` is waited for when it is first used."""

    _pixels: Callable[[], np.ndarray]

    def __init__(self, pixels: Callable[[], np.ndarray], image: Sampled) -> None:
        vars(self).update(_pixels=pixels, wrap=image.wrap, nearest=image.nearest)

    @property
    def srgb(self) -> np.ndarray:  # type: ignore
        return self._pixels()

    def __reduce__(self) -> tuple:
        return Texture, (self.srgb, self.wrap, self.nearest)


Decoder = Literal["decode", "decode_on_demand", "decode_alpha"]  # in images.py


class Textures:
    """One model's textures, each decoded once however many materials name it.

    A texture that is missing or unreadable is None, after a warning.
    """

    def __init__(self, model: Path) -> None:
        self._model = model
        self._images: dict[tuple[str, Decoder], Callable[[], np.ndarray] | None] = {}
        self._textures: dict[tuple, Texture] = {}
        self._stencils: dict[Channel, Channel] = {}
        self._failed: set[str] = set()

    def color(self, image: Sampled) -> Texture | None:
        return self._get(image, "decode")

    def channel(self, image: Sampled, number: int = 0) -> Channel | None:
        texture = self._get(image, "decode_on_demand")
        return texture and Channel(texture, number)

    def alpha(self, image: Sampled) -> Channel | None:
        """None too if the image has no alpha."""
        texture = self._get(image, "decode_alpha")
        return texture and Channel(texture, 0)

    def stencil(self, opacity: Channel | None) -> Channel | None:
        if opacity and opacity not in self._stencils:
            self._stencils[opacity] = stencil(opacity)
        return opacity and self._stencils[opacity]

    def _get(self, image: Sampled, decoder: Decoder) -> Texture | None:
        found = None if image.data else find_file(image.name, self._model.parent)
        key = str(found or image.name), decoder
        if key not in self._images and key[0] not in self._failed:
            from . import images

            try:
                data = found.read_bytes() if found else image.data
                what = f"the texture {image.name} of {self._model}"
                self._images[key] = getattr(images, decoder)(data, what)
            except (OSError, SyntaxError):
                self._failed.add(key[0])
                trouble = "cannot be read; save it as PNG or JPEG"
                trouble = trouble if found or image.data else "is missing; put it beside the model"
                warn(self._model, f"the texture {image.name} {trouble}.")
        if (pixels := self._images.get(key)) is None:
            return None
        return self._textures.setdefault((key, image.wrap, image.nearest), _Decoding(pixels, image))


def stencil(opacity: Channel) -> Channel:
    """A map of opacity, made 0 where it is fully transparent and 1 elsewhere."""
    texture, number = opacity
    shown = (texture.srgb[..., number, None] > _CLEAR) * np.uint8(255)
    shown = np.broadcast_to(shown, texture.srgb.shape)
    return Channel(Texture(shown, texture.wrap, texture.nearest), 0)
