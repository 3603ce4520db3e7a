"""A photograph, or a part of one, at the size and exposure at which it is searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..alignment.crops import crop_frame
from ..alignment.evidence import Evidence, gather_evidence
from ..alignment.palette import Palette
from ..core import Capture, Lens
from .ground import find_ground
from .resting import Plane

WORKING_PIXELS = 400_000
_WHITE, _MOST_GAIN = 200, 3.0  # a darker photograph is brightened until a hundredth is this light


@dataclass(frozen=True, eq=False)
class Photo:
    lens: Lens  # without distortion
    palette: Palette
    evidence: Evidence
    depth_noise: float  # at a distance of 1; it grows with the square
    plane: Plane | None  # that most of the depth lies on

    @classmethod
    def of(cls, capture: Capture, lens: Lens, box: np.ndarray, factor: int) -> "Photo":
        """The `box` (left, top, right, bottom) of the undistorted frame, `factor` times smaller."""
        srgb, lens, depth = crop_frame(capture.srgb, capture.depth, lens, box, factor)
        white = np.quantile(srgb[::8, ::8].max(axis=2), 0.99)
        gain = float(np.clip(_WHITE / max(white, 1), 1, _MOST_GAIN))
        if gain > 1:
            srgb = np.minimum(np.arange(256) * gain + 0.5, 255).astype(np.uint8).take(srgb)
        heights, noise, plane = (None, 0.0, None) if depth is None else find_ground(depth, lens)
        palette = Palette.of(srgb, 1 if depth is None else 3)
        evidence = gather_evidence(srgb, lens, palette, depth=depth, heights=heights)
        return cls(lens, palette, evidence, noise, plane)

    @property
    def has_depth(self) -> bool:
        return bool(len(self.evidence.depth))

    @cached_property
    def label_counts(self) -> np.ndarray:
        return np.bincount(self.evidence.labels()[::2, ::2].ravel(), minlength=len(self.palette))

    def at(self, values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """One of the evidence's arrays at the pixels (..., 2), or at the nearest in the frame."""
        x, y = np.moveaxis(
            np.clip(pixels + 0.5, 0, np.subtract(self.lens.shape[::-1], 1)).astype(int), -1, 0
        )
        return self.evidence.image(values)[y, x]
