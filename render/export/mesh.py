"""The model that an export's poses refer to."""

from typing import Any

import numpy as np

from ...core import srgb_from_linear
from ...core.color import DEFAULT_COLOR
from ...scenes import Model


def as_ply(model: Model, origin: Any = (0, 0, 0), scale: float = 1.0) -> bytes:
    """A binary PLY with vertex normals and colours, of the points `scale * (x - origin)`.

    The model's colours are the same at every corner that shares a vertex, as a dataset's are.
    """
    vertices = scale * (model.vertices[model.used] - origin)
    faces = (np.cumsum(model.used) - 1)[model.faces]
    colors = np.empty((len(vertices), 3), np.float32)
    colors[faces] = DEFAULT_COLOR if model.colors is None else model.colors
    a, b, c = vertices[faces].transpose(1, 0, 2)
    weighted = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    normals = np.stack([np.bincount(faces.ravel(), w, len(vertices)) for w in weighted.T], axis=1)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    # Every reader takes floats, but they cannot hold a small part far from its origin.
    far = np.abs(vertices).max() > 100 * np.ptp(vertices, axis=0).max()
    fields = {
        "x y z": ("double", "<f8", vertices) if far else ("float", "<f4", vertices),
        "nx ny nz": ("float", "<f4", normals),
        "red green blue": ("uchar", "u1", srgb_from_linear(colors)),
    }
    points = np.empty(len(vertices), [(names, dtype, 3) for names, (_, dtype, _) in fields.items()])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    for names, (kind, _, values) in fields.items():
        points[names] = values
        header += [f"property {kind} {name}" for name in names.split()]
    corners = np.empty(len(faces), [("count", "u1"), ("indices", "<i4", 3)])
    corners["count"], corners["indices"] = 3, faces
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    return "\n".join([*header, ""]).encode() + points.tobytes() + corners.tobytes()
