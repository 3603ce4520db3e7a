"""Shading normals from the geometry alone, so that a part looks the same in every format.

A facet is a connected set of coplanar triangles. Facets of like area that meet at a gentle bend
are peers. A run of peers is the tessellation of a curved surface; a facet outside any run is a
flat face of the design. The thresholds avoid round numbers, which CAD models would sit on.
"""

from typing import NamedTuple

import numpy as np

from .topology import Hinges, components, in_blocks, next_corner

CREASE_RAD = np.radians(33.0)  # a sharper bend is always an edge
_COPLANAR_RAD = np.radians(0.23)
_BY_DESIGN_RAD = np.radians(0.047)  # the triangles of a scan are hardly ever this coplanar
_CHAMFER_RAD = np.radians(9.5)  # a gentler bend is never a chamfer's edge
_CHAMFER_RATIO = 1.45  # of a chamfer's bend to the bends between the peers on either side
_PEER_RATIO = 3.1  # of areas
_SHORT_RATIO = 4.0  # of lengths; past it, the shorter facet's say in a normal fades
_MIN_RUN = 3  # facets
_MAX_TILT_COS = 0.75  # of a shading normal from its face's, as at the tip of a cone


class _Facets(NamedTuple):
    of_face: np.ndarray  # (n_faces,) the number of each face's facet
    flat: np.ndarray  # (n_faces,) bool, by facet number
    smooth: np.ndarray  # (n_hinges,) bool


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def _largest(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    largest = np.zeros(n_groups, values.dtype)
    np.maximum.at(largest, groups, values)
    return largest


def _find_facets(normals: np.ndarray, areas: np.ndarray, hinges: Hinges) -> _Facets:
    n, left, right = len(areas), hinges.left // 3, hinges.right // 3
    bend = np.empty(len(left), normals.dtype)

    def measure(rows: slice) -> None:
        chord = normals.take(left[rows], axis=0) - normals.take(right[rows], axis=0)
        bend[rows] = 2 * np.arcsin(np.minimum(np.sqrt(_dot(chord, chord)) / 2, 1))

    in_blocks(measure, len(left))
    coplanar = bend < _COPLANAR_RAD
    facet = components(n, left[coplanar], right[coplanar])
    area = np.bincount(facet, areas, n).astype(np.float32)
    polygon = np.bincount(facet[left[bend < _BY_DESIGN_RAD]], minlength=n) > 0

    smooth = bend < CREASE_RAD
    soft = np.flatnonzero(smooth & ~coplanar)
    a, b, bend = facet.take(left.take(soft)), facet.take(right.take(soft)), bend.take(soft)
    swap = area.take(a) < area.take(b)
    large, small = np.where(swap, b, a), np.where(swap, a, b)
    peers = area.take(large) < _PEER_RATIO * area.take(small)
    run = components(n, large[peers], small[peers])
    in_run = np.bincount(run, minlength=n)[run] >= _MIN_RUN

    step = np.maximum(*(_largest(side[peers], bend[peers], n) for side in (large, small)))
    abrupt = bend > np.maximum(_CHAMFER_RAD, _CHAMFER_RATIO * np.maximum(step[large], step[small]))
    sharp = abrupt & polygon[large]
    smooth[soft[sharp]] = False

    # A scrap beside a curved surface, or a lone triangle among smaller ones, is part of it.
    curved = in_run.copy()
    curved[small[in_run[large] & ~sharp]] = True
    curved[large[in_run[small] & ~polygon[large]]] = True
    return _Facets(facet, ~curved, smooth)


def _fans(faces: np.ndarray, hinges: Hinges, smooth: np.ndarray) -> np.ndarray:
    """For each corner, the number of the fan of corners round its vertex that share a normal."""
    left, right, vertex = hinges.left[smooth], hinges.right[smooth], faces.ravel()
    n_vertices = vertex.max() + 1
    # Most vertices touch no edge and are one fan; only the rest need a search.
    hinged = np.zeros(faces.size, bool)
    hinged[left] = hinged[right] = True
    split = np.zeros(n_vertices, bool)
    split[vertex[~hinged]] = True
    if not split.any():
        return vertex.astype(np.intp)
    searched = split.take(vertex)
    node = np.cumsum(searched, dtype=np.int32) - 1
    starts, others = np.r_[left, right], np.r_[right, left]
    wanted = searched.take(starts)
    links = node.take(starts[wanted]), node.take(next_corner(others[wanted]))
    fans = vertex.astype(np.intp)
    fans[searched] = n_vertices + components(node[-1] + 1, *links)
    return fans


def _measure_faces(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each face's unit normal, corner angles, doubled area and longest edge squared."""
    normals, angles = np.empty((2, len(faces), 3), points.dtype)
    areas, squares = np.empty((2, len(faces)), points.dtype)

    def measure(rows: slice) -> None:
        corners = points.take(faces[rows], axis=0)
        edges = corners.take([1, 2, 0], axis=1) - corners
        cross, lengths = np.cross(edges[:, 0], edges[:, 1]), _dot(edges, edges)
        areas[rows] = np.sqrt(_dot(cross, cross))
        normals[rows] = cross / np.maximum(areas[rows], 1e-30)[:, None]
        angles[rows] = np.arctan2(areas[rows, None], -_dot(edges, edges.take([2, 0, 1], axis=1)))
        squares[rows] = np.maximum(np.maximum(lengths[:, 0], lengths[:, 1]), lengths[:, 2])

    in_blocks(measure, len(faces))
    return normals, angles, areas, squares


def shading_normals(points: np.ndarray, faces: np.ndarray, hinges: Hinges) -> np.ndarray:
    """Unit normals (n_faces, 3 corners, 3) of consistently wound faces; zero without area."""
    normals, angles, areas, squares = _measure_faces(points, faces)
    facets = _find_facets(normals, areas, hinges)
    fans = _fans(faces, hinges, facets.smooth).reshape(-1, 3)
    flat = facets.flat[facets.of_face]

    # Weighting by angle is blind to how a facet was cut into triangles. A long facet outweighs
    # short ones, or a fillet at a shaft's end would tilt the shading all along the shaft.
    squares = _largest(facets.of_face, squares, len(faces))[facets.of_face]
    longest = _largest(fans.ravel(), squares.repeat(3), fans.max() + 1)
    weighted = np.empty((3, len(faces), 3))  # by axis, face and corner

    def weigh(rows: slice) -> None:
        shares = np.minimum(1, _SHORT_RATIO**2 * squares[rows, None] / longest.take(fans[rows]))
        weights = (
            angles[rows] * shares**2 * np.where(flat[rows, None], 1e4, 1)
        )  # fillets end tangent
        np.multiply(weights, normals[rows].T[..., None], out=weighted[:, rows])

    in_blocks(weigh, len(faces))
    sums = np.stack([np.bincount(fans.ravel(), axis.ravel()) for axis in weighted], 1)
    sums = (sums / np.maximum(np.sqrt(_dot(sums, sums)), 1e-30)[:, None]).astype(np.float32)
    shading = np.empty((len(faces), 3, 3), np.float32)

    def choose(rows: slice) -> None:
        smooth, own = sums.take(fans[rows], axis=0), normals[rows, None]
        tilted = flat[rows, None] | (_dot(smooth, own) < _MAX_TILT_COS)
        shading[rows] = np.where(tilted[..., None], own, smooth)

    in_blocks(choose, len(faces))
    return shading
