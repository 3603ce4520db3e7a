"""The search for the largest group that holds.

A group of rotations is cyclic, dihedral, that of a regular solid, or a limit of those. Each is
fixed by one axis, its order, and one angle about it, so only those are searched.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ...core import Rigid
from ...core.rigid import rotation_from_rotvec_rad
from ..model import Model
from .group import Symmetries, even_rotations, turns_about
from .matching import Matcher, Tolerance
from .samples import SampledSurface

_X, _Y, _Z = np.eye(3)
_PRIMES = [n for n in range(2, 256) if all(n % k for k in range(2, n))]
_CONTINUOUS = 1009  # an order that stands for any turn: a prime past the others
_BALL = 4096
_FEWEST_ROUND_FACETS = 16
_ALIKE_MOMENTS = 0.15  # the spread under which principal axes say little
_ANGLE_STEP_RAD = np.radians(0.6)
_SAME_AXIS = np.cos(np.radians(3))


class _Group(NamedTuple):
    frame: Rigid  # principal from group, whose main axis is z
    turns: np.ndarray  # (n, 3, 3), the identity first
    order: int  # about z
    faceting: float = 0.0  # how far flat faces fall short of the round surface that they stand for


def search(model: Model, colors: bool) -> Symmetries:
    surface = SampledSurface(model, colors)
    matcher = Matcher(surface)
    isotropic = surface.moment_spread < _ALIKE_MOMENTS
    frames = [_frame_along(axis) for axis in _candidate_axes(surface, isotropic)]
    noise, frames = _fit_axes(matcher, frames)
    matcher.tolerance = Tolerance.for_noise(noise, surface.thickness)

    best = _Group(Rigid.identity(), np.eye(3)[None], 1)
    if isotropic:
        frame = matcher.fitted(best.frame, even_rotations(_BALL))
        if matcher.holds(frame, even_rotations(_BALL), 2 * Tolerance.distance):
            return _in_object_frame(surface, _Group(frame, even_rotations(_BALL), _BALL))
    for frame in frames:
        group = _cyclic(matcher, frame)
        # A lone flip may lie anywhere in the plane of two equal moments.
        if group.order > 1 or (frame is frames[0] and not isotropic):
            group = _extended(matcher, group, isotropic)
        best = max(best, group, key=lambda each: len(each.turns))
        whole = len(best.turns) > 2 * best.order or best.order > (5 if isotropic else 2)
        if whole:
            break
    return _in_object_frame(surface, best)


def _frame_along(axis: np.ndarray) -> Rigid:
    across = np.cross(np.eye(3)[np.abs(axis).argmin()], axis)
    across /= np.linalg.norm(across)
    return Rigid.from_rotation(np.stack([across, np.cross(axis, across), axis], axis=1))


def _candidate_axes(surface: SampledSurface, isotropic: bool) -> list[np.ndarray]:
    """Principal axes and, where those say little, the extremes of higher moments: every moment
    is stationary along an axis of symmetry (Martinet et al., ACM TOG 25(2), 2006)."""
    axes = [_Z, _X, _Y]
    if not isotropic:
        return axes
    points = surface.points[: surface.n_by_area]
    found = []
    if surface.colors is not None:
        colors = surface.colors[: surface.n_by_area]
        colors = colors - colors.mean(axis=0)
        shade = colors @ np.linalg.eigh(colors.T @ colors)[1][:, -1]
        found += [shade @ points, *np.linalg.eigh((shade * points.T) @ points)[1].T]
    starts = even_rotations(96)[:, 2]
    for power in (4, 6):
        found += _extremes(*surface.quadrature(), power, starts)
    for axis in found:
        axis = axis / max(np.linalg.norm(axis), 1e-300)
        if axis.any() and np.abs(np.dot(axes, axis)).max() < _SAME_AXIS:
            axes.append(axis)
    return axes


def _extremes(
    points: np.ndarray, weights: np.ndarray, power: int, starts: np.ndarray
) -> list[np.ndarray]:
    """The directions d in which the sum of weights * (d . points) ** power is most and least."""

    def products(vectors: np.ndarray) -> np.ndarray:
        result = vectors
        for _ in range(power // 2 - 1):
            result = (result[:, :, None] * vectors[:, None]).reshape(len(vectors), -1)
        return result

    tensor, best = (weights * products(points).T) @ products(points), []
    for sign in (1, -1):
        directions, reach = starts, 0.2
        for _ in range(8):
            values = sign * ((products(directions) @ tensor) * products(directions)).sum(axis=1)
            leader = directions[values.argmax()]
            directions = np.vstack([leader, leader + reach * starts])
            directions, reach = (
                directions / np.linalg.norm(directions, axis=1)[:, None],
                reach / 2.5,
            )
        best.append(directions[0])
    return best


def _fit_axes(matcher: Matcher, frames: list[Rigid]) -> tuple[float, list[Rigid]]:
    """The median distance that the best turn leaves, and each frame fitted to its best turn."""
    noises, fitted = [], []
    for index, frame in enumerate(frames):
        primes = _PRIMES[: 12 if index == 0 else 3]
        gaps = [matcher.distances(frame, turns_about(_Z, n), 96).mean() for n in primes]
        turns = turns_about(_Z, primes[np.argmin(gaps)])
        fitted.append(frame if min(gaps) < 1e-7 else matcher.fitted(frame, turns, 10))
        noises.append(float(np.median(matcher.distances(fitted[-1], turns, 512))))
    return min(noises), fitted


def _cyclic(matcher: Matcher, frame: Rigid) -> _Group:
    """The turns about the frame's z."""
    anything = turns_about(_Z, _CONTINUOUS)
    if matcher.holds(frame, anything):
        return _Group(matcher.fitted(frame, anything), anything, _CONTINUOUS)
    order = 1
    for prime in matcher.plausible(frame, _PRIMES):
        while order * prime < _CONTINUOUS and matcher.holds(frame, turns_about(_Z, order * prime)):
            order *= prime
    if order >= _FEWEST_ROUND_FACETS:
        widest = np.linalg.norm((frame.inverse() @ matcher.surface.points)[:, :2], axis=1).max()
        faceting = 1.1 * widest * (1 - np.cos(np.pi / order))
        if matcher.holds(frame, anything, faceting):
            return _Group(frame, anything, _CONTINUOUS, faceting)
    return _Group(frame, turns_about(_Z, order), order)


def _extended(matcher: Matcher, group: _Group, isotropic: bool) -> _Group:
    """The largest group that holds and has these turns about z, at whatever angle about it."""
    frame, order = group.frame, group.order
    flips = np.concatenate([group.turns, group.turns @ turns_about(_X, 2)[1]])
    if order == _CONTINUOUS:
        # Facets pull a fit off the axis, and a faceted part is exact as it stands.
        frame = frame if group.faceting else matcher.fitted(frame, flips)
        return _Group(frame, flips, order) if matcher.holds(frame, flips, group.faceting) else group
    for turns in [*(_solids(order) if isotropic else ()), flips]:
        span = (np.pi if turns is flips else 2 * np.pi) / order
        angles = np.linspace(0, span, max(12, int(span / _ANGLE_STEP_RAD)), endpoint=False)
        about_z = rotation_from_rotvec_rad(angles[:, None] * _Z)
        off_axis, tried = turns[turns[:, 2, 2] < _SAME_AXIS], set()
        # Each failure adds witnesses, which may point to another angle.
        for _ in range(3):
            if (index := matcher.best_angle(frame, about_z, off_axis)) in tried:
                break
            tried.add(index)
            turned = matcher.fitted(frame @ Rigid.from_rotation(about_z[index]), turns)
            if matcher.holds(turned, turns):
                return _Group(turned, turns, order)
    return group


def _solids(order: int) -> Iterator[np.ndarray]:
    """The groups of the regular solids, largest first, each with an axis of that order along z."""
    for turns in _solid_groups():
        rotvecs = Rigid.from_rotation(turns[1:]).as_rotvec_rad()
        axes = rotvecs / np.linalg.norm(rotvecs, axis=1, keepdims=True)
        orders = 1 + (np.abs(axes @ axes.T) > _SAME_AXIS).sum(axis=1)
        for axis in axes[orders == order][:1]:
            rotation = _frame_along(axis).rotation
            yield rotation.T @ turns @ rotation


@cache
def _solid_groups() -> list[np.ndarray]:
    from scipy.spatial.transform import Rotation

    groups = [Rotation.create_group(name) for name in "IOT"]
    return [group.as_matrix()[np.argsort(group.magnitude(), kind="stable")] for group in groups]


def _in_object_frame(surface: SampledSurface, group: _Group) -> Symmetries:
    if len(group.turns) == 1:
        return Symmetries()
    frame = surface.object_from_principal @ group.frame.scaled(surface.diameter)
    turns, axes = group.turns[1:], np.empty((0, 3))
    if group.order == _BALL:
        turns, axes = turns[:0], np.eye(3)
    elif group.order == _CONTINUOUS:
        axis = frame.rotation[:, 2]
        turns = group.turns[_CONTINUOUS:][:1]
        axes = axis[None] * np.sign(axis[np.abs(axis).argmax()])
    rotations = frame.rotation @ turns @ frame.rotation.T
    return Symmetries(Rigid.from_rotation(rotations, frame.translation), axes, frame.translation)
