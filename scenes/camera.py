"""The camera: how it frames a bounding sphere."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import EigenposeError, Lens, Rigid, lens_for
from ..core.calibration import parse_intrinsics
from ..core.limits import MAX_IMAGE_SIDE, check_limit

NEAREST_RADII = 1.05
_FARTHEST_RADII = 10_000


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
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients
    cropped: bool = False  # whether the principal point may be far off centre

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1:
            raise EigenposeError(f"The size must be at least 1, not {self.width}x{self.height}.")
        check_limit("pixels a side", max(self.width, self.height), MAX_IMAGE_SIDE)
        if not NEAREST_RADII <= self.distance <= self._farthest <= _FARTHEST_RADII:
            shown = f"{self.distance}:{self.max_distance}" if self.max_distance else self.distance
            raise EigenposeError(
                "distance is in radii of the model's bounding sphere, from 1.05 to 10000 with the "
                f"nearer end of a range first, not {shown}. A length needs its unit, as in 0.5m."
            )
        if not 0 <= self.offset[0] <= self.offset[1] <= 1:
            raise EigenposeError(f"offset is a rising range within 0 to 1, not {self.offset}.")
        if self.intrinsics is not None:
            parse_intrinsics(self.intrinsics)
        if self.distortion and (self.intrinsics is None or self.orthographic):
            raise EigenposeError("Distortion needs intrinsics, and cannot be orthographic.")

    def with_lens(self, lens: Lens) -> "Camera":
        """With the size, intrinsics and distortion of a lens that has been checked."""
        return replace(
            self,
            width=lens.width,
            height=lens.height,
            intrinsics=(lens.fx, lens.fy, lens.cx, lens.cy),
            distortion=lens.distortion,
            orthographic=self.orthographic or lens.orthographic,
            cropped=True,
        )

    @property
    def _farthest(self) -> float:
        return self.distance if self.max_distance is None else self.max_distance

    @property
    def wanders(self) -> bool:
        """Whether the object's distance or its place in the frame changes from view to view."""
        return self._farthest > self.distance or self.offset[1] > 0

    def lens(self, radius: float) -> Lens:
        """The user's intrinsics, or those that just hold a sphere of `radius` at its nearest."""
        if self.intrinsics is not None:
            lens = lens_for(self.intrinsics, self.width, self.height, self.cropped)
            return replace(lens, orthographic=self.orthographic, distortion=self.distortion)
        half = min(self.width, self.height) / 2
        focal = half / radius if self.orthographic else half * (self.distance**2 - 1) ** 0.5
        return Lens.centered(self.width, self.height, focal, self.orthographic)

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
        return Rigid(rotations, position - rotations @ center).as_matrix()


def framing_distance(centers: np.ndarray) -> float:
    """The `Camera.distance` whose framing holds unit spheres at all of `centers` (n, 3)."""
    reach = np.maximum(np.linalg.norm(centers, axis=1), 1)
    off_axis = np.arctan2(np.abs(centers[:, :2]).max(axis=1), centers[:, 2])
    half_angle = min((off_axis + np.arcsin(1 / reach)).max(), np.pi / 2)
    return float(np.clip(1 / np.sin(half_angle), NEAREST_RADII, _FARTHEST_RADII).round(9))


def check_in_view(lens: Lens, centers: np.ndarray, radius: float) -> None:
    """Refuse views of a sphere at `centers` (n, 3), in the camera's frame, if all are empty."""
    if (centers[:, 2] < -radius).all():
        raise EigenposeError(
            "The object is behind the camera in every view. Poses take the object's frame to the "
            "camera's, in which z points forward; invert them, or turn them from OpenGL's axes."
        )
    ahead = centers[centers[:, 2] > radius]
    if len(ahead) < (centers[:, 2] >= -radius).sum():  # the sphere reaches the camera's plane
        return
    size, middle = np.array([lens.width, lens.height]), lens.pinhole.project(ahead)
    reach = np.abs(lens.pinhole.project(ahead + np.array([radius, radius, 0])) - middle)
    if reach.max() < 0.25:
        raise EigenposeError(
            f"The object, of radius {radius:.4g}, is {ahead[:, 2].min():.4g} or more away and "
            "under a pixel across in every view. Distances must be in the model's unit, which "
            "--unit turns to metres, and focal lengths in pixels."
        )
    if (np.abs(middle - (size - 1) / 2) > size / 2 + reach).any(axis=1).all():
        raise EigenposeError(
            f"The object is outside the {lens.width}x{lens.height} frame in every view; check "
            "--size against the intrinsics, or place the object with --poses."
        )
