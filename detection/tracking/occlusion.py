"""The pixels that tracked objects hide of those behind them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...alignment.aspects import COUNT, STEP, Aspects, nearest_aspect
from ...core import Lens, Rigid
from ...core.compiling import fast

_SPARE_PIXELS = 2  # for the occluder's own edge


class Occluder(NamedTuple):
    """An object's near surface as a grid of points, in the camera's frame and the model's unit."""

    points: np.ndarray  # (n, 3)
    spacing: float

    @classmethod
    def of(cls, aspects: Aspects, camera_from_unit: Rigid, radius: float) -> "Occluder":
        view = nearest_aspect(aspects.nearest, camera_from_unit.as_matrix())
        points = camera_from_unit @ aspects.surface[view, : int(aspects.sizes[view, COUNT]), :3]
        return cls(radius * points[points[:, 2] > 0.05], radius * float(aspects.sizes[view, STEP]))


def hidden_by(occluders: Sequence[Occluder], lens: Lens, distance: float) -> np.ndarray | None:
    """The pixels (y, x) where an occluder is nearer than `distance`."""
    if not occluders:
        return None
    hidden = np.zeros(lens.shape, bool)
    for points, spacing in occluders:
        points = points[points[:, 2] < distance]
        reaches = 0.6 * spacing * lens.fx / points[:, 2] + _SPARE_PIXELS
        _fill_squares(hidden, lens.project(points) + 0.5, reaches)
    return hidden


@fast
def _fill_squares(image: np.ndarray, middles: np.ndarray, reaches: np.ndarray) -> None:
    for k in range(len(reaches)):
        x, y, reach = middles[k, 0], middles[k, 1], reaches[k]
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, image.shape[0])):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, image.shape[1])):
                image[row, column] = True
