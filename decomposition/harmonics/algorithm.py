"""The skeleton of all the harmonic algorithms: transform, select, decompose, extend."""

import numpy as np

from ..matrix import NothingToDecompose
from ..solvers.krylov import (
    NULL_SHARE,
    Ritz,
    falling_eigenpairs,
    gram,
    refine,
    straightened,
    with_spares,
)
from ..solvers.rules import StoppingRule
from .spectrum import Selection, Spectrum

_TOLERANCE = 1e-5  # of the kept harmonic images' energy; far below what the transform loses
_DENSE_IMAGES = 900  # up to which their Gram matrix is quicker than iteration
_ORTHOGONAL = 1e-3  # the off-diagonal share of a Gram matrix that the square raster accounts for


def harmonic_vectors(spectrum: Spectrum, rule: StoppingRule) -> tuple[Ritz, int]:
    """Estimated eigenimages, measured on the matrix itself, and how many harmonics were kept.

    Where the rule cannot be met, they are all that the whole spectrum offers.
    """
    rounds = _rounds(spectrum, rule)
    if not rounds[0].any():
        raise NothingToDecompose(
            "The harmonics of so coarse a grid hold none of the energy; use --method auto."
        )
    first = _Round(spectrum, rounds[0], rule)
    if not first.met and len(rounds) > 1:
        # The transform is lossy. If even the last round fails, those between are not worth a try.
        last = _Round(spectrum, rounds[-1], rule, first)
        for kept in rounds[1:-1] if last.met else ():
            if (first := _Round(spectrum, kept, rule, first)).met:
                break
        else:
            first = last
    return first.measured, int(first.kept.sum())


def _rounds(spectrum: Spectrum, rule: StoppingRule) -> list[np.ndarray]:
    energies = spectrum.energies
    each = [
        plan.rounds(part, rule.energy)
        for plan, part in zip(spectrum.plans, spectrum.by_plan(energies), strict=True)
    ]
    rounds = [
        np.concatenate([own[min(index, len(own) - 1)] for own in each])
        & (energies > NULL_SHARE * spectrum.matrix.energy)
        for index in range(max(map(len, each)))
    ]
    if (only := spectrum.plans[0].settings.only_round) is not None:
        return [rounds[min(only, len(rounds) - 1)]]
    # A count says nothing of energy, and the last vectors of a round are its worst.
    return [kept for kept in rounds[:-1] if kept.sum() >= 2 * (rule.k or 1)] + rounds[-1:]


class _Round:
    """The decomposition of one choice of harmonic images."""

    def __init__(
        self,
        spectrum: Spectrum,
        kept: np.ndarray,
        rule: StoppingRule,
        earlier: "_Round | None" = None,
    ) -> None:
        self.kept = kept
        selection, count = spectrum.select(kept), int(kept.sum())
        wanted, start = rule, None
        if earlier is not None:
            # An update: the vectors in hand span the old images, so only the new ones are added.
            new = _rows(selection, np.flatnonzero(~earlier.kept[kept]))
            wanted, start = StoppingRule(k=count), np.hstack([earlier.vectors, new])
        elif rule.energy is not None:
            # The kept images hold only a part of the energy, so more of theirs is needed.
            share = rule.energy * spectrum.matrix.energy / selection.energies.sum()
            wanted = StoppingRule(energy=min(share, max(rule.energy, 0.97)))
        while True:
            self.vectors = start = _decompose(selection, wanted, start)
            self.measured = _measure(spectrum, self.vectors)
            self.met = rule.count(self.measured.energies / spectrum.matrix.energy) is not None
            found = self.vectors.shape[1]
            if self.met or found >= count or found < (wanted.k or 0):
                return
            wanted, start = StoppingRule(k=2 * found), None if _is_small(selection) else start


def _rows(selection: Selection, indices: np.ndarray) -> np.ndarray:
    """Some of the kept images, as columns."""
    rows = np.arange(len(selection.energies))
    return selection.transposed_times((rows[:, None] == indices).astype(np.float32))


def _is_small(selection: Selection) -> bool:
    return selection.images is not None and len(selection.images) <= _DENSE_IMAGES


def _decompose(selection: Selection, rule: StoppingRule, start: np.ndarray | None) -> np.ndarray:
    """The leading singular vectors of the kept images, improving on `start` if there is one."""
    (plan, *others), energies = selection.spectrum.plans, selection.energies
    total = float(energies.sum())
    if plan.grid.kind == "roll" and not others:
        # Rotated copies have a circulant Gram matrix, so their harmonic images are orthogonal
        # already. That fails if the shading changes with roll.
        strongest = np.argsort(-energies, kind="stable")
        images = _rows(
            selection, strongest[: with_spares(rule.wanted(energies[strongest] / total))]
        )
        inner = gram(images)
        if np.sum(np.diag(inner) ** 2) >= (1 - _ORTHOGONAL) * np.sum(inner**2):
            return np.linalg.qr(images).Q
    if start is None and selection.images is not None and _is_small(selection):
        values, left = falling_eigenpairs(gram(selection.images.T))
        count = with_spares(rule.wanted(values / total))
        vectors = selection.transposed_times((left / np.sqrt(values))[:, :count].astype(np.float32))
        return straightened(vectors)
    if start is None:
        shape = len(energies), with_spares(rule.wanted(np.zeros(0)))
        start = selection.transposed_times(
            np.random.default_rng(0).standard_normal(shape, np.float32)
        )
    return refine(selection.both_products, start, rule, lambda: total, _TOLERANCE).vectors


def _measure(spectrum: Spectrum, vectors: np.ndarray) -> Ritz:
    """Sort by the energy found in the images themselves, which the transform only estimates."""
    vectors = spectrum.whole(vectors)
    products = spectrum.matrix.times(vectors)
    energies = np.einsum("ij,ij->j", products, products, dtype=float)
    order = np.argsort(-energies, kind="stable")
    return Ritz(vectors[:, order], products[:, order], energies[order])
