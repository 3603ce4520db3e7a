"""A surface packed for the engine's loops."""

from typing import NamedTuple

import numpy as np

from ...core.color import LUMINANCE
from ...core.lanes import aligned
from ...scenes.surface import Surface
from ...scenes.topology import cross, in_blocks
from .culling import CLUSTER, by_lane, face_normals, pack_clusters
from .dense import Groups, pack_groups
from .ordering import dense_order, spatial_order
from .textures import Textures, pack_textures, texture_detail

DENSE_FACES = 2**17  # a mesh of more is also packed for the loops of `dense/`
_FACES_A_SAMPLE = 0.15  # from here on, those are quicker
# Columns of a face's record. A quantity that varies over the face is stored as its value at the
# first corner, then its changes towards the second and the third.
CORNER, PLANE_NORMAL, TO_SECOND, TO_THIRD, NORMALS, TEXTURE, DETAIL, UV, COLORS = (
    0, 3, 6, 9, 12, 21, 22, 23, 29,
)  # fmt: skip


class Mesh(NamedTuple):
    vertices: np.ndarray  # (3, n_vertices)
    faces: np.ndarray  # (n_faces, 3) uint32
    planes: np.ndarray  # of each cluster of faces, from `pack_clusters`
    bounds: np.ndarray
    records: np.ndarray  # (n_faces, 32 or 38)
    textures: Textures
    sources: np.ndarray  # (n_faces,): each face's number in the surface
    groups: Groups | None

    def groups_for(self, n_samples: int) -> Groups | None:
        """Its groups, if the loops of `dense/` suit an image of so many samples."""
        return self.groups if len(self.faces) > _FACES_A_SAMPLE * n_samples else None


def _of_faces(array: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """`array[faces]`, `by_lane`. Where all faces share one value, it is that of one cluster."""
    return by_lane(array.take(faces, axis=0) if array.strides[0] else array[[0] * CLUSTER])


def _changes(corners: np.ndarray) -> list[np.ndarray]:
    """From (component, corner, ...), each component's first value and two changes."""
    return [
        each for first, second, third in corners for each in (first, second - first, third - first)
    ]


def pack_mesh(surface: Surface, color: bool) -> Mesh:
    """Colours have three channels if `color` asks for them or grey cannot do without."""
    vertices = np.ascontiguousarray(surface.vertices.T, np.float32)
    dense = len(surface.faces) > DENSE_FACES
    order = (dense_order if dense else spatial_order)(vertices, surface.faces)
    order = np.pad(order, (0, -len(order) % CLUSTER), mode="edge")  # a repeated face does no harm
    n_faces, faces = len(order), surface.faces.take(order, axis=0).astype(np.uint32)
    if surface.textures and not color:
        # The luminance of a tinted texture is not the product of the two luminances.
        tinted = (surface.colors[..., 1:] != surface.colors[..., :1]).reshape(-1, 6)
        color = bool(tinted[surface.texture_ids >= 0].any())
    records = aligned(n_faces, COLORS + (9 if color else 3))
    planes = np.empty((n_faces // CLUSTER, 5 * CLUSTER), np.float32)
    bounds = np.empty((n_faces // CLUSTER, 8), np.float32)
    sizes = np.array([texture.srgb.shape[1::-1] for texture in surface.textures] + [(1, 1)])
    painting = surface.uv, surface.texture_ids, surface.colors, surface.normals, surface.closed

    def pack(rows: slice) -> None:
        clusters = slice(rows.start // CLUSTER, rows.stop // CLUSTER)
        # In double precision, for the sake of thin triangles.
        corners = vertices.take(by_lane(faces[rows]), axis=1).astype(float)
        uv, texture, colors, normals, closed = (_of_faces(each, order[rows]) for each in painting)
        (a, b, c), (normal, doubled_area) = corners.swapaxes(0, 1), face_normals(corners)
        to_second, to_third = (
            cross(c - a, normal) / doubled_area,
            cross(normal, b - a) / doubled_area,
        )
        colors = (
            colors if color else (LUMINANCE[:, None, None, None] * colors).sum(0, keepdims=True)
        )
        detail = 0
        if surface.textures:
            detail = texture_detail(
                uv * sizes.T.take(texture, axis=1)[:, None], to_second, to_third
            )
        columns = [*a, *normal, *to_second, *to_third, *_changes(normals), texture, detail]
        columns += [*_changes(uv), *_changes(colors)]
        table = np.empty((len(columns), *doubled_area.shape), np.float32)
        for row, column in zip(table, columns, strict=True):
            row[:] = column
        records[rows] = table.T.reshape(-1, len(columns))
        planes[clusters], bounds[clusters] = pack_clusters(corners, normal, closed)

    in_blocks(pack, n_faces, 2**13)
    textures = pack_textures(surface.textures, color)
    groups = pack_groups(vertices, faces, planes, bounds) if dense else None
    return Mesh(vertices, faces, planes, bounds, records, textures, order, groups)
