"""The MTL libraries of a Wavefront OBJ."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .assembly import Finish, blended, share
from .textures import Sampled, Textures, decoded, find_file, warn

_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
_MAP_OPTIONS = re.compile(
    rf"(?:-(?:imfchan|type|colorspace) \S+ |-\w+(?: (?:{_NUMBER}|on|off)(?= ))+ )*"
)


def _readings(text: str) -> Iterator[str]:
    """A name as it stands, then less each part that may be a comment: `Material #25` is a name."""
    text = " ".join(text.split())
    yield text
    for comment in reversed(list(re.finditer(" #", text))):
        yield text[: comment.start()]


def _numbers(text: str) -> list[float]:
    words = text.partition("#")[0].split()
    return [float(w.rstrip(",").replace(",", ".")) for w in words if re.fullmatch(_NUMBER, w)]


class Materials:
    """The materials in the libraries that the `mtllib` statements of an OBJ name."""

    def __init__(self, model: Path, statements: Iterable[str]) -> None:
        self._model, self._textures = model, Textures(model)
        self._materials: dict[str, tuple[Path, dict[str, str]]] = {}
        for statement in dict.fromkeys(statements):
            # Spaces separate libraries by the standard, but exporters write them in names too.
            statement = re.sub(r"(?i)(?<=\.mtl)\s+#.*", "", statement.strip())
            for name in re.split(r"(?i)(?<=\.mtl)\s+", statement):
                if library := find_file(self._existing(name, model.parent), model.parent):
                    self._read(library)
                elif name:
                    warn(model, f"the material file {name} is missing; put it beside the model.")
        for name, material in list(self._materials.items()):
            for reading in _readings(name):
                self._materials.setdefault(reading, material)
        # Tr is 1 - d, but MeshLab writes d under that name: then no material would be opaque.
        self._reads_tr = any(
            self._number(said, "d") == 1 or not self._number(said, "tr")
            for _, said in self._materials.values()
        )

    def _read(self, library: Path) -> None:
        said: dict[str, str] = {}
        text = re.sub(r"\r\n?", "\n", decoded(library.read_bytes())).replace("\\\n", " ")
        for keyword, rest in re.findall(r"(?m)^[ \t]*(\w+)[ \t]+(.*\S)", text):
            if keyword.lower() == "newmtl":
                self._materials[next(_readings(rest))] = library.parent, (said := {})
            else:
                said[keyword.lower()] = rest

    @staticmethod
    def _existing(name: str, folder: Path) -> str:
        """The reading of a file's name under which it is found."""
        return next((each for each in [name, *_readings(name)] if find_file(each, folder)), name)

    @staticmethod
    def _number(said: dict[str, str], keyword: str) -> float | None:
        return next(iter(_numbers(said.get(keyword, ""))), None)

    def _map(self, line: str, folder: Path) -> tuple[Sampled, np.ndarray, int]:
        """A map statement's image, its transform of texture coordinates, and its channel."""
        line = re.sub(r"[ \t]+", " ", line)
        name = _MAP_OPTIONS.sub("", line, count=1)
        options, transform = line.removesuffix(name).replace(",", "."), np.eye(2, 3)
        for flag, columns in (("s", [0, 1]), ("o", [2, 2])):
            if found := re.search(rf"-{flag} (\S+) (-?[\d.]\S*)?", options):
                transform[[0, 1], columns] = float(found[1]), float(found[2] or flag == "s")
        if beside_library := find_file(self._existing(name, folder), folder):
            name = str(beside_library.absolute())
        wrap = "clamp" if "-clamp on" in options else "repeat"
        channel = next((i for i, c in enumerate("rgb") if f"-imfchan {c}" in options), 0)
        return Sampled(name, wrap=(wrap, wrap)), transform, channel

    def _parameters(self, said: dict[str, str], folder: Path) -> dict[str, Any]:
        textures, settings = self._textures, {}
        for name, keyword in (("roughness", "pr"), ("metalness", "pm")):
            settings[name] = share(self._number(said, keyword))
            if f"map_{keyword}" in said:
                image, transform, number = self._map(said[f"map_{keyword}"], folder)
                if channel := textures.channel(image, number):
                    settings[name] = share(None, channel, uv_transform=transform)
        opacity = self._number(said, "d")
        if opacity is None:
            opacity = 1 - ((self._reads_tr and self._number(said, "tr")) or 0)
        settings["coverage"] = blended(opacity)
        if "map_d" in said:
            image, transform, number = self._map(said["map_d"], folder)
            # A colour image that is named here too is meant for its alpha, if it has any.
            channel = textures.alpha(image)
            if not channel and said["map_d"] != said.get("map_kd"):
                channel = textures.channel(image, number)
            if channel:
                settings["coverage"] = blended(1, textures.stencil(channel), uv_transform=transform)
        return settings

    def finish(self, name: str) -> Finish:
        """The material that a `usemtl` statement names; plain grey if there is none."""
        known = (self._materials[each] for each in _readings(name) if each in self._materials)
        folder, said = next(known, (self._model.parent, {}))
        given = [] if "spectral" in said.get("kd", "") else _numbers(said.get("kd", ""))
        color = np.resize(given or Finish().color, 3)
        finish = Finish(color, **self._parameters(said, folder))
        if "map_kd" not in said:
            return finish
        image, transform, _ = self._map(said["map_kd"], folder)
        # Exporters often write black for a colour that the texture replaces.
        color = color if color.any() else Finish().color
        return finish._replace(
            color=color, texture=self._textures.color(image), uv_transform=transform
        )
