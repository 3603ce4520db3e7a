"""The last steps of a nearly right pose, against renders of it, and how well it then fits."""

from typing import NamedTuple

import numpy as np

from ..core import Lens, Rigid, linear_from_srgb
from ..core.compiling import f32, fast
from .aspects import AspectRenderer
from .crops import crop_frame
from .least_squares import solve_weighted
from .patches import Patches, fit_patches, patch_jacobian, patch_picture
from .steps import move

_SAMPLES = 4
_MARGIN = 0.04  # of the silhouette's size, and a patch more
_PRIOR = 8 * np.array([0.05, 0.05, 0.05, 0.1, 0.1, 0.02]) ** -2.0  # eight patches count as one
_OUTLIER = 1.5  # standard deviations
_SLACK = 0.3  # pixels of error that are forgiven at first


class Closeup(NamedTuple):
    """The part of a photograph round one pose."""

    picture: np.ndarray
    lens: Lens

    @staticmethod
    def factor(lens: Lens, points: np.ndarray, most: int) -> int:
        """By how much to shrink the frame, for `points` to span at `most` so many pixels."""
        return int(np.ptp(_corners(lens, points), axis=0).max() // most) + 1

    @classmethod
    def of(cls, srgb: np.ndarray, lens: Lens, points: np.ndarray, factor: int) -> "Closeup":
        """Round `points` in the camera's frame, and `factor` times smaller."""
        first, last = _corners(lens, points)
        margin = 8 * factor + _MARGIN * (last - first).max()
        box = np.concatenate([first - margin, last + margin])
        srgb, lens, _ = crop_frame(srgb, None, lens, box, factor)
        return cls(patch_picture(linear_from_srgb(np.moveaxis(srgb, 2, 0))), lens)

    def align(
        self, renderer: AspectRenderer, camera_from_unit: Rigid, steps: int
    ) -> tuple[Rigid, Patches]:
        """The pose after some steps of a pixel or less, and what is left of its patches' shifts."""
        pose = camera_from_unit
        while True:
            placed = renderer.camera_from_object(pose).as_matrix()
            patches = fit_patches(renderer.engine.layers(self.lens, placed, _SAMPLES), self.picture)
            jacobian, matrix = patch_jacobian(patches, self.lens, pose), pose.as_matrix()
            left = _step(jacobian, patches.shifts.ravel(), patches.variances.ravel(), matrix)
            pose, steps = Rigid.from_matrix(matrix), steps - 1
            if steps <= 0:
                return pose, patches._replace(shifts=left.reshape(2, -1))


def _corners(lens: Lens, points: np.ndarray) -> np.ndarray:
    pixels = lens.pinhole.project(points)
    return np.clip([pixels.min(axis=0), pixels.max(axis=0)], 0, lens.shape[::-1])


def agreement(patches: Patches) -> float:
    """The root of the log likelihood ratio that half the patches show the model, and not clutter,
    whose shifts are a pixel or so. A hidden or blank patch costs little."""
    shifts, sure, chance = patches.shifts, patches.variances, patches.variances + 1
    ratios = np.sqrt(chance / sure) * np.exp(-(shifts**2) / 2 * (1 / sure - 1 / chance))
    return float(np.sqrt(max(np.log((1 + ratios) / 2).sum(), 0)))


@fast
def _step(
    jacobian: np.ndarray, shifts: np.ndarray, variances: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    step, left, weights = np.zeros(6), shifts.copy(), np.empty_like(shifts)
    for iteration in range(6):
        slack = f32((_SLACK * 0.5**iteration) ** 2)
        for i in range(len(left)):
            weights[i] = f32(1) / (variances[i] + (left[i] / f32(_OUTLIER)) ** 2 + slack)
        solve_weighted(jacobian, shifts, weights, _PRIOR.copy(), step)
        for i in range(len(left)):
            left[i] = shifts[i]
            for k in range(6):
                left[i] -= f32(step[k]) * jacobian[k, i]
    move(matrix, step)
    return left
