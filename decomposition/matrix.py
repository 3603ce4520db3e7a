"""The matrix of all training images, held in memory if it fits and read again if not."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, groupby
from math import prod
from typing import Any, TypeVar

import numpy as np

from ..core import EigenposeError
from ..core.lanes import RUN, aligned, padded
from ..core.workers import one_blas_thread, run_tasks
from ..render.dataset.contents import chunk_slices
from .blocks import Block, Tally, add_runs, load_block
from .sources import Piece, Source

MEMORY_BYTES = 800 * 2**20  # the most that is held of the images, or of their harmonic images
_BLOCK_VALUES = 2**23  # enough rows for the products to reach their full speed
_LEAST_ROWS = 24  # even of large images, or handling the vectors would outweigh the products
_LEAST_BLOCKS = 4  # so that a small matrix is shared among threads too
_LEAST_STRIPS = 10
_MOST_STRIP_RUNS = 256  # whose sums stay in the cache

Result = TypeVar("Result")


class NothingToDecompose(EigenposeError):
    """The images have no eigenimages. Whoever knows their name adds it."""


class NoVariance(NothingToDecompose):
    """The images are all alike."""


def in_parallel(
    work: Callable[[Any], Result], tasks: Sequence[Any], label: str, scheduler: str | None = None
) -> Iterator[Result]:
    """`run_tasks`, with BLAS held to one thread: its own would only compete with the tasks."""
    with one_blas_thread():
        yield from run_tasks(work, tasks, label=label, scheduler=scheduler)


class ImageMatrix:
    """A = sqrt(weights) (X - mean), where X has one image in each row.

    A is never formed. Its products go block by block, on threads or on a Dask `scheduler`.
    `mean`, `pixel_energy` and `framings` are known after the first of them.
    """

    def __init__(
        self,
        source: Source,
        *,
        center: bool,
        weights: np.ndarray | None = None,
        scheduler: str | None = None,
        pieces: Sequence[Piece] | None = None,
    ) -> None:
        self.source, self.center, self.scheduler = source, center, scheduler
        self.pieces = source.pieces() if pieces is None else pieces
        self.n_images, self.n_pixels = self.pieces[-1].rows.stop, prod(source.image_shape)
        self.weights = np.ones(self.n_images) if weights is None else weights
        self.mean = np.zeros(self.n_pixels)
        self.pixel_energy = self.framings = self.image_energy = np.zeros(0)
        self._is_sample = pieces is not None
        self._groups = self._group_pieces()
        self._blocks: list[Block] | None = None
        if self._is_sample or (scheduler is None and self._bytes <= MEMORY_BYTES):
            self._blocks = list(self._read(_itself, "read"))
        elif source.in_place:
            self.survey()

    @property
    def _bytes(self) -> int:
        return 4 * self.n_images * self.n_pixels

    @property
    def held(self) -> bool:
        """Whether its images are in memory, as blocks or as the source's own."""
        return self._blocks is not None or self.source.in_place

    @property
    def energy(self) -> float:
        """The squared Frobenius norm of A."""
        return float(self.pixel_energy.sum())

    def _group_pieces(self) -> list[Sequence[Piece]]:
        rows = min(max(_BLOCK_VALUES / self.n_pixels, _LEAST_ROWS), self.n_images / _LEAST_BLOCKS)
        groups = []
        for _, run in groupby(self.pieces, lambda piece: piece.part):
            pieces = list(run)
            step = max(1, round(rows / (pieces[0].rows.stop - pieces[0].rows.start)))
            groups += [pieces[i : i + step] for i in range(0, len(pieces), step)]
        return groups

    def survey(self) -> None:
        """A pass that only finds the mean and the energy."""
        for _ in self._read(_nothing, "read"):
            pass

    def map(self, work: Callable[[Block], Result], label: str = "build") -> Iterator[Result]:
        """One pass: `work` on each block in turn."""
        if self._blocks is None:
            return self._read(work, label)
        return in_parallel(work, self._blocks, label)

    def _read(self, work: Callable[[Block], Result], label: str) -> Iterator[Result]:
        task = partial(_load_and_work, self.source, self.weights, work)
        moments, framings = np.zeros((2, self.n_pixels)), []
        for result, tally in in_parallel(task, self._groups, label, self.scheduler):
            moments += tally.moments
            framings.append(tally.framings)
            yield result
        self._take_stock(Tally(moments, np.concatenate(framings)))

    def _take_stock(self, tally: Tally) -> None:
        sums, squares = tally.moments
        if not np.isfinite(squares).all():
            raise NothingToDecompose("The images hold NaN or infinite values; mend or remake them.")
        if self.center:
            self.mean = sums / self.weights.sum()
        energy = squares - sums * self.mean
        # What is left of a constant pixel is rounding.
        self.pixel_energy = np.where(energy > 1e-12 * squares, energy, 0)
        if not self.energy and not self._is_sample:
            raise NoVariance(
                "The images are all the same, so nothing is left once their mean is taken away; "
                "add views that differ, or use --no-center."
                if squares.any()
                else "The images are all black; check the lights."
            )
        self.framings = tally.framings

    def sample(self) -> "ImageMatrix":
        """A held matrix of some of the pieces, spread evenly."""
        # Golden-ratio steps do not fall into step with the rings of a grid.
        turns = np.arange(len(self.pieces)) * (np.sqrt(5) - 1) / 2 % 1
        pieces, weights, first = [], [], 0
        for piece in compress(self.pieces, turns < 0.75 * MEMORY_BYTES / self._bytes):
            weights.append(self.weights[piece.rows])
            pieces.append(piece._replace(rows=slice(first, first := first + len(weights[-1]))))
        sample = ImageMatrix(
            self.source,
            center=self.center,
            weights=np.concatenate(weights),
            scheduler=self.scheduler,
            pieces=pieces,
        )
        self.mean = sample.mean  # near enough to spare the first product its cancellation
        return sample

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """A V, for V (n_pixels, p)."""
        products = np.concatenate(list(self.map(partial(_times, padded(vectors)))))
        shift = self.mean.astype(np.float32) @ vectors
        return self._scaled(products[:, : len(shift)] - shift)

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        """A^T U, for U (n_images, p)."""
        scaled = self._scaled(vectors)
        if self.center:  # the same as taking the mean from the images, and cheaper
            scaled -= np.outer(self.weights / self.weights.sum(), scaled.sum(axis=0, dtype=float))
        total = self._zeros_by_run(wide := padded(scaled))
        if (blocks := self._blocks) is None:
            for runs, product in self.map(partial(_transposed_times, wide)):
                add_runs(total, runs, product)
        else:  # by strips of pixels, so that no thread needs a total of its own

            def add_strip(runs: slice) -> None:
                for block in blocks:
                    block.add_transposed_times(wide[block.rows], total, runs)

            step = min(_MOST_STRIP_RUNS, -(-len(total) // _LEAST_STRIPS))
            list(in_parallel(add_strip, chunk_slices(len(total), step), "build"))
        return self._by_pixel(total, vectors.shape[1])

    def both_products(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A V and A^T A V, in one pass. On a stream it also estimates `image_energy`."""
        mean, measure = self.mean.astype(np.float32), not (self.held or self.image_energy.size)
        parts, distances, total = [], [], self._zeros_by_run(wide := padded(vectors))
        work = partial(_both_products, wide, mean @ wide, mean if measure else None)
        for part, distance, runs, product in self.map(work):
            parts.append(part[:, : vectors.shape[1]])
            distances.append(distance)
            add_runs(total, runs, product)
        if measure:
            self.image_energy = np.concatenate(distances) + mean @ mean
        products = np.concatenate(parts)
        sums = self.weights @ products
        if self.center:  # the pass may have been the first, and the shift only a guess
            products -= sums / self.weights.sum()
        images = self._by_pixel(total, len(sums))
        images -= np.outer(self.mean.astype(np.float32), sums.astype(np.float32))
        return self._scaled(products), images

    def _zeros_by_run(self, vectors: np.ndarray) -> np.ndarray:
        total = aligned(-(-self.n_pixels // RUN), RUN, vectors.shape[1])
        total[:] = 0
        return total

    def _by_pixel(self, total: np.ndarray, width: int) -> np.ndarray:
        return total.reshape(len(total) * RUN, -1)[: self.n_pixels, :width]

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows * np.sqrt(self.weights[:, None]).astype(np.float32)


def _load_and_work(
    source: Source,
    weights: np.ndarray,
    work: Callable[[Block], Any],
    pieces: Sequence[Piece],
) -> tuple[Any, Tally]:
    block, tally = load_block(source, pieces, weights)
    return work(block), tally


def _nothing(_: Block) -> None:
    return None


def _itself(block: Block) -> Block:
    return block


def _times(vectors: np.ndarray, block: Block) -> np.ndarray:
    return block.times(vectors)


def _transposed_times(vectors: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return block.transposed_times(vectors[block.rows])


def _both_products(
    vectors: np.ndarray, shift: np.ndarray, mean: np.ndarray | None, block: Block
) -> tuple[np.ndarray, ...]:
    distances = np.zeros(0) if mean is None else block.distances(mean)
    products = block.times(vectors) - shift
    return products, distances, *block.transposed_times(padded(products * block.weights))
