"""A model made ready to shade, the same for both engines."""

from dataclasses import dataclass

import numpy as np

from ..core.color import DEFAULT_COLOR
from .model import Model, Parameter, Texture
from .normals import shading_normals
from .topology import distinct_faces, in_blocks, weld, wind

_LINING_GAP = 2e-5  # radii: above float32's rounding, far below a pixel


@dataclass(frozen=True, eq=False)
class Surface:
    """Welded triangles, moved and scaled so that the bounding sphere is the unit sphere.

    A point x of the model is at (x - center) / radius here, which keeps float32 precise
    whatever the model's size or offset. Every face is two-sided: seen from behind, it is shaded
    with its normals reversed. Colours and coordinates that the model lacks are broadcast.
    """

    vertices: np.ndarray  # (n_vertices, 3) float32
    faces: np.ndarray  # (n_faces, 3) int32, none without area
    normals: np.ndarray  # (n_faces, 3 corners, 3) float32, unit, on the counter-clockwise side
    closed: np.ndarray  # (n_faces,) bool: no ray from outside can meet this face's back first
    colors: np.ndarray  # (n_faces, 3 corners, 3) float32, linear RGB
    uv: np.ndarray  # (n_faces, 3 corners, 2) float32
    texture_ids: np.ndarray  # (n_faces,) int32, -1 for none
    textures: tuple[Texture, ...]
    center: np.ndarray  # (3,) in the object frame
    radius: float
    roughness: Parameter | None = None  # as in `Model`, on these faces
    metalness: Parameter | None = None
    has_colors: bool = True  # as in `Model`


def _paint(model: Model, sources: np.ndarray, corners: np.ndarray) -> list[np.ndarray]:
    """Colours, texture coordinates and texture ids of the model's faces and corners named."""
    n = len(sources)
    colors, uv = (
        np.broadcast_to(np.float32(default), (n, 3, width))
        if values is None
        else values.reshape(-1, width).take(corners, axis=0).astype(np.float32, copy=False)
        for values, width, default in ((model.colors, 3, DEFAULT_COLOR), (model.uv, 2, 0))
    )
    ids = np.full(n, -1) if model.texture_ids is None else model.texture_ids[sources]
    return [colors, uv, ids.astype(np.int32)]


def _corners(welded: np.ndarray, sources: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The corners of `welded[sources]` that lie on the vertices of `faces`, in that order."""
    corners = np.empty(faces.shape, np.int32)

    def find(rows: slice) -> None:
        own, original = faces[rows], welded.take(sources[rows], axis=0)
        corners[rows] = (
            3 * sources[rows, None] + (own == original[:, 1:2]) + 2 * (own == original[:, 2:])
        )

    in_blocks(find, len(faces))
    return corners


def prepare_surface(model: Model) -> Surface:
    """Clean a model's triangles and give them shading normals.

    Of faces that coincide, each side shows the first in the file that faces that way.
    """
    vertices = model.vertices if model.used.all() else model.vertices[model.used]
    welded_ids = np.zeros(len(model.vertices), np.int32)
    points, welded_ids[model.used] = weld(vertices, model.center, model.radius)
    welded = welded_ids.take(model.faces)
    first, twin = distinct_faces(welded)
    # Faces without area stay until the end, because they may be what closes a part.
    faces, closed, hinges = wind(points, welded.take(first, axis=0))
    normals = shading_normals(points, faces, hinges)
    has_area = (normals[:, 0, 0] != 0) | (normals[:, 0, 1] != 0) | (normals[:, 0, 2] != 0)

    turned = (twin >= 0) & (faces[:, 1] != welded[first, 1])
    front, back = np.where(turned, twin, first), np.where(turned, first, twin)
    corners = _corners(welded, front, faces)
    paint = _paint(model, front, corners)
    arrays = [faces, normals, closed, *paint, corners]
    if not has_area.all():
        arrays = [
            array[has_area] if array.strides[0] else array[: has_area.sum()] for array in arrays
        ]

    # A sheet with another colour on its back gets a lining just behind it.
    sheet = np.flatnonzero((back >= 0) & ~closed & has_area)
    corners = _corners(welded, back[sheet], faces[sheet])
    behind = _paint(model, back[sheet], corners)
    lined = (behind[0] != paint[0][sheet]).any(axis=(1, 2)) | (behind[2] != paint[2][sheet])
    lined |= (behind[2] >= 0) & (behind[1] != paint[1][sheet]).any(axis=(1, 2))
    if lined.any():
        sheet, (colors, uv, ids) = sheet[lined], (array[lined] for array in behind)
        lining = (points[faces[sheet]] - _LINING_GAP * normals[sheet])[:, ::-1].reshape(-1, 3)
        new_faces = len(points) + np.arange(len(lining), dtype=np.int32).reshape(-1, 3)
        added = [new_faces, -normals[sheet, ::-1], np.ones(len(sheet), bool)]
        added += [colors[:, ::-1], uv[:, ::-1], ids, corners[lined, ::-1]]
        arrays = [np.concatenate(pair) for pair in zip(arrays, added, strict=True)]
        points = np.concatenate([points, lining])

    *arrays, corners = arrays
    roughness, metalness = (
        parameter and parameter.resampled(corners[:, 0] // 3, lambda uv: uv.reshape(-1, 2)[corners])
        for parameter in (model.roughness, model.metalness)
    )
    faces, normals, closed, colors, uv, ids = arrays
    return Surface(
        *(points, faces, normals, closed, colors, uv, ids, model.textures),
        *(model.center, model.radius, roughness, metalness, model.has_colors),
    )
