"""Where the objects of an arrangement lie: on a table, in a pile, or floating."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.rigid import Rigid
from .bodies import Body
from .packing import Packing

_TRIES = 6  # directions from the middle; an object takes the nearest place that they offer


class Prop(NamedTuple):
    """An object that is to be placed."""

    body: Body
    scale: float = 1.0

    @property
    def radius(self) -> float:
        return self.scale * self.body.model.radius

    @property
    def center(self) -> np.ndarray:
        return self.scale * self.body.model.center

    @property
    def hull_points(self) -> np.ndarray:
        return self.scale * self.body.hull_points


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    return Rigid.from_quaternion_xyzw(rng.normal(size=4)).rotation


def _packed(
    props: Sequence[Prop],
    rotations: Sequence[np.ndarray],
    dimensions: int,
    gap: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[Rigid, np.ndarray]:
    """Poses that gather the props about the origin, and the height of each one's lowest point."""
    packing, translations, lowest = Packing(dimensions), np.zeros((len(props), 3)), []
    for i, (prop, rotation) in enumerate(zip(props, rotations, strict=True)):
        points = (prop.hull_points - prop.center) @ rotation.T
        bound, apart = packing.bound(points[:, :dimensions]), 2 * prop.radius * rng.uniform(*gap)
        directions = rng.normal(size=(_TRIES, dimensions))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        reaches = np.array([packing.first_free(bound, each, apart) for each in directions])
        translations[i, :dimensions] = reaches.min() * directions[reaches.argmin()]
        packing.add(bound, translations[i, :dimensions])
        lowest.append(points[:, 2].min() + translations[i, 2])
        translations[i] -= rotation @ prop.center
    return Rigid(np.array(rotations), translations), np.array(lowest)


def on_table(
    props: Sequence[Prop], gap: tuple[float, float], upright: float, rng: np.random.Generator
) -> Rigid:
    """World-from-object poses, each stable on the floor, `gap` diameters from a neighbour."""
    rotations = [prop.body.resting_rotation(rng, upright) for prop in props]
    poses, lowest = _packed(props, rotations, 2, gap, rng)
    return Rigid.from_translation(np.outer(-lowest, (0, 0, 1))) @ poses


def floating(props: Sequence[Prop], gap: tuple[float, float], rng: np.random.Generator) -> Rigid:
    """World-from-object poses of any orientation, in a cloud clear of the floor."""
    poses, lowest = _packed(props, [random_rotation(rng) for _ in props], 3, gap, rng)
    clearance = rng.uniform(0.3, 2) * np.median([prop.radius for prop in props])
    return Rigid.from_translation((0, 0, clearance - lowest.min())) @ poses
