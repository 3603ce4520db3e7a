"""An image's colours as a short list, so that a colour model is a small table."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..core.compiling import exact

BINS = 32  # for each of red, green and blue
DARK = 40.0  # levels added to the brightness before dividing by it, since dark pixels are noisy
CHROMA_STEPS = 80.0  # of a byte, in a unit of chroma
_BRIGHTNESS_WEIGHT = 0.35  # shading changes brightness far more than hue
_BLEND_WIDTH = 0.055
_ROUNDS = 3
# How a paint may look in a photograph: factors on its gamma-encoded colour, and their blur.
_EXPOSURES, _SATURATIONS, _CAST, _PAINT_WIDTH = (0.4, 1.3), (0.7, 1.4), 0.04, 0.05
# With depth, each colour has a label on the supporting plane, one above it and one without depth.
_BLEND_OF_HEIGHTS = np.array([[1, 0.03, 0.4], [0.03, 1, 0.4], [0.4, 0.4, 1]])
ON_PLANE, OFF_PLANE, NO_DEPTH = range(3)


def color_points(srgb: np.ndarray) -> np.ndarray:
    """Colours (..., 3) from 0 to 255, in a space where one paint's shades lie close together."""
    red, green, blue = np.moveaxis(np.asarray(srgb, np.float32), -1, 0)
    light = (red + 2 * green + blue) / 4 + np.float32(DARK)
    axes = [_BRIGHTNESS_WEIGHT * np.log(light - DARK / 2), (red - green) / light]
    return np.stack([*axes, ((red + green) / 2 - blue) / light], axis=-1)


def points_from_tones(tones: np.ndarray) -> np.ndarray:
    """The same space, with its axis first, from `Evidence.tones` (..., 4)."""
    light = color_points(np.arange(256)[:, None].repeat(3, axis=1))[:, 0]
    chroma = ((np.arange(256) - 128) / CHROMA_STEPS).astype(np.float32)
    return np.stack([table.take(tones[..., k]) for k, table in enumerate((light, chroma, chroma))])


def nearness(a: np.ndarray, b: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of the distance from each of colour points `a` to each of `b`."""
    return np.exp(np.maximum(-_squared_distances(a, b) / np.float32(2 * width**2), -30))


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T


@cache
def _bin_points() -> np.ndarray:
    return color_points((np.indices((BINS,) * 3).reshape(3, -1).T + 0.5) * (256 / BINS) - 0.5)


@exact
def _count_bins(srgb: np.ndarray) -> np.ndarray:
    counts = np.zeros(BINS**3, np.float32)
    for y in range(0, srgb.shape[0], 2):
        for x in range(0, srgb.shape[1], 2):
            red, green, blue = srgb[y, x, 0] >> 3, srgb[y, x, 1] >> 3, srgb[y, x, 2] >> 3
            counts[(red * BINS + green) * BINS + blue] += 1
    return counts


@exact
def _nearest(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    found, least = np.zeros(points.shape[1], np.int32), np.full(points.shape[1], np.float32(1e9))
    for k in range(len(centers)):
        a, b, c = centers[k, 0], centers[k, 1], centers[k, 2]
        for i in range(len(found)):
            gap = (points[0, i] - a) ** 2 + (points[1, i] - b) ** 2 + (points[2, i] - c) ** 2
            found[i] = k if gap < least[i] else found[i]
            least[i] = min(least[i], gap)
    return found


@dataclass(frozen=True, eq=False)
class Palette:
    """Colours that stand for all others. A pixel's label is its colour's number, plus the number
    of colours times its height class where there are three `heights`."""

    points: np.ndarray  # (n_colors, 3), as from `color_points`
    heights: int = 1

    @classmethod
    def of(cls, srgb: np.ndarray, heights: int = 1) -> "Palette":
        """By k-means on an image (y, x, 3) of uint8, with extra weight on its rare colours."""
        counts = _count_bins(srgb)
        points, weights = _bin_points()[counts > 0], np.sqrt(counts[counts > 0])
        size = 128 if heights == 1 else 80
        marks = (np.arange(size) + 0.5) * weights.sum() / size
        centers = points[np.unique(np.searchsorted(np.cumsum(weights), marks))]
        columns = np.ascontiguousarray(points.T)
        for _ in range(_ROUNDS):
            owner = _nearest(columns, centers)
            mass = np.bincount(owner, weights)
            sums = np.stack([np.bincount(owner, weights * axis) for axis in columns], axis=1)
            centers = (sums[mass > 0] / mass[mass > 0, None]).astype(np.float32)
        return cls(centers, heights)

    def __len__(self) -> int:
        return len(self.points) * self.heights

    @cached_property
    def of_bin(self) -> np.ndarray:
        """The number of the colour nearest each bin of red, green and blue."""
        return _nearest(np.ascontiguousarray(_bin_points().T), self.points).astype(np.uint8)

    @cached_property
    def blend(self) -> np.ndarray:
        """(n_labels, n_labels): how far a sample of one label speaks for another."""
        colors = nearness(self.points, self.points, _BLEND_WIDTH)
        return np.kron(_BLEND_OF_HEIGHTS[: self.heights, : self.heights], colors).astype(np.float32)

    def chances(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Each label's chance to be the object's, from counts (..., n_labels) in and round it."""
        inside, outside = (
            (counts / (counts.sum(axis=-1, keepdims=True) + 1e-6)) @ self.blend
            for counts in (inside, outside)
        )
        return ((inside + 1e-4) / (inside + outside + 1e-3)).astype(np.float32)

    def chances_of_paint(self, albedos: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The same from a model's gamma-encoded colours (n, 3), in any likely light, against the
        `counts` of a whole image."""
        rng = np.random.default_rng(0)
        light = rng.uniform(*_EXPOSURES, (len(albedos), 1)) * np.exp(
            rng.normal(0, _CAST, albedos.shape)
        )
        grey = albedos.mean(axis=1, keepdims=True)
        vivid = grey + (albedos - grey) * rng.uniform(*_SATURATIONS, grey.shape)
        seen = color_points(np.clip(255 * light * vivid, 0, 255))
        inside = nearness(self.points, seen, _PAINT_WIDTH).mean(axis=1)
        shares = counts.reshape(self.heights, -1).sum(axis=0) / counts.sum()
        outside = nearness(self.points, self.points, _PAINT_WIDTH) @ shares
        chances = inside / (inside + outside + 1e-3)
        return np.outer([1] if self.heights == 1 else [0.3, 1, 0.8], chances).ravel()
