"""Generated scenes, as a format takes them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core import Lens
from ...scenes import Model
from ..dataset.contents import chunk_slices
from ..generating import GeneratedDataset
from .source import Frame, PosedFrame

_IMAGES_PER_TASK = 4


@dataclass(frozen=True, eq=False)
class Scenes:
    """The `Source` of a generated dataset. A task is a run of images."""

    dataset: GeneratedDataset
    metres_per_unit: float | None

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.lens.shape

    @property
    def classes(self) -> dict[int, str]:
        return {each.id: each.name for each in self.dataset.classes}

    @property
    def groups(self) -> np.ndarray:
        return self.dataset.arrangements

    @property
    def tasks(self) -> list[slice]:
        return chunk_slices(len(self.dataset), _IMAGES_PER_TASK)

    def frames(self, task: slice) -> Iterator[Frame]:
        dataset = self.dataset
        for i in range(len(dataset))[task]:
            ids, boxes = (labels := dataset.labels(i)).object_id, labels.box_visible
            yield Frame(i, dataset.image(i), dataset.instances(i), ids, boxes)

    def posed_frames(self, task: slice) -> Iterator[PosedFrame]:
        dataset = self.dataset
        for i in range(len(dataset))[task]:
            masks = dataset.full_masks(i), dataset.visible_masks(i)
            yield PosedFrame(i, dataset.image(i), dataset.depth(i), dataset.labels(i), *masks)

    def perspective_lens(self, needed_by: str) -> Lens:
        return self.dataset.lens

    def model(self, object_id: int) -> Model:
        return self.dataset.model(object_id)

    def textured_model(self, object_id: int) -> Model:
        return self.dataset.original_model(object_id) or self.model(object_id)

    def farthest(self) -> float:
        models = map(self.model, self.classes)
        spheres = {i: (*m.center, m.radius) for i, m in zip(self.classes, models, strict=True)}
        farthest = 0.0
        for labels in map(self.dataset.labels, range(len(self.dataset))):
            each = np.reshape([spheres[i] for i in labels.object_id.tolist()], (-1, 4))
            depths = (labels.camera_from_object @ each[:, :3])[:, 2] + each[:, 3]
            farthest = max(farthest, float(depths.max(initial=0)))
        return farthest
