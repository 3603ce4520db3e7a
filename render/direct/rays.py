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
_NARROW = 3  # cells: a face whose box is wider has each row cut to its edges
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
    # A power of two, so that a pinhole's pixel centres stay exact.
    scale = 2.0 ** np.floor(np.log2(np.sqrt(max(len(places), 1) / np.prod(high - low))) + 0.5)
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
        self._depth = np.full(len(self._grid.pixels), np.inf)
        self._found = np.empty((2, len(self._depth) + 1), np.uint32)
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
def _cross(placed: np.ndarray, a: int, b: int) -> tuple[float, float, float]:
    """The edge from a to b. Its two faces get exactly opposite values, so no ray slips between."""
    xa, ya, wa = placed[a, 0], placed[a, 1], placed[a, 2]
    xb, yb, wb = placed[b, 0], placed[b, 1], placed[b, 2]
    return ya * wb - wa * yb, wa * xb - xa * wb, xa * yb - ya * xb


@inline
def _cut(edge: tuple, sign: float, row: int, left: float, right: float) -> tuple[float, float]:
    """Narrow left..right to where a row of cells may be inside an edge."""
    across, down = sign * edge[0], sign * edge[1]
    limit = -(down * row + max(down, 0.0) + sign * edge[2]) / across
    left = max(left, limit - _SLACK) if across > 0 else left
    return left, min(right, limit + _SLACK) if across < 0 else right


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
        for k in range(4):
            row = projection[k ^ (k >> 1)]
            placed[i, k] = row[0] * x + row[1] * y + row[2] * z + row[3]
        per_w = 1 / placed[i, 2]
        placed[i, 4], placed[i, 5] = placed[i, 0] * per_w, placed[i, 1] * per_w

    chosen, n_chosen = np.empty(len(faces), np.uint32), 0
    for cluster in range(len(bounds) if outside else 0):
        if may_face(bounds, cluster, eye[0], eye[1], eye[2], eye[3]):
            n_chosen = add_facing(
                planes, cluster, (eye[0], eye[1], eye[2], eye[3]), chosen, n_chosen
            )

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
        for row in range(int(top), int(bottom) + 1):
            begin, end = left, right
            if right - left > _NARROW:
                begin, end = _cut(ea, sign, row, begin, end)
                begin, end = _cut(eb, sign, row, begin, end)
                begin, end = _cut(ec, sign, row, begin, end)
                if begin > end:
                    continue
            for ray in range(starts[at(row), at(begin)], starts[at(row), at(end) + at(1)]):
                x, y = places[at(ray), 0], places[at(ray), 1]
                wa = sign * (ea[0] * x + ea[1] * y + ea[2])
                wb = sign * (eb[0] * x + eb[1] * y + eb[2])
                wc = sign * (ec[0] * x + ec[1] * y + ec[2])
                if min(wa, wb, wc) >= 0:
                    depth, before = (wa * za + wb * zb + wc * zc) / (wa + wb + wc), nearest[at(ray)]
                    if near < depth < before:
                        nearest[at(ray)], found[0, at(count)], found[1, at(ray)] = depth, ray, face
                        count += before == np.inf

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
            x = back[0, 0] * u + back[0, 1] * v + back[0, 2] * d + back[0, 3]
            y = back[1, 0] * u + back[1, 1] * v + back[1, 2] * d + back[1, 3]
            z = back[2, 0] * u + back[2, 1] * v + back[2, 2] * d + back[2, 3]
            store3(points, slot(count) + POSITION, x, y, z)
            i = at(count)
            listed[0, i], listed[1, i], listed_depth[i] = pixels[ray], faces[n], d
            count += floor[0] * x + floor[1] * y + floor[2] * z + floor[3] >= 0
    return count
