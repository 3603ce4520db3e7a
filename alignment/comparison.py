"""What a photograph and its mask ask of a pose, pixel by pixel against a render, and at what cost.

Two layers are compared: the outline that the mask gives, and the shading under the best light.
Each weighs by the inverse of its own misfit, so a poor mask or a strange light loses its weight by
itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import Lens, Rigid
from ..core.compiling import at, f32, fast
from ..core.resampling import blurred
from .evidence import numbers_of
from .least_squares import solve_weighted
from .steps import image_pull, set_jacobian
from .windows import Window

MASK, SHADING = range(2)
# The unknowns: a step of the pose (see `steps.py`), how much thicker still the mask is drawn, in
# the window's pixels, and the changes in the gains of the light's terms.
THICKNESS, GAINS = 6, 7
_TERMS = 11
UNKNOWNS = GAINS + _TERMS
_COVER, _NORMAL, _RELIEF, _ALBEDO, _LIT = 0, 1, 4, 5, 6  # planes of `DirectEngine.layers`


@dataclass(frozen=True)
class _Tuning:
    """Fitted on renders over clutter of benchmark objects, and on LM-O's first 20 frames."""

    weights: tuple[float, float] = (2.0, 2.0)  # of the logarithms of the layers' misfits
    least_misfit: float = 1e-4  # a smaller one means nothing
    # In RMS residuals, where a pixel counts half: beyond lie occluders, highlights and shadows.
    outliers: tuple[float, float] = (9.0, 3.0)
    flawless: float = 2e-4  # a mask's misfit, under what rounding it to whole pixels leaves
    blank_misfit: float = 0.02  # counted for a bare silhouette, whose shading any model fits
    gap_depth: float = 3.0  # in median residuals: a deeper gap or spill does not pull
    hidden_depth: float = 0.035  # of the root of the area: farther from the mask lies an occluder
    hidden_cost: tuple[float, float] = (1.0, 6.0)  # of any occluder, and per share of outline lost
    spill_cost: float = 6.0  # per root of the share of the mask that lies well outside the render
    thickness_scale: float = 0.15  # window pixels, within which a mask is taken to be exact
    thickness_cost: float = 0.15
    # Blocky parts have wrong poses that fit a mask made much thicker or thinner. So a thickness of
    # this share of the root of the area, or of 3 pixels if that is more, costs 1.
    usual_thickness: float = 0.03
    damping: tuple[float, ...] = (0.1,) * 6 + (0.02,)
    lit: tuple[float, float] = (0.3, 0.8)  # of the mean and the expected brightness; less is shadow
    light_damping: float = 500.0  # times the ridge of the other terms


TUNING = _Tuning()


class Comparison(NamedTuple):
    """Constraints for `solve_weighted`, and what the pose is worth as it stands."""

    jacobian: np.ndarray  # (UNKNOWNS, n)
    wanted: np.ndarray  # (n,)
    weights: np.ndarray  # (n,)
    ridge: np.ndarray  # (UNKNOWNS,)
    cost: float
    light: np.ndarray  # (3,) towards the main light; any length
    in_view: np.ndarray  # (y, x): near 0 where something else seems to hide the model
    visible_fraction: float
    flawless: bool  # whether the mask fits as only a rendered one does


class Method(NamedTuple):
    blur: float
    hidden: bool  # whether the outline is left out, at a cost, where the mask lacks or adds much
    pull: float  # how strongly the mask's thickness is drawn to zero


def compare(
    window: Window, layers: np.ndarray, lens: Lens, pose: Rigid, thickness: float, method: Method
) -> Comparison | None:
    """`layers` show the model at `pose`, camera from unit, through the window's `lens`, and the
    mask is `thickness` pixels of the photograph too thick. None if the two hardly overlap.

    Shading is explained by the render, which has the highlights and shadows of the main light, and
    by nine harmonics of the normal, which stand for all other light.
    """
    mask, excess = window.thinned_mask(thickness), thickness / window.factor
    planes = np.empty((4 + _TERMS, *mask.shape), np.float32)
    terms = np.empty((_TERMS, *mask.shape), np.float32)
    flat = [each.reshape(len(each), -1) for each in (layers, planes, terms)]
    _fill_planes(window.image.ravel(), window.mask.ravel(), mask.ravel(), *flat)
    smooth = blurred(planes, method.blur)
    pixels = (np.maximum(smooth[0], smooth[1]) > 0.01).ravel().nonzero()[0]
    near = smooth.reshape(len(smooth), -1).take(pixels, axis=1)
    (ours, theirs, relief, seen), basis, cover = near[:4], near[4:], near[-1]
    areas = np.array([theirs.sum(), cover.sum()]) + 1e-6
    if areas[SHADING] <= 1:
        return None

    energies = np.einsum("kn,kn->k", basis, basis, dtype=np.float32).astype(float)
    ridge, off_mask = 2e-6 * (energies + energies[:4].sum() / 2) + 1e-12, theirs - ours
    first = seen - _regress(basis, seen, np.ones_like(seen), ridge) @ basis
    gains = _regress(basis, seen, _trust(first, SHADING), ridge)
    residuals = np.array([off_mask, seen - gains @ basis])
    trust = np.array([_trust(residuals[layer], layer) for layer in (MASK, SHADING)])
    squares, extra = residuals**2, 0.0
    if method.hidden:
        distances = window.distances + f32(excess)
        clear, spilt = _clear_of_faults(distances, mask, layers[_COVER], method.blur)
        in_view = clear.take(pixels)
        kept = float(np.average(in_view, weights=theirs * (1 - theirs) + 1e-9))
        areas[MASK] *= kept + 1e-3
        extra = TUNING.hidden_cost[0] + TUNING.hidden_cost[1] * (1 - kept)
        extra += TUNING.spill_cost * (spilt / float(theirs.sum())) ** 0.5
        trust[MASK] *= in_view
        counted = (trust * squares).sum(axis=1) / areas
    else:  # a gap or spill counts in the cost, but it may be the mask's fault, so it must not pull
        counted = (trust * squares).sum(axis=1) / areas
        clear, in_view = np.ones_like(mask), _outside_gaps(off_mask, ours)
        clear.put(pixels, in_view)
        trust[MASK] *= in_view
    misfits = (trust * squares).sum(axis=1) / areas + TUNING.least_misfit
    precisions = TUNING.weights / misfits / areas
    contrast = seen - cover * (seen @ cover) / (cover @ cover + 1e-9)
    if contrast @ contrast < TUNING.least_misfit * areas[SHADING]:
        counted[SHADING] = TUNING.blank_misfit
    extra += TUNING.thickness_cost * np.log1p((excess / TUNING.thickness_scale) ** 2)
    usual = max(TUNING.usual_thickness * float(theirs.sum()) ** 0.5, 3 / window.factor)
    extra += (excess / usual) ** 2

    shading = np.array([gains @ flat[2], flat[2][-1]]).reshape(2, *mask.shape)
    shading, inside = blurred(shading, method.blur)
    pictures = np.array([(smooth[0] + smooth[1]) / 2, shading / (inside + f32(1e-4))])
    rows, columns = np.divmod(pixels, lens.width)
    depths = pose.translation[2] + relief / (ours + f32(1e-6))
    points = lens.unproject(np.array([columns, rows]).T, depths)
    # The columns are the mask's pixels, the shading's, and the pull on the thickness.
    jacobian = np.zeros((UNKNOWNS, 2 * len(pixels) + 1), np.float32)
    focal = f32(lens.fx), f32(lens.fy)
    _fill_jacobian(pictures, cover, rows, columns, points, pose.as_matrix(), focal, jacobian)
    jacobian[GAINS:, len(pixels) : -1], jacobian[THICKNESS, -1] = basis, 1
    pull = method.pull / (TUNING.thickness_scale**2 + excess**2)
    return Comparison(
        jacobian,
        np.append(residuals, f32(-excess)),
        np.append(trust * precisions.astype(np.float32)[:, None], f32(pull)),
        np.append(TUNING.damping, ridge * precisions[SHADING]),
        float(np.log(counted + TUNING.least_misfit) @ TUNING.weights + extra),
        _main_light(basis[:4], seen, cover, trust[SHADING], ridge[:4]),
        clear,
        min(1, 1 + float(np.minimum(off_mask, 0) @ (1 - in_view) / ours.sum())),
        bool(off_mask @ off_mask < TUNING.flawless * ours.sum()),
    )


@fast
def _fill_planes(
    image: np.ndarray,
    given: np.ndarray,
    mask: np.ndarray,
    layers: np.ndarray,
    planes: np.ndarray,
    terms: np.ndarray,
) -> None:
    """`planes` get the render's cover, the `mask`, the relief, and then the `image` and the light's
    `terms` where the render and the `given` mask both show the object.

    Shading counts little on the outline, which is mixed with the background.
    """
    for i in range(len(mask)):
        cover = layers[_COVER, i]
        shared, whole = cover * cover * cover, f32(1) / max(cover, f32(1e-6))
        x, y = layers[_NORMAL, i] * whole, layers[_NORMAL + 1, i] * whole
        z, albedo = layers[_NORMAL + 2, i] * whole, layers[_ALBEDO, i] * shared
        planes[0, i], planes[1, i], planes[2, i] = cover, mask[i], layers[_RELIEF, i]
        planes[3, i] = image[i] * cover * shared
        for k, harmonic in enumerate((x, y, z, f32(1), x * y, y * z, z * x, x * x - y * y, z * z)):
            terms[k, i] = harmonic * albedo
        terms[_TERMS - 2, i], terms[_TERMS - 1, i] = layers[_LIT, i] * shared, cover * shared
    for k in range(_TERMS):
        for i in range(len(mask)):
            planes[4 + k, i] = terms[k, i] * given[i]


@fast
def _fill_jacobian(
    pictures: np.ndarray,
    cover: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    points: np.ndarray,
    matrix: np.ndarray,
    focal: tuple,
    jacobian: np.ndarray,
) -> None:
    """How each of the two `pictures` changes at the pixels, which show `points`, with a step."""
    pose, n, (_, height, width) = numbers_of(matrix), len(rows), pictures.shape
    for layer in range(2):
        picture = pictures[layer]
        for i in range(n):
            x, y = columns[i], rows[i]
            across = picture[at(y), at(max(x - 1, 0))] - picture[at(y), at(min(x + 1, width - 1))]
            down = picture[at(max(y - 1, 0)), at(x)] - picture[at(min(y + 1, height - 1)), at(x)]
            half = f32(0.5) * (cover[i] if layer == SHADING else f32(1))
            point = f32(points[i, 0]), f32(points[i, 1]), f32(points[i, 2])
            pull = image_pull(focal, point, half * across, half * down)
            set_jacobian(jacobian, layer * n + i, pose, point, pull)
            if layer == MASK:
                jacobian[THICKNESS, i] = half * np.sqrt(across * across + down * down)


def _clear_of_faults(
    distances: np.ndarray, mask: np.ndarray, rendered: np.ndarray, blur: float
) -> tuple[np.ndarray, float]:
    """Near 0 where the render lies well outside the mask or the mask outside the render, and along
    the other's outline there; and the area of that part of the mask."""
    depth = max(1.5, TUNING.hidden_depth * float(rendered.sum()) ** 0.5)
    covered = rendered * (distances - f32(depth - 0.5)).clip(0, 1)
    spilt = mask * (1 - 10 * blurred(rendered, round(depth, 1))).clip(0, 1)
    faults = blurred(covered + spilt, round(depth / 2 + blur, 1)) / f32(0.02)
    return 1 / (1 + np.square(np.square(faults))), float(spilt.sum())


def _outside_gaps(residuals: np.ndarray, rendered: np.ndarray) -> np.ndarray:
    """Near 0 in a gap in the mask, or a spill of it, that is far deeper than its usual misfit."""
    depth = np.abs(rendered - 0.5)
    along = np.abs(residuals[depth <= max(0.3, depth.min())])
    usual = np.partition(along, len(along) // 2)[len(along) // 2]
    gaps = residuals / f32(TUNING.gap_depth * usual + 0.05)
    return 1 / (1 + np.square(np.square(gaps)))


def _main_light(
    basis: np.ndarray, seen: np.ndarray, cover: np.ndarray, trust: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """Of a matte surface, from the pixels that are not so dark as to be in shadow."""
    ridge, lit = TUNING.light_damping * ridge, trust * (seen > TUNING.lit[0] * cover)
    expected = _regress(basis, seen, lit, ridge) @ basis
    return _regress(basis, seen, lit * (seen > TUNING.lit[1] * expected), ridge)[:3]


def _regress(
    basis: np.ndarray, wanted: np.ndarray, weights: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    gains = np.empty(len(basis))
    solve_weighted(basis, wanted, weights, ridge, gains)
    return gains.astype(np.float32)


def _trust(residuals: np.ndarray, layer: int) -> np.ndarray:
    scale = TUNING.outliers[layer] ** 2 * float(residuals @ residuals) / len(residuals) + 1e-12
    return f32(scale) / (f32(scale) + residuals**2)
