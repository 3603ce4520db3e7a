"""What the ray through each pixel's centre meets, and each instance's whole silhouette."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ....core import Lens
from ..rays import Hits, Tracer

# BOP counts a silhouette over the frame and the eight frames round it.
_FRAMES_AROUND = [place for place in product((-1, 0, 1), repeat=2) if any(place)]


class Silhouette(NamedTuple):
    """The pixels that an instance would cover if it stood alone, up to a frame beyond each edge."""

    left: int
    top: int
    mask: np.ndarray  # bool, of the tightest box; (0, 0) if there is no such pixel


class Labels(NamedTuple):
    instances: np.ndarray  # (y, x) uint16: i + 1 for the stage's instance i, else 0
    depth: np.ndarray  # (y, x) float32: z in the camera's frame, the floor's too; 0 for the sky
    silhouettes: tuple[Silhouette, ...]  # of the labelled instances
    normals: np.ndarray | None  # (y, x, 3) float32: unit shading normals in the camera's frame
    nocs: np.ndarray | None  # (y, x, 3) float32: (x - box's middle) / box's diagonal + 0.5, or 0


def _frame_at(lens: Lens, column: int, row: int) -> Lens:
    return lens.cropped(column * lens.width, row * lens.height, lens.width, lens.height)


@lru_cache(maxsize=4)
def _frustums(lens: Lens) -> np.ndarray:
    """For each frame round the lens's own, four unit normals (8, 4, 3) that point into its view."""
    lattice = np.stack(np.meshgrid(*(np.linspace(0, 1, 17),) * 2), -1).reshape(-1, 2)
    pixels = (lattice * 1.04 - 0.02) * (lens.width, lens.height) - 0.5
    rays = np.array([_frame_at(lens, *place).rays(pixels) for place in _FRAMES_AROUND])
    normals = np.zeros((len(rays), 4, 3))
    normals[..., :2] = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    normals[..., 2] = np.hstack([-rays[..., :2].min(axis=1), rays[..., :2].max(axis=1)])
    return normals / np.linalg.norm(normals, axis=2, keepdims=True)


def find_silhouettes(lens: Lens, tracer: Tracer, in_frame: list[Hits]) -> tuple[Silhouette, ...]:
    """From each instance's hits in the frame. Only those that reach outside are traced again."""
    found = [[np.divmod(tracer.pixels(hits).astype(np.int32), lens.width)] for hits in in_frame]
    matrices = np.reshape([hits.camera_from_unit for hits in in_frame], (-1, 4, 4))
    centers, radii = matrices[:, :3, 3], np.linalg.norm(matrices[:, 0, :3], axis=1)
    reached = (_frustums(lens) @ centers.T > -radii).all(axis=1) | lens.orthographic
    for (column, row), instances in zip(_FRAMES_AROUND, reached, strict=True):
        if instances.any():
            outside = Tracer(_frame_at(lens, column, row))
            for i in np.flatnonzero(instances):
                pixels = outside.pixels(outside.cast(in_frame[i].mesh, matrices[i]))
                y, x = np.divmod(pixels.astype(np.int32), lens.width)
                found[i].append((y + row * lens.height, x + column * lens.width))
    return tuple(_silhouette(*np.concatenate(parts, axis=1)) for parts in found)


def _silhouette(y: np.ndarray, x: np.ndarray) -> Silhouette:
    if not len(x):
        return Silhouette(0, 0, np.zeros((0, 0), bool))
    left, top = int(x.min()), int(y.min())
    mask = np.zeros((y.max() - top + 1, x.max() - left + 1), bool)
    mask.reshape(-1)[(y - top) * np.intp(mask.shape[1]) + (x - left)] = True
    return Silhouette(left, top, mask)
