"""What segmenters get wrong, judged against the photograph: stray blobs, thickness, and boxes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .capture import Capture
from .color import as_srgb
from .errors import EigenposeError
from .masks import bounds, numbered, outline, signed_distances
from .resampling import blurred, onto_outline, sampled


@dataclass(frozen=True)
class _Edges:
    """When a photograph shows an edge. Set on renders over clutter, and checked on LM-O."""

    reach: float = 2.5  # pixels to either side, so that a mask may be that far out
    noise: float = 4.0  # sRGB levels
    clearest: float = 1.5  # the most that one point's contrast counts
    shown: float = 0.55  # the least mean contrast along a true outline; chance gives 0
    scatter: float = 1.0  # of one point's contrast, so that a short outline must show more
    corner: float = 0.2  # share of a box's side that counts as its corner
    farthest: float = 4.0  # pixels by which the mask of an object 100 across may be too thick
    least_excess: float = 0.9  # pixels, within which a mask is left as it is
    sharper: float = 1.7  # times the edge at the mask's outline, for another place to be better


_EDGES = _Edges()


def refuse_box(capture: Capture) -> None:
    """Refuse a rectangular mask, unless the photograph shows the object's corners there."""
    if capture.mask is None or capture.box is None:
        return
    rows, columns = capture.box
    inside = capture.mask[rows, columns]
    if min(inside.shape) < 6 or inside[1:-1, 1:-1].min() < 0.5:
        return
    left, top, right, bottom = columns.start, rows.start, columns.stop - 1, rows.stop - 1
    ends = np.linspace(0, _EDGES.corner, 12)
    along = np.concatenate([ends, 1 - ends])[:, None]
    sides = [
        ((left, top), (right, top), (0, -1), top > 0),
        ((left, bottom), (right, bottom), (0, 1), bottom < capture.shape[0] - 1),
        ((left, top), (left, bottom), (-1, 0), left > 0),
        ((right, top), (right, bottom), (1, 0), right < capture.shape[1] - 1),
    ]
    shown = [
        _contrast(
            capture, along * a + (1 - along) * b + np.divide(normal, 2), np.array(normal), 1.5
        )
        for a, b, normal, in_frame in sides
        if in_frame
    ]
    if shown and np.mean(shown) < _EDGES.shown:
        raise EigenposeError(
            f"The mask of {capture.name} is a box, and the image shows no such outline. Give the "
            "object's silhouette, or use `eigenpose detect --box`."
        )


def rethickened(capture: Capture, mask: np.ndarray) -> np.ndarray | None:
    """The mask grown or shrunk evenly to the photograph's edge, if that clearly lies elsewhere."""
    box = bounds(mask)
    scale = max(1.0, float(mask[box].sum()) ** 0.5 / 100)
    reach = int(scale * (_EDGES.farthest + 2))
    box = tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in box)
    step = int(scale)
    near = np.ascontiguousarray(mask[box][::step, ::step])
    if min(near.shape) < 4 or not (rim := outline(near > 0.5)).any():
        return None
    points = np.argwhere(rim)[:: 1 + int(rim.sum()) // 300, ::-1].astype(float)
    points, inward = onto_outline(blurred(near, 1.0), points)
    depths = scale * np.arange(-_EDGES.farthest - 0.5, _EDGES.farthest + 0.6, 0.25)
    colors = np.moveaxis(np.atleast_3d(as_srgb(capture.pixels[box])), 2, 0)
    lines = sampled(colors, step * points + depths[:, None, None] * inward)
    changes = np.sqrt(((lines[:, 4:] - lines[:, :-4]) ** 2).sum(axis=0))
    # Each point has one vote, so that a short, strong edge nearby cannot outweigh the outline.
    votes = (changes / (changes.max(axis=0) + _EDGES.noise)).mean(axis=1)
    peak = int(votes.argmax())
    excess, here = depths[2 + peak], votes[len(votes) // 2]
    unclear = votes[peak] <= _EDGES.sharper * max(here, np.median(votes))
    if unclear or abs(excess) < _EDGES.least_excess or peak in (0, len(votes) - 1):
        return None
    moved = np.zeros_like(mask)
    moved[box] = np.clip(0.5 - signed_distances(mask[box]) - excess, 0, 1)
    return moved if moved.sum() > mask[box].sum() / 3 else None


class MaskParts:
    """The connected parts of a capture's mask, numbered from 1 by falling area."""

    def __init__(self, capture: Capture) -> None:
        assert capture.mask is not None and capture.box is not None
        self._capture, self.mask, self.box = capture, capture.mask, capture.box
        near = self.mask[self.box]
        numbers, areas = numbered(near > 0, corners=True), near.sum()[None]
        if numbers.max() > 1:
            areas = np.bincount(numbers.ravel(), near.ravel())[1:]
            order = np.argsort(-areas, kind="stable")
            areas, numbers = areas[order], np.append(0, np.argsort(order) + 1)[numbers]
        self.areas, self.numbers = areas, numbers  # the second within `box`

    def __len__(self) -> int:
        return len(self.areas)

    def only(self, kept: np.ndarray) -> np.ndarray:
        """The mask with only the parts for which `kept` is true."""
        mask = self.mask.copy()
        mask[self.box] *= np.append(False, kept)[self.numbers]
        return mask

    @cached_property
    def shown(self) -> np.ndarray:
        """For each part, whether the photograph has an edge round it. One at least is true."""
        inside = np.pad(self.numbers > 0, 2)
        y, x = np.nonzero(outline(inside))
        steps = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
        outward = np.dot(inside[y[:, None] + steps[:, 1], x[:, None] + steps[:, 0]], -steps)
        outward = np.where(outward.any(axis=1, keepdims=True), outward, (1, 1))
        points = np.column_stack([x + self.box[1].start, y + self.box[0].start]) - 2
        reach = _EDGES.reach * max(1, self.areas[0] ** 0.5 / 150)
        outward, part = outward / np.hypot(*outward.T)[:, None], self.numbers[y - 2, x - 2] - 1
        totals = [
            np.bincount(part, _contrast(self._capture, points + outward / 2, outward, each))
            for each in (1.0, reach)
        ]
        counts = np.bincount(part)
        shown = np.maximum(*totals) >= _EDGES.shown * counts + _EDGES.scatter * np.sqrt(counts)
        shown[0] |= self.areas[shown].sum() < self.areas[0] / 2
        return shown

    def distances_to(self, other: np.ndarray) -> np.ndarray:
        """How far each part's farthest pixel is from another mask."""
        from scipy import ndimage

        distances = signed_distances(other)[self.box]
        return np.asarray(ndimage.maximum(distances, self.numbers, 1 + np.arange(len(self))))


def _contrast(
    capture: Capture, points: np.ndarray, outward: np.ndarray, reach: float
) -> np.ndarray:
    """The logarithm of the change in colour across each point, over that just outside it."""

    def colors(distance: float) -> np.ndarray:
        x, y = np.rint(points + distance * outward).astype(int).T
        height, width = capture.shape
        values = as_srgb(capture.pixels[y.clip(0, height - 1), x.clip(0, width - 1)])
        return values.reshape(len(points), -1).astype(np.float32)

    outside = colors(reach)
    across, beyond = (
        np.abs(colors(distance) - outside).max(axis=1) + _EDGES.noise
        for distance in (-reach, 3 * reach)
    )
    return np.clip(np.log(across / beyond), -_EDGES.clearest, _EDGES.clearest)
