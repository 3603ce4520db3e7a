"""Whether a group of turns leaves a surface as it is, and where its axes fit best.

A group is tested in one pass: each sample point is moved by a different one of its turns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core import Rigid
from .closest import Closest
from .group import turns_about
from .samples import SampledSurface


@dataclass(frozen=True)
class Tolerance:
    """How far a turned surface may be from itself. Lengths are in diameters, colours in sRGB.

    The defaults are for modelled parts: a circle of 24 facets passes, and a hole of radius 1 %
    counts. `for_noise` was set by eye on the residuals of LM-O's four scans and of the YCB scans.
    """

    distance: float = 0.005
    usual_distance: float = 0.005  # which nine points in ten must keep to
    stray_share: float = 0.0  # of the points, which may be farther than `distance`
    color: float = 0.1
    color_stray_share: float = 0.001
    color_slip: float = 0.006  # how far along the surface the same colour may be found

    @classmethod
    def for_noise(cls, noise: float, thickness: float) -> Self:
        """For a surface whose best symmetry leaves a median distance of `noise`."""
        distance = min(25 * noise, 0.06, thickness / 2)
        if distance <= cls.distance or noise > 0.005:
            return cls()
        return cls(distance, max(distance / 3, cls.distance), 0.002, 0.2, 0.02, 0.012)


_FARTHEST = 0.1  # diameters; a point farther than this from the surface has no partner on it
_FIRST_BATCH, _MOST_WITNESSES, _FIT_POINTS = 48, 96, 384
_MOST_PLAUSIBLE = 6


def _spread(turns: np.ndarray, count: int) -> np.ndarray:
    """One turn for each of `count` points, never the identity, which comes first."""
    return turns[1 + (np.arange(count) * 0.618033988749895 % 1 * (len(turns) - 1)).astype(int)]


class Matcher:
    """`frame` is principal-from-group, and `turns` (n, 3, 3) act about the origin of the group's
    frame. Points that have refuted one group are tried first on the next."""

    def __init__(self, surface: SampledSurface) -> None:
        self.surface, self.tolerance = surface, Tolerance()
        self.witnesses = np.empty(0, np.intp)

    def _moved(self, frame: Rigid, turns: np.ndarray, points: np.ndarray) -> np.ndarray:
        local = (points - frame.translation) @ frame.rotation
        return frame @ np.einsum("nij,nj->ni", turns, local)

    def distances(self, frame: Rigid, turns: np.ndarray, count: int) -> np.ndarray:
        """From the surface, of its first `count` points once they are turned."""
        moved = self._moved(frame, _spread(turns, count), self.surface.points[:count])
        return self.surface.tree.closest(moved, _FARTHEST).distance

    def misfits(
        self, frame: Rigid, turns: np.ndarray, chosen: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances of the chosen points after a turn each, and whose colours are wrong."""
        surface, tolerance = self.surface, self.tolerance
        points, wrong = surface.points[chosen], np.zeros(len(chosen), bool)
        found = surface.tree.closest(self._moved(frame, turns, points), reach)
        if surface.colors is None:
            return found.distance, wrong
        left = np.flatnonzero(found.face >= 0)
        near = Closest(*(each[left] for each in found))
        for angle in (*np.arange(4) * np.pi / 2, None):
            change = surface.colors_at(near.face, near.weights) - surface.colors[chosen[left]]
            left = left[(np.abs(change).max(axis=1) > tolerance.color) | (near.face < 0)]
            if angle is None or not len(left):
                break
            slip = surface.tangents(chosen[left], angle) * tolerance.color_slip
            moved = self._moved(frame, turns[left], points[left] + slip)
            near = surface.tree.closest(moved, reach + tolerance.color_slip)
        wrong[left] = True
        return found.distance, wrong

    def holds(self, frame: Rigid, turns: np.ndarray, looseness: float = 0.0) -> bool:
        """Whether the turns are symmetries, if distances up to `looseness` are allowed too."""
        tolerance, total = self.tolerance, len(self.surface.points)
        limit = max(tolerance.distance, looseness)
        usual = max(tolerance.usual_distance, looseness)
        allowed = (tolerance.stray_share, 0.1, tolerance.color_stray_share)
        first = np.concatenate([self.witnesses, np.arange(_FIRST_BATCH)])
        for chosen in (first, np.arange(1024), np.arange(total)):
            spread = _spread(turns, len(chosen))
            distances, miscolored = self.misfits(frame, spread, chosen, 1.01 * limit)
            faults = (distances > limit, distances > usual, miscolored)
            for fault, share in zip(faults, allowed, strict=True):
                # Witnesses are no fair sample, so they count against the whole allowance.
                fair = fault[-_FIRST_BATCH:] if chosen is first else fault
                expected = share * len(fair)
                chance = 0 if len(fair) == total else 5 * np.sqrt(expected) + 3
                if fault.sum() > share * total or fair.sum() > expected + chance:
                    fresh = np.setdiff1d(chosen[fault], self.witnesses)[: _MOST_WITNESSES // 3]
                    self.witnesses = np.concatenate([fresh, self.witnesses])[:_MOST_WITNESSES]
                    return False
        return True

    def _scores(
        self, frame: Rigid, turns: np.ndarray, chosen: np.ndarray, reach: float
    ) -> np.ndarray:
        """Misfits (k, n) from 0 to 2, of n chosen points under k sets of turns (k, n, 3, 3)."""
        flat, points = turns.reshape(-1, 3, 3), np.tile(chosen, len(turns))
        distances, miscolored = self.misfits(frame, flat, points, reach)
        return (distances / reach + miscolored).reshape(turns.shape[:2])

    def _telling(self, witnesses: int, others: int) -> np.ndarray:
        return np.concatenate([self.witnesses[:witnesses], np.arange(others)])

    def plausible(self, frame: Rigid, orders: list[int]) -> list[int]:
        """The orders about z that a few points agree with best, to save testing each."""
        chosen = self._telling(24, 8)
        turns = np.stack([_spread(turns_about(np.eye(3)[2], n), len(chosen)) for n in orders])
        scores = self._scores(frame, turns, chosen, self.tolerance.distance).mean(axis=1)
        return [orders[i] for i in np.argsort(scores, kind="stable")[:_MOST_PLAUSIBLE]]

    def best_angle(self, frame: Rigid, about_z: np.ndarray, turns: np.ndarray) -> int:
        """Which of the rotations `about_z` of the frame suits the turns best."""
        chosen = self._telling(40, 16)
        spread = turns[np.arange(len(chosen)) % len(turns)]
        turned = about_z[:, None] @ spread @ about_z[:, None].swapaxes(-1, -2)
        reach = max(self.tolerance.distance, 3 * Tolerance.distance)
        return int(self._scores(frame, turned, chosen, reach).mean(axis=1).argmin())

    def fitted(self, frame: Rigid, turns: np.ndarray, steps: int = 6) -> Rigid:
        """The frame, moved by point-to-plane ICP until the turned surface lies best on itself."""
        surface = self.surface
        points = surface.points[np.concatenate([np.arange(_FIT_POINTS), self.witnesses])]
        spread = _spread(turns, len(points))
        for _ in range(steps):
            moved = self._moved(frame, spread, points)
            found = surface.tree.closest(moved, _FARTHEST)
            normals = surface.normals[found.face]
            gaps = ((moved - surface.positions(found.face, found.weights)) * normals).sum(axis=1)
            back = np.einsum("ni,nij->nj", normals, frame.rotation @ spread @ frame.rotation.T)
            rows = np.hstack([np.cross(moved, normals) - np.cross(points, back), normals - back])
            scale = max(2 * np.median(found.distance), Tolerance.distance / 2)
            weighted = rows.T * ((found.face >= 0) / (1 + (found.distance / scale) ** 2) ** 2)
            twist = -np.linalg.solve(weighted @ rows + 1e-3 * np.eye(6), weighted @ gaps)
            frame = Rigid.exp(twist) @ frame
            if np.abs(twist).max() < 1e-5:
                break
        return frame
