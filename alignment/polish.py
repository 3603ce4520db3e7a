"""Polishing rough poses against renders of the model, coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core import Capture, EigenposeError, Lens, Rigid
from ..core.masks import bounds
from ..core.rigid import rotation_from_rotvec_rad
from ..render.direct import DirectEngine
from ..render.engine import Shots
from ..scenes import Material, Model, Scene, angle_between_deg
from .comparison import Method, Render, compare
from .results import box_around
from .windows import Window


class _Stage(NamedTuple):
    poses: int  # the most that go on
    margin: float  # by which a pose may cost more than the best and still go on
    side: int  # the most pixels across the object
    blur: float
    steps: int
    settled: float  # pixels: a shorter step is the last
    edges: bool  # whether the photograph's own outline counts beside the mask's


@dataclass(frozen=True)
class _Tuning:
    """Fitted on renders of 16 benchmark objects; thickness, on LM-O's first 20 frames."""

    stages: tuple[_Stage, ...] = (
        _Stage(14, np.inf, 40, 1.1, 2, 0.1, False),
        _Stage(7, 8.0, 48, 1.0, 3, 0.1, False),
        _Stage(5, 4.5, 72, 0.9, 5, 0.06, True),
        _Stage(3, 3.0, 128, 0.7, 5, 0.02, True),
    )
    samples: int = 4
    longest_step: float = 0.2  # radians, or radii
    thickest: float = 0.05  # of the object's size: the most that a mask is too thick or thin
    exact_pixels: float = 1.0  # a mask that seems less thick or thin than this is exact
    same_pose_deg: float = 10.0
    nearest: float = 1.05  # radii: the step's linear model needs the whole object ahead
    margin: float = 1 / 12  # of the object's size, round it


TUNING = _Tuning()


class Polished(NamedTuple):
    camera_from_object: Rigid
    lens: Lens
    cost: float  # a pose that costs 1 more is about e times less likely; -18 is a close match
    visible_fraction: float
    start: int  # which of the rough poses it came from


class _Guess(NamedTuple):
    rotation: np.ndarray
    center: np.ndarray  # (3,) the object's middle in the camera's frame
    lens: Lens
    start: int
    prior: float
    thickness: float | None  # pixels by which the mask is too thick
    cost: float = 0.0
    visible_fraction: float = 1.0
    light: np.ndarray | None = None


class Polisher:
    """Fits one model to photographs by rendering it. Keep it; threads may share it."""

    def __init__(self, model: Model, material: Material | None = None) -> None:
        self.model = model
        self.engine = DirectEngine(Scene(model, material=material or Material()))
        self._vertices = model.vertices[model.used]

    def polish(
        self,
        capture: Capture,
        poses: Rigid,
        lenses: Sequence[Lens] | None = None,
        priors: Sequence[float] | None = None,
        hidden: bool = False,
    ) -> list[Polished]:
        """The few best of `poses` (n,), moved to fit, the best first. Give the likeliest first.

        The capture's mask, if it has one, says which pixels show the object; it may be too thick
        or thin. With `hidden`, it may lack much of the object.

        A capture without a lens needs `lenses`, one aimed at the
        object for each pose, and these shift and zoom in place of the object. `priors` add to the
        costs. A pose that loses sight of the object is dropped.
        """
        if capture.lens is not None:
            lenses = [capture.lens] * len(poses)
        if lenses is None:
            raise EigenposeError(f"Polishing a pose in {capture.name} needs its camera.")
        centers, thickness = poses @ self.model.center, None if capture.mask is None else 0.0
        guesses = [
            _Guess(poses.rotation[i], centers[i], lenses[i], i, prior, thickness)
            for i, prior in enumerate(priors or [0.0] * len(poses))
        ]
        if (box := self._box(capture, guesses[0])) is None:
            return []
        whole = Window.of(capture, box, 0.5 if hidden or thickness is None else 0.2)
        # Behind an alpha channel there is nothing to see an outline against.
        has_edges = not capture.mask_is_alpha or np.ptp(whole.colors[:, whole.mask == 0], 1).any()
        for stage in TUNING.stages:
            guesses = _distinct(guesses)[: stage.poses]
            guesses = [g for g in guesses if g.cost <= guesses[0].cost + stage.margin]
            window = self._window(whole, guesses, stage.side)
            edges = thickness is None or bool(has_edges and stage.edges)
            for index, guess in enumerate(guesses):
                # Thickness and distance are hard to tell apart, so a doubtful thickness is dropped.
                exact = (
                    stage is TUNING.stages[-1] and abs(guess.thickness or 0) < TUNING.exact_pixels
                )
                method = Method(stage.blur, edges, hidden and thickness is not None, exact)
                guesses[index] = self._descend(window, guess, method, stage, capture.lens is None)
            if not (guesses := [guess for guess in guesses if guess.cost < np.inf]):
                return []
        return [
            Polished(self._pose(g), g.lens, g.cost, g.visible_fraction, g.start)
            for g in _distinct(guesses)
        ]

    def _pose(self, guess: _Guess) -> Rigid:
        return Rigid(guess.rotation, guess.center - guess.rotation @ self.model.center)

    def _box(self, capture: Capture, guess: _Guess) -> tuple[slice, slice] | None:
        if capture.mask is not None:
            return bounds(capture.mask) if capture.mask.any() else None
        return self._reach(guess.lens, guess)

    def _reach(self, lens: Lens, guess: _Guess) -> tuple[slice, slice] | None:
        """The rows and columns that the object covers."""
        box = box_around(
            lens, self._pose(guess) @ self._vertices[:: 1 + len(self._vertices) // 2000]
        )
        if box is None or min(box[2:]) < 1:
            return None
        left, top, width, height = map(round, box)
        return slice(top, top + height + 1), slice(left, left + width + 1)

    def _window(self, whole: Window, guesses: Sequence[_Guess], side: int) -> Window:
        """It holds the mask, and what the best guess says is hidden."""
        best = guesses[0]
        reach = self._reach(whole.lens(best.lens.pinhole), best) or whole.box
        if best.thickness is None:
            return whole.cropped(reach, side, 2 * TUNING.margin)
        box = whole.box
        beyond = max(
            max(a.start - b.start, b.stop - a.stop) for a, b in zip(box, reach, strict=True)
        )
        longer = max(span.stop - span.start for span in box)
        return whole.cropped(box, side, max(TUNING.margin, min(beyond / longer, 0.5)))

    def _descend(
        self, window: Window, guess: _Guess, method: Method, stage: _Stage, aimed: bool
    ) -> _Guess:
        radius, across = self.model.radius, max(window.mask.shape)
        thickest = max(3, TUNING.thickest * across * window.factor)
        for _ in range(stage.steps):
            render = self._render(window.lens(guess.lens.pinhole), guess)
            found = compare(window, render, guess.thickness, method)
            size = np.abs(found.step[:6] / [1, 1, 1, radius, radius, 1]).max()
            step = found.step * TUNING.longest_step / max(size, TUNING.longest_step)
            guess = _moved(guess, step, aimed)._replace(
                cost=found.cost + guess.prior,
                visible_fraction=found.visible_fraction,
                light=found.light if found.light.any() else None,
            )
            if guess.thickness is not None:
                thickness = np.clip(guess.thickness + step[6], -thickest, thickest)
                guess = guess._replace(thickness=float(thickness))
            if size * across / 2 < stage.settled:
                break
        return guess

    def _render(self, lens: Lens, guess: _Guess) -> Render:
        center = guess.center * max(1, TUNING.nearest * self.model.radius / guess.center[2])
        pose = self._pose(guess._replace(center=center)).as_matrix()[None]
        light = (-center if guess.light is None else guess.light) @ guess.rotation
        lights = (light / np.linalg.norm(light)).reshape(1, 1, 1, 3)
        images, masks = self.engine.shoot(Shots(lens, pose, lights, TUNING.samples))
        depth, normals, color = (each[0] for each in self.engine.geometry(lens, pose))
        return Render(lens, center, images[0, 0, ..., 0], masks[0], depth, normals, color[..., 0])


def _distinct(guesses: Sequence[_Guess]) -> list[_Guess]:
    """The cheapest first, without those that repeat a cheaper one."""
    ordered = sorted(guesses, key=lambda guess: guess.cost)
    rotations = np.array([guess.rotation for guess in ordered])
    apart = angle_between_deg(rotations[:, None], rotations) >= TUNING.same_pose_deg
    kept: list[int] = []
    for index in range(len(ordered)):
        if apart[index, kept].all():
            kept.append(index)
    return [ordered[index] for index in kept]


def _moved(guess: _Guess, step: np.ndarray, aimed: bool) -> _Guess:
    """With an `aimed` lens the object stays on the axis, and the lens shifts and zooms instead."""
    rotation, zoom = rotation_from_rotvec_rad(step[:3]) @ guess.rotation, np.exp(step[5])
    center, lens = guess.center + np.append(step[3:5], 0), guess.lens
    if not aimed:
        return guess._replace(rotation=rotation, center=center / zoom)
    cx, cy = lens.project(center).tolist()
    lens = replace(lens, fx=lens.fx * zoom, fy=lens.fy * zoom, cx=cx, cy=cy)
    return guess._replace(rotation=rotation, lens=lens)
