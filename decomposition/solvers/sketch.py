"""A first guess at how the images combine into eigenimages, from far fewer columns than pixels."""

from math import prod
from typing import NamedTuple

import numpy as np

from ...core.lanes import aligned
from ..blocks import Block
from ..matrix import ImageMatrix
from ..sources import raster_shape
from .krylov import falling_eigenpairs, gram, orthonormal, with_spares
from .rules import StoppingRule


class _Tuning(NamedTuple):
    """Chosen for speed, not fitted: the solver checks the guess, and improves it if need be."""

    cells_per_vector: int = 16
    detail_pixels: int = 256  # sampled at full resolution
    detail_weight: float = 0.4  # of those pixels, outside their shared directions
    shared_directions: int = 3
    power_steps: int = 4


_TUNING = _Tuning()


class Guess(NamedTuple):
    left_vectors: np.ndarray  # (n_images, p)
    energy: float  # that the guess has seen, of the matrix's own


def sketched_guess(matrix: ImageMatrix, rule: StoppingRule) -> Guess:
    columns = sketch(matrix, sketch_cell(matrix.source.image_shape, matrix.n_images, rule))
    return Guess(left_vectors(columns, rule), float(np.vdot(columns, columns)))


def sketch_cell(image_shape: tuple[int, ...], n_images: int, rule: StoppingRule) -> tuple[int, int]:
    """The largest cell of pixels, height and width, that still shows the eigenimages wanted."""
    width = with_spares(rule.k or 64)
    # With few images a finer sketch costs less than the further pass that it saves.
    area = min(prod(image_shape) / (_TUNING.cells_per_vector * width), n_images / (2 * width))
    if prod(image_shape[2:]) > 1:  # a wider cell would add the channels up, and lose the hue
        return int(np.clip(round(area), 1, image_shape[0])), 1
    height = int(np.clip(round(np.sqrt(area)), 1, image_shape[0]))
    return height, int(np.clip(round(area / height), 1, image_shape[1]))


def sketch(matrix: ImageMatrix, cell: tuple[int, int]) -> np.ndarray:
    """A few columns S for which S S^T is close to A A^T.

    The images at low resolution carry most of that. The detail that they lose is sampled, each
    pixel with a chance that follows its energy, so that nothing strong is passed over.
    """
    _, width = raster_shape(matrix.source.image_shape)
    y, x = np.divmod(np.arange(matrix.n_pixels), width)
    cells = y // cell[0] * -(-width // cell[1]) + x // cell[1]
    varying = np.bincount(cells, matrix.pixel_energy) > 0
    bins = (np.cumsum(varying) * varying)[cells]  # all the constant cells count as one, the first
    roots = np.sqrt(np.bincount(bins).clip(min=1)).astype(np.float32)
    mean = np.bincount(bins, matrix.mean).astype(np.float32)
    pixels, scales = _draw(matrix.pixel_energy, _TUNING.detail_pixels * (prod(cell) > 1))
    columns, homes = aligned(matrix.n_images, len(roots) + len(pixels)), bins[pixels]

    def fill(block: Block) -> None:
        rows = columns[block.rows]
        sums, detail = np.split(rows, [len(roots)], axis=1)
        sums[:] = -mean
        block.add_to_bins(bins, rows)
        sums *= 1 / roots
        centered = block.at(pixels) - matrix.mean[pixels].astype(np.float32)
        detail[:] = scales * (centered - rows.take(homes, axis=1) / roots[homes])

    list(matrix.map(fill))
    if len(pixels):
        _damp_noise(columns[:, len(roots) :])
    return columns


def _damp_noise(detail: np.ndarray) -> None:
    """Weaken sampled columns, whose chance patterns mislead, in all but what many of them share."""
    inner = detail.T @ detail
    norms = np.sqrt(inner.diagonal()).clip(min=1e-15)
    shared = _leading_eigenvectors(inner / norms / norms[:, None], StoppingRule(k=1))
    strongest = orthonormal(shared[:, : _TUNING.shared_directions] * norms[:, None])
    strong = detail @ strongest @ ((1 - _TUNING.detail_weight) * strongest.T)
    detail *= _TUNING.detail_weight
    detail += strong


def _draw(energy: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels spread evenly through the energy, and the scales that make up for the others."""
    marks = (np.arange(count) + np.random.default_rng(0).random(count)) / max(1, count)
    running = np.cumsum(energy)
    pixels, repeats = np.unique(np.searchsorted(running, marks * running[-1]), return_counts=True)
    return pixels, np.sqrt(repeats * running[-1] / (count * energy[pixels])).astype(np.float32)


def left_vectors(array: np.ndarray, rule: StoppingRule) -> np.ndarray:
    """The leading left singular vectors, roughly, and not of unit length."""
    wide = array.shape[0] <= array.shape[1]
    vectors = _leading_eigenvectors(array @ array.T if wide else array.T @ array, rule)
    return vectors if wide else array @ vectors


def _separated(vectors: np.ndarray) -> np.ndarray:
    """Quicker than `orthonormal`, but a dependent column is left short and is not dropped."""
    inner = gram(vectors)
    inner[np.diag_indices_from(inner)] += 1e-11 * inner.diagonal() + 1e-60
    return vectors @ np.linalg.inv(np.linalg.cholesky(inner).T).astype(np.float32)


def _leading_eigenvectors(inner: np.ndarray, rule: StoppingRule) -> np.ndarray:
    rng, total = np.random.default_rng(0), np.trace(inner)
    vectors, width = np.zeros((len(inner), 0), np.float32), with_spares(rule.wanted(np.zeros(0)))
    while 5 * width < len(inner):
        fresh = rng.standard_normal((len(inner), width - vectors.shape[1]), np.float32)
        images = inner @ np.hstack([vectors, fresh])
        for _ in range(_TUNING.power_steps - 1):
            vectors = _separated(images)
            images = inner @ vectors
            # Centring the unwanted eigenvalues on zero makes them fade twice as fast.
            images -= np.linalg.eigvalsh(vectors.T @ images).min(initial=total) / 2 * vectors
        vectors = orthonormal(images)
        images = inner @ vectors
        energies, turn = falling_eigenpairs((vectors.T @ images).astype(float))
        vectors = images @ (turn / energies).astype(np.float32)
        k = rule.wanted(energies / total)
        if k <= len(energies) or len(energies) < width:
            return vectors[:, : with_spares(k)]
        width = with_spares(k)
    energies, vectors = falling_eigenpairs(inner.astype(float))
    return vectors[:, : with_spares(rule.wanted(energies / total))].astype(np.float32)
