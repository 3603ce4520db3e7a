"""`estimate`: images, masks and a camera as users hold them, to poses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from ...core import CameraSource, Capture, EigenposeError, load_calibration, load_capture
from ...core.calibration import parse_intrinsics
from ...core.capture import ImageSource
from ..eigenspace import Eigenspace
from .estimator import Estimator
from .models import ModelSource
from .results import Estimate, Failure

Images = ImageSource | Capture | Sequence[ImageSource | Capture]


@overload
def estimate(  # pyright: ignore[reportOverlappingOverload]
    space: Eigenspace | str | Path, images: Images, *, errors: Literal["return"], **options: Any
) -> list[Estimate | Failure]: ...
@overload
def estimate(space: Eigenspace | str | Path, images: Images, **options: Any) -> list[Estimate]: ...
def estimate(  # pyright: ignore[reportInconsistentOverload]
    space: Eigenspace | str | Path,
    images: Images,
    *,
    masks: ImageSource | Sequence[ImageSource | None] | None = None,
    camera: CameraSource | None = None,
    intrinsics: Any = None,
    cropped: bool = False,
    model: ModelSource | Sequence[ModelSource] | None = None,
    search: str = "refine",
    errors: str = "raise",
) -> Any:
    """Name the object in each image and find its pose.

    Images and masks are files or arrays (uint8 sRGB or linear floats); one mask may serve all.
    `camera` is a calibration file or a `Lens`; `intrinsics` are (fx, fy, cx, cy) or the matrix K.
    For `model` and `search`, see `Estimator`. With `errors="return"`, an image that gives no pose
    has a `Failure` in its place.
    """
    pictures, covers = _as_list(images), _as_list(masks)
    if len(covers) not in (1, len(pictures)):
        raise EigenposeError(
            f"There are {len(covers)} masks for {len(pictures)} images; give one for each, "
            "or one for all."
        )
    if errors not in ("raise", "return"):
        raise EigenposeError(f"errors takes raise or return, not {errors!r}.")
    if intrinsics is not None:
        if camera is not None:
            raise EigenposeError("Give either camera or intrinsics, not both.")
        camera = parse_intrinsics(intrinsics)
    calibration = None if camera is None else load_calibration(camera, cropped)

    def name(index: int) -> str:
        picture = pictures[index]
        if isinstance(picture, Capture):
            return picture.name
        return str(picture) if isinstance(picture, str | Path) else f"image {index}"

    def read(index: int) -> Capture:
        mask = covers[index % len(covers)]
        return load_capture(pictures[index], calibration, mask=mask, name=name(index))

    estimator = Estimator(space, model, search=search)
    return list(estimator.estimate_all(read, len(pictures), name if errors == "return" else None))


def _as_list(given: Any) -> Sequence[Any]:
    """One image or a stack of them. Three axes are a stack unless the last one can be channels."""
    if given is None or isinstance(given, str | Path | Capture):
        return [given]
    if isinstance(given, Sequence) or not hasattr(given, "__array__"):
        return list(given)
    given = np.asarray(given)
    if given.ndim > 4 or (given.ndim == 4 and given.shape[3] not in (1, 3, 4)):
        raise EigenposeError(
            f"A stack of images has shape (n, y, x) or (n, y, x, 3), not {given.shape}."
        )
    return [given] if given.ndim < 3 or given.shape[2:] in ((1,), (3,), (4,)) else list(given)
