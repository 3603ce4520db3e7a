"""Candidate poses of a partly hidden object, whose centroid and size say little.

Part of the mask's outline is the object's own and the rest is an occluder's, but all of it lies
within the object's silhouette. So the mask is slid, turned and scaled inside each of the model's
silhouettes until most of its outline lies along theirs, and shading decides among the best.
"""

import numpy as np

from ...alignment.polish import Polisher
from ...alignment.windows import Window
from ...core import Capture, Lens, Rigid
from ...core.compiling import fast
from ...core.masks import bounds, outline, signed_distances
from ...core.resampling import blurred, onto_outline, sampled
from ...core.rigid import rotation_from_rotvec_rad
from ...render.engine import Shots
from ...scenes import Camera, parse_grid
from ...scenes.rotations import OPTICAL_AXIS, facing
from ..normalize import placements
from .candidates import distinct
from .tuning import OCCLUSION

_SIDE = 72
_SPHERE = 60  # pixels across the bounding sphere


class Silhouettes:
    """A model from every direction: distances to its outline, and what shades it."""

    def __init__(self, polisher: Polisher) -> None:
        self._model = model = polisher.model
        self._distance = Camera.distance * model.radius
        self._lens = Lens.centered(_SIDE, _SIDE, _SPHERE / 2 * Camera.distance)
        self._rotations = parse_grid(OCCLUSION.directions).rotations()
        poses = self._posed(self._rotations, self._distance * OPTICAL_AXIS).as_matrix()
        ahead = -self._rotations[:, None, None, 2]
        masks = polisher.engine.shoot(Shots(self._lens, poses, ahead, 4)).mask
        depth, normals, colors = polisher.engine.geometry(self._lens, poses)
        distances = np.stack([signed_distances(mask) for mask in masks])
        slopes = np.gradient(blurred(distances, 0.8), axis=(2, 1))
        self._fields = np.stack([distances, *slopes], axis=-1).astype(np.float32)
        self._places, self._areas = placements(masks), masks.sum(axis=(1, 2))
        hit = (depth > 0).astype(np.float32)[..., None]
        terms = np.moveaxis(np.concatenate([normals * colors, colors, hit], axis=-1), -1, 1)
        terms = blurred(np.ascontiguousarray(terms), 0.8)
        self._terms = np.moveaxis(terms / (terms[:, -1:] + 1e-3), 1, -1)

    def _posed(self, rotations: np.ndarray, centers: np.ndarray) -> Rigid:
        return Rigid(rotations, centers) @ Rigid.from_translation(-self._model.center)

    def search(self, capture: Capture, lens: Lens) -> Rigid:
        """Distinct poses, the likeliest first, that the capture's mask could be a part of."""
        assert capture.mask is not None
        window = Window.of(capture, bounds(capture.mask), 0)
        window = window.cropped(window.box, _SPHERE, 0)
        rim, normals, inner, brightness = _points(window)
        seen, straight = window.lens(lens.pinhole), Lens(1, 1, 1, 1, 0, 0)
        turn = facing(seen.rays(inner.mean(axis=0)))

        def flat(pixels: np.ndarray) -> np.ndarray:
            """As x + iy, for a camera that looks at the mask."""
            return straight.project(seen.rays(pixels) @ turn.T) @ (1, 1j)

        span = np.sqrt(np.mean(np.abs(flat(inner)) ** 2))
        outward = flat(rim + normals) - flat(rim)
        views, maps, misfits = self._slide(flat(rim) / span, outward / np.abs(outward))
        scales, shifts = maps.T
        pixel = np.abs(flat(inner[0] + (1, 0)) - flat(inner[0])) / span
        visible = window.mask.sum() * np.abs(pixel * scales) ** 2 / (self._areas[views] + 1)
        costs = OCCLUSION.outline_weight * misfits + OCCLUSION.hidden_cost * np.abs(1 - visible)
        landed = scales[:, None] * flat(inner) / span + shifts[:, None]
        costs += OCCLUSION.shading_weight * np.log(self._misfits(views, landed, brightness) + 1e-3)

        middle = span * (complex(self._lens.cx, self._lens.cy) - shifts) / scales
        distances = np.abs(scales) / span * self._distance / self._lens.fx
        centers = straight.unproject(np.column_stack([middle.real, middle.imag]), distances)
        rolls = rotation_from_rotvec_rad(-np.angle(scales)[:, None] * OPTICAL_AXIS)
        rotations = turn.T @ facing(centers).swapaxes(1, 2) @ rolls @ self._rotations[views]
        _, (best,) = distinct(rotations[None], costs[None], OCCLUSION.kept, OCCLUSION.apart_deg)
        return self._posed(rotations[best], centers[best] @ turn)

    def _slide(self, rim: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best views, the maps z -> a z + b onto them as (n, 2), and the outline's misfits."""
        rolls = np.exp(2j * np.pi * np.arange(OCCLUSION.rolls) / OCCLUSION.rolls)
        shifts = OCCLUSION.shift * np.array([0, 1, 1j, -1, -1j])
        views, roll, shift = np.indices((len(self._fields), len(rolls), len(shifts))).reshape(3, -1)
        x, y, radius = self._places[views].T
        scales = radius * rolls[roll] * (1 - 0.4 * np.abs(shifts[shift])) + 1e-3
        maps = np.column_stack([scales, x + 1j * y + scales * shifts[shift]])
        rounds = (
            (2, (4.0, 3.0), 6 * OCCLUSION.shortlist),
            (1, (3.0, 2.0, 1.5, 1.0), OCCLUSION.shortlist),
        )
        misfits = np.empty(0)
        for stride, widths, kept in rounds:
            points, normals = rim[::stride].copy(), outward[::stride].copy()
            misfits, tolerances = np.empty(len(views)), OCCLUSION.tolerance * np.array(widths)
            _fit_outlines(self._fields, points, normals, tolerances, views, maps, misfits)
            best = np.argsort(misfits)[:kept]
            views, maps, misfits = views[best], maps[best], misfits[best]
        return views, maps, misfits

    def _misfits(self, views: np.ndarray, landed: np.ndarray, brightness: np.ndarray) -> np.ndarray:
        """The mean square of the brightness that no light on each view explains."""
        x, y = (np.rint(each).astype(int).clip(0, _SIDE - 1) for each in (landed.real, landed.imag))
        terms = self._terms[views[:, None], y, x]
        gram = terms.swapaxes(1, 2) @ terms + 1e-3 * np.eye(terms.shape[2])
        gains = np.linalg.solve(gram, (brightness @ terms)[..., None])
        return np.mean(((terms @ gains)[..., 0] - brightness) ** 2, axis=1)


def _points(window: Window) -> tuple[np.ndarray, ...]:
    """Points (n, 2) on the mask's outline, its normals, points within, and their brightness."""
    mask, image = blurred(np.stack([window.mask, window.image]), 0.8)
    inside = mask > mask.max() / 2

    def some(pixels: np.ndarray, count: int) -> np.ndarray:
        found = np.argwhere(pixels)[:, ::-1]
        around = np.argsort(np.angle((found - found.mean(axis=0)) @ (1, 1j)))
        return found[around[np.arange(count) * len(found) // count]].astype(float)

    rim, inner = (
        some(outline(inside), OCCLUSION.outline_points),
        some(inside, OCCLUSION.inner_points),
    )
    rim, inward = onto_outline(mask, rim)
    return rim, 1e-6 - inward, inner, sampled((image / (mask + 1e-6))[None], inner)[0]


@fast
def _fit_outlines(
    fields: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    tolerances: np.ndarray,
    views: np.ndarray,
    maps: np.ndarray,
    misfits: np.ndarray,
) -> None:
    """A robust Gauss-Newton step of each map for each tolerance, then the mean misfit of a point:
    0 on the view's outline, up to 1 inside it or across it, and up to 3 outside."""
    last, system, row = fields.shape[1] - 1, np.empty((4, 5)), np.empty(5)
    for c in range(len(views)):
        field, scale, shift = fields[views[c]], maps[c, 0], maps[c, 1]
        for step in range(len(tolerances) + 1):
            size, total = abs(scale), 0.0
            per_tolerance = 1 / (tolerances[min(step, len(tolerances) - 1)] * size)
            system[:] = 0
            for p in range(len(points)):
                turned, normal = scale * points[p], scale * normals[p] / size
                x, y = (turned + shift).real, (turned + shift).imag
                i, j = min(max(int(y + 0.5), 0), last), min(max(int(x + 0.5), 0), last)
                across, down = field[i, j, 1], field[i, j, 2]
                distance = field[i, j, 0] + across * (x - j) + down * (y - i)
                agreement = max(across * normal.real + down * normal.imag, 0.0) ** 2
                off = distance * per_tolerance
                weight = min(agreement, 1.0) / (1 + off * off)
                total += 1 - weight + min(max(off - 1, 0.0), 2.0)
                weight = weight + 0.3 / (1 + off) if off > 0 else weight / (1 + off * off)
                row[0] = across * turned.real + down * turned.imag
                row[1] = down * turned.real - across * turned.imag
                row[2], row[3], row[4] = across * size, down * size, -distance
                for a in range(4):
                    for b in range(a, 5):
                        system[a, b] += weight * row[a] * row[b]
            misfits[c] = total / len(points)
            if step == len(tolerances):
                break
            for a in range(4):  # elimination on the upper triangle, damped
                system[a, a] += 0.3 * size * size
                for b in range(a + 1, 4):
                    for k in range(b, 5):
                        system[b, k] -= system[a, b] * system[a, k] / system[a, a]
            for a in range(3, -1, -1):
                row[a] = system[a, 4]
                for b in range(a + 1, 4):
                    row[a] -= system[a, b] * row[b]
                row[a] /= system[a, a]
            shift += size * complex(row[2], row[3])
            scale *= complex(1 + min(max(row[0], -0.2), 0.2), row[1])
        maps[c, 0], maps[c, 1] = scale, shift
