"""The sums of evidence for one pose, kept apart for eight sectors round the silhouette's middle.

An object is hidden from one side, so the best four sectors in a row show whether it is there.
"""

from typing import NamedTuple

import numpy as np

from ...core.compiling import f32, inline
from ..outlines import N_INNER, N_OUTLINE, N_SURFACE

SECTORS = 8
# Each group starts with the weight by which the others are divided. First, along the outline:
(OUTLINE, EDGE, AGREEMENT, EDGE_BESIDE, FALL, LEAK, CLEAN, INSIDE, FAR_OUTSIDE, CONTRAST, CROSSING,
 PAINT_FALL, PAINT_LEAK, NO_EDGE) = range(14)  # fmt: skip
OUTLINE_DEPTH, BEHIND, LEVEL = range(14, 17)
# The same where it bends, and where the object's colours are on its inner side.
RARE, RARE_EDGE, RARE_AGREEMENT, RARE_CLEAN, RARE_LEAK = range(17, 22)
SHOWN, SHOWN_EDGE, SHOWN_AGREEMENT, SHOWN_CONTRAST, SHOWN_SPILL = range(22, 27)
INNER, INNER_EDGE, INNER_AGREEMENT, INNER_BESIDE = range(27, 31)
INNER_SHOWN, INNER_SHOWN_EDGE, INNER_SHOWN_AGREEMENT = range(31, 34)
SURFACE, FITS, SAME_HUE, SAME_LIGHT, OWN, PAINT, PAINT_HUE = range(34, 41)
HAS_DEPTH, AT_DEPTH, NEAR_DEPTH, SEEN_THROUGH, COVERED = range(41, 46)
SMOOTH, MARKED = range(46, 48)
# Between neighbouring surface points: what is left over, then products of seen and predicted.
(PAIRS, UNEXPLAINED, HUE_UNEXPLAINED, SEEN_SEEN, SEEN_LIT, LIT_LIT, SEEN_OPEN, OPEN_OPEN,
 SEEN_ALBEDO, ALBEDO_ALBEDO, HUE_HUE, HUE_MODEL, MODEL_MODEL, BEND, BEND_CHANGE,
 CHANGE) = range(48, 64)  # fmt: skip
IN_VIEW = 64  # SURFACE, with what depth shows to be covered
N_TALLIES = 65
# What is known of a pose as a whole: from the fits of light and of relief, then its size and shape.
EXPLAINED, DIRECTED, EXPOSURE, CAST, PALER, BACKLIT = range(6)
BEYOND_PLANE, BEYOND_QUADRIC = range(6, 8)
IN_FRAME, PIXELS, FILLING, OUTLINE_LENGTH, RARE_LENGTH = range(8, 13)
N_FACTS = 13


class Detail(NamedTuple):
    """How many of an aspect's points are looked at."""

    outline: int
    inner: int
    surface: int


QUICK, FULL = Detail(40, 20, 64), Detail(N_OUTLINE, N_INNER, N_SURFACE)


class Sight(NamedTuple):
    """One pose, as one level of the evidence shows it."""

    pose: tuple  # from `numbers_of`
    frame: tuple  # from `frame_of`
    middle: tuple  # the silhouette's centroid, in that level's pixels
    span: float  # the silhouette's, in radii
    radius: float  # the model's, in the unit of the depth
    tolerance: float  # of depth, in radii


@inline
def sector(sight: Sight, x: float, y: float) -> int:
    x, y = x - sight.middle[0], y - sight.middle[1]
    return 4 * (y < 0) + 2 * (x * y < 0) + ((abs(y) > abs(x)) != (x * y < 0))


@inline
def beyond_noise(gap: float) -> float:
    """From 0 to 1: how surely a gap in depth, in tolerances, is another surface."""
    return gap**4 / (f32(81) + gap**4)


@inline
def saturated(value: float) -> float:
    return value / np.sqrt(f32(1) + value * value)
