"""What `estimate`, `detect` and `track` all say about a pose."""

from typing import Any, Protocol

import numpy as np

from ..core import Lens, Rigid

Box = tuple[float, float, float, float]


class PoseResult(Protocol):
    """None stands for what is unknown."""

    @property
    def object(self) -> str: ...
    @property
    def camera_from_object(self) -> Rigid | None: ...  # NaN where only the rotation is known
    @property
    def unit(self) -> str | None: ...
    @property
    def box_xywh(self) -> Box | None: ...
    @property
    def visible_fraction(self) -> float | None: ...
    @property
    def confidence(self) -> float | None: ...


def pose_keys(result: PoseResult) -> dict[str, Any]:
    """A result as plain data."""
    pose, box_xywh = result.camera_from_object, result.box_xywh
    visible_fraction, confidence = result.visible_fraction, result.confidence
    placed = pose if pose and np.isfinite(pose.translation).all() else None
    return {
        "object": result.object,
        "rotation": pose and pose.rotation.tolist(),
        "translation": placed and placed.translation.tolist(),
        "unit": placed and result.unit,
        "camera_from_object": placed and placed.as_matrix().tolist(),
        "quaternion_xyzw": pose and pose.as_quaternion_xyzw().tolist(),
        "box_xywh": None if box_xywh is None else [float(each) for each in box_xywh],
        "visible_fraction": None if visible_fraction is None else float(visible_fraction),
        "confidence": None if confidence is None else float(confidence),
    }


def box_around(lens: Lens, points: np.ndarray) -> Box | None:
    """The box of points (n, 3) in the camera's frame, cut to the image; None if none is ahead.

    It runs from the least to the greatest pixel position, hidden parts included.
    """
    seen = lens.project(points[points[:, 2] > 0])
    if not len(seen):
        return None
    last = lens.width - 1, lens.height - 1
    (left, top), (right, bottom) = np.clip([seen.min(axis=0), seen.max(axis=0)], 0, last).tolist()
    return left, top, right - left, bottom - top


def pose_lines(keys: dict[str, Any]) -> list[str]:
    """The rotation and translation in `pose_keys`, as lines of text."""
    rows = (" ".join(f"{value:7.4f}" for value in row) for row in keys["rotation"])
    lines = [f"rotation     {' |'.join(rows)}"]
    if keys["translation"] is not None:
        numbers = " ".join(f"{value:.5g}" for value in keys["translation"])
        lines.append(f"translation  {numbers} {keys['unit'] or ''}".rstrip())
    return lines
