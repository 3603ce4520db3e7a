"""Approximate convex decomposition, for collisions.

The surface is cut by planes into boxes, and each piece is the hull of the surface in one box. So
the pieces always hold the whole surface, even of a mesh with holes, and bodies that keep them apart
cannot intersect. The piece that spans the most open air is cut next.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.spatial import ConvexHull


@dataclass(frozen=True)
class _Tuning:
    """Chosen on household scans and generated shapes, to take about half a second a model.

    Lengths are in radii of the model's bounding sphere.
    """

    least_thickness: float = 0.01
    good_gap: float = 0.025  # of open air under a piece's faces
    voxels: int = 64
    samples: int = 60_000
    samples_a_trial: int = 250
    samples_a_gap: int = 1500
    most_hulled: int = 20_000  # points; the exact hull of more costs more than it saves
    trial_cuts: tuple[float, ...] = (0.5, 0.27, 0.73)
    off_middle_cost: float = 1.08  # of a cut that is not through the middle of the longest side


_TUNING = _Tuning()
_FLAT = 1e-6
_UNRELATED = np.sqrt([2.0, 3.0, 5.0])  # weights whose sum tells points apart
_AXES = np.array([d for d in np.ndindex(3, 3, 3) if d != (1, 1, 1)]) - 1.0


def convex_hull(points: np.ndarray, least_thickness: float = _FLAT) -> "ConvexHull":
    """Of points that are about 1 across. Points in a plane or on a line are given a thickness."""
    from scipy.spatial import ConvexHull

    centred = points - points.mean(axis=0)
    for axis in np.linalg.eigh(centred.T @ centred)[1].T:
        if (lack := least_thickness - np.ptp(centred @ axis)) > 0:
            points = np.concatenate([points - axis * lack / 2, points + axis * lack / 2])
    return ConvexHull(points, qhull_options="Qt Q12")


def _surface_samples(triangles: np.ndarray) -> np.ndarray:
    rng, sides = np.random.default_rng(0), triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    chosen = triangles[rng.choice(len(areas), _TUNING.samples, p=areas / areas.sum())]
    return np.einsum("nc,nck->nk", rng.dirichlet((1, 1, 1), _TUNING.samples), chosen)


class _Air:
    """The distance to the solid, which is 0 within it, on a grid of voxels."""

    def __init__(self, samples: np.ndarray) -> None:
        from scipy import ndimage

        self.step = 2 / _TUNING.voxels
        self.low = samples.min(axis=0) - 2 * self.step
        solid = np.zeros(self._voxel(samples.max(axis=0)) + 3, bool)
        solid[*self._voxel(samples).T] = True
        # Thickened while the outside is found, or it would leak in between the samples.
        regions: Any = ndimage.label(ndimage.binary_dilation(solid) == 0)
        outside = ndimage.binary_dilation(regions[0] == regions[0][0, 0, 0], np.ones((3, 3, 3)))
        self.distance = self.step * np.asarray(ndimage.distance_transform_edt(outside & ~solid))

    def _voxel(self, points: np.ndarray) -> np.ndarray:
        return np.rint((points - self.low) / self.step).astype(int)

    def gap(self, points: np.ndarray) -> float:
        """How much air the hull of `points` spans: the mean and the most, in even parts."""
        hull = convex_hull(points, _TUNING.least_thickness)
        corners = hull.points[hull.simplices]
        weights = np.array([(2, 2, 2), (3, 3, 0), (0, 3, 3), (3, 0, 3)]) / 6
        voxels = self._voxel(weights @ corners).clip(0, np.array(self.distance.shape) - 1)
        gaps = self.distance[*np.moveaxis(voxels, -1, 0)]
        areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
        return float(gaps.max() / 2 + areas @ gaps.mean(axis=1) / areas.sum() / 2)


class _Cell(NamedTuple):
    gap: float
    samples: np.ndarray
    triangles: np.ndarray


def _few(samples: np.ndarray, count: int) -> np.ndarray:
    """Some of the samples, which are in random order, and the outermost."""
    return np.concatenate([samples[:count], samples[(_AXES @ samples.T).argmax(axis=1)]])


def _best_cut(samples: np.ndarray) -> tuple[int, float]:
    """The axis and the place at which a cut leaves the least volume in the two hulls."""
    low, sides = samples.min(axis=0), np.ptp(samples, axis=0)
    some, trials = samples[: 8 * _TUNING.samples_a_trial], []
    for axis in np.flatnonzero(np.ptp(some, axis=0) > 0.25 * sides.max()):
        for share in _TUNING.trial_cuts:
            place = low[axis] + share * sides[axis]
            halves = some[some[:, axis] < place], some[some[:, axis] >= place]
            if min(map(len, halves)):
                hulls = (
                    convex_hull(_few(h, _TUNING.samples_a_trial), _TUNING.least_thickness)
                    for h in halves
                )
                # Halving a bowl gains nothing until it is halved again: prefer that to a shaving.
                cost = 1 if share == 0.5 and axis == sides.argmax() else _TUNING.off_middle_cost
                trials.append((cost * sum(hull.volume for hull in hulls), int(axis), place))
    return min(trials)[1:]


def _split(triangles: np.ndarray, axis: int, place: float) -> tuple[np.ndarray, np.ndarray]:
    """The surface below a plane, and the rest."""
    below = triangles[..., axis] < place
    count = below.sum(axis=1)
    crossing = (count == 1) | (count == 2)
    tip_below = count[crossing] == 1
    tip = (below[crossing] == tip_below[:, None]).argmax(axis=1)
    order = (tip[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(triangles[crossing], order[..., None], axis=1).swapaxes(0, 1)
    ab, ac = (a + (e - a) * ((place - a[:, axis]) / (e - a)[:, axis])[:, None] for e in (b, c))
    tips, *bases = (np.stack(t, axis=1) for t in ((a, ab, ac), (ab, b, c), (ab, c, ac)))
    first, second = (
        np.concatenate([triangles[count == whole], tips[own], *(base[~own] for base in bases)])
        for whole, own in ((3, tip_below), (0, ~tip_below))
    )
    return first, second


def _corners(points: np.ndarray, error: float) -> np.ndarray:
    """Few corners whose hull comes within `error` of every point."""
    if len(points) <= _TUNING.most_hulled:
        hull = convex_hull(points, _TUNING.least_thickness)
        points = hull.points[hull.vertices]
    else:  # each comes once for every face that meets there
        points = points[np.unique(np.einsum("nk,k", points, _UNRELATED), return_index=True)[1]]
    kept, outside = np.unique((_AXES @ points.T).argmax(axis=1)), np.arange(len(points))
    while True:
        hull = convex_hull(points[kept], _TUNING.least_thickness / 2)
        beyond = hull.equations @ np.vstack([points[outside].T, np.ones(len(outside))])
        if beyond.max() <= error:
            return hull.points[hull.vertices]
        kept = np.union1d(kept, outside[beyond.argmax(axis=1)[beyond.max(axis=1) > error]])
        outside = outside[beyond.max(axis=0) > error]  # the hull only grows


def convex_pieces(triangles: np.ndarray, most: int, error: float) -> list[np.ndarray]:
    """The corners (n, 3) of at most `most` pieces, for triangles (n, 3, 3) in the unit sphere.

    To have fewer corners, a piece may fall short of the surface by `error`.
    """
    samples = _surface_samples(triangles)
    air = _Air(samples)

    def cell(samples: np.ndarray, triangles: np.ndarray) -> _Cell:
        can_be_cut = len(samples) > 8 and np.ptp(samples, axis=0).max() > _TUNING.good_gap
        return _Cell(
            air.gap(_few(samples, _TUNING.samples_a_gap)) if can_be_cut else 0, samples, triangles
        )

    cells = [cell(samples, triangles)]
    while len(cells) < most and cells[-1].gap > _TUNING.good_gap:
        _, samples, triangles = cells.pop()
        axis, place = _best_cut(samples)
        below = samples[:, axis] < place
        cells += map(cell, (samples[below], samples[~below]), _split(triangles, axis, place))
        cells.sort(key=lambda each: each.gap)
    return [_corners(each.triangles.reshape(-1, 3), error) for each in cells]
