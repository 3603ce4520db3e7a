"""Driving the loops: views become rows of numbers, and images are traced in bands."""

import threading
from collections.abc import Iterator

import numba
import numpy as np

from ...core import Lens
from ...scenes import Scene
from ...scenes.surface import prepare_surface
from ..engine import Frames, Geometry, Shots
from . import dense, raster
from .kernels import empty_points
from .mesh import Mesh, pack_mesh
from .points import add_geometry, collect_samples, describe_points, make_grey, place_points
from .rays import Tracer
from .shading import add_cover, add_light, reflect
from .shadows import GRID_SIZE, cast_shadows

_BAND_SAMPLES = 300_000  # traced at once: bounds the memory for any image size and sample count
_AXES, _NEXT, _LAST = np.eye(3), np.array([1, 2, 0]), np.array([2, 0, 1])


class _Scratch:
    """One thread's working memory, for bands of up to `size` samples."""

    def __init__(self, mesh: Mesh, size: int) -> None:
        self.size = size
        self.groups: dense.Groups | None = None  # set while faces outnumber samples
        self.keys = np.full(size, raster.EMPTY)
        self.placed = np.empty_like(mesh.vertices)
        self.chosen = np.empty(len(mesh.faces), np.uint32)
        self.points = empty_points(size)
        self.pixels, self.lit = np.empty((2, size), np.uint32)
        self.starts = np.empty(GRID_SIZE, np.uint32)
        self.numbers = np.empty((2, size), np.uint32)
        self.places = np.zeros((3, size + raster.LANES), np.float32)
        self.lowest = np.empty((2, GRID_SIZE), np.float32)


_Band = tuple[int, np.ndarray, _Scratch, int]


def light_frames(directions: np.ndarray) -> np.ndarray:
    """Orthonormal frames (..., 9): three axes, of which the last are the directions."""
    axis = _AXES[np.abs(directions).argmin(axis=-1)]
    across = directions[..., _NEXT] * axis[..., _LAST] - directions[..., _LAST] * axis[..., _NEXT]
    up = directions * (directions * axis).sum(axis=-1, keepdims=True) - axis  # direction x across
    length = np.sqrt((across * across).sum(axis=-1, keepdims=True))
    return np.concatenate([across / length, up / length, directions], -1, dtype=np.float32)


class DirectEngine:
    drawing_version = 1

    def __init__(self, scene: Scene) -> None:
        surface = prepare_surface(scene.model)
        self._center, self._radius = surface.center, surface.radius
        self._mesh = pack_mesh(surface, scene.color)
        self._channels = 3 if scene.color else 1
        self._material, self._ambient = scene.material, float(scene.ambient)
        self._threads = threading.local()

    @staticmethod
    def versions() -> dict[str, str]:
        return {"numba": numba.__version__, "numpy": np.__version__}

    def close(self) -> None:
        self._threads = threading.local()

    def shoot(self, shots: Shots) -> Frames:
        n_views, n_images = shots.lights.shape[:2]
        height, width = shots.lens.height, shots.lens.width
        images = np.zeros((n_views, n_images, height * width, self._channels), np.float32)
        mask = np.zeros((n_views, height * width), np.float32)
        frames, weight = light_frames(shots.lights), 1 / shots.samples
        for n, view, s, count in self._trace(shots.lens, shots.camera_from_object, shots.samples):
            add_cover(s.points, s.pixels[:count], weight, self._ambient, mask[n], images[n])
            for image, lights in zip(images[n], frames[n], strict=True):
                for frame in lights:
                    self._add_light(view, s, count, frame, weight, image)
        mask /= shots.samples
        return Frames(
            images.reshape(n_views, n_images, height, width, -1), mask.reshape(-1, height, width)
        )

    def geometry(self, lens: Lens, camera_from_object: np.ndarray) -> Geometry:
        """Depth, normals and base colour at the centre of every pixel of every view."""
        shape = len(camera_from_object), lens.height * lens.width
        depth = np.zeros(shape, np.float32)
        normals = np.zeros((*shape, 3), np.float32)
        color = np.zeros((*shape, self._channels), np.float32)
        middles = (camera_from_object[:, 2, :3] * self._center).sum(1) + camera_from_object[:, 2, 3]
        for n, view, s, count in self._trace(lens, camera_from_object, 1):
            place = float(middles[n]), float(self._radius)
            flat = depth[n], normals[n].ravel(), color[n].ravel()
            add_geometry(s.points, s.pixels[:count], view, 1.0, *place, False, *flat)
        frame = len(depth), lens.height, lens.width
        return Geometry(depth.reshape(frame), normals.reshape(*frame, 3), color.reshape(*frame, -1))

    def layers(
        self,
        lens: Lens,
        camera_from_object: np.ndarray,
        samples: int,
        light: np.ndarray | None = None,
    ) -> np.ndarray:
        """Planes (layer, y, x) of one view: means over each pixel, where the background is zero.

        They are the cover, the unit normal in the camera's frame (3), the relief (z beyond the
        model's centre, in radii) and the base colour (1 or 3). With a `light`, a unit direction
        in the object's frame, they end with the image (1 or 3) that `shoot` gives under it.
        """
        n_pixels, channels, weight = lens.height * lens.width, self._channels, 1 / samples
        frame = None if light is None else light_frames(light)
        planes = np.zeros((5 + channels * (1 if frame is None else 2), n_pixels), np.float32)
        images = np.zeros((int(frame is not None), n_pixels, channels), np.float32)
        flat = planes[4], planes[1:4].ravel(), planes[5 : 5 + channels].ravel()
        for _, view, s, count in self._trace(lens, camera_from_object[None], samples):
            add_cover(s.points, s.pixels[:count], weight, self._ambient, planes[0], images)
            add_geometry(s.points, s.pixels[:count], view, weight, 0.0, 1.0, True, *flat)
            if frame is not None:
                self._add_light(view, s, count, frame, weight, images[0])
        planes[0] /= samples
        if frame is not None:
            planes[-channels:] = images[0].T
        return planes.reshape(-1, *lens.shape)

    def _add_light(
        self,
        view: np.ndarray,
        s: _Scratch,
        count: int,
        frame: np.ndarray,
        weight: float,
        image: np.ndarray,
    ) -> None:
        """Add to `image` what the scratch's points show of the light along `frame`'s last axis."""
        material = float(self._material.roughness), float(self._material.f0)
        reflect(s.points, count, view, frame, *material)
        memory = s.chosen, s.lit, s.starts, s.numbers, s.places, s.lowest
        if s.groups is None:
            n_lit = cast_shadows(*self._mesh[:4], frame, s.points, count, s.placed, *memory)
        else:
            n_lit = dense.cast_shadows(*s.groups[:4], frame, s.points, count, *memory)
        add_light(s.points, s.pixels, s.lit[:n_lit], weight, image)

    def _trace(self, lens: Lens, poses: np.ndarray, samples: int) -> Iterator[_Band]:
        """For each band of each view: its index and row, and the scratch that has its points."""
        mesh, stride = self._mesh, lens.width + raster.PADDING
        # Every band passes over all the faces, so a large mesh gets large bands.
        size = max(_BAND_SAMPLES, min(2 * len(mesh.faces), 2**22), stride * samples)
        if lens.distortion:  # and each band's rays are found once, if the bands are few
            size = max(size, min(stride * samples * lens.height, 4 * _BAND_SAMPLES))
        scratch = getattr(self._threads, "scratch", None)
        if scratch is None or scratch.size < size:
            scratch = self._threads.scratch = _Scratch(mesh, size)
        rows = min(size // (stride * samples), lens.height)
        scratch.groups = mesh.groups_for(lens.width * lens.height * samples)
        centered = poses.astype(float)  # of the unit sphere
        centered[:, :3, 3] = (poses[:, :3, :3] @ self._center + poses[:, :3, 3]) / self._radius
        plain = (centered[:, 2, 3] >= raster.LEAST_DEPTH) & (not lens.distortion)
        for chosen, trace in ((plain, self._scan), (~plain, self._cast)):
            (numbers,) = chosen.nonzero()
            if not len(numbers):
                continue
            for n, view, count in trace(lens, centered[numbers], samples, rows, scratch):
                if mesh.textures.texels.shape[1] > self._channels:
                    make_grey(scratch.points, count)
                if count:
                    yield numbers[n], view, scratch, count

    def _scan(
        self, lens: Lens, poses: np.ndarray, samples: int, rows: int, s: _Scratch
    ) -> Iterator[tuple[int, np.ndarray, int]]:
        """Fill the scratch with each band's points, by scan lines."""
        mesh, stride = self._mesh, lens.width + raster.PADDING
        offsets = raster.line_offsets(samples, rows)
        for n, pose in enumerate(poses):
            view = raster.view_row(lens, pose, self._radius, samples)
            for row in range(0, lens.height, rows):
                first, n_lines = row * samples, min(rows, lens.height - row) * samples
                keys = s.keys[: n_lines * stride].reshape(n_lines, -1)
                # Until its points are collected the scratch is dirty, and an interrupt drops it.
                self._threads.scratch = None
                if s.groups is None:
                    box = raster.rasterize(
                        *mesh[:4], view, first, offsets, s.placed, s.chosen, keys
                    )
                else:
                    box = dense.rasterize(s.groups, view, samples, first, s.chosen, s.lowest, keys)
                count = collect_samples(
                    first, samples, offsets, keys, box, s.points, s.pixels, s.lit
                )
                self._threads.scratch = s
                place_points(view, count, s.points)
                describe_points(mesh.records, *mesh.textures, view, count, s.points, s.lit)
                yield n, view, count

    def _cast(
        self, lens: Lens, poses: np.ndarray, samples: int, rows: int, s: _Scratch
    ) -> Iterator[tuple[int, np.ndarray, int]]:
        """As `_scan`, for a lens that distorts or a model that may reach behind the camera."""
        camera_from_unit = poses.copy()
        camera_from_unit[:, :3] *= self._radius
        for row in range(0, lens.height, rows):
            band = lens.cropped(0, row, lens.width, min(rows, lens.height - row))
            tracer = Tracer(band, samples, band.width * band.height * samples, s.points)
            for n, matrix in enumerate(camera_from_unit):
                for points in tracer.visible([tracer.cast(self._mesh, matrix)]):
                    s.pixels[: len(points.pixels)] = points.pixels + row * lens.width
                    yield n, points.view, len(points.pixels)
