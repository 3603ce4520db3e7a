"""Regions of like colour, each of which may be a good part of one object.

A region is only a seed for the search: it says roughly where to look, and for which colours.
"""

from typing import NamedTuple

import numpy as np

from ..alignment.evidence import Evidence
from ..alignment.palette import Palette, points_from_tones
from ..scenes.topology import components
from .superpixels import Borders, renumbered, summed, superpixels

LEVEL = 1  # of the evidence, at which regions are found
_LEAST_AREA = 80  # pixels there
_MERGED_A_ROUND = 0.16  # of the regions
_SURROUNDINGS = 2.4  # radii of a region
_USUAL_SHARE = 0.009  # of the frame, that an object's region covers
_HEIGHT_CONTRAST = np.array([0, 0.4, 0.15], np.float32)  # of the palette's classes
# Rows of a region's sums, after its area. The colour's axes come last.
_MOMENTS, _RIM, _COLOR = slice(1, 6), 6, 7


class Regions(NamedTuple):
    pieces: np.ndarray  # (y, x): the superpixels, at LEVEL
    members: np.ndarray  # (n, n_superpixels) bool
    centers: np.ndarray  # (n, 2) in pixels of the whole image
    radii: np.ndarray  # (n,) half the long axis
    colors: np.ndarray  # (n, 3 or 4) mean colour points
    shares: np.ndarray  # (n, n_labels) of its pixels
    tables: np.ndarray  # (n, n_labels): the chance that each label is the region's
    merit: np.ndarray  # (n,) how much it looks like a thing, and not a patch of background


class _Mix(NamedTuple):
    """What keeps two regions apart, beside their hue."""

    brightness: float
    boundary: float


_MIXES = (_Mix(0.4, 0.03), _Mix(1.0, 0.15), _Mix(0.3, 0.3))


def _grow(sums: np.ndarray, borders: Borders, mix: _Mix) -> list[tuple[np.ndarray, ...]]:
    """Merge superpixels round by round. For each round's new regions, gives their members, their
    sums, and their border's length and strength."""
    owner, fresh, rounds = np.arange(sums.shape[1]), np.ones(sums.shape[1], bool), []
    weights = np.array([mix.brightness, 1, 1, 1])[: len(sums) - _COLOR, None]
    while len(borders.first) or not rounds:
        (a, b, (length, strength)), area, n = borders, sums[0], sums.shape[1]
        colors = sums[_COLOR:] / area * weights
        contrast = np.sqrt(((colors[:, a] - colors[:, b]) ** 2).sum(axis=0))
        cost = contrast + mix.boundary * (strength / length) ** 2
        new = np.flatnonzero(fresh & (area >= _LEAST_AREA))
        around = (summed(a, borders.sums, n) + summed(b, borders.sums, n))[:, new]
        rounds.append((owner == new[:, None], sums[:, new].T, around.T))

        cost *= np.minimum(area[a], area[b]) ** 0.25
        joined = np.argsort(cost)[: max(int(_MERGED_A_ROUND * n), 1)]
        parent = renumbered(components(n, a[joined], b[joined]))
        owner, fresh = parent[owner], np.bincount(parent) > 1
        sums = summed(parent, sums, len(fresh))
        borders = Borders.between(parent[a], parent[b], borders.sums)
    return rounds


def find_regions(evidence: Evidence, palette: Palette) -> Regions:
    """Some thousand regions, which overlap."""
    labels = evidence.labels(LEVEL)
    colors = points_from_tones(evidence.image(evidence.tones, LEVEL))
    if palette.heights > 1:
        colors = np.concatenate([colors, _HEIGHT_CONTRAST[labels // len(palette.points)][None]])
    pieces = superpixels(colors)
    n, (y, x), flat = pieces.max() + 1, np.indices(pieces.shape), colors.reshape(len(colors), -1)
    strength = (evidence.image(evidence.marks, LEVEL) >> 8 & 255) / 255
    rim = (x == 0) | (y == 0) | (x == x.max()) | (y == y.max())
    values = [x * 0 + 1, x, y, x * x, y * y, x * y, rim, *flat]
    small = summed(pieces.ravel(), [each.ravel() for each in values], n)
    borders = Borders.of_image(pieces, strength)
    rounds = [each for mix in _MIXES for each in _grow(small, borders, mix)]
    members, sums, around = map(np.concatenate, zip(*rounds, strict=True))
    # The mixes often agree. Regions with the same area and moments are the same region.
    _, once = np.unique(sums[:, :6] @ np.pi ** np.arange(6), return_index=True)
    members, (area, *_), means, around = (
        members[once],
        sums[once].T,
        (sums / sums[:, :1])[once].T,
        around[once].T,
    )

    x, y, xx, yy, xy = means[_MOMENTS]
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    radii = 2 * np.sqrt((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy))
    across, down = (
        np.float32(small[k] / small[0]) - np.float32(z[:, None]) for k, z in ((1, x), (2, y))
    )
    near = across**2 + down**2 < np.float32(_SURROUNDINGS * radii[:, None]) ** 2
    counts = np.bincount((pieces * len(palette) + labels).ravel(), minlength=n * len(palette))
    counts = counts.reshape(n, -1).astype(np.float32)
    inside, outside = (each.astype(np.float32) @ counts for each in (members, near & ~members))
    tables, shares = palette.chances(inside, outside), inside / area[:, None]
    perimeter, color = around[0] + means[_RIM] * area, means[_COLOR:]
    apart = (tables * shares).sum(axis=1) - (tables * outside).sum(axis=1) / (
        outside.sum(axis=1) + 1
    )
    # Weights that ranked seeds as well as a logistic fit did, on the first 20 LM-O frames.
    merit = 4 * apart + (2 * around[1] - 3 * means[_RIM] * area) / perimeter
    merit += np.log(np.sqrt(area) / perimeter) - np.abs(np.log(area / pieces.size / _USUAL_SHARE))
    centers = (np.column_stack([x, y]) + 0.5) * 2**LEVEL - 0.5
    return Regions(pieces, members, centers, radii * 2**LEVEL, color.T, shares, tables, merit)


def distinct_regions(regions: Regions, merit: np.ndarray, count: int) -> np.ndarray:
    """The numbers of the best regions, without those whose search a better one would repeat."""
    chosen, merit, sizes = [], merit.copy(), np.log(regions.radii)
    while len(chosen) < min(count, len(merit)) and merit[best := merit.argmax()] > -np.inf:
        chosen.append(best)
        gap = ((regions.centers - regions.centers[best]) ** 2).sum(axis=1)
        gap = gap / (0.45 * regions.radii[best]) ** 2 + ((sizes - sizes[best]) / 0.4) ** 2
        gap += ((regions.colors - regions.colors[best]) ** 2).sum(axis=1) / 0.15**2
        merit[gap < 1] = -np.inf
    return np.array(chosen, int)
