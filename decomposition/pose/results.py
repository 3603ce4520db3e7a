"""What pose estimation answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...alignment.results import Box, pose_keys
from ...core import Lens, Rigid


@dataclass(frozen=True, eq=False)
class Pose:
    """A pose that fits an image."""

    object: str
    rotation: np.ndarray  # (3, 3) camera from object
    translation: np.ndarray | None  # (3,) in the model's unit; needs intrinsics and a known size
    azimuth_deg: float | None  # on a ring
    confidence: float  # 0 to 1: how well the object fits, times this pose's share among rivals
    lens: Lens  # the given intrinsics, or else a camera like the training one, aimed at the object
    center: np.ndarray  # (3,) the middle of the object, in the frame of that camera
    radius: float  # of its bounding sphere, in the unit of `center`; 1 where no model says
    unit: str | None  # "m", or None for the model file's own numbers
    box_xywh: Box | None  # of the whole object with a model, else of the mask
    visible_fraction: float | None  # needs a model

    @property
    def camera_from_object(self) -> Rigid:
        """Its translation is NaN where that is unknown."""
        return Rigid(
            self.rotation, np.full(3, np.nan) if self.translation is None else self.translation
        )

    def as_dict(self) -> dict[str, Any]:
        keys = pose_keys(self)
        return {**keys, "azimuth_deg": self.azimuth_deg}


@dataclass(frozen=True, eq=False)
class Estimate(Pose):
    """The pose that fits an image best, and others that fit it about as well."""

    image: str
    alternatives: tuple[Pose, ...]
    nearest: int  # the row of the eigenspace's `coordinates` nearest the image's own

    def as_dict(self) -> dict[str, Any]:
        alternatives = [pose.as_dict() for pose in self.alternatives]
        return {"image": self.image, **super().as_dict(), "alternatives": alternatives}


@dataclass(frozen=True)
class Failure:
    """An image of a batch that gave no pose."""

    image: str
    error: str

    def as_dict(self) -> dict[str, Any]:
        return {"image": self.image, "error": self.error}
