"""Primary rays through any lens, from anywhere, at any number of instances.

`raster.py` needs samples on straight lines and the whole model in front of the camera. Here the
rays are sorted into a grid by where an ideal pinhole would put them, so a lens may bend them as it
likes, and faces are tested in homogeneous coordinates, so they may reach behind the camera.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core import Lens
from .casting import cast_rays, keep_nearest, list_nearest
from .dense import nearest_faces
from .kernels import empty_points
from .mesh import Mesh
from .points import describe_points
from .raster import BLUR, EYE, LEAST_DEPTH, VIEW_SIZE, sample_offsets, view_row
from .textures import blur_level

_NEAR = 1e-6  # radii of the instance: the near plane
_COARSE = 8  # pixels
_CUBE = 2.0 * np.indices((2, 2, 2)).reshape(3, -1).T - 1  # round the unit sphere
_NO_FLOOR = np.array([0.0, 0, 0, 1])


class _Grid(NamedTuple):
    places: np.ndarray  # (n_rays, 2) float32, in cells; sorted by row of cells, then by column
    starts: np.ndarray  # (n_rows, n_columns + 1): the first ray of each cell
    pixels: np.ndarray  # (n_rays,) uint32: the pixel that each belongs to
    cells_from_pinhole: np.ndarray  # (3, 3)
    numbers: np.ndarray  # (n_rays,) uint32: the ray of each sample, by pixel and then by line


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


def _find_rays(lens: Lens, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a pinhole would put what `pixels` see, and whether they see anything."""
    rays = lens.rays(pixels)
    return lens.pinhole.project(rays), np.abs(lens.project(rays) - pixels).max(axis=-1) < 1e-3


def pinhole_places(lens: Lens, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a pinhole would put each pixel's samples (y, x, sample, 2), and which pixels see."""
    if not lens.distortion:
        return lens.pixels()[:, :, None] + offsets, np.ones(lens.shape, bool)
    pixels, inner = (
        lens.cropped(0, 0, lens.width + 2, lens.height + 2).pixels() - 1,
        np.s_[1:-1, 1:-1],
    )
    # A strong distortion leaves corners that no ray reaches. Looking for their rays is slow, so a
    # coarse lattice rules them out first.
    coarse = np.pad(_find_rays(lens, pixels[::_COARSE, ::_COARSE])[1], 1)
    coarse = sliding_window_view(coarse, (3, 3)).any(axis=(2, 3))
    tried = coarse.repeat(_COARSE, 0).repeat(_COARSE, 1)[: len(pixels), : pixels.shape[1]]
    places, reached = np.zeros_like(pixels), np.zeros_like(tried)
    places[tried], reached[tried] = _find_rays(lens, pixels[tried])
    down, across = (np.gradient(places, axis=axis)[inner][:, :, None] for axis in (0, 1))
    return places[inner][:, :, None] + offsets[:, :1] * across + offsets[:, 1:] * down, reached[
        inner
    ]


@lru_cache(maxsize=24)  # a frame's centres, its bands of samples, and the eight frames round it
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
    numbers = np.empty(len(order), np.uint32)
    numbers[order] = np.arange(len(order))
    return _Grid(places[order], starts, pixels[order].astype(np.uint32), matrix, numbers)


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
        if mesh.groups and (hits := self._scan(mesh, camera_from_unit)):
            return hits
        eye, radius = self._eye(camera_from_unit), np.linalg.norm(camera_from_unit[0, :3])
        # Only rays that start outside the bounding sphere cannot meet a closed part's back first.
        apart = not self._lens.orthographic and np.linalg.norm(eye[:3]) > 1.001 * eye[3]
        outside = apart or camera_from_unit[2, 3] > 1.001 * radius
        projection = self._cells_from_camera @ camera_from_unit
        grid, scratch = self._grid[:2], (self._depth, self._found)
        rays, faces, depth = cast_rays(
            *mesh[:4], projection, eye, bool(outside), _NEAR * radius, *grid, *scratch
        )
        return Hits(mesh, rays, faces, depth, camera_from_unit)

    def _scan(self, mesh: Mesh, camera_from_unit: np.ndarray) -> Hits | None:
        """The hits of a dense mesh, by scan lines in its part of the image, where those will do."""
        lens, samples, pose = self._lens, self._samples, camera_from_unit.copy()
        radius = float(np.linalg.norm(pose[0, :3]))
        pose[:3] /= radius
        if lens.distortion or pose[2, 3] < LEAST_DEPTH:
            return None
        places, size = lens.project(radius * (pose[:3, 3] + _CUBE)), np.array(lens.shape[::-1])
        first = np.floor(places.min(axis=0)).clip(0, size - 1).astype(int)
        stop = np.ceil(places.max(axis=0) + 1).clip(first + 1, size).astype(int)
        window = lens.cropped(*first.tolist(), *(stop - first).tolist())
        if not (groups := mesh.groups_for(window.width * window.height * samples)):
            return None
        view = view_row(window, pose, radius, samples)
        lines, columns, faces, relief = nearest_faces(groups, view, window.shape, samples)
        pixels = (first[1] + lines // samples) * lens.width + first[0] + columns
        rays = self._grid.numbers.take(pixels * samples + lines % samples)
        return Hits(mesh, rays, faces, radius * (pose[2, 3] + relief), camera_from_unit)

    def visible(
        self, instances: Sequence[Hits], floor: np.ndarray | None = None
    ) -> Iterator[Points]:
        """The nearest of all the hits. Points x with `floor @ (x, 1)` below zero are hidden."""
        for hits in instances:
            keep_nearest(hits.rays, hits.depth, self._depth)
        grid, fields, batch = self._grid, self._fields, len(self._listed_depth)
        for instance, hits in enumerate(instances):
            if not len(hits.rays):
                continue
            view, mesh = self._view(hits.camera_from_unit), hits.mesh
            unit_from_cells = self._unit_from_cells(hits.camera_from_unit)
            plane = _NO_FLOOR if floor is None else floor @ hits.camera_from_unit
            for start in range(0, len(hits.rays), batch):
                count = list_nearest(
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
        view[BLUR] = blur_level(self._lens, float(radius / depth), self._samples)
        return view
