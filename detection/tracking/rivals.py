"""Poses that look much like the tracked one, such as a plate upside down or a mug turned round.

Following never leaves such a pose by itself. So a few are tried in every frame, and the best is
followed as a rival until the frames have favoured one of the two for long enough.
"""

from dataclasses import replace

import numpy as np

from ...alignment.aspects import COUNT, Aspects
from ...core import Rigid
from ...scenes import Symmetries
from ...scenes.symmetries.group import turns_about
from .search import Candidates, Search, angles_rad, turns_within

_TURNS_AN_AXIS = 24
_MOST_TURNS = 32
_OVERLAP_RADII, _LEAST_OVERLAP = 0.07, 0.55
_SAME_AXIS = np.cos(np.radians(4))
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


class Rivals:
    def __init__(self, aspects: Aspects, symmetries: Symmetries) -> None:
        turns, axes = near_symmetries(aspects, symmetries)
        nudges = Rigid.from_rotation(turns_within(_NUDGES + 1, 0.35)[1:])
        self._turns = Rigid.concatenate([turns, nudges]).as_matrix()
        self._mirrors = np.eye(3) - 2 * axes[:, :, None] * axes[:, None]
        self._next = 0
        self._pose_from_rival: np.ndarray | None = None
        self.lead = -np.inf  # the rival's, in quality summed over recent frames

    def forget(self) -> None:
        self._pose_from_rival, self.lead = None, -np.inf

    def challenge(
        self, search: Search, found: Candidates, clearness: float, thorough: bool
    ) -> Candidates | None:
        """Compare the best of `found` with the rival and with new ones; gives any that has won.

        The frame counts for its `clearness`, up to 1. A `thorough` challenge tries all at once.
        """
        settings, best = search.settings, found.poses[0]
        alone = replace(search, before=None, expected=None, matches=search.matches[:0], n_patches=0)
        matrix, count = best.as_matrix(), settings.challengers
        starts = np.concatenate([matrix @ self._turns, self._reversed(best)])
        self._next += count
        starts = starts if thorough else starts.take(self._next + np.arange(count), 0, mode="wrap")
        rough = alone.narrow(
            Rigid.from_matrix(starts), 3 if thorough else 1, unlike=best
        ).as_matrix()
        known = None if self._pose_from_rival is None else matrix @ self._pose_from_rival
        if known is not None:
            rough = np.concatenate([rough, known[None]])
        if not len(rough):
            return None
        others = alone.settle(Rigid.from_matrix(rough))
        others = others | found if len(found.poses) > 2 else others
        rotations = others.poses.rotation
        leads = clearness * (others.quality - found.quality[0]) - settings.rival_handicap
        if known is not None:
            same = angles_rad(rotations, known[:3, :3], search.symmetries) < 0.3
            leads += same * settings.rival_memory * max(self.lead, 0)
        leads[
            angles_rad(rotations, best.rotation, search.symmetries) < settings.distinct_rad
        ] = -np.inf
        index = int(leads.argmax())
        self.forget()
        if leads[index] > settings.rival_lead:
            return others.only(index)
        if leads[index] > -settings.rival_handicap:
            self.lead = float(leads[index])
            self._pose_from_rival = (best.inverse() @ others.poses[index]).as_matrix()
        return None

    def _reversed(self, pose: Rigid) -> np.ndarray:
        """Near swapped with far, which keeps the outline of a shape that has a mirror plane."""
        sight = pose.translation / np.linalg.norm(pose.translation)
        rotations = (np.eye(3) - 2 * np.outer(sight, sight)) @ pose.rotation @ self._mirrors
        return Rigid(rotations, pose.translation).as_matrix()
