"""A model's views as windows, and their eigenspace under a photograph's own clutter."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..alignment import aspects as rows
from ..alignment.aspects import Aspects
from ..alignment.outlines import N_OUTLINE, N_SURFACE
from ..core import Lens, Rigid
from .windows import CHANNELS, FREQUENCIES, REACH, SPAN, basis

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


@cache
def _bands() -> tuple[list[slice], list[slice]]:
    """Each frequency's columns: among a channel's functions, and among whitened coefficients."""
    own = [np.flatnonzero(basis().frequency == m) for m in range(FREQUENCIES)]
    ends = CHANNELS * np.cumsum([0, *map(len, own)])
    return [slice(each[0], each[-1] + 1) for each in own], [slice(*each) for each in pairwise(ends)]


def _by_frequency(harmonics: np.ndarray) -> list[np.ndarray]:
    """For each frequency, every channel's rings (n, 3 rings)."""
    return [
        harmonics[..., band].reshape(len(harmonics), CHANNELS * (band.stop - band.start))
        for band in _bands()[0]
    ]


class Clutter(NamedTuple):
    """What a photograph's windows are usually like. It has no up, so frequencies do not mix."""

    mean: np.ndarray  # of frequency 0
    whiteners: list[np.ndarray]

    @classmethod
    def of(cls, harmonics: np.ndarray) -> "Clutter":
        blocks = _by_frequency(harmonics)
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

    def whiten(self, harmonics: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The coefficients (n, CHANNELS n_functions), in the order of their frequencies."""
        blocks = _by_frequency(harmonics)
        blocks[0] = blocks[0] - self.mean
        if out is None:
            out = np.empty((len(harmonics), CHANNELS * harmonics.shape[2]), np.complex64)
        for block, whitener, band in zip(blocks, self.whiteners, _bands()[1], strict=True):
            np.matmul(block, whitener, out=out[:, band])
        return out


class EigenTemplates(NamedTuple):
    """The principal subspace of every roll of every whitened template.

    Rolls only shift phases, so it is one small decomposition for each frequency.
    """

    bases: list[np.ndarray]  # for each frequency, (its rings, its dimensions)
    coordinates: np.ndarray  # (dimensions, 2, DIRECTIONS) float32: of unit templates
    starts: np.ndarray  # (FREQUENCIES + 1,) of each frequency's dimensions

    @classmethod
    def of(cls, templates: Templates, clutter: Clutter) -> "EigenTemplates":
        whitened = clutter.whiten(templates.harmonics)
        norms = np.linalg.norm(whitened, axis=1, keepdims=True)
        blocks = [whitened[:, band] for band in _bands()[1]]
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

    def project(self, whitened: np.ndarray) -> np.ndarray:
        """The coordinates (n, dimensions) of whitened windows."""
        found = np.empty((len(whitened), self.starts[-1]), np.complex64)
        for each, band, ends in zip(self.bases, _bands()[1], pairwise(self.starts), strict=True):
            np.matmul(whitened[:, band], each, out=found[:, slice(*ends)])
        return found

    def promise(self, coordinates: np.ndarray) -> np.ndarray:
        """Two standard deviations above each window's mean match, over all templates and rolls."""
        parts, still = coordinates.view(np.float32), 2 * self.starts[1]
        templates = self.coordinates.reshape(-1, DIRECTIONS)
        mean = templates[:still].mean(axis=1)  # of the frequency that no roll changes
        variances = (templates**2).mean(axis=1)
        variances[:still] -= mean**2
        variances = variances.reshape(-1, 2).sum(axis=1).repeat(2).clip(0)
        return parts[:, :still] @ mean + 2 * np.sqrt(parts**2 @ variances)
