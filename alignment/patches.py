"""By what fraction of a pixel each small patch of a photograph is shifted from a render.

Within a patch, any light, material and background make a picture that is nearly a weighted sum of
the model's cover, normals, relief and colour. What that sum leaves over shows the shift.
"""

from typing import NamedTuple

import numpy as np

from ..core import Lens, Rigid
from ..core.color import LUMINANCE
from ..core.compiling import at, f32, fast, inline
from ..core.resampling import blurred
from .evidence import numbers_of
from .steps import image_pull, set_jacobian


class _Tuning(NamedTuple):
    """Fitted on 44 generated scenes of 12 colourless parts, and on the first 20 LM-O frames."""

    # Renderers mix the two sides of an edge in linear light, and cameras sharpen after encoding it.
    gamma: float = 0.6
    blur: float = 0.55  # pixels, of a usual photograph
    slope_share: float = 0.8  # of so sharp an edge, that a central difference finds
    # The variance below which a layer hardly counts: even light, cover, the normal's three axes,
    # relief, colour, and light that grows along x and along y.
    faintest: tuple[float, ...] = (0, 1e-4, 3e-3, 3e-3, 3e-3, 1e-2, 1e-3, 2e-2, 2e-2)
    noise: float = 0.01  # over the root of the brightness
    independent: float = 8.0  # pixels of a patch
    least_error: float = 0.15  # pixels, however clear an edge is


TUNING = _Tuning()
_SIDE, _STRIDE = 8, 4
_AREA, _TERMS = _SIDE**2, len(TUNING.faintest)
_TAPER = np.sin(np.pi * (np.arange(_SIDE) + 0.5) / _SIDE) ** 0.5
_WEIGHTS = (np.outer(_TAPER, _TAPER).ravel() / (_TAPER**2).sum()).astype(np.float32)
_DOWN, _ACROSS = (np.indices((_SIDE, _SIDE)).reshape(2, -1) - (_SIDE - 1) / 2).astype(np.float32)
_OPPONENTS = np.array([[0.3, 0.55, 0.15], [0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)
_FAINTEST, _NOISE = np.array(TUNING.faintest, np.float32) + 1e-9, f32(TUNING.noise)


class Patches(NamedTuple):
    """Each is measured in two directions, of which the first is the surer."""

    places: np.ndarray  # (3, n): the pixel and relief of what shows the shift
    directions: np.ndarray  # (2, n): the first; the second is a quarter turn from it
    shifts: np.ndarray  # (2, n) pixels
    variances: np.ndarray  # (2, n)
    cover: np.ndarray  # (n,) the share that the model covers
    structure: np.ndarray  # (n,) how much its cover and normals vary
    contrast: np.ndarray  # (n,) how much the photograph varies, in variances of its noise
    unexplained: np.ndarray  # (n,) how much of that the render leaves over


def patch_picture(linear: np.ndarray, gamma: float = TUNING.gamma) -> np.ndarray:
    """What `fit_patches` reads, from linear light (1 or 3, y, x): brightness, then any chroma."""
    encoded = np.maximum(linear, 0).astype(np.float32, order="C") ** f32(gamma)
    return np.tensordot(_OPPONENTS, encoded, 1) if len(encoded) == 3 else encoded


def fit_patches(layers: np.ndarray, picture: np.ndarray) -> Patches:
    """`layers` are from `DirectEngine.layers`, and `picture` from `patch_picture`."""
    terms = layers[:6].copy()
    terms[3] += f32(0.6) * terms[0]  # so that a usual normal adds nothing to the cover
    if len(layers) > 6:
        terms[5] = np.tensordot(LUMINANCE, layers[5:], 1)
    found = _fit_all(layers, blurred(terms, TUNING.blur), picture).T
    xx, yy, xy, along_x, along_y = found[3:8]
    angle, half = np.arctan2(2 * xy, xx - yy) / 2, np.hypot(xy, (xx - yy) / 2)
    cos, sin = directions = np.stack([np.cos(angle), np.sin(angle)])
    precisions = np.maximum((xx + yy) / 2 + np.stack([half, -half]), f32(1e-6))
    shifts = np.stack([cos * along_x + sin * along_y, cos * along_y - sin * along_x]) / precisions
    shifts *= f32(TUNING.slope_share)
    variances = 1 / (f32(TUNING.independent) * precisions) + f32(TUNING.least_error**2)
    return Patches(np.ascontiguousarray(found[:3]), directions, shifts, variances, *found[8:])


def patch_jacobian(patches: Patches, lens: Lens, camera_from_unit: Rigid) -> np.ndarray:
    """(6, 2 n): how a step, as in `steps.py`, moves the patches, as in `shifts.ravel()`."""
    x, y, relief = patches.places
    points = lens.unproject(np.column_stack([x, y]), relief + camera_from_unit.translation[2])
    focal = f32(lens.fx), f32(lens.fy)
    return _jacobian(
        points.astype(np.float32), patches.directions, focal, camera_from_unit.as_matrix()
    )


@fast
def _jacobian(
    points: np.ndarray, directions: np.ndarray, focal: tuple, matrix: np.ndarray
) -> np.ndarray:
    n, pose = len(points), numbers_of(matrix)
    jacobian = np.empty((6, 2 * n), np.float32)
    for i in range(n):
        point = points[i, 0], points[i, 1], points[i, 2]
        cos, sin = directions[0, i], directions[1, i]
        set_jacobian(jacobian, i, pose, point, image_pull(focal, point, cos, sin))
        set_jacobian(jacobian, n + i, pose, point, image_pull(focal, point, -sin, cos))
    return jacobian


# A patch's working memory has a row for each term, then for each one's slope along x and along y,
# and then these: the picture, the slopes of its fit, and the share of each pixel in the shift.
_SLOPE_X, _SLOPE_Y = _TERMS, 2 * _TERMS
_LEFT, _FIT_X, _FIT_Y, _SHARE, _COVER, _RELIEF = range(3 * _TERMS, 3 * _TERMS + 6)


@fast
def _dot(rows: np.ndarray, first: int, second: int) -> float:
    total = f32(0)
    for i in range(_AREA):
        total += rows[first, i] * rows[second, i]
    return total


@fast
def _add(rows: np.ndarray, target: int, amount: float, source: int) -> None:
    for i in range(_AREA):
        rows[target, i] += amount * rows[source, i]


@inline
def _read(rows: np.ndarray, row: int, planes: np.ndarray, plane: int, x: int, y: int) -> None:
    for j in range(_SIDE):
        for i in range(_SIDE):
            rows[row, j * _SIDE + i] = planes[plane, at(y + j), at(x + i)] * _WEIGHTS[j * _SIDE + i]


@fast
def _fit_all(layers: np.ndarray, terms: np.ndarray, picture: np.ndarray) -> np.ndarray:
    _, height, width = terms.shape
    slopes = np.zeros((2 * len(terms), height, width), np.float32)
    for k in range(len(terms)):
        for y in range(1, height - 1):
            for x in range(width - 2):
                slopes[2 * k, y, x + 1] = f32(0.5) * (terms[k, y, x + 2] - terms[k, y, x])
            for x in range(width):
                slopes[2 * k + 1, y, x] = f32(0.5) * (terms[k, y + 1, x] - terms[k, y - 1, x])
    found = np.zeros((height * width // _STRIDE**2 + 1, 12), np.float32)
    rows, count = np.empty((_RELIEF + 1, _AREA), np.float32), 0
    for y in range(1, height - _SIDE, _STRIDE):
        for x in range(1, width - _SIDE, _STRIDE):
            covered = f32(0)
            for j in range(1, _SIDE - 1):
                for i in range(1, _SIDE - 1):
                    covered += layers[0, at(y + j), at(x + i)]
            if covered > 0:
                _read(rows, _COVER, layers, 0, x, y)
                _read(rows, _RELIEF, layers, 4, x, y)
                for k in range(len(terms)):
                    _read(rows, k + 1, terms, k, x, y)
                    _read(rows, _SLOPE_X + k + 1, slopes, 2 * k, x, y)
                    _read(rows, _SLOPE_Y + k + 1, slopes, 2 * k + 1, x, y)
                found[count, 9] = _orthogonalize(rows)
                _fit(rows, picture, x, y, found[count])
                count += 1
    return found[:count]


@fast
def _orthogonalize(rows: np.ndarray) -> float:
    """Gram and Schmidt's, with each term's slopes following it. A faint term stays short, and so
    explains little. Gives the variance of the cover and the normals."""
    for k in (0, _TERMS - 2, _TERMS - 1):
        for i in range(_AREA):
            ramp = (_ACROSS[i] if k == _TERMS - 2 else _DOWN[i]) / f32(_SIDE)
            rows[k, i] = _WEIGHTS[i] * (ramp if k else f32(1))
            rows[_SLOPE_X + k, i] = rows[_SLOPE_Y + k, i] = 0
    structure = f32(0)
    for k in range(_TERMS):
        for before in range(k):
            amount = -_dot(rows, k, before)
            _add(rows, k, amount, before)
            if before:
                _add(rows, _SLOPE_X + k, amount, _SLOPE_X + before)
                _add(rows, _SLOPE_Y + k, amount, _SLOPE_Y + before)
        square = _dot(rows, k, k)
        structure += square if 1 <= k <= 4 else f32(0)
        scale = f32(1) / np.sqrt(square + _FAINTEST[k])
        for row in (k, _SLOPE_X + k, _SLOPE_Y + k):
            for i in range(_AREA):
                rows[row, i] *= scale
    return structure


@fast
def _fit(rows: np.ndarray, picture: np.ndarray, x: int, y: int, found: np.ndarray) -> None:
    """Add up each channel's normal equations for a shift, weighted by how well it is explained."""
    noise = f32(0)
    rows[_SHARE] = 1e-9
    for channel in range(len(picture)):
        _read(rows, _LEFT, picture, channel, x, y)
        rows[_FIT_X] = rows[_FIT_Y] = 0
        for k in range(_TERMS):
            amount = _dot(rows, _LEFT, k)
            _add(rows, _LEFT, -amount, k)
            if k:
                _add(rows, _FIT_X, amount, _SLOPE_X + k)
                _add(rows, _FIT_Y, amount, _SLOPE_Y + k)
            else:
                noise = noise if channel else _NOISE**2 * (amount + f32(0.01))
                found[10] += _dot(rows, _LEFT, _LEFT) / noise
        for k in range(_TERMS):  # the weights would follow a shift
            _add(rows, _FIT_X, -_dot(rows, _FIT_X, k), k)
            _add(rows, _FIT_Y, -_dot(rows, _FIT_Y, k), k)
        left = _dot(rows, _LEFT, _LEFT)
        weight = f32(1) / (left + noise)
        found[3] += weight * _dot(rows, _FIT_X, _FIT_X)
        found[4] += weight * _dot(rows, _FIT_Y, _FIT_Y)
        found[5] += weight * _dot(rows, _FIT_X, _FIT_Y)
        found[6] -= weight * _dot(rows, _FIT_X, _LEFT)
        found[7] -= weight * _dot(rows, _FIT_Y, _LEFT)
        found[11] += left / noise
        for i in range(_AREA):
            rows[_SHARE, i] += weight * (rows[_FIT_X, i] ** 2 + rows[_FIT_Y, i] ** 2)
    total, across, down = _dot(rows, _SHARE, _COVER), f32(0), f32(0)
    for i in range(_AREA):
        across += rows[_SHARE, i] * rows[_COVER, i] * _ACROSS[i]
        down += rows[_SHARE, i] * rows[_COVER, i] * _DOWN[i]
    found[0], found[1] = x + (_SIDE - 1) / 2 + across / total, y + (_SIDE - 1) / 2 + down / total
    found[2], found[8] = _dot(rows, _SHARE, _RELIEF) / total, _dot(rows, 0, _COVER)
