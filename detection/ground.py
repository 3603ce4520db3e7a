"""The plane that most of a depth image lies on, and how noisy the depth is."""

from typing import NamedTuple

import numpy as np

from ..alignment.palette import NO_DEPTH, OFF_PLANE, ON_PLANE
from ..core import Lens
from .resting import Plane

_SAMPLES, _TRIALS = 2000, 200
_LEAST_SHARE = 0.15  # of the measured pixels, for a plane to count
_LEAST_NOISE = 0.001  # of the distance: a plane is never flatter than this


class Ground(NamedTuple):
    heights: np.ndarray  # (y, x) uint32: the palette's class of each pixel
    noise: float  # the depth's standard deviation at a distance of 1; it grows with the square
    plane: Plane | None = None


def find_ground(depth: np.ndarray, lens: Lens) -> Ground:
    """Stereo cameras err evenly in inverse depth, in which a plane is linear across the image."""
    known = depth > 0
    heights = np.where(known, OFF_PLANE, NO_DEPTH).astype(np.uint32)
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=known)
    left, middle, right = inverse[::4, :-8], inverse[::4, 4:-4], inverse[::4, 8:]
    bends = np.abs(left - 2 * middle + right)[(left > 0) & (middle > 0) & (right > 0)]
    if len(bends) < 100:
        return Ground(heights, 0.0)
    noise = 1.1 * float(np.quantile(bends, 0.6)) / 6**0.5
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(rng.choice(np.flatnonzero(known), _SAMPLES), lens.width)
    places, values = np.column_stack([columns, rows, np.ones(_SAMPLES)]), inverse[rows, columns]
    tolerance = 2.5 * np.hypot(noise, _LEAST_NOISE * np.median(values))
    triples = rng.integers(_SAMPLES, size=(_TRIALS, 3))
    planes = (np.linalg.pinv(places[triples]) @ values[triples, None])[..., 0]
    plane = planes[(np.abs(planes @ places.T - values) < tolerance).sum(axis=1).argmax()]
    for _ in range(2):
        on = np.abs(places @ plane - values) < tolerance
        plane = np.linalg.lstsq(places[on], values[on], rcond=None)[0]
    if np.mean(np.abs(places @ plane - values) < tolerance) > _LEAST_SHARE:
        across, down = (
            np.float32(plane[k]) * np.arange(n, dtype=np.float32)
            for k, n in enumerate(lens.shape[::-1])
        )
        above = np.where(known, inverse - across - down[:, None] - np.float32(plane[2]), 0)
        # Speckle is far less often high in three neighbours than in one.
        above[1:-1, 1:-1] = (
            above[1:-1, :-2]
            + above[1:-1, 2:]
            + above[:-2, 1:-1]
            + above[2:, 1:-1]
            + 2 * above[1:-1, 1:-1]
        ) / 6
        heights[known & (above < tolerance)] = ON_PLANE
        # A point is its pixel's ray over its inverse depth, so `plane @ K @ point` is 1.
        down = plane @ lens.K
        distance = 1 / float(np.linalg.norm(down))
        return Ground(heights, noise, Plane(-down * distance, -distance))
    return Ground(heights, noise)
