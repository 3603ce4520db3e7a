"""Looking for one object in part of one frame, from a few starting poses or from many."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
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
from .places import OutlineMaps
from .settings import Settings

_NO_MATCHES = np.zeros((0, 6), np.float32)
_MOST_CELLS = 16_000  # a small object has more places to be in, and is given fewer turns
_INLIER_PIXELS = 1.5
_FEW_PATCHES = 12  # so few say little, whatever share of them agree
_ENOUGH_MATCHED = 0.7  # of the patches; with fewer, they are sought again from a better pose
_DISTINCT_RAD, _DISTINCT_RADII = 0.1, 0.3


class Candidate(NamedTuple):
    """A finished pose."""

    pose: Rigid  # camera from unit
    measures: np.ndarray
    quality: float  # by this frame alone
    flow: float  # the share of the surface's patches that it explains
    score: float  # the quality, and the agreement with the frames before


def best_of(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda each: each.score)


def blended(best: Candidate, candidates: list[Candidate], settings: Settings) -> Candidate:
    """`best`, at the mean of the poses close to it, each weighted by its likelihood."""
    faint = best.score - 4 * settings.blend
    others = [each for each in candidates if each is not best and each.score > faint]
    if not others:
        return best
    rotations = np.array([each.pose.rotation for each in [best, *others]])
    centers = np.array([each.pose.translation for each in [best, *others]])
    weights = np.exp([min(each.score - best.score, 0) / settings.blend for each in [best, *others]])
    weights *= angles_rad(rotations, rotations[0]) < settings.blend_rad
    weights *= abs(centers - centers[0])[:, :2].max(axis=1) < _DISTINCT_RADII / 2
    left, _, right = np.linalg.svd((weights[:, None, None] * rotations).sum(axis=0))
    return best._replace(pose=Rigid(left @ right, weights @ centers / weights.sum()))


def angles_rad(
    rotations: np.ndarray, to: np.ndarray, symmetries: Symmetries | None = None
) -> np.ndarray:
    """`Symmetries.rotation_error_deg` in radians, for one `to`, at a tenth of the cost."""
    equivalents = to[None]
    if symmetries and len(symmetries.discrete):
        equivalents = np.concatenate([equivalents, to @ symmetries.discrete.rotation])
    if symmetries is None or not len(symmetries.axes):
        traces = np.einsum("...ij,nij->...n", rotations, equivalents).max(axis=-1)
    elif len(symmetries.axes) == 1:  # only the axis's direction counts
        axis = symmetries.axes[0]
        traces = 1 + 2 * (rotations @ axis @ (equivalents @ axis).T).max(axis=-1)
    else:
        traces = np.full(rotations.shape[:-2], 3)
    return np.arccos(np.minimum(np.maximum(traces, -1), 3) / 2 - 0.5)


@cache
def turns_within(count: int, reach_rad: float) -> np.ndarray:
    """Rotations (count, 3, 3) spread through a ball, the identity first."""
    steps = np.arange(count)
    height, around = 1 - 2 * (steps * 0.7548777 % 1), 2 * np.pi * steps * 0.5698403  # Roberts' R2
    width = np.sqrt(1 - height**2)
    axes = np.column_stack([width * np.cos(around), width * np.sin(around), height])
    angles = reach_rad * (steps / max(count - 1, 1)) ** 0.4
    return Rigid.from_rotvec_rad(axes * angles[:, None]).rotation


@cache
def _probes(angle_rad: float) -> np.ndarray:
    return Rigid.from_rotvec_rad(angle_rad * np.concatenate([np.eye(3), -np.eye(3)])).rotation


_even_rotations = cache(even_rotations)


@dataclass(eq=False)
class Search:
    """Poses are camera from unit. Rough ones come as a batch, best first."""

    aspects: Aspects
    radius: float
    settings: Settings
    evidence: Evidence
    table: np.ndarray  # of the object's colours
    before: Sighting | None = None  # the last frame in which it was seen
    expected: Rigid | None = None  # where its motion should have brought it
    _matches: np.ndarray = field(default_factory=lambda: _NO_MATCHES, init=False)
    _flow_trust: float = field(default=1.0, init=False)
    _n_patches: int = field(default=0, init=False)

    @cached_property
    def unbiased(self) -> "Search":
        """The same search, blind to earlier frames."""
        return replace(self, before=None, expected=None)

    def near(self, starts: Rigid, probe_rad: float = 0) -> list[Candidate]:
        """From a few poses, the likeliest first, that may each be several degrees off.

        Refinement stalls along turns that hardly show, and flow carries old errors on. So the best
        is also turned by `probe_rad` each way, and finished without flow.
        """
        self._match(starts[0])
        poses = self.ranked(self._refine(starts, self.settings.near, self._matches), 2)
        if len(self._matches) < _ENOUGH_MATCHED * self._n_patches:
            self._match(poses[0])
        if not probe_rad:
            return self.finish(poses)
        poses = self._refine(poses, self.settings.fine, self._matches)
        turns = _probes(round(probe_rad, 2)) @ poses.rotation[0]
        probes = self._refine(Rigid(turns, poses.translation[0]), self.settings.probe)
        return self._judged(Rigid.concatenate([poses, probes]))

    def wide(self, guess: Rigid, count: int) -> Rigid:
        """Rough poses from `count` turns of a guess, anywhere but likelier near it."""
        return self._slid(guess, turns_within(count, self.settings.wide_turn_rad), stay=True)

    def around(self, best: Rigid, other: Rigid) -> Rigid:
        """Rough poses from turns of a pose that may be nearly right, and of another put there."""
        turns = turns_within(self.settings.around_starts, self.settings.wide_turn_rad * 0.7)
        rotations = np.concatenate([turns @ best.rotation, turns @ other.rotation])
        return self.narrow(Rigid(rotations, best.translation))

    def anyhow(self, guess: Rigid, count: int, rng: np.random.Generator) -> Rigid:
        """Rough poses from `count` orientations of any kind, at about the distance of a guess."""
        turn = Rigid.from_quaternion_xyzw(rng.normal(size=4)).rotation
        return self._slid(guess, turn @ _even_rotations(count), stay=False)

    def _slid(self, guess: Rigid, turns: np.ndarray, stay: bool) -> Rigid:
        settings, center = self.settings, guess.translation
        maps = OutlineMaps.of(self.evidence, self.table, center[2])
        turns = turns[:: min(1 + maps.lens.width * maps.lens.height // _MOST_CELLS, 8)]
        zooms = np.exp(settings.wide_zoom * np.resize([0, -1, 0, 1, 0, -0.5, 0.5], (len(turns), 1)))
        poses, sums = maps.placed(self.aspects, Rigid(turns @ guess.rotation, zooms * center), stay)
        kept = np.argsort(-sums, kind="stable")[: int(settings.placed_share * len(sums)) + 1]
        return self.narrow(poses[kept])

    def narrow(self, starts: Rigid) -> Rigid:
        """Rough poses: the best few from many starts."""
        stages, count = self.settings.wide, self.settings.finalists
        poses = self.ranked(self._refine(starts, stages[:2]), max(len(starts) // 4, count))
        return self.ranked(self._refine(poses, stages[1:]), count)

    def tighten(self, starts: Rigid) -> Rigid:
        """Rough poses, in the same order, from starts that are well placed already."""
        return self._refine(starts, (self.settings.wide[-1], self.settings.near[-1]))

    def settle(self, rough: Rigid) -> list[Candidate]:
        poses = self._refine(rough, self.settings.near[-1:])
        if self.before and len(self._matches) <= _ENOUGH_MATCHED * self._n_patches:
            self._match(self.ranked(poses, 1)[0])
        return self.finish(poses)

    def finish(self, poses: Rigid) -> list[Candidate]:
        return self._judged(self._refine(poses, self.settings.fine, self._matches))

    def _judged(self, poses: Rigid) -> list[Candidate]:
        settings = self.settings
        measures = measure(self.aspects, self.evidence, poses, self.table, self.before, self.radius)
        quality, flow = measures @ settings.weights, self._flow(poses)
        score = quality + self._continuity(poses, measures)
        score += settings.flow_weight * self._flow_trust * flow
        return list(map(Candidate, poses, measures, *np.array([quality, flow, score]).tolist()))

    def rough_scores(self, poses: Rigid) -> np.ndarray:
        seen = self.aspects, self.evidence, poses, self.table, self.before, self.radius
        measures = measure(*seen, coarse=True)
        return measures @ self.settings.coarse_weights + self._continuity(poses, measures)

    def ranked(self, poses: Rigid, count: int) -> Rigid:
        """The best `count` of some rough poses, leaving out near copies of better ones."""
        order = np.argsort(-self.rough_scores(poses), kind="stable")[: 3 * count]
        flat, centers = poses.rotation[order].reshape(-1, 9), poses.translation[order, :2]
        alike = flat @ flat.T > 1 + 2 * np.cos(_DISTINCT_RAD)
        alike &= abs(centers[:, None] - centers).max(axis=-1) < _DISTINCT_RADII
        return poses[order[alike.argmax(axis=1) == np.arange(len(order))][:count]]

    def _refine(
        self, poses: Rigid, stages: tuple[Stage, ...], matches: np.ndarray = _NO_MATCHES
    ) -> Rigid:
        given = {"tables": self.table, "radius": self.radius, "matches": matches}
        return refine(self.aspects, self.evidence, poses, stages, **given)

    def _continuity(self, poses: Rigid, measures: np.ndarray) -> np.ndarray:
        settings, likeness = self.settings, self.settings.memory_weight * measures[:, MEMORY]
        if self.expected is None:
            return likeness
        turned = angles_rad(poses.rotation, self.expected.rotation)
        return likeness - np.clip(
            (turned - settings.free_rad) / settings.surprise_rad, 0, settings.most_surprise
        )

    def _match(self, pose: Rigid) -> None:
        if not self.before:
            return
        matches, sought = match_surface(self.aspects, self.before, Sighting(self.evidence, pose))
        if len(matches) >= len(self._matches):
            # Patches change their look as the object turns, so flow is best when it is slow.
            turned = angles_rad(pose.rotation, self.before.camera_from_unit.rotation)
            self._flow_trust = float(1 / (1 + turned / self.settings.blur_rad))
            matches[:, 5] *= self.settings.match_weight * self._flow_trust
            self._matches, self._n_patches = matches, sought

    def _flow(self, poses: Rigid) -> np.ndarray:
        if not len(matches := self._matches):
            return np.zeros(len(poses))
        lens = Lens(0, 0, *self.evidence.levels[0, [FX, FY, CX, CY]].tolist())
        points = matches[:, :3] @ poses.rotation.swapaxes(1, 2) + poses.translation[:, None]
        squares = ((lens.project(points) - matches[:, 3:5]) ** 2).sum(axis=-1)
        explained = (1 / (1 + squares / _INLIER_PIXELS**2)).sum(axis=1)
        return explained / (self._n_patches + _FEW_PATCHES)
