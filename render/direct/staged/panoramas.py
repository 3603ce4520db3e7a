"""Environment maps blurred for every width of reflection, and their look-up by direction."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....core.compiling import at, f32, fast, inline
from ...reflectance import DIELECTRIC_F0, lobes
from ..shading import facet_reflection
from .highlights import Highlights
from .lighting import resampled, texels
from .tuning import TUNING

ROWS = 64
N_WIDTHS = 10  # levels of growing blur; one more holds the light on a matt surface
_LEAST_WIDTH_RAD = np.pi / ROWS / 2  # the blur of a texel and its interpolation
_WIDTH_STEP = 1.5


def bordered(maps: np.ndarray) -> np.ndarray:
    """Maps (..., y, x, 3) with a texel more all round, so that a look-up need not wrap."""
    maps = maps.take(np.arange(-1, maps.shape[-2] + 1), axis=-2, mode="wrap")
    maps = maps.take(np.arange(-1, maps.shape[-3] + 1), axis=-3, mode="clip")
    return np.ascontiguousarray(maps, np.float32)


@cache
def _kernels() -> np.ndarray:
    """Each level's blur (level, frequency round the pole, row out, row in)."""
    directions, areas = texels(ROWS)
    cosines = np.einsum("ik,jxk->xij", directions[:, 0], directions)
    widths = _LEAST_WIDTH_RAD * np.sqrt(_WIDTH_STEP ** (2 * np.arange(1, N_WIDTHS)) - 1)
    kernels = []
    for width in [*widths, None]:
        kernel = cosines.clip(0) if width is None else np.exp(((cosines - 1) / width**2).clip(-60))
        kernels.append(_spectrum(kernel * areas[:, 0]))
    return np.array(kernels)


def _spectrum(kernel: np.ndarray) -> np.ndarray:
    """Of a blur (column in, row out, row in), scaled to leave an even map as it is."""
    spectrum = np.fft.rfft(kernel / kernel.sum(axis=(0, 2), keepdims=True), axis=0)
    return np.ascontiguousarray(spectrum.real, np.float32)


class Reflections(NamedTuple):
    maps: np.ndarray  # (N_WIDTHS + 1, ROWS + 2, 2 ROWS + 2, 3)
    table: np.ndarray  # `Lobes` of plain facets and of a metal's, with a level of `maps` for width
    last_whole: float  # the levels after this one lack the highlights


def _convolved(kernels: np.ndarray, radiance: np.ndarray) -> np.ndarray:
    spectrum = np.ascontiguousarray(np.fft.rfft(radiance, axis=1).swapaxes(0, 1), np.complex64)
    spectra = (kernels @ spectrum.view(np.float32)).view(np.complex64)
    return np.fft.irfft(spectra, axis=-3).swapaxes(-3, -2).clip(0)


def _level(width_rad: Any) -> Any:
    return np.clip(np.log(width_rad / _LEAST_WIDTH_RAD) / np.log(_WIDTH_STEP), 0, N_WIDTHS - 1.001)


@cache
def _lobe_table() -> np.ndarray:
    table = np.array([np.dstack(lobes(f0)) for f0 in (DIELECTRIC_F0, 1.0)], np.float32)
    table[..., -1] = _level(table[..., -1])
    return table


def blur(
    radiance: np.ndarray, highlights: Highlights, floor_roughness: float
) -> tuple[Reflections, Reflections]:
    """What the objects reflect of a map, and what the floor does.

    An object's lobe is taken to be round, so a wide one leaves the highlights out.
    The floor has one normal and one roughness, so its true
    lobe is applied for every direction of view, and looked up by that direction.
    """
    sharp = resampled(radiance, ROWS)
    power = highlights.lights.power.sum(axis=1)
    width = np.sqrt(power @ highlights.widths_rad**2 / (power.sum() or 1))
    last = int(_level(max(TUNING.least_lobe * width, _LEAST_WIDTH_RAD)) + 0.5)
    whole, matt = (_convolved(part, sharp) for part in (_kernels()[:last], _kernels()[-1:]))
    rest = _convolved(_kernels()[last:-1], resampled(highlights.rest, ROWS))
    maps = bordered(np.concatenate([sharp[None], whole, rest, matt]))
    (directions, areas), sky = texels(ROWS), slice(ROWS // 2)
    kernel = _floor_lobes(directions[sky].astype(np.float32), f32(floor_roughness))
    seen = _convolved(_spectrum(kernel * areas[sky, 0]), sharp[sky])
    floor_maps, table = maps.copy(), _lobe_table().copy()
    floor_maps[0], table[..., 2:] = bordered(np.concatenate([seen, seen[::-1]])), (0, 1, 0)
    return Reflections(maps, _lobe_table(), f32(last)), Reflections(floor_maps, table, f32(0))


@fast
def _floor_lobes(sky: np.ndarray, roughness: float) -> np.ndarray:
    """How strongly the floor reflects (column of the light, row of the view, row of the light)."""
    n_rows, n_columns = sky.shape[:2]
    kernel, sharpness = np.empty((n_columns, n_rows, n_rows)), f32(1) / (roughness * roughness)
    for column in range(n_columns):
        for i in range(n_rows):
            for j in range(n_rows):
                n_v, n_l = sky[i, 0, 2], sky[j, column, 2]
                v_l = (
                    sky[i, 0, 0] * sky[j, column, 0] + sky[i, 0, 1] * sky[j, column, 1] + n_v * n_l
                )
                facets, masking, grazing, _ = facet_reflection(n_l, n_v, v_l, sharpness)
                fresnel = DIELECTRIC_F0 + (1 - DIELECTRIC_F0) * grazing**5
                kernel[column, i, j] = facets * masking * fresnel
    return kernel


@inline
def _angle(y: float, x: float) -> float:
    """arctan2(|y|, x) / pi, to 1e-5, in a form that vectorises."""
    up, along = abs(y), abs(x)
    t = min(up, along) / max(up, along, f32(1e-30))
    s = t * t
    tail = f32(0.0577481) + s * (f32(-0.0277325) + s * f32(0.0069523))
    angle = t * (f32(0.3182726) + s * (f32(-0.105231) + s * tail))  # a least-squares fit on 0..1
    angle = f32(0.5) - angle if up > along else angle
    return f32(1) - angle if x < 0 else angle


@inline
def map_place(x: float, y: float, z: float, rows: float, columns: float) -> tuple[float, float]:
    """The column and row, in a bordered map, of a direction of any length."""
    around = _angle(y, x) * f32(0.5)
    around = f32(1) - around if y < 0 else around
    return around * columns + f32(0.5), _angle(np.sqrt(x * x + y * y), z) * rows + f32(0.5)


@inline
def look_up(maps: np.ndarray, level: int, column: float, row: float) -> tuple[float, float, float]:
    """Bilinear, in bordered maps (level, y, x, 3)."""
    x, y = min(np.uint32(column), at(maps.shape[2] - 2)), min(np.uint32(row), at(maps.shape[1] - 2))
    s, t, k, right, down = column - f32(x), row - f32(y), at(level), x + at(1), y + at(1)
    a, b, c, d = (f32(1) - s) * (f32(1) - t), s * (f32(1) - t), (f32(1) - s) * t, s * t
    return (
        a * maps[k, y, x, 0]
        + b * maps[k, y, right, 0]
        + c * maps[k, down, x, 0]
        + d * maps[k, down, right, 0],
        a * maps[k, y, x, 1]
        + b * maps[k, y, right, 1]
        + c * maps[k, down, x, 1]
        + d * maps[k, down, right, 1],
        a * maps[k, y, x, 2]
        + b * maps[k, y, right, 2]
        + c * maps[k, down, x, 2]
        + d * maps[k, down, right, 2],
    )
