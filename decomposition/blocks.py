"""A few hundred images in memory, and what each pass over the matrix does with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from .sources import Piece, Source


class Tally(NamedTuple):
    """What the first reading of a block tells."""

    moments: np.ndarray  # (2, n_pixels): weighted sums of the values and of their squares
    placements: np.ndarray


class Block(NamedTuple):
    """Images without the pixels that are black in all of them, often half of the frame."""

    part: int
    rows: slice  # in the matrix
    pixels: np.ndarray  # those that are kept, ascending
    values: np.ndarray  # (rows, pixels) float32
    weights: np.ndarray  # (rows, 1) float32

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The images' values at any pixels."""
        if not len(self.pixels):
            return np.zeros((len(self.values), len(pixels)), np.float32)
        nearest = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
        values = np.empty((len(self.values), len(pixels)), np.float32)
        _gather(self.values, nearest.astype(np.uint32), values)
        values *= self.pixels[nearest] == pixels
        return values


def load_block(source: Source, pieces: Sequence[Piece], weights: np.ndarray) -> tuple[Block, Tally]:
    """Read pieces of one dataset. `weights` has one entry for each image of the source."""
    moments = np.zeros((2, source.n_pixels))
    chunks, placements = [], []
    for piece in pieces:
        vectors, places = source.load(piece)
        chunks.append(vectors.reshape(-1, source.n_pixels))
        placements.append(places)
        _add_moments(chunks[-1], weights[piece.rows], moments[0], moments[1])
    rows = slice(pieces[0].rows.start, pieces[-1].rows.stop)
    pixels = np.flatnonzero(moments[1]).astype(np.uint32)
    values, first = np.empty((rows.stop - rows.start, len(pixels)), np.float32), 0
    for chunk in chunks:
        _gather(chunk, pixels, values[first : (first := first + len(chunk))])
    block = Block(pieces[0].part, rows, pixels, values, weights[rows, None].astype(np.float32))
    return block, Tally(moments, np.concatenate(placements))


@njit(nogil=True, cache=True)
def _add_moments(
    images: np.ndarray, weights: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    for i in range(len(images)):
        image, weight = images[i], weights[i]
        for p in range(len(image)):
            weighted = weight * image[p]
            sums[p] += weighted
            squares[p] += weighted * image[p]


@njit(nogil=True, cache=True)
def _gather(images: np.ndarray, pixels: np.ndarray, gathered: np.ndarray) -> None:
    for i in range(len(images)):
        image, row = images[i], gathered[i]
        for p in range(len(pixels)):
            row[p] = image[pixels[p]]


@njit(nogil=True, cache=True)
def add_rows(total: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`total[rows] += values`, without its two temporary copies."""
    for i in range(len(rows)):
        target, row = total[rows[i]], values[i]
        for j in range(len(row)):
            target[j] += row[j]
