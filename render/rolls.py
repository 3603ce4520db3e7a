"""Rolled views as resampled copies of one finer image.

Where the lights ignore roll, rolling the camera turns the image about the principal point. One
image at twice the resolution costs a fraction of tracing every roll, and has more samples behind
each pixel.
"""

from dataclasses import dataclass

import numpy as np

from ..core import Lens, Rigid
from ..core.compiling import at, f32, fast, inline
from ..scenes import Scene
from .engine import Engine, Frames, Shots
from .intrinsics import least, most, on_stack

_LEAST_ROLLS = 6  # below this, tracing each roll is as cheap
_MOST_VALUES = 2**27  # in one direction's fine images
_MARGIN = 3  # black pixels round the object, for the filter and the interpolation
_RUN = 256  # pixels of a row that are looked up before they are added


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
            soft = np.zeros(covered.size, np.float32)
            for source, turned in ((fine.images[n], images), (covered[None, ..., None], mask)):
                _turn(
                    np.ascontiguousarray(source), box, maps[rolls], plan.taps, soft, turned[rolls]
                )
    return Frames(images, mask.reshape(-1, *frame))


def _fine_from_turned(lens: Lens, fine: Lens, roll_rad: np.ndarray) -> np.ndarray:
    """Affine maps (roll, 2, 3) from the pixels of rolled views to those of the fine image."""
    level_from_rolled = Rigid.from_rotvec_rad(roll_rad[:, None] * (0, 0, -1)).rotation
    rays = lens.rays([(0, 0), (1, 0), (0, 1)]) @ level_from_rolled.swapaxes(1, 2)
    origin, across, down = fine.project(rays).swapaxes(0, 1)
    return np.stack([across - origin, down - origin, origin], axis=2).astype(np.float32, "C")


@fast
def _turn(
    fine: np.ndarray,
    box: np.ndarray,
    maps: np.ndarray,
    taps: int,
    soft: np.ndarray,
    turned: np.ndarray,
) -> None:
    """Resample `fine` (image, y, x, channel) into `turned` (roll, image, y, x, channel).

    `maps` take a turned pixel to its place in `fine`, which is black outside `box`. So is the
    flat scratch image `soft`.
    """
    side, (height, width) = fine.shape[1], turned.shape[2:4]
    values, divisor = on_stack(1, _RUN, np.float32), f32(24 * taps * taps)
    for image in range(fine.shape[0]):
        for channel in range(fine.shape[3]):
            # A fine pixel and bilinear interpolation spread light less than the pixel's square
            # does. Weights of 1/24 on the neighbours make up the missing variance.
            for y in range(box[2], box[3] + 1):
                for x in range(box[0], box[1] + 1):
                    beside = fine[image, y, at(x - 1), channel] + fine[image, y, at(x + 1), channel]
                    beside += (
                        fine[image, y - 1, at(x), channel] + fine[image, y + 1, at(x), channel]
                    )
                    middle = f32(20) * fine[image, y, at(x), channel]
                    soft[at(y * side + x)] = (middle + beside) / divisor
            for roll in range(len(maps)):
                xx, xy, x0 = maps[roll, 0, 0], maps[roll, 0, 1], maps[roll, 0, 2]
                yx, yy, y0 = maps[roll, 1, 0], maps[roll, 1, 1], maps[roll, 1, 2]
                for row in range(height):
                    for tap in range(taps * taps):
                        dx = f32((tap % taps + 0.5) / taps - 0.5)
                        dy = f32((tap // taps + 0.5) / taps - 0.5 + row)
                        u0, v0 = x0 + xx * dx + xy * dy, y0 + yx * dx + yy * dy
                        begin, end = _inside(u0, xx, box[0], box[1], 0.0, np.float64(width))
                        begin, end = _inside(v0, yx, box[2], box[3], begin, end)
                        stop = np.int64(np.ceil(end))
                        for first in range(np.int64(np.ceil(begin)), stop, _RUN):
                            count = least(stop - first, _RUN)
                            for k in range(count):
                                u, v = u0 + xx * f32(first + k), v0 + yx * f32(first + k)
                                values[0, k] = _blend(soft, side, u, v)
                            for k in range(count):
                                turned[roll, image, row, at(first + k), channel] += values[0, k]


@inline
def _blend(image: np.ndarray, side: int, u: float, v: float) -> float:
    left, top = np.floor(u), np.floor(v)
    i = np.uint32(np.int32(top) * side + np.int32(left))
    a, b, c, d = image[i], image[at(i + 1)], image[at(i + side)], image[at(i + side + 1)]
    upper, lower = a + (u - left) * (b - a), c + (u - left) * (d - c)
    return upper + (v - top) * (lower - upper)


@inline
def _inside(
    start: float, step: float, low: int, high: int, begin: float, end: float
) -> tuple[float, float]:
    """Narrow begin..end to where start + step * t is between `low` and `high`."""
    step = step if abs(step) > 1e-6 else 1e-6
    a, b = (low - start) / step, (high - start) / step
    return least(most(begin, least(a, b)), end), most(least(end, most(a, b)), begin)
