"""How a model's triangles join up: shared vertices, shared edges, winding and closed parts.

Corner `3 f + k` is vertex k of face f. It also names the edge from there to the next corner.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..core.workers import run_tasks

_WELD_BITS = 21  # a coordinate; three fill an int64
_BLOCK = 2**15  # rows
_Result = TypeVar("_Result")


class Hinges(NamedTuple):
    """The edges that exactly two faces share, as the corner that starts each in either face."""

    left: np.ndarray
    right: np.ndarray


class Winding(NamedTuple):
    faces: np.ndarray  # (n_faces, 3), wound as their neighbours are, and outward
    closed: np.ndarray  # (n_faces,) bool: on a part without a boundary
    hinges: Hinges  # of `faces`; only those across which the winding agrees


def row_blocks(n_rows: int, size: int = _BLOCK) -> list[slice]:
    """Slices of so few rows that their arrays stay in the processor's cache."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def in_blocks(work: Callable[[slice], _Result], n_rows: int, size: int = _BLOCK) -> list[_Result]:
    """Call `work` on each of `row_blocks`, on threads."""
    return list(run_tasks(work, row_blocks(n_rows, size)))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of vectors along the first axis. NumPy is quickest where the last axis is long."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of vectors along the first axis."""
    return np.array([a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))])


def next_corner(corners: np.ndarray) -> np.ndarray:
    return np.where(corners % 3 == 2, corners - 2, corners + 1)


def components(n_nodes: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each node of a graph, the lowest node that it is connected to.

    Importing SciPy's graph routines takes longer than preparing a typical model.
    """
    root = np.arange(n_nodes, dtype=np.int32)
    if not len(left):
        return root
    np.minimum.at(
        root, np.maximum(left, right), np.minimum(left, right).astype(np.int32, copy=False)
    )
    while not np.array_equal(higher := root.take(root), root):
        root = higher
    # The same again for the graph of the trees that this has made.
    is_root = root == np.arange(n_nodes, dtype=np.int32)
    roots, tree = (
        np.flatnonzero(is_root).astype(np.int32),
        (np.cumsum(is_root, dtype=np.int32) - 1).take(root),
    )
    left, right = tree.take(left), tree.take(right)
    apart = np.flatnonzero(left != right)
    return roots.take(components(len(roots), left.take(apart), right.take(apart))).take(tree)


def rank(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each key among the sorted distinct keys, and where each of those first is."""
    order = np.argsort(keys)
    ordered = keys.take(order)
    starts = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    places = np.empty(len(keys), np.int32)
    places[order] = np.cumsum(starts, dtype=np.int32) - 1
    return places, np.minimum.reduceat(order, np.flatnonzero(starts))


def weld(points: np.ndarray, center: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Merge points of a ball that agree to a millionth of its radius.

    Gives the new points in the unit ball, and each old one's index. They come out along a Z-order
    curve, so that neighbours in space are neighbours in memory.
    """
    half = 2 ** (_WELD_BITS - 1) - 1
    values = np.arange(2**11)
    spread = sum((values >> bit & 1) << 3 * bit for bit in range(11))
    places = np.empty(len(points), np.int32)

    # A file that repeats a point does so soon, so each block is merged by itself first.
    def merge(rows: slice) -> tuple[slice, np.ndarray, np.ndarray]:
        unit = (points[rows].T.copy() - center[:, None]) / radius
        cells = np.rint(unit.clip(-1, 1) * half).astype(np.intp) + half
        x, y, z = np.take(spread, cells & 2047) | np.take(spread, cells >> 11) << 33
        places[rows], first = rank(keys := x | y << 1 | z << 2)
        return rows, keys.take(first), rows.start + first

    blocks, keys, firsts = zip(*in_blocks(merge, len(points)), strict=True)
    (overall, first), start = rank(np.concatenate(keys)), 0
    for rows, own in zip(blocks, keys, strict=True):
        places[rows], start = overall[start:].take(places[rows]), start + len(own)
    kept = points.take(np.concatenate(firsts).take(first), axis=0)
    return ((kept - center) / radius).astype(np.float32), places


def distinct_faces(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each set of three different vertices once, in the vertices' order.

    Returns the first face on each set, and the first that is wound the other way (or -1).
    """
    a, b, c = faces.T.astype(np.int64)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle = a + b + c - low - high
    bits = int(high.max()).bit_length()
    pairs = low << bits | middle
    places, first = rank(
        (pairs if 3 * bits < 64 else rank(pairs)[0].astype(np.int64)) << bits | high
    )
    parity = (a < b) ^ (b < c) ^ (c < a)
    opposed = np.flatnonzero(parity != parity[first][places])
    twin = np.full(len(first), len(faces))
    np.minimum.at(twin, places[opposed], opposed)
    twin[twin == len(faces)] = -1
    proper = ((low != middle) & (middle != high))[first]
    return first[proper], twin[proper]


def _edge_keys(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)


def _hinges(faces: np.ndarray) -> Hinges:
    # Faces come in the order of their vertices, so most edges meet their fellows within a block.
    def pair(keys: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(keys)
        keys = keys.take(order)
        same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
        pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
        return corners.take(order.take(pairs)), corners.take(order.take(pairs + 1))

    def split(rows: slice) -> tuple[np.ndarray, ...]:
        own = faces[rows]
        keys = _edge_keys(own, own.take([1, 2, 0], axis=1)).ravel()
        corners = np.arange(3 * rows.start, 3 * rows.start + own.size, dtype=np.int32)
        inner = owner.take(keys >> 32) >= 0
        return *pair(keys[inner], corners[inner]), keys[~inner], corners[~inner]

    owner = np.full(faces.max() + 1, -1, np.int32)  # the one block that has a vertex, or -2
    for block, rows in enumerate(row_blocks(len(faces))):
        own = faces[rows].ravel().astype(np.intp)
        owner[own] = np.where(owner.take(own) == -1, block, -2)
    left, right, keys, corners = zip(*in_blocks(split, len(faces)), strict=True)
    last = pair(np.concatenate(keys), np.concatenate(corners))
    return Hinges(np.concatenate([*left, last[0]]), np.concatenate([*right, last[1]]))


def _parts(faces: np.ndarray, hinges: Hinges) -> tuple[np.ndarray, np.ndarray]:
    """Each face's connected part, and whether it must turn over to agree with that part."""
    n, left, right = len(faces), hinges.left // 3, hinges.right // 3
    clash = faces.take(hinges.left) == faces.take(hinges.right)
    if not clash.any():
        return components(n, left, right), np.zeros(n, bool)
    patch = components(n, left[~clash], right[~clash])
    # Nodes p and p + n are patch p as it is and turned over; a clash joins opposite states.
    left, right = patch[left[clash]], patch[right[clash]]
    state = components(2 * n, np.r_[left, left + n], np.r_[right + n, right])
    kept, turned = state[patch], state[patch + n]
    return np.minimum(kept, turned), turned < kept


def _closed(faces: np.ndarray, part: np.ndarray, hinges: Hinges) -> np.ndarray:
    """A part is closed if it runs along each of its edges as often one way as the other."""
    loose = np.ones(faces.size, bool)
    loose[hinges.left] = loose[hinges.right] = False
    corners = np.flatnonzero(loose)
    closed = np.ones(len(faces), bool)
    if len(corners):
        starts, ends = faces.take(corners), faces.take(next_corner(corners))
        owners = part[corners // 3]
        edges = rank(owners.astype(np.int64) << 32 | rank(_edge_keys(starts, ends))[0])[0]
        balance = np.bincount(edges, np.where(starts < ends, 1, -1))
        closed[owners[balance[edges] != 0]] = False
    return closed[part]


def wind(points: np.ndarray, faces: np.ndarray) -> Winding:
    """Turn faces over until neighbours agree and each part encloses a positive volume."""
    hinges = _hinges(faces)
    part, turn = _parts(faces, hinges)
    anchors, volumes = faces[:, 0].take(part), np.empty(len(faces), points.dtype)
    axes = points.T.copy()

    def measure(rows: slice) -> None:
        origin = axes.take(anchors[rows], axis=1)  # on the part, so small parts stay exact
        a, b, c = (axes.take(column, axis=1) - origin for column in faces[rows].T)
        volumes[rows] = dot(a, cross(b, c))

    in_blocks(measure, len(faces))
    turn ^= (np.bincount(part, np.where(turn, -volumes, volumes)) < 0)[part]
    if turn.any():
        faces = np.where(turn[:, None], faces[:, [0, 2, 1]], faces)
        # Swapping a face's last two vertices swaps its first and last edges.
        hinges = Hinges(*(np.where(turn[c // 3], c + 2 - 2 * (c % 3), c) for c in hinges))
    agree = faces.take(hinges.left) != faces.take(hinges.right)
    if not agree.all():
        hinges = Hinges(hinges.left[agree], hinges.right[agree])
    return Winding(faces, _closed(faces, part, hinges), hinges)
