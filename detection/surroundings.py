"""What the rest of a photograph says of a pose: how far things are, and what they lie on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import Rigid
from .preparation import Prepared
from .resting import Plane, Standing, common_plane


class _Odds(NamedTuple):
    """Chosen on the first 20 LM-O frames. None of it lowers a pose that is sure by itself."""

    # Things in one photograph mostly lie at like distances. The logarithm of the ratio up to which
    # that holds, and past which it is broken.
    apart: tuple[float, float] = (0.14, 0.42)
    apart_odds: float = 2.5
    resting_odds: tuple[float, float] = (-1.2, 1.0)  # off the plane, and on it
    sunk: tuple[float, float] = (0.25, 0.55)  # radii under the plane: still none, and surely
    sunk_odds: float = 2.0
    doubtful: tuple[float, float] = (-1.0, 1.5)  # log odds up to which all counts, and nothing
    # The same as logarithms of a factor on a rough pose's rank.
    apart_ranks: float = 1.5
    resting_ranks: float = 2.5
    taken_ranks: float = 2.0  # for lying within a sure instance


ODDS = _Odds()


class Sure(NamedTuple):
    target: Prepared
    camera_from_unit: Rigid
    score: float


class Surroundings(NamedTuple):
    """For one model, and in its radii."""

    target: Prepared
    distances: np.ndarray = np.zeros(0)  # of the sure instances
    plane: Plane | None = None
    taken: np.ndarray = np.zeros((0, 3))  # their discs at z = 1: x, y and radius

    @classmethod
    def of(cls, target: Prepared, sure: Sequence[Sure], measured: Plane | None) -> "Surroundings":
        """From the sure instances of all models, the surest first, and depth's plane."""
        model, places = target.model, [each.camera_from_unit.translation for each in sure]
        taken = np.reshape([(x / z, y / z, 1 / z) for x, y, z in places], (-1, 3))
        alike = [
            Standing(each.target.rests, each.camera_from_unit, each.target.model.radius)
            for each in sure
            if each.target.model.unit == model.unit
        ]
        distances = [np.linalg.norm(pose.translation) * radius for _, pose, radius in alike]
        plane = measured or common_plane(alike[:12])
        return cls(
            target,
            np.array([] if measured else distances) / model.radius,
            plane and plane.scaled(1 / model.radius),
            taken[[each.score > ODDS.doubtful[1] for each in sure]],
        )

    def rescored(self, poses: Rigid, score: np.ndarray) -> np.ndarray:
        loss, gain = ODDS.apart_odds * self._apartness(poses), 0.0
        if self.plane:
            resting, (off, on) = self.target.rests.likeness(poses, self.plane), ODDS.resting_odds
            loss = loss * (1 - resting) - off * (1 - resting) + ODDS.sunk_odds * self._sunk(poses)
            gain = on * resting
        return score + gain - loss * np.interp(score, ODDS.doubtful, (1, 0))

    def delays(self, poses: Rigid) -> np.ndarray:
        """By how much later, in log rank, each rough pose deserves to be tried."""
        delays = ODDS.apart_ranks * self._apartness(poses)
        if self.plane:
            delays += ODDS.resting_ranks * (1 - self.target.rests.likeness(poses, self.plane, 2.5))
        x, y, z = poses.translation.T[..., None]
        (middle_x, middle_y, radii), size = self.taken.T, 1 / z
        within = (np.hypot(x / z - middle_x, y / z - middle_y) < 0.45 * radii) & (
            size < 1.4 * radii
        )
        return delays + ODDS.taken_ranks * within.any(axis=1)

    def _apartness(self, poses: Rigid) -> np.ndarray:
        """From 0 to 1: how unlike the distance of every sure instance each pose's is."""
        if not len(self.distances):
            return np.zeros(len(poses))
        ratios = np.linalg.norm(poses.translation, axis=1)[:, None] / self.distances
        return np.interp(np.abs(np.log(ratios)).min(axis=1), ODDS.apart, (0, 1))

    def _sunk(self, poses: Rigid) -> np.ndarray:
        """From 0 to 1: how surely each pose passes through the plane. One wholly under it may be
        past its edge."""
        assert self.plane
        heights = self.plane.up @ poses.rotation @ self.target.extremes.T
        heights += (poses.translation @ self.plane.up - self.plane.level)[:, None]
        return np.interp(-heights.min(axis=1), ODDS.sunk, (0, 1)) * (heights.max(axis=1) > -0.3)

    def floor(self) -> np.ndarray | None:
        """As `refine` takes it."""
        if not self.plane:
            return None
        return np.vstack([np.append(*self.plane), np.column_stack(self.target.rests[:2])])

    def set_down(self, poses: Rigid, slack: float) -> Rigid:
        """Those that nearly rest, by `slack` times the usual errors, made to rest."""
        if not self.plane:
            return poses
        near = self.target.rests.likeness(poses, self.plane, slack) > 0.5
        matrices = poses.as_matrix()
        matrices[near] = self.target.rests.set_down(poses[near], self.plane).as_matrix()
        return Rigid.from_matrix(matrices)

    def all_rests(self, poses: Rigid, rests: int, turns: int) -> Rigid:
        """(pose, n): at each one's place, the likeliest `rests` in `turns` headings each."""
        own, plane = self.target.rests, self.plane
        if not plane:
            return poses[:, None][:, :0]
        down = own.set_down(poses[:, None, None], plane, np.arange(len(own.ups))[:rests, None])
        spins = Rigid.from_rotvec_rad(np.outer(np.arange(turns) * 2 * np.pi / turns, plane.up))
        spun = Rigid(spins.rotation @ down.rotation, down.translation)
        return Rigid.from_matrix(spun.as_matrix().reshape(len(poses), -1, 4, 4))
