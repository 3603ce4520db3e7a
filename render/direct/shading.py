"""Cook-Torrance shading of the visible points, one light at a time."""

import numpy as np
from numba import njit

from ...core.compiling import at, f32, fast, inline
from ..intrinsics import least, most
from .kernels import (
    BLOCK,
    BLOCK_SIZE,
    COLOR,
    DIFFUSE,
    FACE_NORMAL,
    IN_LIGHT,
    NORMAL,
    POSITION,
    SPECULAR,
    load3,
    slot,
    store3,
)
from .raster import EYE

# Shadow rays start this far above the face, in radii: some fifty times float32's rounding.
_LIFT = f32(1e-5)


@inline
def _exp(x: float) -> float:
    """exp(x) for x <= 0, to 1e-5, in a form that vectorises."""
    y = most(x, f32(-30)) * f32(1 / 64)
    series = f32(1 / 6) + y * (f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720)))
    result = f32(1) + y * (f32(1) + y * (f32(0.5) + y * series))
    for _ in range(6):
        result *= result
    return result


@njit(inline="always")  # so that it is rounded as part of its caller
def facet_reflection(n_l: float, n_v: float, v_l: float, sharpness: float) -> tuple:
    """Cook-Torrance's pi D and G, 1 - v.h, and n.v kept above zero. `sharpness` is 1 / slope^2."""
    one, tiny = f32(1), f32(1e-4)
    v_h = np.sqrt(most(f32(0.5) + f32(0.5) * v_l, tiny * tiny))
    n_h = least(most((n_l + n_v) / (f32(2) * v_h), tiny), one)
    n_v = most(n_v, tiny)
    secant2 = one / (n_h * n_h)
    bounded = least(secant2, f32(200))
    facets = _exp((one - secant2) * sharpness) * sharpness * (bounded * bounded)
    masking = least(one, f32(2) * n_h * least(n_v, n_l) / v_h)
    return facets, masking, one - v_h, n_v


@fast
def reflect(
    points: np.ndarray, count: int, view: np.ndarray, frame: np.ndarray, roughness: float, f0: float
) -> None:
    """Each point's response to the light along the last axis of `frame`, and its place there."""
    eye_x, eye_y, eye_z, eye_w = view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3]
    ux, uy, uz, wx, wy, wz, lx, ly, lz = frame
    one, sharpness, f0 = f32(1), f32(1 / (roughness * roughness)), f32(f0)
    for block in range((count + BLOCK - 1) // BLOCK):
        for j in range(BLOCK):
            i = block * BLOCK_SIZE + j
            x, y, z = load3(points, i + POSITION)
            nx, ny, nz = load3(points, i + NORMAL)
            gx, gy, gz = load3(points, i + FACE_NORMAL)
            vx, vy, vz = eye_x - eye_w * x, eye_y - eye_w * y, eye_z - eye_w * z
            per_n = one / np.sqrt(nx * nx + ny * ny + nz * nz + f32(1e-20))
            per_v = one / np.sqrt(vx * vx + vy * vy + vz * vz)
            n_l = (nx * lx + ny * ly + nz * lz) * per_n
            n_v = (nx * vx + ny * vy + nz * vz) * per_n * per_v
            v_l = (vx * lx + vy * ly + vz * lz) * per_v
            facets, masking, grazing, n_v = facet_reflection(n_l, n_v, v_l, sharpness)
            fresnel = f0 + (one - f0) * grazing * (grazing * grazing) * (grazing * grazing)
            lit = (n_l > 0) & (gx * lx + gy * ly + gz * lz > 0)
            points[at(i + DIFFUSE)] = n_l if lit else f32(0)
            points[at(i + SPECULAR)] = facets * masking * fresnel / (f32(4) * n_v)
            x, y, z = x + _LIFT * gx, y + _LIFT * gy, z + _LIFT * gz
            u, w = ux * x + uy * y + uz * z, wx * x + wy * y + wz * z
            store3(points, i + IN_LIGHT, u, w, lx * x + ly * y + lz * z)


@fast
def add_light(
    points: np.ndarray, pixels: np.ndarray, lit: np.ndarray, weight: float, image: np.ndarray
) -> None:
    """Add the `lit` points' share of the light in hand to `image` (pixel, channel)."""
    weight = f32(weight)
    for channel in range(image.shape[1]):
        for point in lit:
            i = slot(point)
            diffuse = points[at(i + DIFFUSE)]
            value = diffuse * points[at(i + COLOR + channel * BLOCK)] + points[at(i + SPECULAR)]
            image[pixels[point], channel] += value * (weight if diffuse > 0 else f32(0))


@fast
def add_cover(
    points: np.ndarray,
    pixels: np.ndarray,
    weight: float,
    ambient: float,
    mask: np.ndarray,
    images: np.ndarray,
) -> None:
    """Count the samples of each pixel in `mask`, and add the ambient light to every image."""
    for pixel in pixels:
        mask[pixel] += f32(1)
    for image in range(len(images) if ambient else 0):
        for channel in range(images.shape[2]):
            for point in range(len(pixels)):
                color = points[at(slot(point) + COLOR + channel * BLOCK)]
                images[image, pixels[point], channel] += f32(ambient * weight) * color
