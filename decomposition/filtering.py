"""Separable filters as two banded matrix products, for the loops that resample and blur views."""

import math

import numpy as np

from ..core.compiling import inline, subroutine
from ..core.lanes import LANES, TILE, add_outer, any_set, load, maximum, spread, store, zero_tile

# Along one axis: the input position of output 0, the step between outputs, and the filter's radius.
Band = tuple[float, float, float]
_RAMP = np.arange(LANES, dtype=np.float32)


@inline
def _inputs(band: Band, first: int, count: int, low: int, high: int) -> tuple[int, int]:
    """The range of inputs, from `low` up to `high`, that `count` outputs from `first` draw on."""
    origin, step, radius = band
    start = math.ceil(origin + first * step - radius)
    stop = math.floor(origin + (first + count - 1) * step + radius) + 1
    return start if start > low else low, stop if stop < high else high


@subroutine
def fill_tents(band: Band, weights: np.ndarray) -> None:
    """Write tent filters into `weights` (inputs, outputs), wherever `apply_filters` reads them."""
    origin, step, radius = band
    n_inputs, n_outputs = weights.shape
    for j in range(0, n_outputs, LANES):
        start, stop = _inputs(band, j, LANES, -(2**62), 2**62)
        middles, area = load(_RAMP, 0) * step + (origin + j * step - start), spread(0)
        for k in range(start, stop):
            area = area + maximum(radius - maximum(middles - (k - start), (k - start) - middles), 0)
        for k in range(start if start > 0 else 0, stop if stop < n_inputs else n_inputs):
            tent = maximum(radius - maximum(middles - (k - start), (k - start) - middles), 0)
            store(weights, k * n_outputs + j, tent / area)


@subroutine
def apply_filters(
    picture: np.ndarray,
    across: np.ndarray,
    across_band: Band,
    down: np.ndarray,
    down_band: Band,
    halfway: np.ndarray,
    result: np.ndarray,
) -> None:
    """`result = down.T @ picture @ across`, through `halfway = picture @ across`.

    The result is square, with a multiple of `RUN` pixels a side, and may be the picture itself.
    The picture has at least `TILE` rows and `RUN` pixels.
    """
    (height, width), side = picture.shape, len(result)
    top, bottom = _inputs(down_band, 0, side, 0, height)
    first, end = top * width, bottom * width  # black rows at either end are passed over
    while first + LANES <= end and not any_set(load(picture, first)):
        first += LANES
    while first + LANES <= end and not any_set(load(picture, end - LANES)):
        end -= LANES
    top, bottom = first // width, (end + width - 1) // width
    for j in range(0, side, LANES):
        start, stop = _inputs(across_band, j, LANES, 0, width)
        for row in range(top, bottom, TILE):
            y, tile = row if row + TILE <= height else height - TILE, zero_tile()
            for x in range(start, stop):
                tile = add_outer(tile, picture, y * width + x, width, load(across, x * side + j))
            for i in range(TILE):
                store(halfway, (y + i) * side + j, tile[i])
    for row in range(0, side, TILE):
        start, stop = _inputs(down_band, row, TILE, top, bottom)
        for j in range(0, side, LANES):
            tile = zero_tile()
            for y in range(start, stop):
                tile = add_outer(tile, down, y * side + row, 1, load(halfway, y * side + j))
            for i in range(TILE):
                store(result, (row + i) * side + j, tile[i])
