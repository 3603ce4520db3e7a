"""Candidate poses of a partly hidden object, whose centroid and size say little.

Part of the mask's outline is the object's own and the rest is an occluder's, but all of the mask
lies within the object's silhouette. So the outline of each of the model's aspects is slid, turned
and scaled round the mask until it explains most of the mask's, and shading decides among the best.
"""

import numpy as np

from ...alignment.aspects import ALBEDO, COUNT, DISTANCE, LENGTH, STEP, STRENGTH, Aspects
from ...alignment.least_squares import solve_weighted
from ...alignment.outlines import N_OUTLINE
from ...core import Capture, Lens, Rigid
from ...core.color import LUMINANCE
from ...core.compiling import at, f32, fast
from ...core.masks import outline, signed_distances
from ...core.photographs import cut_out
from ...core.resampling import blurred
from ...core.rigid import rotation_from_rotvec_rad
from ...scenes.rotations import OPTICAL_AXIS, facing
from ..keyviews.sight import look_at
from ..normalize import REACH, reframe
from .candidates import distinct
from .tuning import OCCLUSION

_SIDE, _RADIUS = 144, 20  # pixels: of the mask's picture, and the mask's RMS radius in it


class OutlineSearch:
    """A model's aspects as flat figures. Points are x + iy, in radii from the model's centre."""

    def __init__(self, aspects: Aspects) -> None:
        self._rotations, sizes = aspects.rotations, aspects.sizes
        turns, lens = aspects.rotations.swapaxes(1, 2), Lens.centered(1, 1, DISTANCE)

        def flat(points: np.ndarray) -> np.ndarray:
            return lens.project(points[..., :3] @ turns + DISTANCE * OPTICAL_AXIS) @ (1, 1j)

        edges = aspects.edges[..., :N_OUTLINE].swapaxes(1, 2)
        rim, outward = flat(edges), np.angle((edges[..., 3:6] @ turns)[..., :2] @ (1, 1j))
        rows = rim.real, rim.imag, np.cos(outward), np.sin(outward), edges[..., STRENGTH]
        self._outlines = np.stack(rows, axis=1).astype(np.float32)
        self._perimeters = edges[..., LENGTH].sum(axis=1)
        self._areas = sizes[:, COUNT] * sizes[:, STEP] ** 2 + 1e-6

        surface = aspects.surface[:, : OCCLUSION.inner_points]
        self._inner, self._used = flat(surface), np.arange(surface.shape[1]) < sizes[:, COUNT, None]
        shares = self._used / np.maximum(self._used.sum(axis=1, keepdims=True), 1)
        self._centroids = (shares * self._inner).sum(axis=1)
        squares = shares * np.abs(self._inner - self._centroids[:, None]) ** 2
        self._radii = np.sqrt(squares.sum(axis=1)) + 1e-3
        albedo = surface[..., ALBEDO : ALBEDO + 3] ** 2 @ LUMINANCE[:, None]
        self._terms = np.dstack([surface[..., 3:6] * albedo, albedo, np.ones_like(albedo)])

    def poses(self, capture: Capture, lens: Lens) -> Rigid:
        """Distinct poses, camera from unit and the likeliest first, of whose silhouettes the
        capture's mask could be a part."""
        aimed, turn, mask, image = _looked_at(capture, lens)
        views, maps, misfits = self._slide(mask)
        scales, shifts = maps.T
        visible = mask.sum() / (self._areas[views] * np.abs(scales) ** 2)
        costs = OCCLUSION.outline_weight * misfits + OCCLUSION.hidden_cost * np.abs(1 - visible)
        landed = scales[:, None] * self._inner[views] + shifts[:, None]
        costs += OCCLUSION.shading_weight * np.log(self._misfits(views, landed, mask, image) + 1e-3)

        middles = np.column_stack([shifts.real, shifts.imag])
        centers = aimed.unproject(middles, aimed.fx / np.abs(scales))
        rolls = rotation_from_rotvec_rad(np.angle(scales)[:, None] * OPTICAL_AXIS)
        rotations = facing(centers).swapaxes(1, 2) @ rolls @ self._rotations[views]
        _, (best,) = distinct(rotations[None], costs[None], OCCLUSION.kept, OCCLUSION.apart_deg)
        return Rigid.from_rotation(turn.T) @ Rigid(rotations[best], centers[best])

    def _slide(self, mask: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best views, their maps z -> a z + b onto the mask as (n, 2), and the misfits."""
        distances = signed_distances(mask)
        field = np.dstack([distances, *np.gradient(blurred(distances, 0.8), axis=(1, 0))])
        lengths = self._perimeters / max(np.count_nonzero(outline(mask > 0.5)), 1)
        rolls = np.exp(2j * np.pi * np.arange(OCCLUSION.rolls) / OCCLUSION.rolls)
        shifts = OCCLUSION.shift * np.array([0, 1, 1j, -1, -1j])
        views, roll, shift = np.indices((len(self._radii), len(rolls), len(shifts))).reshape(3, -1)
        unit = _RADIUS * rolls[roll]
        scales = unit / self._radii[views] / (1 - 0.4 * np.abs(shifts[shift]))
        middle = (_SIDE - 1) / 2 * (1 + 1j) - scales * self._centroids[views] + unit * shifts[shift]
        maps, misfits = np.column_stack([scales, middle]), np.empty(0)
        for points, widths, kept in OCCLUSION.rounds:
            misfits = np.empty(len(views))
            tolerances = _RADIUS * OCCLUSION.tolerance * np.array(widths)
            _fit_outlines(field, self._outlines, lengths, points, tolerances, views, maps, misfits)
            best = np.argsort(misfits)[:kept]
            views, maps, misfits = views[best], maps[best], misfits[best]
        return views, maps, misfits

    def _misfits(
        self, views: np.ndarray, landed: np.ndarray, mask: np.ndarray, image: np.ndarray
    ) -> np.ndarray:
        """The mean square of the brightness within the mask that no light on each view explains."""
        x, y = (np.rint(each).astype(int).clip(0, _SIDE - 1) for each in (landed.real, landed.imag))
        cover, light = blurred(np.array([mask, image]), 0.8)
        inside = (cover > cover.max() / 2)[y, x] & self._used[views]
        brightness = (light / (cover + 1e-6))[y, x, None] * inside[..., None]
        terms = self._terms[views] * inside[..., None]
        gram = terms.swapaxes(1, 2) @ terms + 1e-3 * np.eye(terms.shape[2])
        gains = np.linalg.solve(gram, terms.swapaxes(1, 2) @ brightness)
        free = np.maximum(inside.sum(axis=1) - terms.shape[2], 1e-3)
        return (np.square(terms @ gains - brightness).sum(axis=(1, 2)) + 1e-2) / free


def _looked_at(capture: Capture, lens: Lens) -> tuple[Lens, np.ndarray, np.ndarray, np.ndarray]:
    """A camera turned to the mask's centroid: its lens and turn, and its mask and image."""
    photograph = cut_out(capture)
    sight = look_at(photograph.grey[None], photograph.mask, lens)
    place = sight.place * (1, 1, _SIDE / (2 * REACH * _RADIUS))
    (mask,), (image,) = (
        reframe(each[None], place[None], _SIDE)[0] for each in (sight.mask[None], sight.images)
    )
    aimed = Lens.centered(_SIDE, _SIDE, _RADIUS / sight.span)
    return aimed, sight.sight_from_camera, mask, image * (mask.sum() / max(image.sum(), 1e-9))


@fast
def _fit_outlines(
    field: np.ndarray,
    outlines: np.ndarray,
    lengths: np.ndarray,
    n: int,
    tolerances: np.ndarray,
    views: np.ndarray,
    maps: np.ndarray,
    misfits: np.ndarray,
) -> None:
    """A robust Gauss-Newton step of each map for each tolerance, on `n` of its outline's points.

    The misfit is the share of the mask's outline that is then unexplained, and up to twice the
    share that is passed on the inside. `field` holds the mask's signed distances and their slopes,
    and `lengths` those of the outlines over the mask's.
    """
    last, one, zero = f32(len(field) - 1), f32(1), f32(0)
    rows, step, ridge = np.empty((4, n), np.float32), np.empty(4), np.full(4, 0.3 * _RADIUS**2)
    wanted, weights = np.empty(n, np.float32), np.empty(n, np.float32)
    middle, radius = last / f32(2), f32(_RADIUS)
    for c in range(len(views)):
        points, scale, shift = outlines[views[c]], maps[c, 0], maps[c, 1]
        for turn in range(len(tolerances) + 1):
            size, per_tolerance = (
                f32(abs(scale)),
                f32(1 / tolerances[min(turn, len(tolerances) - 1)]),
            )
            a, b, left, top = f32(scale.real), f32(scale.imag), f32(shift.real), f32(shift.imag)
            explained = cut = used = zero
            for p in range(n):
                x = a * points[0, p] - b * points[1, p] + left
                y = b * points[0, p] + a * points[1, p] + top
                j, i = np.rint(min(max(x, zero), last)), np.rint(min(max(y, zero), last))
                across, down = field[at(i), at(j), 1], field[at(i), at(j), 2]
                distance = field[at(i), at(j), 0] + across * (x - j) + down * (y - i)
                along = (across * a + down * b) * points[2, p] + (down * a - across * b) * points[
                    3, p
                ]
                depth, present = -distance * per_tolerance, points[4, p]
                near = one / (one + depth * depth)
                match = min(max(along / size, zero), one) ** 2 * near
                explained, used = explained + present * match, used + present
                cut += present * min(max(depth - one, zero), f32(2))
                weight = match + f32(0.3) / (one + depth) if depth > 0 else match * near
                rows[0, p] = across * (x - middle) + down * (y - middle)
                rows[1, p] = down * (x - middle) - across * (y - middle)
                rows[2, p], rows[3, p] = across * radius, down * radius
                wanted[p], weights[p] = -distance, present * weight
            share = lengths[views[c]] * size / max(used, one)
            misfits[c] = max(1 - share * explained, 0) + share * cut
            if turn < len(tolerances):
                solve_weighted(rows, wanted, weights, ridge, step)
                change = complex(1 + min(max(step[0], -0.2), 0.2), step[1])
                shift = change * (shift - middle * (1 + 1j)) + middle * (1 + 1j)
                scale, shift = scale * change, shift + radius * complex(step[2], step[3])
        maps[c, 0], maps[c, 1] = scale, shift
