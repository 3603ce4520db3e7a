"""The skeleton of all the harmonic algorithms: transform, select, decompose, extend."""

import numpy as np

from ..solvers.krylov import NULL_SHARE, Ritz, gram, refine, with_spares
from ..solvers.rules import StoppingRule
from .spectrum import Selection, Spectrum

_TOLERANCE = 1e-5  # of the kept harmonic images' energy; far below what the transform loses
_ORTHOGONAL = 1e-3  # the off-diagonal share of a Gram matrix that the square raster accounts for


def harmonic_vectors(spectrum: Spectrum, rule: StoppingRule) -> tuple[Ritz, int]:
    """Estimated eigenimages, measured on the matrix itself, and how many harmonics were kept.

    Where the rule cannot be met, they are all that the whole spectrum offers.
    """
    rounds = _rounds(spectrum, rule)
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
        selection, wanted, count = spectrum.select(kept), rule, int(kept.sum())
        if earlier is None:
            width = with_spares(rule.wanted(np.zeros(0)))
            mixtures = (
                np.eye(count, dtype=np.float32)
                if count < 4 * width  # iterating would cost more than taking them all
                else np.random.default_rng(0).standard_normal((count, width), np.float32)
            )
            self.vectors = selection.transposed_times(mixtures)
        else:  # update: the vectors in hand span the old images, so only the new ones are added
            self.vectors = np.hstack([earlier.vectors, _rows(selection, ~earlier.kept[kept])])
            wanted = StoppingRule(k=count)
        while True:
            self.vectors = _decompose(selection, self.vectors, wanted)
            self.measured = _measure(spectrum, self.vectors)
            self.met = rule.count(self.measured.energies / spectrum.matrix.energy) is not None
            found = self.vectors.shape[1]
            if self.met or found >= count or found < (wanted.k or 0):
                return
            wanted = StoppingRule(k=2 * found)


def _rows(selection: Selection, which: np.ndarray) -> np.ndarray:
    """Some of the kept images, as columns."""
    rows = np.arange(len(selection.energies))
    return selection.transposed_times((rows[:, None] == rows[which]).astype(np.float32))


def _decompose(selection: Selection, start: np.ndarray, rule: StoppingRule) -> np.ndarray:
    total = float(selection.energies.sum())
    (plan, *others), energies = selection.spectrum.plans, selection.energies
    if plan.grid.kind == "roll" and not others:
        # Rotated copies have a circulant Gram matrix, so their harmonic images are orthogonal
        # already. That fails if the shading changes with roll.
        strongest = np.argsort(-energies, kind="stable")
        count = with_spares(rule.wanted(energies[strongest] / total))
        images = _rows(selection, strongest[:count])
        inner = gram(images)
        if np.sum(np.diag(inner) ** 2) >= (1 - _ORTHOGONAL) * np.sum(inner**2):
            return np.linalg.qr(images).Q
    return refine(selection.both_products, start, rule, lambda: total, _TOLERANCE).vectors


def _measure(spectrum: Spectrum, vectors: np.ndarray) -> Ritz:
    """Sort by the energy found in the images themselves, which the transform only estimates."""
    vectors = spectrum.whole(vectors)
    products = spectrum.matrix.times(vectors)
    energies = np.einsum("ij,ij->j", products, products, dtype=float)
    order = np.argsort(-energies, kind="stable")
    return Ritz(vectors[:, order], products[:, order], energies[order])
