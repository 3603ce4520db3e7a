"""COLLADA, through pycollada."""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import collada
import numpy as np
from collada.lineset import LineSet
from lxml import etree  # type: ignore

from ...core.color import linear_from_srgb
from ..model import Model
from .assembly import Finish, assemble, in_metres, painted
from .polygons import triangulate
from .textures import Textures, warn


def _finish(material: Any, textures: Textures) -> Finish:
    diffuse = material and material.target.effect.diffuse
    if isinstance(diffuse, tuple):
        return Finish(diffuse[:3])
    if diffuse is None:
        return Finish()
    return Finish(texture=textures.get(diffuse.sampler.surface.image.path or ""))


def _positions(source: Any) -> np.ndarray:
    """Read again from the XML, since pycollada rounds to float32 and turns NaN into zero."""
    return np.array(source.xmlnode.find("{*}float_array").text.split(), np.float64).reshape(-1, 3)


def _mesh(primitive: Any, vertices: np.ndarray, finish: Finish) -> Model:
    index = primitive.index.reshape(-1, primitive.nindices)
    indices = index[:, primitive.sources["VERTEX"][0][0]]
    sizes = getattr(primitive, "vcounts", np.full(len(index) // 3, 3))
    corners, _ = triangulate(vertices, indices, np.asarray(sizes))

    def at_corners(semantic: str, width: int) -> np.ndarray | None:
        for offset, *_, source in primitive.sources.get(semantic, []):
            return source.data[index[corners, offset], :width]
        return None

    colors = at_corners("COLOR", 3)
    colors = None if colors is None else linear_from_srgb(colors)
    return painted(Model(vertices, indices[corners], colors, at_corners("TEXCOORD", 2)), [finish])


def _parse(data: bytes) -> Any:
    # Faults in lights, animations and materials are common, and leave the shape whole.
    return collada.Collada(io.BytesIO(data), ignore=[collada.DaeError])


def _document(path: Path) -> Any:
    document = _parse(path.read_bytes())
    if len(document.geometries) < len(document.xmlnode.findall(".//{*}geometry/{*}mesh")):
        raise ValueError(f"a mesh is malformed: {document.errors[-1]}")
    # pycollada would leave out every shape whose material it could not read.
    uses = document.xmlnode.findall(".//{*}instance_material")
    broken = [use for use in uses if use.get("target", "")[1:] not in document.materials]
    for use in broken:
        warn(path, f"the material {use.get('target')} is incomplete, so it is shown grey.")
        use.getparent().remove(use)
    return _parse(etree.tostring(document.xmlnode)) if broken else document


def read(path: Path) -> Model:
    document = _document(path)
    shapes = []
    if scene := document.scene or next(iter(document.scenes), None):
        skins = scene.objects("controller")
        shapes = [*scene.objects("geometry"), *(s.geometry for s in skins if hasattr(s, "skin"))]
    textures, positions, mesh_of = Textures(path), cache(_positions), {}
    placed = []
    for shape in shapes:
        for primitive in shape.original.primitives:
            if isinstance(primitive, LineSet) or not len(primitive.index):
                continue
            material = shape.materialnodebysymbol.get(primitive.material)
            if (key := (id(primitive), id(material))) not in mesh_of:
                vertices = positions(primitive.sources["VERTEX"][0][4])
                mesh_of[key] = _mesh(primitive, vertices, _finish(material, textures))
            placed.append((mesh_of[key], np.asarray(shape.matrix, np.float64)))
    asset = document.assetInfo
    model = in_metres(assemble(placed, path), asset.unitmeter or 1.0)
    return replace(model, up=asset.upaxis[0].lower())
