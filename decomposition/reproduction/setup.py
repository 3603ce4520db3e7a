"""The experiments' sizes, and the steps that they share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...render import render_dataset
from ...scenes import Model, make_scene, parse_grid
from .. import Decomposition, Normalization
from ..arrays import solve_array
from ..options import BuildOptions

Figures = dict[str, Any]  # by label: a number, None where a target was out of reach, or a curve


@dataclass(frozen=True)
class Setup:
    size: int  # pixels a side
    bandwidth: int  # of the Gauss-Legendre and equi-angular grids; twice the sphere's HEALPix N
    so3: str
    ring: str
    lit_ring: str
    n_queries: int  # random poses on SO(3)
    n_lit_poses: int  # under several lights
    lights: str = "healpix:2"

    @property
    def sphere(self) -> str:
        return f"healpix:{self.bandwidth // 2}"

    @property
    def normalization(self) -> Normalization:
        return Normalization("full", (self.size, self.size))

    def images(self, model: Model, views: str, lights: str = "head") -> np.ndarray:
        """Rendered and normalised, as (image, y, x)."""
        dataset = render_dataset(make_scene(model, views=views, lights=lights, size=self.size))
        chunks = [
            self.normalization.apply(dataset.read("images", run), dataset.read("mask", run)).vectors
            for run in dataset.chunks
        ]
        return np.concatenate(chunks).reshape(-1, self.size, self.size)


PUBLISHED_SIZE = Setup(128, 16, "so3:5", "ring:128", "ring:90", 72, 10)
SMALL_SIZE = Setup(24, 8, "so3:2", "ring:48", "ring:24", 12, 2)


def quietly(
    images: np.ndarray, views: str | None = None, lights: str | None = None, **options: Any
) -> Decomposition:
    """`decompose`, where a target that is out of reach is a result and not a warning."""
    grid, light_grid = (parse_grid(spec) if spec else None for spec in (views, lights))
    return solve_array(images, BuildOptions(**options), grid, light_grid, len(light_grid or [None]))


def count_for(energy: np.ndarray, target: float) -> int | None:
    """The fewest eigenimages whose cumulative energy reaches the target."""
    return int(np.argmax(energy >= target)) + 1 if energy[-1] >= target else None


def gaps(exact: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """Exact less estimated energy recovery in points, at each k that both reach."""
    k = min(len(exact), len(estimated))
    return 100 * (exact[:k] - estimated[:k])


def at(curve: np.ndarray, k: int) -> float:
    """The value for k eigenimages, or for as many as there are."""
    return float(curve[:k][-1])


def excess(estimated: int | None, true: int | None) -> int | None:
    return None if estimated is None or true is None else estimated - true
