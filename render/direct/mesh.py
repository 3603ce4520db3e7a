"""A surface packed for the engine's loops."""

from typing import NamedTuple

import numpy as np

from ...scenes.color import LUMINANCE
from ...scenes.surface import Surface
from .textures import Textures, pack_textures, texture_detail

# Columns of a face's record. A quantity that varies over the face is stored as its value at the
# first corner, then its changes towards the second and the third.
CORNER, PLANE_NORMAL, TO_SECOND, TO_THIRD, NORMALS, TEXTURE, DETAIL, UV, COLORS = (
    0, 3, 6, 9, 12, 21, 22, 23, 29,
)  # fmt: skip


class Mesh(NamedTuple):
    vertices: np.ndarray  # (3, n_vertices)
    faces: np.ndarray  # (n_faces, 3) uint32
    planes: np.ndarray  # (5, n_faces): normal, offset, and a bias that is huge if two-sided
    records: np.ndarray  # (n_faces, 32 or 38)
    textures: Textures


def _changes(corners: np.ndarray) -> np.ndarray:
    """(n, 3 corners, k) -> (n, k * 3): each component's first value and two changes."""
    changes = corners.transpose(0, 2, 1).copy()
    changes[..., 1:] -= changes[..., :1]
    return changes.reshape(len(corners), -1)


def pack_mesh(surface: Surface, color: bool) -> Mesh:
    """Colours have three channels if `color` asks for them or grey cannot do without."""
    n_faces = len(surface.faces)
    # The luminance of a tinted texture is not the product of the two luminances.
    color = color or bool(np.ptp(surface.colors[surface.texture_ids >= 0], axis=-1).any())
    records = np.empty((n_faces, COLORS + (9 if color else 3)), np.float32)
    planes = np.empty((5, n_faces), np.float32)
    sizes = np.array([texture.srgb.shape[1::-1] for texture in surface.textures] + [(1, 1)])
    # In pieces that stay in the cache, and in double precision for the sake of thin triangles.
    for start in range(0, n_faces, 2**14):
        part = slice(start, start + 2**14)
        a, b, c = surface.vertices[surface.faces[part].T].astype(float)
        cross = np.cross(b - a, c - a)
        doubled_area = np.maximum(np.linalg.norm(cross, axis=1, keepdims=True), 1e-30)
        normal = cross / doubled_area
        to_second = np.cross(c - a, normal) / doubled_area
        to_third = np.cross(normal, b - a) / doubled_area
        uv, texture = surface.uv[part], surface.texture_ids[part]
        colors = surface.colors[part] if color else surface.colors[part] @ LUMINANCE[:, None]
        detail = texture_detail(uv * sizes[texture, None], to_second, to_third)
        columns = [a, normal, to_second, to_third, _changes(surface.normals[part])]
        columns += [texture[:, None], detail[:, None], _changes(uv), _changes(colors)]
        np.concatenate(columns, axis=1, out=records[part], casting="unsafe")
        planes[:3, part], planes[3, part] = normal.T, -(normal * a).sum(axis=1)
    planes[4] = np.where(surface.closed, 0, 1e30)
    return Mesh(
        np.ascontiguousarray(surface.vertices.T, np.float32),
        np.ascontiguousarray(surface.faces, np.uint32),
        planes,
        records,
        pack_textures(surface.textures, color),
    )
