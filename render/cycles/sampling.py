"""Which frames Cycles traces for one image, and how they make its pixels.

Cycles' own four samples are the pixel's centre and three at random. The middles of the pixel's
sides give less error, and each serves two pixels, so they take half the rays. They form a lattice,
which a camera with slanted axes sees at its pixels' centres. Of several such cameras, each view
takes the one that frames the object with the fewest rays to spare.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core import Lens
from .camera import Window, corners, outline, whole_frame, window_round

SHARED_SAMPLES = range(2, 5)  # the counts for which the sides' middles are no slower, and better
_FRAME_RAYS = 2000  # take as long as starting a frame does
_LEFT, _TOP = (-0.5, 0), (0, -0.5)  # from a pixel's centre
# A point, and the steps in the image from one of a frame's pixels to the next, across and down.
# The first two are needed together. Any other has the middles of all the sides.
_LATTICES = [
    (_LEFT, (1, 0), (0, 1)),
    (_TOP, (1, 0), (0, 1)),
    (_LEFT, (0.5, 0.5), (-0.5, 0.5)),
    (_LEFT, (1, 0), (0.5, 0.5)),
    (_LEFT, (1, 0), (-0.5, 0.5)),
    (_LEFT, (0.5, 0.5), (0, 1)),
    (_LEFT, (0.5, -0.5), (0, 1)),
]
_AXES = np.array([(1.0, 0), (0, 1), (1, 1), (1, -1)])  # across the sides of those frames


class Frame(NamedTuple):
    """What Blender's camera is set to."""

    lens: Lens
    window: Window
    camera_from_unit: np.ndarray


class WholePixels:
    """One frame, with Cycles' own samples."""

    def __init__(self, lens: Lens, camera_from_unit: np.ndarray, points: np.ndarray | None) -> None:
        self.window = window_round(outline(lens, camera_from_unit, points), lens)
        self.frames = [Frame(lens, self.window, camera_from_unit)]

    def pixels(self, traced: Sequence[np.ndarray]) -> np.ndarray:
        return traced[0]


class SharedSides:
    """One slanted frame, or two upright ones, to be traced at their pixels' centres only."""

    def __init__(self, lens: Lens, camera_from_unit: np.ndarray, points: np.ndarray | None) -> None:
        places = outline(lens, camera_from_unit, points)
        self.window = window_round(places, lens)
        lattices, maps = _lattices(lens)
        along = _AXES @ places
        hull = places[:, np.r_[along.argmin(axis=1), along.argmax(axis=1)]]
        ends, limits = (
            np.sort(maps[..., :2] @ each + maps[..., 2:])[..., [0, -1]]  # (lattice, axis, 2)
            for each in (hull, corners(self.window))
        )
        ends = ends.clip(limits[..., :1], limits[..., 1:])
        costs = _FRAME_RAYS + (np.diff(ends) + 1).prod(axis=(1, 2))
        slanted = 2 + int(costs[2:].argmin())
        chosen = [slanted] if costs[slanted] < costs[:2].sum() else [0, 1]
        self._maps, self.frames = maps[chosen], []
        for n in chosen:
            own, from_camera = lattices[n]
            pose = from_camera @ camera_from_unit
            self.frames.append(Frame(own, window_round(ends[n], own), pose))

    def pixels(self, traced: Sequence[np.ndarray]) -> np.ndarray:
        """The window's pixels (y, x, channel), from those of `frames`."""
        rows, columns = self.window
        y, x = np.ogrid[rows.start : rows.stop + 1, columns.start : columns.stop + 1]
        left, top = (
            _look_up(self._maps[n], self.frames[n].window, traced[n], x + dx, y + dy)
            for n, (dx, dy) in ((0, _LEFT), (-1, _TOP))
        )
        return ((left[:-1, :-1] + left[:-1, 1:]) + (top[:-1, :-1] + top[1:, :-1])) / 4


def _look_up(
    from_image: np.ndarray, window: Window, traced: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """What was traced at the image's places (x, y). It is black outside the window."""
    height, width, channels = traced.shape
    padded = np.zeros((height + 2, width + 2, channels), traced.dtype)
    padded[1:-1, 1:-1] = traced
    # Both terms are whole numbers, exactly: the maps hold only halves.
    column, row = (
        (a * (x - x[0, 0])).astype(np.int32)
        + (a * x[0, 0] + b * y + c + 1 - side.start).astype(np.int32)
        for (a, b, c), side in zip(from_image, window[::-1], strict=True)
    )
    flat = row.clip(0, height + 1) * (width + 2) + column.clip(0, width + 1)
    return padded.reshape(-1, channels).take(flat, axis=0)


@lru_cache(maxsize=2)
def _lattices(lens: Lens) -> tuple[list[tuple[Lens, np.ndarray]], np.ndarray]:
    """For each of `_LATTICES`, a lens with a pixel for each of its points in the image, and the
    matrix (4, 4) to that lens's axes; then the affine maps (n, 2, 3) to those lenses' pixels.
    """
    cameras, maps, image = [], [], corners(whole_frame(lens))
    for origin, *steps in _LATTICES:
        turn = np.linalg.inv(np.transpose(steps))
        reach = turn @ (image.T - origin).T
        first, last = np.floor(reach.min(axis=1)), np.ceil(reach.max(axis=1))
        shift = -turn @ origin - first
        # Blender keeps the directions of a camera's axes, at any angle, but not their lengths.
        axes = np.linalg.solve(lens.K[:2, :2], np.transpose(steps))
        lengths, camera_from_own = np.linalg.norm(axes, axis=0), np.eye(4)
        camera_from_own[:2, :2] = axes / lengths
        (width, height), (cx, cy) = (last - first + 1).tolist(), turn @ (lens.cx, lens.cy) + shift
        own = Lens(
            int(width), int(height), 1 / lengths[0], 1 / lengths[1], cx, cy, lens.orthographic
        )
        cameras.append((own, np.linalg.inv(camera_from_own)))
        maps.append(np.column_stack([turn, shift]))
    return cameras, np.array(maps)
