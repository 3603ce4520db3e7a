"""The errors by which the BOP benchmark judges a pose (Hodan et al., 2020)."""

from typing import NamedTuple

import numpy as np

from ..core import Lens, Rigid

RIGHT_WITHIN = 0.2  # of the projected diameter: a pose with a smaller MSPD is right
_THRESHOLDS = np.arange(1, 11)
_BOP_WIDTH = 640  # pixels, for which MSPD's thresholds are given


class PoseErrors(NamedTuple):
    """The most that a point is off, under the symmetry that makes it least."""

    mssd: np.ndarray  # in space, as a share of the diameter
    mspd: np.ndarray  # in the image, in pixels of a frame 640 wide
    mspd_share: np.ndarray  # the same, as a share of the diameter at the true distance

    @property
    def right(self) -> np.ndarray:
        return self.mspd_share < RIGHT_WITHIN

    @property
    def recalls(self) -> np.ndarray:
        """(2, ...): the shares of BOP's ten thresholds that MSSD and MSPD pass."""
        return passed_thresholds(self).mean(axis=-1)


def passed_thresholds(errors: PoseErrors) -> np.ndarray:
    """(2, ..., 10) bool, for MSSD and for MSPD."""
    return np.stack(
        [errors.mssd[..., None] < 0.05 * _THRESHOLDS, errors.mspd[..., None] < 5 * _THRESHOLDS]
    )


def pose_errors(
    points: np.ndarray,
    diameter: float,
    symmetries: Rigid,
    lens: Lens,
    estimate: Rigid,
    truth: Rigid,
) -> PoseErrors:
    """Of one estimate or a batch, over a model's `points`. `symmetries` include the identity."""
    placed = estimate[..., None] @ points
    seen, in_space, in_image = lens.project(placed), np.inf, np.inf
    for equivalent in truth @ symmetries:
        true = equivalent @ points
        in_space = np.minimum(in_space, ((placed - true) ** 2).sum(axis=-1).max(axis=-1))
        in_image = np.minimum(
            in_image, ((seen - lens.project(true)) ** 2).sum(axis=-1).max(axis=-1)
        )
    pixels = np.sqrt(in_image)
    depth = (truth @ ((points.min(axis=0) + points.max(axis=0)) / 2))[2]
    return PoseErrors(
        np.sqrt(in_space) / diameter,
        pixels * _BOP_WIDTH / lens.width,
        pixels * depth / (diameter * lens.fx),
    )


def add_error(points: np.ndarray, estimate: Rigid, truth: Rigid) -> float:
    """ADD: the mean distance between each point's two places."""
    return float(np.linalg.norm(estimate @ points - truth @ points, axis=1).mean())


def add_s_error(points: np.ndarray, estimate: Rigid, truth: Rigid) -> float:
    """ADD-S: the mean distance from each true place to the nearest estimated one."""
    from scipy.spatial import KDTree

    return float(np.mean(KDTree(estimate @ points).query(truth @ points)[0]))
