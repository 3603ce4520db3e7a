"""The colours of an object and of its surroundings, learnt from a pose that is nearly right."""

import numpy as np

from ..core.compiling import f32, fast
from .aspects import COUNT, MARGIN, SPAN, STRENGTH, Aspects
from .evidence import (
    FX,
    HIDDEN,
    Evidence,
    frame_of,
    level_for,
    moved,
    numbers_of,
    place,
    project,
    turned,
)

_MARGIN = 0.04  # spans: nearer the outline than this, a point may be on the other side
_OUTSIDE = (0.09, 0.22)  # spans beyond the outline


@fast
def count_colors(
    aspects: Aspects, evidence: Evidence, view: int, matrix: np.ndarray, n: int, counts: np.ndarray
) -> None:
    """Fill `counts` (2, 256) with the labels of `2 n` points inside, and of as many outside."""
    pose, span = numbers_of(matrix), aspects.sizes[view, SPAN]
    pixels = evidence.levels[0, FX] * span / pose[11]
    frame = frame_of(evidence.levels, level_for(evidence.levels, pixels, f32(80)))
    marks, surface, edges = evidence.marks, aspects.surface[view], aspects.edges[view]
    counts[:] = 0
    for i in range(min(2 * n, int(aspects.sizes[view, COUNT]))):
        x, y = project(frame, *moved(pose, surface[i, 0], surface[i, 1], surface[i, 2]))
        trust = f32(1) if surface[i, MARGIN] > _MARGIN * span else f32(0.3)
        counts[0, marks[place(frame, x, y)] & 255] += trust
    reach = frame[FX] * span / pose[11]
    for i in range(n):
        x, y = project(frame, *moved(pose, edges[0, i], edges[1, i], edges[2, i]))
        nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
        for share in _OUTSIDE:
            gap = f32(share) * reach
            counts[1, marks[place(frame, x + gap * nx, y + gap * ny)] & 255] += edges[STRENGTH, i]


@fast
def chances_from_counts(blend: np.ndarray, counts: np.ndarray, chances: np.ndarray) -> None:
    """`Palette.chances`, inside a compiled loop. `chances` (3, 256) gets them in its first row."""
    n = len(blend)
    for side in range(2):
        smooth, total = chances[side + 1], f32(1e-6)
        smooth[:] = 0
        for label in range(n):
            total += counts[side, label]
        for label in range(n):
            if counts[side, label] > 0:
                share, row = counts[side, label] / total, blend[label]
                for other in range(n):
                    smooth[other] += share * row[other]
    for label in range(n):
        inside, outside = chances[1, label], chances[2, label]
        chances[0, label] = (inside + f32(1e-4)) / (inside + outside + f32(1e-3))
    chances[0, HIDDEN] = 0.5
