"""Looking for one object in part of one frame, from a few starting poses or from many."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from ...alignment.aspects import Aspects
from ...alignment.evidence import CX, CY, FX, FY, Evidence
from ...alignment.flow import Sighting, match_surface
from ...alignment.refinement import Stage, refine
from ...core import Lens, Rigid
from ...scenes import Symmetries
from ...scenes.symmetries.group import even_rotations
from .agreement import MEMORY, measure
from .places import ChanceMap, turned_in_place
from .settings import Settings

_NO_SYMMETRIES = Symmetries()
_INLIER_PIXELS = 1.5
_FEW_PATCHES = 12  # so few say little, whatever share of them agree
_DISTINCT_RAD, _DISTINCT_RADII = 0.1, 0.3


class Candidates(NamedTuple):
    """Refined poses, best first."""

    poses: Rigid  # (n,) camera from unit
    measures: np.ndarray  # (n, N_MEASURES)
    quality: np.ndarray  # by this frame alone
    flow: np.ndarray  # the share of the surface's patches that each explains
    score: np.ndarray  # the quality, and the agreement with the frames before

    def __or__(self, other: "Candidates") -> "Candidates":
        numbers = map(np.concatenate, zip(self[1:], other[1:], strict=True))
        return Candidates(Rigid.concatenate([self.poses, other.poses]), *numbers).ranked()

    def only(self, index: int) -> "Candidates":
        return Candidates(self.poses[[index]], *(each[[index]] for each in self[1:]))

    def ranked(self) -> "Candidates":
        order = np.argsort(-self.score, kind="stable")
        return Candidates(self.poses[order], *(each[order] for each in self[1:]))


def angles_rad(rotations: np.ndarray, to: np.ndarray, symmetries: Symmetries) -> np.ndarray:
    """From each of `rotations` to the nearest equivalent of `to`."""
    if symmetries:
        return np.radians(symmetries.rotation_error_deg(rotations, to))
    return np.arccos(np.clip(((rotations * to).sum(axis=(-2, -1)) - 1) / 2, -1, 1))


@cache
def turns_within(count: int, reach_rad: float) -> np.ndarray:
    """Rotations (count, 3, 3) spread through a ball, the identity first."""
    steps = np.arange(count)
    height, around = (
        1 - 2 * (steps * 0.7548777 % 1),
        2 * np.pi * steps * 0.5698403,
    )  # an R2 sequence
    width = np.sqrt(1 - height**2)
    axes = np.column_stack([width * np.cos(around), width * np.sin(around), height])
    angles = reach_rad * (steps / max(count - 1, 1)) ** 0.4
    return Rigid.from_rotvec_rad(axes * angles[:, None]).rotation


_even_rotations = cache(even_rotations)


@dataclass(eq=False)
class Search:
    aspects: Aspects
    symmetries: Symmetries
    radius: float
    settings: Settings
    evidence: Evidence
    table: np.ndarray  # of the object's colours
    before: Sighting | None  # the last frame in which it was surely seen
    expected: Rigid | None  # where its motion should have brought it
    matches: np.ndarray = field(default_factory=lambda: np.zeros((0, 6), np.float32))
    n_patches: int = 0

    def near(self, starts: Rigid) -> Candidates:
        """The best of a few poses, the likeliest first, that may each be several degrees off."""
        self._match(starts[0])
        poses = self._best(self._refine(starts, self.settings.near), 2)
        if len(self.matches) < 0.7 * self.n_patches:
            self._match(poses[0])
        return self.finish(poses)

    def wide(self, guess: Rigid, count: int) -> Rigid:
        """Rough poses, best first, from `count` turns of a guess, there and where its colours are."""
        turns = turns_within(count, self.settings.wide_turn_rad)
        starts = turned_in_place(self.aspects, guess, turns)
        chances = ChanceMap.of(self.evidence, self.table, guess.translation[2])
        first, second = chances.best_places(self.aspects, guess, 2) - guess.translation
        shifts = np.resize([first, 0 * first, first, first, second, first], (count, 3))
        return self.narrow(Rigid(starts.rotation, starts.translation + shifts))

    def anyhow(
        self, guess: Rigid, places: np.ndarray, count: int, rng: np.random.Generator
    ) -> Rigid:
        """Rough poses, best first, from `count` orientations shared among `places` (n, 3)."""
        turn = Rigid.from_quaternion_xyzw(rng.normal(size=4)).rotation
        starts = turned_in_place(self.aspects, guess, turn @ _even_rotations(count))
        centers = (
            starts.translation - guess.translation + places[rng.integers(len(places), size=count)]
        )
        return self.narrow(Rigid(starts.rotation, centers))

    def narrow(self, starts: Rigid, count: int = 0, unlike: Rigid | None = None) -> Rigid:
        """The best `count` of many starting poses, roughly refined. Starts that must end `unlike`
        a pose are taken to be well placed already."""
        settings, flowless, count = (
            self.settings,
            self.matches[:0],
            count or self.settings.finalists,
        )
        if unlike:
            poses = self._refine(starts, (settings.wide[2], settings.near[1]), flowless)
            apart = angles_rad(poses.rotation, unlike.rotation, self.symmetries)
            return self._best(poses[apart > settings.distinct_rad], count)
        poses = self._refine(starts, settings.wide[:2], flowless)
        poses = self._best(poses, max(len(poses) // 4, count))
        return self._best(self._refine(poses, settings.wide[1:], flowless), count)

    def settle(self, rough: Rigid) -> Candidates:
        """Finish what `narrow` found."""
        poses = self._refine(rough, self.settings.near[1:], self.matches[:0])
        if self.before and len(self.matches) <= 0.7 * self.n_patches:
            self._match(self._best(poses, 1)[0])
        return self.finish(poses)

    def finish(self, poses: Rigid) -> Candidates:
        settings, poses = self.settings, self._refine(poses, self.settings.fine)
        measures = measure(self.aspects, self.evidence, poses, self.table, self.before, self.radius)
        quality, flow = measures @ settings.weights, self._flow(poses)
        score = quality + self._continuity(poses, measures) + settings.flow_weight * flow
        return Candidates(poses, measures, quality, flow, score).ranked()

    def _refine(
        self, poses: Rigid, stages: tuple[Stage, ...], matches: np.ndarray | None = None
    ) -> Rigid:
        matches = self.matches if matches is None else matches
        given = {"tables": self.table, "radius": self.radius, "matches": matches}
        return refine(self.aspects, self.evidence, poses, stages, **given)

    def _best(self, poses: Rigid, count: int) -> Rigid:
        """Up to `count` of some rough poses, leaving out near copies of better ones."""
        if len(poses) < 2:
            return poses
        seen = self.aspects, self.evidence, poses, self.table, self.before, self.radius
        measures = measure(*seen, coarse=True)
        scores = measures @ self.settings.coarse_weights + self._continuity(poses, measures)
        order = np.argsort(-scores, kind="stable")[: 3 * count]
        flat, centers = poses.rotation[order].reshape(-1, 9), poses.translation[order, :2]
        alike = flat @ flat.T > 1 + 2 * np.cos(_DISTINCT_RAD)
        alike &= abs(centers[:, None] - centers).max(axis=-1) < _DISTINCT_RADII
        return poses[order[alike.argmax(axis=1) == np.arange(len(order))][:count]]

    def _continuity(self, poses: Rigid, measures: np.ndarray) -> np.ndarray:
        settings, likeness = self.settings, self.settings.memory_weight * measures[:, MEMORY]
        if self.expected is None:
            return likeness
        turned = angles_rad(poses.rotation, self.expected.rotation, _NO_SYMMETRIES)
        return likeness - np.minimum(turned / settings.surprise_rad, settings.most_surprise)

    def _match(self, pose: Rigid) -> None:
        if self.before:
            matches, sought = match_surface(
                self.aspects, self.before, Sighting(self.evidence, pose)
            )
            matches[:, 5] *= self.settings.match_weight
            if len(matches) >= len(self.matches):
                self.matches, self.n_patches = matches, sought

    def _flow(self, poses: Rigid) -> np.ndarray:
        lens = Lens(0, 0, *self.evidence.levels[0, [FX, FY, CX, CY]].tolist())
        points = self.matches[:, :3] @ poses.rotation.swapaxes(1, 2) + poses.translation[:, None]
        squares = ((lens.project(points) - self.matches[:, 3:5]) ** 2).sum(axis=-1)
        return (1 / (1 + squares / _INLIER_PIXELS**2)).sum(axis=1) / (self.n_patches + _FEW_PATCHES)
