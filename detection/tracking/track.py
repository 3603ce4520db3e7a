"""One object's course through a video: following it, noticing that it is lost, and recovering."""

from copy import copy

import numpy as np

from ...alignment.aspects import COUNT, STEP, Aspects, nearest_aspect
from ...alignment.evidence import gather_evidence
from ...alignment.flow import Sighting
from ...core import Rigid
from ...scenes import Symmetries
from .agreement import SEEN, SURFACE
from .colors import ColorMemory
from .occlusion import hidden_by
from .pictures import Picture
from .rivals import Rivals
from .search import Candidate, Search, angles_rad, best_of, blended, turns_within
from .settings import Settings

_NEAR_MARGIN, _WIDE_MARGIN = 0.45, 1.6  # radii round the outline
_LEVELS = 4
_PALETTE_FRAMES = 24
_STRIDE, _PACE = 1.5, 0.3  # radii that an object may well stray: at once, and for each lost frame
_NEAREST = 1.05  # radii


class Track:
    """Poses and symmetries here are of the unit frame."""

    def __init__(
        self, aspects: Aspects, symmetries: Symmetries, radius: float, settings: Settings
    ) -> None:
        self.aspects, self.symmetries, self.radius = aspects, symmetries, radius
        self.settings, self._rng = settings, np.random.default_rng(0)
        self._rivals = Rivals(aspects, symmetries)
        self._usual_area = float(np.median(aspects.sizes[:, COUNT] * aspects.sizes[:, STEP] ** 2))
        self.pose = Rigid.identity()  # the best guess, even while the object is lost
        self._coasted = self.pose  # the last pose seen, carried on by its motion
        self.forget()

    def forget(self) -> None:
        self._rivals.forget()
        self.confidence = self.visible_fraction = 0.0
        self._usual_quality = self._usual_surface = 0.0
        self.missed = self._age = 0  # frames since it was last seen, and since `begin`
        self._n_doubtful = 0  # frames in a row of less than the usual quality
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
        trial, settings = copy(self), self.settings
        if self.started:
            pose = self.symmetries.nearest(pose, self._coasted)
            usual = settings.regained_share * self._usual_quality
            least_quality = max(least_quality, min(usual, settings.clutter_quality))
        trial.begin(picture, pose, least_quality, given=False)
        if not trial.lost:
            vars(self).update(vars(trial))

    def begin(
        self, picture: Picture, pose: Rigid, least_quality: float, given: bool = True
    ) -> None:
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
        self._usual_quality, self._usual_surface = best.quality, best.measures[SURFACE]
        self._coasted, self._rivals.settled = pose, float(given)
        self._conclude(search, best, pose, least_quality, corrected=True)

    def advance(self, picture: Picture) -> None:
        """To the next frame."""
        settings, self._age = self.settings, self._age + 1
        if self.missed > settings.brief_loss:
            self._conclude(
                *(self._resume(picture) or self._search_frame(picture)),
                None,
                settings.least_quality,
            )
            return
        turn, shift = settings.momentum * self._motion
        center = np.maximum(self.pose.translation + shift, (-np.inf, -np.inf, _NEAREST))
        expected = Rigid(Rigid.from_rotvec_rad(turn).rotation @ self.pose.rotation, center)
        search, found = self._follow(picture, expected)
        best = self._rivals.least_sudden(search, best_of(found), expected)
        doubtful = best.quality < self._usual_quality - settings.doubt
        self._n_doubtful = self._n_doubtful + 1 if doubtful else 0
        if self._age % settings.audit_period == 0 or self._age == 2 or self._n_doubtful % 6 == 4:
            elsewhere, other = self._search_frame(picture)
            nearby = _shift(other.pose, best.pose) < 1
            # One far away may be a twin, in full view while this one is partly hidden.
            needed = best.quality + settings.doubt if nearby else 2 * best.quality
            if other.quality > max(needed, self._least_new(other)):
                self._conclude(elsewhere, other, None, settings.least_quality)
                return
            found += [other._replace(score=-np.inf)] * nearby
        clear = max(self._usual_quality, settings.clear_quality)
        clearness = min(max(best.quality, 0) / clear, 1) ** 3
        count = 64 if self.missed or self._age == 1 else settings.challengers * (self._age % 2)
        winner = self._rivals.challenge(search, best, found, clearness, count)
        best = winner or blended(best, found, settings)
        self._conclude(search, best, expected, settings.least_quality, bool(winner))

    def _follow(self, picture: Picture, expected: Rigid) -> tuple[Search, list[Candidate]]:
        """Search near the expected pose, then more and more widely while the best is poor."""
        settings, search = self.settings, self._search(picture, expected, _NEAR_MARGIN, expected)
        turns = turns_within(settings.near_starts, settings.near_turn_rad)
        starts = Rigid(turns @ expected.rotation, expected.translation).as_matrix()
        probe = 2 * float(np.linalg.norm(self._motion[0]))
        probe = min(probe, settings.probe_rad) * (probe > settings.distinct_rad)
        found = search.near(Rigid.from_matrix([*starts, self.pose.as_matrix()]), probe)
        if not self.missed and best_of(found).quality > self._usual_quality - settings.doubt:
            return search, found
        rough = self._search(picture, expected, _WIDE_MARGIN, expected, settings.rough_radius)
        poses = rough.wide(expected, settings.wide_starts)
        for again in (True, False):
            other = search
            if _shift(poses[0], expected) > _NEAR_MARGIN / 2:
                other = self._search(picture, poses[0], _NEAR_MARGIN, expected)
            more = other.settle(poses)
            search = other if best_of(more).score > best_of(found).score else search
            found += more
            if not again or best_of(found).quality > self._usual_quality - settings.doubt:
                break
            poses = rough.around(best_of(more).pose, expected)
        return search, found

    def _resume(self, picture: Picture) -> tuple[Search, Candidate] | None:
        """The pose near the last one seen, if the texture of that frame is still there."""
        assert self._before
        last = self._before.camera_from_unit
        search = self._search(picture, last, _NEAR_MARGIN, None)
        best = best_of(search.near(Rigid.stack([last, self._coasted])))
        return (search, best) if best.flow > self.settings.resumed_flow else None

    def _search_frame(self, picture: Picture) -> tuple[Search, Candidate]:
        """The best pose of any orientation, anywhere in the frame."""
        assert self._before
        last, settings = self._before.camera_from_unit, self.settings
        rough = self._search(picture, last, np.inf, None, settings.rough_radius).unbiased
        rough.table = self._memory.among(rough.evidence.labels(-1)).table
        batches = [rough.wide(self.pose if self.missed % 2 else last, settings.wide_starts)]
        # The longer it has been gone, the more its distance may have changed.
        spread = min(settings.zoom_rate * self.missed, 1) * self._rng.uniform(0.7, 1.3)
        spread *= 1 + (self.missed > settings.detection_period // 2) * (self.missed % 3)
        for zoom in (-spread, 0, spread) if self.missed > settings.brief_loss else (0,):
            ahead = max(last.translation[2] * np.exp(settings.whole_zoom * zoom), _NEAREST)
            centered = Rigid(last.rotation, np.array([0, 0, ahead]))
            batches.append(rough.anyhow(centered, settings.whole_starts, self._rng))
        poses = rough.ranked(Rigid.concatenate(batches), settings.finalists)
        search = self._search(picture, poses[0], _NEAR_MARGIN, None).unbiased
        found = search.settle(poses)
        found += search.settle(search.around(best_of(found).pose, poses[0]))
        found += self._rivals.look_alikes(search, best_of(found), 64)
        return search, self._rivals.least_sudden(search, best_of(found), self._coasted)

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
        most_radius: float | None = None,
    ) -> Search:
        """Of the part of the frame within `margin` radii of the pose's outline."""
        crop = picture.around(self.aspects, pose, margin, most_radius or self.settings.fine_radius)
        if self._colors is None:
            self._colors = ColorMemory.blank(crop.srgb)
        elif self._colors.age >= _PALETTE_FRAMES or (margin == np.inf and self.missed % 8 == 5):
            self._colors = self._colors.for_image(crop.srgb)
        hidden = hidden_by(picture.occluders, crop.lens, pose.translation[2] * self.radius)
        given = {"depth": crop.depth, "hidden": hidden, "n_levels": _LEVELS}
        evidence = gather_evidence(crop.srgb, crop.lens, self._colors.palette, **given)
        model = self.aspects, self.radius, self.settings
        return Search(*model, evidence, self._colors.table, self._before, expected)

    def _least_new(self, candidate: Candidate) -> float:
        """The quality that a pose needs if it does not follow from the last frame's."""
        sizes, settings = self.aspects.sizes, self.settings
        view = nearest_aspect(self.aspects.nearest, candidate.pose.as_matrix())
        # Seen edge on, a flat part looks like any line.
        thinness = max(1 - sizes[view, COUNT] * sizes[view, STEP] ** 2 / self._usual_area, 0)
        least = min(settings.regained_share * self._usual_quality, settings.ample_quality)
        least = max(least, min(self._usual_quality, settings.clutter_quality))
        travel = np.linalg.norm(candidate.pose.translation - self._coasted.translation)
        leap = min(max(travel - _STRIDE - _PACE * self.missed, 0), _STRIDE)
        leap *= self.missed < settings.first_detection
        return float(least + settings.thinness_cost * thinness + settings.leap_cost * leap)

    def _conclude(
        self,
        search: Search,
        best: Candidate,
        expected: Rigid | None,
        least: float,
        corrected: bool = False,
    ) -> None:
        """Decide whether `best` is the object, and if so learn from it. If it is `corrected`, it
        differs from the last pose by more than the object's motion."""
        settings, pose, quality = self.settings, best.pose, best.quality
        if self.symmetries:
            pose = self.symmetries.nearest(pose, expected or self._coasted)
        surprise = 1.0
        if expected:
            turned = float(angles_rad(pose.rotation, expected.rotation))
            gaps = turned / settings.sudden_rad, _shift(pose, expected) / settings.sudden_radii
            surprise = min(max(gaps) ** 2 + self.missed / (settings.brief_loss + 1), 1)
        least = max(least, settings.kept_share * self._usual_quality)
        least += surprise * max(self._least_new(best) - least, 0)
        margin = quality + settings.flow_weight * best.flow - least
        self.confidence = float(1 / (1 + np.exp(-settings.confidence_slope * margin)))
        if self.lost or best.measures[SEEN] < settings.least_seen:
            self.confidence, self.missed = 0.0, self.missed + 1
            self.pose, self._coasted = expected or pose, expected or self._coasted
            self._motion = settings.coasting * self._motion
            self._rivals.settled *= 0.5
            return
        if not expected:
            self._motion, self._n_doubtful = np.zeros((2, 3)), 0
            self._rivals.forget()
        elif not (corrected or self.missed):
            step = pose.rotation @ self.pose.rotation.T
            turn = (step - step.T)[(2, 0, 1), (1, 2, 0)] / 2  # the rotation vector, while small
            motion = np.array([turn, pose.translation - self.pose.translation])
            rate = settings.motion_rate * (1 - surprise)
            self._motion = (1 - surprise / 2) * (self._motion + rate * (motion - self._motion))
        self._rivals.settled = (1 - surprise) * (0.15 + 0.85 * self._rivals.settled) ** 0.7
        self._learn(Sighting(search.evidence, pose), best)

    def _learn(self, seen: Sighting, best: Candidate) -> None:
        settings, surface = self.settings, float(best.measures[SURFACE])
        self.pose = self._coasted = seen.camera_from_unit
        self._before, self.missed = seen, 0
        trust = 1 if best.quality > self._usual_quality - settings.doubt else settings.doubtful_rate
        self._colors = self._memory.after(self.aspects, seen, trust)
        self._usual_quality += trust * settings.usual_rate * (best.quality - self._usual_quality)
        self._usual_surface += trust * settings.usual_rate * (surface - self._usual_surface)
        colored = min(surface / (0.9 * self._usual_surface + 1e-6), 1)
        self.visible_fraction = float(best.measures[SEEN] * colored)


def _shift(pose: Rigid, other: Rigid) -> float:
    """How many radii apart two poses' centres appear."""
    first, second = pose.translation, other.translation
    return float(abs(first[:2] * second[2] / first[2] - second[:2]).max())
