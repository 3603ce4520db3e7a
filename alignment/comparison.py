"""A render against a photograph: how well they agree under the best light, and how to move.

Three layers are compared: the outline that the mask gives, the shading, and the outline that the
photograph itself shows. Each weighs by the inverse of its own misfit, so a poor mask, a strange
light or a background like the object loses its weight by itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import Lens
from ..core.resampling import blurred
from .windows import Window

MASK, SHADING, EDGE = range(3)


@dataclass(frozen=True)
class _Tuning:
    """Fitted on renders over clutter of benchmark objects, and on LM-O's first 20 frames."""

    weights: tuple[float, ...] = (2.0, 2.0, 2.0)  # of the logarithms of the layers' misfits
    least_misfits: tuple[float, ...] = (1e-4, 1e-4, 1e-3)  # smaller ones mean nothing
    # In RMS residuals, where a pixel counts half: beyond lie occluders, highlights and shadows.
    outliers: tuple[float, ...] = (9.0, 3.0, 4.0)
    flawless: float = 2e-4  # a mask's misfit, under what rounding it to whole pixels leaves
    blank_misfit: float = 0.02  # counted for a bare silhouette, whose shading any model fits
    gap_depth: float = 3.0  # in median residuals: a deeper gap in the mask does not pull
    hidden_depth: float = 0.035  # of the root of the area: farther from the mask lies an occluder
    hidden_cost: tuple[float, float] = (1.0, 6.0)  # of any occluder, and per share of outline lost
    thickness_scale: float = 0.15  # window pixels, within which a mask is taken to be exact
    thickness_cost: float = 0.15
    thickness_pulls: tuple[float, float] = (0.02, 0.5)  # on any mask, and on an exact one
    damping: tuple[float, ...] = (1e-5,) * 6 + (1e-3,)
    lit: float = 0.3  # of the mean brightness: darker pixels may be in shadow
    color_noise: float = 0.03  # likewise: a smaller step in colour is no edge


TUNING = _Tuning()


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
    # (7,) a turn about the object's middle, a shift across the image, a zoom, and how much
    # thicker still the mask is drawn, in the photograph's pixels
    step: np.ndarray
    light: np.ndarray  # (3,) towards the main light; any length
    visible_fraction: float


class Method(NamedTuple):
    blur: float
    edges: bool  # whether the photograph's own outline counts beside the mask's
    hidden: bool  # whether the outline is left out, at a cost, where the mask lacks much
    exact: bool  # whether the mask's thickness is drawn to zero


def compare(window: Window, render: Render, thickness: float | None, method: Method) -> Comparison:
    """One Gauss-Newton step. `thickness` is how much too thick the mask is; None if there is none.

    Shading is explained by the render, which has the highlights and shadows of the main light, and
    by nine harmonics of the normal, which stand for all other light.
    """
    blur = method.blur
    hit = (render.depth > 0).astype(np.float32)
    x, y, z = np.moveaxis(render.normals, -1, 0)
    harmonics = np.stack([x, y, z, hit, x * y, y * z, z * x, x * x - y * y, z * z])
    lit = np.concatenate([harmonics * (render.color * render.mask), [render.image, render.mask]])
    relief = np.where(hit, render.depth - np.float32(render.center[2]), 0)
    mask = render.mask * window.mask if thickness is None else window.thinned_mask(thickness)
    # Shading is compared where both show the object, and little on the outline, which is mixed
    # with the background.
    shared = hit * render.mask**2
    planes = np.stack([render.mask, mask, hit, relief, window.image * render.mask * shared])
    smooth = blurred(planes, blur)
    pixels = np.flatnonzero(np.maximum(smooth[0], smooth[1]) > 0.01)
    if not (hit * mask).any():
        return Comparison(np.inf, np.zeros(7), np.zeros(3), 0.0)

    def at(pictures: np.ndarray) -> np.ndarray:
        return pictures.reshape(*pictures.shape[:-2], -1).take(pixels, axis=-1)

    ours, theirs, hits, relief, wanted = at(smooth)
    basis = at(blurred(lit * (window.mask * shared), blur))
    cover, off_mask = basis[-1], theirs - ours
    # A mask that fits this well was rendered, and no photograph shows an outline as finely.
    flawless = thickness is not None and off_mask @ off_mask < TUNING.flawless * ours.sum()
    n = 3 if method.edges and not flawless else 2
    residuals = np.zeros((n, len(pixels)), np.float32)
    residuals[:EDGE] = off_mask, wanted - _regress(basis, np.ones_like(wanted), wanted) @ basis
    gains = _regress(basis, _robust_weights(residuals)[SHADING], wanted)
    residuals[SHADING] = wanted - gains @ basis
    shading, inside = blurred(np.stack([np.tensordot(gains, lit, 1), render.mask]) * shared, blur)
    shading /= inside + 1e-4

    certainty, seen = ours, 0.0
    if n > EDGE:
        gap, certainty = at(blurred(_edge_gap(window, render.mask, mask, shading), blur))
        residuals[EDGE] = gap / (certainty + 0.05)
        seen = float(np.average(certainty, weights=ours * (1 - ours) + 1e-9))
    trust = _robust_weights(residuals)
    trust[EDGE:] *= certainty
    areas = np.array([theirs.sum(), cover.sum(), ours.sum() * seen][:n]) + 1e-6
    squares, excess, extra = residuals**2, (thickness or 0) / window.factor, 0.0
    if method.hidden:
        in_view = at(_clear_of_occluders(window.distances + excess, render.mask, blur))
        kept = float(np.average(in_view, weights=theirs * (1 - theirs) + 1e-9))
        areas[MASK] *= kept + 1e-3
        extra = TUNING.hidden_cost[0] + TUNING.hidden_cost[1] * (1 - kept)
        trust[MASK::EDGE] *= in_view
        counted = (trust * squares).sum(axis=1) / areas
    else:  # a gap counts in the cost, but it may be an occluder, so it must not pull
        counted = (trust * squares).sum(axis=1) / areas
        trust[MASK] *= (in_view := _outside_gaps(off_mask, ours))
    misfits = (trust * squares).sum(axis=1) / areas + TUNING.least_misfits[:n]
    visible = min(1, 1 + float(off_mask @ (1 - in_view) / ours.sum()))
    weights = np.multiply(TUNING.weights, (thickness is not None, 1, min(1, 2 * seen)))[:n]
    precision = trust * (weights / misfits / areas).astype(np.float32)[:, None]

    pictures = np.stack([(smooth[0] + smooth[1]) / 2, shading, smooth[0]][:n])
    slopes = at(np.stack(np.gradient(pictures, axis=(2, 1))))
    jacobians = _jacobians(slopes, _flow(render, pixels, relief / (hits + 1e-6)))
    jacobians[SHADING] *= cover
    # The light would follow the pose.
    jacobians[SHADING] -= _regress(basis, trust[SHADING], jacobians[SHADING].T).T @ basis
    pull = TUNING.thickness_pulls[method.exact] / (TUNING.thickness_scale**2 + excess**2)
    step = _solve(jacobians, residuals, precision, excess, pull)
    step[6] *= window.factor
    light = _regress(basis[:4], trust[SHADING] * (wanted > TUNING.lit * cover), wanted, 1e-3)[:3]
    contrast = wanted - cover * (wanted @ cover) / (cover @ cover + 1e-9)
    if contrast @ contrast < TUNING.least_misfits[SHADING] * areas[SHADING]:
        counted[SHADING] = TUNING.blank_misfit
    costs = np.log(counted + TUNING.least_misfits[:n]) * TUNING.weights[:n]
    extra += TUNING.thickness_cost * np.log1p((excess / TUNING.thickness_scale) ** 2)
    cost = float(costs[EDGE if thickness is None else MASK] + costs[SHADING] + extra)
    return Comparison(cost if areas[SHADING] > 1 else np.inf, step, light, visible)


def _jacobians(slopes: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """(layers, 7, pixels), from the layers' `slopes` along x and y."""
    across, down = slopes[:, :, None]
    jacobians = np.zeros((len(across), 7, across.shape[-1]), np.float32)
    jacobians[:, :6] = -(across * flow[0] + down * flow[1])
    jacobians[MASK, 6] = np.hypot(across[MASK, 0], down[MASK, 0])
    return jacobians


def _clear_of_occluders(distances: np.ndarray, rendered: np.ndarray, blur: float) -> np.ndarray:
    """Near 0 where the render lies well outside the mask, and along the mask's outline there."""
    depth = max(1.5, TUNING.hidden_depth * float(rendered.sum()) ** 0.5)
    covered = rendered * np.clip(distances - depth + 0.5, 0, 1).astype(np.float32)
    return 1 / (1 + (blurred(covered, round(depth / 2 + blur, 1)) / 0.02) ** 4)


def _edge_gap(
    window: Window, rendered: np.ndarray, mask: np.ndarray, shading: np.ndarray
) -> np.ndarray:
    """(2, y, x): by how much each pixel near the rendered outline is more covered than rendered,
    times how surely its colour tells that; and that certainty, from 0 to 1.

    A pixel's colour is taken to mix those of the object and the background next to it.
    """
    near = blurred(rendered, 1.0)
    inner = (near > 0.93) * mask
    colors, sides = window.colors, np.stack([inner, near < 0.07]).astype(np.float32)
    planes = np.concatenate([colors, [(colors**2).sum(axis=0), shading, np.ones_like(near)]])
    sums = blurred(sides[:, None] * planes, 1.5)
    front, back = sums[:, :-1] / (sums[:, -1:] + 1e-6)
    scatter = sum(side[-2] - (side[:-2] ** 2).sum(axis=0) for side in (front, back))
    # Towards the outline, the object darkens or brightens as its shading says.
    step = front[:-2] * np.clip(shading / (np.abs(front[-1]) + 1e-3), 0.2, 2) - back[:-2]
    contrast = (step**2).sum(axis=0)
    share = ((colors - back[:-2]) * step).sum(axis=0) / (contrast + 1e-9)
    sure = contrast / (contrast + 9 * np.abs(scatter) + len(colors) * TUNING.color_noise**2)
    sure *= sums[:, -1].min(axis=0) > 0.01
    return np.stack([sure * (np.clip(share, -0.3, 1.3) - rendered), sure])


def _outside_gaps(residuals: np.ndarray, rendered: np.ndarray) -> np.ndarray:
    """Near 0 in a gap in the mask that is far deeper than its usual misfit."""
    depth = np.abs(rendered - 0.5)
    usual = np.median(np.abs(residuals[depth <= max(0.3, depth.min())]))
    return 1 / (
        1 + np.square((np.minimum(residuals, 0) / float(TUNING.gap_depth * usual + 0.05)) ** 2)
    )


def _solve(
    jacobians: np.ndarray, residuals: np.ndarray, weights: np.ndarray, excess: float, pull: float
) -> np.ndarray:
    """Damped, weighted least squares over all layers, with a `pull` on the mask's `excess`."""
    weighted = jacobians * weights[:, None]
    curvature = (weighted @ jacobians.swapaxes(1, 2)).sum(axis=0, dtype=float)
    slope = (weighted @ residuals[..., None]).sum(axis=0, dtype=float)[:, 0]
    curvature += np.diag(np.array(TUNING.damping) * np.diag(curvature) + 1e-30)
    curvature[6, 6] += pull
    slope[6] -= pull * excess
    return np.linalg.solve(curvature, slope)


def _regress(
    basis: np.ndarray, weights: np.ndarray, wanted: np.ndarray, ridge: float = 1e-6
) -> np.ndarray:
    weighted = basis * weights
    gram = (weighted @ basis.T).astype(float)
    gram += (ridge * np.trace(gram[:4, :4]) + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, weighted @ wanted).astype(np.float32)


def _robust_weights(residuals: np.ndarray) -> np.ndarray:
    squares, outliers = (
        residuals**2,
        np.array(TUNING.outliers[: len(residuals)], np.float32)[:, None],
    )
    return 1 / (1 + squares / (outliers**2 * squares.mean(axis=1, keepdims=True) + 1e-12))


def _flow(render: Render, pixels: np.ndarray, relief: np.ndarray) -> np.ndarray:
    """How each pixel moves (along x and y, 6, n_pixels) with each part of a step."""
    lens, (middle_x, middle_y, distance) = render.lens, render.center.tolist()
    u, v, _ = lens.rays(np.stack(np.divmod(pixels, lens.width)[::-1], axis=1)).T.astype(
        np.float32, order="C"
    )
    depth = distance + relief
    x, y, z = u * depth - middle_x, v * depth - middle_y, relief
    one, zero = np.ones_like(u), np.zeros_like(u)
    flow = [
        [-u * y, z + u * x, -y, one, zero, u * distance - middle_x],
        [-z - v * y, v * x, x, zero, one, v * distance - middle_y],
    ]
    return np.array(flow) / depth * lens.K.diagonal()[:2, None, None].astype(np.float32)
