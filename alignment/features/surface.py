"""The evidence on a pose's surface: its depth, its hue, and its shading under the best light."""

import numpy as np

from ...core.compiling import f32, fast
from ..aspects import ALBEDO, MARGIN, NEIGHBOURS, TRANSFER
from ..evidence import HIDDEN, WIDTH, Evidence, edge_of, moved, place, project, turned
from ..least_squares import solve_weighted
from ..palette import CHROMA_STEPS, DARK
from . import relief
from . import tallies as t

# Rows of the working memory, which has a column for each point. SEEN is 0 outside the frame and
# low near the outline; TRUST is how far the point looks like the object; BASIS is five lights.
LIGHT, U, V, MODEL_U, MODEL_V, SEEN, TRUST, SAME_HUE, LABEL, MARK, SECTOR, LIT, BASIS = range(13)
N_ROWS = BASIS + 5
_HUE_SPREAD, _LIGHT_SPREAD = f32(0.07), f32(0.14)
_RIDGE = np.array([1e-4, 1e-3, 1e-3, 2e-3, 4e-3])


@fast
def read_surface(
    evidence: Evidence,
    surface: np.ndarray,
    sight: t.Sight,
    own: np.ndarray,
    paint: np.ndarray,
    rows: np.ndarray,
    depths: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Put in `rows` and `depths` what each point looks like, and tally its colour and depth."""
    marks, tones, depth = evidence.marks, evidence.tones, evidence.depth
    pose, frame, width = sight.pose, sight.frame, int(sight.frame[WIDTH])
    for i in range(len(surface)):
        point = moved(pose, surface[i, 0], surface[i, 1], surface[i, 2])
        x, y = project(frame, *point)
        here, first = place(frame, x, y), place(frame, x - f32(0.5), y - f32(0.5))
        label, s, light = marks[here] & 255, t.sector(sight, x, y), f32(tones[here, 0])
        if first and place(frame, x + f32(0.5), y + f32(0.5)):
            right, down = x - np.floor(x), y - np.floor(y)
            upper = (1 - right) * tones[first, 0] + right * tones[first + 1, 0]
            lower = (1 - right) * tones[first + width, 0] + right * tones[first + width + 1, 0]
            light = f32((1 - down) * upper + down * lower)
        red, green, blue = surface[i, ALBEDO], surface[i, ALBEDO + 1], surface[i, ALBEDO + 2]
        albedo = (red + green + green + blue) * f32(0.25) + f32(0.03)
        scale = light / ((light + f32(DARK)) * albedo)
        seen = f32(0.2) + surface[i, MARGIN] / (f32(0.05) * sight.span)
        seen = min(seen, f32(1)) if label != HIDDEN else f32(0)
        sums[s, t.IN_VIEW] += seen
        if len(depth):
            depths[relief.WEIGHT, i], depths[relief.TERMS, i] = 0, 1
            for axis in range(2):
                depths[relief.TERMS + 1 + axis, i] = (
                    point[axis] * pose[11] / point[2] - pose[9 + axis]
                )
        if len(depth) and depth[here] > 0:
            gap = (depth[here] / sight.radius - point[2]) / sight.tolerance
            sums[s, t.HAS_DEPTH] += seen
            sums[s, t.AT_DEPTH] += seen / (1 + gap * gap) ** 2
            sums[s, t.NEAR_DEPTH] += seen / (1 + gap * gap / 9) ** 2
            sums[s, t.SEEN_THROUGH if gap > 0 else t.COVERED] += seen * t.beyond_noise(gap)
            depths[relief.WEIGHT, i] = seen * (f32(1) - t.beyond_noise(gap)) ** 2
            depths[relief.GAP, i] = gap
            depths[relief.MEASURED, i] = gap + (point[2] - pose[11]) / sight.tolerance
            # An occluder's colours and shading say nothing of the object.
            seen *= f32(1) - f32(0.98) * t.beyond_noise(min(gap, f32(0)))
        rows[LIGHT, i], rows[SECTOR, i], rows[SEEN, i], rows[LABEL, i] = light, s, seen, label
        rows[U, i] = (f32(tones[here, 1]) - f32(128)) / f32(CHROMA_STEPS)
        rows[V, i] = (f32(tones[here, 2]) - f32(128)) / f32(CHROMA_STEPS)
        rows[MODEL_U, i] = (red - green) * scale
        rows[MODEL_V, i] = ((red + green) * f32(0.5) - blue) * scale
        rows[TRUST, i] = seen * (own[label] * (paint[label] + f32(0.2))) ** 2
        rows[MARK, i] = edge_of(marks[here])[0] ** 3
        rows[BASIS, i] = albedo * (f32(0.4) + f32(0.6) * surface[i, TRANSFER])
        bent = turned(
            pose, surface[i, TRANSFER + 1], surface[i, TRANSFER + 2], surface[i, TRANSFER + 3]
        )
        for axis in range(3):
            rows[BASIS + 1 + axis, i] = albedo * bent[axis]
        rows[BASIS + 4, i] = 0.5
        sums[s, t.SURFACE] += seen
        sums[s, t.OWN] += seen * own[label]
        sums[s, t.PAINT] += seen * paint[label]


@fast
def fit_shading(n: int, rows: np.ndarray, sums: np.ndarray, facts: np.ndarray) -> None:
    """Fit one colour cast and one light to the points that agree, and see what is left."""
    light, u, v, model_u, model_v = rows[LIGHT], rows[U], rows[V], rows[MODEL_U], rows[MODEL_V]
    seen, trust, same_hue, lit, basis = (
        rows[SEEN],
        rows[TRUST],
        rows[SAME_HUE],
        rows[LIT],
        rows[BASIS:],
    )
    gains = np.empty(5)
    cast_u = cast_v = mean = total = f32(0)
    for _ in range(3):
        total, cast_u, cast_v, mean = f32(1e-3), f32(0), f32(0), f32(0)
        for i in range(n):
            total, mean = total + trust[i], mean + trust[i] * light[i]
            cast_u += trust[i] * (u[i] - model_u[i])
            cast_v += trust[i] * (v[i] - model_v[i])
        cast_u, cast_v, mean = cast_u / total, cast_v / total, mean / total + f32(12)
        spread = _HUE_SPREAD + f32(0.12) * np.sqrt(cast_u**2 + cast_v**2)
        for i in range(n):
            gap = (u[i] - model_u[i] - cast_u) ** 2 + (v[i] - model_v[i] - cast_v) ** 2
            width = spread * spread + f32(0.02) * (model_u[i] ** 2 + model_v[i] ** 2)
            same_hue[i] = width / (width + gap)
        solve_weighted(basis, light, trust[:n], _RIDGE * total, gains)
        lit[:n] = 0
        for k in range(5):
            row, gain = basis[k], f32(gains[k])
            for i in range(n):
                lit[i] += gain * row[i]
        for i in range(n):
            miss = (light[i] - lit[i]) / (_LIGHT_SPREAD * mean)
            trust[i] = seen[i] * same_hue[i] / (f32(1) + f32(0.5) * miss * miss)

    left = variation = albedo = vivid = duller = f32(1e-3)
    for i in range(n):
        s, miss = int(rows[SECTOR, i]), (light[i] - lit[i]) / (_LIGHT_SPREAD * mean)
        chroma = model_u[i] ** 2 + model_v[i] ** 2
        left += trust[i] * miss * miss
        variation += trust[i] * ((light[i] + f32(12) - mean) / (_LIGHT_SPREAD * mean)) ** 2
        albedo += trust[i] * basis[0, i] / total
        vivid += trust[i] * (chroma + f32(0.01))
        duller -= trust[i] * (model_u[i] * cast_u + model_v[i] * cast_v)
        gap = (u[i] - model_u[i]) ** 2 + (v[i] - model_v[i]) ** 2
        sums[s, t.FITS] += trust[i]
        sums[s, t.SAME_HUE] += seen[i] * same_hue[i]
        sums[s, t.SAME_LIGHT] += seen[i] / (f32(1) + miss * miss)
        sums[s, t.PAINT_HUE] += seen[i] / (f32(1) + gap / (f32(0.008) + f32(0.06) * chroma))
    facts[t.EXPLAINED] = np.log((variation + 0.03 * total) / (left + 0.03 * total))
    facts[t.DIRECTED] = np.sqrt(gains[1] ** 2 + gains[2] ** 2) * albedo / mean
    facts[t.BACKLIT] = t.saturated(f32(gains[3] * albedo / mean))
    facts[t.EXPOSURE], facts[t.PALER] = np.log(mean / 255 / (albedo + 0.03)), duller / vivid
    facts[t.CAST] = np.log(cast_u**2 + cast_v**2 + 2e-3)


@fast
def tally_neighbours(
    surface: np.ndarray, rows: np.ndarray, own: np.ndarray, sums: np.ndarray
) -> None:
    """Compare the changes from each point to the next with those that the model predicts."""
    light, u, v, model_u, model_v = rows[LIGHT], rows[U], rows[V], rows[MODEL_U], rows[MODEL_V]
    seen, same_hue, lit = rows[SEEN], rows[SAME_HUE], rows[LIT]
    for i in range(len(surface)):
        s, shown = int(rows[SECTOR, i]), seen[i] * (same_hue[i] + own[int(rows[LABEL, i])]) / f32(2)
        smooth = shown * seen[i]
        for side in range(2):
            j = int(surface[i, NEIGHBOURS + side])
            if not 0 <= j < len(surface):
                continue
            pair = (shown * seen[j] * (same_hue[j] + own[int(rows[LABEL, j])]) / f32(2)) ** 2
            per_level = f32(1) / (f32(0.022) * (light[i] + light[j] + f32(DARK)))
            change = t.saturated((light[j] - light[i]) * per_level)
            shade = t.saturated((lit[j] - lit[i]) * per_level)
            opening = t.saturated(f32(12) * (surface[j, TRANSFER] - surface[i, TRANSFER]))
            paler = t.saturated(f32(12) * (surface[j, ALBEDO + 1] - surface[i, ALBEDO + 1]))
            du, dv = (
                t.saturated((u[j] - u[i]) / _HUE_SPREAD),
                t.saturated((v[j] - v[i]) / _HUE_SPREAD),
            )
            mu = t.saturated((model_u[j] - model_u[i]) / _HUE_SPREAD)
            mv = t.saturated((model_v[j] - model_v[i]) / _HUE_SPREAD)
            bend = f32(0.02) * paler * paler
            for k in range(4):
                bend += (surface[j, TRANSFER + k] - surface[i, TRANSFER + k]) ** 2
            bend /= bend + f32(0.02)
            values = (
                f32(1), (change - shade) ** 2, (du - mu) ** 2 + (dv - mv) ** 2, change * change,
                change * shade, shade * shade, change * opening, opening * opening, change * paler,
                paler * paler, du * du + dv * dv, du * mu + dv * mv, mu * mu + mv * mv, bend,
                bend * abs(change), abs(change),
            )  # fmt: skip
            for field, value in enumerate(values):
                sums[s, t.PAIRS + field] += pair * value
            smooth *= f32(1) - bend
        sums[s, t.SMOOTH] += smooth
        sums[s, t.MARKED] += smooth * rows[MARK, i]
