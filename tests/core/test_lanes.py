import numpy as np
import pytest
from numba import njit

from eigenpose.core import lanes
from eigenpose.core.lanes import LANES, RUN, TILE, add_outer, load, maximum, root, store


def test_lanes_compute_as_numpy_does():
    @njit
    def loop(a, b, out):
        for i in range(0, len(a), LANES):
            x, y = load(a, i), load(b, i)
            store(out, i, root(maximum(x, 0)) * 2 + (1 - y) / (y * y + 0.5))
        return lanes.total(load(a, 0)), lanes.any_set(lanes.spread(0)), lanes.any_set(load(b, 0))

    a, b, out = np.random.default_rng(0).standard_normal((3, 3 * RUN), np.float32)
    b[:RUN] = 0
    b[1] = np.nan
    first, zeros, nan = loop(a, b, out)
    expected = np.sqrt(a.clip(min=0)) * 2 + (1 - b) / (b * b + 0.5)
    np.testing.assert_allclose(out, expected, atol=1e-6)
    assert (first, zeros, nan) == (pytest.approx(a[:LANES].sum(), abs=1e-5), False, True)


def test_a_tile_gathers_a_matrix_product():
    @njit
    def multiply(a, b, out):
        for j in range(0, RUN, LANES):
            tile = lanes.zero_tile()
            for k in range(len(b)):
                tile = add_outer(tile, a, k, len(b), load(b, k * RUN + j))
            for i in range(TILE):
                store(out, i * RUN + j, tile[i])

    rng = np.random.default_rng(0)
    a, b, out = rng.random((TILE, 5), np.float32), rng.random((5, 11)), lanes.aligned(TILE, RUN)
    multiply(a, lanes.padded(b), out)
    np.testing.assert_allclose(out, np.pad(a @ b, [(0, 0), (0, 5)]), rtol=1e-5)
    assert out.ctypes.data % 64 == 0
