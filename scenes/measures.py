"""Sizes of a model that its bounding box does not give."""

import numpy as np

_MOST_DIAMETER_POINTS = 20_000


def diameter(points: np.ndarray) -> float:
    """The largest distance between two points (n, 3)."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.linalg.norm(points, axis=1)
    end, longest = points[radii.argmax()], 0.0
    for _ in range(4):
        distances = np.linalg.norm(points - end, axis=1)
        end, longest = points[distances.argmax()], distances.max()
    # Only a point far enough out can end a longer chord. On a finely meshed ball all are, and
    # the outermost will do, since the chord above is then within a triangle of the answer.
    outer = np.argsort(-radii)[:_MOST_DIAMETER_POINTS]
    ends = np.unique(points[outer[radii[outer] + radii.max() >= longest * (1 - 1e-9)]], axis=0)
    squares = (ends**2).sum(axis=1)
    for start in range(0, len(ends), 256):
        block = slice(start, start + 256)
        chords = squares[block, None] + squares[start:] - 2 * ends[block] @ ends[start:].T
        longest = max(longest, np.sqrt(max(chords.max(), 0)))
    return float(longest)
