"""A box, a point or a mask: where the user says that the object roughly is."""

from typing import Any, NamedTuple

import numpy as np

from ..core import Capture, EigenposeError, Lens
from ..core.masks import bounds

_MISS = 8.0  # log odds lost by a pose that ignores the hint
_HIT = 1.5  # and gained by one that fits it
_GOOD_OVERLAP = 0.6  # a box may be loose, or hold only the visible part


class Hint(NamedTuple):
    """As rays at z = 1, which stay true when the image is undistorted, cropped or resized."""

    corners: np.ndarray  # (2, 3): of the box, or the point twice
    inside: np.ndarray  # (n, 3): through pixels that probably show the object

    @property
    def is_point(self) -> bool:
        return bool((self.corners[0] == self.corners[1]).all())

    def log_odds(self, lens: Lens, outlines: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
        """What the hint says of poses, from their outline and surface points (pose, n, 2)."""
        (first, last), low, high = lens.project(self.corners), outlines.min(1), outlines.max(1)
        if self.is_point:
            gaps = np.linalg.norm(surfaces - first, axis=-1).min(axis=1)
            miss = gaps / np.linalg.norm(high - low, axis=1) / 0.08 - 1
        else:
            low, high = np.clip([low, high], 0, lens.shape[::-1])
            shared = np.maximum(np.minimum(high, last) - np.maximum(low, first), 0).prod(axis=1)
            miss = (
                1 - shared / ((high - low).prod(1) + (last - first).prod() - shared) / _GOOD_OVERLAP
            )
        return _HIT - (_HIT + _MISS) * np.clip(miss, 0, 1)


def _numbers(value: Any, name: str, form: str) -> np.ndarray:
    try:
        numbers = np.array(value.split(",") if isinstance(value, str) else value, float)
    except (ValueError, TypeError):
        numbers = np.zeros(0)
    if numbers.shape != (form.count(",") + 1,) or not np.isfinite(numbers).all():
        raise EigenposeError(f"{name} takes {form} in pixels, not {value!r}.")
    return numbers


def make_hint(capture: Capture, lens: Lens, box: Any = None, point: Any = None) -> Hint | None:
    """From `box` (x, y, width, height), `point` (x, y) or else the capture's mask."""
    masked = capture.mask is not None and not capture.mask_is_alpha
    if (box is not None) + (point is not None) + masked > 1:
        raise EigenposeError("Give one of a box, a point and a mask, not several.")
    frame, steps = np.array(capture.shape[::-1]), np.linspace(0.25, 0.75, 12)
    if point is not None:
        first = last = _numbers(point, "point", "X,Y")
        inside = first + np.stack(np.meshgrid(steps - 0.5, steps - 0.5), -1) * frame.max() / 40
    elif box is not None:
        first, size = np.split(_numbers(box, "box", "X,Y,W,H"), 2)
        if size.min() <= 0:
            raise EigenposeError(f"The box's width and height must be above 0, not as in {box}.")
        last, inside = first + size, first + size * np.stack(np.meshgrid(steps, steps), -1)
    elif capture.mask is not None and masked:
        if not (covered := capture.mask > 0.5).any():
            raise EigenposeError(f"The mask of {capture.name} is empty; make the object white.")
        rows, columns = bounds(covered)
        pixels = np.argwhere(covered[rows, columns])[:, ::-1] + (columns.start, rows.start)
        inside = pixels[np.random.default_rng(0).integers(len(pixels), size=1000)]
        # A segmenter's stray blob must not stretch the box.
        first, last = np.quantile(inside, [0.03, 0.97], axis=0)
        first, last = first - 0.08 * (last - first) - 1, last + 0.08 * (last - first) + 1
    else:
        return None
    if (last < -0.5).any() or (first > frame - 0.5).any():
        raise EigenposeError(
            f"The {'point' if box is None else 'box'} lies outside {capture.name}, which is "
            f"{frame[0]}x{frame[1]}; count pixels from the top left corner."
        )
    corners = np.clip([first, last], -0.5, frame - 0.5)
    return Hint(lens.rays(corners), lens.rays(inside.reshape(-1, 2)))
