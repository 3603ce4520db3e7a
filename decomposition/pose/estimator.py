"""The stages in order: search the eigenspace, refine on the manifold, polish on the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...alignment.results import Box, box_around
from ...core import CameraSource, Capture, EigenposeError, Rigid, load_capture
from ...core.capture import ImageSource
from ...core.workers import one_blas_thread, thread_count
from ...scenes.rotations import angle_about_rad, facing, nearest_rotations, object_from_grid
from ..eigenspace import Eigenspace, load_eigenspace
from ..matrix import in_parallel
from ..training import TrainingSet
from .fits import Fit, prior_near, ranked
from .matching import EigenspaceMatcher, Match
from .models import ModelSource, fitters_for
from .readings import Reading, readings_of
from .results import Estimate, Failure, Pose

_BATCH = 50  # the most queries whose arrays are worked on together
_BATCH_PIXELS = 2**22  # fewer, if they are large


class Estimator:
    """Names the object in an image and finds its pose. It prepares once, so keep it.

    `model` polishes poses by rendering; give several for several objects. `search` is "refine",
    or one of the published searches, "nearest" and "centroid".
    """

    def __init__(
        self,
        space: Eigenspace | str | Path,
        model: ModelSource | Sequence[ModelSource] | None = None,
        *,
        search: str = "refine",
    ) -> None:
        self.space = load_eigenspace(space)
        self._fitters = fitters_for(self.space.objects, model)
        with one_blas_thread():  # its other threads would spin on, and take a core from the queries
            self._matcher = EigenspaceMatcher(self.space, search, list(self._fitters))

    def estimate(
        self,
        image: ImageSource | Capture,
        camera: CameraSource | None = None,
        *,
        mask: ImageSource | None = None,
        cropped: bool = False,
        start: Pose | Rigid | np.ndarray | None = None,
    ) -> Estimate:
        """The pose in one image; the arguments are those of `load_capture`.

        `start` is a pose that is probably near, such as the last frame's: an earlier result, a
        `Rigid`, or a matrix of 4 x 4 or 3 x 3. It wins among poses that fit alike, as those of a
        symmetric part do, and loses to one that fits clearly better.
        """
        readings = self._readings(load_capture(image, camera, mask=mask, cropped=cropped))
        (found,) = self._batch([readings], None if start is None else _as_rigid(start))
        return found

    def estimate_all(
        self, read: Callable[[int], Capture], count: int, name: Callable[[int], str] | None = None
    ) -> Iterator[Estimate | Failure]:
        """The poses in `count` captures, which `read` fetches as they are needed, on all cores.

        An image's error is raised or, given the images' `name`s, is its `Failure`.
        """
        size = 1 if self._fitters else min(_BATCH, 1 + count // thread_count())

        def work(indices: range) -> list[Estimate | Failure]:
            results: dict[int, Estimate | Failure] = {}
            waiting: dict[int, list[Reading]] = {}
            for index in indices:
                try:
                    waiting[index] = self._readings(read(index))
                except EigenposeError as error:
                    if name is None:
                        raise
                    results[index] = Failure(name(index), str(error))
                pixels = sum(len(each) * each[0].photograph.mask.size for each in waiting.values())
                if waiting and (pixels > _BATCH_PIXELS or index == indices[-1]):
                    results.update(zip(waiting, self._batch(list(waiting.values())), strict=True))
                    waiting = {}
            return [results[index] for index in indices]

        spans = [range(count)[start : start + size] for start in range(0, count, size)]
        for batch in in_parallel(work, spans, "estimate"):
            yield from batch

    def _readings(self, capture: Capture) -> list[Reading]:
        if self._matcher.whole_frames and capture.mask is None:
            capture = replace(capture, mask=np.ones(capture.shape, np.float32))
        readings = readings_of(capture)
        self._matcher.check_size(capture)
        return readings

    def _batch(self, images: list[list[Reading]], start: Rigid | None = None) -> list[Estimate]:
        every = [reading for readings in images for reading in readings]
        matches, found = iter(self._matcher.match(every, start.rotation if start else None)), []
        for readings in images:
            pairs = zip(readings, islice(matches, len(readings)), strict=True)
            reading, match = min(pairs, key=lambda pair: pair[0].prior + pair[1].best.cost)
            box = _box_of(reading.capture)
            fits = self._polished(reading.capture, match, start)
            first, *others = (self._pose(*each, box) for each in ranked(fits))
            rest = {"alternatives": tuple(others), "nearest": match.nearest}
            found.append(Estimate(**vars(first), image=reading.capture.name, **rest))
        return found

    def _polished(self, capture: Capture, match: Match, start: Rigid | None) -> list[Fit]:
        best = match.best
        if not (fitter := self._fitters.get(best.object)):
            return match.fits
        given, own = None, [fit for fit in match.fits if fit.object == best.object]
        if start and best.calibrated and (center := start @ fitter.model.center)[2] > 0:
            prior = prior_near(start.rotation, own)
            given = best._replace(pose=Rigid(start.rotation, center), prior=prior)
        own = fitter.fit(capture, own, given)
        if not own:
            return match.fits
        shift = best.cost - min(fit.cost for fit in own)  # rival objects keep their odds
        others = [fit for fit in match.fits if fit.object != best.object]
        return others + [fit._replace(cost=fit.cost + shift) for fit in own]

    def _pose(self, fit: Fit, confidence: float, box: Box | None) -> Pose:
        training = self.space.objects[fit.object]
        middle, radius, unit = training.center, training.radius or 1.0, training.unit
        if fit.visible_fraction is not None:  # it was polished
            fitter = self._fitters[fit.object]
            middle, radius, unit = fitter.model.center, fitter.model.radius, fitter.unit
            box = box_around(fit.lens, fit.pose @ fitter.vertices)
        known = fit.calibrated and middle is not None
        return Pose(
            training.name,
            fit.pose.rotation.copy(),
            fit.pose @ -np.asarray(middle) if known else None,
            _azimuth_deg(training, fit),
            confidence,
            fit.lens,
            fit.pose.translation.copy(),
            radius,
            unit if known else None,
            box,
            fit.visible_fraction,
        )


def _as_rigid(start: Any) -> Rigid:
    if isinstance(start, Pose):
        return start.camera_from_object
    if not isinstance(start, Rigid):
        turn_only = np.shape(start) == (3, 3)
        start = Rigid(start, np.full(3, np.nan)) if turn_only else Rigid.from_matrix(start)
    rotation, wrong = nearest_rotations(start.rotation)
    if start.shape or wrong:
        raise EigenposeError("start must be one pose, whose 3 x 3 part is a rotation.")
    return Rigid(rotation, start.translation)


def _box_of(capture: Capture) -> Box | None:
    """From the mask's first pixel's centre to its last's, as `box_around` measures."""
    if capture.box is None:
        return None
    y, x = capture.box
    return x.start, y.start, x.stop - 1 - x.start, y.stop - 1 - y.start


def _azimuth_deg(training: TrainingSet, fit: Fit) -> float | None:
    if training.grid is None or training.grid.kind != "ring":
        return None
    turn = (facing(fit.pose.translation) @ fit.pose.rotation).T @ training.aimed_rotations[0]
    angle = np.degrees(angle_about_rad(turn, object_from_grid(training.up)[:, 2]))
    # An imported turntable that turned the other way keeps its owner's numbering.
    sign = -1 if training.imported.anticlockwise else 1
    return round(sign * float(angle), 9) % 360
