"""Primary rays through any lens, from anywhere, at any number of instances.

`raster.py` needs samples on straight lines and the whole model in front of the camera. Here the
rays are sorted into a grid by where an ideal pinhole would put them, so a lens may bend them as it
likes, and faces are tested in homogeneous coordinates, so they may reach behind the camera.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core import Lens
from ...core.compiling import at, exact, inline
from .culling import add_facing, may_face
from .kernels import POSITION, empty_points, slot, store3
from .mesh import Mesh
from .points import describe_points
from .raster import BLUR, EYE, VIEW_SIZE, sample_offsets
from .textures import blur_level

_NEAR = 1e-6  # radii of the instance: the near plane
_SLACK = 1e-6  # cells: more than rounding can move an edge
_NO_FLOOR = np.array([0.0, 0, 0, 1])


class _Grid(NamedTuple):
    places: np.ndarray  # (n_rays, 2) float32, in cells; sorted by row of cells, then by column
    starts: np.ndarray  # (n_rows, n_columns + 1): the first ray of each cell
    pixels: np.ndarray  # (n_rays,) uint32: the pixel that each belongs to
    cells_from_pinhole: np.ndarray  # (3, 3)


class Hits(NamedTuple):
    """Where rays first meet one instance, as if it stood alone."""

    mesh: Mesh
    rays: np.ndarray
    faces: np.ndarray
    depth: np.ndarray  # z in the camera's frame
    camera_from_unit: np.ndarray


class Points(NamedTuple):
    """Visible points of one instance, in its unit frame. The arrays are used again for the next."""

    instance: int
    view: np.ndarray  # its rotation, EYE and BLUR, laid out as in `raster.py`
    fields: np.ndarray  # laid out as in `kernels.py`
    pixels: np.ndarray
    faces: np.ndarray
    depth: np.ndarray


def pixel_offsets(samples: int) -> np.ndarray:
    """Where a pixel's samples lie (samples, 2), from its centre."""
    return np.column_stack([sample_offsets(samples), (np.arange(samples) + 0.5) / samples - 0.5])


def pinhole_places(lens: Lens, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a pinhole would put each pixel's samples (y, x, sample, 2), and which pixels see."""
    if not lens.distortion:
        return lens.pixels()[:, :, None] + offsets, np.ones(lens.shape, bool)
    wider = lens.cropped(-1, -1, lens.width + 2, lens.height + 2)
    rays = wider.rays()
    places, inner = lens.pinhole.project(rays), np.s_[1:-1, 1:-1]
    # A strong distortion leaves corners that no ray reaches.
    reached = np.abs(lens.project(rays[inner]) - lens.pixels()).max(axis=2) < 1e-3
    down, across = (np.gradient(places, axis=axis)[inner][:, :, None] for axis in (0, 1))
    return places[inner][:, :, None] + offsets[:, :1] * across + offsets[:, 1:] * down, reached


@lru_cache(maxsize=12)  # a frame's centres and samples, and the eight frames round it
def _sorted_rays(lens: Lens, samples: int) -> _Grid:
    places, reached = pinhole_places(lens, pixel_offsets(samples))
    places, pixels = places[reached].reshape(-1, 2), np.flatnonzero(reached).repeat(samples)
    low, high = (places.min(axis=0), places.max(axis=0)) if len(places) else np.zeros((2, 2))
    low, high = np.floor(low + 0.5) - 0.5, high + 0.5
    # About four rays a cell. A power of two, so that a pinhole's pixel centres stay exact.
    scale = 2.0 ** np.rint(np.log2(max(len(places), 1) / 4 / np.prod(high - low)) / 2)
    places = ((places - low) * scale).astype(np.float32)
    n_columns, n_rows = ((high - low) * scale).astype(int) + 1
    cells = places[:, 1].astype(int) * (n_columns + 1) + places[:, 0].astype(int)
    order = np.argsort(cells, kind="stable")
    counts = np.bincount(cells, minlength=n_rows * (n_columns + 1))
    starts = (np.cumsum(counts) - counts).astype(np.uint32).reshape(n_rows, -1)
    matrix = np.array([[scale, 0, -scale * low[0]], [0, scale, -scale * low[1]], [0, 0, 1]])
    return _Grid(places[order], starts, pixels[order].astype(np.uint32), matrix)


class Tracer:
    """One thread's rays through a lens. Drop it after an interrupt, which leaves it dirty."""

    def __init__(
        self, lens: Lens, samples: int = 1, batch: int = 8192, fields: np.ndarray | None = None
    ) -> None:
        """`visible` gives up to `batch` points at a time, in `fields` if that is given."""
        self._lens, self._samples = lens, samples
        plain = Lens(lens.width, lens.height, 1, 1, 0, 0)  # pinholes of one size share their rays
        self._grid = _sorted_rays(lens if lens.distortion else plain, samples)
        # To x and y times w, z, and w, as OpenGL's projections go.
        self._cells_from_camera = np.zeros((4, 4))
        self._cells_from_camera[np.ix_([0, 1, 3], [0, 1, 2 + lens.orthographic])] = (
            self._grid.cells_from_pinhole @ lens.K
        )
        self._cells_from_camera[2, 2] = 1
        self._depth = np.full(len(self._grid.pixels) + 1, np.inf)
        self._found = np.empty((2, len(self._depth)), np.uint32)
        self._fields = empty_points(batch) if fields is None else fields
        self._listed = np.empty((2, batch), np.uint32)
        self._listed_depth = np.empty(batch)

    def pixels(self, hits: Hits) -> np.ndarray:
        return self._grid.pixels.take(hits.rays)

    def cast(self, mesh: Mesh, camera_from_unit: np.ndarray) -> Hits:
        """`camera_from_unit` (4, 4) turns, scales and shifts the mesh."""
        eye, radius = self._eye(camera_from_unit), np.linalg.norm(camera_from_unit[0, :3])
        outside = camera_from_unit[2, 3] > radius or 1.001 * eye[3] < np.linalg.norm(eye[:3])
        outside &= not self._lens.orthographic or camera_from_unit[2, 3] > radius
        projection = self._cells_from_camera @ camera_from_unit
        grid, scratch = self._grid[:2], (self._depth, self._found)
        found = _cast(*mesh[:4], projection, eye, bool(outside), _NEAR * radius, *grid, *scratch)
        return Hits(mesh, *found, camera_from_unit)

    def visible(
        self, instances: Sequence[Hits], floor: np.ndarray | None = None
    ) -> Iterator[Points]:
        """The nearest of all the hits. Points x with `floor @ (x, 1)` below zero are hidden."""
        for hits in instances:
            _keep_nearest(hits.rays, hits.depth, self._depth)
        grid, fields, batch = self._grid, self._fields, len(self._listed_depth)
        for instance, hits in enumerate(instances):
            if not len(hits.rays):
                continue
            view, mesh = self._view(hits.camera_from_unit), hits.mesh
            unit_from_cells = self._unit_from_cells(hits.camera_from_unit)
            plane = _NO_FLOOR if floor is None else floor @ hits.camera_from_unit
            for start in range(0, len(hits.rays), batch):
                count = _list_nearest(
                    *(array[start : start + batch] for array in hits[1:4]),
                    *(self._depth, grid.places, grid.pixels, unit_from_cells, plane),
                    *(self._lens.orthographic, fields, self._listed, self._listed_depth),
                )
                if count:
                    pixels, faces = self._listed[0, :count], self._listed[1, :count]
                    describe_points(mesh.records, *mesh.textures, view, count, fields, faces)
                    yield Points(instance, view, fields, pixels, faces, self._listed_depth[:count])

    def _eye(self, camera_from_unit: np.ndarray) -> np.ndarray:
        """Homogeneous, in the unit frame, and of unit length."""
        eye = np.linalg.solve(camera_from_unit, np.eye(4)[2 if self._lens.orthographic else 3])
        return eye / np.linalg.norm(eye) * (-1 if self._lens.orthographic else 1)

    def _unit_from_cells(self, camera_from_unit: np.ndarray) -> np.ndarray:
        """Takes (x w, y w, z, 1) back."""
        forward = self._cells_from_camera.copy()
        forward[3] = 0, 0, 0, 1
        return np.linalg.inv(forward @ camera_from_unit)

    def _view(self, camera_from_unit: np.ndarray) -> np.ndarray:
        view, radius = np.zeros(VIEW_SIZE, np.float32), np.linalg.norm(camera_from_unit[0, :3])
        view[:9] = camera_from_unit[:3, :3].ravel() / radius
        view[EYE : EYE + 4] = self._eye(camera_from_unit)
        depth = 1 if self._lens.orthographic else max(camera_from_unit[2, 3], radius / 4)
        view[BLUR] = blur_level(self._lens, radius / depth, self._samples)
        return view


@inline
def _dot(matrix: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@inline
def _cross(placed: np.ndarray, a: int, b: int) -> tuple[float, float, float]:
    """The edge from a to b. Its two faces get exactly opposite values, so no ray slips between."""
    xa, ya, wa = placed[a, 0], placed[a, 1], placed[a, 2]
    xb, yb, wb = placed[b, 0], placed[b, 1], placed[b, 2]
    return ya * wb - wa * yb, wa * xb - xa * wb, xa * yb - ya * xb


@inline
def _limits(edge: tuple) -> tuple[float, float, float]:
    """The limits that an edge sets on a row of cells y: origin + y * slope, left and right."""
    across, down, offset = edge
    per_across = -1 / across if across else 0.0
    origin, slope = (offset + max(down, 0.0)) * per_across, down * per_across
    slack = _SLACK * (1 + abs(slope))
    return (
        origin - slack if across > 0 else -np.inf,
        origin + slack if across < 0 else np.inf,
        slope,
    )


@inline
def _scaled(edge: tuple, factor: float) -> tuple[float, float, float]:
    return edge[0] * factor, edge[1] * factor, edge[2] * factor


@exact
def _cast(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    bounds: np.ndarray,
    projection: np.ndarray,
    eye: np.ndarray,
    outside: bool,
    near: float,
    places: np.ndarray,
    starts: np.ndarray,
    nearest: np.ndarray,
    found: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rays that meet the mesh, with the face and depth of each. `nearest` is left infinite."""
    placed = np.empty((vertices.shape[1], 6))  # x w, y w, w, z, x, y
    for i in range(len(placed)):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        placed[i, 0], placed[i, 1] = _dot(projection, 0, x, y, z), _dot(projection, 1, x, y, z)
        placed[i, 2], placed[i, 3] = _dot(projection, 3, x, y, z), _dot(projection, 2, x, y, z)
        per_w = 1 / placed[i, 2]
        placed[i, 4], placed[i, 5] = placed[i, 0] * per_w, placed[i, 1] * per_w

    chosen, n_chosen = np.empty(len(faces), np.uint32), 0
    for cluster in range(len(bounds) if outside else 0):
        if may_face(bounds, cluster, eye[0], eye[1], eye[2], eye[3]):
            n_chosen = add_facing(
                planes, cluster, (eye[0], eye[1], eye[2], eye[3]), chosen, n_chosen
            )

    spare = at(len(places))  # where a miss is written
    count, width, height = 0, starts.shape[1] - 1 - _SLACK, len(starts) - _SLACK
    for n in range(n_chosen if outside else len(faces)):
        face = chosen[n] if outside else np.uint32(n)
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        za, zb, zc = placed[a, 3], placed[b, 3], placed[c, 3]
        left, right, top, bottom = 0.0, width, 0.0, height
        if min(za, zb, zc) > near:
            left = max(min(placed[a, 4], placed[b, 4], placed[c, 4]) - _SLACK, 0.0)
            right = min(max(placed[a, 4], placed[b, 4], placed[c, 4]) + _SLACK, width)
            top = max(min(placed[a, 5], placed[b, 5], placed[c, 5]) - _SLACK, 0.0)
            bottom = min(max(placed[a, 5], placed[b, 5], placed[c, 5]) + _SLACK, height)
        if (left > right) | (top > bottom) | (max(za, zb, zc) <= near):
            continue
        ea, eb, ec = _cross(placed, b, c), _cross(placed, c, a), _cross(placed, a, b)
        sign = np.sign(ea[0] * placed[a, 0] + ea[1] * placed[a, 1] + ea[2] * placed[a, 2])
        ea, eb, ec = _scaled(ea, sign), _scaled(eb, sign), _scaled(ec, sign)
        (left_a, right_a, slope_a), (left_b, right_b, slope_b) = _limits(ea), _limits(eb)
        left_c, right_c, slope_c = _limits(ec)
        for row in range(int(top), int(bottom) + 1):
            run_a, run_b, run_c = row * slope_a, row * slope_b, row * slope_c
            begin = min(max(left, left_a + run_a, left_b + run_b, left_c + run_c), right)
            end = max(min(right, right_a + run_a, right_b + run_b, right_c + run_c), left)
            for ray in range(starts[at(row), at(int(begin))], starts[at(row), at(int(end) + 1)]):
                x, y = places[at(ray), 0], places[at(ray), 1]
                wa, wb = ea[0] * x + ea[1] * y + ea[2], eb[0] * x + eb[1] * y + eb[2]
                wc, before = ec[0] * x + ec[1] * y + ec[2], nearest[at(ray)]
                depth = (wa * za + wb * zb + wc * zc) / (wa + wb + wc)
                # Without a branch, which would be mispredicted half of the time.
                nearer = (wa >= 0) & (wb >= 0) & (wc >= 0) & (near < depth) & (depth < before)
                target = at(ray) * at(nearer) + spare * at(not nearer)
                nearest[target], found[1, target], found[0, at(count)] = depth, face, ray
                count += nearer & (before == np.inf)

    rays, met, depths = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count)
    for n in range(count):
        rays[n] = hit = found[0, n]
        met[n], depths[n], nearest[hit] = found[1, hit], nearest[hit], np.inf
    return rays, met, depths


@exact
def _keep_nearest(rays: np.ndarray, depth: np.ndarray, nearest: np.ndarray) -> None:
    for n in range(len(rays)):
        nearest[rays[n]] = min(nearest[rays[n]], depth[n])


@exact
def _list_nearest(
    rays: np.ndarray,
    faces: np.ndarray,
    depth: np.ndarray,
    nearest: np.ndarray,
    places: np.ndarray,
    pixels: np.ndarray,
    back: np.ndarray,
    floor: np.ndarray,
    orthographic: bool,
    points: np.ndarray,
    listed: np.ndarray,
    listed_depth: np.ndarray,
) -> int:
    """List the hits that are their rays' nearest, and make `nearest` infinite again there."""
    count = 0
    for n in range(len(rays)):
        ray, d = rays[n], depth[n]
        if d == nearest[ray]:
            nearest[ray], w = np.inf, 1.0 if orthographic else d
            u, v = places[ray, 0] * w, places[ray, 1] * w
            x, y, z = _dot(back, 0, u, v, d), _dot(back, 1, u, v, d), _dot(back, 2, u, v, d)
            store3(points, slot(count) + POSITION, x, y, z)
            i = at(count)
            listed[0, i], listed[1, i], listed_depth[i] = pixels[ray], faces[n], d
            count += floor[0] * x + floor[1] * y + floor[2] * z + floor[3] >= 0
    return count
