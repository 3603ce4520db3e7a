"""Images at poses and lights between the samples, drawn from an eigenspace alone.

The reconstructions of the nearest training views are rolled into line with the pose and blended
by cubic radial basis functions. Lights are blended in the same way, on the coordinates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import EigenposeError, Rigid
from ..scenes import rotation_from_angles
from ..scenes.rotations import OPENCV_FROM_OPENGL, object_from_grid
from .keyviews.charts import Manifold
from .normalize import REACH
from .shapes import ending_in
from .training import TrainingSet

if TYPE_CHECKING:
    from .eigenspace import Eigenspace

_REACH_IN_SPACINGS = 1.5  # from the nearest sample; a blend that reaches farther is a guess
_OFF_CURVE_DEG = 2.0  # how far a ring's axis may be tilted


@dataclass(frozen=True, eq=False)
class Synthesizer:
    """Draws one object of an eigenspace. Pixel positions are complex numbers, x + iy."""

    space: "Eigenspace"
    index: int

    @property
    def training(self) -> TrainingSet:
        return self.space.objects[self.index]

    @cached_property
    def views(self) -> np.ndarray:
        """The training views that are blended: one for each direction, or each step of a ring."""
        return Manifold(self.training.aimed_rotations).spread_out()

    @cached_property
    def poses(self) -> Manifold:
        return Manifold(self.training.aimed_rotations[self.views])

    @cached_property
    def coordinates(self) -> np.ndarray:
        """(n_views, n_lights, k)"""
        own = self.space.coordinates[self.space.images_of(self.index)]
        return own.reshape(self.training.n_views, self.training.n_lights, -1)

    @property
    def from_light_grid(self) -> np.ndarray:
        """The rotation from the axes of the lights' grid to those in which lights are given."""
        return (
            OPENCV_FROM_OPENGL
            if self.training.lights_on_camera
            else object_from_grid(self.training.up)
        )

    @cached_property
    def _lights(self) -> Manifold | None:
        grid = self.training.light_grid
        return None if grid is None else Manifold(grid.rotations())

    @cached_property
    def _centers(self) -> tuple[np.ndarray, np.ndarray, complex]:
        """Where each view shows the object's centre, how much larger than usual it shows the
        object, and where a drawing is to show that centre."""
        training, (height, width) = self.training, self.training.frame_shape
        lens, middle = training.lens, complex(width - 1, height - 1) / 2
        if lens is None or training.center is None:
            return np.full(training.n_views, middle), np.ones(training.n_views), middle
        centers = Rigid.from_matrix(training.camera_from_object) @ np.array(training.center)
        depths = np.ones(len(centers)) if lens.orthographic else centers[:, 2]
        return lens.project(centers) @ [1, 1j], np.median(depths) / depths, lens.cx + 1j * lens.cy

    def __call__(self, rotation: Any, light: Any, normalized: bool) -> np.ndarray:
        rotations = _checked_rotations(rotation)
        if light is not None and self._lights is None:
            raise EigenposeError(
                f"{self.training.name} was not rendered under a sphere of lights, so it cannot be "
                "relit; render it with --lights healpix:2."
            )
        if light is None:  # a headlight
            light = (
                np.array([0.0, 0, -1]) if self.training.lights_on_camera else -rotations[..., 2, :]
            )
        lights = ending_in(light, (3,), "A light's direction").astype(float)
        if not (np.isfinite(lights).all() and lights.any(axis=-1).all()):
            raise EigenposeError("A light's direction is three finite numbers, not all zero.")
        try:
            batch = np.broadcast_shapes(rotations.shape[:-2], lights.shape[:-1])
        except ValueError:
            raise EigenposeError(
                f"Rotations {rotations.shape} and lights {lights.shape} do not pair up; give one "
                "light, or one for each rotation."
            ) from None
        rotations = np.broadcast_to(rotations, (*batch, 3, 3)).reshape(-1, 3, 3)
        lights = np.broadcast_to(lights, (*batch, 3)).reshape(-1, 3)
        shape = self.space.normalization.shape if normalized else self.training.frame_shape
        images = np.empty((len(rotations), *shape, *self.space.mean.shape[2:]), np.float32)
        for image, pose, direction in zip(images, rotations, lights, strict=True):
            self._draw(pose, direction, normalized, image)
        return images.reshape(*batch, *images.shape[1:])

    def _draw(
        self, rotation: np.ndarray, light: np.ndarray, normalized: bool, image: np.ndarray
    ) -> None:
        from scipy.ndimage import affine_transform

        space, training = self.space, self.training
        views, turns, weights = self._neighbors(rotation)
        sources = space.reconstruct(self._lit(views, turns, light))
        seen, sizes, wanted = self._centers
        # A view's pixel p lands on wanted + moves * (p - seen).
        seen, moves = seen[views], np.exp(1j * turns) / sizes[views]
        if space.normalization.needs_mask:
            # Blending lines the silhouettes up, and the blend is then put where they average.
            x, y, radii = training.placements[views].T
            side = space.normalization.shape[0]
            middle, steps = (side - 1) / 2 * (1 + 1j), 2 * REACH * radii / side
            origin, step = middle, 1.0
            if not normalized:
                origin = wanted + weights @ (moves * (x + 1j * y - seen))
                step = max(weights @ (steps * np.abs(moves)), 1e-6)
            scales = np.exp(-1j * turns) / step
            offsets = middle - scales * origin
        else:
            scales, offsets = 1 / moves, seen - wanted / moves
        gains = weights if normalized else weights * training.norms[views]
        image[:] = 0
        for source, scale, offset, gain in zip(sources, scales, offsets, gains, strict=True):
            matrix = [[scale.real, scale.imag, offset.imag], [-scale.imag, scale.real, offset.real]]
            for plane, target in zip(_planes(source), _planes(image), strict=True):
                warped: Any = affine_transform(
                    plane,
                    np.array(matrix),
                    output_shape=target.shape,
                    order=3,
                    mode="grid-constant",
                )
                target += gain * warped
        np.maximum(image, 0, out=image)

    def _neighbors(self, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The views to blend, the roll that lines each up with the pose, and their weights."""
        training, poses = self.training, self.poses
        if not _covers(poses, rotation):
            raise EigenposeError(
                f"The views of {training.name} ({training.views or 'a list of poses'}) do not "
                "come near this rotation, so the eigenspace cannot draw it."
            )
        chart = poses.chart(rotation[None])
        views, turns = self.views[chart.keys[0]], chart.turns[0]
        if training.grid and training.grid.kind == "so3":  # the nearest roll was photographed
            step = 2 * np.pi / training.grid.n_rolls
            rolls = np.rint(turns / step).astype(int)
            views, turns = views + rolls % training.grid.n_rolls, turns - rolls * step
        return views, turns, chart.weights[0, 0]

    def _lit(self, views: np.ndarray, turns: np.ndarray, light: np.ndarray) -> np.ndarray:
        """The coordinates of each view under the light."""
        if self._lights is None:
            return self.coordinates[views].mean(axis=1)
        x, y, z = light
        # A light on the camera rolls with the picture.
        across = (x + 1j * y) * np.exp(-1j * turns * self.training.lights_on_camera)
        directions = np.column_stack([across.real, across.imag, np.full(len(views), z)])
        x, y, z = (directions @ self.from_light_grid).T
        towards = rotation_from_angles(np.arctan2(y, x), np.arctan2(np.hypot(x, y), z), 0 * z)
        if not _covers(self._lights, towards[0]):
            raise EigenposeError(
                f"The lights of {self.training.name} ({self.training.lights}) do not come near "
                f"the direction {light.round(3).tolist()}; give a light among them."
            )
        chart = self._lights.chart(towards)
        lit = self.coordinates[views[:, None], chart.keys]
        return np.einsum("vl,vlk->vk", chart.weights[:, 0], lit).astype(np.float32)


def _planes(image: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.atleast_3d(image), -1, 0)


def _covers(samples: Manifold, rotation: np.ndarray) -> bool:
    reach = np.cos(_REACH_IN_SPACINGS * samples.spacing_rad)
    if (axis := samples.axis) is not None:
        tilt = (axis @ rotation) @ (axis @ samples.rotations[0])
        if tilt < np.cos(np.radians(_OFF_CURVE_DEG)):
            return False
    return bool(samples.nearness(rotation[None]).max() >= reach)


def _checked_rotations(given: Any) -> np.ndarray:
    given = given.rotation if isinstance(given, Rigid) else given
    given = np.asarray(given)[..., :3, :3] if np.shape(given)[-2:] == (4, 4) else given
    rotations = ending_in(given, (3, 3), "A rotation").astype(float)
    orthogonal = np.allclose(rotations @ rotations.swapaxes(-1, -2), np.eye(3), atol=1e-3)
    if not (orthogonal and (np.linalg.det(rotations) > 0).all()):
        raise EigenposeError("A rotation is an orthonormal 3 x 3 matrix that does not mirror.")
    return rotations
