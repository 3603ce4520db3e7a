"""From a query's layers to a few distinct, refined poses of one object."""

from typing import Any, NamedTuple

import numpy as np

from ...core.rigid import rotation_from_rotvec_rad
from ...scenes.rotations import OPTICAL_AXIS
from ..keyviews.keys import KeyViews
from ..keyviews.layers import FREQUENCIES, SHADING
from .refine import cost_of, improve, layer_kinds
from .tuning import REFINEMENT

_AT_ONCE = 8  # queries whose sweep stays in the processor's cache


class Candidates(NamedTuple):
    rotations: np.ndarray  # (n_queries, n, 3, 3), the best first; there may be repeats
    misfits: np.ndarray  # (n_queries, n, 4 or 5)
    costs: np.ndarray  # (n_queries, n)


class Matcher:
    """One object's key views, laid out so that every roll of each is tried at once."""

    def __init__(self, keys: KeyViews) -> None:
        self.keys = keys
        layers = keys.layers.copy()
        shading = layers.reshape(*layers.shape[:2], -1)[:, keys.n_plain :]
        gram = shading @ shading.swapaxes(1, 2) + 1e-5 * np.eye(shading.shape[1])
        shading[:] = np.linalg.inv(np.linalg.cholesky(gram)).astype(np.float32) @ shading
        # (layer, frequency, real and imaginary rings, key)
        self._spectra = (
            layers.transpose(1, 4, 2, 3, 0)
            .reshape(layers.shape[1], FREQUENCIES, -1, len(layers))
            .copy()
        )
        n_rolls = REFINEMENT.rolls if keys.manifold.axis is None else 1
        rolls = 2 * np.pi * np.arange(n_rolls) / n_rolls
        self._rolls = rotation_from_rotvec_rad(rolls[:, None] * OPTICAL_AXIS)
        waves = np.exp(1j * np.outer(rolls, np.arange(FREQUENCIES)))
        self._waves = waves.conj().astype(np.complex64).view(np.float32)

    def refined(self, queries: np.ndarray, proposed: np.ndarray, kept: int) -> Candidates:
        """Refine `proposed` (n_queries, n, 3, 3) and the best of a sweep, and keep `kept`."""
        rotations = np.concatenate([proposed, self._sweep(queries, 2 * kept)], axis=1)
        rotations, _ = self._descend(queries, rotations, 2, kept)
        rotations, misfits = self._descend(queries, rotations, 3, kept)
        # Of two equivalent poses, the one nearer a key view fits better. What leaving that view
        # out does to the best pose shows how much of a rival's misfit may be due to this.
        sparser, _ = improve(self.keys, queries, rotations[:, :1], without_nearest=True)
        allowed = cost_of(
            misfits + REFINEMENT.sampling_allowance * np.maximum(sparser - misfits[:, :1], 0)
        )
        costs = cost_of(misfits[:, :1]) + np.maximum(allowed - allowed[:, :1], 0)
        return Candidates(rotations, misfits, costs)

    def followed(self, queries: np.ndarray, starts: np.ndarray) -> Candidates:
        """Refine one pose (n_queries, 1, 3, 3) each, first brought onto the manifold."""
        manifold = self.keys.manifold
        if manifold.axis is not None:
            starts = self.keys.rotations[manifold.nearness(starts[:, 0]).argmax(axis=1)][:, None]
        rotations, misfits = self._descend(queries, starts, 6, 1)
        return Candidates(rotations, misfits, cost_of(misfits))

    def _descend(
        self, queries: np.ndarray, rotations: np.ndarray, steps: int, kept: int
    ) -> tuple[np.ndarray, np.ndarray]:
        for _ in range(steps - 1):
            _, rotations = improve(self.keys, queries, rotations)
        misfits, rotations = improve(self.keys, queries, rotations)
        chosen = distinct(rotations, cost_of(misfits), kept, REFINEMENT.same_pose_deg)
        return rotations[chosen], misfits[chosen]

    def _sweep_costs(self, queries: np.ndarray) -> np.ndarray:
        """(rolls, n_queries, keys): the cost of each pose."""
        # Rows whose products with a key are the real and imaginary parts of query x conjugate key.
        real, imaginary = queries[:, 0].transpose(2, 1, 4, 0, 3)
        rows = np.ascontiguousarray(np.block([[real, imaginary], [imaginary, -real]]))
        costs = np.zeros((len(self._rolls), len(queries) * len(self.keys.rotations)), np.float32)
        for layer, kind in enumerate(layer_kinds(self.keys)):
            keys = self._spectra[layer : None if kind == SHADING else layer + 1]
            misfits: Any = np.float32(1 + REFINEMENT.sweep_misfits[kind])
            for key in keys:
                matches = self._waves @ (rows[layer] @ key).reshape(2 * FREQUENCIES, -1)
                matches *= matches if len(keys) > 1 else abs(matches)
                misfits = np.subtract(misfits, matches, out=matches)
            np.log(misfits, out=misfits)
            misfits *= np.float32(REFINEMENT.weights[kind])
            costs += misfits
        return costs.reshape(len(self._rolls), len(queries), -1)

    def _sweep(self, queries: np.ndarray, count: int) -> np.ndarray:
        # Only the best of each run of rolls competes; the rest would crowd other poses out.
        run = min(REFINEMENT.run_of_rolls, len(self._rolls))
        some = (queries[start : start + _AT_ONCE] for start in range(0, len(queries), _AT_ONCE))
        cost = np.concatenate(list(map(self._sweep_costs, some)), axis=1)
        cost = cost.reshape(-1, run, *cost.shape[1:])
        least = cost.min(axis=1).swapaxes(0, 1).reshape(len(queries), -1)
        peaks = np.argpartition(least, min(REFINEMENT.peaks, least.shape[1]) - 1, axis=1)[
            :, : REFINEMENT.peaks
        ]
        which, key = np.divmod(peaks, len(self.keys.rotations))
        rolls = cost[which, :, np.arange(len(queries))[:, None], key]
        rotations = self._rolls[which * run + rolls.argmin(axis=-1)] @ self.keys.rotations[key]
        cost = np.take_along_axis(least, peaks, axis=1)
        return rotations[distinct(rotations, cost, count, REFINEMENT.starts_apart_deg)]


def distinct(
    rotations: np.ndarray, costs: np.ndarray, count: int, apart_deg: float
) -> tuple[np.ndarray, np.ndarray]:
    """An index that picks the `count` cheapest of each row (n, m), none near a cheaper one.

    Where there are too few, the cheapest is repeated.
    """
    rows, flat, left = np.arange(len(costs)), rotations.reshape(*costs.shape, 9), costs.copy()
    chosen = np.empty((len(costs), count), int)
    for i in range(count):
        chosen[:, i] = np.where(
            left.min(axis=1) < np.inf, left.argmin(axis=1), costs.argmin(axis=1)
        )
        traces = np.einsum("nmi,ni->nm", flat, flat[rows, chosen[:, i]])
        left[traces > 1 + 2 * np.cos(np.radians(apart_deg))] = np.inf
    return rows[:, None], chosen
