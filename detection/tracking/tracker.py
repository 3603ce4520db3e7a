"""`Tracker`: models and one frame after another, to each model's pose in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...alignment.aspects import nearest_aspect
from ...alignment.outlines import N_OUTLINE
from ...alignment.results import Box, box_around, pose_keys
from ...core import CameraSource, Capture, Lens, Rigid, load_calibration, load_capture
from ...core.capture import ImageSource
from ...core.workers import one_blas_thread
from ..detector import Detector, ModelSource
from ..preparation import Prepared
from .occlusion import Occluder
from .pictures import Picture
from .settings import Settings
from .starts import read_starts
from .track import Track

_SETTINGS = Settings()


@dataclass(frozen=True, eq=False)
class Tracked:
    """One model in one frame. All but its name is None while it is lost."""

    frame: int  # from 0
    object: str
    camera_from_object: Rigid | None = None
    unit: str | None = None  # "m", or None where lengths are the model file's own numbers
    box_xywh: Box | None = None
    visible_fraction: float | None = None
    confidence: float | None = None  # the chance that the pose is right

    @property
    def lost(self) -> bool:
        return self.camera_from_object is None

    @property
    def rotation(self) -> np.ndarray | None:
        return self.camera_from_object.rotation if self.camera_from_object else None

    @property
    def translation(self) -> np.ndarray | None:
        return self.camera_from_object.translation if self.camera_from_object else None

    def as_dict(self) -> dict[str, Any]:
        keys = pose_keys(self)
        return {"frame": self.frame, "object": self.object, "lost": self.lost, **keys}


class Tracker:
    """Follows one instance of each model. Give it every frame in turn with `update`.

    `camera` is a calibration file, a `Lens`, K or (fx, fy, cx, cy), or None if each frame is a
    `Capture` with its lens. `unit` is as for `Detector`, and `start` as for `restart`.
    """

    def __init__(
        self,
        models: ModelSource | Sequence[ModelSource],
        camera: CameraSource | None = None,
        *,
        unit: str | None = None,
        start: Any = None,
        cropped: bool = False,
    ) -> None:
        self._camera = None if camera is None else load_calibration(camera, cropped)
        self.detector = Detector(models, unit)
        self.models = [target.model for target in self.detector.targets]
        self._followers = [_Follower(target) for target in self.detector.targets]
        self._frame = 0
        self.restart(start)

    def restart(self, start: Any = None) -> None:
        """Forget the frames so far, as after a cut. `start` gives poses in the next frame: a
        `Rigid`, detections, or a JSON file's path. Models without one are found by detection."""
        poses = {} if start is None else read_starts(start, self.models)
        for follower, model in zip(self._followers, self.models, strict=True):
            follower.restart(poses.get(model.name))

    @one_blas_thread()  # idle BLAS threads would spin on other cores between its small products
    def update(
        self,
        image: ImageSource | Capture,
        depth: ImageSource | None = None,
        depth_scale: float | None = None,
    ) -> list[Tracked]:
        """One result for each model, in their order. An array is RGB or grey, and may be reused
        afterwards. `depth` and `depth_scale` are as for `Detector.detect`."""
        capture = load_capture(image, self._camera, depth=depth, depth_scale=depth_scale)
        lens = self.detector.checked_lens(capture)
        # The nearest go first, so that it is known what they hide.
        occluders: dict[str | None, list[Occluder]] = {}
        for follower in sorted(self._followers, key=lambda each: each.distance):
            track, nearer = follower.track, occluders.setdefault(follower.target.model.unit, [])
            follower.update(capture, Picture(capture.srgb, capture.depth, lens, nearer))
            if len(self._followers) > 1 and not track.lost:
                nearer.append(Occluder.of(track.aspects, track.pose, track.radius))
        self._frame += 1
        return [follower.result(self._frame - 1, lens) for follower in self._followers]


class _Follower:
    """A model's track, with the detector behind it and a steady pose to report."""

    def __init__(self, target: Prepared) -> None:
        self.target, self._detector = target, Detector(target)
        self.track = Track(target.aspects, target.symmetries, target.model.radius, _SETTINGS)
        self.restart(None)

    def restart(self, camera_from_object: Rigid | None) -> None:
        self.track.forget()
        renderer = self.target.renderer
        self._start = camera_from_object and renderer.camera_from_unit(camera_from_object)
        self._reported: Rigid | None = None
        self._n_lost = 0  # frames in a row

    @property
    def distance(self) -> float:
        return float((self._start or self.track.pose).translation[2]) * self.track.radius

    def update(self, capture: Capture, picture: Picture) -> None:
        track, start, self._start = self.track, self._start, None
        if start:
            track.begin(picture, start, _SETTINGS.least_given_quality)
        elif track.started:
            track.advance(picture)
        if track.lost and self._is_time_to_detect():
            self._detect(capture, picture)
        self._n_lost = self._n_lost + 1 if track.lost else 0

    def _is_time_to_detect(self) -> bool:
        """Detection costs as much as hundreds of frames, so it is tried ever more rarely."""
        waited, period = self._n_lost, _SETTINGS.detection_period
        if self.track.started and waited < _SETTINGS.first_detection:
            return False
        return waited & (waited - 1) == 0 if waited < period else waited % period == 0

    def _detect(self, capture: Capture, picture: Picture) -> None:
        track, settings = self.track, _SETTINGS
        for found in self._detector.detect(capture, count=1):
            sure = found.confidence > settings.sure_detection
            least = settings.least_sure_quality if sure else settings.least_detected_quality
            pose = self.target.renderer.camera_from_unit(found.camera_from_object)
            # A few pixels of anything can look like a plain shape.
            if sure or picture.lens.fx / pose.translation[2] > settings.least_unsure_radius:
                track.adopt(picture, pose, least)

    def result(self, frame: int, lens: Lens) -> Tracked:
        track, model, aspects = self.track, self.target.model, self.target.aspects
        if track.lost:
            self._reported = None
            return Tracked(frame, model.name)
        view = nearest_aspect(aspects.nearest, track.pose.as_matrix())
        outline = aspects.edges[view, :3, :N_OUTLINE].T
        points = track.pose @ outline
        self._reported = pose = self._steadied(outline[:32], points[:32], lens.pinhole)
        return Tracked(
            frame,
            model.name,
            self.target.renderer.camera_from_object(pose),
            model.unit,
            box_around(lens, points),
            track.visible_fraction,
            track.confidence,
        )

    def _steadied(self, outline: np.ndarray, points: np.ndarray, lens: Lens) -> Rigid:
        """The track's pose, or one nearer the last report if the difference hardly shows."""
        pose, last = self.track.pose, self._reported
        if last is None:
            return pose
        moved = np.linalg.norm(lens.project(points) - lens.project(last @ outline), axis=1).mean()
        radius = lens.fx / pose.translation[2]
        noise = (_SETTINGS.still_pixels * max(radius / _SETTINGS.fine_radius, 1)) ** 4
        kept = (1 - _SETTINGS.least_gain) * noise / (noise + moved**4)
        if kept < 0.01:
            return pose
        return pose @ Rigid.exp(kept * (pose.inverse() @ last).log())
