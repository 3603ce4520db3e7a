"""A camera as users give it, checked against the size of an image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .calibration_files import matrix_from_intrinsics, read_camera_file
from .errors import EigenposeError
from .image_files import UPRIGHT, upright_axes
from .lens import Lens

# The most that a principal point may be off centre, as shares of the frame: along either axis, and
# the same way along both, as for another resolution. YCB-Video's second camera is 8.4 % off along
# one, and intrinsics for 16:9 on a frame of 4:3 are 12.5 % off. A render is true to any intrinsics,
# so only a gross slip is refused there.
_OFF_CENTRE_IN_PHOTOGRAPH, _OFF_CENTRE_IN_RENDER = (0.11, 0.06), (0.15, 0.15)
_MOST_SKEW = 2e-3  # of the focal length: half a pixel at the edge of a VGA frame


@dataclass(frozen=True)
class Calibration:
    """A camera that has not met an image yet. Read it once, and ask it for each image's `lens`."""

    given: Lens  # whose size means something only if `sized`
    sized: bool
    cropped: bool = False  # whether the principal point may be anywhere
    name: str = "The camera"

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height that it was calibrated at, if it says."""
        return (self.given.width, self.given.height) if self.sized else None

    def lens(
        self, width: int, height: int, image: str = "the image", orientation: int | None = None
    ) -> Lens:
        """The lens of an upright photograph, whose file had that EXIF `orientation`; or, with
        none, of an image that is yet to be rendered.

        A calibration describes the upright image. One that names a size is rescaled to an image
        of the same shape, and is turned with the image if it has the shape that the file stores.
        """
        limits = _OFF_CENTRE_IN_RENDER if orientation is None else _OFF_CENTRE_IN_PHOTOGRAPH
        orientation = orientation or UPRIGHT
        sideways = upright_axes(orientation)[0, 0] == 0
        if self.sized:
            for lens in [self.given, *([_turned(self.given, orientation)] if sideways else [])]:
                if lens.shape == (height, width):
                    return lens
                # Either side of a resized image may have been rounded to a whole pixel.
                if abs(width * lens.height - height * lens.width) < max(*lens.shape, width, height):
                    return lens.resized(width, height)
            raise EigenposeError(
                f"{self.name} is for images of {self.given.width}x{self.given.height}, and {image} "
                f"is {width}x{height}, which is another shape. Calibrate at that shape or, if the "
                "image was cropped, give its own --intrinsics with --cropped."
            )
        lens = replace(self.given, width=width, height=height)
        if self.cropped or _centred(lens, *limits):
            return lens
        if sideways and _centred(stored := replace(lens, width=height, height=width), *limits):
            up = _turned(stored, orientation)
            cause = (
                "They seem to be for the image as it is stored, but must be for it as its EXIF tag "
                f"turns it upright: {up.fx:g},{up.fy:g},{up.cx:g},{up.cy:g}"
            )
        else:
            cause = (
                f"They seem to be for another resolution, about {2 * lens.cx + 1:.0f}x"
                f"{2 * lens.cy + 1:.0f}: scale all four to this one"
            )
        raise EigenposeError(
            f"The intrinsics put the principal point at ({lens.cx:g}, {lens.cy:g}), far from the "
            f"centre of {image}, which is {width}x{height}. {cause}. If the image is a crop and "
            "they are right, pass --cropped."
        )


CameraSource = Calibration | Lens | str | Path | np.ndarray | Sequence[Any]


def load_calibration(camera: CameraSource, cropped: bool = False) -> Calibration:
    """From a calibration file's path, a `Lens`, the matrix K, or fx, fy, cx and cy."""
    if isinstance(camera, Calibration):
        return replace(camera, cropped=True) if cropped else camera
    if isinstance(camera, Lens):
        return Calibration(camera, True, cropped)
    if isinstance(camera, Path) or (isinstance(camera, str) and not _listed(camera)):
        (K, distortion, size), name = read_camera_file(Path(camera)), str(camera)
        lens = Lens.from_K(*(size or (1, 1)), _checked(K, f"The camera matrix in {name}"))
        return Calibration(replace(lens, distortion=distortion), size is not None, cropped, name)
    return Calibration(Lens.from_K(1, 1, parse_intrinsics(camera)), False, cropped)


def lens_for(
    camera: CameraSource, width: int, height: int, cropped: bool = False, photograph: bool = False
) -> Lens:
    """The checked lens of a render of that size or, checked more strictly, of a `photograph`."""
    orientation = UPRIGHT if photograph else None
    return load_calibration(camera, cropped).lens(width, height, orientation=orientation)


def parse_intrinsics(given: Any) -> np.ndarray:
    """The checked matrix K, from itself or from fx, fy, cx and cy as numbers or as text."""
    try:
        values = np.array(_listed(given) if isinstance(given, str) else given, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape not in ((4,), (9,), (3, 3)):
        shown = f"shape {values.shape}" if values.ndim > 1 else repr(given)
        raise EigenposeError(f"intrinsics takes FX,FY,CX,CY or a 3 x 3 matrix K, not {shown}.")
    K = matrix_from_intrinsics(*values) if len(values) == 4 else values.reshape(3, 3)
    return _checked(K, "The matrix of intrinsics")


def _listed(text: str) -> list[str]:
    """The numbers in a text that holds nothing else."""
    parts = re.findall(r"[^\s,;()\[\]]+", text)
    return parts if all(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", p) for p in parts) else []


def _checked(K: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
        raise EigenposeError(f"{name} needs finite numbers and positive focal lengths.")
    if K[2, :2].any() and not K[:2, 2].any():
        raise EigenposeError(
            f"{name} is transposed, as MATLAB and Open3D store it; cx and cy belong in its last "
            "column."
        )
    if not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1]) or abs(K[0, 1]) > _MOST_SKEW * K[0, 0]:
        raise EigenposeError(
            f"{name} must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], not {K.tolist()}."
        )
    return K


def _centred(lens: Lens, either: float, both: float) -> bool:
    size = np.array([lens.width, lens.height])
    off = np.array([lens.cx, lens.cy]) - (size - 1) / 2
    off = np.sign(off) * np.maximum(np.abs(off) - 0.5, 0) / size  # half the size counts as centred
    return bool(np.abs(off).max() <= either and off.min() <= both and off.max() >= -both)


def _turned(lens: Lens, orientation: int) -> Lens:
    """The lens of the upright image, from that of the stored one."""
    axes, stored = upright_axes(orientation), np.array([lens.width, lens.height])
    size, (fx, fy) = abs(axes) @ stored, (abs(axes) @ (lens.fx, lens.fy)).tolist()
    cx, cy = (axes @ ((lens.cx, lens.cy) - (stored - 1) / 2) + (size - 1) / 2).tolist()
    terms = np.pad(lens.distortion, (0, 12 - len(lens.distortion)))
    for vector in ([3, 2], [8, 10], [9, 11]):  # (p2, p1), (s1, s3) and (s2, s4) turn with x and y
        terms[vector] = axes @ terms[vector]
    return Lens(int(size[0]), int(size[1]), fx, fy, cx, cy, lens.orthographic, tuple(terms))
