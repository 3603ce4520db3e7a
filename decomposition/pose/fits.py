"""Candidate poses in the query's own camera, and how far each can be trusted."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Lens, Rigid
from ...scenes import angle_between_deg
from ...scenes.rotations import OPTICAL_AXIS, facing
from ..keyviews.keys import KeyViews
from ..keyviews.layers import HUE, OUTLINE
from ..keyviews.sight import Sight
from .refine import cost_of
from .tuning import CONFIDENCE, REFINEMENT


class Fit(NamedTuple):
    object: int
    pose: Rigid  # camera from the object's axes, placed at its middle
    lens: Lens
    calibrated: bool  # whether the lens was given; if not, it is aimed at the object's middle
    cost: float  # a rival that costs 1 more is e times less likely
    quality: float  # 0 to 1: whether the image shows this object at all
    prior: float = 0.0  # the part of the cost that polishing cannot see: hue, and a given start
    visible_fraction: float | None = None


def place(
    keys: KeyViews, rotations: np.ndarray, sights: Sequence[Sight]
) -> Iterator[tuple[Rigid, Lens, bool]]:
    """The pose, lens and `calibrated` of rotations (n, 3, 3) on the manifold, each in its sight."""
    anchors = keys.anchors_at(rotations)
    in_sight = facing(anchors[:, :3]).swapaxes(1, 2) @ rotations
    for sight, aimed, seen, anchor in zip(sights, rotations, in_sight, anchors, strict=True):
        right, down, depth, size = anchor.tolist()
        if sight.lens is None:
            (x, y, radius), (height, width) = sight.place.tolist(), sight.mask.shape
            zoom = max(radius, 0.5) / size
            lens = Lens(
                width, height, zoom * depth, zoom * depth, x + zoom * right, y + zoom * down
            )
            yield Rigid(aimed, depth * OPTICAL_AXIS), lens, False
        else:
            back = sight.sight_from_camera.T
            yield Rigid(back @ seen, back @ (right, down, size / sight.span)), sight.lens, True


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
    angles = angle_between_deg(rotation, np.array([fit.pose.rotation for fit in fits]))
    priors = np.array([fit.prior for fit in fits])
    near = angles < REFINEMENT.starts_apart_deg
    return float(priors[near].min() if near.any() else max(priors.max(), 0))


def chance(excess: Any) -> Any:
    """The probability of something that costs `excess` more than its only rival."""
    return (1 - np.tanh(excess / 2)) / 2


def is_rival(cost: Any, least: Any) -> Any:
    """Whether a pose is likely enough, beside the cheapest, to be listed."""
    return cost < least - np.log(CONFIDENCE.least_odds)


def ranked(fits: Sequence[Fit]) -> list[tuple[Fit, float]]:
    """The best fit and its distinct rivals, each with its confidence."""
    least = min(fit.cost for fit in fits)
    kept = distinct_fits([fit for fit in fits if is_rival(fit.cost, least)])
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
    near = angle_between_deg(a.pose.rotation, b.pose.rotation) < REFINEMENT.same_pose_deg
    return a.object == b.object and bool(near)
