"""The model that an export's poses refer to."""

from pathlib import Path

import numpy as np

from ...core import srgb_from_linear
from ..dataset import Dataset


def write_ply(path: Path, dataset: Dataset, scale: float = 1.0) -> None:
    """A binary PLY with vertex normals and colours, in the model's own frame times `scale`."""
    vertices, faces = dataset.read("model/vertices") * scale, dataset.read("model/faces")
    a, b, c = vertices[faces].transpose(1, 0, 2)
    weighted = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    normals = np.stack([np.bincount(faces.ravel(), w, len(vertices)) for w in weighted.T], axis=1)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    # Every reader takes floats, but they cannot hold a small part far from its origin.
    far = np.abs(vertices).max() > 100 * np.ptp(vertices, axis=0).max()
    fields = {
        "x y z": ("double", "<f8", vertices) if far else ("float", "<f4", vertices),
        "nx ny nz": ("float", "<f4", normals),
        "red green blue": ("uchar", "u1", srgb_from_linear(dataset.read("model/colors"))),
    }
    points = np.empty(len(vertices), [(names, dtype, 3) for names, (_, dtype, _) in fields.items()])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    for names, (kind, _, values) in fields.items():
        points[names] = values
        header += [f"property {kind} {name}" for name in names.split()]
    corners = np.empty(len(faces), [("count", "u1"), ("indices", "<i4", 3)])
    corners["count"], corners["indices"] = 3, faces
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    path.write_bytes("\n".join([*header, ""]).encode() + points.tobytes() + corners.tobytes())
