"""The evidence along a pose's outline and inner edges."""

import numpy as np

from ...core.compiling import f32, fast, inline
from ..aspects import LENGTH, RARITY, STRENGTH
from ..evidence import FX, HIDDEN, Evidence, edge_of, moved, place, project, turned
from ..outlines import N_INNER, N_OUTLINE
from ..palette import CHROMA_STEPS, DARK
from . import tallies as t

_COVERING = f32(7)  # tolerances nearer than an edge, whose own surface may rise steeply beside it


@inline
def _edge(marks: np.ndarray, where: int, cos2: float, sin2: float) -> tuple[float, float]:
    """The strength of the edge at a place, and the cosine of twice its angle to the model's."""
    strength, c, s = edge_of(marks[where])
    return strength, c * cos2 + s * sin2


@inline
def _support(edge: tuple) -> float:
    return edge[0] * max(edge[1], f32(0)) ** 4


@inline
def _contrast(tones: np.ndarray, first: int, second: int) -> float:
    a, b = f32(tones[first, 0]), f32(tones[second, 0])
    gap = (f32(0.8) * (a - b) / (a + b + f32(DARK))) ** 2
    for axis in range(1, 3):
        gap += ((f32(tones[first, axis]) - f32(tones[second, axis])) / f32(CHROMA_STEPS)) ** 2
    return gap / (gap + f32(0.01))


@fast
def tally_edges(
    evidence: Evidence,
    edges: np.ndarray,
    detail: t.Detail,
    sight: t.Sight,
    own: np.ndarray,
    paint: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`own` is the colour table of what is seen of the object, and `paint` that of its model."""
    marks, tones, depth = evidence.marks, evidence.tones, evidence.depth
    pose, frame = sight.pose, sight.frame
    pixels = sight.span * frame[FX] / pose[11]
    near, far = max(f32(0.04) * pixels, f32(1.8)), max(f32(0.14) * pixels, f32(5))
    for k in range(detail.outline + detail.inner):
        i = k if k < detail.outline else k - detail.outline + N_OUTLINE
        point = moved(pose, edges[0, i], edges[1, i], edges[2, i])
        x, y = project(frame, *point)
        here, weight = place(frame, x, y), edges[STRENGTH, i]
        if weight == 0 or marks[here] & 255 == HIDDEN:
            continue
        nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
        square, s = nx * nx + ny * ny, t.sector(sight, x, y)
        cos2, sin2 = (nx * nx - ny * ny) / square, f32(2) * nx * ny / square
        found, dx, dy = _edge(marks, here, cos2, sin2), near * nx, near * ny
        before = _edge(marks, place(frame, x - f32(1.7) * dx, y - f32(1.7) * dy), cos2, sin2)
        after = _edge(marks, place(frame, x + f32(1.7) * dx, y + f32(1.7) * dy), cos2, sin2)
        edge, beside = _support(found), f32(0.5) * (_support(before) + _support(after))
        agreement = found[1] * abs(found[1]) * min(f32(3) * found[0], f32(1))
        inward, outward = place(frame, x - dx, y - dy), place(frame, x + dx, y + dy)
        if (
            len(depth)
            and 0 < depth[inward] < (point[2] - _COVERING * sight.tolerance) * sight.radius
        ):
            continue
        inside, outside = own[marks[inward] & 255], own[marks[outward] & 255]
        if k >= detail.outline:
            weight *= weight * min(edges[LENGTH, i], f32(0.12)) * f32(N_INNER / detail.inner)
            for field, value in enumerate((f32(1), edge, agreement, beside)):
                sums[s, t.INNER + field] += weight * value
            for field, value in enumerate((f32(1), edge, agreement)):
                sums[s, t.INNER_SHOWN + field] += weight * inside * outside * value
            continue

        beyond, contrast = (
            place(frame, x + far * nx, y + far * ny),
            _contrast(tones, inward, outward),
        )
        painted, spilt = paint[marks[inward] & 255], paint[marks[outward] & 255]
        farther, bare = own[marks[beyond] & 255], f32(1) - edge
        leak = inside * outside * bare * (f32(1) - contrast)
        clean = inside * (f32(1) - outside) * edge
        crossing = min(-before[0] * before[1], -found[0] * found[1], -after[0] * after[1])
        values = (
            f32(1), edge, agreement, beside, inside - outside, leak, clean, inside, farther,
            contrast, max(crossing, f32(0)), painted - spilt, spilt * bare,
            max(f32(1) - f32(5) * edge, f32(0)),
        )  # fmt: skip
        for field, value in enumerate(values):
            sums[s, t.OUTLINE + field] += value
        for field, value in enumerate((f32(1), edge, agreement, clean, leak)):
            sums[s, t.RARE + field] += edges[RARITY, i] * value
        for field, value in enumerate((f32(1), edge, agreement, contrast, outside * farther)):
            sums[s, t.SHOWN + field] += inside * inside * value
        if len(depth) and depth[beyond] > 0:
            rise = (depth[beyond] / sight.radius - point[2]) / (f32(2) * sight.tolerance)
            sums[s, t.OUTLINE_DEPTH] += 1
            sums[s, t.BEHIND] += max(t.saturated(rise), 0)
            sums[s, t.LEVEL] += 1 / (1 + rise * rise)
