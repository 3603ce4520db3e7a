"""`estimate`: images, masks and intrinsics as users hold them, to poses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens, load_capture
from ...core.photographs import cut_out
from ...scenes import Camera
from ...scenes.options import parse_option
from ..eigenspace import Eigenspace
from .estimator import Estimator, Query
from .models import ModelSource
from .results import Estimate

Image = str | Path | np.ndarray
_FEWEST_PIXELS = 12


def estimate(
    space: Eigenspace,
    images: Image | Sequence[Image],
    *,
    masks: Image | Sequence[Image | None] | None = None,
    intrinsics: Any = None,
    model: ModelSource | Sequence[ModelSource] | None = None,
    search: str = "refine",
) -> list[Estimate]:
    """Name the object in each image and find its pose.

    Images and masks are files or arrays (uint8 sRGB or linear floats); one mask may serve all.
    `intrinsics` are (fx, fy, cx, cy) or the matrix K. `model` polishes the poses by rendering.
    `search` is "refine", or one of the published searches, "nearest" and "centroid".
    """
    pictures, covers = _as_list(images), _as_list(masks)
    if len(covers) not in (1, len(pictures)):
        raise EigenposeError(
            f"There are {len(covers)} masks for {len(pictures)} images; give one for each, "
            "or one for all."
        )
    pinhole = _pinhole(intrinsics)

    def read(index: int) -> Query:
        picture, mask = pictures[index], covers[index % len(covers)]
        name = str(picture) if isinstance(picture, str | Path) else f"image {index}"
        photograph = cut_out(load_capture(picture, mask=mask, name=name))
        if (area := np.count_nonzero(photograph.mask)) < _FEWEST_PIXELS:
            raise EigenposeError(
                f"The object in {name} covers only {area} pixels; photograph it from closer."
            )
        height, width = photograph.mask.shape
        return Query.of(name, photograph, pinhole and Lens(width, height, *pinhole))

    estimator = Estimator(space, search, model)
    return list(estimator.run(lambda span: map(read, range(len(pictures))[span]), len(pictures)))


def _as_list(given: Any) -> Sequence[Any]:
    """One image or a stack of them. Three axes are a stack unless the last one can be channels."""
    if isinstance(given, np.ndarray):
        return [given] if given.ndim < 3 or given.shape[2:] in ((1,), (3,), (4,)) else list(given)
    return [given] if given is None or isinstance(given, str | Path) else list(given)


def _pinhole(intrinsics: Any) -> tuple[float, float, float, float] | None:
    if intrinsics is None:
        return None
    if np.shape(intrinsics) == (3, 3):
        intrinsics = np.asarray(intrinsics)[(0, 1, 0, 1), (0, 1, 2, 2)]
    return Camera(intrinsics=parse_option("intrinsics", intrinsics)).intrinsics
