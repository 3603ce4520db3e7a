"""One object's course through a video: following it, noticing that it is lost, and recovering."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...alignment.aspects import Aspects
from ...alignment.crops import crop_frame
from ...alignment.evidence import gather_evidence
from ...alignment.flow import Sighting
from ...core import Lens, Rigid
from ...scenes import Symmetries
from .agreement import MEMORY, SEEN
from .colors import ColorMemory
from .occlusion import Occluder, hidden_by
from .places import ChanceMap
from .rivals import Rivals
from .search import Candidates, Search, angles_rad, turns_within
from .settings import Settings

_NEAR_MARGIN, _WIDE_MARGIN = 0.45, 1.5  # radii round the outline
_MOST_RADIUS = 150  # pixels: a larger object is shrunk
_ROUGH_RADIUS = 70
_LEVELS = 4
_PALETTE_FRAMES = 24
_AUDIT_FRAMES = 48
_NEAREST = 1.05  # radii


class Picture(NamedTuple):
    """What a track reads of one frame."""

    srgb: np.ndarray
    depth: np.ndarray | None
    lens: Lens
    occluders: Sequence[Occluder] = ()


class Track:
    def __init__(
        self, aspects: Aspects, symmetries: Symmetries, radius: float, settings: Settings
    ) -> None:
        """`symmetries` are of the unit frame, as are all poses here."""
        self.aspects, self.symmetries, self.radius = aspects, symmetries, radius
        self.settings, self._rng = settings, np.random.default_rng(0)
        self.pose: Rigid | None = None  # the best guess, even while the object is lost
        self.confidence = 0.0
        self.missed = 0  # frames since it was last seen
        self.measures = np.zeros(0)
        self._motion = np.zeros((2, 3))  # a frame's turn and shift, in the camera's axes
        self._colors: ColorMemory | None = None
        self._before: Sighting | None = None
        self._usual = 0.0  # quality
        self._age = 0
        self._rivals = Rivals(aspects, symmetries)

    @property
    def lost(self) -> bool:
        return self.confidence < 0.5

    def begin(self, picture: Picture, pose: Rigid) -> None:
        """From a pose that is nearly right in this frame, forgetting all before it."""
        self._colors, self._before, self._age = None, None, 0
        self._rivals.forget()
        self._motion, self.missed = np.zeros((2, 3)), 0
        search = self._search(picture, pose, _NEAR_MARGIN, None)
        assert self._colors
        found = None
        for _ in range(2):
            colors = self._colors.after(self.aspects, Sighting(search.evidence, pose))
            search.table, search.expected = colors.table, pose
            found = search.near(Rigid.stack([pose])) | search.finish(Rigid.stack([pose]))
            pose = found.poses[0]
        assert found
        self._usual, self.pose = float(found.quality[0]), pose
        self._conclude(search, found)

    def advance(self, picture: Picture) -> None:
        """To the next frame."""
        assert self.pose
        settings, self._age = self.settings, self._age + 1
        if self.missed > settings.brief_loss:
            self._conclude(*self._recover(picture, self.pose))
            return
        expected = self.predicted(self.pose)
        search = self._search(picture, expected, _NEAR_MARGIN, expected)
        turns = turns_within(settings.near_starts, 0.2)
        starts = Rigid(turns @ expected.rotation, expected.translation)
        found = search.near(Rigid.concatenate([starts, self.pose[None]]))
        if self.missed or found.quality[0] < self._usual - settings.doubt:
            rough = self._search(picture, expected, _WIDE_MARGIN, expected, _ROUGH_RADIUS)
            poses = rough.wide(expected, settings.wide_starts)
            if not _within(poses[0], expected, _NEAR_MARGIN - 0.1):
                search = self._search(picture, poses[0], _NEAR_MARGIN, expected)
            found |= search.settle(poses)
        if self._age % _AUDIT_FRAMES == 0 or self._age in (2, 8) or self.missed:
            best = found.poses[0]
            alone = replace(search, before=None, expected=None)
            found |= search.settle(alone.anyhow(best, best.translation[None], 250, self._rng))
        clearness = min(max(found.quality[0], 0) / max(self._usual, 1), 1) ** 3
        thorough = bool(self.missed) or self._age == 1
        if winner := self._rivals.challenge(search, found, clearness, thorough):
            found, self.pose = winner, None
        self._conclude(search, found)

    def predicted(self, pose: Rigid) -> Rigid:
        turn, shift = self.settings.momentum * self._motion
        center = pose.translation + shift
        center[2] = max(center[2], _NEAREST)
        return Rigid(Rigid.from_rotvec_rad(turn).rotation @ pose.rotation, center)

    def _recover(self, picture: Picture, guess: Rigid) -> tuple[Search, Candidates]:
        """Seek the object's colours all over the frame, and try every orientation there."""
        assert self._colors
        anchor = self._before.camera_from_unit if self._before else guess
        ahead = anchor.translation[2] * np.exp(0.15 * self._rng.normal())
        centered = Rigid(anchor.rotation, np.array([0, 0, max(ahead, _NEAREST)]))
        rough = self._search(picture, centered, np.inf, None, _ROUGH_RADIUS)
        rough.table = self._colors.among(rough.evidence.labels(-1)).table
        chances = ChanceMap.of(rough.evidence, rough.table, centered.translation[2])
        places = chances.best_places(self.aspects, centered, 3)[[0, 0, 0, 1, 1, 2]]
        poses = rough.anyhow(centered, places, self.settings.whole_starts, self._rng)
        hunches = [Rigid(anchor.rotation, places[[0, 3, 5]]), guess[None], anchor[None]]
        poses = rough.narrow(Rigid.concatenate([poses, *hunches]))
        search = self._search(picture, poses[0], _NEAR_MARGIN, None)
        best = search.settle(poses)
        return search, best | search.settle(search.wide(best.poses[0], self.settings.wide_starts))

    def _search(
        self,
        picture: Picture,
        pose: Rigid,
        margin: float,
        expected: Rigid | None,
        most_radius: float = _MOST_RADIUS,
    ) -> Search:
        """Of the part of the frame within `margin` radii of the pose's outline."""
        lens, distance = picture.lens.pinhole, pose.translation[2]
        view = (self.aspects.rotations[:, 2] @ (pose.translation @ pose.rotation)).argmax()
        points = pose @ self.aspects.edges[view, :3, :48].T
        pixels, radius = (
            lens.project(np.maximum(points, (-np.inf, -np.inf, 0.1))),
            lens.fx / distance,
        )
        box = np.concatenate([pixels.min(0) - margin * radius, pixels.max(0) + margin * radius])
        crop = crop_frame(
            *picture[:3], box, int(min(radius, max(lens.shape) / 2) / most_radius) + 1
        )
        if self._colors is None:
            self._colors = ColorMemory.blank(crop.srgb)
        elif self._age % _PALETTE_FRAMES == 0 and margin != _WIDE_MARGIN:
            self._colors = self._colors.for_image(crop.srgb)
        hidden = hidden_by(picture.occluders, crop.lens, distance * self.radius)
        given = {"depth": crop.depth, "hidden": hidden, "n_levels": _LEVELS}
        evidence = gather_evidence(crop.srgb, crop.lens, self._colors.palette, **given)
        model = self.aspects, self.symmetries, self.radius, self.settings
        return Search(*model, evidence, self._colors.table, self._before, expected)

    def _conclude(self, search: Search, found: Candidates) -> None:
        assert self._colors
        pose, last, quality = found.poses[0], self.pose, float(found.quality[0])
        if self.symmetries and last:
            pose = self.symmetries.nearest(pose, search.expected or last)
        self.measures = found.measures[0]
        lead = max(self._rivals.lead, -1)
        self.log = [
            quality,
            self._usual,
            self.measures[MEMORY],
            found.flow[0],
            self.missed,
            lead,
            self._before is None,
            *self.measures,
        ]
        logit = 0.8 * (
            quality + 3 * found.flow[0] - max(4.0, (0.55 if self.missed else 0.45) * self._usual)
        )
        self.confidence = float(1 / (1 + np.exp(-logit))) * (self.measures[SEEN] > 0.15)
        if self.lost:
            self.missed += 1
            self.pose = search.expected or pose
            self._motion *= 0.7
            return
        if last and search.expected:
            turn = Rigid(pose.rotation @ last.rotation.T, pose.translation).as_rotvec_rad()
            motion = np.array([turn, pose.translation - last.translation])
            sudden = np.linalg.norm(motion - self._motion, axis=1) > (0.25, 0.6)
            self._motion = self._motion if sudden.any() or self.missed else motion
        self.pose, self.missed = pose, 0
        self._before = Sighting(search.evidence, pose)
        self._colors = self._colors.after(self.aspects, self._before)
        rate = self.settings.usual_rate * (1 if quality > self._usual - 2 else 0.3)
        self._usual += rate * (quality - self._usual)


def _within(pose: Rigid, other: Rigid, radii: float) -> bool:
    """Whether two poses' centres appear less than `radii` apart."""
    first, second = pose.translation, other.translation
    return bool(abs(first[:2] * second[2] / first[2] - second[:2]).max() < radii)
