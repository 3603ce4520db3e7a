"""Poses that look much like the tracked one, such as a plate upside down or a mug turned round.

Following never leaves such a pose by itself. So a few are tried in every frame, and the best is
followed as a rival until the frames have favoured one of the two for long enough.
"""

import numpy as np

from ...alignment.aspects import COUNT, STRENGTH, Aspects, nearest_aspect
from ...alignment.outlines import N_OUTLINE
from ...core import Lens, Rigid
from ...scenes import Symmetries
from ...scenes.symmetries.group import turns_about
from .search import Candidate, Search, angles_rad, best_of, turns_within

_TURNS_AN_AXIS = 24
_MOST_TURNS = 32
_OVERLAP_RADII, _LEAST_OVERLAP = 0.07, 0.55
_SAME_AXIS = np.cos(np.radians(4))
_SUDDEN_RAD = 0.35
_SAME_OUTLINE_RADII = 0.12
_UNIT_LENS = Lens.centered(1, 1, 1)
_NUDGES = 8  # small turns, which undo the drift of optical flow


def near_symmetries(aspects: Aspects, symmetries: Symmetries) -> tuple[Rigid, np.ndarray]:
    """Turns of the unit frame that nearly keep the shape, and the principal axes (3, 3) as rows."""
    from scipy.spatial import KDTree

    used = np.arange(aspects.surface.shape[1]) < aspects.sizes[:, COUNT, None]
    samples = np.random.default_rng(0).permutation(aspects.surface[::7][used[::7]])[:4000]
    points, normals = samples[:, :3].astype(float), samples[:, 3:6].astype(float)
    principal, facing = (np.linalg.eigh(np.cov(each.T))[1].T for each in (points, normals))
    axes = np.concatenate([np.eye(3), facing, principal])
    axes = axes[(abs(axes @ axes.T) > _SAME_AXIS).argmax(axis=1) == np.arange(len(axes))]
    rotations = np.concatenate([turns_about(axis, _TURNS_AN_AXIS)[1:] for axis in axes])
    rotations = rotations[angles_rad(rotations, np.eye(3), symmetries) > 0.2]
    turns, tree = Rigid.from_rotation(rotations, points.mean(axis=0)), KDTree(points)
    overlap = np.zeros(len(turns))
    for _ in range(3):
        turned = turns[:, None] @ points[:120]
        gaps, nearest = tree.query(turned, eps=0.5)
        turns = Rigid(rotations, turns.translation + (points[nearest] - turned).mean(axis=1))
        overlap = np.exp(-((gaps / _OVERLAP_RADII) ** 2)).mean(axis=1)
    kept: list[int] = []
    for index in np.argsort(-overlap)[: np.count_nonzero(overlap > _LEAST_OVERLAP)].tolist():
        if (angles_rad(rotations[kept], rotations[index], symmetries) > 0.2).all():
            kept.append(index)
    return turns[np.array(kept[:_MOST_TURNS], int)], principal


def _outline_gap(aspects: Aspects, first: Rigid, second: Rigid) -> float:
    """How many radii the points of either pose's outline stray from the other's, but for a few."""
    outlines = []
    for pose in (first, second):
        edges = aspects.edges[nearest_aspect(aspects.nearest, pose.as_matrix()), :, :N_OUTLINE].T
        outlines.append(_UNIT_LENS.project(pose @ edges[edges[:, STRENGTH] > 0, :3]))
    gaps = np.linalg.norm(outlines[0][:, None] - outlines[1], axis=-1) * first.translation[2]
    return float(np.percentile([*gaps.min(axis=0, initial=9), *gaps.min(axis=1, initial=9)], 97))


class Rivals:
    def __init__(self, aspects: Aspects, symmetries: Symmetries) -> None:
        turns, axes = near_symmetries(aspects, symmetries)
        nudges = Rigid.from_rotation(turns_within(_NUDGES + 1, _SUDDEN_RAD)[1:])
        self._symmetries, self._look_alikes = symmetries, turns
        self._turns = Rigid.concatenate([turns, nudges]).as_matrix()
        self._mirrors = np.eye(3) - 2 * axes[:, :, None] * axes[:, None]
        self._next = 0
        self.settled = 0.0  # up to 1, as the tracked pose is followed without a break
        self._pose_from_rival: np.ndarray | None = None
        self.lead = 0.0  # the rival's, in quality summed over recent frames

    def forget(self) -> None:
        self._pose_from_rival, self.lead = None, 0.0

    def least_sudden(self, search: Search, best: Candidate, toward: Rigid) -> Candidate:
        """`best`, unless a look-alike that is much nearer `toward` fits about as well."""
        turned = angles_rad(best.pose.rotation, toward.rotation, self._symmetries)
        if turned < _SUDDEN_RAD or not len(self._look_alikes):
            return best
        others = best.pose @ self._look_alikes
        angles = angles_rad(others.rotation, toward.rotation, self._symmetries)
        if angles.min() > turned - _SUDDEN_RAD / 2:
            return best
        other = best_of(search.settle(others[[angles.argmin()]]))
        cost = search.settings.flip_cost * min(turned - angles.min(), 1)
        return other if other.quality > best.quality - cost else best

    def look_alikes(
        self, search: Search, best: Candidate, count: int, known: np.ndarray | None = None
    ) -> list[Candidate]:
        """Finish the most promising of the next `count`, and of the pose matrix `known`."""
        gap, matrix, search = search.settings.challenge_gap, best.pose.as_matrix(), search.unbiased
        starts = [] if known is None else [known[None]]
        if count:
            every = np.concatenate([matrix @ self._turns, self._reversed(best.pose)])
            starts.append(
                every.take(self._next + np.arange(min(count, len(every))), 0, mode="wrap")
            )
            self._next += count
        if not starts:
            return []
        rough = search.tighten(Rigid.from_matrix(np.concatenate([[matrix], *starts])))
        scores = search.rough_scores(rough)
        scores[1] += gap * (known is not None)
        worthy, order = (
            (scores > scores[0] - gap) & self._apart(rough, best, search),
            np.argsort(-scores),
        )
        chosen = order[worthy[order]][: 2 + count // 16]
        return search.finish(rough[chosen]) if len(chosen) else []

    def challenge(
        self, search: Search, best: Candidate, others: list[Candidate], clearness: float, count: int
    ) -> Candidate | None:
        """Compare `best` with the rival, with `others` and with the next `count` look-alikes.
        Gives any that has won. The frame counts for its `clearness`, up to 1."""
        settings = search.settings
        known = (
            None if self._pose_from_rival is None else best.pose.as_matrix() @ self._pose_from_rival
        )
        others = others + self.look_alikes(search, best, count, known)
        lead, winner, kept = -settings.rival_handicap, None, settings.rival_memory * self.lead
        for other in others:
            gain = clearness * float((other.measures - best.measures) @ settings.rival_weights)
            gain -= settings.rival_handicap
            if known is not None:
                moved = angles_rad(other.pose.rotation, known[:3, :3], self._symmetries)
                gain += kept * (moved < _SUDDEN_RAD)
            if gain > lead and self._apart(other.pose, best, search):
                lead, winner = float(gain), other
        self.forget()
        if winner is None:
            return None
        turned = float(angles_rad(winner.pose.rotation, best.pose.rotation, self._symmetries))
        # A part that has been followed smoothly does not hop by a tooth, or flip, for a trifle.
        hop = min(max(turned / settings.hop_rad - 0.5, 0) * 2, 1)
        if hop and lead > settings.rival_lead:
            hop *= _outline_gap(search.aspects, winner.pose, best.pose) < _SAME_OUTLINE_RADII
        if lead <= settings.rival_lead + settings.settled_lead * self.settled * hop:
            self._pose_from_rival = (best.pose.inverse() @ winner.pose).as_matrix()
            self.lead = max(lead, 0)
            return None
        # It may be the look-alike of a slight correction.
        nearer = self.least_sudden(search.unbiased, winner, best.pose)
        return nearer if nearer.quality > winner.quality - settings.rival_handicap else winner

    def _apart(self, poses: Rigid, best: Candidate, search: Search) -> np.ndarray:
        angles = angles_rad(poses.rotation, best.pose.rotation, self._symmetries)
        return angles > search.settings.distinct_rad

    def _reversed(self, pose: Rigid) -> np.ndarray:
        """Near swapped with far, which keeps the outline of a shape that has a mirror plane."""
        sight = pose.translation / np.linalg.norm(pose.translation)
        rotations = (np.eye(3) - 2 * np.outer(sight, sight)) @ pose.rotation @ self._mirrors
        return Rigid(rotations, pose.translation).as_matrix()
