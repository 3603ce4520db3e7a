"""Arrays of images and poses, made into a dataset."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core import CameraSource, Capture, EigenposeError, lens_for, load_capture
from ...core.color import linear_from_srgb
from ...core.image_files import white_level
from ...scenes import parse_grid
from ...scenes.own_poses import checked_poses
from ..dataset import Dataset
from .photos import Photos, digest_of, store_photos
from .turntable import as_ring, on_turntable


def dataset_from_arrays(
    images: Any,
    poses: Any = None,
    *,
    views: str | None = None,
    masks: Any = None,
    whole_frame: bool = False,
    camera: CameraSource | None = None,
    cropped: bool = False,
    turn: str | None = None,
    up: str = "z",
    name: str = "object",
    size: int | None = None,
    path: str | Path | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Make a dataset, in memory or at `path`, of images (n, y, x) or, in colour, (n, y, x, 3 or 4).

    Whole numbers are sRGB and floats are linear. `poses` are camera from object: a `Rigid`, or
    matrices (n, 4, 4), or rotations (n, 3, 3). In their place, `views` names a grid that the images
    follow. `masks` (n, y, x) pick out the object; the rest is as for `import_images`.
    """
    stack = _stack(images, "images", ((), (1,), (3,), (4,)), "(n, y, x) or (n, y, x, 3 or 4)")
    covers = None if masks is None else _stack(masks, "masks", ((),), "(n, y, x)")
    if covers is not None and covers.shape != stack.shape[:3]:
        raise EigenposeError(f"masks must have shape {stack.shape[:3]}, not {covers.shape}.")
    if (views is None) == (poses is None):
        raise EigenposeError("Give either poses, or the views of a grid such as ring:72.")
    grid = None if views is None else parse_grid(views)
    matrices = checked_poses(grid.rotations(up) if grid else poses, "poses").as_matrix()
    if len(matrices) != len(stack):
        raise EigenposeError(
            f"There are {len(stack):,} images and {len(matrices):,} poses; give one for each."
        )
    wide = stack.dtype.kind in "ui" and stack.dtype != np.uint8
    white = np.float32(white_level(stack)) if wide else None

    def read(view: int, _: int) -> Capture:
        image = stack[view]
        if white:  # of the whole stack, so that a dark image stays dark
            image = image / white
            colors = np.s_[..., :3] if image.ndim == 3 else np.s_[...]
            image[colors] = linear_from_srgb(image[colors])
        mask = None if covers is None else covers[view]
        return load_capture(image, mask=mask, name=f"image {view}")

    height, width = stack.shape[1:3]
    lens = None if camera is None else lens_for(camera, width, height, cropped, photograph=True)
    digest = digest_of(map(np.ascontiguousarray, [*stack, *(() if covers is None else covers)]))
    known = {"lens": lens, "grid": grid, "up": up, "whole_frames": whole_frame}
    photos = Photos(name, read, matrices, digest, range(len(stack)), **known)
    if grid and grid.kind == "ring":
        photos = on_turntable(photos, turn)
    elif turn:
        raise EigenposeError("turn is for the views of a ring; other poses say how they turn.")
    color, size = stack.shape[3:] in ((3,), (4,)), max(height, width) if size is None else size
    photos = photos if grid else as_ring(photos)
    return store_photos(photos, path, color=color, size=size, overwrite=overwrite)


def _stack(given: Any, name: str, endings: tuple[tuple[int, ...], ...], form: str) -> np.ndarray:
    try:
        stack = np.asarray(given)
    except ValueError:
        raise EigenposeError(f"{name} differ in shape; give an array {form}.") from None
    one_in_color = stack.ndim == 3 and stack.shape[2] in (3, 4)
    if stack.ndim < 3 or stack.shape[3:] not in endings or one_in_color or not stack.size:
        raise EigenposeError(f"{name} must have shape {form}, not {stack.shape}.")
    return stack
