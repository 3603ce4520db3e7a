"""Eigentrajectories: the SVD of a key view's silhouettes along SE(3), without making them all.

A motion from the key view is a tilt of the viewing direction, a roll, a change of scale and a
shift. Only the tilts are rendered. The other four multiply a spectrum by a phase: roll and scale
that of the log-polar image (Fourier-Mellin), and shift that of the square one (Fourier).
docs/track.md has the derivation.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..alignment.aspects import DISTANCE
from ..core import Lens, Rigid
from ..render.direct import DirectEngine
from ..scenes import Model, Scene, load_model
from ..scenes.rotations import facing
from .harmonics.transforms import FourierTransform

_RENDER_SIDE = 64
_RIDGE = 0.03  # the variance of a pixel's noise; chosen on the tracker's tuning videos


@dataclass(frozen=True)
class MotionGrid:
    """The motions about a key view, with Gaussian weights, and the images that show them.

    Roll, scale and shift go in whole steps of their rasters, out to a `reach` of steps each way.
    """

    side: int = 24  # of an image
    half_width: float = 1.8  # of an image, in radii of the model
    n_rays: int = 48  # of the log-polar raster
    n_rings: int = 32
    ring_step: float = 0.1  # the logarithm of the ratio between rings
    tilts_rad: tuple[float, ...] = (0.25, 0.6)  # of each circle of viewing directions
    n_azimuths: int = 8
    roll_reach: int = 6
    scale_reach: int = 2
    shift_reach: int = 2

    @cached_property
    def tilts(self) -> np.ndarray:
        """Rotation vectors (n_circles, n_azimuths, 3) in the camera's frame."""
        azimuths = 2 * np.pi / self.n_azimuths * np.arange(self.n_azimuths)
        circle = np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])
        return np.multiply.outer(self.tilts_rad, circle)

    @property
    def reaches(self) -> tuple[int, int, int, int]:
        """Of roll, scale, and the shifts along x and y."""
        return self.roll_reach, self.scale_reach, self.shift_reach, self.shift_reach

    @property
    def steps(self) -> np.ndarray:
        """The same four's steps: in radians, as a logarithm, and in radii."""
        pixel = 2 * self.half_width / self.side
        return np.array([2 * np.pi / self.n_rays, self.ring_step, pixel, pixel])

    @cached_property
    def pixels(self) -> np.ndarray:
        """Where each pixel (side, side, 2) of an image is, as x and y in radii."""
        line = (np.arange(self.side) - (self.side - 1) / 2) * self.steps[2]
        return np.stack(np.meshgrid(line, line), axis=-1)

    @cached_property
    def polar_points(self) -> np.ndarray:
        """Likewise (n_rays, n_rings, 2) for the log-polar raster. Its first and last rings are
        where a change of scale wraps round, and are never shown."""
        angles = self.steps[0] * np.arange(self.n_rays)
        outward = np.arange(self.n_rings) - (self.n_rings - 1 - 2 * self.scale_reach)
        radii = 1.1 * np.exp(self.ring_step * outward)
        return np.column_stack([np.cos(angles), np.sin(angles)])[:, None] * radii[:, None]

    @cached_property
    def square_from_polar(self) -> np.ndarray:
        """The matrix (side^2, n_rays n_rings) that blurs a log-polar image onto the square."""
        areas = (self.polar_points**2).sum(axis=-1)
        areas[:, : self.scale_reach] = areas[:, self.n_rings - self.scale_reach :] = 0
        gaps = self.pixels.reshape(-1, 1, 2) - self.polar_points.reshape(-1, 2)
        weights = np.exp(-(gaps**2).sum(axis=-1) / self.steps[2] ** 2) * areas.ravel()
        return weights / (weights.sum(axis=1, keepdims=True) + 1e-9)


def step_weights(reach: int) -> np.ndarray:
    """A Gaussian over the steps from `-reach` to `reach`, which are two standard deviations."""
    weights = np.exp(-2 * np.linspace(-1, 1, 2 * reach + 1) ** 2)
    return weights / weights.sum()


def _polynomials(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(place, degree): the orthonormal polynomials under `weights`, each times the weights."""
    root = np.sqrt(weights)[:, None]
    q, r = np.linalg.qr(root * np.vander(places / np.abs(places).max(), increasing=True))
    return root * q * np.sign(np.diag(r))


def _factors(reach: int, length: int) -> np.ndarray:
    """(degree, frequency): a polynomial's weighted sum of the phases of all the steps."""
    steps = np.arange(-reach, reach + 1)
    phases = np.exp(-2j * np.pi * np.outer(steps, np.fft.fftfreq(length)))
    return _polynomials(steps, step_weights(reach)).T @ phases


def harmonic_images(
    polar: np.ndarray, grid: MotionGrid, max_degree: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the tilts' log-polar images (n_circles, n_azimuths, n_rays, n_rings): the harmonic
    images (n, side^2) up to a total degree, and their indices (n, 6) in each factor's basis.

    The first is the mean. With every degree, the rest have the SVD of the centred, weighted images.
    """
    fourier, n_circles = FourierTransform(grid.n_azimuths), len(grid.tilts_rad)
    across = _polynomials(np.square(grid.tilts_rad), np.full(n_circles, 1 / n_circles))
    tilted = fourier.forward(np.tensordot(polar, across, (0, 0))) / np.sqrt(grid.n_azimuths)
    sizes = [2 * reach + 1 for reach in grid.reaches]
    indices = np.indices((grid.n_azimuths, n_circles, *sizes)).reshape(6, -1).T
    degrees = fourier.degrees[indices[:, 0]] + 2 * indices[:, 1] + indices[:, 2:].sum(axis=1)
    indices = indices[degrees <= max_degree]

    (azimuth, circle, roll, scale), unshifted = _distinct(indices[:, :4])
    spectra = np.fft.fft2(np.moveaxis(tilted, -1, 1))[azimuth, circle]
    spectra *= _factors(grid.roll_reach, grid.n_rays)[roll, :, None]
    spectra *= _factors(grid.scale_reach, grid.n_rings)[scale, None, :]
    square = np.fft.ifft2(spectra).real.reshape(len(spectra), -1) @ grid.square_from_polar.T
    spectra = np.fft.fft2(square.reshape(-1, grid.side, grid.side))[unshifted]
    shifts = _factors(grid.shift_reach, grid.side)
    spectra *= shifts[indices[:, 4], None, :] * shifts[indices[:, 5], :, None]
    return np.fft.ifft2(spectra).real.reshape(len(indices), -1), indices


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(rows, axis=0, return_inverse=True)
    return distinct.T, places.ravel()


def _harmonic_motions(grid: MotionGrid, indices: np.ndarray) -> np.ndarray:
    """The coefficients (n, 6) of the motion's own six numbers, in the same basis."""
    n_circles, motions = len(grid.tilts_rad), np.zeros((len(indices), 6))
    across = _polynomials(np.square(grid.tilts_rad), np.full(n_circles, 1 / n_circles))
    tilts = np.einsum("cak,cd->adk", grid.tilts[..., :2], across) / np.sqrt(grid.n_azimuths)
    in_plane = indices[:, 2:].any(axis=1)
    motions[:, :2] = FourierTransform(grid.n_azimuths).forward(tilts)[*indices[:, :2].T]
    motions[in_plane] = 0
    for k, (reach, step) in enumerate(zip(grid.reaches, grid.steps, strict=True), 2):
        spread = np.sqrt(step_weights(reach) @ np.arange(-reach, reach + 1) ** 2)
        motions[(indices == np.eye(6)[k]).all(axis=1), k] = step * spread
    return motions


@dataclass(frozen=True, eq=False)
class Eigentrajectories:
    """The silhouettes about one key view, as a few images and how each varies with the motion.

    A motion is six numbers: tilts about x and y and then a roll, in radians, the logarithm of the
    scale, and shifts along x and y in radii. `apply_motion` gives the pose after one.
    """

    grid: MotionGrid
    mean: np.ndarray  # (side, side)
    eigenimages: np.ndarray  # (k, side, side)
    singular_values: np.ndarray  # (k,)
    trajectories: np.ndarray  # (k, n_harmonics): each coordinate's course, as harmonics
    indices: np.ndarray  # (n_harmonics, 6), as from `harmonic_images`

    @classmethod
    def of(
        cls, polar: np.ndarray, grid: MotionGrid, k: int, max_degree: int
    ) -> "Eigentrajectories":
        """The first `k`, from the images that `harmonic_images` takes."""
        images, indices = harmonic_images(polar, grid, max_degree)
        left, values, right = np.linalg.svd(images[1:], full_matrices=False)
        mean, shape = images[0].reshape(grid.side, grid.side), (-1, grid.side, grid.side)
        return cls(grid, mean, right[:k].reshape(shape), values[:k], left[:, :k].T, indices[1:])

    @cached_property
    def _motion_from_image(self) -> np.ndarray:
        gains = self.singular_values / (self.singular_values**2 + _RIDGE)
        along = self.trajectories @ _harmonic_motions(self.grid, self.indices)
        return self.eigenimages.reshape(len(gains), -1).T @ (gains[:, None] * along)

    def predict(self, images: np.ndarray) -> np.ndarray:
        """The motions (..., 6) that silhouettes (..., side, side) show, by ridge regression."""
        return (images - self.mean).reshape(*images.shape[:-2], -1) @ self._motion_from_image


def apply_motion(camera_from_unit: Rigid, motion: np.ndarray) -> Rigid:
    """The pose after a motion, as seen by a camera that is aimed at the object."""
    aim, distance = facing(camera_from_unit.translation).T, camera_from_unit.translation
    tilt, roll = Rigid.from_rotvec_rad([motion[:3] * (1, 1, 0), motion[:3] * (0, 0, 1)]).rotation
    place = np.array([*motion[4:], np.linalg.norm(distance)]) * np.exp(-motion[3])
    rotation = facing(place).T @ roll @ tilt @ aim.T @ camera_from_unit.rotation
    return Rigid(aim @ rotation, aim @ place)


class TrajectoryRenderer:
    """Makes a model's eigentrajectories about any key view."""

    def __init__(self, model: Model | str | Path, grid: MotionGrid | None = None) -> None:
        model = load_model(model)
        unit = Model((model.vertices - model.center) / model.radius, model.faces)
        self.grid, self._engine = grid or MotionGrid(), DirectEngine(Scene(unit))

    def tilted(self, key_rotation: np.ndarray) -> np.ndarray:
        """The log-polar silhouettes of every tilt from a camera-from-object rotation."""
        from scipy.ndimage import gaussian_filter, map_coordinates

        lens = Lens.centered(_RENDER_SIDE, _RENDER_SIDE, 0.45 * _RENDER_SIDE * DISTANCE)
        rotations = Rigid.from_rotvec_rad(self.grid.tilts.reshape(-1, 3)).rotation @ key_rotation
        poses = Rigid(rotations, np.array([0, 0, DISTANCE])).as_matrix()
        masks = (self._engine.geometry(lens, poses).depth > 0).astype(float)
        points = np.insert(self.grid.polar_points, 2, DISTANCE, axis=-1)
        places = np.moveaxis(lens.project(points)[..., ::-1], -1, 0)
        smooth = gaussian_filter(masks, (0, 1, 1))
        polar = np.array([map_coordinates(mask, places, order=1) for mask in smooth])
        return polar.reshape(*self.grid.tilts.shape[:2], *polar.shape[1:])

    def about(
        self, key_rotation: np.ndarray, k: int = 60, max_degree: int = 3
    ) -> Eigentrajectories:
        """The first `k` about a camera-from-object rotation, from harmonics up to `max_degree`."""
        return Eigentrajectories.of(self.tilted(key_rotation), self.grid, k, max_degree)
