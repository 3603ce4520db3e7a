"""The camera: how it frames a bounding sphere."""

from dataclasses import dataclass

import numpy as np

from ..core import EigenposeError, Lens
from ..core.limits import MAX_IMAGE_SIDE, check_limit


@dataclass(frozen=True)
class Camera:
    """Where the camera stands and what it sees, in terms that fit a model of any size."""

    width: int = 128
    height: int = 128
    distance: float = 8.0  # the depth of the bounding sphere's centre, in its radii
    max_distance: float | None = None  # if given, each view draws a distance up to this
    offset: tuple[float, float] = (0.0, 0.0)  # range of each view's shift, in half frames
    orthographic: bool = False
    intrinsics: tuple[float, float, float, float] | None = None  # fx, fy, cx, cy

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1:
            raise EigenposeError(f"The size must be at least 1, not {self.width}x{self.height}.")
        check_limit("pixels a side", max(self.width, self.height), MAX_IMAGE_SIDE)
        if not 1.05 <= self.distance <= self._farthest <= 10_000:
            shown = f"{self.distance}:{self.max_distance}" if self.max_distance else self.distance
            raise EigenposeError(
                "distance is in radii of the model's bounding sphere, from 1.05 to 10000 "
                f"with the nearer end of a range first, not {shown}."
            )
        if not 0 <= self.offset[0] <= self.offset[1] <= 1:
            raise EigenposeError(f"offset is a rising range within 0 to 1, not {self.offset}.")
        if self.intrinsics is not None and not (
            np.isfinite(self.intrinsics).all() and min(self.intrinsics[:2]) > 0
        ):
            raise EigenposeError(f"intrinsics need positive focal lengths, not {self.intrinsics}.")

    @property
    def _farthest(self) -> float:
        return self.distance if self.max_distance is None else self.max_distance

    @property
    def wanders(self) -> bool:
        """Whether the object's distance or its place in the frame changes from view to view."""
        return self._farthest > self.distance or self.offset[1] > 0

    def lens(self, radius: float) -> Lens:
        """The user's intrinsics, or those that just hold a sphere of `radius` at its nearest."""
        half = min(self.width, self.height) / 2
        focal = half / radius if self.orthographic else half * (self.distance**2 - 1) ** 0.5
        framed = focal, focal, (self.width - 1) / 2, (self.height - 1) / 2
        fx, fy, cx, cy = self.intrinsics or framed
        return Lens(self.width, self.height, fx, fy, cx, cy, self.orthographic)

    def poses(
        self, rotations: np.ndarray, center: np.ndarray, radius: float, seed: int = 0
    ) -> np.ndarray:
        """Camera-from-object matrices (n_views, 4, 4) that look at a bounding sphere."""
        draws = np.random.default_rng([seed, 2]).random((len(rotations), 3))
        distance = radius * (self.distance + draws[:, :1] * (self._farthest - self.distance))
        signed, (least, most) = 2 * draws[:, 1:] - 1, self.offset
        share = np.copysign(least + np.abs(signed) * (most - least), signed)
        lens = self.lens(radius)
        shift = share * (self.width / 2 / lens.fx, self.height / 2 / lens.fy)
        position = np.hstack([shift if self.orthographic else shift * distance, distance])
        poses = np.tile(np.eye(4), (len(rotations), 1, 1))
        poses[:, :3, :3] = rotations
        poses[:, :3, 3] = position - rotations @ center
        return poses
