"""Local charts of the pose manifold: the weights that blend key views into the view at any pose."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.rigid import rotation_from_rotvec_rad
from ...scenes.rotations import OPTICAL_AXIS, angle_about_rad

_NEIGHBOURS_ON_CURVE, _NEIGHBOURS_ON_SPHERE = 8, 12
_MOST_KEYS = 1500  # 5 degrees apart on the sphere; closer ones add time and no accuracy
_CROWDED = 0.2  # of the gap between keys once a third of them are chosen


class Chart(NamedTuple):
    keys: np.ndarray  # (n, neighbours) indices of key views, the nearest first
    turns: np.ndarray  # (n, neighbours) radians by which each is rolled to line up with the pose
    weights: np.ndarray  # (n, 3, neighbours): the blend, and its slopes along the chart's two axes
    shear: np.ndarray  # (n, 2) the roll that comes with a step along each axis


@dataclass(frozen=True, eq=False)
class Manifold:
    """The poses that views span: a curve about one axis, or else all rolls of their directions."""

    rotations: np.ndarray  # (n_keys, 3, 3)

    @cached_property
    def axis(self) -> np.ndarray | None:
        """The axis, in the camera's frame, about which all the views turn, if there is one."""
        moves = (self.rotations @ self.rotations[0].T - np.eye(3)).reshape(-1, 3)
        axis = np.linalg.eigh(moves.T @ moves)[1][:, 0]
        return axis if np.abs(moves @ axis).max() < 0.01 < np.abs(moves).max() else None

    @property
    def motions(self) -> np.ndarray:
        """The axes, in the camera's frame, about which a pose is free to turn."""
        return np.eye(3) if self.axis is None else self.axis[None]

    @cached_property
    def _points(self) -> np.ndarray:
        return np.ascontiguousarray(self._embed(self.rotations).T)

    def _embed(self, rotations: np.ndarray) -> np.ndarray:
        """Unit vectors whose angles are those between poses, roll aside where it is free."""
        if self.axis is None:
            return rotations[:, 2]
        return np.linalg.svd(self.axis[None])[2][1] @ rotations

    def nearness(self, rotations: np.ndarray) -> np.ndarray:
        """The cosine of the angle from each rotation to each key."""
        return self._embed(rotations) @ self._points

    @cached_property
    def spacing_rad(self) -> float:
        """The usual distance from a key to those around it."""
        around = min(len(self.rotations) - 1, 3 if self.axis is None else 1)
        cosines = np.sort(self.nearness(self.rotations[:: 1 + len(self.rotations) // 64]))
        return float(np.arccos(np.clip(np.median(cosines[:, -1 - around]), 0.5, 1 - 1e-8)))

    def spread_out(self) -> np.ndarray:
        """Indices of views that cover the manifold evenly: no repeats, no crowds at a pole."""
        # The rolls of a direction follow one another, and the first stands for them all.
        views = np.flatnonzero(np.abs(np.diff(self._points, prepend=9)).max(axis=0) > 1e-9)
        points, chosen, gaps = self._points[:, views], [0], []
        if len(views) <= _MOST_KEYS and _evenly_spread(points):
            return views
        nearest = points[:, 0] @ points
        while len(chosen) < _MOST_KEYS and nearest.min() < 1 - 1e-7:
            chosen.append(int(nearest.argmin()))
            gaps.append(np.arccos(max(nearest[chosen[-1]], -1)))
            nearest = np.maximum(nearest, points[:, chosen[-1]] @ points)
        crowded = np.array(gaps) < _CROWDED * gaps[len(gaps) // 3] if gaps else np.zeros(0, bool)
        return np.sort(views[chosen[: len(chosen) - crowded.sum()]])

    def chart(self, rotations: np.ndarray, without_nearest: bool = False) -> Chart:
        """Cubic radial basis functions, which on a curve are the natural cubic spline."""
        count = _NEIGHBOURS_ON_SPHERE if self.axis is None else _NEIGHBOURS_ON_CURVE
        nearness = self.nearness(rotations)
        left_out = without_nearest and len(self.rotations) > 1
        if left_out:
            nearness[np.arange(len(rotations)), nearness.argmax(axis=1)] = -2
        count = min(count, len(self.rotations) - left_out)
        keys = np.argpartition(-nearness, count - 1, axis=1)[:, :count]
        keys = np.take_along_axis(keys, np.argsort(-np.take_along_axis(nearness, keys, 1)), 1)
        to_keys = self.rotations[keys].reshape(len(keys), -1, 3) @ rotations.swapaxes(1, 2)
        to_keys = to_keys.reshape(*keys.shape, 3, 3)
        if self.axis is None:
            turns = -angle_about_rad(to_keys, OPTICAL_AXIS)
            x, y, z = np.moveaxis(to_keys[..., 2, :], -1, 0)
            places = 2 * (y - 1j * x) / np.maximum(1 + z, 1e-300)  # stereographic
            places[z < -0.999] = 100
        else:
            turns, places = np.zeros(keys.shape), angle_about_rad(to_keys, self.axis) + 0j
        weights = _interpolation_weights(places / self.spacing_rad)
        weights[:, 1:] /= self.spacing_rad
        return Chart(keys, turns, weights, np.zeros((len(keys), 2)))

    def moved(self, rotations: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Rotations after steps along `motions`, kept short and within reach of a key."""
        length = np.linalg.norm(steps, axis=1, keepdims=True)
        steps = steps * (self.spacing_rad / np.maximum(length, self.spacing_rad))
        moved = rotation_from_rotvec_rad(steps @ self.motions) @ rotations
        inside = self.nearness(moved).max(axis=1) > np.cos(1.5 * self.spacing_rad)
        return np.where(inside[:, None, None], moved, rotations)


def _evenly_spread(points: np.ndarray) -> bool:
    """Whether no two unit vectors (3, n) are crowded, by the bound that caps put on their gaps."""
    widest_gap = 2 * np.arccos(1 - 2 / ((points.shape[1] - 1) // 3 + 2))
    cosines = points.T.astype(np.float32) @ points.astype(np.float32)
    np.fill_diagonal(cosines, -1)
    return bool(cosines.max() < np.cos(_CROWDED * widest_gap))


def _interpolation_weights(nodes: np.ndarray) -> np.ndarray:
    """Weights at the origin of the complex plane for `nodes` (n, count), and their slopes."""
    n, count = nodes.shape
    linear = np.stack([np.ones(nodes.shape), nodes.real, nodes.imag], axis=-1)
    system = np.zeros((n, count + 3, count + 3))
    gaps = np.abs(nodes[:, :, None] - nodes[:, None])
    system[:, :count, :count] = gaps * gaps * gaps
    system[:, :count, count:], system[:, count:, :count] = linear, linear.swapaxes(1, 2)
    # Nodes in a line, as on a curve, leave a slope open; this sets it to zero.
    system += np.diag(np.repeat([1e-6, 0, -1e-5], [count, 1, 2]))
    reach = np.abs(nodes)[..., None]
    wanted = np.zeros((n, count + 3, 3))
    wanted[:, :count, :1], wanted[:, :count, 1:] = (
        reach * reach * reach,
        -3 * reach * linear[..., 1:],
    )
    wanted[:, count:] = np.eye(3)
    return np.ascontiguousarray(np.linalg.solve(system, wanted)[:, :count].swapaxes(1, 2))
