"""Candidate poses in the query's own camera, and how far each can be trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Lens
from ...scenes import angle_between_deg
from ..keyviews.keys import KeyViews
from ..keyviews.sight import Sight
from ..keyviews.turning import OPTICAL_AXIS, facing
from .candidates import SAME_POSE_DEG
from .refine import cost_of

_COST_SCALE = 1.0  # a rival that costs this much more is e times less likely
_LEAST_ODDS = 0.1  # against the best, for a pose to be listed as an alternative
_EVEN_COST = -10.5  # which other objects reach as often as the right one fails to
# Unlike objects can share an outline, so a closer match than this is no further evidence.
_ANY_ROUND_THING = np.array([1e-3, 0, 0, 0])


class Fit(NamedTuple):
    object: int
    rotation: np.ndarray  # (3, 3) camera from object
    center: np.ndarray  # (3,) the object's middle in the camera's frame
    lens: Lens
    calibrated: bool  # whether the lens was given; if not, it is aimed at the object's middle
    cost: float
    quality: float  # 0 to 1: whether the image shows this object at all
    light: np.ndarray | None = None  # (3,) towards the main light, once polishing has found it


def place(
    keys: KeyViews, rotations: np.ndarray, sights: Sequence[Sight]
) -> list[list[tuple[np.ndarray, np.ndarray, Lens, bool]]]:
    """The rotation, centre, lens and `calibrated` of poses (n_queries, n, 3, 3) on the manifold."""
    anchors = keys.anchors_at(rotations.reshape(-1, 3, 3)).reshape(*rotations.shape[:2], 4)
    in_sight = facing(anchors[..., :3]).swapaxes(-1, -2) @ rotations
    placed = []
    for sight, aimed, seen, anchor in zip(sights, rotations, in_sight, anchors, strict=True):
        aside, depth, size = anchor[:, :2], anchor[:, 2], anchor[:, 3]
        if sight.lens is None:
            x, y, radius = sight.place
            focal = max(radius, 0.5) * depth / size
            middle = (x, y) + aside * (focal / depth)[:, None]
            height, width = sight.mask.shape
            lenses = [Lens(width, height, f, f, *at) for f, at in zip(focal, middle, strict=True)]
            rows = aimed, depth[:, None] * OPTICAL_AXIS, lenses
        else:
            centers = np.column_stack([aside, size / sight.span]) @ sight.sight_from_camera
            rows = sight.sight_from_camera.T @ seen, centers, [sight.lens] * len(anchor)
        placed.append([(*row, sight.lens is not None) for row in zip(*rows, strict=True)])
    return placed


def quality_of(misfits: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether misfits are those of the right object, perhaps in another light."""
    return chance(cost_of(misfits + _ANY_ROUND_THING) - _EVEN_COST)


def chance(excess: Any) -> Any:
    """The probability of something that costs `excess` more than its only rival."""
    return (1 - np.tanh(excess / _COST_SCALE / 2)) / 2


def ranked(fits: Sequence[Fit]) -> list[tuple[Fit, float]]:
    """The best fit and its distinct rivals, each with its confidence."""
    least = min(fit.cost for fit in fits)
    kept = distinct_fits([f for f in fits if f.cost < least - _COST_SCALE * np.log(_LEAST_ODDS)])
    odds = [np.exp((least - fit.cost) / _COST_SCALE) for fit in kept]
    return [(fit, float(fit.quality * o / sum(odds))) for fit, o in zip(kept, odds, strict=True)]


def distinct_fits(fits: Sequence[Fit]) -> list[Fit]:
    """The cheapest first, without those that repeat a cheaper one."""
    kept = []
    for fit in sorted(fits, key=lambda fit: fit.cost):
        if not any(_same(fit, other) for other in kept):
            kept.append(fit)
    return kept


def _same(a: Fit, b: Fit) -> bool:
    return a.object == b.object and bool(angle_between_deg(a.rotation, b.rotation) < SAME_POSE_DEG)
