"""Moving rough poses onto the object in a whole photograph, by its outline, edges and depth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import Rigid
from ..core.compiling import f32, fast
from .aspects import COUNT, SPAN, Aspects, nearest_aspect
from .colors import chances_from_counts, count_colors
from .constraints import (
    Constraints,
    add_depths,
    add_lines,
    add_matches,
    add_rest,
    match_lines,
    read_lines,
)
from .evidence import FX, HIDDEN, Evidence, frame_of, level_for, numbers_of
from .least_squares import solve_weighted
from .outlines import N_OUTLINE, N_SURFACE
from .steps import move

_SHORTEST_STEP, _LONGEST_STEP = 0.8, 1.6  # pixels between a line's samples, at the level read


class Stage(NamedTuple):
    """One look at the image, and a few steps of the pose. Lengths are in silhouette spans."""

    step: float  # between a search line's samples; it reaches seven steps either way
    outline: int = 64  # search lines
    inner: int = 32
    learn: float = 0.5  # the share of the colour model that is learnt from the pose itself
    reach: float = 6.0  # steps within which an edge counts at first
    last_reach: float = 2.0
    iterations: int = 4
    turn_rad: float = 0.1  # how far the pose is expected to be off
    shift: float = 0.15
    zoom: float = 0.04
    inner_weight: float = 0.5  # of all the inner edges together, beside the outline
    depths: int = 64  # surface points whose depth is compared, where the image has depth
    depth_spread: float = 0.06
    depth_weight: float = 1.5
    match_spread: float = 1.0  # pixels
    color_step: float = 0.8  # up to 1: how much the outline must part the object's colours
    gate: float = 0.0  # up to 1: how far an edge is ignored where its colours are an occluder's
    rest_weight: float = 0.0  # of lying on the floor, in independent measurements


# Neighbouring points err together, so an outline counts as this many independent measurements.
_INDEPENDENT_POINTS = 24.0
_OUTLIER = 2.5  # standard deviations
_NO_MATCHES, _NO_FLOOR = np.zeros((0, 6), np.float32), np.zeros((0, 4), np.float32)


def color_tables(chances: np.ndarray) -> np.ndarray:
    """Chances (..., n_labels) as the loops read them: (n, 256), undecided where HIDDEN."""
    chances = np.atleast_2d(chances)
    tables = np.full((len(chances), HIDDEN + 1), 0.5, np.float32)
    tables[:, : chances.shape[1]] = chances
    return tables


def refine(
    aspects: Aspects,
    evidence: Evidence,
    camera_from_unit: Rigid,
    stages: Sequence[Stage],
    *,
    tables: np.ndarray | None = None,
    table_of_pose: np.ndarray | None = None,
    radius: float = 1.0,
    matches: np.ndarray = _NO_MATCHES,
    floor: np.ndarray | None = None,
) -> Rigid:
    """Refine one pose or a batch, each by itself.

    `tables` are from `color_tables`, and say which colours are the object's; each pose takes the
    first unless `table_of_pose` says otherwise. `radius` is the model's, in the unit of the
    evidence's depth. `matches` (n, 6) are points of the unit frame, the pixels that they should
    land on, and weights, where 1 is as much as one independent measurement. `floor` is as
    for `add_rest`.
    """
    matrices = camera_from_unit.as_matrix().reshape(-1, 4, 4)
    _refine_all(
        aspects,
        evidence,
        matrices,
        np.array(stages, np.float32).reshape(-1, len(Stage._fields)),
        color_tables(np.zeros(0)) if tables is None else tables,
        np.zeros(len(matrices), np.int64)
        if table_of_pose is None
        else table_of_pose.astype(np.int64),
        f32(radius),
        np.require(matches, np.float32, ["C", "W"]),
        _NO_FLOOR if floor is None else floor.astype(np.float32),
        Constraints.with_room(N_SURFACE + 2 * len(matches) + 4),
    )
    return Rigid.from_matrix(matrices.reshape(*camera_from_unit.shape, 4, 4))


@fast
def _refine_all(
    aspects: Aspects,
    evidence: Evidence,
    matrices: np.ndarray,
    stages: np.ndarray,
    tables: np.ndarray,
    table_of_pose: np.ndarray,
    radius: float,
    matches: np.ndarray,
    floor: np.ndarray,
    c: Constraints,
) -> None:
    counts, chances = np.empty((2, 256), np.float32), np.zeros((3, 256), np.float32)
    work = np.empty((2, len(c.wanted)), np.float32)
    table, motion, prior = np.empty(256, np.float32), np.empty(6), np.empty(6)
    levels = evidence.levels
    for index in range(len(matrices)):
        matrix, given = matrices[index], tables[table_of_pose[index]]
        for stage in stages:
            step, outline, inner, learn, reach, last_reach, iterations = stage[:7]
            turn, shift, zoom, inner_weight, depths, depth_spread, depth_weight = stage[7:14]
            match_spread, color_step, gate, rest_weight = stage[14:]
            view, pose = nearest_aspect(aspects.nearest, matrix), numbers_of(matrix)
            edges, span = aspects.edges[view], aspects.sizes[view, SPAN]
            step = max(step * span * levels[0, FX] / pose[11], f32(_SHORTEST_STEP))
            level = level_for(levels, step, f32(_LONGEST_STEP))
            frame, step = frame_of(levels, level), step / f32(1 << level)
            n_outline, n_lines = int(outline), int(outline + inner)
            if learn > 0:
                count_colors(aspects, evidence, view, matrix, n_outline, counts)
                chances_from_counts(evidence.blend, counts, chances)
            for label in range(256):
                table[label] = given[label] + learn * (chances[0, label] - given[label])

            share = f32(_INDEPENDENT_POINTS)
            add_lines(
                c, edges, np.int64(0), n_outline, np.int64(0), pose, frame, step, share / outline
            )
            inner_share = share * inner_weight / max(inner, f32(1))
            add_lines(
                c, edges, np.int64(N_OUTLINE), int(inner), n_outline, pose, frame, step, inner_share
            )
            read_lines(c, evidence.marks, table, n_outline, n_lines, frame, step, color_step, gate)
            n, whole = n_lines, frame_of(levels, 0)
            if len(evidence.depth) and depths:
                surface = aspects.surface[view, : int(min(depths, aspects.sizes[view, COUNT]))]
                depth_share, spread = share * depth_weight / depths, depth_spread * span
                add_depths(c, surface, n, pose, whole, evidence.depth, radius, spread, depth_share)
                n += len(surface)
            add_matches(c, matches, n, pose, whole, match_spread)
            n += 2 * len(matches)
            if len(floor):
                add_rest(c, floor, n, pose, rest_weight)
                n += 4

            prior[:3], prior[3:5], prior[5] = turn**-2, (shift * span) ** -2, zoom**-2
            motion[:] = 0
            for iteration in range(int(iterations)):
                progress = f32(iteration / max(iterations - 1, 1))
                _reweigh(c, n_lines, n, motion, reach + progress * (last_reach - reach), work)
                solve_weighted(c.jacobian, c.wanted, work[1, :n], prior, motion)
            move(matrix, motion)


@fast
def _reweigh(
    c: Constraints, n_lines: int, n: int, motion: np.ndarray, reach: float, work: np.ndarray
) -> None:
    """Put in `work[1]` how far each constraint can be trusted, once the pose has moved."""
    predicted, trust = work[0], work[1]
    predicted[:n] = 0
    for k in range(6):
        row, amount = c.jacobian[k], f32(motion[k])
        for i in range(n):
            predicted[i] += amount * row[i]
    match_lines(c, n_lines, predicted, reach, trust)
    for i in range(n_lines, n):
        trust[i] = c.weight[i] / (f32(1) + ((c.wanted[i] - predicted[i]) / f32(_OUTLIER)) ** 2) ** 2
