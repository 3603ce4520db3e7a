"""COLLADA, through pycollada."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import collada
import numpy as np
from collada.lineset import LineSet
from collada.material import Map
from lxml import etree  # type: ignore

from ...core.color import LUMINANCE, linear_from_srgb
from ..model import Model, Wrap
from .assembly import (
    Finish,
    Setting,
    assemble,
    blended,
    in_metres,
    painted,
    unless_all_transparent,
)
from .dae_text import parse
from .polygons import triangulate
from .textures import Sampled, Textures, warn

_WRAPS: dict[str, Wrap] = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}

Mapping = Callable[[Any], np.ndarray | None]  # a map's texture coordinates at the corners


def _image(map: Any) -> Sampled:
    sampler = map.sampler
    s, t = (sampler.xmlnode.findtext(f"{{*}}wrap_{axis}", "").strip() for axis in "st")
    wrap = _WRAPS.get(s, "repeat"), _WRAPS.get(t, "repeat")
    return Sampled(sampler.surface.image.path or "", b"", wrap, sampler.magfilter == "NEAREST")


def _opacity(effect: Any) -> tuple[float, float]:
    """An effect's opacity, and the `transparency` that has scaled its `transparent` to give it."""
    element, source = effect.xmlnode.find(".//{*}transparent"), effect.transparent
    if element is None or not isinstance(source, tuple):
        return 1, 1
    mode = element.get("opaque", "A_ONE")
    scale = float(element.getparent().findtext("{*}transparency/{*}float", 1))
    value = round(scale * float(LUMINANCE @ source[:3] if "RGB" in mode else (*source, 1)[3]), 4)
    return value if "ONE" in mode else 1 - value, scale


def _coverage(effect: Any, textures: Textures, mapping: Mapping, inverted: bool) -> Setting | None:
    if not isinstance(source := effect.transparent, Map):
        opacity, scale = _opacity(effect)
        return None if inverted and not scale else blended(opacity)
    if effect.xmlnode.find(".//{*}transparent").get("opaque", "A_ONE") != "A_ONE":
        return None
    return blended(1, textures.stencil(textures.alpha(_image(source))), uv=mapping(source))


def _positions(source: Any) -> np.ndarray:
    """Read again from the XML, since pycollada rounds to float32 and turns NaN into zero."""
    return np.array(source.xmlnode.find("{*}float_array").text.split(), np.float64).reshape(-1, 3)


def _mesh(
    primitive: Any, vertices: np.ndarray, material: Any, textures: Textures, inverted: bool
) -> Model:
    index = primitive.index.reshape(-1, primitive.nindices)
    indices = index[:, primitive.sources["VERTEX"][0][0]]
    sizes = getattr(primitive, "vcounts", np.full(len(index) // 3, 3))
    corners, _ = triangulate(vertices, indices, np.asarray(sizes))

    def at_corners(semantic: str, width: int, number: str | None = None) -> np.ndarray | None:
        """An input of set `number`, or else the first."""
        inputs = sorted(primitive.sources.get(semantic, []), key=lambda e: (e[3] or "") != number)
        for offset, *_, source in inputs:
            return source.data[index[corners, offset], :width]
        return None

    def mapping(map: Any) -> np.ndarray | None:
        sets = {name: number for name, _, number in material.inputs}
        return at_corners("TEXCOORD", 2, sets.get(map.texcoord))

    colors, uv, finish = at_corners("COLOR", 3), None, Finish()
    if material:
        effect = material.target.effect
        paint = effect.emission if effect.shadingtype == "constant" else effect.diffuse
        if isinstance(paint, tuple):
            finish = Finish(paint[:3])
        elif isinstance(paint, Map):
            finish, uv = Finish(texture=textures.color(_image(paint))), mapping(paint)
        finish = finish._replace(coverage=_coverage(effect, textures, mapping, inverted))
    colors = None if colors is None else linear_from_srgb(colors)
    return painted(Model(vertices, indices[corners], colors, uv), [finish])


def _load(root: Any) -> Any:
    # Faults in lights, animations and materials are common, and leave the shape whole.
    return collada.Collada(io.BytesIO(etree.tostring(root)), ignore=[collada.DaeError])


def _document(path: Path) -> Any:
    document = _load(parse(path))
    if len(document.geometries) < len(document.xmlnode.findall(".//{*}geometry/{*}mesh")):
        raise ValueError(f"a mesh is malformed: {document.errors[-1]}")
    # pycollada would leave out every shape whose material it could not read.
    uses = document.xmlnode.findall(".//{*}instance_material")
    broken = [use for use in uses if use.get("target", "")[1:] not in document.materials]
    for use in broken:
        warn(path, f"the material {use.get('target')} is incomplete, so it is shown grey.")
        use.getparent().remove(use)
    return _load(document.xmlnode) if broken else document


def _undeformed(controller: Any) -> Any:
    """The shape that a skin or a morph starts from."""
    if hasattr(controller, "skin"):
        return controller.geometry
    base = controller.original.source_geometry
    return base.bind(controller.matrix, controller.materialnodebysymbol)


def read(path: Path) -> Model:
    document = _document(path)
    shapes = []
    if scene := document.scene or next(iter(document.scenes), None):
        shapes = [*scene.objects("geometry"), *map(_undeformed, scene.objects("controller"))]
    textures, positions, mesh_of = Textures(path), cache(_positions), {}
    # Older exporters write a transparency of 0 for opaque. Then no effect of theirs seems opaque.
    inverted = all(
        _opacity(e)[0] < 1 for e in document.effects if not isinstance(e.transparent, Map)
    )
    placed = []
    for shape in shapes:
        for primitive in shape.original.primitives:
            if isinstance(primitive, LineSet) or not len(primitive.index):
                continue
            material = shape.materialnodebysymbol.get(primitive.material)
            if (key := (id(primitive), id(material))) not in mesh_of:
                vertices = positions(primitive.sources["VERTEX"][0][4])
                mesh_of[key] = _mesh(primitive, vertices, material, textures, inverted)
            placed.append((mesh_of[key], np.asarray(shape.matrix, np.float64)))
    asset = document.assetInfo
    model = in_metres(unless_all_transparent(assemble(placed, path)), asset.unitmeter or 1.0)
    return replace(model, up=asset.upaxis[0].lower())
