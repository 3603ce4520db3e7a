"""Key views: one training view for each direction, kept in the form that refinement blends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.half import to_single
from ...render import Dataset
from ...scenes.rotations import OPTICAL_AXIS, angle_about_rad
from .appearance import with_hues
from .charts import Chart, Manifold
from .layers import FREQUENCIES, OUTLINE, SHADING
from .reading import KeyReader

_ALIGNED = 24  # keys round each one: all that can share a chart with it
_MOST_SWING_RAD = 1.1
_SWING_COST = 1.5  # per square radian, against the logarithm of the misfit


@dataclass(frozen=True, eq=False)
class KeyViews:
    rotations: np.ndarray  # (n, 3, 3) for a camera that looks at the object's centre
    spectra: np.ndarray  # (n, layers, 2, rings, frequencies) float16: see `describe`
    # (n, 4): the object's centre x, y, z for a camera that looks at the silhouette's centroid,
    # and the silhouette's RMS radius at that depth, all in the model's unit
    anchors: np.ndarray
    hues: np.ndarray | None = None  # (n, 2, rings, frequencies) float16: see `describe_hues`

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, color: bool = False, threads: bool = True
    ) -> "KeyViews":
        reader = KeyReader(dataset, color)
        views = Manifold(reader.rotations).spread_out()
        return cls(reader.rotations[views], *reader.describe(views, threads))

    @property
    def n_plain(self) -> int:
        """The number of `layers` before those of shading."""
        return SHADING + (self.hues is not None)

    @cached_property
    def manifold(self) -> Manifold:
        return Manifold(self.rotations)

    @cached_property
    def layers(self) -> np.ndarray:
        """`spectra` and any `hues`, in single precision."""
        return to_single(self.spectra if self.hues is None else with_hues(self.spectra, self.hues))

    @cached_property
    def alignments(self) -> np.ndarray:
        """(n, n): the further roll that best lays key j's outline on key i's, for keys near i.

        Seen nearly end on, a long object swings round in the image as the view shifts a little.
        Blending views that are first lined up takes that swing out.
        """
        n, rotations = len(self.rotations), self.rotations
        table = np.zeros((n, n), np.float32)
        if self.manifold.axis is not None:
            return table
        outlines = self.layers[:, OUTLINE, 0] + 1j * self.layers[:, OUTLINE, 1]
        m, rolls = np.arange(FREQUENCIES), np.linspace(-_MOST_SWING_RAD, _MOST_SWING_RAD, 101)
        waves = np.exp(-1j * np.outer(m, rolls)).astype(np.complex64)
        for others in np.argsort(-self.manifold.nearness(rotations), axis=1).T[1:_ALIGNED]:
            twist = angle_about_rad(rotations[others] @ rotations.swapaxes(1, 2), OPTICAL_AXIS)
            products = (outlines.conj() * outlines[others]).sum(axis=1)
            matches = (products * np.exp(1j * np.outer(twist, m))).astype(np.complex64) @ waves
            # The second term keeps round outlines, which match at any roll, where they are.
            costs = np.log(np.maximum(1 - matches.real, 0) + 1e-3) + _SWING_COST * rolls**2
            table[np.arange(n), others] = rolls[costs.argmin(axis=1)]
        return table

    def chart(self, rotations: np.ndarray, without_nearest: bool = False) -> Chart:
        """The manifold's chart, through the rolls of `alignments`."""
        keys, turns, weights, _ = self.manifold.chart(rotations, without_nearest)
        swings = self.alignments[keys[:, :1], keys]
        here = np.einsum("ndk,nk->nd", weights, swings)
        return Chart(keys, turns + swings - here[:, :1], weights, here[:, 1:])

    def anchors_at(self, rotations: np.ndarray) -> np.ndarray:
        """`anchors` for any poses on the manifold."""
        keys, turns, weights, _ = self.chart(rotations)
        x, y, depth, size = np.moveaxis(self.anchors[keys], -1, 0)
        aside = (weights[:, 0] * (x + 1j * y) * np.exp(1j * turns)).sum(axis=1)
        lengths = [np.exp((weights[:, 0] * np.log(each)).sum(axis=1)) for each in (depth, size)]
        return np.stack([aside.real, aside.imag, *lengths], axis=1)
