"""A model made ready to shade, the same for both engines."""

from dataclasses import dataclass

import numpy as np

from .color import DEFAULT_COLOR
from .model import Model, Texture


@dataclass(frozen=True, eq=False)
class Surface:
    """Welded triangles, moved and scaled so that the bounding sphere is the unit sphere.

    A point x of the model is at (x - center) / radius here, which keeps float32 precise
    whatever the model's size or offset. Every face is two-sided: seen from behind, it is shaded
    with its normals reversed.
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


def prepare_surface(model: Model) -> Surface:
    """Clean a model's triangles and give them shading normals."""
    vertices = ((model.vertices - model.center) / model.radius).astype(np.float32)
    a, b, c = vertices[model.faces].transpose(1, 0, 2)
    cross = np.cross(b - a, c - a)
    length = np.linalg.norm(cross, axis=1)
    keep = length > 0
    n = len(model.faces)
    colors = np.full((n, 3, 3), DEFAULT_COLOR) if model.colors is None else model.colors
    uv = np.zeros((n, 3, 2)) if model.uv is None else model.uv
    texture_ids = np.full(n, -1) if model.texture_ids is None else model.texture_ids
    return Surface(
        vertices=vertices,
        faces=model.faces[keep].astype(np.int32),
        normals=np.repeat((cross[keep] / length[keep, None])[:, None], 3, axis=1),
        closed=np.zeros(keep.sum(), bool),
        colors=colors[keep].astype(np.float32),
        uv=uv[keep].astype(np.float32),
        texture_ids=texture_ids[keep].astype(np.int32),
        textures=model.textures,
        center=model.center,
        radius=model.radius,
    )
