"""Choosing among rough poses of a masked object, and polishing them against renders.

It goes from coarse to fine. Each step solves for the mask and the shading (`comparison.py`) and,
once the pose is near, for the photograph's own edges (`patches.py`), which need no mask.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import Capture, Lens, Rigid
from ..core.resampling import sampled
from ..render.direct import DirectEngine
from ..scenes import Material, Model, Scene, angle_between_deg
from ..scenes.rotations import OPTICAL_AXIS, facing
from .aspects import AspectRenderer
from .comparison import THICKNESS, UNKNOWNS, Comparison, Method, compare
from .least_squares import solve_weighted
from .patches import Patches, fit_patches, patch_jacobian
from .results import box_around
from .steps import LEAST_DISTANCE, move
from .windows import Window


class _Stage(NamedTuple):
    poses: int  # the most that go on
    margin: float  # by which a pose may cost more than the best and still go on
    side: int  # the most pixels across the object
    blur: float
    steps: int
    settled: float  # pixels: a shorter step is the last
    pull: float  # on the mask's thickness, towards zero
    patches: float = 0.0  # the weight of the photograph's own edges, beside mask and shading


@dataclass(frozen=True)
class _Tuning:
    """Fitted on renders of 16 benchmark objects. Thickness and patches were fitted on renders over
    clutter of the drill, mustard, airplane and featuretype, and on LM-O's first 20 frames."""

    stages: tuple[_Stage, ...] = (
        _Stage(14, np.inf, 40, 1.1, 2, 0.1, 0.02),
        _Stage(7, 8.0, 48, 1.0, 3, 0.1, 0.02),
        _Stage(5, 4.5, 72, 0.9, 5, 0.06, 0.002, 0.1),
        _Stage(3, 3.0, 256, 0.75, 5, 0.02, 0.002, 0.0015),
    )
    samples: int = 4
    outlier: float = 2.5  # standard deviations of a patch's shift
    most_patches: float = 0.06  # their weight however well they fit, since they err together
    longest_step: float = 0.2  # radians, or radii
    thickest: float = 0.05  # of the object's size: the most that a mask is too thick or thin
    exact_pixels: float = 1.0  # a mask that seems less thick or thin than this is exact
    exact_pull: float = 0.5
    same_pose_deg: float = 10.0
    tilt_deg: float = 7.0  # the best pose of a partly hidden object is retried on a grid this fine
    margin: float = 1 / 12  # of the object's size, round it


TUNING = _Tuning()


class Guess(NamedTuple):
    pose: Rigid  # camera from unit: see `aspects.py`
    lens: Lens
    prior: float = 0.0  # added to the cost
    cost: float = 0.0  # a pose that costs 1 more is about e times less likely; -18 is a close match
    thickness: float = 0.0  # pixels by which the mask is too thick
    visible_fraction: float = 1.0
    light: np.ndarray | None = None  # towards the main one, in the camera's frame

    def aimed(self, distance: float) -> "Guess":
        """The same picture, with the object at `distance` on the axis of another lens."""
        center = self.pose.translation
        pose = Rigid(facing(center) @ self.pose.rotation, distance * OPTICAL_AXIS)
        lens = self.lens.zoomed(distance / center[2], self.lens.project(center))
        return self._replace(pose=pose, lens=lens)


class Polisher:
    """Fits one model to photographs by rendering it. Keep it; threads may share it."""

    def __init__(self, model: Model, material: Material | None = None) -> None:
        self.model, self.renderer = model, AspectRenderer(model)
        self.engine = DirectEngine(Scene(model, material=material or Material()))
        vertices = model.vertices[model.used]
        self._points = (vertices[:: 1 + len(vertices) // 2000] - model.center) / model.radius

    def polish(self, capture: Capture, guesses: Sequence[Guess], hidden: bool) -> list[Guess]:
        """The few best `guesses`, moved to fit, the best first. Give the likeliest first.

        The capture's mask may be too thick, thin or ragged and, with `hidden`, may lack much of
        the object or spill onto its surroundings. If the capture has no lens, each guess's own
        stays aimed at the object. A pose that loses sight of the object is dropped.
        """
        if capture.box is None or not guesses:
            return []
        whole = Window.of(capture, 0.5 if hidden else 0.2)
        # Behind an alpha channel there may be nothing to see an outline against.
        has_edges = not capture.mask_is_alpha or np.ptp(whole.colors[:, whole.mask == 0], 1).any()
        for number, tuned in enumerate(TUNING.stages, 1):
            stage = tuned if has_edges else tuned._replace(patches=0.0)
            guesses = _distinct(guesses)[: stage.poses]
            if hidden and number == 2:
                guesses += _tilted(guesses[0])
            window, kept = self._window(whole, guesses[0], stage.side), []
            for guess in guesses:
                if guess.cost > guesses[0].cost + stage.margin:
                    continue
                # Thickness and distance are hard to tell apart, so a doubtful thickness is dropped.
                exact = number == len(TUNING.stages) and abs(guess.thickness) < TUNING.exact_pixels
                method = Method(stage.blur, hidden, TUNING.exact_pull if exact else stage.pull)
                kept.append(self._descend(window, guess, method, stage, capture.lens is None))
            if not (guesses := [guess for guess in kept if guess]):
                return []
        return _distinct(guesses)

    def _window(self, whole: Window, best: Guess, side: int) -> Window:
        """It holds the mask, and what the best guess says is hidden."""
        (rows, columns), beyond = whole.box, 0.0
        if box := box_around(whole.lens(best.lens), best.pose @ self._points):
            left, top, width, height = box
            beyond = max(columns.start - left, left + width + 1 - columns.stop)
            beyond = max(rows.start - top, top + height + 1 - rows.stop, beyond)
        longer = max(rows.stop - rows.start, columns.stop - columns.start)
        return whole.cropped(side, min(max(beyond / longer, TUNING.margin), 0.5))

    def _descend(
        self, window: Window, guess: Guess, method: Method, stage: _Stage, aimed: bool
    ) -> Guess | None:
        across, distance = max(window.mask.shape), guess.pose.translation[2]
        thickest = max(3, TUNING.thickest * across * window.factor)
        if distance < LEAST_DISTANCE:
            nearest = guess.pose.scaled(LEAST_DISTANCE / distance)
            guess, distance = guess._replace(pose=nearest), LEAST_DISTANCE
        for _ in range(stage.steps):
            lens = window.lens(guess.lens)
            layers = self._layers(lens, guess)
            found = compare(window, layers, lens, guess.pose, guess.thickness, method)
            if found is None:
                return None
            if stage.patches and not found.flawless:
                patches = fit_patches(layers[:-1], window.picture)
                found = _with_patches(found, patches, lens, guess.pose, stage.patches)
            step, matrix = np.empty(UNKNOWNS), guess.pose.as_matrix()
            solve_weighted(found.jacobian, found.wanted, found.weights, found.ridge, step)
            size = np.abs(step[:THICKNESS]).max()
            step *= TUNING.longest_step / max(size, TUNING.longest_step)
            move(matrix, step)
            thickness = guess.thickness + float(step[THICKNESS]) * window.factor
            guess = guess._replace(
                pose=Rigid.from_matrix(matrix),
                cost=found.cost + guess.prior,
                thickness=min(max(thickness, -thickest), thickest),
                visible_fraction=found.visible_fraction,
                light=found.light if found.light.any() else None,
            )
            guess = guess.aimed(distance) if aimed else guess
            if size * across / 2 < stage.settled:
                break
        return guess

    def _layers(self, lens: Lens, guess: Guess) -> np.ndarray:
        pose = guess.pose
        light = (-pose.translation if guess.light is None else guess.light) @ pose.rotation
        matrix = self.renderer.camera_from_object(pose).as_matrix()
        return self.engine.layers(lens, matrix, TUNING.samples, light / np.linalg.norm(light))


def _with_patches(
    found: Comparison, patches: Patches, lens: Lens, pose: Rigid, weight: float
) -> Comparison:
    """Like the layers, the patches weigh by the inverse of their own misfit."""
    shifts = patches.shifts.ravel()
    jacobian = np.zeros((UNKNOWNS, len(shifts)), np.float32)
    jacobian[:THICKNESS] = patch_jacobian(patches, lens, pose)
    in_view = sampled(found.in_view[None], patches.places[:2].T)
    weights = (in_view / (patches.variances + (patches.shifts / TUNING.outlier) ** 2)).ravel()
    total = weights.sum() + 1e-9
    weights *= min(weight / (weights @ shifts**2 / total + 1e-9), TUNING.most_patches)
    return found._replace(
        jacobian=np.hstack([found.jacobian, jacobian]),
        wanted=np.append(found.wanted, shifts),
        weights=np.append(found.weights, weights),
    )


def _tilted(guess: Guess) -> list[Guess]:
    """Part of an outline can fit a pose that is too far off for the shading to draw it in."""
    axes = np.array([(x, y, 0) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
    rotations = (
        Rigid.from_rotvec_rad(np.radians(TUNING.tilt_deg) * axes).rotation @ guess.pose.rotation
    )
    return [guess._replace(pose=pose) for pose in Rigid(rotations, guess.pose.translation)]


def _distinct(guesses: Sequence[Guess]) -> list[Guess]:
    """The cheapest first, without those that repeat a cheaper one."""
    ordered = sorted(guesses, key=lambda guess: guess.cost)
    rotations = np.array([guess.pose.rotation for guess in ordered])
    apart = angle_between_deg(rotations[:, None], rotations) >= TUNING.same_pose_deg
    kept: list[int] = []
    for index in range(len(ordered)):
        if apart[index, kept].all():
            kept.append(index)
    return [ordered[index] for index in kept]
