"""Looking straight at an object that a camera sees off its axis."""

from typing import NamedTuple

import numpy as np

from ...core import Lens
from ..normalize import REACH, placements, reframe
from .turning import facing

_SLIGHT_RAD = np.radians(4)  # a slant that distorts the picture by under 1 %
_SIDE = 160
_MARGIN = 1.5  # room for the parts that a normalised frame would cut


class Sight(NamedTuple):
    """A view, as a camera turned towards the silhouette's centroid would see it."""

    images: np.ndarray  # (pictures, y, x)
    mask: np.ndarray  # (y, x)
    place: np.ndarray  # (3,) the silhouette's centroid and RMS radius in these pixels
    sight_from_camera: np.ndarray  # (3, 3)
    span: float  # the RMS radius over the focal length; NaN without a lens
    lens: Lens | None  # the camera's own, if it is known and has perspective


def look_at(images: np.ndarray, mask: np.ndarray, lens: Lens | None) -> Sight:
    """Undo the stretch and keystone of a slanted line of sight, where they matter."""
    place = placements(mask[None])[0]
    if lens is None or lens.orthographic or place[2] == 0:
        return Sight(images, mask, place, np.eye(3), np.nan, None)
    ray = ray_through(lens, place)
    turn, span = facing(ray), place[2] / np.sqrt(lens.fx * lens.fy)
    if turn[2, 2] > np.cos(_SLIGHT_RAD) and abs(lens.fx / lens.fy - 1) < 0.005:
        return Sight(images, mask, place, turn, span, lens)
    # First to a window of fixed size, which filters a large photograph properly.
    window = place * (1, 1, _MARGIN)
    small = [reframe(each[None], window[None], _SIDE)[0] for each in (mask[None], images)]
    step, middle = 2 * REACH * window[2] / _SIDE, (_SIDE - 1) / 2
    window_from_photo = np.diag([1 / step, 1 / step, 1])
    window_from_photo[:2, 2] = middle - place[:2] / step
    focal = np.sqrt(lens.fx * lens.fy) / step * np.linalg.norm(ray) ** 1.5
    straight = Lens(_SIDE, _SIDE, focal, focal, middle, middle)
    homography = window_from_photo @ lens.K @ turn.T @ np.linalg.inv(straight.K)
    warped = _warp(np.concatenate(small), homography)
    place = placements(warped[:1])[0]
    turn = facing(ray_through(straight, place)) @ turn
    return Sight(warped[1:], warped[0], place, turn, place[2] / focal, lens)


def ray_through(lens: Lens, pixel: np.ndarray) -> np.ndarray:
    """The point at z = 1 that lands on `pixel`."""
    return np.array([(pixel[0] - lens.cx) / lens.fx, (pixel[1] - lens.cy) / lens.fy, 1.0])


def _warp(pictures: np.ndarray, source_from_target: np.ndarray) -> np.ndarray:
    from PIL import Image

    shift = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # Pillow's pixel centres are at halves
    matrix = shift @ source_from_target @ np.linalg.inv(shift)
    how = Image.Transform.PERSPECTIVE, (matrix / matrix[2, 2]).ravel()[:8].tolist()
    size, bilinear = (_SIDE, _SIDE), Image.Resampling.BILINEAR
    return np.array([Image.fromarray(p).transform(size, *how, bilinear) for p in pictures])
