"""How a model lies on a plane, and the plane on which several instances agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import Rigid
from ..scenes import Model
from ..scenes.staging.bodies import Body

_SAME_REST_COS = np.cos(np.radians(8))
_LEAST_CHANCE, _MOST_RESTS = 0.004, 64
# Standard deviations of a real object's tilt, and of its gap in radii, as detection finds them.
_TILT_RAD, _GAP = 0.13, 0.2


class Plane(NamedTuple):
    """In the camera's frame."""

    up: np.ndarray  # (3,) unit, on the camera's side
    level: float  # `up @ point` for a point on it

    def scaled(self, factor: float) -> "Plane":
        return Plane(self.up, self.level * factor)


class Rests(NamedTuple):
    """A model's stable poses, in the unit frame."""

    ups: np.ndarray  # (n, 3)
    heights: np.ndarray  # (n,) of its origin
    chances: np.ndarray  # (n,) that it topples into each, falling

    @classmethod
    def of(cls, model: Model) -> "Rests":
        body = Body(model)
        down, chance = body.resting_poses
        kept, chances = [], []
        while chance.any() and len(kept) < _MOST_RESTS:
            alike = down @ down[chance.argmax()] > _SAME_REST_COS
            if chance[alike].sum() > _LEAST_CHANCE or not kept:
                kept.append(down[chance.argmax()])
                chances.append(chance[alike].sum())
            chance = np.where(alike, 0, chance)
        order, hull = np.argsort(chances)[::-1], (body.hull_points - model.center) / model.radius
        down = np.array(kept)[order]
        return cls(-down, (hull @ down.T).max(axis=0), np.array(chances)[order])

    def nearest(self, poses: Rigid, plane: Plane) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pose: the rest that it is nearest, its tilt from that, and how far it floats."""
        cosines = plane.up @ poses.rotation @ self.ups.T
        rest = cosines.argmax(axis=-1)
        tilt = np.arccos(np.minimum(cosines.max(axis=-1), 1))
        return rest, tilt, poses.translation @ plane.up - plane.level - self.heights[rest]

    def likeness(self, poses: Rigid, plane: Plane, slack: float = 1.0) -> np.ndarray:
        """From 0 to 1: how nearly each pose rests. `slack` widens the tolerances."""
        _, tilt, gap = self.nearest(poses, plane)
        squares = ((tilt / _TILT_RAD) ** 2 + (gap / _GAP) ** 2) / slack**2
        return 1 / (1 + (squares / 3) ** 2)

    def set_down(self, poses: Rigid, plane: Plane, rest: np.ndarray | None = None) -> Rigid:
        """Tipped into their nearest rests, and slid along their lines of sight onto the plane."""
        rest = self.nearest(poses, plane)[0] if rest is None else rest
        ups = (poses.rotation @ self.ups[rest, :, None])[..., 0]
        axes = np.cross(ups, plane.up) + 1e-9
        sines = np.linalg.norm(axes, axis=-1, keepdims=True)
        tips = Rigid.from_rotvec_rad(axes / sines * np.arctan2(sines, ups @ plane.up[:, None]))
        ratios = (plane.level + self.heights[rest]) / np.minimum(
            poses.translation @ plane.up, -1e-3
        )
        ratios = np.where((ratios > 0.6) & (ratios < 1.6), ratios, 1)
        return Rigid(tips.rotation @ poses.rotation, poses.translation * ratios[..., None])


class Standing(NamedTuple):
    """An instance that may show where the plane is."""

    rests: Rests
    camera_from_unit: Rigid
    radius: float


def common_plane(instances: Sequence[Standing]) -> Plane | None:
    """The plane that two or more rest on, if those are over half. It is in the radii's unit."""

    def supports(plane: Plane, slack: float) -> np.ndarray:
        """Each instance's (likeness, chance, up, foot) in its nearest rest."""
        rows = []
        for rests, pose, radius in instances:
            own = plane.scaled(1 / radius)
            rest = rests.nearest(pose, own)[0]
            up = pose.rotation @ rests.ups[rest]
            foot = radius * (pose.translation - rests.heights[rest] * up)
            rows.append([rests.likeness(pose, own, slack), rests.chances[rest], *up, *foot])
        return np.array(rows)

    best, most = None, 0.0
    for rests, pose, radius in instances[:4] if len(instances) > 1 else []:
        for up, height in zip(rests.ups[:8] @ pose.rotation.T, rests.heights, strict=False):
            if (level := radius * (pose.translation @ up - height)) >= 0:
                continue  # the camera would be under it
            plane = Plane(up, level)
            for slack in (1.4, 1.0):
                rows = supports(plane, slack)
                plane = _fitted(rows[:, 0] ** 2, rows[:, 2:5], rows[:, 5:], radius)
            likeness, chances = supports(plane, 0.9)[:, :2].T
            merit = likeness @ (1 + 0.1 * np.log(chances))
            if merit > most and np.count_nonzero(likeness > 0.9) > len(instances) / 2:
                best, most = plane, merit
    return best


def _fitted(weights: np.ndarray, ups: np.ndarray, feet: np.ndarray, radius: float) -> Plane:
    """Through the `feet`, and across the `ups`, each by how exactly it is known."""
    weights = (weights + 1e-9) / (weights + 1e-9).sum()
    middle = weights @ feet
    spread = (feet - middle) * (_TILT_RAD / 2 / (_GAP * radius))
    up = np.linalg.solve(np.eye(3) + spread.T * weights @ spread, weights @ ups)
    up /= np.linalg.norm(up)
    return Plane(up, float(up @ middle))
