"""Tallying the evidence for each of a batch of poses."""

from typing import NamedTuple

import numpy as np

from ...core import Rigid
from ...core.compiling import f32, fast, inline
from ..aspects import CENTROID, COUNT, LENGTH, RARITY, SPAN, STEP, Aspects, nearest_aspect
from ..colors import chances_from_counts, count_colors
from ..evidence import FX, Evidence, frame_of, level_for, moved, numbers_of, project
from ..outlines import N_OUTLINE, N_SURFACE
from ..refinement import color_tables
from . import relief
from . import tallies as t
from .edges import tally_edges
from .ratios import features_of, visible_share
from .surface import LABEL, N_ROWS, SEEN, TRUST, fit_shading, read_surface, tally_neighbours

_DEPTH_TOLERANCE = 0.03  # spans, beside the sensor's own noise
_DEPTH_WARP = 0.004  # of the distance: real depth is bent and blurred, which noise does not show


class Measures(NamedTuple):
    features: np.ndarray  # (n, n_features)
    visible: np.ndarray  # (n,) the share of the silhouette that looks like the object
    trust: np.ndarray  # (n, surface points): how far each of its aspect's points does
    in_frame: np.ndarray  # (n,) the share of the silhouette that the photograph holds
    trends: np.ndarray  # (n_features,): 1 if a feature speaks for a pose, -1 if against, else 0


def measure(
    aspects: Aspects,
    evidence: Evidence,
    camera_from_unit: Rigid,
    detail: t.Detail = t.FULL,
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
    n, depth = len(camera_from_unit), bool(len(evidence.depth))
    shapes = (n, 2, t.N_TALLIES), (n, t.N_FACTS), (n, detail.surface)
    sums, facts, trust = (np.zeros(shape, np.float32) for shape in shapes)
    table = color_tables(np.zeros(0) if paint is None else paint)[0]
    poses, sizes = camera_from_unit.as_matrix(), (f32(radius), f32(depth_noise * radius))
    _tally_all(aspects, evidence, poses, detail, table, *sizes, sums, facts, trust)
    sums, facts = np.ascontiguousarray(sums.T), np.ascontiguousarray(facts.T)
    features, trends = features_of(sums, facts, detail, paint is not None, depth)
    return Measures(features, visible_share(sums, facts), trust, facts[t.IN_FRAME], trends)


@inline
def _sight(
    levels: np.ndarray, level: int, pose: tuple, sizes: np.ndarray, radius: float, noise: float
) -> t.Sight:
    frame, span = frame_of(levels, level), sizes[SPAN]
    center = moved(pose, sizes[CENTROID], sizes[CENTROID + 1], sizes[CENTROID + 2])
    sensor = (1.5 * noise * pose[11] ** 2) ** 2 + (_DEPTH_WARP * pose[11]) ** 2
    tolerance = f32(np.sqrt((_DEPTH_TOLERANCE * span) ** 2 + sensor))
    return t.Sight(pose, frame, project(frame, *center), span, radius, tolerance)


@fast
def _tally_all(
    aspects: Aspects,
    evidence: Evidence,
    poses: np.ndarray,
    detail: t.Detail,
    paint: np.ndarray,
    radius: float,
    noise: float,
    pooled: np.ndarray,
    facts: np.ndarray,
    trust: np.ndarray,
) -> None:
    counts, chances = np.empty((2, 256), np.float32), np.zeros((3, 256), np.float32)
    sums = np.empty((t.SECTORS, t.N_TALLIES), np.float32)
    rows, levels, own = np.empty((N_ROWS, N_SURFACE), np.float32), evidence.levels, chances[0]
    depths = np.zeros((relief.N_ROWS, N_SURFACE), np.float32)
    for index in range(len(poses)):
        view, pose = nearest_aspect(aspects.nearest, poses[index]), numbers_of(poses[index])
        sizes, edges, zoom = aspects.sizes[view], aspects.edges[view], levels[0, FX] / pose[11]
        surface = aspects.surface[view, : min(detail.surface, int(sizes[COUNT]))]
        count_colors(aspects, evidence, view, poses[index], detail.outline, counts)
        chances_from_counts(evidence.blend, counts, chances)
        sums[:] = 0
        level = level_for(levels, sizes[STEP] * zoom, f32(3.2))
        sight = _sight(levels, level, pose, sizes, radius, noise)
        read_surface(evidence, surface, sight, own, paint, rows, depths, sums)
        if len(evidence.depth):
            relief.fit_relief(len(surface), depths, facts[index])
        fit_shading(len(surface), rows, sums, facts[index])

        # From here on, the object's colours are those of the points that fit, without occluders.
        counts[0], in_frame = 0, 0
        for i in range(len(surface)):
            counts[0, int(rows[LABEL, i])] += rows[TRUST, i] ** 2
            trust[index, i], in_frame = rows[TRUST, i], in_frame + (rows[SEEN, i] > 0)
        chances_from_counts(evidence.blend, counts, chances)
        tally_neighbours(surface, rows, own, sums)
        level = level_for(levels, sizes[SPAN] * zoom, f32(110 if detail.outline > 64 else 60))
        sight = _sight(levels, level, pose, sizes, radius, noise)
        tally_edges(evidence, edges, detail, sight, own, paint, sums)
        _pool(sums, pooled[index])

        area, span = sizes[COUNT] * sizes[STEP] ** 2, sizes[SPAN]
        facts[index, t.IN_FRAME] = in_frame / max(len(surface), 1)
        facts[index, t.PIXELS], facts[index, t.FILLING] = area * zoom**2, area / span**2
        for i in range(N_OUTLINE):
            facts[index, t.OUTLINE_LENGTH] += edges[LENGTH, i] / span
            facts[index, t.RARE_LENGTH] += edges[LENGTH, i] * edges[RARITY, i] / span


@fast
def _pool(sums: np.ndarray, pooled: np.ndarray) -> None:
    """Add up the sectors of the whole silhouette, and those of its best half."""
    first, best = 0, f32(-1)
    for start in range(t.SECTORS):
        merit = f32(0)
        for step in range(t.SECTORS // 2):
            s = (start + step) % t.SECTORS
            merit += sums[s, t.CLEAN] / (sums[s, t.OUTLINE] + f32(1))
            merit += (sums[s, t.FITS] + sums[s, t.AT_DEPTH]) / (sums[s, t.IN_VIEW] + f32(1))
        first, best = (start, merit) if merit > best else (first, best)
    for s in range(t.SECTORS):
        in_half = f32((s - first) % t.SECTORS < t.SECTORS // 2)
        for field in range(t.N_TALLIES):
            pooled[0, field] += sums[s, field]
            pooled[1, field] += sums[s, field] * in_half
