"""A surface packed for the engine's loops."""

from typing import NamedTuple

import numpy as np

from ...core.color import LUMINANCE
from ...scenes.surface import Surface
from .culling import CLUSTER, pack_clusters, spatial_order
from .textures import Textures, pack_textures, texture_detail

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


def _changes(corners: np.ndarray) -> np.ndarray:
    """(n, 3 corners, k) -> (n, k * 3): each component's first value and two changes."""
    changes = corners.transpose(0, 2, 1).copy()
    changes[..., 1:] -= changes[..., :1]
    return changes.reshape(len(corners), -1)


def pack_mesh(surface: Surface, color: bool) -> Mesh:
    """Colours have three channels if `color` asks for them or grey cannot do without."""
    order = spatial_order(surface.vertices.take(surface.faces[:, 0], axis=0))
    order = np.pad(order, (0, -len(order) % CLUSTER), mode="edge")  # a repeated face does no harm
    n_faces, faces = len(order), surface.faces.take(order, axis=0)
    # The luminance of a tinted texture is not the product of the two luminances.
    color = color or bool(np.ptp(surface.colors[surface.texture_ids >= 0], axis=-1).any())
    records = np.empty((n_faces, COLORS + (9 if color else 3)), np.float32)
    planes = np.empty((n_faces // CLUSTER, 5 * CLUSTER), np.float32)
    bounds = np.empty((n_faces // CLUSTER, 8), np.float32)
    sizes = np.array([texture.srgb.shape[1::-1] for texture in surface.textures] + [(1, 1)])
    # In pieces that stay in the cache, and in double precision for the sake of thin triangles.
    for start in range(0, n_faces, 2**14):
        part, clusters = (
            slice(start, start + 2**14),
            slice(start // CLUSTER, (start + 2**14) // CLUSTER),
        )
        a, b, c = corners = surface.vertices.take(faces[part].T, axis=0).astype(float)
        uv, texture, colors, normals, closed = (
            array.take(order[part], axis=0)
            for array in (
                surface.uv,
                surface.texture_ids,
                surface.colors,
                surface.normals,
                surface.closed,
            )
        )
        cross = np.cross(b - a, c - a)
        doubled_area = np.maximum(np.linalg.norm(cross, axis=1, keepdims=True), 1e-30)
        normal = cross / doubled_area
        to_second = np.cross(c - a, normal) / doubled_area
        to_third = np.cross(normal, b - a) / doubled_area
        colors = colors if color else (colors * LUMINANCE).sum(axis=2, keepdims=True)
        detail = texture_detail(uv * sizes[texture, None], to_second, to_third)
        columns = [a, normal, to_second, to_third, _changes(normals)]
        columns += [texture[:, None], detail[:, None], _changes(uv), _changes(colors)]
        np.concatenate(columns, axis=1, out=records[part], casting="unsafe")
        planes[clusters], bounds[clusters] = pack_clusters(corners, normal, closed)
    vertex_order = spatial_order(surface.vertices)
    new_index = np.empty(len(vertex_order), np.uint32)
    new_index[vertex_order] = np.arange(len(vertex_order))
    return Mesh(
        np.ascontiguousarray(surface.vertices.take(vertex_order, axis=0).T, np.float32),
        new_index.take(faces),
        planes,
        bounds,
        records,
        pack_textures(surface.textures, color),
        order,
    )
