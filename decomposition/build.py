"""From datasets to their eigenspace."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from ..core import EigenposeError
from ..core.workers import one_blas_thread, thread_count
from ..render import Dataset
from ..render.dataset import as_dataset
from .discriminative import discriminative, pool_size
from .eigenspace import Eigenspace
from .folds import k_from_folds
from .harmonics.plans import HarmonicSettings
from .matrix import ImageMatrix, NothingToDecompose
from .normalize import Normalization
from .options import FOLDS, BuildOptions, default_k
from .solvers.rules import StoppingRule
from .solving import plans_for, read_matrix, solve, warn_if_unmet
from .sources import DatasetSource
from .training import TrainingSet

DatasetLike = Dataset | str | Path
_SMALL_VALUES = 2**25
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
    subspace: str = "principal",
    harmonic: HarmonicSettings | None = None,
    scheduler: str | None = None,
) -> Eigenspace:
    """The eigenspace of one dataset, or one shared by several.

    At most one of `k`, `energy` and `energy_step` says how many eigenimages to keep; `k="folds"`
    leaves it to `k_from_folds`. `color` keeps the three channels of colour datasets.
    `subspace="discriminative"` prefers the eigenimages that pose changes and light does not.
    """
    options = BuildOptions(
        method, normalize, k, energy, energy_step, keep_ties, center, color, subspace, harmonic
    )
    opened = as_datasets(datasets)
    _check_names(opened)
    rule = options.rule(default_k(sum(map(len, opened))))
    sought = rule if subspace == "principal" else StoppingRule(pool_size(rule.k or 1))
    normalization = Normalization.for_datasets(normalize, opened, color)
    plans = plans_for(options, [(d.name, d.grid, d.light_grid, d.n_lights) for d in opened])
    try:
        matrix = read_matrix(DatasetSource(opened, normalization), options, plans, scheduler)
        with _training_sets(opened, matrix, color) as objects:
            result = solve(matrix, method, plans, sought)
    except NothingToDecompose as error:
        cause = error if any(map(_shows_object, opened)) else _UNSEEN_OBJECT
        raise EigenposeError(f"{', '.join(item.name for item in opened)}: {cause}") from None
    if options.has_target:
        warn_if_unmet(rule, result.energy, method)
    space = Eigenspace.from_decomposition(result, normalization, objects)
    del matrix
    if subspace == "discriminative":
        space = discriminative(space).truncated(min(rule.k or 1, space.k))
    if k == FOLDS:
        rule = replace(rule, k=k_from_folds(space))
        space = space.truncated(rule.count(space.singular_values**2) or space.k)
    return space


@contextmanager
def _training_sets(
    datasets: Sequence[Dataset], matrix: ImageMatrix, color: bool
) -> Iterator[list[TrainingSet]]:
    """A list that holds each dataset's `TrainingSet` once the block, which solves, has ended.

    A small problem keeps the solver on one thread for half of its time, so another makes them.
    """
    objects: list[TrainingSet] = []
    n_values = sum(prod(dataset.arrays["images"].shape) for dataset in datasets)
    beside = thread_count() > 1 and n_values <= _SMALL_VALUES and matrix.held

    def make() -> None:
        shares = np.split(matrix.framings, np.cumsum([each.n_views for each in datasets])[:-1])
        for dataset, framings in zip(datasets, shares, strict=True):
            objects.append(TrainingSet.from_dataset(dataset, framings, color, threads=not beside))

    if beside:
        with one_blas_thread(), ThreadPoolExecutor(1) as pool:
            made = pool.submit(make)
            yield objects
            made.result()
    else:
        yield objects
        make()


def as_datasets(given: DatasetLike | Sequence[DatasetLike]) -> list[Dataset]:
    """One dataset or several, or their paths."""
    if hasattr(given, "shape"):
        raise EigenposeError(
            "Give a dataset or its path, not an array. `dataset_from_arrays` makes one of images "
            "and poses, and `decompose` takes images alone."
        )
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not (opened := list(map(as_dataset, listed))):
        raise EigenposeError("Give at least one dataset.")
    return opened


def _shows_object(dataset: Dataset) -> bool:
    masks = dataset.read("mask", dataset.chunks[0])
    return bool(masks.sum(axis=(1, 2), dtype=float).max() >= 1)


def _check_names(datasets: Sequence[Dataset]) -> None:
    """Datasets share a name only if they are known to show one model."""
    models: dict[str, object] = {}
    for dataset in datasets:
        model = dataset.record.model_hash or object()
        if models.setdefault(dataset.name, model) != model:
            raise EigenposeError(
                f"Two objects are both called {dataset.name}, so an estimate could not tell you "
                "which it found; rename one of the datasets, or import their images as one."
            )
