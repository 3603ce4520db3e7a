"""Where a matrix's images come from: datasets, normalised as they are read, or a plain array."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from ..render import Dataset
from ..render.dataset.contents import chunk_slices
from .normalize import Framed, Normalization, single

_CHUNK_VALUES = 2**20


class Piece(NamedTuple):
    """Views that are cheapest to read together."""

    part: int  # which dataset
    views: slice
    rows: slice  # their images' place in the whole matrix


class Source(Protocol):
    @property
    def image_shape(self) -> tuple[int, ...]:
        """(y, x), or (y, x, channel)."""
        ...

    @property
    def in_place(self) -> bool:
        """Whether the images are in memory anyway, so that reading them again costs little."""
        ...

    def pieces(self) -> list[Piece]: ...

    def load(self, piece: Piece) -> Framed: ...


def raster_shape(image_shape: tuple[int, ...]) -> tuple[int, int]:
    """An image's rows, and the values in each, with any channels side by side."""
    return image_shape[0], prod(image_shape[1:])


@dataclass(frozen=True, eq=False)
class DatasetSource:
    datasets: Sequence[Dataset]
    normalization: Normalization
    in_place = False

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.normalization.image_shape

    def pieces(self) -> list[Piece]:
        pieces, first = [], 0
        for part, dataset in enumerate(self.datasets):
            for views in dataset.chunks:
                count = (views.stop - views.start) * dataset.n_lights
                pieces.append(Piece(part, views, slice(first, first := first + count)))
        return pieces

    def load(self, piece: Piece) -> Framed:
        dataset = self.datasets[piece.part]
        masks = dataset.read("mask", piece.views) if self.normalization.needs_mask else None
        return self.normalization.framed(dataset.read("images", piece.views), masks)


@dataclass(frozen=True, eq=False)
class ArraySource:
    images: np.ndarray  # (n_views, n_lights, y, x[, channel])
    in_place: bool = (
        False  # too many to copy are still taken as held, and cut up again in each pass
    )
    offset: np.ndarray | None = None  # (n_pixels,), taken from each image before it is rounded

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.images.shape[2:]

    def rows(self, images: np.ndarray) -> np.ndarray:
        """Some of `images`, as float32 (n, n_pixels)."""
        rows = images.reshape(-1, prod(self.image_shape))
        if self.offset is None:
            return single(rows)
        return np.subtract(rows, self.offset, out=np.empty(rows.shape, np.float32))

    def pieces(self) -> list[Piece]:
        n_views, n_lights = self.images.shape[:2]
        chunks = chunk_slices(n_views, max(1, _CHUNK_VALUES // self.images[0].size))
        return [Piece(0, v, slice(v.start * n_lights, v.stop * n_lights)) for v in chunks]

    def load(self, piece: Piece) -> Framed:
        images = self.images[piece.views]
        vectors = self.rows(images).reshape(*images.shape[:2], -1)
        return Framed(vectors, np.tile([np.nan, np.nan, np.nan, 1], (len(vectors), 1)))
