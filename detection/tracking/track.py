"""One object's course through a video: following it, noticing that it is lost, and recovering."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ...alignment.aspects import Aspects, nearest_aspect
from ...alignment.crops import crop_frame
from ...alignment.evidence import gather_evidence
from ...alignment.flow import Sighting
from ...core import Lens, Rigid
from ...scenes import Symmetries
from .agreement import MEMORY, SEEN, SURFACE
from .colors import ColorMemory
from .occlusion import Occluder, hidden_by
from .rivals import Rivals
from .search import Candidate, Search, angles_rad, best_of, turns_within
from .settings import Settings

_NEAR_MARGIN, _WIDE_MARGIN = 0.45, 1.6  # radii round the outline
_FINE_RADIUS, _ROUGH_RADIUS = 150, 80  # pixels: a larger object is shrunk
_LEVELS = 4
_PALETTE_FRAMES, _AUDIT_FRAMES = 24, 48
_NEAREST = 1.05  # radii


class Picture(NamedTuple):
    """What a track reads of one frame."""

    srgb: np.ndarray
    depth: np.ndarray | None
    lens: Lens
    occluders: Sequence[Occluder] = ()


class Track:
    """Poses and symmetries here are of the unit frame."""

    def __init__(
        self, aspects: Aspects, symmetries: Symmetries, radius: float, settings: Settings
    ) -> None:
        self.aspects, self.symmetries, self.radius = aspects, symmetries, radius
        self.settings, self._rng = settings, np.random.default_rng(0)
        self._rivals = Rivals(aspects, symmetries)
        self.pose = Rigid.identity()  # the best guess, even while the object is lost
        self.forget()

    def forget(self) -> None:
        self._rivals.forget()
        self.confidence = self.visible_fraction = 0.0
        self.usual_quality = self._usual_surface = 0.0
        self.missed = self._age = 0  # frames since it was last seen, and since `begin`
        self._motion = np.zeros((2, 3))  # a frame's turn and shift, in the camera's axes
        self._colors: ColorMemory | None = None
        self._before: Sighting | None = None

    @property
    def lost(self) -> bool:
        return self.confidence < 0.5

    @property
    def started(self) -> bool:
        """Whether the object has been seen since `begin`, so that `advance` can look for it."""
        return self._before is not None

    def adopt(self, picture: Picture, pose: Rigid, least_quality: float) -> None:
        """Begin again from a detected pose if the frame bears it out; else change nothing."""
        trial = copy(self)
        trial.begin(picture, self.symmetries.nearest(pose, self.pose) if self.started else pose, least_quality)
        if not trial.lost:
            vars(self).update(vars(trial))

    def begin(self, picture: Picture, pose: Rigid, least_quality: float) -> None:
        """From a pose that is roughly right in this frame, forgetting all before it."""
        self.forget()
        search = self._search(picture, pose, 2 * _NEAR_MARGIN, pose)
        blank = self._memory

        def learn(guess: Rigid) -> None:
            search.table = blank.after(self.aspects, Sighting(search.evidence, guess)).table

        learn(pose)
        found = search.near(pose[None]) + search.finish(pose[None])
        other = best_of(search.settle(search.wide(pose, self.settings.wide_starts)))
        best = other if other.score > best_of(found).score + 1 else best_of(found)
        learn(best.pose)
        best = best_of(search.finish(best.pose[None]))
        self.usual_quality, self._usual_surface = best.quality, best.measures[SURFACE]
        self._conclude(search, best, pose, follows=False, least=least_quality)

    def advance(self, picture: Picture) -> None:
        """To the next frame."""
        settings, self._age = self.settings, self._age + 1
        if self.missed > settings.brief_loss:
            self._recover(picture)
            return
        turn, shift = settings.momentum * self._motion
        center = np.maximum(self.pose.translation + shift, (-np.inf, -np.inf, _NEAREST))
        expected = Rigid(Rigid.from_rotvec_rad(turn).rotation @ self.pose.rotation, center)
        search = self._search(picture, expected, _NEAR_MARGIN, expected)
        turns = turns_within(settings.near_starts, settings.near_turn_rad)
        starts = Rigid(turns @ expected.rotation, center).as_matrix()
        found = search.near(Rigid.from_matrix([*starts, self.pose.as_matrix()]))
        if self.missed or best_of(found).quality < self.usual_quality - settings.doubt:
            rough = self._search(picture, expected, _WIDE_MARGIN, expected, _ROUGH_RADIUS)
            search, found = self._settle(
                picture, rough.wide(expected, settings.wide_starts), search, found
            )
            if best_of(found).quality < self.usual_quality - settings.deep_doubt:
                guess = best_of(found).pose
                more = rough.wide(
                    Rigid(self.pose.rotation, guess.translation), 2 * settings.wide_starts
                )
                search, found = self._settle(picture, more, search, found)
        best = self._rivals.least_sudden(search, best_of(found), expected)
        if self._age % _AUDIT_FRAMES == 0 or self._age in (2, 8):
            rough = search.unbiased.anyhow(best.pose, settings.whole_starts, self._rng)
            found += search.unbiased.settle(rough)
        clearness = min(max(best.quality, 0) / max(self.usual_quality, 1), 1) ** 3
        count = 64 if self.missed or self._age == 1 else settings.challengers * (self._age % 2)
        winner = self._rivals.challenge(search, best, found, clearness, count)
        self._conclude(search, winner or best, expected, follows=not winner)

    def _settle(
        self, picture: Picture, rough: Rigid, search: Search, found: list[Candidate]
    ) -> tuple[Search, list[Candidate]]:
        """Add finished `rough` poses to `found`, in another crop if the best is outside this one."""
        there, here = rough.translation[0], best_of(found).pose.translation
        if abs(there[:2] * here[2] / there[2] - here[:2]).max() < _NEAR_MARGIN / 2:
            return search, found + search.settle(rough)
        elsewhere = self._search(picture, rough[0], _NEAR_MARGIN, search.expected)
        more = elsewhere.settle(rough)
        return elsewhere if best_of(more).score > best_of(found).score else search, found + more

    def _recover(self, picture: Picture) -> None:
        """Seek the object's colours all over the frame, and try every orientation there."""
        assert self._before
        last, settings = self._before.camera_from_unit, self.settings
        ahead = max(last.translation[2] * np.exp(0.2 * self._rng.normal()), _NEAREST)
        centered = Rigid(last.rotation, np.array([0, 0, ahead]))
        rough = self._search(picture, centered, np.inf, None, _ROUGH_RADIUS)
        rough.table = self._memory.among(rough.evidence.labels(-1)).table
        anyhow = rough.unbiased.anyhow(centered, settings.whole_starts, self._rng)
        hunches = rough.wide(last, settings.wide_starts), Rigid.stack([self.pose])
        poses = rough.unbiased.ranked(Rigid.concatenate([anyhow, *hunches]), settings.finalists)
        search = self._search(picture, poses[0], _NEAR_MARGIN, None).unbiased
        found = search.settle(poses)
        found += search.settle(search.wide(best_of(found).pose, settings.wide_starts))
        best = best_of(found)
        best = self._rivals.challenge(search, best, found, 1, 64) or best
        self._rivals.forget()
        best = self._rivals.least_sudden(search, best, last)
        self._conclude(search, best, None, follows=False)

    @property
    def _memory(self) -> ColorMemory:
        assert self._colors
        return self._colors

    def _search(
        self,
        picture: Picture,
        pose: Rigid,
        margin: float,
        expected: Rigid | None,
        most_radius: float = _FINE_RADIUS,
    ) -> Search:
        """Of the part of the frame within `margin` radii of the pose's outline."""
        lens, distance = picture.lens.pinhole, pose.translation[2]
        view = nearest_aspect(self.aspects.nearest, pose.as_matrix())
        points = np.maximum(pose @ self.aspects.edges[view, :3, :48].T, (-np.inf, -np.inf, 0.1))
        pixels, radius = lens.project(points), min(lens.fx / distance, max(lens.shape) / 2)
        box = np.concatenate([pixels.min(0) - margin * radius, pixels.max(0) + margin * radius])
        factor = int(max(radius / most_radius, max(lens.shape) / 700 * (margin == np.inf))) + 1
        crop = crop_frame(picture.srgb, picture.depth, picture.lens, box, factor)
        if self._colors is None:
            self._colors = ColorMemory.blank(crop.srgb)
        elif self._colors.age >= _PALETTE_FRAMES:
            self._colors = self._colors.for_image(crop.srgb)
        hidden = hidden_by(picture.occluders, crop.lens, distance * self.radius)
        given = {"depth": crop.depth, "hidden": hidden, "n_levels": _LEVELS}
        evidence = gather_evidence(crop.srgb, crop.lens, self._colors.palette, **given)
        model = self.aspects, self.radius, self.settings
        return Search(*model, evidence, self._colors.table, self._before, expected)

    def _conclude(
        self, search: Search, best: Candidate, expected: Rigid | None, follows: bool, least: float | None = None
    ) -> None:
        """Decide whether `best` is the object, and if so learn from it."""
        settings, pose, quality = self.settings, best.pose, best.quality
        if self.symmetries:
            pose = self.symmetries.nearest(pose, expected or self.pose)
        turned = float(angles_rad(pose.rotation, (expected or self.pose).rotation))
        self.measures = best.measures
        self.log = [
            quality,
            self.usual_quality,
            best.measures[MEMORY],
            best.flow,
            self.missed,
            self._rivals.lead,
            turned,
            follows,
            *best.measures,
        ]
        logit = 0.8 * (
            quality + 3 * best.flow - max(least or settings.least_quality, (0.6 if self.missed else 0.45) * self.usual_quality)
        )
        self.confidence = float(1 / (1 + np.exp(-logit))) * (best.measures[SEEN] > 0.15)
        if self.lost:
            self.pose, self._motion = expected or pose, settings.coasting * self._motion
            self.missed += 1
            return
        if follows and not self.missed:
            turn = Rigid.from_rotation(pose.rotation @ self.pose.rotation.T).as_rotvec_rad()
            motion = np.array([turn, pose.translation - self.pose.translation])
            if (np.linalg.norm(motion - self._motion, axis=1) < settings.sudden).all():
                self._motion = self._motion + settings.motion_rate * (motion - self._motion)
            else:
                self._motion = (self._motion + motion) / 4
        self.pose, self.missed = pose, 0
        self._before = Sighting(search.evidence, pose)
        self._colors = self._memory.after(self.aspects, self._before)
        rate = settings.usual_rate * (1 if quality > self.usual_quality - settings.doubt else 0.3)
        self.usual_quality += rate * (quality - self.usual_quality)
        self._usual_surface += rate * (best.measures[SURFACE] - self._usual_surface)
        colored = min(best.measures[SURFACE] / (0.9 * self._usual_surface + 1e-6), 1)
        self.visible_fraction = float(best.measures[SEEN] * colored)
