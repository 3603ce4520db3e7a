"""Shading normals from the geometry alone, so that a part looks the same in every format.

A facet is a connected set of coplanar triangles. Facets of like area that meet at a gentle bend
are peers. A run of peers is the tessellation of a curved surface; a facet outside any run is a
flat face of the design. The thresholds avoid round numbers, which CAD models would sit on.
"""

from typing import NamedTuple

import numpy as np

from .topology import Hinges, components, cross, dot, in_blocks, next_corner, row_blocks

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


def _largest(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    largest = np.zeros(n_groups, values.dtype)
    np.maximum.at(largest, groups, values)
    return largest


def _find_facets(normals: np.ndarray, areas: np.ndarray, hinges: Hinges) -> _Facets:
    n, left, right = len(areas), hinges.left // 3, hinges.right // 3
    bend = np.empty(len(left), normals.dtype)

    def measure(rows: slice) -> None:
        chord = normals.take(left[rows], axis=1) - normals.take(right[rows], axis=1)
        bend[rows] = 2 * np.arcsin(np.minimum(np.sqrt(dot(chord, chord)) / 2, 1))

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
        return vertex
    searched = split.take(vertex)
    node = np.cumsum(searched, dtype=np.int32) - 1
    on_left, on_right = searched.take(left), searched.take(right)
    starts, others = np.r_[left[on_left], right[on_right]], np.r_[right[on_left], left[on_right]]
    links = node.take(starts), node.take(next_corner(others))
    fans = vertex.copy()
    fans[searched] = n_vertices + components(node[-1] + 1, *links)
    return fans


def _measure_faces(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, ...]:
    """Faces' unit normals and corner angles, both (3, n); doubled areas; longest edges squared."""
    normals, angles = np.empty((2, 3, len(faces)), points.dtype)
    (areas, squares), axes = np.empty((2, len(faces)), points.dtype), points.T.copy()

    def measure(rows: slice) -> None:
        corners = axes.take(faces[rows].T, axis=1)
        edges = corners.take([1, 2, 0], axis=1) - corners
        normal = cross(edges[:, 0], edges[:, 1])
        areas[rows] = np.sqrt(dot(normal, normal))
        normals[:, rows] = normal / np.maximum(areas[rows], 1e-30)
        angles[:, rows] = np.arctan2(areas[rows], -dot(edges, edges.take([2, 0, 1], axis=1)))
        squares[rows] = dot(edges, edges).max(axis=0)

    in_blocks(measure, len(faces))
    return normals, angles, areas, squares


def shading_normals(points: np.ndarray, faces: np.ndarray, hinges: Hinges) -> np.ndarray:
    """Unit normals (n_faces, 3 corners, 3) of consistently wound faces; zero without area."""
    normals, angles, areas, squares = _measure_faces(points, faces)
    facets = _find_facets(normals, areas, hinges)
    fans = _fans(faces, hinges, facets.smooth).reshape(-1, 3).T
    flat = facets.flat.take(facets.of_face)

    # Weighting by angle is blind to how a facet was cut into triangles. A long facet outweighs
    # short ones, or a fillet at a shaft's end would tilt the shading all along the shaft.
    squares = _largest(facets.of_face, squares, len(faces)).take(facets.of_face)
    longest = np.zeros(fans.max() + 1, squares.dtype)
    sums, blocks = np.zeros((3, len(longest))), row_blocks(len(faces))
    for rows in blocks:
        np.maximum.at(longest, fans[:, rows].astype(np.intp).ravel(), np.tile(squares[rows], 3))
    for rows in blocks:
        own = fans[:, rows].astype(np.intp, "C")
        shares = np.minimum(1, _SHORT_RATIO**2 * squares[rows] / longest.take(own))
        weights = angles[:, rows] * shares**2 * np.where(flat[rows], 1e4, 1)  # fillets end tangent
        for total, axis in zip(sums, normals[:, rows], strict=True):
            np.add.at(total, own.ravel(), (weights * axis).ravel())
    means = np.empty(sums.shape, np.float32)
    for rows in row_blocks(len(longest)):
        part = sums[:, rows]
        means[:, rows] = part / np.maximum(np.sqrt(dot(part, part)), 1e-30)
    del sums
    shading = np.empty((len(faces), 3, 3), np.float32)

    def choose(rows: slice) -> None:
        smooth, own = means.take(fans[:, rows], axis=1), normals[:, None, rows]
        np.copyto(smooth, own, where=flat[rows] | (dot(smooth, own) < _MAX_TILT_COS))
        for axis, corner in np.ndindex(3, 3):
            shading[rows, corner, axis] = smooth[axis, corner]

    in_blocks(choose, len(faces))
    return shading
