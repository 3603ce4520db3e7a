"""Drawing a stage of many objects, with its labels, in either engine."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError
from ..core.limits import MAX_SAMPLES, check_limit
from ..scenes.staging import Stage
from .direct.staged import Labels, PackedModels, PackedStage, Shader, Silhouette
from .engine import engine_class

__all__ = ["Labels", "Picture", "Silhouette", "StageEngine"]

_DEFAULT_SAMPLES = {"direct": 4, "cycles": 32}
_DEFAULT_BOUNCES = 3


class Picture(NamedTuple):
    radiance: np.ndarray  # (y, x, 3) float32, linear and unclipped
    labels: Labels


class StageEngine:
    """Keeps the packed models between stages. Any number of threads may use it at once.

    With `bounces`, `cycles` follows indirect light, and `direct` estimates it.
    """

    drawing_version = 1  # raised whenever the same stage would get other pixels

    def __init__(
        self,
        name: str = "direct",
        samples: int | None = None,
        bounces: int | None = None,
        device: str = "cpu",
    ) -> None:
        self._class = engine_class(name)
        self.name, self.device = name, device
        self.samples = _DEFAULT_SAMPLES[name] if samples is None else samples
        self.bounces = _DEFAULT_BOUNCES if bounces is None else bounces
        if self.samples < 1 or self.bounces < 0:
            raise EigenposeError(
                f"samples must be 1 or more and bounces 0 or more, not {samples} and {bounces}."
            )
        check_limit("samples a pixel", self.samples, MAX_SAMPLES)
        self._models, self._cycles = PackedModels(), None
        if name == "cycles":
            from .cycles.staged import CyclesShader

            self._cycles = CyclesShader(self.samples, self.bounces, device)
        elif device != "cpu":
            raise EigenposeError("GPUs need Blender; add --engine cycles.")

    def __reduce__(self) -> tuple[Any, ...]:
        return StageEngine, (self.name, self.samples, self.bounces, self.device)

    def versions(self) -> dict[str, str]:
        """The libraries that decide the pixels. Raises if the engine cannot run here."""
        return self._class.versions()

    def label(
        self, stage: Stage, passes: Collection[str] = (), cameras: slice = slice(None)
    ) -> Iterator[Labels]:
        """Each camera's labels alone. `passes` may name "normals" and "nocs"."""
        packed = PackedStage(stage, self._models)
        for pose in stage.camera_from_world[cameras]:
            yield packed.trace(pose, passes).labels

    def draw(
        self, stage: Stage, passes: Collection[str] = (), cameras: slice = slice(None)
    ) -> Iterator[Picture]:
        """Each camera's picture, which is the same whichever others are drawn with it."""
        poses = stage.camera_from_world[cameras]
        if self._cycles:
            pictures = self._cycles.shade(stage, poses)
            yield from map(Picture, pictures, self.label(stage, passes, cameras))
            return
        packed = PackedStage(stage, self._models)
        shader = Shader(packed, self.samples, bool(self.bounces))
        for pose in poses:
            sight = packed.trace(pose, passes)
            yield Picture(shader.shade(sight), sight.labels)

    def close(self) -> None:
        self._models = PackedModels()
        if self._cycles:
            self._cycles.close()
