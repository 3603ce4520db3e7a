"""Optical flow on a model's surface: where the texture of one frame has gone in the next.

Each patch is warped as the two poses say its tangent plane is, so only a small shift is left to
find. Lucas and Kanade's steps find it, with the patch's gain and offset free, since light moves.
"""

from typing import NamedTuple

import numpy as np

from ..core import Rigid
from ..core.compiling import at, f32, fast, inline
from .aspects import COUNT, MARGIN, Aspects, nearest_aspect
from .evidence import (
    FX,
    HEIGHT,
    HIDDEN,
    START,
    WIDTH,
    Evidence,
    frame_of,
    moved,
    numbers_of,
    place,
    project,
    turned,
)

_REACH = 3  # pixels from a patch's middle to its side
_SIDE = 2 * _REACH + 1
_LEVELS, _STEPS = 3, 4
_MOST_POINTS, _MOST_MATCHES = 256, 64
_LEAST_FACING = 0.3  # the cosine between a normal and the line of sight
_LEAST_CORNER = 4.0  # the mean squared gradient in its weakest direction, in grey levels a pixel
_LEAST_CORRELATION = 0.8


class Sighting(NamedTuple):
    """A frame, and the pose of the object in it."""

    evidence: Evidence
    camera_from_unit: Rigid


def match_surface(aspects: Aspects, before: Sighting, now: Sighting) -> tuple[np.ndarray, int]:
    """Matches (n, 6) for `refine`, weighted up to 1, and the number of patches that were sought.

    `now` need only be right to several pixels.
    """
    matches = np.empty((_MOST_MATCHES, 6), np.float32)
    poses = before.camera_from_unit.as_matrix(), now.camera_from_unit.as_matrix()
    found, sought = _match_all(aspects, before.evidence, now.evidence, *poses, matches)
    return matches[:found], sought


@fast
def _match_all(
    aspects: Aspects,
    before: Evidence,
    now: Evidence,
    old_matrix: np.ndarray,
    new_matrix: np.ndarray,
    matches: np.ndarray,
) -> tuple[int, int]:
    view = nearest_aspect(aspects.nearest, old_matrix)
    old, new = numbers_of(old_matrix), numbers_of(new_matrix)
    old_frame, new_frame = frame_of(before.levels, 0), frame_of(now.levels, 0)
    n_levels = min(_LEVELS, len(before.levels), len(now.levels))
    patch, found, sought = np.empty((4, _SIDE * _SIDE), np.float32), 0, 0
    for point in aspects.surface[view, : min(int(aspects.sizes[view, COUNT]), _MOST_POINTS)]:
        room = point[MARGIN] * old_frame[FX] / old[11] / f32(_REACH + 2)
        if room < 1 or min(_facing(old, point), _facing(new, point)) < _LEAST_FACING:
            continue
        x0, y0, a0, b0, c0, d0 = _tangent_map(old_frame, old, point)
        x1, y1, a1, b1, c1, d1 = _tangent_map(new_frame, new, point)
        if before.marks[place(old_frame, x0, y0)] & 255 == HIDDEN:
            continue
        if now.marks[place(new_frame, x1, y1)] & 255 == HIDDEN:
            continue
        corner = _take_patch(before, np.int64(0), x0, y0, patch)
        if corner < _LEAST_CORNER:
            continue
        scale = f32(1) / (a0 * d0 - b0 * c0)
        warp = (
            (a1 * d0 - b1 * c0) * scale,
            (b1 * a0 - a1 * b0) * scale,
            (c1 * d0 - d1 * c0) * scale,
            (d1 * a0 - c1 * b0) * scale,
        )
        correlation, sought = f32(0), sought + 1
        for level in range(n_levels - 1, -1, -1):
            if room >= 1 << level and _take_patch(before, level, x0, y0, patch) >= _LEAST_CORNER:
                x, y, correlation = _align_patch(now, level, x1, y1, warp, patch)
                if correlation > _LEAST_CORRELATION:
                    x1, y1 = x, y
        if correlation > _LEAST_CORRELATION:
            sure = (correlation - _LEAST_CORRELATION) / (1 - _LEAST_CORRELATION)
            match = matches[found]
            match[0], match[1], match[2], match[3], match[4] = point[0], point[1], point[2], x1, y1
            match[5] = sure * sure * corner / (corner + _LEAST_CORNER)
            found += 1
        if sought == len(matches):
            break
    return found, sought


@inline
def _facing(pose: tuple, point: np.ndarray) -> float:
    x, y, z = moved(pose, point[0], point[1], point[2])
    nx, ny, nz = turned(pose, point[3], point[4], point[5])
    return -(x * nx + y * ny + z * nz) / np.sqrt(x * x + y * y + z * z)


@fast
def _tangent_map(frame: tuple, pose: tuple, point: np.ndarray) -> tuple:
    """A point's pixel, then the rows of the matrix that takes steps on its surface to pixels."""
    x, y, z, nx, ny, nz = point[0], point[1], point[2], point[3], point[4], point[5]
    step = f32(0.02)
    ux, uy, uz = (-ny, nx, f32(0)) if abs(nx) > abs(nz) else (f32(0), -nz, ny)
    ux, uy, uz = step * ux, step * uy, step * uz
    vx, vy, vz = ny * uz - nz * uy, nz * ux - nx * uz, nx * uy - ny * ux
    px, py = project(frame, *moved(pose, x, y, z))
    ax, ay = project(frame, *moved(pose, x + ux, y + uy, z + uz))
    bx, by = project(frame, *moved(pose, x + vx, y + vy, z + vz))
    return px, py, ax - px, bx - px, ay - py, by - py


@fast
def _sample(
    evidence: Evidence, level: int, x: float, y: float, warp: tuple, values: np.ndarray
) -> bool:
    """Fill `values` with a patch's brightness, less its mean. False if it leaves the frame."""
    frame, shrink, tones = frame_of(evidence.levels, level), f32(1 / (1 << level)), evidence.tones
    x, y = (x + f32(0.5)) * shrink - f32(0.5), (y + f32(0.5)) * shrink - f32(0.5)
    a, b, c, d = warp
    wide, high = _REACH * (abs(a) + abs(b)), _REACH * (abs(c) + abs(d))
    if not (wide < x < frame[WIDTH] - 1.01 - wide and high < y < frame[HEIGHT] - 1.01 - high):
        return False
    width, start, total = np.int64(frame[WIDTH]), np.int64(frame[START]), f32(0)
    for j in range(_SIDE):
        for i in range(_SIDE):
            across, down = f32(i - _REACH), f32(j - _REACH)
            u, v = x + a * across + b * down, y + c * across + d * down
            column, row = np.int32(u), np.int32(v)
            u, v, k = u - f32(column), v - f32(row), start + row * width + column
            upper = (f32(1) - u) * f32(tones[at(k), 0]) + u * f32(tones[at(k + 1), 0])
            k += width
            lower = (f32(1) - u) * f32(tones[at(k), 0]) + u * f32(tones[at(k + 1), 0])
            values[j * _SIDE + i] = value = upper + v * (lower - upper)
            total += value
    for i in range(_SIDE * _SIDE):
        values[i] -= total / f32(_SIDE * _SIDE)
    return True


@fast
def _take_patch(evidence: Evidence, level: int, x: float, y: float, patch: np.ndarray) -> float:
    """Fill three rows of `patch`: the brightness, and the weights that turn a change of it into a
    shift along x and along y. Gives the mean squared gradient in its weakest direction."""
    values, along_x, along_y = patch[0], patch[1], patch[2]
    if not _sample(evidence, level, x, y, (f32(1), f32(0), f32(0), f32(1)), values):
        return f32(0)
    n, sum_x, sum_y = f32(_SIDE * _SIDE), f32(0), f32(0)
    for j in range(_SIDE):
        up, down = max(j - 1, 0), min(j + 1, _SIDE - 1)
        for i in range(_SIDE):
            left, right, k = max(i - 1, 0), min(i + 1, _SIDE - 1), j * _SIDE + i
            along_x[k] = (values[k + right - i] - values[k + left - i]) / f32(right - left)
            along_y[k] = (values[down * _SIDE + i] - values[up * _SIDE + i]) / f32(down - up)
            sum_x, sum_y = sum_x + along_x[k], sum_y + along_y[k]
    xx = yy = xy = f32(1e-3)
    for k in range(_SIDE * _SIDE):
        gx, gy = along_x[k] - sum_x / n, along_y[k] - sum_y / n  # a ramp is a change of offset
        along_x[k], along_y[k], xx, yy, xy = gx, gy, xx + gx * gx, yy + gy * gy, xy + gx * gy
    scale = f32(1) / max(xx * yy - xy * xy, f32(1e-3))
    for k in range(_SIDE * _SIDE):
        gx, gy = along_x[k], along_y[k]
        along_x[k], along_y[k] = (yy * gx - xy * gy) * scale, (xx * gy - xy * gx) * scale
    return (xx + yy - np.sqrt((xx - yy) ** 2 + f32(4) * xy * xy)) / (f32(2) * n)


@fast
def _align_patch(
    evidence: Evidence, level: int, x: float, y: float, warp: tuple, patch: np.ndarray
) -> tuple[float, float, float]:
    """Where the patch lies, starting from (x, y), and its correlation there."""
    values, seen, correlation = patch[0], patch[3], f32(0)
    for _ in range(_STEPS):
        if not _sample(evidence, level, x, y, warp, seen):
            return x, y, f32(0)
        own, other, both = f32(1e-3), f32(1e-3), f32(0)
        for k in range(_SIDE * _SIDE):
            own, other = own + values[k] * values[k], other + seen[k] * seen[k]
            both += values[k] * seen[k]
        gain, correlation = np.sqrt(own / other), both / np.sqrt(own * other)
        dx = dy = f32(0)
        for k in range(_SIDE * _SIDE):
            change = values[k] - gain * seen[k]
            dx, dy = dx + patch[1, k] * change, dy + patch[2, k] * change
        x += (warp[0] * dx + warp[1] * dy) * f32(1 << level)
        y += (warp[2] * dx + warp[3] * dy) * f32(1 << level)
        if dx * dx + dy * dy < (0.1 if level else 0.005):
            break
    return x, y, correlation
