"""A nearly orthonormal basis on the disc inside an image, in which a turn is a change of phase."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

_MAX_FREQUENCY = 32
_RING_SPACING = 2.0  # in pixels; closer splines would beat with the raster
_TAPS = 2  # tents that reach each pixel


class PolarBasis:
    """Orthonormalised linear splines in the radius, times exp(i m angle) for m from 0 up."""

    def __init__(self, height: int, width: int) -> None:
        y, x = np.divmod(np.arange(height * width), width)
        places = x - (width - 1) / 2 + 1j * (y - (height - 1) / 2)
        # Rings are counted from the rim, so that leaving out the innermost changes no other.
        n_rings = int(np.ceil((min(height, width) / 2 + 1) / _RING_SPACING))
        depths = n_rings - np.abs(places) / _RING_SPACING
        order = np.argsort(depths, kind="stable")
        self._pixels = order[depths[order] >= 0]
        ring = np.minimum(depths[self._pixels].astype(int), n_rings - 1)
        self._rings = [slice(*ends) for ends in pairwise(np.searchsorted(ring, range(n_rings + 1)))]
        splines = 1 - np.abs((depths[self._pixels] - ring)[:, None] - np.arange(_TAPS))
        n_splines = n_rings + _TAPS - 1
        overlaps = 1e-4 * np.eye(n_splines)
        for j, span in enumerate(self._rings):
            overlaps[j : j + _TAPS, j : j + _TAPS] += splines[span].T @ splines[span]
        self._whitening = np.linalg.inv(np.linalg.cholesky(overlaps)).astype(np.float32)
        frequencies = np.arange(_MAX_FREQUENCY + 1)
        phases = np.outer(np.angle(places[self._pixels]), frequencies).astype(np.float32)
        waves = np.stack([np.cos(phases), np.sin(phases)], axis=-1).reshape(len(phases), 1, -1)
        self._table = (splines.astype(np.float32)[..., None] * waves).reshape(len(phases), -1)
        # A small circle has too few pixels for the high frequencies.
        radii = _RING_SPACING * (n_rings - np.arange(n_splines)[:, None])
        self._resolved = frequencies <= 2 * radii + 1
        self.frequencies = np.nonzero(self._resolved)[1]  # of each coefficient

    def analyze(self, rows: np.ndarray) -> np.ndarray:
        """The complex coefficients (image, coefficient) of flattened float32 images."""
        values, (n_splines, n_frequencies) = rows.take(self._pixels, axis=1), self._resolved.shape
        sums = np.zeros((len(rows), n_splines, 2 * n_frequencies), np.float32)
        for j, span in enumerate(self._rings):
            sums[:, j : j + _TAPS] += (values[:, span] @ self._table[span]).reshape(
                len(rows), _TAPS, -1
            )
        spectra = (self._whitening @ sums).view(np.complex64).reshape(len(rows), -1)
        return spectra.compress(self._resolved.ravel(), axis=1)


polar_basis = lru_cache(maxsize=1)(PolarBasis)
