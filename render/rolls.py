"""Rolled views as resampled copies of one finer image.

Where the lights ignore roll, rolling the camera turns the image about the principal point. One
image at twice the resolution costs a fraction of tracing every roll, and has more samples behind
each pixel.
"""

from dataclasses import dataclass

import numpy as np

from ..core import Lens
from ..core.compiling import at, f32, fast
from ..scenes import Scene
from .engine import Engine, Frames, Shots

_LEAST_ROLLS = 6  # below this, tracing each roll is as cheap
_MOST_VALUES = 2**27  # in one direction's fine images
_MARGIN = 3  # black pixels round the object, for the filter and the interpolation


@dataclass(frozen=True)
class RollPlan:
    fine: Lens
    samples: int
    taps: int  # look-ups a side per pixel; more follow the pixel's square more closely


def plan_rolls(scene: Scene) -> RollPlan | None:
    """How to render the scene's rolls by resampling, or None where each must be traced."""
    if scene.grid.n_rolls < _LEAST_ROLLS or not scene.lighting.ignores_roll or scene.samples == 1:
        return None
    if scene.lens.distortion:  # a roll is then no rotation of the image
        return None
    lens, taps = scene.lens, 1 if scene.samples <= 8 else 2
    focal = 2 * taps * max(lens.fx, lens.fy)
    sphere = scene.model.radius if lens.orthographic else (scene.camera.distance**2 - 1) ** -0.5
    side = 2 * (int(np.ceil(focal * sphere)) + _MARGIN)
    if side**2 > scene.grid.n_rolls * lens.width * lens.height:
        return None  # a long lens that sees only part of the object
    if side**2 * len(scene.lighting) * (3 if scene.color else 1) > _MOST_VALUES:
        return None
    fine = Lens.centered(side, side, focal, lens.orthographic)
    return RollPlan(fine, -(-scene.samples // taps**2), taps)


def shoot_rolls(engine: Engine, scene: Scene, plan: RollPlan, views: slice) -> Frames:
    """The frames of a run of views, from one fine shot of each direction among them."""
    n_rolls, lens = scene.grid.n_rolls, scene.lens
    first = views.start // n_rolls * n_rolls
    level = scene.camera_from_object[first : views.stop : n_rolls]
    lights = scene.lighting.in_object_frame(level[:, :3, :3])
    fine = engine.shoot(Shots(plan.fine, level, lights, plan.samples))
    maps = _fine_from_turned(lens, plan.fine, scene.grid.roll_rad[views])

    frame = lens.height, lens.width
    images = np.zeros((len(maps), fine.images.shape[1], *frame, fine.images.shape[-1]), np.float32)
    mask = np.zeros((len(maps), 1, *frame, 1), np.float32)
    for n, covered in enumerate(fine.mask):
        start = first + n * n_rolls - views.start
        rolls = slice(max(start, 0), start + n_rolls)
        rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
        if len(rows):
            box = [columns[0] - 2, columns[-1] + 2, rows[0] - 2, rows[-1] + 2]
            box = np.clip(box, 1, plan.fine.width - 2)
            for source, turned in ((fine.images[n], images), (covered[None, ..., None], mask)):
                _turn(np.ascontiguousarray(source), box, maps[rolls], plan.taps, turned[rolls])
    return Frames(images, mask.reshape(-1, *frame))


def _fine_from_turned(lens: Lens, fine: Lens, roll_rad: np.ndarray) -> np.ndarray:
    """Affine maps (roll, 2, 3) from the pixels of rolled views to those of the fine image."""
    cos, sin = fine.fx * np.cos(roll_rad), fine.fx * np.sin(roll_rad)
    turns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) / (lens.fx, lens.fy)
    origins = fine.cx - (turns * (lens.cx, lens.cy)).sum(axis=2, keepdims=True)
    return np.ascontiguousarray(np.concatenate([turns, origins], axis=2), np.float32)


@fast
def _turn(
    fine: np.ndarray, box: np.ndarray, maps: np.ndarray, taps: int, turned: np.ndarray
) -> None:
    """Resample `fine` (image, y, x, channel) into `turned` (roll, image, y, x, channel).

    `maps` take a turned pixel to its place in `fine`, which is black outside `box`.
    """
    side, (height, width) = fine.shape[1], turned.shape[2:4]
    soft, values = np.zeros(side * side, np.float32), np.empty(width, np.float32)
    for image in range(fine.shape[0]):
        for channel in range(fine.shape[3]):
            # A fine pixel and bilinear interpolation spread light less than the pixel's square
            # does. Weights of 1/24 on the neighbours make up the missing variance.
            plane = fine[image, :, :, channel]
            for y in range(box[2], box[3] + 1):
                for x in range(box[0], box[1] + 1):
                    beside = plane[y, x - 1] + plane[y, x + 1] + plane[y - 1, x] + plane[y + 1, x]
                    soft[at(y * side + x)] = (f32(20) * plane[y, x] + beside) / f32(24 * taps**2)
            for roll in range(len(maps)):
                xx, xy, x0 = maps[roll, 0, 0], maps[roll, 0, 1], maps[roll, 0, 2]
                yx, yy, y0 = maps[roll, 1, 0], maps[roll, 1, 1], maps[roll, 1, 2]
                for row in range(height):
                    for tap in range(taps * taps):
                        dx = f32((tap % taps + 0.5) / taps - 0.5)
                        dy = f32((tap // taps + 0.5) / taps - 0.5 + row)
                        u0, v0 = x0 + xx * dx + xy * dy, y0 + yx * dx + yy * dy
                        begin, end = _inside(u0, xx, box[0], box[1], 0.0, float(width))
                        begin, end = _inside(v0, yx, box[2], box[3], begin, end)
                        first, count = int(np.ceil(begin)), int(np.ceil(end) - np.ceil(begin))
                        for k in range(count):
                            u, v = u0 + xx * f32(first + k), v0 + yx * f32(first + k)
                            left, top = np.floor(u), np.floor(v)
                            i = np.uint32(np.int32(top) * side + np.int32(left))
                            a, b = soft[i], soft[at(i + 1)]
                            c, d = soft[at(i + side)], soft[at(i + side + 1)]
                            upper, lower = a + (u - left) * (b - a), c + (u - left) * (d - c)
                            values[k] = upper + (v - top) * (lower - upper)
                        for k in range(count):
                            turned[roll, image, row, at(first + k), channel] += values[k]


@fast
def _inside(
    start: float, step: float, low: int, high: int, begin: float, end: float
) -> tuple[float, float]:
    """Narrow begin..end to where start + step * t is between `low` and `high`."""
    step = step if abs(step) > 1e-6 else 1e-6
    a, b = (low - start) / step, (high - start) / step
    return min(max(begin, min(a, b)), end), max(min(end, max(a, b)), begin)
