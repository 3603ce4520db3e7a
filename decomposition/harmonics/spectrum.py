"""The harmonic images of a whole matrix: held if they fit, and otherwise never formed."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...render.dataset.contents import chunk_slices
from .. import matrix as matrices
from ..blocks import Block
from ..matrix import ImageMatrix, in_parallel
from .plans import Plan

_TILE_VALUES = 2**20  # transformed at a time, to stay in the cache


class Spectrum:
    """F = T A, with a harmonic image in each row; T applies each dataset's plan to its images."""

    def __init__(self, matrix: ImageMatrix, plans: Sequence[Plan]) -> None:
        self.matrix, self.plans = matrix, plans
        self.image_ends = np.cumsum([len(plan.weights) for plan in plans])
        self._ends = np.cumsum([np.prod(plan.shape) for plan in plans])
        held = matrix.held
        self.pixels = np.flatnonzero(matrix.pixel_energy) if held else np.arange(matrix.n_pixels)
        self.energies = np.zeros(self._ends[-1])  # of each harmonic image
        self._images = None
        if 4 * len(self.energies) * len(self.pixels) <= matrices.MEMORY_BYTES / 2:
            self._images = np.empty((len(self.energies), len(self.pixels)), np.float32)
        # The transform needs a pixel in every pose at once, so each pass gathers a slab of pixels.
        per_pixel = 4 * sum(len(plan.grid) * plan.shape[1] for plan in plans)
        room = matrices.MEMORY_BYTES / (1 if self._images is None and not held else 2)
        for slab in chunk_slices(len(self.pixels), max(1, int(room / per_pixel))):
            self._transform_slab(slab)

    def by_plan(self, harmonics: np.ndarray) -> list[np.ndarray]:
        return np.split(harmonics, self._ends[:-1])

    def power(self) -> np.ndarray:
        """The share of the matrix's energy at each degree of the pose."""
        degrees = [np.repeat(plan.poses.degrees, plan.shape[1]) for plan in self.plans]
        return np.bincount(np.concatenate(degrees), self.energies) / self.matrix.energy

    def whole(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors over `pixels` as vectors over the whole frame."""
        whole = np.zeros((self.matrix.n_pixels, vectors.shape[1]), np.float32)
        whole[self.pixels] = vectors
        return whole

    def _transform_slab(self, slab: slice) -> None:
        pixels = self.pixels[slab]
        mixes = [plan.lights * np.sqrt(plan.light_weights, dtype=np.float32) for plan in self.plans]
        shapes = [(len(plan.grid), plan.shape[1], len(pixels)) for plan in self.plans]
        by_pose = [np.empty(shape, np.float32) for shape in shapes]
        filled = [0] * len(shapes)
        for part, images in self.matrix.map(partial(_mix_lights, mixes, pixels), "transform"):
            by_pose[part][filled[part] : filled[part] + len(images)] = images
            filled[part] += len(images)
        mean = self.matrix.mean[pixels].astype(np.float32)

        def transform(tile: slice) -> np.ndarray:
            parts = []
            for plan, mix, images in zip(self.plans, mixes, by_pose, strict=True):
                # HEALPix lets the mean leak into harmonics other than the constant.
                centered = images[..., tile] - np.outer(mix.sum(axis=1), mean[tile])
                harmonics = plan.poses.forward(centered).reshape(np.prod(plan.shape), -1)
                parts.append(harmonics / np.float32(np.sqrt(plan.poses.weights.mean())))
            harmonics = np.concatenate(parts)
            if self._images is not None:
                self._images[:, slab][:, tile] = harmonics
            return np.einsum("ij,ij->i", harmonics, harmonics)

        width = max(64, _TILE_VALUES // sum(views * lights for views, lights, _ in shapes))
        self.energies += sum(in_parallel(transform, chunk_slices(len(pixels), width), "transform"))

    def select(self, kept: np.ndarray) -> "Selection":
        return Selection(self, kept, None if self._images is None else self._images[kept])


def _mix_lights(
    mixes: Sequence[np.ndarray], pixels: np.ndarray, block: Block
) -> tuple[int, np.ndarray]:
    """Each pose's images under the lights become its few harmonic images."""
    mix = mixes[block.part]
    images = block.at(pixels).reshape(-1, mix.shape[1], len(pixels))
    return block.part, mix @ images if mix.size > 1 else images


class Selection:
    """The kept rows of a spectrum, over its `pixels`."""

    def __init__(self, spectrum: Spectrum, kept: np.ndarray, images: np.ndarray | None) -> None:
        self.spectrum, self.kept, self.images = spectrum, kept, images
        self.energies = spectrum.energies[kept]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        if self.images is not None:
            return self.images @ vectors
        spectrum = self.spectrum
        parts = np.split(spectrum.matrix.times(spectrum.whole(vectors)), spectrum.image_ends[:-1])
        return np.concatenate(list(map(Plan.analyze, spectrum.plans, parts)))[self.kept]

    def transposed_times(self, vectors: np.ndarray) -> np.ndarray:
        if self.images is not None:
            return self.images.T @ vectors
        spectrum = self.spectrum
        spread = np.zeros((len(self.kept), vectors.shape[1]), np.float32)
        spread[self.kept] = vectors
        rows = np.concatenate(list(map(Plan.synthesize, spectrum.plans, spectrum.by_plan(spread))))
        return spectrum.matrix.transposed_times(rows)[spectrum.pixels]

    def both_products(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        products = self.times(vectors)
        return products, self.transposed_times(products)
