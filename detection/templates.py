"""A model's views as windows, and their eigenspace under a photograph's own clutter."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..alignment import aspects as rows
from ..alignment.aspects import Aspects
from ..alignment.outlines import N_OUTLINE, N_SURFACE
from ..core import Lens, Rigid
from .windows import FREQUENCIES, REACH, SPAN, basis

DIRECTIONS = 320
# What a window should show where the object is. These and the next two gave the best recall of the
# search alone on the first 20 LM-O frames.
_OUTSIDE, _INSIDE, _OUTLINE, _INNER_EDGE = 0.15, 0.8, 0.8, 0.65
_SHRINKAGE = 0.5  # of the mean variance, added to every variance before whitening
_DIMENSIONS = 110  # complex


class Templates(NamedTuple):
    aspect: np.ndarray  # (DIRECTIONS,) the aspect that each shows
    harmonics: np.ndarray  # (DIRECTIONS, CHANNELS, n_functions), as of windows


def make_templates(aspects: Aspects) -> Templates:
    """Of evenly spread aspects, each centred and scaled by its own silhouette."""
    directions, chosen = aspects.rotations[:, 2], [0]
    nearness = directions @ directions[0]
    while len(chosen) < DIRECTIONS:
        chosen.append(int(nearness.argmin()))
        nearness = np.maximum(nearness, directions @ directions[chosen[-1]])
    rotations, edges, surface, sizes = (each[chosen] for each in aspects[:4])
    poses = Rigid(rotations, np.array([0, 0, rows.DISTANCE]))[:, None]
    lens, zoom = Lens.centered(1, 1, rows.DISTANCE), SPAN / sizes[:, rows.SPAN, None]
    middles = lens.project(poses @ sizes[:, None, rows.CENTROID : rows.SPAN])

    def painted(points: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return _splat((lens.project(poses @ points) - middles) * zoom[..., None], amounts)

    areas = (np.arange(N_SURFACE) < sizes[:, rows.COUNT, None]) * (
        sizes[:, rows.STEP, None] * zoom
    ) ** 2
    color = _OUTSIDE + (_INSIDE - _OUTSIDE) * np.minimum(painted(surface[..., :3], areas), 1)
    nx, ny, _ = (rotations @ edges[:, 3:6]).swapaxes(0, 1)
    amounts = edges[:, rows.STRENGTH] * edges[:, rows.LENGTH] * zoom
    amounts *= np.where(np.arange(amounts.shape[1]) < N_OUTLINE, _OUTLINE, _INNER_EDGE)
    points = edges[:, :3].swapaxes(1, 2)
    cos2, sin2 = (painted(points, amounts * each) for each in (nx * nx - ny * ny, 2 * nx * ny))
    cos, sin = basis().spin
    channels = np.stack([color, cos2 * cos + sin2 * sin, sin2 * cos - cos2 * sin], axis=1)
    return Templates(np.array(chosen), basis().transform(channels.astype(np.float32)))


def _splat(places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Share `amounts` (n, points) among the cells round their `places`: (n, cells of the disc)."""
    side = 2 * REACH + 2
    places = np.clip(places + REACH, 0, 2 * REACH)
    (x, y), (right, down) = (np.moveaxis(each, -1, 0) for each in np.divmod(places, 1))
    first = ((np.arange(len(x))[:, None] * side + y) * side + x).astype(int).ravel()
    cells = sum(
        np.bincount(first + j * side + i, (amounts * across * along).ravel(), len(x) * side**2)
        for i, across in enumerate((1 - right, right))
        for j, along in enumerate((1 - down, down))
    )
    columns, lines = basis().cells + REACH
    return np.reshape(cells, (-1, side, side))[:, lines, columns]


def by_frequency(harmonics: np.ndarray) -> list[np.ndarray]:
    """For each frequency, every channel's rings (n, 3 rings)."""
    starts = np.searchsorted(basis().frequency, np.arange(FREQUENCIES + 1))
    return [harmonics[..., a:b].reshape(len(harmonics), -1) for a, b in pairwise(starts)]


class Clutter(NamedTuple):
    """What a photograph's windows are usually like. It has no up, so frequencies do not mix."""

    mean: np.ndarray  # of frequency 0
    whiteners: list[np.ndarray]

    @classmethod
    def of(cls, harmonics: np.ndarray) -> "Clutter":
        blocks = by_frequency(harmonics[:: 1 + len(harmonics) // 3000])
        mean = blocks[0].mean(axis=0)
        blocks[0] = blocks[0] - mean
        spectra = [np.linalg.eigh(block.conj().T @ block / len(block)) for block in blocks]
        floor = _SHRINKAGE * np.concatenate([values for values, _ in spectra]).mean() + 1e-4
        whiteners = [
            (vectors / np.sqrt((np.maximum(values, 0) + floor) / (2 if m else 1))).astype(
                np.complex64
            )
            for m, (values, vectors) in enumerate(spectra)
        ]
        return cls(mean, whiteners)

    def whiten(self, harmonics: np.ndarray) -> list[np.ndarray]:
        blocks = by_frequency(harmonics)
        blocks[0] = blocks[0] - self.mean
        return [block @ whitener for block, whitener in zip(blocks, self.whiteners, strict=True)]


class EigenTemplates(NamedTuple):
    """The principal subspace of every roll of every whitened template.

    Rolls only shift phases, so it is one small decomposition for each frequency.
    """

    bases: list[np.ndarray]  # for each frequency, (its rings, its dimensions)
    coordinates: np.ndarray  # (dimensions, 2, DIRECTIONS) float32: of unit templates
    starts: np.ndarray  # (FREQUENCIES + 1,) of each frequency's dimensions

    @classmethod
    def of(cls, templates: Templates, clutter: Clutter) -> "EigenTemplates":
        blocks = clutter.whiten(templates.harmonics)
        norms = np.linalg.norm(np.hstack(blocks), axis=1, keepdims=True)
        spectra = [np.linalg.eigh((block / norms).conj().T @ (block / norms)) for block in blocks]
        least = np.sort(np.concatenate([values for values, _ in spectra]))[-_DIMENSIONS]
        # An even number of each lets the matching loop take two at a time.
        counts = [min(round(np.sum(v >= least) / 2) * 2, len(v) // 2 * 2) for v, _ in spectra]
        bases = [
            vectors[:, ::-1][:, :n].copy() for (_, vectors), n in zip(spectra, counts, strict=True)
        ]
        found = np.hstack([block @ each for block, each in zip(blocks, bases, strict=True)])
        found /= np.linalg.norm(found, axis=1, keepdims=True)
        return cls(
            bases, np.stack([found.real.T, found.imag.T], axis=1).copy(), np.cumsum([0, *counts])
        )

    def project(self, whitened: list[np.ndarray]) -> np.ndarray:
        """The coordinates (n, dimensions) of whitened windows."""
        return np.hstack([block @ each for block, each in zip(whitened, self.bases, strict=True)])
