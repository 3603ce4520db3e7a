"""From datasets, or from any array of images, to their eigenimages."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core import EigenposeError, EigenposeWarning
from ..render import Dataset, open_dataset
from ..scenes import Grid, parse_grid
from .eigenspace import Eigenspace, default_k
from .folds import k_from_folds
from .harmonics.algorithm import harmonic_vectors
from .harmonics.plans import HarmonicSettings, Plan
from .harmonics.spectrum import Spectrum
from .matrix import ImageMatrix, NothingToDecompose
from .normalize import Normalization
from .options import FOLDS, BuildOptions
from .shapes import numbers
from .solvers.krylov import Ritz
from .solvers.leading import leading_vectors
from .solvers.result import Decomposition
from .solvers.rules import StoppingRule
from .solvers.sketch import sketch_cell
from .sources import ArraySource, DatasetSource, Source

DatasetLike = Dataset | str | Path
_UNSEEN_OBJECT = (
    "The object covers hardly a pixel of the images. The camera frames the whole model, so look "
    "for a stray part that lies far from the rest, and remove it."
)


def build_eigenspace(
    datasets: DatasetLike | Sequence[DatasetLike],
    *,
    method: str = "auto",
    normalize: str = "full",
    k: int | str | None = None,
    energy: float | None = None,
    energy_step: float | None = None,
    keep_ties: bool = False,
    center: bool = True,
    color: bool = False,
    harmonic: HarmonicSettings | None = None,
    scheduler: str | None = None,
) -> Eigenspace:
    """The eigenspace of one dataset, or one shared by several.

    At most one of `k`, `energy` and `energy_step` says how many eigenimages to keep; `k="folds"`
    leaves it to `k_from_folds`. `color` keeps the three channels of colour datasets.
    """
    options = BuildOptions(
        method, normalize, k, energy, energy_step, keep_ties, center, color, harmonic
    )
    opened = open_datasets(datasets)
    check_names(opened)
    rule = options.rule(default_k(sum(map(len, opened))))
    normalization = Normalization.for_datasets(normalize, opened, color)
    plans = _plans(options, [(d.name, d.grid, d.light_grid, d.n_lights) for d in opened])
    try:
        source = DatasetSource(opened, normalization)
        result, framings = _decompose(source, method, plans, rule, center, scheduler)
    except NothingToDecompose as error:
        cause = error if any(map(_shows_object, opened)) else _UNSEEN_OBJECT
        raise EigenposeError(f"{', '.join(item.name for item in opened)}: {cause}") from None
    if options.has_target:
        _warn_if_unmet(rule, result)
    space = Eigenspace.from_decomposition(result, opened, normalization, framings)
    if k == FOLDS:
        rule = replace(rule, k=k_from_folds(space))
        return space.truncated(rule.count(space.singular_values**2) or space.k)
    return space


def _shows_object(dataset: Dataset) -> bool:
    masks = dataset.read("mask", dataset.chunks[0])
    return bool(masks.sum(axis=(1, 2), dtype=float).max() >= 1)


def open_datasets(given: DatasetLike | Sequence[DatasetLike]) -> list[Dataset]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    opened = []
    for item in listed:
        if not isinstance(item, DatasetLike):
            raise EigenposeError(
                f"Give datasets or their paths, not {type(item).__name__}. `dataset_from_arrays` "
                "makes one of images and poses, and `decompose` takes images alone."
            )
        opened.append(item if isinstance(item, Dataset) else open_dataset(item))
    if not opened:
        raise EigenposeError("Give at least one dataset.")
    return opened


def check_names(datasets: Sequence[Dataset]) -> None:
    """Datasets share a name only if they are known to show one model."""
    models: dict[str, object] = {}
    for dataset in datasets:
        model = dataset.attrs["model_hash"] or object()
        if models.setdefault(dataset.name, model) != model:
            raise EigenposeError(
                f"Two objects are both called {dataset.name}, so an estimate could not tell you "
                "which it found; rename one of the datasets, or import their images as one."
            )


def decompose(
    images: np.ndarray | DatasetLike,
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
    """The eigenimages of any stack of images (n, ...), or of a dataset's, taken as they are.

    `harmonic` needs the grid of `views`, and of `lights` if each view has an image per light.
    """
    if k == FOLDS:
        raise EigenposeError("Folds are found from the poses; use `build_eigenspace` for them.")
    options = BuildOptions(
        method, "none", k, energy, energy_step, keep_ties, center, False, harmonic
    )
    grid, light_grid = (parse_grid(g) if isinstance(g, str) else g for g in (views, lights))
    if isinstance(images, DatasetLike):
        [dataset] = open_datasets(images)
        as_stored = Normalization.for_datasets("none", [dataset], dataset.color)
        source = DatasetSource([dataset], as_stored)
        grid, light_grid, shape = dataset.grid, dataset.light_grid, source.image_shape
        n_images, n_lights = len(dataset), dataset.n_lights
    else:
        stack, n_lights = numbers(images, "Images"), len(light_grid or [None])
        source = _array_source(stack, grid, n_lights)
        n_images, shape = len(stack), stack.shape[1:]
    rule = options.rule(default_k(n_images))
    plans = _plans(options, [("This array", grid, light_grid, n_lights)])
    result, _ = _decompose(source, method, plans, rule, center, None)
    if options.has_target:
        _warn_if_unmet(rule, result)
    return replace(result, image_shape=shape)


def _array_source(images: np.ndarray, grid: Grid | None, n_lights: int) -> ArraySource:
    n_views = len(grid) if grid else len(images) // n_lights if images.ndim else 0
    if images.ndim < 2 or not images.size or len(images) != n_views * n_lights:
        wanted = n_views * n_lights if grid else f"n * {n_lights}" if n_lights > 1 else "n"
        raise EigenposeError(f"Images are stacked as ({wanted}, ...), not as {images.shape}.")
    shape = [side for side in images.shape[1:] if side > 1]
    return ArraySource(images.reshape(n_views, n_lights, *[1, 1][len(shape) :], *shape))


def _plans(
    options: BuildOptions, parts: Sequence[tuple[str, Grid | None, Grid | None, int]]
) -> list[Plan]:
    """How `harmonic` treats each (name, view grid, light grid, lights); none for other methods."""
    plans = []
    for name, grid, light_grid, n_lights in parts:
        options.check_views(grid, name)
        if grid and options.method == "harmonic":
            plans.append(Plan(grid, light_grid, n_lights, options.harmonic or HarmonicSettings()))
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
        cell = sketch_cell(source.image_shape, source.pieces()[-1].rows.stop, rule)
        matrix = ImageMatrix(source, center=center, cell=cell, scheduler=scheduler)
        ritz = leading_vectors(matrix, rule, exact=method == "svd")
        return _finish(matrix, ritz, rule, method), matrix.framings
    weights = np.concatenate([plan.weights for plan in plans])
    matrix = ImageMatrix(source, center=center, weights=weights, scheduler=scheduler)
    spectrum = Spectrum(matrix, plans)
    ritz, n_harmonics = harmonic_vectors(spectrum, rule)
    result = _finish(matrix, ritz, rule, method)
    return replace(result, power=spectrum.power(), n_harmonics=n_harmonics), matrix.framings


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
        matrix.source.image_shape,
        matrix.energy,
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
