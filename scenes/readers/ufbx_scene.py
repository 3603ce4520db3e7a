"""What OBJ and FBX have in common: the ufbx library reads both, in double precision.

Version 0.0.5 of its Python binding, which is pinned, has two faults in its memory management.
`owned` and `opened` make up for them.
"""

import ctypes
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from ..color import linear_from_srgb
from ..model import Model
from .assembly import Finish, assemble, check_triangles, painted
from .polygons import triangulate


def owned(element: Any) -> Any:
    """Pass every node, mesh, material and texture that ufbx hands out through this.

    Its Python binding returns them one reference short, which would later crash the interpreter.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(element))
    return element


@contextmanager
def opened(data: bytes, **options: Any) -> Iterator[Any]:
    """The scene in `data`. No other file is opened."""
    try:
        scene = ufbx.load_memory(
            data, index_error_handling=ufbx.IndexErrorHandling.NO_INDEX, **options
        )
    except ufbx.UfbxError as error:
        raise SyntaxError(str(error).lower()) from error
    # The garbage collector would walk the scene's table of elements after that has been freed.
    for held in gc.get_referents(scene):
        if type(held).__name__ == "Context":
            ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(held))
    try:
        yield scene
    finally:
        scene.free()


def matrix_of(matrix: Any) -> np.ndarray:
    return np.vstack([np.array(matrix).T, [0, 0, 0, 1]])


def integers(values: Any) -> np.ndarray:
    return np.fromiter(values, np.int64, len(values))


def _at_corners(attribute: Any, corners: np.ndarray) -> np.ndarray | None:
    """An attribute's value at each corner, NaN where it has none."""
    if not attribute.exists or not len(attribute.values):
        return None
    values = np.array(attribute.values, np.float32)
    values = np.vstack([values, np.full_like(values[:1], np.nan)])
    return values.take(integers(attribute.indices).take(corners), axis=0, mode="clip")


def _mesh(mesh: Any, finishes: list[Finish], is_obj: bool) -> Model:
    vertices, indices = np.array(mesh.vertices), integers(mesh.vertex_indices)
    corners, polygons = triangulate(vertices, indices, np.array(mesh.faces)[:, 1])
    colors = _at_corners(mesh.vertex_color, corners)
    if colors is not None:
        if is_obj:
            colors[colors[..., 3] == 0] = np.nan  # a vertex that was given no colour
        colors = colors[..., :3]
        colors = linear_from_srgb(colors / 255 if (colors > 2).any() else colors)
        if not is_obj and (colors == 1).all():  # a layer that was never painted
            colors = None
    uv = _at_corners(mesh.vertex_uv, corners) if any(f.texture for f in finishes) else None
    bare = Model(vertices, indices.take(corners), colors, uv)
    if len(finishes) > 1 and len(mesh.face_material):
        ids = np.minimum(integers(mesh.face_material)[polygons], len(finishes))
        return painted(bare, [*finishes, Finish()], ids)
    return painted(bare, finishes[:1] or [Finish()]) if finishes or colors is not None else bare


def model_of(scene: Any, path: Path, finish_of: Callable[[Any], Finish]) -> Model:
    """The scene's visible meshes, in its own axes and numbers."""
    is_obj = scene.metadata.file_format == ufbx.FileFormat.OBJ
    users: dict[tuple[int, ...], list[Any]] = {}
    for node in map(owned, scene.nodes):
        if (mesh := owned(node.mesh)) and mesh.num_triangles and node.visible:
            key = (mesh.element_id, *(owned(material).element_id for material in node.materials))
            users.setdefault(key, []).append(node)
    check_triangles(sum(owned(n[0].mesh).num_triangles * len(n) for n in users.values()), path)
    placed = []
    for nodes in users.values():
        finishes = [finish_of(owned(material)) for material in nodes[0].materials]
        matrices = np.array([matrix_of(node.geometry_to_world) for node in nodes])
        placed.append((_mesh(owned(nodes[0].mesh), finishes, is_obj), matrices))
    return assemble(placed, path)
