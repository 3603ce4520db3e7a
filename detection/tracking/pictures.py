"""What a track reads of one frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...alignment.aspects import Aspects, nearest_aspect
from ...alignment.crops import Crop, crop_frame
from ...core import Lens, Rigid
from .occlusion import Occluder

_WIDEST_SEARCH = 700  # pixels: a larger frame is shrunk before all of it is searched


class Picture(NamedTuple):
    srgb: np.ndarray
    depth: np.ndarray | None
    lens: Lens
    occluders: Sequence[Occluder] = ()

    def around(self, aspects: Aspects, pose: Rigid, margin: float, most_radius: float) -> Crop:
        """The part within `margin` radii of the outline at a camera-from-unit pose, shrunk until
        the object's radius is under `most_radius` pixels. An infinite margin takes all of it."""
        lens, view = self.lens.pinhole, nearest_aspect(aspects.nearest, pose.as_matrix())
        points = np.maximum(pose @ aspects.edges[view, :3, :48].T, (-np.inf, -np.inf, 0.1))
        pixels, side = lens.project(points), max(lens.shape)
        radius = min(lens.fx / pose.translation[2], side / 2)
        box = np.concatenate([pixels.min(0) - margin * radius, pixels.max(0) + margin * radius])
        excess = max(radius / most_radius, side / _WIDEST_SEARCH if margin == np.inf else 0)
        return crop_frame(self.srgb, self.depth, self.lens, box, int(excess) + 1)
