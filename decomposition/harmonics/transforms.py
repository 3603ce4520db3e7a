"""Harmonic transforms along the first axis of any real array."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from ...core import EigenposeError
from ...scenes import Grid, parse_grid
from .functions import (
    circular_harmonics,
    fourier_matrix,
    fourier_scales,
    legendre_functions,
    wigner_factors,
)

_DENSE_FOURIER = 256  # up to this length a matrix product beats the FFT


class Transform(ABC):
    """A real basis Z, sampled on a grid, for which Z^T diag(weights) Z is (nearly) I.

    Single precision stays single; anything else is computed in double.
    """

    weights: np.ndarray  # (n_samples,)
    degrees: np.ndarray  # (n_harmonics,) the degree of each, or its frequency on a circle

    def forward(self, samples: np.ndarray) -> np.ndarray:
        """Coefficients (n_harmonics, ...) of samples (n_samples, ...)."""
        flat = _columns(samples, len(self.weights), "samples")
        return self._forward(flat).reshape(len(self.degrees), *np.shape(samples)[1:])

    def inverse(self, coefficients: np.ndarray) -> np.ndarray:
        """Samples (n_samples, ...) of the sum of harmonics with these coefficients."""
        flat = _columns(coefficients, len(self.degrees), "coefficients")
        return self._inverse(flat).reshape(len(self.weights), *np.shape(coefficients)[1:])

    def power(self, coefficients: np.ndarray) -> np.ndarray:
        """The sum of squared coefficients at each degree, from 0 up."""
        flat = _columns(coefficients, len(self.degrees), "coefficients")
        return np.bincount(self.degrees, np.einsum("ij,ij->i", flat, flat, dtype=float))

    def matrix(self) -> np.ndarray:
        """Z itself, (n_samples, n_harmonics)."""
        return self.inverse(np.eye(len(self.degrees)))

    @abstractmethod
    def _forward(self, samples: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _inverse(self, coefficients: np.ndarray) -> np.ndarray: ...


def _columns(array: np.ndarray, length: int, what: str) -> np.ndarray:
    array = np.asarray(array)
    if array.shape[:1] != (length,) or np.iscomplexobj(array):
        raise EigenposeError(
            f"The transform takes {length} real {what} along the first axis, not "
            f"{array.dtype} of shape {array.shape}."
        )
    dtype = np.float32 if array.dtype in (np.float16, np.float32) else float
    return array.astype(dtype, copy=False).reshape(length, array.size // length)


class FourierTransform(Transform):
    """On `n` even steps of a whole turn; the basis is `fourier_matrix(n)`."""

    def __init__(self, n: int) -> None:
        self.weights = np.ones(n)
        self.degrees = (np.arange(n) + 1) // 2
        self._scales = fourier_scales(n)[:, None]
        self._dense = fourier_matrix(n) if n <= _DENSE_FOURIER else None

    def _forward(self, samples: np.ndarray) -> np.ndarray:
        if self._dense is not None:
            return self._dense.T.astype(samples.dtype) @ samples
        spectrum, n = np.fft.rfft(samples, axis=0), len(samples)
        coefficients = np.empty_like(samples)
        coefficients[0], coefficients[1::2] = spectrum[0].real, spectrum[1:].real
        coefficients[2::2] = spectrum[1 : (n + 1) // 2].imag
        return coefficients * self._scales.astype(samples.dtype)

    def _inverse(self, coefficients: np.ndarray) -> np.ndarray:
        if self._dense is not None:
            return self._dense.astype(coefficients.dtype) @ coefficients
        scaled, n = coefficients / self._scales, len(coefficients)
        spectrum = np.vstack([scaled[:1], scaled[1::2]]).astype(complex)
        spectrum[1 : (n + 1) // 2] += 1j * scaled[2::2]
        return np.fft.irfft(spectrum, n, axis=0).astype(coefficients.dtype)


class _RingTransform(Transform):
    """Three short sums in place of one long one: over roll, round each ring, and across rings."""

    def __init__(self, grid: Grid | str, max_degree: int | None, *, rolls: bool) -> None:
        grid = parse_grid(grid) if isinstance(grid, str) else grid
        degree = grid.max_degree if max_degree is None else max_degree
        if degree is None or degree < 0 or (grid.n_rolls > 1) != rolls:
            raise EigenposeError(
                f"{type(self).__name__} cannot take {grid.spec} to degree {degree}; "
                "`transform_for` gives the transform that suits a grid."
            )
        self.grid, self.max_degree, self.weights = grid, degree, grid.weights
        directions = slice(None, None, grid.n_rolls)
        colatitude = grid.colatitude_rad[directions]
        starts = np.flatnonzero(np.diff(colatitude, prepend=np.nan))
        self._rings = [slice(*ends) for ends in pairwise([*starts, len(colatitude)])]
        self._roll = circular_harmonics(degree * rolls, grid.roll_rad[: grid.n_rolls])
        self._azimuth = circular_harmonics(degree, grid.azimuth_rad[directions])
        self._weighted_azimuth = self._azimuth * grid.weights[directions]
        self._polar = [np.ascontiguousarray(f) for f in self._polar_factors(colatitude[starts])]
        level, m, n = np.ogrid[: degree + 1, -degree : degree + 1, : len(self._roll)]
        self.degrees, m, n = np.nonzero((abs(m) <= level) & (abs(n - degree * rolls) <= level))
        self._places = (m, n, self.degrees)

    @abstractmethod
    def _polar_factors(self, colatitude_rad: np.ndarray) -> list[np.ndarray]:
        """(m, n, degree, ring) for the orders m and n, then, on SO(3), for their negatives."""

    def _forward(self, samples: np.ndarray) -> np.ndarray:
        dtype, width = samples.dtype, samples.shape[1]
        by_direction = samples.reshape(self._azimuth.shape[1], self._roll.shape[1], width)
        if self._roll.size > 1:
            by_direction = self._roll.astype(dtype) @ by_direction
        by_direction = by_direction.reshape(len(by_direction), len(self._roll) * width)
        azimuth = self._weighted_azimuth.astype(dtype)
        by_ring = np.empty((len(self._rings), len(azimuth), by_direction.shape[1]), dtype)
        for sums, ring in zip(by_ring, self._rings, strict=True):
            np.matmul(azimuth[:, ring], by_direction[ring], out=sums)
        by_ring = by_ring.reshape(*by_ring.shape[:2], len(self._roll), width).transpose(1, 2, 0, 3)
        total = self._polar[0].astype(dtype, copy=False) @ by_ring
        for mirrored in self._polar[1:]:
            total += mirrored.astype(dtype, copy=False) @ by_ring[::-1, ::-1]
        return total[self._places]

    def _inverse(self, coefficients: np.ndarray) -> np.ndarray:
        dtype, width = coefficients.dtype, coefficients.shape[1]
        spread = np.zeros((*self._polar[0].shape[:3], width), dtype)
        spread[self._places] = coefficients
        by_ring = self._polar[0].astype(dtype, copy=False).swapaxes(2, 3) @ spread
        for mirrored in self._polar[1:]:
            by_ring += (mirrored.astype(dtype, copy=False).swapaxes(2, 3) @ spread)[::-1, ::-1]
        azimuth = self._azimuth.astype(dtype)
        by_direction = np.concatenate(
            [
                np.tensordot(azimuth[:, ring].T, by_ring[:, :, i], 1)
                for i, ring in enumerate(self._rings)
            ]
        )
        return self._roll.T.astype(dtype) @ by_direction


class SphericalTransform(_RingTransform):
    """On a `healpix`, `gl` or `ea` grid. Degree l and order m have coefficient l^2 + l + m."""

    def __init__(self, grid: Grid | str, max_degree: int | None = None) -> None:
        super().__init__(grid, max_degree, rolls=False)

    def _polar_factors(self, colatitude_rad: np.ndarray) -> list[np.ndarray]:
        return [legendre_functions(self.max_degree, colatitude_rad)[:, None]]


class HemisphericalTransform(SphericalTransform):
    """On a `hemisphere` grid: spherical harmonics with the whole sphere pressed into its top."""

    def _polar_factors(self, colatitude_rad: np.ndarray) -> list[np.ndarray]:
        if (colatitude_rad > np.pi / 2).any():
            raise EigenposeError(f"{self.grid.spec} has views below the equator.")
        (stretched,) = super()._polar_factors(np.arccos(2 * np.cos(colatitude_rad) - 1))
        return [np.sqrt(2) * stretched]


class WignerTransform(_RingTransform):
    """On an `so3` grid, with the basis sqrt(2l + 1) D_l(m, n), ordered by l, then m, then n."""

    def __init__(self, grid: Grid | str, max_degree: int | None = None) -> None:
        super().__init__(grid, max_degree, rolls=True)

    def _polar_factors(self, colatitude_rad: np.ndarray) -> list[np.ndarray]:
        norms = np.sqrt(2 * np.arange(self.max_degree + 1) + 1)[:, None]
        return [norms * factor for factor in wigner_factors(self.max_degree, colatitude_rad)]


def transform_for(grid: Grid | str, max_degree: int | None = None) -> Transform:
    """The transform of a grid such as "so3:5". `max_degree` does not apply to a circle."""
    grid = parse_grid(grid) if isinstance(grid, str) else grid
    if grid.kind in ("ring", "roll"):
        return FourierTransform(len(grid))
    if grid.max_degree is None:
        raise EigenposeError(f"{grid.spec} is not a regular grid, so it has no harmonics.")
    kinds = {"so3": WignerTransform, "hemisphere": HemisphericalTransform}
    return kinds.get(grid.kind, SphericalTransform)(grid, max_degree)
