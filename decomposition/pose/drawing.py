"""A photograph with an estimate drawn on it."""

from pathlib import Path

import numpy as np

from ...core import Capture, Rigid, load_capture
from ...core.capture import ImageSource
from ..eigenspace import Eigenspace, load_eigenspace
from .results import Estimate


def draw_pose(
    space: Eigenspace | str | Path, found: Estimate, image: ImageSource | Capture, path: str | Path
) -> None:
    """Save `image` as a PNG with the object's bounding box, axes, name and confidence on it."""
    from ...alignment.drawing import Marker, save_picture

    training = next(each for each in load_eigenspace(space).objects if each.name == found.object)
    marker = Marker(
        f"{found.object}, confidence {found.confidence:.2f}",
        found.lens,
        Rigid(found.rotation, found.center),
        found.radius,
        extents=None if training.extents is None else np.array(training.extents),
    )
    save_picture(path, load_capture(image).pixels, [marker])
