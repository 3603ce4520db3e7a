"""Dropping bodies on one another, with MuJoCo.

They fall a handful at a time on those that have settled, which are then held still, so the cost
grows only in step with their number. Each handful is of like size, and is simulated in lengths
of its own middling diameter.
"""
# pyright: reportAttributeAccessIssue=false
# (MuJoCo has no type stubs.)

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.rigid import Rigid
from .layouts import Prop, random_rotation
from .packing import Packing

if TYPE_CHECKING:
    from mujoco import MjData, MjModel


@dataclass(frozen=True)
class _Tuning:
    """Chosen on piles of generated shapes and household scans, for speed without sinking."""

    handful: int = 16
    size_ratio: float = 4.0  # within a handful
    gravity: float = 10.0
    step: float = 0.015
    fastest: float = 1.6  # drag holds a fall to this, so that no body passes through a thin wall
    steps_a_look: int = 20
    most_looks: int = 80
    still: float = 0.04  # the speed of a body's rim, below which it has settled
    deepest: float = 0.002  # overlap that is accepted, in diameters of the smaller body
    friction: float = 0.9
    pull: float = 1.1  # of gravity: draws bodies in from outside the disc, as a bin's wall would
    pulled_looks: int = 14  # then the wall is taken away


_TUNING = _Tuning()
_ATTEMPTS = 3  # each with half the step of the last


class _Placed(NamedTuple):
    prop: Prop
    world_from_object: Rigid


def piled(props: Sequence[Prop], spread: float, rng: np.random.Generator) -> Rigid:
    """World-from-object poses at rest, on the floor and on each other.

    Like bodies, n in number, are dropped over a disc of `spread * n ** 0.45` diameters in radius.
    """
    # Large ones tend to land first, so that small ones fall into them.
    order = np.argsort([-prop.radius * rng.uniform(0.5, 1.5) for prop in props])
    middling = _unit(props)
    disc = spread * middling * sum((2 * prop.radius / middling) ** 2 for prop in props) ** 0.45
    settled: list[_Placed] = []
    for handful in _handfuls([props[i] for i in order]):
        unit = _unit(handful)
        falling = [prop._replace(scale=prop.scale / unit) for prop in handful]
        held = [_Placed(p._replace(scale=p.scale / unit), at.scaled(1 / unit)) for p, at in settled]
        for prop, (_, pose) in zip(handful, _dropped(falling, held, disc / unit, rng), strict=True):
            settled.append(_Placed(prop, pose.scaled(unit)))
    return Rigid.stack([settled[i].world_from_object for i in np.argsort(order)])


def _unit(props: Sequence[Prop]) -> float:
    return 2 * float(np.median([prop.radius for prop in props]))


def _handfuls(props: list[Prop]) -> Iterator[list[Prop]]:
    handful: list[Prop] = []
    for prop in props:
        radii = [each.radius for each in (prop, *handful)]
        if len(handful) == _TUNING.handful or max(radii) > _TUNING.size_ratio * min(radii):
            yield handful
            handful = []
        handful.append(prop)
    yield handful


def _dropped(
    props: list[Prop], settled: list[_Placed], spread: float, rng: np.random.Generator
) -> list[_Placed]:
    """`props` at rest. If they will not settle cleanly, they go in halves, and at last aside."""
    for attempt in range(_ATTEMPTS):
        starts = _starts(props, settled, spread * (1 + attempt / 2), rng)
        if placed := _simulated(starts, settled, spread, _TUNING.step / 2**attempt):
            return placed
    if len(props) == 1:
        return [_set_aside(props[0], settled, rng)]
    first = _dropped(props[: len(props) // 2], settled, spread, rng)
    return first + _dropped(props[len(first) :], settled + first, spread, rng)


def _packing(placed: list[_Placed], dimensions: int) -> Packing:
    packing = Packing(dimensions)
    for prop, pose in placed:
        packing.add(packing.bound((pose @ prop.hull_points)[:, :dimensions]), np.zeros(dimensions))
    return packing


def _set_aside(prop: Prop, settled: list[_Placed], rng: np.random.Generator) -> _Placed:
    rotation, packing = prop.body.resting_rotation(rng, 0), _packing(settled, 2)
    points, angle = (prop.hull_points - prop.center) @ rotation.T, rng.uniform(0, 2 * np.pi)
    direction = np.array([np.cos(angle), np.sin(angle)])
    reach = packing.first_free(packing.bound(points[:, :2]), direction, 0)
    middle = np.append(reach * direction, -points[:, 2].min())
    return _Placed(prop, Rigid(rotation, middle - rotation @ prop.center))


def _starts(
    props: list[Prop], settled: list[_Placed], spread: float, rng: np.random.Generator
) -> list[_Placed]:
    """Each prop just above all that is under it."""
    packing, starts, up = _packing(settled, 3), [], np.array([0.0, 0, 1])
    for prop in props:
        rotation, angle = random_rotation(rng), rng.uniform(0, 2 * np.pi)
        points = (prop.hull_points - prop.center) @ rotation.T
        middle = spread * rng.random() ** 0.5 * np.array([np.cos(angle), np.sin(angle), 0])
        bound = packing.bound(points)
        _, leave = packing.blocked(bound, middle, up, 0)
        middle[2] = leave.max(initial=-points[:, 2].min()) + 0.02
        packing.add(bound, middle)
        starts.append(_Placed(prop, Rigid(rotation, middle - rotation @ prop.center)))
    return starts


def _centers(placed: Sequence[_Placed]) -> np.ndarray:
    return np.reshape([pose @ prop.center for prop, pose in placed], (-1, 3))


def _world(falling: list[_Placed], held: list[_Placed], step: float) -> "MjModel":
    """Body i + 1 is the ith of them all. Its frame is the object's, moved to its centre of mass."""
    import mujoco

    spec = mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = step, (0, 0, -_TUNING.gravity)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.iterations, spec.option.tolerance = 20, 1e-4
    spec.option.ccd_tolerance = 1e-5
    spec.memory = 2**27
    geom = spec.default.geom
    geom.solref, geom.solimp = (2 * step, 1), (0.95, 0.99, 0.002, 0.5, 2)
    geom.friction = (_TUNING.friction, 0, 0)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    meshes: dict[Prop, list[str]] = {}
    for i, (prop, pose) in enumerate([*falling, *held]):
        center = prop.scale * prop.body.center_of_mass
        if prop not in meshes:
            meshes[prop] = [f"{i}_{j}" for j in range(len(prop.body.pieces))]
            for name, piece in zip(meshes[prop], prop.body.pieces, strict=True):
                spec.add_mesh(name=name, uservert=(prop.scale * piece - center).ravel())
        body = spec.worldbody.add_body(
            pos=pose @ center, quat=np.roll(pose.as_quaternion_xyzw(), 1)
        )
        # Equal masses: a heavy body would press into a light one.
        body.mass, body.inertia, body.explicitinertial = 1, [0.25 * prop.radius**2] * 3, True
        body.ipos = (0, 0, 0)
        if i < len(falling):
            body.add_freejoint()
        for name in meshes[prop]:
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name)
    model = spec.compile()
    model.dof_damping[:] = _TUNING.gravity / _TUNING.fastest * model.dof_M0
    model.dof_damping.reshape(-1, 6)[:, 3:] /= 3
    return model


def _overlap(model: "MjModel", data: "MjData", radii: np.ndarray) -> float:
    """The deepest of all contacts, in diameters of the smaller body."""
    sizes = 2 * np.append(np.inf, radii)[model.geom_bodyid[data.contact.geom]].min(axis=1)
    return float((-data.contact.dist / sizes).max(initial=0))


def _simulated(
    falling: list[_Placed], settled: list[_Placed], spread: float, step: float
) -> list[_Placed] | None:
    """Where the falling come to rest, or None if they stay in motion or in each other."""
    import mujoco

    radii = np.array([prop.radius for prop, _ in falling])
    model = _world(falling, settled, step)
    data, every = mujoco.MjData(model), np.append(radii, [prop.radius for prop, _ in settled])
    steps = round(_TUNING.steps_a_look * _TUNING.step / step)
    for _ in range(2 * _TUNING.pulled_looks):
        places = data.qpos.reshape(-1, 7)[:, :2]
        away = np.linalg.norm(places, axis=1, keepdims=True).clip(1e-9)
        pull = _TUNING.pull * _TUNING.gravity * (away / spread - 1).clip(0, 1)
        data.qfrc_applied.reshape(-1, 6)[:, :2] = -pull * places / away
        mujoco.mj_step(model, data, steps // 2)
    data.qfrc_applied[:] = 0
    for _ in range(_TUNING.most_looks):
        mujoco.mj_step(model, data, steps)
        linear, angular = np.linalg.norm(data.qvel.reshape(-1, 2, 3), axis=2).T
        if (linear + angular * radii).max() < _TUNING.still:
            mujoco.mj_forward(model, data)
            if _overlap(model, data, every) <= _TUNING.deepest:
                break
    else:
        return None
    state = data.qpos.reshape(-1, 7)
    poses = Rigid.from_quaternion_xyzw(np.roll(state[:, 3:], -1, axis=1), state[:, :3])
    return [
        _Placed(prop, pose @ Rigid.from_translation(-prop.scale * prop.body.center_of_mass))
        for (prop, _), pose in zip(falling, poses, strict=True)
    ]
