"""The eigenimages of a plain stack of images."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from ..core import EigenposeError
from ..render import Dataset
from ..render.dataset import as_dataset
from ..scenes import Grid, parse_grid
from .harmonics.plans import HarmonicSettings
from .healpix import nested_from_ring, ring_from_nested
from .normalize import Normalization
from .options import FOLDS, BuildOptions, default_k
from .shapes import numbers
from .solvers.result import Decomposition
from .solvers.steerable import steerable_guess
from .solving import plans_for, read_matrix, solve, warn_if_unmet
from .sources import ArraySource, DatasetSource


def decompose(
    images: np.ndarray | Dataset | str | Path,
    *,
    method: str = "auto",
    views: Grid | str | None = None,
    lights: Grid | str | None = None,
    k: int | None = None,
    energy: float | None = None,
    energy_step: float | None = None,
    keep_ties: bool = False,
    center: bool = True,
    nest: bool = False,
    harmonic: HarmonicSettings | None = None,
) -> Decomposition:
    """The eigenimages of any stack of images (n, ...), or of a dataset's, taken as they are.

    `harmonic` needs the grid of `views`, and of `lights` if each view has an image per light;
    `auto` is faster with an so3 grid. `nest` says that the views are in HEALPix's NESTED order.
    """
    if k == FOLDS:
        raise EigenposeError("Folds are found from the poses; use `build_eigenspace` for them.")
    options = BuildOptions(
        method, "none", k, energy, energy_step, keep_ties, center, harmonic=harmonic
    )
    if isinstance(images, Dataset | str | PathLike):
        result = _solve_dataset(as_dataset(images), options)
    else:
        grid, light_grid = (parse_grid(g) if isinstance(g, str) else g for g in (views, lights))
        stack, n_lights = numbers(images, "Images"), len(light_grid or [None])
        result = solve_array(stack, options, grid, light_grid, n_lights, nest)
    if options.has_target:
        warn_if_unmet(options.rule(1), result.energy, method)
    return result


def _solve_dataset(dataset: Dataset, options: BuildOptions) -> Decomposition:
    source = DatasetSource([dataset], Normalization("none", dataset.frame_shape, dataset.color))
    plans = plans_for(options, [(dataset.name, dataset.grid, dataset.light_grid, dataset.n_lights)])
    rule = options.rule(default_k(len(dataset)))
    return solve(read_matrix(source, options, plans), options.method, plans, rule)


def solve_array(
    images: np.ndarray,
    options: BuildOptions,
    grid: Grid | None,
    light_grid: Grid | None,
    n_lights: int,
    nest: bool = False,
    offset: np.ndarray | None = None,
) -> Decomposition:
    """As `decompose`, of the images less a flat `offset`, with no warning of a missed target."""
    n_views = len(grid) if grid else len(images) // n_lights if images.ndim else 0
    if images.ndim < 2 or not images.size or len(images) != n_views * n_lights:
        wanted = n_views * n_lights if grid else f"n * {n_lights}" if n_lights > 1 else "n"
        raise EigenposeError(f"Images are stacked as ({wanted}, ...), not as {images.shape}.")
    if nest:
        in_rings = ring_from_nested(images, grid)
        result = solve_array(in_rings, options, grid, light_grid, n_lights, offset=offset)
        return replace(result, coordinates=nested_from_ring(result.coordinates, grid))
    rule, shape = options.rule(default_k(len(images))), images.shape[1:]
    plans = plans_for(options, [("This array", grid, light_grid, n_lights)])
    sides = [side for side in shape if side > 1]
    by_view = images.reshape(n_views, n_lights, *[1, 1][len(sides) :], *sides)
    source, guess = ArraySource(by_view, offset=offset), None
    if options.method == "auto" and grid and grid.kind == "so3" and len(sides) == 2:
        guess = steerable_guess(source, grid.n_rolls, rule, options.center)
    source = replace(source, in_place=guess is not None)
    result = solve(read_matrix(source, options, plans), options.method, plans, rule, guess)
    return replace(result, image_shape=shape)
