"""From datasets, or from any array of images, to their eigenimages."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..render import Dataset, open_dataset
from ..scenes import EigenposeError, EigenposeWarning
from .eigenspace import Eigenspace, default_k
from .matrix import ImageMatrix
from .normalize import Normalization
from .solvers.krylov import Ritz
from .solvers.leading import AUTO_TOLERANCE, EXACT_TOLERANCE, leading_vectors
from .solvers.result import Decomposition
from .solvers.rules import StoppingRule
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
    scheduler: str | None = None,
) -> Eigenspace:
    """The eigenspace of one dataset, or one shared by several."""
    given = [datasets] if isinstance(datasets, Dataset | str | Path) else datasets
    opened = [item if isinstance(item, Dataset) else open_dataset(item) for item in given]
    if not opened:
        raise EigenposeError("Give at least one dataset.")
    if k is None and energy is None and energy_step is None:
        k = default_k(opened)
    rule = StoppingRule(k, energy, energy_step, keep_ties)
    normalization = Normalization.for_datasets(normalize, opened)
    source = DatasetSource(opened, normalization)
    decomposition, placements = _decompose(source, method, rule, center, scheduler)
    return Eigenspace.from_decomposition(decomposition, opened, normalization, placements)


def _decompose(
    source: Source, method: str, rule: StoppingRule, center: bool, scheduler: str | None
) -> tuple[Decomposition, np.ndarray]:
    if method not in METHODS:
        raise EigenposeError(f"method takes {', '.join(METHODS)}, not {method!r}.")
    matrix = ImageMatrix(source, center=center, scheduler=scheduler)
    ritz = leading_vectors(matrix, rule, AUTO_TOLERANCE if method == "auto" else EXACT_TOLERANCE)
    return _finish(matrix, ritz, rule, method), matrix.placements


def _finish(matrix: ImageMatrix, ritz: Ritz, rule: StoppingRule, method: str) -> Decomposition:
    shares = ritz.energies / matrix.energy
    k = rule.count(shares) or len(shares)
    basis = np.ascontiguousarray(ritz.vectors[:, :k].T)
    signs = np.sign(basis[np.arange(k), np.abs(basis).argmax(axis=1)])
    return Decomposition(
        basis * signs[:, None],
        matrix.mean.astype(np.float32),
        np.sqrt(ritz.energies[:k]),
        np.cumsum(shares[:k]).clip(max=1),
        (ritz.products[:, :k] * signs / np.sqrt(matrix.weights[:, None])).astype(np.float32),
        method,
        matrix.center,
    )
