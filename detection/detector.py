"""`Detector`: models and a photograph to each instance's pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..alignment.drawing import Marker, Outliner, save_picture
from ..alignment.results import Box, box_around, pose_keys
from ..alignment.scoring import fitted_networks
from ..core import Capture, EigenposeError, Lens, Rigid, load_capture
from ..core.calibration import CameraSource
from ..core.capture import ImageSource
from ..core.limits import check_limit
from ..core.workers import one_blas_thread
from ..scenes import Model, find_models, load_model
from .choosing import Choice
from .finding import find
from .hints import make_hint
from .preparation import Prepared, prepare

ModelSource = Model | Prepared | str | Path
MAX_COUNT = 200  # instances of one model in one photograph
_LEAST_SIDE = 48


@dataclass(frozen=True, eq=False)
class Detection:
    """One instance of a model in a photograph."""

    object: str
    camera_from_object: Rigid
    unit: str | None  # "m", or None where lengths are the model file's own numbers
    box_xywh: Box | None  # of the whole silhouette, cut to the frame
    visible_fraction: float
    confidence: float  # the chance that the pose is right, up to the model's symmetries

    @property
    def rotation(self) -> np.ndarray:
        return self.camera_from_object.rotation

    @property
    def translation(self) -> np.ndarray:
        return self.camera_from_object.translation

    @property
    def quaternion_xyzw(self) -> np.ndarray:
        return self.camera_from_object.as_quaternion_xyzw()

    def as_dict(self) -> dict[str, Any]:
        return pose_keys(self)


def load_models(
    sources: ModelSource | Sequence[ModelSource], unit: str | None = None
) -> list[Model | Prepared]:
    """From files, folders of them, samples or models. No two may share a name."""
    models: list[Model | Prepared] = []
    for source in [sources] if isinstance(sources, ModelSource) else sources:
        if isinstance(source, Prepared):
            models.append(source)
        elif isinstance(source, Model) or not Path(source).is_dir():
            models.append(load_model(source, unit))
        else:
            models += [load_model(path, unit) for path in find_models(source)]
    names = [each.model.name if isinstance(each, Prepared) else each.name for each in models]
    if not names:
        raise EigenposeError("There is no model to look for; name a model file.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise EigenposeError(
            f"Two models are called {twice[0]}, so a result could not say which it is; give it "
            "once, or rename one file."
        )
    return models


class Detector:
    """Finds models in whole photographs. Each is prepared once, and kept in the user's cache.

    `unit` is that of the numbers in the model files, where their format does not say.
    """

    def __init__(
        self, models: ModelSource | Sequence[ModelSource], unit: str | None = None
    ) -> None:
        self.targets = [
            each if isinstance(each, Prepared) else prepare(each)
            for each in load_models(models, unit)
        ]
        self.networks = [fitted_networks()] * len(self.targets)

    def detect(
        self,
        image: ImageSource | Capture,
        camera: CameraSource | None = None,
        *,
        depth: ImageSource | None = None,
        depth_scale: float | None = None,
        count: int | Sequence[int] | None = None,
        box: Any = None,
        point: Any = None,
        mask: ImageSource | None = None,
        cropped: bool = False,
    ) -> list[Detection]:
        """The instances in one image, the surest first.

        `camera` is a calibration file, a `Lens`, K or (fx, fy, cx, cy). With `count`, which may be
        one number for each model, there are that many of each, however poor; without it, those
        more likely right than wrong. `box` (x, y, width, height), `point` or `mask` says roughly
        where to look. `depth` is in counts of `depth_scale` metres: by default millimetres for
        whole numbers, and metres for floats.
        """
        counts = self._counts(count)
        capture = load_capture(
            image, camera, mask=mask, depth=depth, depth_scale=depth_scale, cropped=cropped
        )
        lens = self.checked_lens(capture)
        if capture.depth is not None and not capture.depth.any():
            capture = replace(capture, depth=None)
        with one_blas_thread():
            chosen = find(
                self.targets,
                capture,
                lens,
                make_hint(capture, lens, box, point),
                counts,
                self.networks,
            )
        return [self._detection(each, lens) for each in chosen]

    def check_depth(self) -> None:
        """Refuse depth for a model whose size in metres is not known."""
        if unknown := [each.model.name for each in self.targets if each.model.unit is None]:
            raise EigenposeError(
                f"Depth is in metres, and the file of {unknown[0]} does not say its unit; give it "
                "with --unit m, cm, mm, in or ft."
            )

    def save_picture(
        self, path: str | Path, capture: Capture, detections: Sequence[Detection]
    ) -> None:
        """Write the photograph as a PNG, with each detection's outline, name and axes on it."""
        save_picture(path, capture.srgb, self._markers(self.checked_lens(capture), detections))

    def _markers(self, lens: Lens, detections: Sequence[Detection]) -> list[Marker]:
        models = {each.model.name: each.model for each in self.targets}
        outliners = {name: Outliner(models[name]) for name in {each.object for each in detections}}
        return [
            outliners[each.object].marker(
                f"{each.object} {each.confidence:.2f}", lens, each.camera_from_object
            )
            for each in detections
        ]

    def _counts(self, count: int | Sequence[int] | None) -> Sequence[int | None]:
        if count is None:
            return [None] * len(self.targets)
        counts = np.ravel(count)
        if (
            counts.dtype.kind not in "iu"
            or len(counts) not in (1, len(self.targets))
            or counts.min() < 0
            or not counts.any()
        ):
            raise EigenposeError(
                f"count is a whole number from 1, or one for each model, not {count}."
            )
        check_limit("instances of a model", int(counts.max()), MAX_COUNT)
        return np.broadcast_to(counts, len(self.targets)).tolist()

    def checked_lens(self, capture: Capture) -> Lens:
        if capture.lens is None or capture.lens.orthographic:
            raise EigenposeError(
                "Detection needs the perspective camera that took the image; give a calibration "
                "file, or the intrinsics fx, fy, cx, cy."
            )
        if min(capture.shape) < _LEAST_SIDE:
            raise EigenposeError(
                f"{capture.name} is {capture.shape[1]}x{capture.shape[0]}; detection needs "
                f"at least {_LEAST_SIDE} pixels a side."
            )
        if capture.depth is not None:
            self.check_depth()
        return capture.lens

    def _detection(self, choice: Choice, lens: Lens) -> Detection:
        renderer = self.targets[choice.model].renderer
        model, pose = renderer.model, renderer.camera_from_object(choice.camera_from_unit)
        box = box_around(lens, pose @ model.vertices[model.used])
        return Detection(model.name, pose, model.unit, box, choice.visible, choice.confidence)
