"""Small patches of even colour, and the borders between them."""

from typing import NamedTuple

import numpy as np

from ..alignment.palette import CHROMA_STEPS
from ..core.compiling import exact, inline

_LEAST_PIXELS = 12


class Borders(NamedTuple):
    """Each pair of touching regions once."""

    first: np.ndarray
    second: np.ndarray
    sums: np.ndarray  # (2, n): the length, and the edge strength along it

    @classmethod
    def between(cls, a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> "Borders":
        """From pieces of border, of which those within one region are dropped."""
        apart = a != b
        keys = np.minimum(a, b)[apart].astype(np.int64) << 32 | np.maximum(a, b)[apart]
        pairs, which = np.unique(keys, return_inverse=True)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, summed(which, sums[:, apart], len(pairs)))

    @classmethod
    def of_image(cls, numbers: np.ndarray, strength: np.ndarray) -> "Borders":
        a, b, before, after = (
            np.concatenate([each[:, part].ravel(), each[part].ravel()])
            for each in (numbers, strength)
            for part in (np.s_[:-1], np.s_[1:])
        )
        return cls.between(a, b, np.stack([np.ones(len(a)), np.maximum(before, after)]))


def summed(groups: np.ndarray, rows: np.ndarray | list[np.ndarray], n: int) -> np.ndarray:
    """Each row's sums over `n` groups."""
    return np.stack([np.bincount(groups, row, n) for row in rows])


def renumbered(roots: np.ndarray) -> np.ndarray:
    """From each node's root to the number of its tree."""
    return (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]


def superpixels(colors: np.ndarray) -> np.ndarray:
    """A number (y, x) for each pixel's patch, from colour points (axis, y, x)."""
    steps = np.zeros((*colors.shape[1:], 2), np.float32)
    steps[:, :-1, 0] = np.abs(np.diff(colors, axis=2)).sum(axis=0)
    steps[:-1, :, 1] = np.abs(np.diff(colors, axis=1)).sum(axis=0)
    order = np.argsort((np.sqrt(steps.ravel()) * 2 * CHROMA_STEPS).astype(np.uint16), kind="stable")
    return renumbered(_join_small(order, colors.shape[2])).reshape(colors.shape[1:])


@inline
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@exact
def _join_small(order: np.ndarray, width: int) -> np.ndarray:
    """Kruskal's merging over links `2 pixel + (1 if downward)`, while either side is small."""
    parents = np.arange(len(order) // 2)
    sizes = np.ones(len(parents), np.int64)
    for link in order:
        a, b = link >> 1, (link >> 1) + (width if link & 1 else 1)
        if b < len(parents) and (link & 1 or b % width):
            a, b = _root(parents, a), _root(parents, b)
            if a != b and min(sizes[a], sizes[b]) < _LEAST_PIXELS:
                a, b = (a, b) if sizes[a] > sizes[b] else (b, a)
                parents[b], sizes[a] = a, sizes[a] + sizes[b]
    for node in range(len(parents)):
        parents[node] = _root(parents, node)
    return parents
