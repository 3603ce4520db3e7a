"""The FBX reader's own process: a ufbx scene turned into a model."""

import codecs
import gc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import ufbx

from ...core.color import linear_from_srgb
from ..model import Model, Wrap
from .assembly import (
    Finish,
    Setting,
    assemble,
    blended,
    check_triangles,
    in_metres,
    painted,
    share,
    unless_all_transparent,
)
from .polygons import triangulate
from .textures import Sampled, Textures

_BLENDER = (ufbx.Exporter.BLENDER_BINARY, ufbx.Exporter.BLENDER_ASCII)
_WRAPS: dict[int, Wrap] = {ufbx.WrapMode.REPEAT: "repeat", ufbx.WrapMode.CLAMP: "clamp"}
_KEPT: list[Any] = []


class _Kept:
    """A ufbx object, through which all that is reached stays alive.

    The binding hands out cached objects without counting the reference, so the first one that is
    let go would be freed while still in use.
    """

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __getattr__(self, name: str) -> Any:
        return _keep(getattr(self.thing, name))

    def __iter__(self) -> Iterator[Any]:
        return map(_keep, self.thing)


def _keep(value: Any) -> Any:
    _KEPT.append(value)
    return value if isinstance(value, int | float | str | bytes | tuple | None) else _Kept(value)


def _matrix(matrix: Any) -> np.ndarray:
    return np.vstack([np.array(matrix).T, [0, 0, 0, 1]])


def _integers(values: Any) -> np.ndarray:
    return np.fromiter(values.thing, np.int64, len(values.thing))


class _Map(NamedTuple):
    image: Sampled
    transform: np.ndarray  # (2, 3), of its texture coordinates
    uv_set: str


def _map(slot: Any, from_blender: bool) -> _Map | None:
    if not (file := slot.texture and next(iter(slot.texture.file_textures), None)):
        return None
    name = file.relative_filename or file.absolute_filename
    image = Sampled(name, bytes(file.content), (_WRAPS[file.wrap_u], _WRAPS[file.wrap_v]))
    transform = _matrix(file.texture_to_uv)[:2, [0, 1, 3]]
    if from_blender:  # which writes the inverse scale and rotation, but the offset as it is
        transform[:, :2] = _matrix(file.uv_to_texture)[:2, :2]
    return _Map(image, transform, file.uv_set)


def _coverage(material: Any, textures: Textures, from_blender: bool) -> Setting | None:
    factor, color = material.fbx.transparency_factor, material.fbx.transparency_color
    if found := _map(factor, from_blender) or _map(color, from_blender):
        stencil = textures.stencil(textures.alpha(found.image))
        return blended(1, stencil, uv_transform=found.transform)
    if material.pbr.opacity.has_value:
        return blended(max(material.pbr.opacity.value_vec4[:3]))
    # Exporters disagree on the two below, and most write what they mean as Opacity too.
    for prop in material.props.props:
        if prop.name == "Opacity":
            return blended(prop.value_vec4[0])
    clear = factor.value_vec4[0] if factor.has_value else 0
    return blended(1 - clear * (1 if from_blender else min(color.value_vec4[:3])))


def _finish(material: Any, textures: Textures, from_blender: bool) -> tuple[Finish, str]:
    """A material, and the name of the texture coordinates that it reads."""
    pbr, settings = material.pbr, {"coverage": _coverage(material, textures, from_blender)}
    if material.features.pbr.enabled:  # else ufbx only guesses a roughness from the shininess
        for name, slot in (("roughness", pbr.roughness), ("metalness", pbr.metalness)):
            settings[name] = share(slot.value_vec4[0] if slot.has_value else None)
            if (found := _map(slot, from_blender)) and (channel := textures.channel(found.image)):
                settings[name] = share(None, channel, uv_transform=found.transform)
    base = pbr.base_color
    color = base.value_vec4[:3] if base.has_value else Finish().color
    if not (found := _map(base, from_blender)):
        return Finish(color, None, None, **settings), ""
    return Finish(color, textures.color(found.image), found.transform, **settings), found.uv_set


def _shows(node: Any, from_blender: bool) -> bool:
    """A hidden node hides its children, except in Blender."""
    parent = None if from_blender else node.parent
    return node.visible and (not parent or _shows(parent, from_blender))


def _at_corners(attribute: Any, corners: np.ndarray) -> np.ndarray | None:
    """An attribute's value at each corner, NaN where it has none."""
    if not attribute.exists or not len(attribute.values.thing):
        return None
    values = np.array(attribute.values.thing, np.float32)
    values = np.vstack([values, np.full_like(values[:1], np.nan)])
    return values.take(_integers(attribute.indices).take(corners), axis=0, mode="clip")


def _mesh(mesh: Any, materials: list[tuple[Finish, str]]) -> Model:
    vertices, indices = np.array(mesh.vertices.thing), _integers(mesh.vertex_indices)
    corners, polygons = triangulate(vertices, indices, np.array(mesh.faces.thing)[:, 1])
    colors = _at_corners(mesh.vertex_color, corners)
    if colors is not None:  # a layer that was never painted is white
        colors = None if (colors[..., :3] == 1).all() else linear_from_srgb(colors[..., :3])
    ids = np.zeros(len(corners), int)
    if len(mesh.face_material.thing):
        ids = np.minimum(_integers(mesh.face_material)[polygons], len(materials))
    uv = _at_corners(mesh.vertex_uv, corners)
    for uv_set in list(mesh.uv_sets)[1:]:
        own = np.isin(ids, [i for i, (_, name) in enumerate(materials) if name == uv_set.name])
        if uv is not None and uv_set.name and own.any():
            uv[own] = _at_corners(uv_set.vertex_uv, corners[own])
    bare = Model(vertices, indices.take(corners), colors, uv)
    return painted(bare, [*(finish for finish, _ in materials), Finish()], ids)


def _scene(path: Path) -> Any:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not data.startswith(b"Kaydara") and data.count(b"{") > data.count(b"}"):
        raise EOFError
    try:
        return ufbx.load_memory(
            data,
            file_format=ufbx.FileFormat.FBX,
            ignore_animation=True,
            use_blender_pbr_material=True,
            index_error_handling=ufbx.IndexErrorHandling.NO_INDEX,
        )
    except ufbx.UfbxError as error:
        raise RuntimeError(str(error).lower()) from None


def read(path: Path) -> Model:
    gc.disable()  # see `_Kept`; the process is ended after this one file
    scene, textures = _keep(_scene(path)), Textures(path)
    from_blender = scene.metadata.exporter in _BLENDER
    users: dict[tuple[int, ...], list[Any]] = {}
    for node in scene.nodes:
        if (mesh := node.mesh) and mesh.num_triangles and _shows(node, from_blender):
            key = (mesh.element_id, *(material.element_id for material in node.materials))
            users.setdefault(key, []).append(node)
    check_triangles(sum(n[0].mesh.num_triangles * len(n) for n in users.values()), path)
    placed = []
    for nodes in users.values():
        finishes = [_finish(each, textures, from_blender) for each in nodes[0].materials]
        matrices = np.array([_matrix(node.geometry_to_world) for node in nodes])
        placed.append((_mesh(nodes[0].mesh, finishes), matrices))
    model = in_metres(unless_all_transparent(assemble(placed, path)), scene.settings.unit_meters)
    # Blender declares centimetres and scales its objects by 100 to keep its own numbers.
    scale = 1.0 if from_blender else model.scale
    return replace(model, scale=scale, up="xxyyzzy"[scene.settings.axes.up])
