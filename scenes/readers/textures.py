"""The files that a model names: material libraries, buffers and textures."""

import os
import re
import unicodedata
import warnings
from pathlib import Path
from urllib.parse import unquote

from ...core import EigenposeWarning
from ..model import Texture, Wrap
from .images import Decoding, Pixels, decode

# Below the model's folder, or beside it as in a ROS or Gazebo package.
_USUAL_FOLDERS = ([], ["textures"], ["..", "textures"], ["..", "materials", "textures"])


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


def find_file(reference: str, folder: Path) -> Path | None:
    """The local file that a model in `folder` means by `reference`, maybe from another machine.

    A URL or a network share is never opened; the end of its path is looked for beside the model.
    """
    for spelling in dict.fromkeys([reference, unquote(reference)]):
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


def warn(model: Path, message: str) -> None:
    warnings.warn(f"{model}: {message}", EigenposeWarning, stacklevel=2)


class Textures:
    """One model's textures, each decoded once however many materials name it."""

    def __init__(self, model: Path) -> None:
        self._model = model
        self._images: dict[str, Pixels | None] = {}
        self._textures: dict[tuple[str, tuple[Wrap, Wrap]], Texture] = {}

    def get(
        self, name: str, data: bytes = b"", wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    ) -> Texture | None:
        """The texture embedded as `data`, or else in the file `name`; None after a warning."""
        found = None if data else find_file(name, self._model.parent)
        key = str(found or name)
        if key not in self._images:
            self._images[key] = self._read(name, data or found)
        if (image := self._images[key]) is None:
            return None
        return self._textures.setdefault((key, wrap), Decoding(image, wrap))

    def _read(self, name: str, source: bytes | Path | None) -> Pixels | None:
        if source is None:
            warn(self._model, f"the texture {name} is missing; put it beside the model.")
            return None
        try:
            data = source.read_bytes() if isinstance(source, Path) else source
            return decode(data, f"the texture {name} of {self._model}")
        except (OSError, SyntaxError):
            warn(self._model, f"the texture {name} cannot be read; save it as PNG or JPEG.")
            return None
