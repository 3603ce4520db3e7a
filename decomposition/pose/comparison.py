"""A render against a photograph: how well they agree under the best light, and how to move."""

from typing import NamedTuple

import numpy as np

from ...core import Lens
from ..keyviews.appearance import blurred

_WEIGHTS = np.array([2.0, 2.0])  # of the logarithms of the misfits of outline and shading
_PERFECT = np.array([1e-4, 1e-4])  # misfits below these mean nothing
# In RMS residuals, where a pixel counts half: beyond lie occluders, highlights and shadows.
_OUTLIER = np.array([[9.0], [3.0]], np.float32)
_BITE = 3.0  # in median residuals along the outline
_OUTLINE_ONLY = np.array([1, 0], np.float32)[:, None, None]
_DAMPING = np.array([1e-5] * 6 + [0.2])  # the last holds the mask's thickness near what it is
_LIT = 0.3  # of the mean brightness: darker pixels may be in shadow


class Render(NamedTuple):
    """The model at one pose, lit by one light."""

    lens: Lens
    center: np.ndarray  # (3,) the object's middle in the camera's frame
    image: np.ndarray  # (y, x)
    mask: np.ndarray  # (y, x)
    depth: np.ndarray  # (y, x)
    normals: np.ndarray  # (y, x, 3)
    color: np.ndarray  # (y, x)


class Comparison(NamedTuple):
    cost: float
    step: np.ndarray  # (6,) a turn about the object's middle, a shift across the image, a zoom
    light: np.ndarray  # (3,) towards the main light; any length


def compare(image: np.ndarray, mask: np.ndarray, render: Render, blur: float) -> Comparison:
    """One Gauss-Newton step for a photograph on black, of mean brightness 1.

    Its shading is explained by the render, which has the highlights and shadows of the main light,
    and by nine harmonics of the normal, which stand for all other light.
    """
    hit = (render.depth > 0).astype(np.float32)
    x, y, z = np.moveaxis(render.normals, -1, 0)
    harmonics = np.stack([x, y, z, hit, x * y, y * z, z * x, x * x - y * y, z * z])
    lit = np.concatenate([harmonics * (render.color * render.mask), [render.image, render.mask]])
    relief = np.where(hit, render.depth - np.float32(render.center[2]), 0)
    # Shading is compared where both show the object, and little on the outline, which is mixed
    # with the background.
    shared = hit * render.mask**2
    smooth = blurred(np.stack([render.mask, mask, hit, relief, image * render.mask * shared]), blur)
    pixels = np.flatnonzero(np.maximum(smooth[0], smooth[1]) > 0.01)

    def at(pictures: np.ndarray) -> np.ndarray:
        return pictures.reshape(*pictures.shape[:-2], -1).take(pixels, axis=-1)

    ours, theirs, hits, relief, wanted = at(smooth)
    basis = at(blurred(lit * (mask * shared), blur))
    cover = basis[-1]
    gains = _regress(basis, np.ones_like(wanted), wanted)
    residuals = np.stack([theirs - ours, wanted - gains @ basis])
    gains = _regress(basis, _trust(residuals)[1], wanted)
    residuals[1] = wanted - gains @ basis
    trust = _trust(residuals)
    areas = np.array([theirs.sum(), cover.sum()]) + 1e-6
    cost = np.log((trust * residuals**2).sum(axis=1) / areas + _PERFECT) @ _WEIGHTS
    trust[0] *= _unoccluded(residuals[0], ours)
    misfits = (trust * residuals**2).sum(axis=1) / areas
    say = trust * (_WEIGHTS / (misfits + _PERFECT) / areas).astype(np.float32)[:, None]

    shading, inside = blurred(np.stack([np.tensordot(gains, lit, 1), render.mask]) * shared, blur)
    pictures = np.stack([(smooth[0] + smooth[1]) / 2, shading / (inside + 1e-4)])
    across, down = at(np.stack(np.gradient(pictures, axis=(2, 1))))[:, :, None]
    flow = _flow(render, pixels, relief / (hits + 1e-6))
    jacobians = -(across * flow[0] + down * flow[1])
    jacobians[1] *= cover
    # A seventh unknown, for the outline alone: how much too thick the mask is drawn.
    jacobians = np.concatenate([jacobians, np.hypot(across, down) * _OUTLINE_ONLY], axis=1)
    jacobians[1] -= _regress(basis, trust[1], jacobians[1].T).T @ basis  # the light would follow
    light = _regress(basis[:4], trust[1] * (wanted > _LIT * cover), wanted, 1e-3)[:3]
    step = _solve(jacobians, residuals, say)[:6]
    return Comparison(float(cost) if areas[1] > 1 else np.inf, step, light)


def _unoccluded(residuals: np.ndarray, rendered: np.ndarray) -> np.ndarray:
    """A bite out of the mask counts in the cost, but it may be an occluder, so it must not pull."""
    depth = np.abs(rendered - 0.5)
    usual = np.median(np.abs(residuals[depth <= max(0.3, depth.min())]))
    return 1 / (1 + (np.minimum(residuals, 0) / (_BITE * usual + 0.05)) ** 4)


def _solve(jacobians: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Damped, weighted least squares over outline and shading together."""
    weighted = jacobians * weights[:, None]
    curvature = (weighted @ jacobians.swapaxes(1, 2)).sum(axis=0, dtype=float)
    curvature += np.diag(_DAMPING * np.diag(curvature) + 1e-30)
    return np.linalg.solve(curvature, (weighted @ residuals[..., None]).sum(axis=0))[:, 0]


def _regress(
    basis: np.ndarray, weights: np.ndarray, wanted: np.ndarray, ridge: float = 1e-6
) -> np.ndarray:
    weighted = basis * weights
    gram = (weighted @ basis.T).astype(float)
    gram += (ridge * np.trace(gram[:4, :4]) + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, weighted @ wanted).astype(np.float32)


def _trust(residuals: np.ndarray) -> np.ndarray:
    squares = residuals**2
    return 1 / (1 + squares / (_OUTLIER**2 * squares.mean(axis=1, keepdims=True) + 1e-12))


def _flow(render: Render, pixels: np.ndarray, relief: np.ndarray) -> np.ndarray:
    """How each pixel moves (along x and y, 6, n_pixels) with each part of a step."""
    lens, (middle_x, middle_y, distance) = render.lens, render.center
    rows, columns = np.divmod(pixels, lens.width)
    u, v = (columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy
    depth = distance + relief.astype(float)
    x, y, z = u * depth - middle_x, v * depth - middle_y, relief
    one, zero = np.ones(len(u)), np.zeros(len(u))
    flow = [
        [-u * y, z + u * x, -y, one, zero, u * distance - middle_x],
        [-z - v * y, v * x, x, zero, one, v * distance - middle_y],
    ]
    return (np.array(flow) / depth * [[[lens.fx]], [[lens.fy]]]).astype(np.float32)
