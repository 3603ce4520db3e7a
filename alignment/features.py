"""How well poses explain a photograph, in numbers that mean the same for any object."""

from typing import NamedTuple

import numpy as np

from ..core import Rigid
from ..core.compiling import f32, fast
from . import tallies as t
from .aspects import CENTROID, COUNT, LENGTH, SPAN, STEP, Aspects, nearest_aspect
from .colors import chances_from_counts, count_colors
from .evidence import FX, Evidence, frame_of, level_for, moved, numbers_of, project
from .outlines import N_INNER, N_OUTLINE, N_SURFACE
from .refinement import color_tables

_DEPTH_TOLERANCE = 0.03  # spans, beside the sensor's own noise
_USUAL_FIT = 0.7  # of an object that nothing hides


class Detail(NamedTuple):
    """How many of an aspect's points are looked at."""

    outline: int
    inner: int
    surface: int


QUICK, FULL = Detail(40, 20, 64), Detail(N_OUTLINE, N_INNER, N_SURFACE)


class Measures(NamedTuple):
    features: np.ndarray  # (n, n_features)
    visible: np.ndarray  # (n,) the share of the silhouette that looks like the object
    trust: np.ndarray  # (n, surface points): how far each of its aspect's points does
    trends: np.ndarray  # (n_features,): 1 if a feature speaks for a pose, -1 if against, else 0


def measure(
    aspects: Aspects,
    evidence: Evidence,
    camera_from_unit: Rigid,
    detail: Detail = FULL,
    *,
    paint: np.ndarray | None = None,
    radius: float = 1.0,
    depth_noise: float = 0.0,
) -> Measures:
    """The features of a batch of poses. There are more of them where the evidence has depth.

    `paint` is the table of the model's own colours, if it has any. `radius` is the model's, in the
    unit of the evidence's depth, and `depth_noise` that depth's error at a distance of 1, which
    grows with the square of the distance.
    """
    n = len(camera_from_unit)
    sums, fitted = (
        np.zeros((n, 2, t.N_TALLIES), np.float32),
        np.zeros((n, t.N_FITTED + 5), np.float32),
    )
    table = color_tables(np.zeros(0) if paint is None else paint)[0]
    matrices, sizes = camera_from_unit.as_matrix(), (f32(radius), f32(depth_noise * radius))
    trust = np.zeros((n, detail.surface), np.float32)
    _tally_all(aspects, evidence, matrices, *detail, table, *sizes, sums, fitted, trust)
    sums, fitted = np.ascontiguousarray(sums.T), fitted.T
    groups = _features(sums, fitted, detail, paint is not None, bool(len(evidence.depth)))
    groups = [np.concatenate([each.reshape(-1, n) for each in group]) for group in groups]
    trends = np.repeat([1, -1, 0], [len(group) for group in groups])
    features = np.concatenate(groups).T
    by_color = np.minimum(sums[t.FITS, 0] / (sums[t.SURFACE, 0] + 1) / _USUAL_FIT, 1)
    # Depth says it better, where there is some.
    share = (sums[t.HAS_DEPTH, 0] - sums[t.COVERED, 0] + by_color) / (sums[t.HAS_DEPTH, 0] + 1)
    return Measures(features, np.minimum(share * fitted[t.N_FITTED], 1), trust, trends)


def _features(
    sums: np.ndarray, fitted: np.ndarray, detail: Detail, colored: bool, depth: bool
) -> tuple[list[np.ndarray], ...]:
    """Those that speak for a pose, those that speak against it, and those that may do either.

    Most come twice: for the whole silhouette, and for its best half.
    """
    painted, (in_frame, pixels, *shape) = f32(colored), fitted[t.N_FITTED :]

    def means(weight: int, *fields: int, prior: float = 1.0) -> np.ndarray:
        return sums[list(fields)] / (sums[weight] + f32(prior))

    def correlation(both: int, first: int, second: int) -> np.ndarray:
        floor = f32(0.01) * sums[t.PAIRS] + 1
        return sums[both] / np.sqrt((sums[first] + floor) * (sums[second] + floor))

    inner = np.sqrt(sums[t.INNER])
    rising = [
        means(t.OUTLINE, t.EDGE, t.AGREEMENT, t.FALL, t.CLEAN, t.INSIDE, t.CONTRAST),
        means(t.RARE, t.RARE_EDGE, t.RARE_AGREEMENT, t.RARE_CLEAN),
        means(t.INNER, t.INNER_EDGE, t.INNER_AGREEMENT, prior=0.1),
        means(t.SURFACE, t.FITS, t.SAME_HUE, t.SAME_LIGHT, t.OWN),
        painted * means(t.OUTLINE, t.PAINT_FALL),
        painted * (means(t.SURFACE, t.PAINT, t.PAINT_HUE) - f32(0.5)),
        # How much evidence there is matters as well as how good it is.
        inner * (sums[t.INNER_EDGE] - sums[t.INNER_BESIDE]) / (sums[t.INNER] + f32(0.1)),
        sums[t.RARE_CLEAN] * np.sqrt(shape[-1] / detail.outline / (sums[t.RARE] + 1)),
        fitted[t.EXPLAINED],
        in_frame,
    ]
    falling = [
        means(t.OUTLINE, t.EDGE_BESIDE, t.LEAK, t.FAR_OUTSIDE, t.CROSSING, t.NO_EDGE),
        means(t.RARE, t.RARE_LEAK),
        means(t.INNER, t.INNER_BESIDE, prior=0.1),
        means(t.SMOOTH, t.MARKED),
        painted * (means(t.OUTLINE, t.PAINT_LEAK) - f32(0.2)),
        painted * (fitted[t.CAST] + 4),
        painted * (np.abs(fitted[t.EXPOSURE] + f32(0.2)) - f32(0.3)),
        painted * (np.abs(fitted[t.PALER]) - f32(0.2)),
    ]
    either = [
        inner,
        fitted[[t.DIRECTED, t.BACKLIT]],
        np.log(np.stack([pixels, *shape]) + f32(1e-3)),
        np.full_like(pixels, painted),
    ]
    if detail.surface > N_SURFACE // 2:  # with fewer points, hardly any are neighbours
        rising += [
            means(t.PAIRS, t.SEEN_LIT),
            correlation(t.SEEN_LIT, t.SEEN_SEEN, t.LIT_LIT),
            correlation(t.SEEN_OPEN, t.SEEN_SEEN, t.OPEN_OPEN),
            correlation(t.SEEN_ALBEDO, t.SEEN_SEEN, t.ALBEDO_ALBEDO),
            correlation(t.HUE_MODEL, t.HUE_HUE, t.MODEL_MODEL),
        ]
        falling.append(means(t.PAIRS, t.UNEXPLAINED, t.HUE_UNEXPLAINED))
        either += [means(t.PAIRS, t.SEEN_SEEN, t.LIT_LIT), np.sqrt(means(t.PAIRS, t.ALBEDO_ALBEDO))]
    if depth:
        rising += [means(t.OUTLINE_DEPTH, t.BEHIND), means(t.HAS_DEPTH, t.AT_DEPTH, t.NEAR_DEPTH)]
        falling += [means(t.OUTLINE_DEPTH, t.LEVEL), means(t.HAS_DEPTH, t.SEEN_THROUGH)]
        either += [means(t.HAS_DEPTH, t.COVERED), means(t.SURFACE, t.HAS_DEPTH)]
    return rising, falling, either


@fast
def _tally_all(
    aspects: Aspects, evidence: Evidence, matrices: np.ndarray, n_outline: int, n_inner: int,
    n_surface: int, paint: np.ndarray, radius: float, depth_noise: float, pooled: np.ndarray,
    fitted: np.ndarray, trust: np.ndarray,
) -> None:  # fmt: skip
    """Fill `pooled` (pose, 2, tally) for the whole silhouette and for its best half."""
    counts, chances = np.empty((2, 256), np.float32), np.zeros((3, 256), np.float32)
    sums, rows = (
        np.empty((t.SECTORS, t.N_TALLIES), np.float32),
        np.empty((t.N_ROWS, N_SURFACE), np.float32),
    )
    levels, merit = evidence.levels, np.empty(t.SECTORS, np.float32)
    for index in range(len(matrices)):
        view, pose = nearest_aspect(aspects.nearest, matrices[index]), numbers_of(matrices[index])
        sizes, edges = aspects.sizes[view], aspects.edges[view]
        surface = aspects.surface[view, : min(n_surface, int(sizes[COUNT]))]
        count_colors(aspects, evidence, view, matrices[index], n_outline, counts)
        chances_from_counts(evidence.blend, counts, chances)
        span, zoom = sizes[SPAN], levels[0, FX] / pose[11]
        center = moved(pose, sizes[CENTROID], sizes[CENTROID + 1], sizes[CENTROID + 2])
        tolerance = f32(np.hypot(_DEPTH_TOLERANCE * span, 1.5 * depth_noise * pose[11] ** 2))
        sums[:] = 0
        level = level_for(levels, span * zoom, f32(110 if n_outline > 64 else 60))
        frame, pixels = frame_of(levels, level), span * zoom / f32(1 << level)
        own = chances[0]
        t.tally_edges(
            evidence,
            edges,
            n_outline,
            n_inner,
            pose,
            frame,
            project(frame, *center),
            pixels,
            own,
            paint,
            radius,
            tolerance,
            sums,
        )
        frame = frame_of(levels, level_for(levels, sizes[STEP] * zoom, f32(3.2)))
        t.read_surface(
            evidence,
            surface,
            pose,
            frame,
            project(frame, *center),
            span,
            own,
            paint,
            radius,
            tolerance,
            rows,
            sums,
        )
        t.tally_shading(surface, rows, sums, fitted[index])

        for s in range(t.SECTORS):
            merit[s] = sums[s, t.CLEAN] / (sums[s, t.OUTLINE] + 1)
            merit[s] += (sums[s, t.FITS] + sums[s, t.AT_DEPTH]) / (sums[s, t.SURFACE] + 1)
        first, best = 0, f32(-1)
        for s in range(t.SECTORS):
            half = merit[s] + merit[(s + 1) % 8] + merit[(s + 2) % 8] + merit[(s + 3) % 8]
            first, best = (s, half) if half > best else (first, best)
        for s in range(t.SECTORS):
            for field in range(t.N_TALLIES):
                pooled[index, 0, field] += sums[s, field]
                pooled[index, 1, field] += sums[s, field] * ((s - first) % 8 < 4)
        inside = 0
        for i in range(len(surface)):
            inside += rows[t.SEEN_ROW, i] > 0
            trust[index, i] = rows[t.TRUST_ROW, i]
        length = rarity = f32(0)
        for i in range(N_OUTLINE):
            length, rarity = (
                length + edges[LENGTH, i],
                rarity + edges[LENGTH, i] * edges[LENGTH + 1, i],
            )
        area = sizes[COUNT] * sizes[STEP] ** 2
        extras = (
            f32(inside / max(len(surface), 1)),
            area * zoom**2,
            area / span**2,
            length / span,
            rarity / span,
        )
        for field in range(5):
            fitted[index, t.N_FITTED + field] = extras[field]
