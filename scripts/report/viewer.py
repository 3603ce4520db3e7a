"""The figure that the reader turns and relights: a small copy of the eigenspace for viewer.js."""

import base64
from typing import Any

import numpy as np

from ...core.resampling import shrunk
from ...decomposition import Eigenspace
from .figure import Figure

_MOST_SIDE = 64
_MOST_EIGENIMAGES = 64
_MOST_COORDINATES = 350_000
_MOST_LIGHTS = 108


def viewer(space: Eigenspace) -> Figure:
    """Of the first object."""
    synthesizer, training = space.synthesizers[0], space.objects[0]
    k, views = min(space.k, _MOST_EIGENIMAGES), synthesizer.views
    lights, directions = np.zeros(1, int), None
    if grid := training.light_grid:
        lights = _spread(grid.directions(), _MOST_LIGHTS)
        directions = grid.directions()[lights] @ synthesizer.from_light_grid.T
    axis, rotations = synthesizer.poses.axis, training.aimed_rotations[views]
    kept = _spread(
        rotations.reshape(-1, 9) if axis is not None else rotations[:, 2],
        _MOST_COORDINATES // (k * len(lights)),
    )
    coordinates = synthesizer.coordinates[views[kept]][:, lights, :k]
    images = _shrunk(np.concatenate([space.mean[None], space.eigenimages[:k]]))
    flat, ones = images.reshape(k + 1, -1), np.ones((*coordinates.shape[:2], 1))
    weights = np.concatenate([ones, coordinates], axis=-1).reshape(-1, k + 1)
    samples = weights[:: -(-len(weights) // 50)] @ flat
    data = {
        "shape": images.shape[1:],
        "images": _bytes(flat),
        "weights": _bytes(weights.T),
        "white": float(np.percentile(samples.max(axis=1), 90)),
        "rotations": rotations[kept].round(4).tolist(),
        "axis": None if axis is None else axis.tolist(),
        "lights": None if directions is None else directions.round(4).tolist(),
        "lightsOnCamera": training.lights_on_camera,
    }
    caption = (
        f"{training.name}, from the mean and {k} eigenimages alone, blended between the training "
        "views. What is blurred here, the nearest-view search cannot see. Drag, or use the arrow "
        "keys, to turn it." + " The sliders move the light." * (grid is not None)
    )
    return Figure("viewer", "What the eigenspace draws", caption, viewer=data)


def _spread(points: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of the points, each the farthest from those before it."""
    if len(points) <= most:
        return np.arange(len(points))
    chosen, gaps = [0], np.full(len(points), np.inf)
    while len(chosen) < most:
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def _shrunk(images: np.ndarray) -> np.ndarray:
    """(n, y, x, channel), averaged over squares of pixels if they are large."""
    height, width = images.shape[1:3]
    step = min(-(-max(height, width) // _MOST_SIDE), height, width)
    return np.moveaxis(
        shrunk(np.moveaxis(images.reshape(len(images), height, width, -1), 3, 1), step), 1, 3
    )


def _bytes(rows: np.ndarray) -> dict[str, Any]:
    """Signed bytes, and each row's scale."""
    scales = np.abs(rows).max(axis=1, keepdims=True).clip(min=1e-30) / 127
    levels = np.rint(rows / scales).astype(np.int8)
    return {"base64": base64.b64encode(levels.tobytes()).decode(), "scales": scales[:, 0].tolist()}
