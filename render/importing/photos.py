"""Photographs of one object, from any source, cut out and stored as a dataset."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Capture, EigenposeError, Lens
from ...core.color import luminance
from ...core.mask_faults import MaskParts, refuse_box
from ...core.photographs import NoBackdropError, Photograph, cut_out
from ...core.resampling import shrunk
from ...core.workers import run_tasks
from ...scenes import Grid
from ..dataset import Dataset
from ..dataset.contents import chunk_slices
from ..dataset.filling import fill_dataset
from ..dataset.layout import Layout
from ..dataset.store import read_attributes
from ..dataset.writing import discard_store
from .facts import ImportFacts

# A camera's full resolution would cost 25 MB a view, and an eigenspace uses none of it.
DEFAULT_LONGEST_SIDE = 1024
_SMALL_PART = 0.1  # of the largest part's area
_FAR_PART = 0.9  # of the root of that area


@dataclass(frozen=True, eq=False)
class Photos:
    """Where each view's images come from, and what is known of them."""

    name: str
    read: Callable[[int, int], Capture]  # by the source's own view number, and light
    camera_from_object: np.ndarray  # (n_views, 4, 4); NaN for translations that are unknown
    digest: str  # of the pixels: what tells two imports apart
    order: Sequence[int]  # the source's number for each view of the dataset
    n_lights: int = 1
    lens: Lens | None = None  # at the photographs' own size
    grid: Grid | None = None
    up: str = "z"
    exact_masks: bool = False
    whole_frames: bool = False
    anticlockwise: bool = False
    seed: int = 0  # of a random grid

    def reordered(self, views: np.ndarray, grid: Grid | None) -> "Photos":
        order, poses = np.asarray(self.order)[views].tolist(), self.camera_from_object[views]
        return replace(self, order=order, camera_from_object=poses, grid=grid)

    def capture(self, view: int, light: int = 0) -> Capture:
        return self.read(self.order[view], light)

    def cut_out(self, view: int, light: int = 0) -> Photograph:
        capture = self.capture(view, light)
        if self.whole_frames:
            return cut_out(replace(capture, mask=np.ones(capture.shape, np.float32)))
        if capture.mask is not None and not self.exact_masks:
            refuse_box(capture)
            if len(parts := MaskParts(capture)) > 1:
                capture = replace(capture, mask=parts.only(self._own_parts(view, capture, parts)))
        try:
            return cut_out(capture)
        except NoBackdropError as error:
            raise EigenposeError(f"{error} To keep all of each image, add --whole-frame.") from None

    def _own_parts(self, view: int, capture: Capture, parts: MaskParts) -> np.ndarray:
        """A stray blob has no outline in the photograph or, if small, lies far off among other
        things, or is not in the next frames of a turntable."""
        kept, small = parts.shown.copy(), parts.areas < _SMALL_PART * parts.areas[0]
        gaps = parts.distances_to(parts.only(np.arange(len(parts)) == 0))
        if capture.pixels[parts.mask == 0].any():
            kept &= ~small | (gaps < _FAR_PART * parts.areas[0] ** 0.5)
        if self.grid and self.grid.kind == "ring" and (count := len(self.order)) >= 12:
            beside = [self.capture((view + step) % count).mask for step in (-1, 1)]
            masks = [mask for mask in beside if mask is not None and mask.shape == capture.shape]
            moves = 1 + np.pi / count * max(parts.numbers.shape)
            if masks:
                kept &= ~small | (parts.distances_to(np.maximum.reduce(masks)) < moves)
        return kept if kept.any() else parts.shown


def digest_of(contents: Iterable[Any]) -> str:
    sha = hashlib.sha256()
    for each in contents:
        sha.update(each)
    return sha.hexdigest()


def store_photos(
    photos: Photos,
    path: str | Path | None,
    *,
    color: bool,
    size: int | None,
    overwrite: bool,
    **layout: Any,
) -> Dataset:
    """Images are shrunk by a whole factor until no side is over `size`. `layout` is `Layout`'s."""
    if size is not None and size < 1:
        raise EigenposeError(f"The size must be at least 1, not {size}.")
    first = photos.capture(0)
    shrink = min(-(-max(first.shape) // (size or DEFAULT_LONGEST_SIDE)), min(first.shape))
    height, width = (side // shrink for side in first.shape)
    shape = (photos.n_lights, height, width, 3) if color else (photos.n_lights, height, width)

    def produce(views: slice) -> dict[str, np.ndarray]:
        images = np.empty((views.stop - views.start, *shape), np.float32)
        masks = np.zeros((len(images), height, width), np.float32)
        for row, light in np.ndindex(images.shape[:2]):
            found = photos.cut_out(views.start + row, light)
            if found.mask.shape != first.shape:
                raise _other_size(photos.capture(views.start + row, light), first)
            if color:
                images[row, light] = np.moveaxis(shrunk(found.colors, shrink), 0, -1)
            else:
                images[row, light] = shrunk(luminance(found.image), shrink)
            np.maximum(masks[row], shrunk(found.mask, shrink), out=masks[row])
        return {"images": images, "mask": masks}

    given, grid = photos.lens, photos.grid
    scene = {
        "views": grid and grid.spec,
        "seed": photos.seed,
        "up": photos.up,
        "image shape": shape,
        "intrinsics": given and (given.fx, given.fy, given.cx, given.cy),
        "folder hash": photos.digest,
        "pose list hash": digest_of([photos.camera_from_object.round(9) + 0.0]),
        **({"distortion": given.distortion} if given and given.distortion else {}),
        **ImportFacts(photos.anticlockwise, photos.whole_frames).as_scene(),
    }
    lens = given and given.cropped(0, 0, width * shrink, height * shrink).resized(width, height)
    on_grid = {"views": grid.spec, "n_rolls": grid.n_rolls} if grid else {}
    poses = photos.camera_from_object
    plan = Layout(photos.name, scene, poses, shape, lens, up=photos.up, **on_grid, **layout)
    return _fill(plan, produce, None if path is None else Path(path), overwrite)


def _other_size(capture: Capture, first: Capture) -> EigenposeError:
    return EigenposeError(
        f"{capture.name} is {capture.shape[1]}x{capture.shape[0]}, and {first.name} is "
        f"{first.shape[1]}x{first.shape[0]}; a dataset's images must be of one size."
    )


def _fill(
    layout: Layout,
    produce: Callable[[slice], dict[str, np.ndarray]],
    path: Path | None,
    overwrite: bool,
) -> Dataset:
    """A bad photograph must neither cost the dataset being replaced nor block the next try."""
    existed = path is not None and read_attributes(path) is not None
    if existed and overwrite:
        chunks = chunk_slices(len(layout.camera_from_object), layout.views_per_chunk)
        for _ in run_tasks(produce, chunks, label="check"):
            pass
    refused = []

    def watched(views: slice) -> dict[str, np.ndarray]:
        try:
            return produce(views)
        except EigenposeError:
            refused.append(views)
            raise

    try:
        return fill_dataset(layout, watched, path, overwrite=overwrite)
    finally:
        if refused and path is not None and not existed:
            discard_store(path.resolve())
