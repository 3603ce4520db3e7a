"""Candidate poses in the query's own camera, and how far each can be trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Lens
from ...scenes import angle_between_deg
from ...scenes.rotations import OPTICAL_AXIS, facing
from ..keyviews.appearance import HUE, OUTLINE
from ..keyviews.keys import KeyViews
from ..keyviews.sight import Sight
from .refine import cost_of
from .tuning import CONFIDENCE, REFINEMENT


class Fit(NamedTuple):
    object: int
    rotation: np.ndarray  # (3, 3) camera from object
    center: np.ndarray  # (3,) the object's middle in the camera's frame
    lens: Lens
    calibrated: bool  # whether the lens was given; if not, it is aimed at the object's middle
    cost: float  # a rival that costs 1 more is e times less likely
    quality: float  # 0 to 1: whether the image shows this object at all
    prior: float = 0.0  # the part of the cost that polishing cannot see: hue, and a given start
    visible_fraction: float | None = None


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
    floored = misfits[..., :HUE].copy()
    floored[..., OUTLINE] += CONFIDENCE.least_outline_misfit
    return chance(cost_of(floored) - CONFIDENCE.even_cost)


def hue_cost_of(misfits: np.ndarray) -> np.ndarray:
    """What hue adds to each cost (n_queries, n), beyond the least that it adds for that query."""
    costs = cost_of(misfits) - cost_of(misfits[..., :HUE])
    return costs - costs.min(axis=1, keepdims=True)


def prior_near(rotation: np.ndarray, fits: Sequence[Fit]) -> float:
    """The prior of a pose that refinement did not try: that of those near it, else the worst."""
    angles = angle_between_deg(rotation, np.array([fit.rotation for fit in fits]))
    priors = np.array([fit.prior for fit in fits])
    near = angles < REFINEMENT.starts_apart_deg
    return float(priors[near].min() if near.any() else max(priors.max(), 0))


def chance(excess: Any) -> Any:
    """The probability of something that costs `excess` more than its only rival."""
    return (1 - np.tanh(excess / 2)) / 2


def ranked(fits: Sequence[Fit]) -> list[tuple[Fit, float]]:
    """The best fit and its distinct rivals, each with its confidence."""
    least = min(fit.cost for fit in fits)
    kept = distinct_fits([f for f in fits if f.cost < least - np.log(CONFIDENCE.least_odds)])
    odds = [np.exp(least - fit.cost) for fit in kept]
    return [(fit, float(fit.quality * o / sum(odds))) for fit, o in zip(kept, odds, strict=True)]


def distinct_fits(fits: Sequence[Fit]) -> list[Fit]:
    """The cheapest first, without those that repeat a cheaper one."""
    kept = []
    for fit in sorted(fits, key=lambda fit: fit.cost):
        if not any(_same(fit, other) for other in kept):
            kept.append(fit)
    return kept


def _same(a: Fit, b: Fit) -> bool:
    near = angle_between_deg(a.rotation, b.rotation) < REFINEMENT.same_pose_deg
    return a.object == b.object and bool(near)
