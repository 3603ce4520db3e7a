"""A few hundred images in memory, and what each pass over the matrix does with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.compiling import exact
from .sources import Piece, Source, raster_shape


class Tally(NamedTuple):
    """What the first reading of a block tells."""

    moments: np.ndarray  # (2, n_pixels): weighted sums of the values and of their squares
    framings: np.ndarray  # (n_views, 4): see `Framed`


class Block(NamedTuple):
    """Images without the pixels that are black in all of them, often half of the frame."""

    part: int
    rows: slice  # in the matrix
    pixels: np.ndarray  # those that are kept, ascending
    values: np.ndarray  # (rows, pixels) float32
    weights: np.ndarray  # (rows, 1) float32
    binned: np.ndarray | None  # (rows, cells): the sum over each cell of pixels

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The images' values at any pixels."""
        if not len(self.pixels):
            return np.zeros((len(self.values), len(pixels)), np.float32)
        nearest = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
        values = np.empty((len(self.values), len(pixels)), np.float32)
        _gather(self.values, nearest.astype(np.uint32), values)
        values *= self.pixels[nearest] == pixels
        return values


def load_block(
    source: Source, pieces: Sequence[Piece], weights: np.ndarray, cell: tuple[int, int] | None
) -> tuple[Block, Tally]:
    """Read pieces of one dataset. `weights` has one entry for each image of the source."""
    height, width = raster_shape(source.image_shape)
    moments = np.zeros((2, height * width))
    chunks, framings, binned = [], [], []
    for piece in pieces:
        vectors, framing = source.load(piece)
        chunks.append(vectors.reshape(-1, height * width))
        framings.append(framing)
        _add_moments(chunks[-1], weights[piece.rows], moments[0], moments[1])
        if cell is not None:
            binned.append(bin_frames(vectors.reshape(-1, height, width), *cell))
    rows = slice(pieces[0].rows.start, pieces[-1].rows.stop)
    pixels = np.flatnonzero(moments[1]).astype(np.uint32)
    if source.in_place and len(chunks) == 1 and len(pixels):
        # Only the black pixels before the first and after the last can go without a copy.
        pixels = np.arange(pixels[0], pixels[-1] + 1, dtype=np.uint32)
        values = chunks[0][:, pixels[0] : pixels[-1] + 1]
    else:
        values, first = np.empty((rows.stop - rows.start, len(pixels)), np.float32), 0
        for chunk in chunks:
            _gather(chunk, pixels, values[first : (first := first + len(chunk))])
    own_weights = weights[rows, None].astype(np.float32)
    bins = np.concatenate(binned) if binned else None
    block = Block(pieces[0].part, rows, pixels, values, own_weights, bins)
    return block, Tally(moments, np.concatenate(framings))


@exact
def _add_moments(
    images: np.ndarray, weights: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    for i in range(0, len(images), 2):  # two at a time halves the traffic to the sums
        j = min(i + 1, len(images) - 1)
        one, other, weight, other_weight = images[i], images[j], weights[i], weights[j] * (j > i)
        for p in range(len(one)):
            a, b = weight * one[p], other_weight * other[p]
            sums[p] += a + b
            squares[p] += a * one[p] + b * other[p]


def bin_frames(frames: np.ndarray, cell_height: int, cell_width: int) -> np.ndarray:
    """Sum frames (n, y, x) over cells, which run row by row: (n, cells)."""
    n, height, width = frames.shape
    strips = np.zeros((n, -(-height // cell_height), -(-width // cell_width) * cell_width), "f4")
    _add_strips(frames, cell_height, strips)
    return (strips.reshape(-1, cell_width) @ np.ones(cell_width, np.float32)).reshape(n, -1)


@exact
def _add_strips(frames: np.ndarray, strip_height: int, strips: np.ndarray) -> None:
    for i in range(len(frames)):
        for y in range(frames.shape[1]):
            row, strip = frames[i, y], strips[i, y // strip_height]
            for x in range(len(row)):
                strip[x] += row[x]


@exact
def _gather(images: np.ndarray, pixels: np.ndarray, gathered: np.ndarray) -> None:
    for i in range(len(images)):
        image, row = images[i], gathered[i]
        for p in range(len(pixels)):
            row[p] = image[pixels[p]]


@exact
def add_rows(total: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`total[rows] += values`, without its two temporary copies."""
    for i in range(len(rows)):
        target, row = total[rows[i]], values[i]
        for j in range(len(row)):
            target[j] += row[j]
