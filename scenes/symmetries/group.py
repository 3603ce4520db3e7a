"""A model's symmetries as a value, and what they mean for poses."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import EigenposeError, Rigid
from ...core.rigid import rotation_from_rotvec_rad

_FINEST_BALL_STEP_DEG = 15.0  # about 4400 rotations
_SPIRAL_RATIOS = (2**0.5, 1.533751168755204)  # Alexa, "Super-Fibonacci Spirals", CVPR 2022


def turns_about(axis: np.ndarray, count: int) -> np.ndarray:
    """Rotations (count, 3, 3) in equal steps about a unit axis, the identity first."""
    return rotation_from_rotvec_rad(2 * np.pi / count * np.arange(count)[:, None] * axis)


def even_rotations(count: int) -> np.ndarray:
    """Rotations (count, 3, 3) spread over every orientation, the identity first."""
    steps = np.arange(count) + 0.5
    radii = np.sqrt([steps / count, 1 - steps / count])
    angles = 2 * np.pi * steps / np.reshape(_SPIRAL_RATIOS, (2, 1))
    xyzw = np.concatenate([radii * np.sin(angles), radii * np.cos(angles)]).T
    rotations = Rigid.from_quaternion_xyzw(xyzw).rotation
    return rotations[0].T @ rotations


@dataclass(frozen=True, eq=False)
class Symmetries:
    """Transforms S of the object frame such that `pose @ S` looks like `pose`.

    As in BOP, each is one of `discrete`, or the identity, followed by any turn about one of
    `axes`. It is false where there are none, as in `Symmetries()`.
    """

    discrete: Rigid = field(default_factory=lambda: Rigid.identity((0,)))  # without the identity
    axes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # one, or three for a ball
    center: np.ndarray = field(default_factory=lambda: np.zeros(3))  # no symmetry moves this point

    def __bool__(self) -> bool:
        return bool(len(self.discrete) or len(self.axes))

    @property
    def _rotations(self) -> np.ndarray:
        return np.concatenate([np.eye(3)[None], self.discrete.rotation])

    def transforms(self, step_deg: float = 1.0) -> Rigid:
        """All of them, the identity first, with continuous turns at most `step_deg` apart.

        A ball's are 15 degrees apart at the finest; `nearest` has no steps.
        """
        if not step_deg > 0:
            raise EigenposeError(f"step_deg must be above 0, not {step_deg}.")
        rotations = self._rotations
        if len(self.axes) == 1:
            turns = turns_about(self.axes[0], max(1, int(np.ceil(360 / step_deg))))
            rotations = (turns @ rotations[:, None]).reshape(-1, 3, 3)
        elif len(self.axes):
            step = np.radians(max(step_deg, _FINEST_BALL_STEP_DEG))
            rotations = even_rotations(max(1, int(8 * np.pi**2 / step**3)))
        return Rigid.from_rotation(rotations, self.center)

    def nearest(self, pose: Rigid, to: Rigid) -> Rigid:
        """The equivalents of `pose` whose rotations are nearest those of `to`. Both broadcast."""
        wanted = pose.rotation.swapaxes(-1, -2) @ to.rotation
        if len(self.axes) > 1:
            return pose @ Rigid.from_rotation(wanted, self.center)
        options = self._rotations
        if len(self.axes):
            # The twist about the axis of what is left to turn.
            left = Rigid.from_rotation(wanted[..., None, :, :] @ options.swapaxes(-1, -2))
            xyzw, axis = left.as_quaternion_xyzw(), self.axes[0]
            angles = 2 * np.arctan2(xyzw[..., :3] @ axis, xyzw[..., 3])
            options = rotation_from_rotvec_rad(angles[..., None] * axis) @ options
        agreement = np.einsum("...nij,...ij->...n", options, wanted)
        options = np.broadcast_to(options, (*agreement.shape, 3, 3))
        best = agreement.argmax(axis=-1)[..., None, None, None]
        chosen = np.take_along_axis(options, best, axis=-3)[..., 0, :, :]
        return pose @ Rigid.from_rotation(chosen, self.center)

    def rotation_error_deg(
        self, estimate: Rigid | np.ndarray, truth: Rigid | np.ndarray
    ) -> np.ndarray:
        """The least angle between equivalents of two poses, or of rotations (..., 3, 3)."""
        first, second = (
            Rigid.from_rotation(each.rotation if isinstance(each, Rigid) else np.asarray(each))
            for each in (estimate, truth)
        )
        left = self.nearest(first, second).inverse() @ second
        return np.degrees(np.linalg.norm(left.as_rotvec_rad(), axis=-1))

    def moved(self, new_from_old: Rigid, scale: float = 1.0) -> "Symmetries":
        """Those of the model after `new_from_old`, with its lengths then multiplied by `scale`."""
        discrete = (new_from_old @ self.discrete @ new_from_old.inverse()).scaled(scale)
        center = scale * (new_from_old @ self.center)
        return Symmetries(discrete, self.axes @ new_from_old.rotation.T, center)

    def as_bop(self) -> dict[str, Any]:
        """The keys of a model in BOP's models_info.json; a kind that it lacks is left out."""
        offset = self.center.tolist()
        keys = {
            "symmetries_discrete": self.discrete.as_matrix().reshape(-1, 16).tolist(),
            "symmetries_continuous": [{"axis": a, "offset": offset} for a in self.axes.tolist()],
        }
        return {name: value for name, value in keys.items() if value}

    def describe(self) -> str:
        """In a few words, such as "6-fold about z, and a flip"."""
        if len(self.axes) > 1:
            return "any turn, as of a ball"
        if len(self.axes):
            return f"any turn about {_named(self.axes[0])}" + ", and a flip" * len(self.discrete)
        if not self:
            return "none"
        rotvecs, count = self.discrete.as_rotvec_rad(), len(self.discrete) + 1
        angles = np.linalg.norm(rotvecs, axis=1)
        order, axis = round(2 * np.pi / angles.min()), rotvecs[angles.argmin()] / angles.min()
        if count > 2 * order:
            solid = {12: "a tetrahedron", 24: "a cube", 60: "an icosahedron"}.get(count, "a solid")
            return f"the {count} turns of {solid}"
        return f"{order}-fold about {_named(axis)}" + ", and a flip" * (count > order)


def _named(axis: np.ndarray) -> str:
    largest = np.abs(axis).argmax()
    if abs(axis[largest]) > np.cos(np.radians(1)):
        return "xyz"[largest]
    return "({:.2f}, {:.2f}, {:.2f})".format(*(axis * np.sign(axis[largest])).round(2) + 0.0)
