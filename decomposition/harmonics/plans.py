"""What sets each published algorithm apart: its bases, and which harmonic images it keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import EigenposeError
from ...scenes import Grid
from .transforms import FourierTransform, Transform, transform_for


@dataclass(frozen=True)
class HarmonicSettings:
    """The choices within `--method harmonic`."""

    inner_energy: float | None = None  # kept of each Fourier series on a ring; None: as published
    max_degree: int | None = None  # over poses; None: the grid's own
    light_degree: int = 2  # over lights: nine harmonics
    only_round: int | None = None  # to study one round: 0 is the first and -1 keeps everything

    def __post_init__(self) -> None:
        if self.inner_energy is not None and not 0 < self.inner_energy <= 1:
            raise EigenposeError(f"inner_energy is above 0 and up to 1, not {self.inner_energy}.")
        if min(self.max_degree or 0, self.light_degree) < 0:
            raise EigenposeError("The degree of a harmonic is 0 or more.")


@dataclass(frozen=True, eq=False)
class Plan:
    """One dataset's joint basis: harmonics of the pose times harmonics of the light."""

    grid: Grid
    light_grid: Grid | None
    n_lights: int
    settings: HarmonicSettings

    @cached_property
    def poses(self) -> Transform:
        return transform_for(self.grid, _capped(self.settings.max_degree, self.grid))

    @cached_property
    def light_weights(self) -> np.ndarray:
        weights = self.light_grid.weights if self.light_grid else np.ones(self.n_lights)
        return weights / weights.mean()

    @cached_property
    def lights(self) -> np.ndarray:
        """(light harmonic, light), with nearly orthonormal rows."""
        if self.light_grid is None:
            return np.eye(self.n_lights, dtype=np.float32)
        degree = self.settings.light_degree
        transform = transform_for(self.light_grid, _capped(degree, self.light_grid))
        rows = transform.matrix().T * np.sqrt(transform.weights)
        return rows[: (degree + 1) ** 2].astype(np.float32)

    @property
    def weights(self) -> np.ndarray:
        """The quadrature weight of each image; their mean is 1."""
        return np.outer(self.poses.weights / self.poses.weights.mean(), self.light_weights).ravel()

    @property
    def shape(self) -> tuple[int, int]:
        """The number of harmonics of the pose and of the light."""
        return len(self.poses.degrees), len(self.lights)

    def analyze(self, rows: np.ndarray) -> np.ndarray:
        """From this dataset's rows of the weighted matrix (image, p) to (harmonic, p)."""
        by_pose = self.lights @ rows.reshape(len(self.grid), self.n_lights, -1)
        by_pose /= np.sqrt(self.poses.weights, dtype=np.float32)[:, None, None]
        return self.poses.forward(by_pose).reshape(-1, rows.shape[1])

    def synthesize(self, harmonics: np.ndarray) -> np.ndarray:
        """The transpose of `analyze`."""
        by_pose = self.poses.inverse(harmonics.reshape(*self.shape, -1))
        by_pose *= np.sqrt(self.poses.weights, dtype=np.float32)[:, None, None]
        return (self.lights.T @ by_pose).reshape(-1, harmonics.shape[1])

    def rounds(self, energies: np.ndarray, target: float | None) -> list[np.ndarray]:
        """Which harmonic images each round keeps, given their energies. The last keeps all."""
        if isinstance(self.poses, FourierTransform):
            share = self.settings.inner_energy or (target if self.n_lights == 1 else None) or 0.95
            return [lowest_frequencies(energies.reshape(self.shape), share).ravel(), energies >= 0]
        ranks = np.argsort(np.argsort(-energies, kind="stable"))
        return [ranks < count for count in halving_schedule(len(energies))]


def _capped(degree: int | None, grid: Grid) -> int | None:
    return None if degree is None or grid.max_degree is None else min(degree, grid.max_degree)


def lowest_frequencies(energies: np.ndarray, share: float) -> np.ndarray:
    """Chang's choice in each column of (frequency, series): the first that hold `share` of it."""
    before = np.cumsum(energies, axis=0) - energies
    return before < share * energies.sum(axis=0)


def halving_schedule(n_harmonics: int) -> list[int]:
    """The number kept in each round: half of the unused ones are added, and at last all."""
    rounds = range(1, n_harmonics.bit_length() + 1)
    return sorted({max(1, n_harmonics * (2**t - 1) // 2**t) for t in rounds} | {n_harmonics})
