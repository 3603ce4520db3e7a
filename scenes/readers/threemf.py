"""3MF with its production extension: objects and components, in one model part or several."""

import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from lxml import etree  # type: ignore

from ..model import Model
from .assembly import assemble, check_triangles, in_metres
from .polygons import check_indices
from .textures import Textures
from .threemf_colors import Palette, numbers

_METRES = {
    "micron": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_PAINTS = ("{*}basematerials", "{*}colorgroup", "{*}texture2dgroup")


class _Object(NamedTuple):
    part: str
    id: str


def _key(name: str) -> str:
    """Part names are URIs, in any letter case."""
    return unquote(name).replace("\\", "/").lstrip("/").lower()


def _matrix(text: str | None) -> np.ndarray:
    matrix = np.eye(4)
    if text:
        matrix[:3] = numbers([text]).reshape(4, 3).T
    return matrix


class _Package:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._textures = archive, Textures(path)
        self._names = {_key(name): name for name in archive.namelist()}
        self.xml, self.resources = cache(self._xml), cache(self._resources)
        self.children, self.mesh = cache(self._children), cache(self._mesh)
        self.n_triangles = cache(self._n_triangles)
        links = self.xml("_rels/.rels") if "_rels/.rels" in self._names else []
        roots = [link.get("Target") for link in links if link.get("Type", "").endswith("/3dmodel")]
        self.build = _Object(_key(roots[0]) if roots else "3d/3dmodel.model", "")

    def content(self, name: str) -> bytes:
        return self._archive.read(self._names[_key(name)]) if _key(name) in self._names else b""

    def _xml(self, part: str) -> Any:
        if part not in self._names:
            raise ValueError(f"it lacks its part {part}")
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
        return etree.fromstring(self._archive.read(self._names[part]), parser)

    def _resources(self, part: str) -> dict[str, Any]:
        return {each.get("id"): each for each in self.xml(part).iterfind("{*}resources/*")}

    def metres(self, part: str) -> float:
        unit = self.xml(part).get("unit") or self.xml(self.build.part).get("unit", "millimeter")
        return _METRES[unit.rstrip("s")]

    def _element(self, thing: _Object) -> Any:
        if thing == self.build:
            return self.xml(thing.part)
        if thing.id not in self.resources(thing.part):
            raise ValueError(f"it lacks object {thing.id} of {thing.part}")
        return self.resources(thing.part)[thing.id]

    def _children(self, thing: _Object) -> list[tuple[_Object, np.ndarray]]:
        """The build's items or an object's components, each with its matrix."""
        placings: dict[_Object, list[np.ndarray]] = {}
        element = self._element(thing)
        for use in (*element.iterfind("{*}build/{*}item"), *element.iterfind("*/{*}component")):
            child = _Object(_key(use.get(_PATH, thing.part)), use.get("objectid"))
            matrix = _matrix(use.get("transform"))
            matrix[:3, :3] *= self.metres(child.part) / self.metres(thing.part)
            if self._element(child).get("type") != "other":  # such as a slicer's modifier
                placings.setdefault(child, []).append(matrix)
        children = [(child, matrix) for child, each in placings.items() for matrix in each]
        return children[:1] + children[:0:-1]  # digests depend on this order

    def _n_triangles(self, thing: _Object) -> int:
        own = sum(map(len, self._element(thing).iterfind("{*}mesh/{*}triangles")))
        return own + sum(self.n_triangles(child) for child, _ in self.children(thing))

    def _mesh(self, thing: _Object) -> Model:
        item = self._element(thing)
        points = [f"{p.get('x')} {p.get('y')} {p.get('z')}" for p in item.iter("{*}vertex")]
        triangles = list(item.find("{*}mesh/{*}triangles"))
        faces = numbers([f"{t.get('v1')} {t.get('v2')} {t.get('v3')}" for t in triangles], np.int64)
        check_indices(faces, len(points))
        mesh = Model(numbers(points), faces)
        if all(self.xml(thing.part).find(f"*/{paint}") is None for paint in _PAINTS):
            return mesh
        palette = Palette(self.resources(thing.part), self.content, self._textures)
        return palette.paint(mesh, item, triangles)

    def placed(self, thing: _Object, chain: list[np.ndarray]) -> Iterator[tuple[Model, np.ndarray]]:
        if not self.n_triangles(thing):
            return
        if not self.children(thing):
            yield self.mesh(thing), np.linalg.multi_dot(chain) if len(chain) > 1 else chain[0]
        for child, matrix in self.children(thing):
            yield from self.placed(child, [*chain, matrix])


def read(path: Path) -> Model:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a complete zip archive; it may be truncated")
    with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
        package = _Package(archive, path)
        try:
            check_triangles(package.n_triangles(package.build), path)
        except RecursionError:
            raise ValueError("an object is a component of itself") from None
        model = assemble(list(package.placed(package.build, [])), path)
    return in_metres(model, package.metres(package.build.part))
