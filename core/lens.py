"""The camera's projection: the one home of pinhole and distortion arithmetic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .errors import EigenposeError

_COEFFICIENTS = 12  # k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4
_NEWTON_STEPS = 30
_WIDEST_SLOPE = 12.0  # 85 degrees off the axis, past which no pinhole model is used


@dataclass(frozen=True)
class Lens:
    """A projection in OpenCV's axes, with pixel centres at whole numbers.

    A point lands at `K @ (x, y, z)` divided by z or, if orthographic, at `K @ (x, y, 1)`.
    `distortion` is OpenCV's (k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4), or the first few of
    them. It acts after the division, and is kept without trailing zeros.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    orthographic: bool = False
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        values = [float(value) for value in self.distortion]
        while values and values[-1] == 0:
            values.pop()
        if len(values) > _COEFFICIENTS:
            raise EigenposeError(
                "The distortion describes a tilted sensor, which eigenpose does not model; "
                "calibrate without CALIB_TILTED_MODEL."
            )
        object.__setattr__(self, "distortion", tuple(values))

    @classmethod
    def from_K(
        cls, width: int, height: int, K: Any, orthographic: bool = False, distortion: Any = ()
    ) -> Self:
        (fx, _, cx), (_, fy, cy), _ = np.reshape(K, (3, 3)).tolist()
        return cls(width, height, fx, fy, cx, cy, orthographic, tuple(distortion))

    @classmethod
    def centered(cls, width: int, height: int, focal: float, orthographic: bool = False) -> Self:
        """Square pixels, and the axis through the middle of the frame."""
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, orthographic)

    @property
    def K(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width, as of an image array."""
        return self.height, self.width

    @property
    def pinhole(self) -> "Lens":
        """The same lens without its distortion."""
        return replace(self, distortion=())

    def pixels(self) -> np.ndarray:
        """The position (y, x, 2) of every pixel's centre, as x then y."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1, dtype=float)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel positions (..., 2) of points (..., 3) in the camera's frame."""
        plane = points[..., :2] if self.orthographic else points[..., :2] / points[..., 2:]
        if self.distortion:
            # Past the fold, the polynomial would bring points from outside back into the frame.
            beyond = np.maximum(np.linalg.norm(plane, axis=-1, keepdims=True) / self._fold, 1)
            plane = self._distorted(plane / beyond) * beyond
        return plane * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: Any = None) -> np.ndarray:
        """The point (..., 3) at z = 1 that each of `pixels` (..., 2) sees; by default, of all."""
        pixels = self.pixels() if pixels is None else np.asarray(pixels, float)
        plane = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        if self.distortion:
            plane = self._undistorted(plane)
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)

    def unproject(self, pixels: Any, depth: Any) -> np.ndarray:
        """The points (..., 3) at `depth` along z that land on `pixels`, or on all if None."""
        rays, depth = self.rays(pixels), np.asarray(depth)[..., None]
        return rays * (np.where([True, True, False], 1, depth) if self.orthographic else depth)

    def resized(self, width: int, height: int) -> "Lens":
        """For the whole image, resampled to another size."""
        across, down = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        fx, fy = self.fx * across, self.fy * down
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def cropped(self, left: float, top: float, width: int, height: int) -> "Lens":
        """For the window whose first pixel is (left, top). It may reach outside the frame."""
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def zoomed(self, factor: float, center: Any) -> "Lens":
        """With focal lengths `factor` times as long, and the axis through the pixel `center`."""
        cx, cy = map(float, center)
        return replace(self, fx=self.fx * factor, fy=self.fy * factor, cx=cx, cy=cy)

    def _radial(self, squared: np.ndarray) -> np.ndarray:
        k1, k2, _, _, k3, k4, k5, k6 = self._padded[:8]
        above = 1 + squared * (k1 + squared * (k2 + squared * k3))
        return above / (1 + squared * (k4 + squared * (k5 + squared * k6)))

    @property
    def _padded(self) -> tuple[float, ...]:
        return self.distortion + (0.0,) * (_COEFFICIENTS - len(self.distortion))

    @cached_property
    def _fold(self) -> float:
        """The distance from the axis, at z = 1, up to which the distorted distance still grows."""
        radii = np.linspace(0, _WIDEST_SLOPE, 4096)
        shrinks = np.diff(radii * self._radial(radii**2), append=-np.inf) <= 0
        return float(radii[max(int(shrinks.argmax()), 1)])

    def _distorted(self, plane: np.ndarray) -> np.ndarray:
        (_, _, p1, p2, *_, s1, s2, s3, s4), x, y = self._padded, plane[..., 0], plane[..., 1]
        squared = x * x + y * y
        common = self._radial(squared) + 2 * (p1 * y + p2 * x)
        across = x * common + squared * (p2 + s1 + s2 * squared)
        return np.stack([across, y * common + squared * (p1 + s3 + s4 * squared)], axis=-1)

    def _undistorted(self, wanted: np.ndarray) -> np.ndarray:
        """By Newton's method. Where nothing lands on a place, the nearest ray within the fold."""
        flat, step = wanted.reshape(-1, 2), 1e-7
        plane, unsettled = flat.copy(), np.arange(len(flat))
        for _ in range(_NEWTON_STEPS):
            guess = plane[unsettled]
            reach = np.hypot(*guess.T)[:, None] / (0.999 * self._fold)
            plane[unsettled] = guess = guess / np.maximum(reach, 1)
            landed = self._distorted(guess)
            left = np.abs(flat[unsettled] - landed).max(axis=1, initial=0) > 1e-11
            if not left.any():
                break
            unsettled, guess, landed = unsettled[left], guess[left], landed[left]
            (a, c), (b, d) = (
                (self._distorted(guess + h) - landed).T / step for h in step * np.eye(2)
            )
            x, y = (flat[unsettled] - landed).T / (a * d - b * c)
            plane[unsettled] = guess + np.stack([d * x - b * y, a * y - c * x], axis=1)
        reach = np.hypot(*plane.T)[:, None] / self._fold
        return (plane / np.maximum(reach, 1)).reshape(wanted.shape)
