"""From a source of images to their decomposition, by whichever solver the options call for."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core import EigenposeWarning
from ..scenes import Grid
from .harmonics.algorithm import harmonic_vectors
from .harmonics.plans import HarmonicSettings, Plan
from .harmonics.spectrum import Spectrum
from .matrix import ImageMatrix
from .options import BuildOptions
from .solvers.dense import dense_vectors, is_dense
from .solvers.krylov import Ritz
from .solvers.leading import leading_vectors
from .solvers.result import Decomposition
from .solvers.rules import StoppingRule
from .solvers.sketch import Guess
from .solvers.wide import is_wide, wide_vectors
from .sources import Source


def plans_for(
    options: BuildOptions, parts: Sequence[tuple[str, Grid | None, Grid | None, int]]
) -> list[Plan]:
    """How `harmonic` treats each (name, view grid, light grid, lights); none for other methods."""
    plans = []
    for name, grid, light_grid, n_lights in parts:
        options.check_views(grid, name)
        if grid and options.method == "harmonic":
            plans.append(Plan(grid, light_grid, n_lights, options.harmonic or HarmonicSettings()))
    return plans


def read_matrix(
    source: Source, options: BuildOptions, plans: Sequence[Plan], scheduler: str | None = None
) -> ImageMatrix:
    weights = np.concatenate([plan.weights for plan in plans]) if plans else None
    return ImageMatrix(source, center=options.center, weights=weights, scheduler=scheduler)


def solve(
    matrix: ImageMatrix,
    method: str,
    plans: Sequence[Plan],
    rule: StoppingRule,
    guess: Guess | None = None,
) -> Decomposition:
    """A `guess` takes the place of the sketch."""
    if plans:
        spectrum = Spectrum(matrix, plans)
        ritz, n_harmonics = harmonic_vectors(spectrum, rule)
        result = _conclude(matrix, ritz, rule, method, "harmonic")
        return replace(result, power=spectrum.power(), n_harmonics=n_harmonics)
    if is_wide(matrix, rule, exact=method == "svd"):
        return _conclude(matrix, wide_vectors(matrix, rule), rule, method, "gram")
    if method == "auto" and guess is None and is_dense(matrix, rule):
        return _conclude(matrix, dense_vectors(matrix, rule), rule, method, "gram")
    ritz = leading_vectors(matrix, rule, exact=method == "svd", guess=guess)
    return _conclude(matrix, ritz, rule, method, "steerable" if guess else "lanczos")


def _conclude(
    matrix: ImageMatrix, ritz: Ritz, rule: StoppingRule, method: str, solver: str
) -> Decomposition:
    """Keep the vectors that the rule asks for."""
    shares = ritz.energies / matrix.energy
    k = rule.count(shares) or len(shares)
    basis = np.ascontiguousarray(ritz.vectors[:, :k].T)
    signs = fixed_signs(basis)
    basis *= signs[:, None]
    return Decomposition(
        basis,
        matrix.mean.astype(np.float32),
        np.sqrt(ritz.energies[:k]),
        np.cumsum(shares[:k]).clip(max=1),
        (ritz.products[:, :k] * signs / np.sqrt(matrix.weights[:, None])).astype(np.float32),
        method,
        matrix.center,
        matrix.source.image_shape,
        matrix.energy,
        solver,
    )


def fixed_signs(basis: np.ndarray) -> np.ndarray:
    """A row's sign is arbitrary. These make its largest value positive, as scikit-learn does."""
    return np.sign([row[np.abs(row).argmax()] for row in basis])


def warn_if_unmet(rule: StoppingRule, energy: np.ndarray, method: str) -> None:
    """`energy` is the cumulative recovery of the eigenimages that were found."""
    k, reached = len(energy), float(energy[-1])
    if rule.count(np.diff(energy, prepend=0)) or (rule.k is None and reached > 1 - 1e-5):
        return
    goal = f"The target of {100 * rule.energy:g} %" if rule.energy else "The stopping rule"
    goal = f"k = {rule.k}" if rule.k else goal
    cause = (
        "the harmonic transform offers no more; --method auto has no such loss"
        if method == "harmonic" and reached <= 1 - 1e-5
        else "the images span no more"
    )
    warnings.warn(
        f"{goal} was not reached: {k} eigenimages recover {100 * reached:.2f} %, and {cause}.",
        EigenposeWarning,
        stacklevel=3,
    )
