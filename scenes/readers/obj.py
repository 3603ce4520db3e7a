"""Wavefront OBJ. The libraries that read it are several times slower, or keep single precision."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from ...core.color import linear_from_srgb
from ..model import Model
from ..topology import rank
from .assembly import Finish, assemble, check_triangles, painted, unless_all_transparent
from .mtl import Materials
from .obj_text import Faces, Statements
from .polygons import check_indices, triangulate
from .textures import warn


def _check_last_line(text: Statements) -> bool:
    """OBJ has no counts, so a cut shows only as a last line that breaks off. Whether one does."""
    if not (last := text.last_line.partition(b"#")[0].split()):
        return False
    ragged = len({corner.count(b"/") for corner in last[1:]}) > 1
    if last[0] in (b"f", b"v") and (len(last) < 4 or ragged):
        raise EOFError
    return True


def _check_last_object(text: Statements, faces: Faces) -> None:
    """Refuse a file whose last vertices are still waiting for their faces."""
    points = text.lines(b"v")
    if not len(faces.lines) or not len(points):
        return
    used = np.zeros(len(points), bool)
    used[faces.points] = True
    for keyword in (b"l", b"p"):
        for line, rest in text.texts(keyword):
            named = np.array([word.partition("/")[0] for word in rest.partition("#")[0].split()])
            named, before = named.astype(int), np.searchsorted(points, line)
            used.put(np.where(named < 0, named + before, named - 1), True, mode="clip")
    starts = np.r_[-1, faces.lines, text.lines(b"o")]
    used = used[points > starts[starts < points[-1]].max()]
    if (unused := np.count_nonzero(~used)) > 2 + used.sum() // 100:
        raise ValueError(
            f"it seems truncated, since its last line has no end and {unused:,} vertices have no "
            "face; if it is whole, end it with a line break"
        )


def _groups(text: Statements, faces: Faces) -> Iterator[tuple[str, int, np.ndarray | slice]]:
    """Polygons that share a material and a form: that material, their size, and their corners."""
    changes = dict([(-1, ""), *text.texts(b"usemtl")])
    names, numbers = np.unique(np.array(list(changes.values()), object), return_inverse=True)
    materials = numbers[np.searchsorted(list(changes), faces.lines) - 1]
    keys = (materials * (faces.sizes.max() + 1) + faces.sizes) * (faces.slashes.max() + 1)
    keys += faces.slashes
    if keys.min() == keys.max():
        yield str(names[materials[0]]), faces.sizes[0], slice(None)
        return
    order, starts = np.argsort(keys, kind="stable"), np.cumsum(faces.sizes) - faces.sizes
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    for group in sorted(groups, key=lambda group: group[0]):
        size = faces.sizes[group[0]]
        yield str(names[materials[group[0]]]), size, (starts[group, None] + np.arange(size)).ravel()


def _distinct(points: np.ndarray, n_points: int, *others: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each corner's number among the distinct vertices, and which point each of those is.

    A point with several values of `others` is several vertices. Digests depend on this order.
    """
    others = tuple(other for other in others if np.ptp(other))
    if not any(np.ptp(other - points) for other in others):
        others = ()
    if not others and 8 * len(points) > n_points:
        used = np.zeros(n_points, bool)
        used[points] = True
        return (np.cumsum(used) - 1).take(points), np.flatnonzero(used)
    keys = others[-1] if others else 0
    if len(others) == 2:
        keys = rank((others[1] << 32) + others[0])[0].astype(np.int64)
    places, first = rank(keys << 32 | points)
    order = np.argsort(points[first])
    return np.argsort(order).take(places), points[first[order]]


def _mesh(
    rows: np.ndarray,
    uv: np.ndarray,
    faces: Faces,
    corners: np.ndarray | slice,
    size: int,
    finish: Finish,
) -> Model:
    points, mapping, keys = faces.points[corners], None, ()
    if len(uv) and finish.needs_uv and faces.uv is not None:
        mapping = faces.uv[corners] if faces.uv[corners].max() >= 0 else None
    if finish.texture and mapping is not None and faces.normals is not None:
        keys = mapping, faces.normals[corners]
    indices, sources = _distinct(points, len(rows), *keys)
    rows = rows.take(sources, axis=0)
    triangles = triangulate(rows[:, :3], indices, np.full(len(indices) // size, size))[0]
    indices, colors, corner_uv = indices.take(triangles), None, None
    if rows.shape[1] > 3:
        colors = rows[:, 3:]
        colors = linear_from_srgb(colors / 255 if (colors > 2).any() else colors)[indices]
    if mapping is not None:  # an index that leads nowhere finds NaN
        padded = np.pad(uv.astype(np.float32), [(1, 1), (0, 0)], constant_values=np.nan)
        corner_uv = padded.take(mapping.take(triangles) + 1, axis=0, mode="clip")
    return painted(Model(rows[:, :3], indices, colors, corner_uv), [finish])


def read(path: Path) -> Model:
    text = Statements(path.read_bytes())
    check_triangles(len(text.lines(b"f")), path)
    breaks_off = _check_last_line(text)
    if any(text.texts(b"surf")):
        warn(path, "its free-form surfaces are left out; export them as polygons.")
    if not len(text.lines(b"f")):
        return assemble([], path)
    materials = Materials(path, (names for _, names in text.texts(b"mtllib")))
    rows, faces = text.rows(b"v", (3, 6), np.nan), text.faces()
    check_indices(faces.points, len(rows))
    check_triangles(int(np.maximum(faces.sizes - 2, 0).sum()), path)
    if breaks_off:
        _check_last_object(text, faces)
    finish_of = cache(materials.finish)
    groups = [(finish_of(name), n, corners) for name, n, corners in _groups(text, faces) if n >= 3]
    mapped = any(finish.needs_uv for finish, *_ in groups)
    uv = text.rows(b"vt", (1, 2), 0) if mapped else np.empty((0, 2))
    uv = np.pad(uv, [(0, 0), (0, 2 - uv.shape[1])])
    meshes = [_mesh(rows, uv, faces, corners, size, finish) for finish, size, corners in groups]
    return unless_all_transparent(assemble([(mesh, np.eye(4)) for mesh in meshes], path))
