"""What a format is given, whichever kind of dataset is exported."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ...core import Lens
from ...scenes import Model
from ..generating.labels import Labels


class Frame(NamedTuple):
    """An image, and what is seen of each instance in it."""

    number: int
    image: np.ndarray  # (y, x[, 3]) uint8 sRGB
    instances: np.ndarray  # (y, x): an instance's row plus one, or 0
    object_id: np.ndarray  # (n,)
    boxes: np.ndarray  # (n, 4), as `box_of` gives them

    def seen(self) -> Iterator[tuple[int, int, list[int]]]:
        """The value in `instances`, the object's id and the box of each that has a pixel."""
        for row in np.flatnonzero(self.boxes[:, 2] > 0).tolist():
            yield row + 1, int(self.object_id[row]), self.boxes[row].tolist()


class PosedFrame(NamedTuple):
    """An image with all its labels."""

    number: int
    image: np.ndarray
    depth: np.ndarray  # (y, x) in the dataset's unit, 0 where there is nothing
    labels: Labels
    full_masks: np.ndarray  # (n, y, x) bool
    visible_masks: np.ndarray


class Source(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> tuple[int, int]:
        """The images' height and width."""
        ...

    @property
    def metres_per_unit(self) -> float | None:
        """Of the dataset's lengths, where that is known."""
        ...

    @property
    def classes(self) -> dict[int, str]:
        """Names by object id, in the order of the ids."""
        ...

    @property
    def groups(self) -> np.ndarray:
        """A number for each image. Images that share one are too alike to be split apart."""
        ...

    @property
    def tasks(self) -> list[slice]:
        """Pieces of work that hold every image once, in order."""
        ...

    def frames(self, task: slice) -> Iterator[Frame]: ...

    def posed_frames(self, task: slice) -> Iterator[PosedFrame]: ...

    def perspective_lens(self, needed_by: str) -> Lens:
        """The camera, for a format that needs a perspective one and every object's position."""
        ...

    def model(self, object_id: int) -> Model:
        """As the dataset stores it, with its colours at the vertices."""
        ...

    def textured_model(self, object_id: int) -> Model:
        """With its file's textures, if that file can still be found."""
        ...

    def farthest(self) -> float:
        """A depth that no labelled object reaches past."""
        ...


def as_rgb(image: np.ndarray, *alpha: np.ndarray) -> np.ndarray:
    """A grey or colour image with three channels, or four if there is an `alpha`."""
    if image.ndim == 3 and not alpha:
        return image
    planes = [*([image] * 3 if image.ndim == 2 else image.transpose(2, 0, 1)), *alpha]
    result = np.empty((*image.shape[:2], len(planes)), np.uint8)
    for channel, plane in enumerate(planes):
        result[..., channel] = plane
    return result
