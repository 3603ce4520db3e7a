"""Sums of the evidence for one pose, kept apart for eight sectors round the silhouette's middle.

An object is hidden from one side, so the best four sectors in a row show whether it is there.
"""

import numpy as np

from ..core.compiling import f32, fast, inline
from .aspects import ALBEDO, LENGTH, MARGIN, NEIGHBOURS, RARITY, STRENGTH, TRANSFER
from .evidence import HIDDEN, WIDTH, Evidence, edge_of, moved, place, project, turned
from .least_squares import solve_weighted
from .outlines import N_OUTLINE
from .palette import CHROMA_STEPS, DARK

SECTORS = 8
# Along the outline. The first of each group is the weight by which the others are divided.
(OUTLINE, EDGE, AGREEMENT, EDGE_BESIDE, FALL, LEAK, CLEAN, INSIDE, FAR_OUTSIDE, CONTRAST, CROSSING,
 PAINT_FALL, PAINT_LEAK, NO_EDGE, OUTLINE_DEPTH, BEHIND, LEVEL) = range(17)  # fmt: skip
RARE, RARE_EDGE, RARE_AGREEMENT, RARE_CLEAN, RARE_LEAK = range(17, 22)
INNER, INNER_EDGE, INNER_AGREEMENT, INNER_BESIDE = range(22, 26)
(SURFACE, FITS, SAME_HUE, SAME_LIGHT, OWN, PAINT, PAINT_HUE, HAS_DEPTH, AT_DEPTH, NEAR_DEPTH,
 SEEN_THROUGH, COVERED) = range(26, 38)  # fmt: skip
SMOOTH, MARKED = range(38, 40)
# Between neighbouring surface points: what is left over, then products of seen and predicted.
(PAIRS, UNEXPLAINED, HUE_UNEXPLAINED, SEEN_SEEN, SEEN_LIT, LIT_LIT, SEEN_OPEN, OPEN_OPEN,
 SEEN_ALBEDO, ALBEDO_ALBEDO, HUE_HUE, HUE_MODEL, MODEL_MODEL) = range(40, 53)  # fmt: skip
N_TALLIES = 53
# What the fit of light and colour found.
EXPLAINED, DIRECTED, EXPOSURE, CAST, PALER, BACKLIT, N_FITTED = range(7)
# Rows of the working memory for the surface.
_LIGHT, _U, _V, _MODEL_U, _MODEL_V, SEEN_ROW, TRUST_ROW, _PREDICTED, _SECTOR, _BASIS = range(10)
N_ROWS = _BASIS + 5
_HUE_SPREAD, _LIGHT_SPREAD = f32(0.07), f32(0.14)


@inline
def _sector(x: float, y: float) -> int:
    return 4 * (y < 0) + 2 * (x * y < 0) + ((abs(y) > abs(x)) != (x * y < 0))


@inline
def _edge(marks: np.ndarray, where: int, cos2: float, sin2: float) -> tuple[float, float]:
    """The strength of the edge at a place, and the cosine of twice its angle to the model's."""
    strength, c, s = edge_of(marks[where])
    return strength, c * cos2 + s * sin2


@inline
def _support(edge: tuple) -> float:
    return edge[0] * max(edge[1], f32(0)) ** 4


@inline
def _saturated(value: float) -> float:
    return value / np.sqrt(f32(1) + value * value)


@fast
def tally_edges(
    evidence: Evidence, edges: np.ndarray, n_outline: int, n_inner: int, pose: tuple, frame: tuple,
    middle: tuple, span: float, own: np.ndarray, paint: np.ndarray, radius: float, tolerance: float,
    sums: np.ndarray,
) -> None:  # fmt: skip
    """`span` is the silhouette's in pixels, and `own` and `paint` are colour tables."""
    marks, tones, depth = evidence.marks, evidence.tones, evidence.depth
    near, far = max(f32(0.04) * span, f32(1.8)), max(f32(0.14) * span, f32(5))
    for k in range(n_outline + n_inner):
        i = k if k < n_outline else k - n_outline + N_OUTLINE
        point = moved(pose, edges[0, i], edges[1, i], edges[2, i])
        x, y = project(frame, *point)
        here, weight = place(frame, x, y), edges[STRENGTH, i]
        if weight == 0 or marks[here] & 255 == HIDDEN:
            continue
        nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
        cos2, sin2, s = nx * nx - ny * ny, 2 * nx * ny, _sector(x - middle[0], y - middle[1])
        cos2, sin2 = f32(cos2 / (nx * nx + ny * ny)), f32(sin2 / (nx * nx + ny * ny))
        found = _edge(marks, here, cos2, sin2)
        edge, agreement = _support(found), found[1] * abs(found[1]) * min(f32(3) * found[0], f32(1))
        before = _edge(marks, place(frame, x - 1.7 * near * nx, y - 1.7 * near * ny), cos2, sin2)
        after = _edge(marks, place(frame, x + 1.7 * near * nx, y + 1.7 * near * ny), cos2, sin2)
        beside = f32(0.5) * (_support(before) + _support(after))
        if k >= n_outline:
            weight *= weight * min(edges[LENGTH, i], f32(0.12)) * 64 / n_inner
            for field, value in enumerate((f32(1), edge, agreement, beside)):
                sums[s, INNER + field] += weight * value
            continue
        inward, outward = (
            place(frame, x - near * nx, y - near * ny),
            place(frame, x + near * nx, y + near * ny),
        )
        beyond = place(frame, x + far * nx, y + far * ny)
        inside, outside = own[marks[inward] & 255], own[marks[outward] & 255]
        painted, spilt = paint[marks[inward] & 255], paint[marks[outward] & 255]
        a, b = f32(tones[inward, 0]), f32(tones[outward, 0])
        gap = (f32(0.8) * (a - b) / (a + b + f32(DARK))) ** 2
        for axis in range(1, 3):
            gap += ((f32(tones[inward, axis]) - f32(tones[outward, axis])) / f32(CHROMA_STEPS)) ** 2
        contrast = gap / (gap + f32(0.01))
        leak = inside * outside * (f32(1) - edge) * (f32(1) - contrast)
        clean = inside * (f32(1) - outside) * edge
        crossing = min(-before[0] * before[1], -found[0] * found[1], -after[0] * after[1])
        values = (
            f32(1), edge, agreement, beside, inside - outside, leak, clean, inside,
            own[marks[beyond] & 255], contrast, max(crossing, f32(0)), painted - spilt,
            spilt * (f32(1) - edge), max(f32(1) - f32(5) * edge, f32(0)),
        )  # fmt: skip
        for field, value in enumerate(values):
            sums[s, OUTLINE + field] += value
        for field, value in enumerate((f32(1), edge, agreement, clean, leak)):
            sums[s, RARE + field] += edges[RARITY, i] * value
        if len(depth) and depth[beyond] > 0:
            rise = (depth[beyond] / radius - point[2]) / (2 * tolerance)
            sums[s, OUTLINE_DEPTH] += 1
            sums[s, BEHIND] += max(_saturated(rise), 0)
            sums[s, LEVEL] += 1 / (1 + rise * rise)


@fast
def read_surface(
    evidence: Evidence, surface: np.ndarray, pose: tuple, frame: tuple, middle: tuple, span: float,
    own: np.ndarray, paint: np.ndarray, radius: float, tolerance: float, rows: np.ndarray,
    sums: np.ndarray,
) -> None:  # fmt: skip
    """Put in `rows` what each surface point looks like. `span` is in radii."""
    marks, tones, depth, width = evidence.marks, evidence.tones, evidence.depth, int(frame[WIDTH])
    for i in range(len(surface)):
        point = moved(pose, surface[i, 0], surface[i, 1], surface[i, 2])
        x, y = project(frame, *point)
        here, first = place(frame, x, y), place(frame, x - f32(0.5), y - f32(0.5))
        label, s = marks[here] & 255, _sector(x - middle[0], y - middle[1])
        light = f32(tones[here, 0])
        if first and place(frame, x + f32(0.5), y + f32(0.5)):
            right, down = x - np.floor(x), y - np.floor(y)
            upper = (1 - right) * tones[first, 0] + right * tones[first + 1, 0]
            lower = (1 - right) * tones[first + width, 0] + right * tones[first + width + 1, 0]
            light = f32((1 - down) * upper + down * lower)
        red, green, blue = surface[i, ALBEDO], surface[i, ALBEDO + 1], surface[i, ALBEDO + 2]
        albedo = (red + green + green + blue) * f32(0.25) + f32(0.03)
        scale = light / ((light + f32(DARK)) * albedo)
        seen = (label != HIDDEN) * min(f32(0.2) + surface[i, MARGIN] / (f32(0.05) * span), f32(1))
        rows[_LIGHT, i], rows[_SECTOR, i], rows[SEEN_ROW, i] = light, s, seen
        rows[_U, i] = (f32(tones[here, 1]) - f32(128)) / f32(CHROMA_STEPS)
        rows[_V, i] = (f32(tones[here, 2]) - f32(128)) / f32(CHROMA_STEPS)
        rows[_MODEL_U, i] = (red - green) * scale
        rows[_MODEL_V, i] = ((red + green) * f32(0.5) - blue) * scale
        rows[TRUST_ROW, i] = seen * own[label] ** 2
        rows[_BASIS, i] = albedo * (f32(0.4) + f32(0.6) * surface[i, TRANSFER])
        towards = turned(
            pose, surface[i, TRANSFER + 1], surface[i, TRANSFER + 2], surface[i, TRANSFER + 3]
        )
        for axis in range(3):
            rows[_BASIS + 1 + axis, i] = albedo * towards[axis]
        rows[_BASIS + 4, i] = 0.5
        sums[s, SURFACE] += seen
        sums[s, OWN] += seen * own[label]
        sums[s, PAINT] += seen * paint[label]
        if len(depth) and depth[here] > 0:
            gap = (depth[here] / radius - point[2]) / tolerance
            sums[s, HAS_DEPTH] += seen
            sums[s, AT_DEPTH] += seen / (1 + gap * gap) ** 2
            sums[s, NEAR_DEPTH] += seen / (1 + gap * gap / 9) ** 2
            sums[s, SEEN_THROUGH if gap > 0 else COVERED] += seen * gap**4 / (81 + gap**4)
        rows[_PREDICTED, i] = edge_of(marks[here])[0]


@fast
def tally_shading(
    surface: np.ndarray, rows: np.ndarray, sums: np.ndarray, fitted: np.ndarray
) -> None:
    """Fit one colour cast and one light to the points that agree, and see what is left."""
    n = len(surface)
    light, u, v, model_u, model_v = rows[_LIGHT], rows[_U], rows[_V], rows[_MODEL_U], rows[_MODEL_V]
    seen, trust, predicted, basis = rows[SEEN_ROW], rows[TRUST_ROW], rows[_PREDICTED], rows[_BASIS:]
    marked, same_hue, gains = predicted[:n].copy(), np.empty(n, np.float32), np.empty(5)
    cast_u = cast_v = mean = total = f32(0)
    for _ in range(3):
        total, sum_u, sum_v, mean = f32(1e-3), f32(0), f32(0), f32(0)
        for i in range(n):
            total, mean = total + trust[i], mean + trust[i] * light[i]
            sum_u, sum_v = (
                sum_u + trust[i] * (u[i] - model_u[i]),
                sum_v + trust[i] * (v[i] - model_v[i]),
            )
        cast_u, cast_v, mean = sum_u / total, sum_v / total, mean / total + f32(12)
        spread = _HUE_SPREAD + f32(0.12) * np.sqrt(cast_u**2 + cast_v**2)
        for i in range(n):
            gap = (u[i] - model_u[i] - cast_u) ** 2 + (v[i] - model_v[i] - cast_v) ** 2
            width = spread * spread + f32(0.02) * (model_u[i] ** 2 + model_v[i] ** 2)
            same_hue[i] = width / (width + gap)
        ridge = np.array([1e-4, 1e-3, 1e-3, 2e-3, 4e-3]) * total
        solve_weighted(basis, light, trust[:n], ridge, gains)
        predicted[:n] = 0
        for k in range(5):
            row, gain = basis[k], f32(gains[k])
            for i in range(n):
                predicted[i] += gain * row[i]
        for i in range(n):
            miss = (light[i] - predicted[i]) / (_LIGHT_SPREAD * mean)
            trust[i] = seen[i] * same_hue[i] / (f32(1) + f32(0.5) * miss * miss)

    left = variation = albedo = vivid = duller = f32(1e-3)
    for i in range(n):
        s, miss = int(rows[_SECTOR, i]), (light[i] - predicted[i]) / (_LIGHT_SPREAD * mean)
        left += trust[i] * miss * miss
        variation += trust[i] * ((light[i] + f32(12) - mean) / (_LIGHT_SPREAD * mean)) ** 2
        albedo += trust[i] * basis[0, i] / total
        vivid += trust[i] * (model_u[i] ** 2 + model_v[i] ** 2 + f32(0.01))
        duller -= trust[i] * (model_u[i] * cast_u + model_v[i] * cast_v)
        sums[s, FITS] += trust[i]
        sums[s, SAME_HUE] += seen[i] * same_hue[i]
        sums[s, SAME_LIGHT] += seen[i] / (f32(1) + miss * miss)
        gap = (u[i] - model_u[i]) ** 2 + (v[i] - model_v[i]) ** 2
        width = f32(0.008) + f32(0.06) * (model_u[i] ** 2 + model_v[i] ** 2)
        sums[s, PAINT_HUE] += seen[i] * width / (width + gap)
        smooth = seen[i] * seen[i]
        for side in range(2):
            j = int(surface[i, NEIGHBOURS + side])
            if 0 <= j < n:
                pair = seen[i] * seen[j] * (f32(0.3) + f32(0.7) * same_hue[i] * same_hue[j])
                per_level = f32(1) / (f32(0.04) * (light[i] + light[j] + f32(DARK)))
                change = _saturated((light[j] - light[i]) * per_level)
                lit = _saturated((predicted[j] - predicted[i]) * per_level)
                opening = _saturated(f32(8) * (surface[j, TRANSFER] - surface[i, TRANSFER]))
                paler = _saturated(f32(12) * (surface[j, ALBEDO + 1] - surface[i, ALBEDO + 1]))
                du, dv = (
                    _saturated((u[j] - u[i]) / _HUE_SPREAD),
                    _saturated((v[j] - v[i]) / _HUE_SPREAD),
                )
                mu = _saturated((model_u[j] - model_u[i]) / _HUE_SPREAD)
                mv = _saturated((model_v[j] - model_v[i]) / _HUE_SPREAD)
                values = (
                    f32(1), (change - lit) ** 2, (du - mu) ** 2 + (dv - mv) ** 2, change * change,
                    change * lit, lit * lit, change * opening, opening * opening, change * paler,
                    paler * paler, du * du + dv * dv, du * mu + dv * mv, mu * mu + mv * mv,
                )  # fmt: skip
                for field, value in enumerate(values):
                    sums[s, PAIRS + field] += pair * value
                smooth *= (f32(1) - abs(lit)) * (f32(1) - abs(opening))
        sums[s, SMOOTH] += smooth
        sums[s, MARKED] += smooth * marked[i]
    sideways = np.sqrt(gains[1] ** 2 + gains[2] ** 2)
    fitted[EXPLAINED] = np.log((variation + 0.03 * total) / (left + 0.03 * total))
    fitted[DIRECTED], fitted[BACKLIT] = (
        sideways * albedo / mean,
        _saturated(gains[3] * albedo / mean),
    )
    fitted[EXPOSURE], fitted[PALER] = np.log(mean / 255 / (albedo + 0.03)), duller / vivid
    fitted[CAST] = np.log(cast_u**2 + cast_v**2 + 2e-3)
