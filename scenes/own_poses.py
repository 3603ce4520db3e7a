"""Poses that the user lists, in place of a grid of views."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError, Rigid
from ..core.limits import MAX_IMAGES, check_limit
from .pose_table import read_pose_table
from .rotations import nearest_rotations

_SHAPES = (4, 4), (3, 4), (3, 3)


@dataclass(frozen=True, eq=False)
class OwnPoses:
    camera_from_object: Rigid  # (n_views,); translations are all NaN if the camera sets them
    intrinsics: tuple[float, ...] | None = None  # where a CSV has them

    def __len__(self) -> int:
        return len(self.camera_from_object)

    @property
    def placed(self) -> bool:
        """Whether the translations are given."""
        return bool(np.isfinite(self.camera_from_object.translation).all())

    @cached_property
    def digest(self) -> str:
        numbers = np.nan_to_num(self.camera_from_object.as_matrix(), nan=np.inf)
        return hashlib.sha256((numbers.round(9) + 0.0).tobytes()).hexdigest()

    def between(self, size: int, center: np.ndarray) -> "OwnPoses":
        """Up to `size` poses, each half way from one of these to the most alike of the others."""
        poses = self.camera_from_object
        chosen = np.linspace(0, len(poses) - 1, min(size, len(poses))).astype(int)
        rotations, nearest = poses.rotation.reshape(-1, 9), []
        for index in chosen:
            likeness = rotations @ rotations[index]
            likeness[index] = -np.inf
            nearest.append(likeness.argmax())
        start, end = poses[chosen], poses[np.array(nearest)]
        turn = Rigid.from_rotation(end.rotation @ start.rotation.swapaxes(-1, -2)).as_rotvec_rad()
        rotation = Rigid.from_rotvec_rad(turn / 2).rotation @ start.rotation
        middle = (start @ center + end @ center) / 2
        return OwnPoses(Rigid(rotation, middle - rotation @ center))


def load_poses(source: Any, up: str = "z") -> OwnPoses:
    """From a CSV as `import` reads it, a .npy file, a `Rigid`, or an array.

    An array holds camera-from-object matrices (n, 4, 4) or (n, 3, 4), or rotations (n, 3, 3).
    """
    if isinstance(source, OwnPoses):
        return source
    if not isinstance(source, str | os.PathLike):
        return OwnPoses(checked_poses(source, "poses"))
    if not (path := Path(source)).is_file():
        raise EigenposeError(f"{path} does not exist; name a CSV or .npy file of poses.")
    if path.suffix.lower() != ".npy":
        table = read_pose_table(path, up, files=False)
        return OwnPoses(Rigid.from_matrix(table.camera_from_object), table.intrinsics)
    try:
        values = np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise EigenposeError(f"{path} is not an array of numbers; use numpy.save.") from None
    return OwnPoses(checked_poses(values, str(path)))


def checked_poses(values: Any, name: str) -> Rigid:
    """From a `Rigid` or an array. Bare rotations get translations of NaN."""
    try:
        values = np.asarray(values.as_matrix() if isinstance(values, Rigid) else values, float)
    except (TypeError, ValueError):
        raise EigenposeError(f"{name} must be a file, or an array of numbers.") from None
    values = values[None] if values.shape in _SHAPES else values
    if values.shape[1:] not in _SHAPES or not len(values):
        raise EigenposeError(
            f"{name} must have shape (n, 4, 4), (n, 3, 4) or (n, 3, 3), not {values.shape}."
        )
    check_limit(f"views in {name}", len(values), MAX_IMAGES)
    if values.shape[1] == 4 and not np.allclose(values[:, 3], (0, 0, 0, 1)):
        raise EigenposeError(
            f"The last row of each of {name} must be 0, 0, 0, 1; transposed matrices have the "
            "translation there."
        )
    rotation = values[:, :3, :3]
    translation = values[:, :3, 3] if values.shape[2] == 4 else np.full(3, np.nan)
    whole = np.isfinite(translation).all() or np.isnan(translation).all()
    if not (whole and np.isfinite(rotation).all()):
        raise EigenposeError(f"Some of {name} have NaN or infinite values; mend or remove them.")
    nearest, wrong = nearest_rotations(rotation)
    if wrong.any():
        raise EigenposeError(
            f"Number {wrong.argmax()} of {name} scales or mirrors the object; give rigid poses."
        )
    exact = np.abs(nearest - rotation).max(axis=(1, 2), keepdims=True) < 1e-12
    return Rigid(np.where(exact, rotation, nearest), translation)
