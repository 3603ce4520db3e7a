"""A map's bright patches as a few wide lights, whose highlights take their true shape.

A blurred map has round reflections. That does for a sky, but not for a window seen in a rough
metal at a grazing angle.
"""

from typing import NamedTuple

import numpy as np

from ....core.color import LUMINANCE
from .lighting import ROWS, Lights, texels, tour
from .tuning import TUNING

_ROUNDS = 4  # of k-means


class Highlights(NamedTuple):
    lights: Lights
    widths_rad: np.ndarray  # (n,): the standard deviation of each, along one axis
    rest: np.ndarray  # the map without them


def find_highlights(radiance: np.ndarray) -> Highlights:
    directions, areas = texels(ROWS)
    brightness = radiance @ LUMINANCE
    most = TUNING.highlight_contrast * np.average(brightness, weights=areas)
    rest = radiance * np.minimum(most / np.maximum(brightness, 1e-30), 1)[..., None]
    bright = tour()[brightness.ravel()[tour()] > most * (1 + 1e-6)]
    if not len(bright):
        return Highlights(Lights(np.zeros((0, 3)), np.zeros((0, 3))), np.zeros(0), rest)
    towards = directions.reshape(-1, 3)[bright]
    power = ((radiance - rest) * areas[..., None]).reshape(-1, 3)[bright]
    weights = power @ LUMINANCE
    # Equal stretches of the tour to begin with, of which some straddle two patches.
    groups = ((weights.cumsum() - weights / 2) / weights.sum() * TUNING.n_highlights).astype(int)
    columns = np.vstack([weights, power.T, towards.T * weights])
    for _ in range(_ROUNDS):
        means = _sums(groups, columns[4:])
        groups = (towards @ (means / np.linalg.norm(means, axis=0))).argmax(axis=1)
    sums = _sums(groups, columns)
    length = np.linalg.norm(sums[4:], axis=0)
    widths = np.sqrt((1 - length / sums[0]).clip(0) + (np.pi / ROWS) ** 2 / 4)  # and a texel's own
    return Highlights(Lights((sums[4:] / length).T, sums[1:4].T), widths, rest)


def _sums(groups: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each column's sum over each group that has a member."""
    return np.array([np.bincount(groups, each) for each in columns])[:, np.bincount(groups) > 0]
