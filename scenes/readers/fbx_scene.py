"""The FBX reader's own process: a ufbx scene turned into a model."""

import codecs
import gc
import os
import pickle
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from ...core import EigenposeWarning
from ...core.color import linear_from_srgb
from ..model import Model, Wrap
from .assembly import Finish, assemble, check_triangles, in_metres, painted
from .polygons import triangulate
from .textures import Textures

_BLENDER = (ufbx.Exporter.BLENDER_BINARY, ufbx.Exporter.BLENDER_ASCII)
_WRAPS: dict[int, Wrap] = {ufbx.WrapMode.REPEAT: "repeat", ufbx.WrapMode.CLAMP: "clamp"}
_KEPT: list[Any] = []


def _keep(element: Any) -> Any:
    """The binding miscounts references to scenes and their elements, so none is ever let go."""
    _KEPT.append(element)
    return element


def _matrix(matrix: Any) -> np.ndarray:
    return np.vstack([np.array(matrix).T, [0, 0, 0, 1]])


def _integers(values: Any) -> np.ndarray:
    return np.fromiter(values, np.int64, len(values))


def _finish(material: Any, textures: Textures, from_blender: bool) -> Finish:
    base = material.pbr.base_color
    finish = Finish(base.value_vec4[:3]) if base.has_value else Finish()
    texture = _keep(base.texture)
    if not texture or not len(texture.file_textures):
        return finish
    file = _keep(texture.file_textures[0])
    name = file.relative_filename or file.absolute_filename
    image = textures.get(name, bytes(file.content), (_WRAPS[file.wrap_u], _WRAPS[file.wrap_v]))
    transform = _matrix(file.texture_to_uv)[:2, [0, 1, 3]]
    if from_blender:  # which writes the inverse scale and rotation, but the offset as it is
        transform[:, :2] = _matrix(file.uv_to_texture)[:2, :2]
    return Finish(finish.color, image, transform)


def _at_corners(attribute: Any, corners: np.ndarray) -> np.ndarray | None:
    """An attribute's value at each corner, NaN where it has none."""
    if not attribute.exists or not len(attribute.values):
        return None
    values = np.array(attribute.values, np.float32)
    values = np.vstack([values, np.full_like(values[:1], np.nan)])
    return values.take(_integers(attribute.indices).take(corners), axis=0, mode="clip")


def _mesh(mesh: Any, finishes: list[Finish]) -> Model:
    vertices, indices = np.array(mesh.vertices), _integers(mesh.vertex_indices)
    corners, polygons = triangulate(vertices, indices, np.array(mesh.faces)[:, 1])
    colors = _at_corners(mesh.vertex_color, corners)
    if colors is not None:  # a layer that was never painted is white
        colors = None if (colors[..., :3] == 1).all() else linear_from_srgb(colors[..., :3])
    bare = Model(vertices, indices.take(corners), colors, _at_corners(mesh.vertex_uv, corners))
    ids = None
    if len(mesh.face_material):
        ids = np.minimum(_integers(mesh.face_material)[polygons], len(finishes))
    return painted(bare, [*finishes, Finish()], ids)


def _scene(path: Path) -> Any:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not data.startswith(b"Kaydara") and data.count(b"{") > data.count(b"}"):
        raise EOFError
    try:
        return ufbx.load_memory(
            data,
            file_format=ufbx.FileFormat.FBX,
            ignore_animation=True,
            index_error_handling=ufbx.IndexErrorHandling.NO_INDEX,
        )
    except ufbx.UfbxError as error:
        raise RuntimeError(str(error).lower()) from None


def _model(path: Path) -> Model:
    scene, textures = _keep(_scene(path)), Textures(path)
    from_blender = scene.metadata.exporter in _BLENDER
    users: dict[tuple[int, ...], list[Any]] = {}
    for node in map(_keep, scene.nodes):
        if (mesh := _keep(node.mesh)) and mesh.num_triangles and node.visible:
            key = (mesh.element_id, *(_keep(material).element_id for material in node.materials))
            users.setdefault(key, []).append(node)
    check_triangles(sum(_keep(n[0].mesh).num_triangles * len(n) for n in users.values()), path)
    placed = []
    for nodes in users.values():
        finishes = [_finish(_keep(each), textures, from_blender) for each in nodes[0].materials]
        matrices = np.array([_matrix(node.geometry_to_world) for node in nodes])
        placed.append((_mesh(_keep(nodes[0].mesh), finishes), matrices))
    model = in_metres(assemble(placed, path), scene.settings.unit_meters)
    # Blender declares centimetres and scales its objects by 100 to keep its own numbers.
    scale = 1.0 if from_blender else model.scale
    return replace(model, scale=scale, up="xxyyzzy"[scene.settings.axes.up])


def answer(path: Path) -> None:
    """Write the model or the error, and the warnings, to standard output, and end the process."""
    gc.disable()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = _model(path)
        except Exception as error:
            result = error
    messages = [str(each.message) for each in caught if each.category is EigenposeWarning]
    pickle.dump((result, messages), sys.stdout.buffer, protocol=5)
    sys.stdout.buffer.flush()
    os._exit(0)
