"""From datasets, or from any array of images, to their eigenimages."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core import EigenposeError, EigenposeWarning
from ..render import Dataset, open_dataset
from ..scenes import Grid, parse_grid
from .eigenspace import Eigenspace, default_k
from .harmonics.algorithm import harmonic_vectors
from .harmonics.plans import HarmonicSettings, Plan
from .harmonics.spectrum import Spectrum
from .matrix import ImageMatrix, NothingToDecompose
from .normalize import Normalization
from .solvers.krylov import Ritz
from .solvers.leading import leading_vectors
from .solvers.result import Decomposition
from .solvers.rules import StoppingRule
from .solvers.sketch import sketch_cell
from .sources import ArraySource, DatasetSource, Source

METHODS = ("auto", "harmonic", "svd")


def build_eigenspace(
    datasets: Dataset | str | Path | Sequence[Dataset | str | Path],
    *,
    method: str = "auto",
    normalize: str = "full",
    k: int | None = None,
    energy: float | None = None,
    energy_step: float | None = None,
    keep_ties: bool = False,
    center: bool = True,
    harmonic: HarmonicSettings | None = None,
    scheduler: str | None = None,
) -> Eigenspace:
    """The eigenspace of one dataset, or one shared by several.

    At most one of `k`, `energy` and `energy_step` says how many eigenimages to keep.
    """
    given = [datasets] if isinstance(datasets, Dataset | str | Path) else datasets
    opened = [item if isinstance(item, Dataset) else open_dataset(item) for item in given]
    if not opened:
        raise EigenposeError("Give at least one dataset.")
    by_default = k is None and energy is None and energy_step is None
    rule = StoppingRule(default_k(opened) if by_default else k, energy, energy_step, keep_ties)
    normalization = Normalization.for_datasets(normalize, opened)
    parts = [(item.name, item.grid, item.light_grid, item.n_lights) for item in opened]
    plans = _plans(method, parts, harmonic)
    try:
        source = DatasetSource(opened, normalization)
        result, placements = _decompose(source, method, plans, rule, center, scheduler)
    except NothingToDecompose as error:
        raise EigenposeError(f"{', '.join(item.name for item in opened)}: {error}") from None
    if not by_default:
        _warn_if_unmet(rule, result)
    return Eigenspace.from_decomposition(result, opened, normalization, placements)


def decompose(
    images: np.ndarray,
    *,
    method: str = "auto",
    views: Grid | str | None = None,
    lights: Grid | str | None = None,
    k: int | None = None,
    energy: float | None = None,
    energy_step: float | None = None,
    keep_ties: bool = False,
    center: bool = True,
    harmonic: HarmonicSettings | None = None,
) -> Decomposition:
    """The eigenimages of any stack of images (n, ...), taken as they are.

    `harmonic` needs the grid of `views`, and of `lights` if each view has an image per light.
    """
    rule = StoppingRule(k, energy, energy_step, keep_ties)
    grid, light_grid = (parse_grid(g) if isinstance(g, str) else g for g in (views, lights))
    images, n_lights = np.asarray(images), len(light_grid or [None])
    n_images = len(grid) * n_lights if grid else len(images) - len(images) % n_lights
    if images.ndim < 2 or not images.size or len(images) != n_images:
        wanted = n_images if grid else "n"
        raise EigenposeError(f"Images are stacked as ({wanted}, ...), not as {images.shape}.")
    plans = _plans(method, [("This array", grid, light_grid, n_lights)], harmonic)
    height = images.shape[1] if images.ndim > 2 else 1
    source = ArraySource(images.reshape(n_images // n_lights, n_lights, height, -1))
    result, _ = _decompose(source, method, plans, rule, center, None)
    _warn_if_unmet(rule, result)
    return result


def _plans(
    method: str,
    parts: Sequence[tuple[str, Grid | None, Grid | None, int]],
    settings: HarmonicSettings | None,
) -> list[Plan]:
    """How `harmonic` treats each (name, view grid, light grid, lights); none for other methods."""
    if method not in METHODS:
        raise EigenposeError(f"method takes {', '.join(METHODS)}, not {method!r}.")
    if method != "harmonic":
        if settings not in (None, HarmonicSettings()):
            raise EigenposeError(f"Harmonic settings need the method harmonic, not {method}.")
        return []
    plans = []
    for name, grid, light_grid, n_lights in parts:
        if grid is None or grid.kind == "random":
            raise EigenposeError(
                f"{name} has no regular grid of views, which the harmonic method needs; "
                "use --method auto."
            )
        plans.append(Plan(grid, light_grid, n_lights, settings or HarmonicSettings()))
    return plans


def _decompose(
    source: Source,
    method: str,
    plans: Sequence[Plan],
    rule: StoppingRule,
    center: bool,
    scheduler: str | None,
) -> tuple[Decomposition, np.ndarray]:
    if not plans:
        cell = sketch_cell(source.frame_shape, source.pieces()[-1].rows.stop, rule)
        matrix = ImageMatrix(source, center=center, cell=cell, scheduler=scheduler)
        ritz = leading_vectors(matrix, rule, exact=method == "svd")
        return _finish(matrix, ritz, rule, method), matrix.placements
    weights = np.concatenate([plan.weights for plan in plans])
    matrix = ImageMatrix(source, center=center, weights=weights, scheduler=scheduler)
    spectrum = Spectrum(matrix, plans)
    ritz, n_harmonics = harmonic_vectors(spectrum, rule)
    result = _finish(matrix, ritz, rule, method)
    return replace(result, power=spectrum.power(), n_harmonics=n_harmonics), matrix.placements


def _finish(matrix: ImageMatrix, ritz: Ritz, rule: StoppingRule, method: str) -> Decomposition:
    shares = ritz.energies / matrix.energy
    k = rule.count(shares) or len(shares)
    basis = np.ascontiguousarray(ritz.vectors[:, :k].T)
    signs = np.sign(basis[np.arange(k), np.abs(basis).argmax(axis=1)])  # arbitrary, so fix them
    return Decomposition(
        basis * signs[:, None],
        matrix.mean.astype(np.float32),
        np.sqrt(ritz.energies[:k]),
        np.cumsum(shares[:k]).clip(max=1),
        (ritz.products[:, :k] * signs / np.sqrt(matrix.weights[:, None])).astype(np.float32),
        method,
        matrix.center,
    )


def _warn_if_unmet(rule: StoppingRule, result: Decomposition) -> None:
    k, reached = len(result.basis), float(result.energy[-1])
    if rule.count(np.diff(result.energy, prepend=0)) or (rule.k is None and reached > 1 - 1e-5):
        return
    goal = f"The target of {100 * rule.energy:g} %" if rule.energy else "The stopping rule"
    goal = f"k = {rule.k}" if rule.k else goal
    cause = (
        "the harmonic transform offers no more; --method auto has no such loss"
        if result.method == "harmonic" and reached <= 1 - 1e-5
        else "the images span no more"
    )
    warnings.warn(
        f"{goal} was not reached: {k} eigenimages recover {100 * reached:.2f} %, and {cause}.",
        EigenposeWarning,
        stacklevel=3,
    )
