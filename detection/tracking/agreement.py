"""How well a frame bears out a pose, given what earlier frames showed of the object."""

import numpy as np

from ...alignment.aspects import (
    ALBEDO,
    COUNT,
    LENGTH,
    MARGIN,
    NEIGHBOURS,
    RARITY,
    SPAN,
    STRENGTH,
    TRANSFER,
    Aspects,
    nearest_aspect,
)
from ...alignment.evidence import (
    CHROMA_STEPS,
    FX,
    HIDDEN,
    Evidence,
    edge_of,
    frame_of,
    level_for,
    moved,
    numbers_of,
    place,
    project,
    turned,
)
from ...alignment.flow import Sighting
from ...alignment.least_squares import solve_weighted
from ...alignment.outlines import N_INNER, N_OUTLINE, N_SURFACE
from ...alignment.palette import DARK
from ...core import Rigid
from ...core.compiling import at, f32, fast, inline

(
    EDGE,  # the share of the outline that has an edge along it
    RARE_EDGE,  # the same, with little weight on straight parts
    BOUNDARY,  # the share that has an edge with the object's colours on its inner side only
    INSIDE,  # the chance of the object's colours just inside the outline
    OUTSIDE,  # and just outside it
    INNER_EDGE,  # how much more often inner edges are seen than chance would have it
    SURFACE,  # the chance of the object's colours over its surface
    SHADING,  # the share of the brightness that a lighting of the model explains
    DETAIL,  # the correlation of that lighting's differences between neighbours with the frame's
    MARKINGS,  # the correlation of the model's chroma with the frame's
    MEMORY,  # how like each surface point is to its last sighting
    DEPTH,  # the share of the surface at its measured depth, less the share that is seen through
    SEEN,  # the share of the surface in the frame and behind no other tracked object
    EXTENT,  # the length of outline that has an edge, less some of the rest, in radii
    N_MEASURES,
) = range(15)

_TERMS = 5  # of a lighting: four of the model's transfer, and a constant
_CHANCE_EDGE = 0.25  # the support that an edge point finds anywhere on an object
_ALIKE = 0.12  # a change of relative brightness or chroma that halves the likeness
_DEPTH_SPREAD = 0.08  # spans


def measure(
    aspects: Aspects,
    evidence: Evidence,
    camera_from_unit: Rigid,
    table: np.ndarray,
    before: Sighting | None,
    radius: float,
    coarse: bool = False,
) -> np.ndarray:
    """The measures (n, N_MEASURES) of a batch of poses. `table` and `radius` are as for `refine`,
    and `coarse` is for poses that may be a few pixels off."""
    matrices = camera_from_unit.as_matrix().reshape(-1, 4, 4)
    measures = np.zeros((len(matrices), N_MEASURES), np.float32)
    old = before or Sighting(evidence, Rigid.identity())
    remembered = old.evidence, old.camera_from_unit.as_matrix(), before is not None
    _measure_all(aspects, evidence, matrices, table[0], f32(radius), coarse, *remembered, measures)
    return measures


@fast
def _measure_all(
    aspects: Aspects,
    evidence: Evidence,
    matrices: np.ndarray,
    table: np.ndarray,
    radius: float,
    coarse: bool,
    before: Evidence,
    old_matrix: np.ndarray,
    remembered: bool,
    measures: np.ndarray,
) -> None:
    samples = np.empty((_TERMS + 6, N_SURFACE), np.float32)
    old, levels = numbers_of(old_matrix), evidence.levels
    for index in range(len(matrices)):
        view, pose = nearest_aspect(aspects.nearest, matrices[index]), numbers_of(matrices[index])
        span, found = aspects.sizes[view, SPAN], measures[index]
        pixels = levels[0, FX] * span / pose[11]
        frame = frame_of(levels, level_for(levels, pixels, f32(50 if coarse else 130)))
        _measure_edges(evidence.marks, frame, pose, aspects.edges[view], span, table, coarse, found)
        surface = aspects.surface[view, : int(aspects.sizes[view, COUNT])]
        surface = surface[:128] if coarse else surface
        frame = frame_of(levels, level_for(levels, pixels, f32(40 if coarse else 60)))
        _measure_surface(evidence, frame, pose, surface, span, table, radius, samples, found)
        _measure_shading(surface, samples, found)
        if remembered:
            pixels = before.levels[0, FX] * span / old[11]
            frame = frame_of(before.levels, level_for(before.levels, pixels, f32(60)))
            found[MEMORY] = _likeness(before, frame, old, surface[:192], samples)


@inline
def _along(mark: int, nx: float, ny: float) -> float:
    strength, cos2, sin2 = edge_of(mark)
    along = max(cos2 * (nx * nx - ny * ny) + sin2 * f32(2) * nx * ny, f32(0))
    return strength * along * along * along


@fast
def _measure_edges(
    marks: np.ndarray,
    frame: tuple,
    pose: tuple,
    edges: np.ndarray,
    span: float,
    table: np.ndarray,
    coarse: bool,
    found: np.ndarray,
) -> None:
    gap = max(f32(0.035) * span * frame[FX] / pose[11], f32(2))
    # Unseen points count a little, so that a pose gains nothing by leaving the frame.
    outline = rare = f32(1e-3)
    inner = f32(0.7)
    for i in range(N_OUTLINE + N_INNER):
        weight = edges[STRENGTH, i]
        if weight == 0 or (coarse and i % N_OUTLINE >= (48 if i < N_OUTLINE else 32)):
            continue
        x, y = project(frame, *moved(pose, edges[0, i], edges[1, i], edges[2, i]))
        nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
        scale = f32(1) / np.sqrt(nx * nx + ny * ny + f32(1e-12))
        nx, ny = nx * scale, ny * scale
        middle = marks[place(frame, x, y)]
        if middle & 255 == HIDDEN:
            if i < N_OUTLINE:
                outline, rare = outline + f32(0.25), rare + f32(0.25) * edges[RARITY, i]
            continue
        beside = max(
            _along(marks[place(frame, x - nx, y - ny)], nx, ny),
            _along(marks[place(frame, x + nx, y + ny)], nx, ny),
        )
        edge = max(_along(middle, nx, ny), f32(0.8) * beside)
        if i >= N_OUTLINE:
            weight *= edges[LENGTH, i] / span * f32(2 if coarse else 1)
            found[INNER_EDGE] += weight * (edge - f32(_CHANCE_EDGE))
            inner += weight
            continue
        inside = table[marks[place(frame, x - gap * nx, y - gap * ny)] & 255]
        outside = table[marks[place(frame, x + gap * nx, y + gap * ny)] & 255]
        outline, rare = outline + f32(1), rare + edges[RARITY, i]
        found[EDGE] += edge
        found[EXTENT] += edges[LENGTH, i] * (edge - f32(_CHANCE_EDGE))
        found[RARE_EDGE] += edge * edges[RARITY, i]
        found[BOUNDARY] += edge * inside * (f32(1) - outside)
        found[INSIDE] += inside
        found[OUTSIDE] += outside
    for k in (EDGE, BOUNDARY, INSIDE, OUTSIDE):
        found[k] /= outline
    found[RARE_EDGE] /= rare
    found[EXTENT] *= f32((N_OUTLINE / 48 if coarse else 1) / (2 * np.pi))
    found[INNER_EDGE] /= inner


# Rows of the samples, after the terms of the lighting.
_LIGHT, _FIRST, _SECOND, _WEIGHT, _FITTED, _SEEN = range(_TERMS, _TERMS + 6)


@fast
def _measure_surface(
    evidence: Evidence,
    frame: tuple,
    pose: tuple,
    surface: np.ndarray,
    span: float,
    table: np.ndarray,
    radius: float,
    samples: np.ndarray,
    found: np.ndarray,
) -> None:
    marks, tones, depth = evidence.marks, evidence.tones, evidence.depth
    seen = chances = agreed = f32(0)
    for i in range(len(surface)):
        x, y, z = moved(pose, surface[i, 0], surface[i, 1], surface[i, 2])
        k = place(frame, *project(frame, x, y, z))
        label = marks[k] & 255
        shown = f32(label != HIDDEN)
        seen, chances = seen + shown, chances + shown * table[label]
        samples[_LIGHT, i], samples[_SEEN, i] = tones[k, 0], shown
        samples[_FIRST, i] = (f32(tones[k, 1]) - f32(128)) * f32(1 / CHROMA_STEPS)
        samples[_SECOND, i] = (f32(tones[k, 2]) - f32(128)) * f32(1 / CHROMA_STEPS)
        clear = f32(1) if surface[i, MARGIN] > f32(0.03) * span else f32(0.2)
        samples[_WEIGHT, i] = shown * clear * (table[label] + f32(0.05))
        if len(depth) and depth[k] > 0:
            behind = (depth[k] / radius - z) / (f32(_DEPTH_SPREAD) * span)
            agreed += shown * (f32(1) / (f32(1) + behind * behind) - clear * f32(behind > 2))
    found[SEEN] = seen / max(len(surface), 1)
    seen += f32(0.25) * (len(surface) - seen) + f32(1e-3)
    found[SURFACE], found[DEPTH] = chances / seen, agreed / seen


@fast
def _measure_shading(surface: np.ndarray, samples: np.ndarray, found: np.ndarray) -> None:
    n, weights, light, fitted = len(surface), samples[_WEIGHT], samples[_LIGHT], samples[_FITTED]
    total, mean, square = f32(1e-3), f32(0), f32(0)
    own_u = own_v = seen_u = seen_v = own = other = both = f32(0)
    for i in range(n):
        red, green, blue = surface[i, ALBEDO], surface[i, ALBEDO + 1], surface[i, ALBEDO + 2]
        albedo, w = (red + green + green + blue) * f32(0.25), weights[i]
        for a in range(_TERMS - 1):
            samples[a, i] = albedo * surface[i, TRANSFER + a]
        samples[_TERMS - 1, i] = 1
        total, mean, square = total + w, mean + w * light[i], square + w * light[i] * light[i]
        scale = f32(1) / (albedo + f32(DARK / 255))
        u, v = (red - green) * scale, ((red + green) * f32(0.5) - blue) * scale
        first, second = samples[_FIRST, i], samples[_SECOND, i]
        own_u, own_v, own = own_u + w * u, own_v + w * v, own + w * (u * u + v * v)
        seen_u, seen_v = seen_u + w * first, seen_v + w * second
        other += w * (first * first + second * second)
        both += w * (u * first + v * second)
    own -= (own_u * own_u + own_v * own_v) / total
    other -= (seen_u * seen_u + seen_v * seen_v) / total
    both -= (own_u * seen_u + own_v * seen_v) / total
    floor = f32(0.05**2) * total
    found[MARKINGS] = both / np.sqrt((abs(own) + floor) * (abs(other) + floor))

    gains = np.empty(_TERMS)
    solve_weighted(samples, light, weights[:n], np.full(_TERMS, 3e-4 * total), gains)
    fitted[:n] = 0
    for a in range(_TERMS):
        amount, term = f32(gains[a]), samples[a]
        for i in range(n):
            fitted[i] += amount * term[i]
    left, own, other, both = f32(0), f32(0), f32(0), f32(0)
    for i in range(n):
        left += weights[i] * (light[i] - fitted[i]) ** 2
        for side in range(2):
            j = np.int64(surface[i, NEIGHBOURS + side])
            if 0 <= j < n:
                w = min(weights[i], weights[at(j)])
                model, frame = fitted[i] - fitted[at(j)], light[i] - light[at(j)]
                own, other = own + w * model * model, other + w * frame * frame
                both += w * model * frame
    floor = f32(3**2) * total  # grey levels of noise
    found[SHADING] = f32(1) - np.sqrt((left + floor) / (abs(square - mean * mean / total) + floor))
    found[DETAIL] = both / np.sqrt((own + floor) * (other + floor))


@fast
def _likeness(
    before: Evidence, frame: tuple, pose: tuple, surface: np.ndarray, samples: np.ndarray
) -> float:
    marks, tones, total, alike = before.marks, before.tones, f32(0.25 * len(surface) + 1e-3), f32(0)
    for i in range(len(surface)):
        x, y, z = moved(pose, surface[i, 0], surface[i, 1], surface[i, 2])
        nx, ny, nz = turned(pose, surface[i, 3], surface[i, 4], surface[i, 5])
        k = place(frame, *project(frame, x, y, z))
        if x * nx + y * ny + z * nz < 0 and marks[k] & 255 != HIDDEN:
            old, new = f32(tones[k, 0]), samples[_LIGHT, i]
            u = (f32(tones[k, 1]) - f32(128)) * f32(1 / CHROMA_STEPS) - samples[_FIRST, i]
            v = (f32(tones[k, 2]) - f32(128)) * f32(1 / CHROMA_STEPS) - samples[_SECOND, i]
            change = ((old - new) / (f32(0.5) * (old + new) + f32(DARK))) ** 2 + u * u + v * v
            alike += samples[_SEEN, i] / (f32(1) + change * f32(_ALIKE**-2))
            total += f32(0.75) * samples[_SEEN, i]
    return alike / total
