"""Cameras around an arrangement."""

from typing import NamedTuple

import numpy as np

from ...core import EigenposeError, Lens
from ...core.rigid import Rigid
from ..rotations import rotation_from_angles
from .catalog import Catalog
from .recipe import Recipe

_CLEARANCE = 1.05  # of a bounding sphere's radius, within which no camera stands
_LEAST_PIXELS = 2.0  # across an object
_CANDIDATES = 32
_FARTHEST_RADII = 10_000


class Spheres(NamedTuple):
    """The bounding spheres of an arrangement's objects, of which the labelled come first."""

    centers: np.ndarray  # (n, 3)
    radii: np.ndarray  # (n,)
    n_labelled: int

    @property
    def center(self) -> np.ndarray:
        """Of the sphere that holds them all."""
        reach = self.radii[:, None]
        return ((self.centers - reach).min(axis=0) + (self.centers + reach).max(axis=0)) / 2

    @property
    def radius(self) -> float:
        return float((np.linalg.norm(self.centers - self.center, axis=1) + self.radii).max())


def _view_cone(lens: Lens) -> tuple[np.ndarray, float]:
    """The direction of the frame's middle, and the sine of its angle to the nearest edge."""
    size = np.array([lens.width, lens.height])
    rays = lens.rays(
        (size - 1) / 2 + size / 2 * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    )
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return rays[0], float(np.linalg.norm(np.cross(rays[1:], rays[0]), axis=1).min())


def check_distance(recipe: Recipe, catalog: Catalog) -> None:
    """Refuse a distance at which a model could never be seen whole, or never be made out."""
    if (distance := recipe.distance) is None:
        return
    models, (near, far) = catalog.classes.values(), distance[:2]
    small, large = (pick(models, key=lambda model: model.radius) for pick in (min, max))
    if distance.in_metres:
        if catalog.unit is None:
            raise EigenposeError(
                f"distance {distance} is a real length, but not every model has a unit; add --unit."
            )
        if near <= 0:
            raise EigenposeError(f"distance must be more than 0, not {distance}.")
    elif not _CLEARANCE <= near <= far <= _FARTHEST_RADII:
        raise EigenposeError(
            f"A bare distance is in radii of the arrangement, from {_CLEARANCE} to "
            f"{_FARTHEST_RADII}, not {distance}. For a real length add its unit, as in 0.5:1.2m."
        )
    else:  # by generous bounds on an arrangement's radius
        count = recipe.objects[1] + recipe.distractors[1]
        near, far = near * small.radius, far * large.radius * count**0.5 * (1 + recipe.gap[1])
    # Its least cross-section, so that a long object may still leave the frame at its ends.
    if (needed := float(np.median(large.extents)) / 2 / _view_cone(recipe.lens)[1]) > far or (
        far < large.radius
    ):
        raise EigenposeError(
            f"{large.name} cannot fit the frame at distance {distance}: it is "
            f"{2 * large.radius:.4g} {catalog.unit or 'units'} across, and the camera would have "
            f"to be {max(needed, large.radius) / far:.3g} times as far. Check the models' unit, or "
            "change the distance or the camera."
        )
    if (pixels := 2 * small.radius / near * recipe.lens.fx) < _LEAST_PIXELS:
        raise EigenposeError(
            f"{small.name} would be only {pixels:.2g} pixels across at distance {distance}. Check "
            "the models' unit, or bring the camera nearer."
        )


def _distances(spheres: Spheres, recipe: Recipe, shares: np.ndarray) -> np.ndarray:
    if (given := recipe.distance) is not None:
        unit = 1 if given.in_metres else spheres.radius
        return unit * (given.low + shares * (given.high - given.low))
    sine = _view_cone(recipe.lens)[1]
    least, most = recipe.framing
    # However few the objects, the largest fits the frame.
    near = max(least * spheres.radius, 1.1 * spheres.radii.max()) / sine
    return near * (most / least) ** shares


def random_camera(spheres: Spheres, recipe: Recipe, rng: np.random.Generator) -> Rigid:
    """A camera-from-world pose, above the floor and outside every object."""
    n, (middle, sine) = _CANDIDATES, _view_cone(recipe.lens)
    lowest, highest = np.sin(np.radians(recipe.elevation))  # to be even over that band of a sphere
    elevation = np.arcsin(rng.uniform(lowest, highest, n))
    azimuth, roll = rng.uniform(0, 2 * np.pi, n), np.radians(rng.uniform(*recipe.roll, n))
    rotations = rotation_from_angles(azimuth, np.pi / 2 - elevation, roll)
    distances, aims = _distances(spheres, recipe, rng.random(n)), rng.uniform(*recipe.aim, (n, 1))
    # Towards one labelled object, and then aside, but not so far that it would leave the frame.
    chosen = spheres.centers[rng.integers(spheres.n_labelled or len(spheres.radii), size=n)]
    reach = (distances * sine)[:, None]
    needed = 1 - reach / np.maximum(np.linalg.norm(chosen - spheres.center, axis=1)[:, None], reach)
    aside = rng.normal(0, 0.4, (n, 2)).clip(-0.7, 0.7) * aims * reach
    targets = spheres.center + (needed + (1 - needed) * aims) * (chosen - spheres.center)
    targets[:, :2] += aside
    backwards = -middle @ rotations
    positions = targets + distances[:, None] * backwards
    positions[:, 2] = positions[:, 2].clip(0.05 * spheres.radii.min())
    apart = np.linalg.norm(positions[:, None] - spheres.centers, axis=2)
    free = (apart > _CLEARANCE * spheres.radii).all(axis=1)
    rotation, position = rotations[best := free.argmax()], positions[best]
    while (np.linalg.norm(position - spheres.centers, axis=1) <= _CLEARANCE * spheres.radii).any():
        position = position + 0.1 * spheres.radii.min() * np.maximum(
            backwards[best], (-1, -1, 0.01)
        )
    return Rigid(rotation, -rotation @ position)
