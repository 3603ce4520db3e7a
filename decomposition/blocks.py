"""A few hundred images in memory, and what each pass over the matrix does with them."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ..core.compiling import at, plain
from ..core.lanes import (
    LANES,
    RUN,
    TILE,
    add_outer,
    aligned,
    any_set,
    load,
    padded,
    store,
    zero_tile,
)
from ..render.dataset.contents import chunk_slices
from .sources import Piece, Source

_SUMMED_RUNS = 1024  # added one after another, which keeps rounding small in large images


class Tally(NamedTuple):
    """What the first reading of a block tells."""

    moments: np.ndarray  # (2, n_pixels): weighted sums of the values and of their squares
    framings: np.ndarray  # (n_views, 4): see `Framed`


class Block(NamedTuple):
    """Images cut into runs of `RUN` pixels, without the black runs: often two thirds of them.

    It is a block-sparse matrix, stored run by run. Its products take `padded` vectors.
    """

    part: int
    rows: slice  # in the matrix
    runs: np.ndarray  # those that some image lights, ascending
    starts: np.ndarray  # (runs + 1,) where the entries of each begin
    owners: np.ndarray  # (entries,) uint32: the image that each is from
    values: np.ndarray  # (entries + TILE, RUN) float32
    weights: np.ndarray  # (rows, 1) float32

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The images' values at any pixels."""
        runs, offsets = np.divmod(pixels, RUN)
        first, end = (self.starts[np.searchsorted(self.runs, runs + step)] for step in (0, 1))
        found = np.zeros((len(self.weights), len(pixels)), np.float32)
        _gather(first, end, offsets, self.owners, self.values, found)
        return found

    def add_to_bins(self, bins: np.ndarray, sums: np.ndarray) -> None:
        """Add each image's pixels to its row of `sums`, in the columns that `bins` gives them."""
        by_run = np.pad(bins.astype(np.uint32), (0, -len(bins) % RUN)).reshape(-1, RUN)
        _add_to_bins(self.runs, self.starts, self.owners, self.values, by_run, sums)

    def distances(self, image: np.ndarray) -> np.ndarray:
        """Each image's squared distance from another, less that one's squared norm."""
        values, by_run = self.values[:-TILE], padded(image[None]).reshape(-1, RUN)
        terms = values - 2 * np.repeat(by_run[self.runs], np.diff(self.starts), axis=0)
        return np.bincount(self.owners, np.einsum("ij,ij->i", values, terms), len(self.weights))

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """X V, for V (n_pixels, p)."""
        total = np.zeros((len(self.weights), vectors.shape[1]), np.float32)
        part = aligned(*total.shape)
        for some in chunk_slices(len(self.runs), _SUMMED_RUNS):
            starts, part[:] = self.starts[some.start :], 0
            _times(self.runs[some], starts, self.owners, self.values, vectors, part)
            total += part
        return total

    def transposed_times(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`runs`, and X^T U at their pixels, for U (rows, p)."""
        product, places = aligned(len(self.runs), RUN, vectors.shape[1]), np.arange(len(self.runs))
        product[:] = 0
        _transposed_times(places, self.starts, self.owners, self.values, vectors, product)
        return self.runs, product

    def add_transposed_times(self, vectors: np.ndarray, total: np.ndarray, runs: slice) -> None:
        """Add X^T U to `total` (all runs, RUN, p), within a range of its runs."""
        first, end = self.runs.searchsorted((runs.start, runs.stop))
        entries = self.starts[first:], self.owners, self.values
        _transposed_times(self.runs[first:end], *entries, vectors, total)


def load_block(source: Source, pieces: Sequence[Piece], weights: np.ndarray) -> tuple[Block, Tally]:
    """Read pieces of one dataset. `weights` has one entry for each image of the source."""
    n_pixels = prod(source.image_shape)
    rows = slice(pieces[0].rows.start, pieces[-1].rows.stop)
    counts = np.zeros(-(-n_pixels // RUN), np.int64)
    chunks, framings = [], []
    for piece in pieces:
        vectors, framing = source.load(piece)
        images = vectors.reshape(-1, n_pixels)
        images = padded(images) if images.shape[1] % RUN else images
        _mark(images, lit := np.empty((len(images), len(counts)), bool), counts)
        chunks.append((images, lit, piece.rows.start - rows.start))
        framings.append(framing)
    runs, filled, n_entries = np.flatnonzero(counts), np.cumsum(counts) - counts, counts.sum()
    starts = np.append(filled[runs], n_entries)
    owners, values = np.empty(n_entries, np.uint32), aligned(n_entries + TILE, RUN)
    values[n_entries:] = 0
    for chunk in chunks:
        _pack(*chunk, filled, owners, values)
    moments = np.zeros((2, len(counts), RUN))
    _add_moments(runs, starts, owners, values, weights[rows], moments)
    own_weights = weights[rows, None].astype(np.float32)
    block = Block(pieces[0].part, rows, runs, starts, owners, values, own_weights)
    return block, Tally(moments.reshape(2, -1)[:, :n_pixels], np.concatenate(framings))


@plain
def _mark(images: np.ndarray, lit: np.ndarray, counts: np.ndarray) -> None:
    n_runs = len(counts)
    for i in range(len(images)):
        for run in range(n_runs):
            first = (i * n_runs + run) * RUN
            shows = any_set(load(images, first)) | any_set(load(images, first + RUN - LANES))
            lit[i, run] = shows
            counts[run] += shows


@plain
def _pack(
    images: np.ndarray,
    lit: np.ndarray,
    first_row: int,
    filled: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
) -> None:
    n_runs = len(filled)
    for i in range(len(images)):
        for run in range(n_runs):
            if lit[i, run]:
                entry, first = filled[run], (i * n_runs + run) * RUN
                filled[run], owners[at(entry)] = entry + 1, first_row + i
                for part in range(0, RUN, LANES):
                    store(values, entry * RUN + part, load(images, first + part))


@plain
def _add_moments(
    runs: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    for i in range(len(runs)):
        sums, squares = moments[0, runs[i]], moments[1, runs[i]]
        for entry in range(starts[i], starts[i + 1]):
            weight, run = weights[owners[at(entry)]], values[at(entry)]
            for p in range(len(run)):
                sums[p] += weight * run[p]
                squares[p] += weight * run[p] * run[p]


@plain
def _times(
    runs: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    vectors: np.ndarray,
    product: np.ndarray,
) -> None:
    n_pixels, width = vectors.shape
    for i in range(len(runs)):
        first, end = runs[i] * RUN, starts[i + 1]
        count = RUN if first + RUN <= n_pixels else n_pixels - first
        for entry in range(starts[i], end, TILE):
            for column in range(0, width, LANES):
                tile = zero_tile()
                for p in range(count):
                    row = load(vectors, (first + p) * width + column)
                    tile = add_outer(tile, values, entry * RUN + p, RUN, row)
                for j in range(TILE):
                    if entry + j < end:
                        place = owners[at(entry + j)] * width + column
                        store(product, place, load(product, place) + tile[j])


@plain
def _transposed_times(
    places: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    vectors: np.ndarray,
    product: np.ndarray,
) -> None:
    width = vectors.shape[1]
    for i in range(len(places)):
        for column in range(0, width, LANES):
            for p in range(0, RUN, TILE):
                tile = zero_tile()
                for entry in range(starts[i], starts[i + 1]):
                    row = load(vectors, owners[at(entry)] * width + column)
                    tile = add_outer(tile, values, entry * RUN + p, 1, row)
                for j in range(TILE):
                    place = (places[i] * RUN + p + j) * width + column
                    store(product, place, load(product, place) + tile[j])


@plain
def _gather(
    first: np.ndarray,
    end: np.ndarray,
    offsets: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
) -> None:
    start = 0
    for stop in range(1, len(offsets) + 1):  # neighbours in one run are taken together
        if stop == len(offsets) or first[stop] != first[start] or end[stop] != end[start]:
            for entry in range(first[start], end[start]):
                row, run = found[owners[at(entry)]], values[at(entry)]
                for j in range(start, stop):
                    row[at(j)] = run[at(offsets[at(j)])]
            start = stop


@plain
def add_runs(total: np.ndarray, runs: np.ndarray, values: np.ndarray) -> None:
    """`total[runs] += values` for arrays (n, RUN, p), without its two temporary copies."""
    size = RUN * total.shape[2]
    for i in range(len(runs)):
        for j in range(0, size, LANES):
            place = runs[i] * size + j
            store(total, place, load(total, place) + load(values, i * size + j))


@plain
def _add_to_bins(
    runs: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(len(runs)):
        homes = bins[runs[i]]
        for entry in range(starts[i], starts[i + 1]):
            row, run = sums[owners[at(entry)]], values[at(entry)]
            for p in range(RUN):
                row[homes[p]] += run[p]
