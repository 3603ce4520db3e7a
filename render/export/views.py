"""A dataset of one object as 8-bit pixels: on black, over the user's pictures, or with alpha."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core import EigenposeError, Lens, Rigid, linear_from_srgb, srgb_from_linear
from ...core.masks import box_of
from ...scenes import Model, Scene
from ..dataset import Dataset
from ..dataset.contents import chunk_slices
from ..generating.labels import Labels
from .backgrounds import Backgrounds
from .source import Frame, PosedFrame

if TYPE_CHECKING:
    from ..direct import DirectEngine

_OBJECT_ID = 1
_PIXELS_AT_ONCE = 2**17


@cache
def _bytes_from_half() -> tuple[np.ndarray, np.ndarray]:
    """The sRGB level and the coverage level of every float16, by its bits."""
    values = np.nan_to_num(np.arange(2**16, dtype=np.uint16).view(np.float16)).astype(np.float32)
    return srgb_from_linear(values), np.ceil(np.clip(values, 0, 1) * 255 - 0.5).astype(np.uint8)


def _looked_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    bits, found = values.astype(np.float16, copy=False).view(np.uint16), np.empty(values.size, "u1")
    for some in chunk_slices(values.size, _PIXELS_AT_ONCE):  # NumPy first widens the indices
        table.take(bits.reshape(-1)[some], out=found[some], mode="wrap")
    return found.reshape(values.shape)


def _boxes(masks: np.ndarray) -> np.ndarray:
    """`box_of` each of many small masks (n, y, x), at a fraction of its cost."""
    lines = masks.any(axis=1), masks.any(axis=2)
    starts = [each.argmax(axis=1) for each in lines]
    ends = [each.shape[1] - each[:, ::-1].argmax(axis=1) for each in lines]
    boxes = np.column_stack([*starts, *np.subtract(ends, starts)])
    return np.where(lines[0].any(axis=1, keepdims=True), boxes, -1)


class View(NamedTuple):
    number: int
    images: np.ndarray  # (light, y, x[, 3]) uint8 sRGB
    mask: np.ndarray  # (y, x) uint8 coverage


@dataclass(frozen=True, eq=False)
class Views:
    """The `Source` of a rendered or imported dataset. A task is a run of views."""

    dataset: Dataset
    backgrounds: Backgrounds | None
    metres_per_unit: float | None

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.frame_shape

    @property
    def classes(self) -> dict[int, str]:
        return {_OBJECT_ID: self.dataset.record.name}

    @property
    def tasks(self) -> list[slice]:
        return self.dataset.chunks

    @property
    def groups(self) -> np.ndarray:
        """The rolls and lights of one direction are one photograph, unless there are few such."""
        dataset = self.dataset
        n_rolls = dataset.grid.n_rolls if dataset.grid else 1
        n_rolls = n_rolls if dataset.n_views >= 3 * n_rolls else 1
        return np.arange(len(dataset)) // (n_rolls * dataset.n_lights)

    @cached_property
    def poses(self) -> Rigid:
        return Rigid.from_matrix(self.dataset.camera_from_object)

    def perspective_lens(self, needed_by: str) -> Lens:
        dataset, lens = self.dataset, self.dataset.lens
        if lens is None or np.isnan(dataset.camera_from_object).any():
            raise EigenposeError(
                f"{dataset.name} lacks intrinsics or translations, which {needed_by} needs; "
                "import it with a poses CSV that has fx, fy, cx, cy, tx, ty and tz."
            )
        if lens.orthographic:
            raise EigenposeError(
                f"{dataset.name} is orthographic, and {needed_by} has only perspective cameras; "
                "render it without --orthographic."
            )
        return lens

    def model(self, object_id: int = _OBJECT_ID) -> Model:
        if self._model is None:
            raise EigenposeError(
                f"{self.name} was imported and has no model, which this format needs; export it "
                "as png, coco or yolo."
            )
        return self._model

    @cached_property
    def _model(self) -> Model | None:
        return self.dataset.model()

    def textured_model(self, object_id: int) -> Model:
        return self.dataset.original_model() or self.model(object_id)

    def farthest(self) -> float:
        return float((self.poses @ self.model().center)[:, 2].max() + self.model().radius)

    def frames(self, task: slice) -> Iterator[Frame]:
        views, ids = list(self.views(task)), np.array([_OBJECT_ID])
        masks = np.array([view.mask for view in views]) >= 128
        for view, mask, box in zip(views, masks, _boxes(masks), strict=True):
            for index, image in enumerate(view.images, view.number * len(view.images)):
                yield Frame(index, image, mask, ids, box[None])

    def posed_frames(self, task: slice) -> Iterator[PosedFrame]:
        """Masks are where the model has depth, so they too are taken at pixel centres."""
        dataset, lens = self.dataset, self.perspective_lens("Depth")
        stored = "depth" in dataset.arrays
        depths = dataset.read("depth", task) if stored else self._traced(lens, self.poses[task])
        for view, depth in zip(self.views(task), depths, strict=True):
            mask = depth > 0
            labels = self._labels(view.number, lens, mask)
            for index, image in enumerate(view.images, view.number * len(view.images)):
                yield PosedFrame(index, image, depth, labels, mask[None], mask[None])

    @cached_property
    def _engine(self) -> "DirectEngine":
        from ..direct import DirectEngine

        return DirectEngine(Scene(self.model(), views="ring:1"))

    def _traced(self, lens: Lens, poses: Rigid) -> Iterator[np.ndarray]:
        """Depth images, a few at a time: the engine's other outputs are large."""
        step = max(1, _PIXELS_AT_ONCE // (lens.width * lens.height))
        for start in range(0, len(poses), step):
            yield from self._engine.geometry(lens, poses[start : start + step].as_matrix()).depth

    def _labels(self, view: int, lens: Lens, mask: np.ndarray) -> Labels:
        """A silhouette that meets the frame's edge is followed past it, by up to one frame."""
        pose = self.poses[view]
        full = visible = int(np.count_nonzero(mask))
        full_box = box = box_of(mask)
        left, top, width, height = box
        if min(left, top, lens.width - left - width, lens.height - top - height) <= 0:
            frame = np.array([lens.width, lens.height])
            corners = pose @ np.array(list(product(*self.model().bounds.T)))
            low, high = -frame, 2 * frame
            if corners[:, 2].min() > 0:
                seen = np.clip(lens.project(corners), low, high).astype(int)
                low, high = seen.min(axis=0) - 1, seen.max(axis=0) + 2
            window = lens.cropped(*low.tolist(), *(high - low).tolist())
            wide = next(self._traced(window, pose[None])) > 0
            full, full_box = max(visible, int(np.count_nonzero(wide))), box_of(wide, *low.tolist())
        return Labels(
            arrangement=0,
            camera_from_world=pose,
            object_id=np.array([_OBJECT_ID]),
            camera_from_object=pose[None],
            box_full=np.array([full_box]),
            box_visible=np.array([box]),
            pixels_full=np.array([full]),
            pixels_in_frame=np.array([visible]),
            pixels_visible=np.array([visible]),
            visible_fraction=np.array([visible / max(full, 1)]),
        )

    def views(self, views: slice, *, straight_alpha: bool = False) -> Iterator[View]:
        """With `straight_alpha`, edge pixels are not dimmed by their coverage, as PNG defines."""
        srgb, coverage = _bytes_from_half()
        images, masks = self.dataset.read("images", views), self.dataset.read("mask", views)
        levels, covers = _looked_up(srgb, images), _looked_up(coverage, masks)
        if straight_alpha:
            view, y, x = edge = _outline(covers)
            covered = masks[edge].astype(np.float32).reshape(-1, *[1] * (images.ndim - 3))
            levels[view, :, y, x] = srgb_from_linear(images[view, :, y, x] / covered)
        for i, number in enumerate(range(views.start, views.start + len(images))):
            view = View(number, levels[i], covers[i])
            if self.backgrounds:
                _put_behind(self.backgrounds, view, images[i], masks[i])
            yield view


def _outline(covers: np.ndarray) -> tuple[np.ndarray, ...]:
    """The indices of the pixels that are partly covered."""
    return np.unravel_index(np.flatnonzero((covers > 0) & (covers < 255)), covers.shape)


def _put_behind(pictures: Backgrounds, view: View, linear: np.ndarray, share: np.ndarray) -> None:
    """Only the outline mixes object and background, and it mixes them as light, not sRGB."""
    edge, channels = _outline(view.mask), (..., *[None] * (linear.ndim - 3))
    uncovered = 1 - share[edge].astype(np.float32)[channels]
    for light, image in enumerate(view.images):
        behind = pictures.crop(view.number * len(linear) + light)
        np.copyto(image, behind, where=(view.mask == 0)[channels])
        mixed = linear[light][edge] + uncovered * linear_from_srgb(behind[edge])
        image[edge] = srgb_from_linear(mixed)
