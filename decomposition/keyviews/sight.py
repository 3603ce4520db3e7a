"""Looking straight at an object that a camera sees off its axis."""

from typing import NamedTuple

import numpy as np

from ...core import Lens
from ...core.resampling import sampled
from ...scenes.rotations import facing
from ..normalize import REACH, placements, reframe

_SLIGHT_RAD = np.radians(4)  # a slant that distorts the picture by under 1 %
_SIDE = 160
_MARGIN = 1.5  # room for the parts that a normalised frame would cut
_GRID_STEP = 4
_GRID = (_SIDE // _GRID_STEP + 1,) * 2
_BETWEEN = np.maximum(1 - abs(np.arange(_SIDE)[:, None] / _GRID_STEP - np.arange(_GRID[0])), 0)


class Sight(NamedTuple):
    """A view, as a camera turned towards the silhouette's centroid would see it."""

    images: np.ndarray  # (pictures, y, x)
    mask: np.ndarray  # (y, x)
    place: np.ndarray  # (3,) the silhouette's centroid and RMS radius in these pixels
    sight_from_camera: np.ndarray  # (3, 3)
    span: float  # the RMS radius over the focal length; NaN without a lens
    lens: Lens | None  # the camera's own, if it is known and has perspective
    colors: np.ndarray | None = None  # (3, y, x) red, green and blue, where hue counts


def inscribed_disc(shape: tuple[int, ...]) -> np.ndarray:
    """The part (y, x) of a whole frame that stays in view however the camera rolls."""
    y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in shape[:2])
    return np.clip(min(shape[:2]) / 2 - np.hypot(y[:, None], x), 0, 1)


def aims(places: np.ndarray, lens: Lens | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For silhouettes (n, 3): `sight_from_camera`, `span`, and which `look_at` has to warp."""
    n, seen = len(places), places[:, 2] > 0
    if lens is None or lens.orthographic:
        return np.tile(np.eye(3), (n, 1, 1)), np.full(n, np.nan), np.zeros(n, bool)
    turns = facing(lens.rays(places[:, :2]))
    spans = places[:, 2] / np.sqrt(lens.fx * lens.fy)
    turns[~seen], spans[~seen] = np.eye(3), np.nan
    plain = not lens.distortion and abs(lens.fx / lens.fy - 1) < 0.005
    return turns, spans, seen & (turns[:, 2, 2] <= np.cos(_SLIGHT_RAD)) if plain else seen


def look_at(
    images: np.ndarray, mask: np.ndarray, lens: Lens | None, colors: np.ndarray | None = None
) -> Sight:
    """Undo distortion, and the keystone of a slanted line of sight, if not slight."""
    place = placements(mask[None])[0]
    colors = None if colors is None else np.ascontiguousarray(colors)
    (turn,), (span,), (slanted,) = aims(place[None], lens)
    if lens is None or np.isnan(span):
        return Sight(images, mask, place, turn, span, None, colors)
    if not slanted:
        return Sight(images, mask, place, turn, span, lens, colors)
    # First to a window of fixed size, which filters a large photograph properly.
    window, stacks = (
        place * (1, 1, _MARGIN),
        [mask[None], images, *([] if colors is None else [colors])],
    )
    small = np.concatenate([reframe(each[None], window[None], _SIDE)[0] for each in stacks])
    step, middle = 2 * REACH * window[2] / _SIDE, (_SIDE - 1) / 2
    straight = Lens.centered(_SIDE, _SIDE, place[2] / span / step / turn[2, 2] ** 1.5)
    # The warp is smooth, so it is computed on a coarse grid, whose last line is past the window.
    rays = straight.rays(_GRID_STEP * np.moveaxis(np.indices(_GRID)[::-1], 0, -1)) @ turn
    rays[..., 2] = np.maximum(rays[..., 2], 1e-3)
    sources = np.moveaxis((lens.project(rays) - place[:2]) / step + middle, -1, 0)
    warped = sampled(small, np.moveaxis(_BETWEEN @ sources @ _BETWEEN.T, 0, -1))
    place, end = placements(warped[:1])[0], 1 + len(images)
    turn, colors = facing(straight.rays(place[:2])) @ turn, None if colors is None else warped[end:]
    return Sight(warped[1:end], warped[0], place, turn, place[2] / straight.fx, lens, colors)
