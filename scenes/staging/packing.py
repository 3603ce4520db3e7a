"""Putting convex bodies close together without contact, on a plane or in space.

A body is bounded by planes with fixed normals, which come in opposite pairs. Two such bounds are
apart if one normal separates them, so the places that a body must avoid along a line are one
interval for each neighbour.
"""

from functools import cache

import numpy as np


@cache
def _normals(dimensions: int) -> np.ndarray:
    """Half of the normals; the rest are their opposites."""
    if dimensions == 2:
        angles = np.pi * np.arange(24) / 24
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)
    height, angles = (np.arange(45) + 0.5) / 45, np.arange(45) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - height**2)
    spiral = np.stack([ring * np.cos(angles), ring * np.sin(angles), height], axis=1)
    return np.concatenate([np.eye(3), spiral])


class Packing:
    """The bodies placed so far."""

    def __init__(self, dimensions: int) -> None:
        self._normals = _normals(dimensions)
        self._bounds = np.empty((0, 2, len(self._normals)))

    def bound(self, points: np.ndarray) -> np.ndarray:
        """The least and the most (2, normal) of points (n, dimensions) along each normal."""
        along = self._normals @ points.T
        return np.stack([along.min(axis=1), along.max(axis=1)])

    def add(self, bound: np.ndarray, offset: np.ndarray) -> None:
        self._bounds = np.concatenate([self._bounds, [bound + self._normals @ offset]])

    def blocked(
        self, bound: np.ndarray, start: np.ndarray, direction: np.ndarray, gap: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The intervals of t in which a body at `start + t * direction` is too near to another."""
        speed = self._normals @ direction
        speed = np.where(np.abs(speed) < 1e-12, 1e-12, speed)
        moved = bound + self._normals @ start
        first = (self._bounds[:, 0] - moved[1] - gap) / speed
        second = (self._bounds[:, 1] - moved[0] + gap) / speed
        enter, leave = np.minimum(first, second).max(axis=1), np.maximum(first, second).min(axis=1)
        return enter[enter < leave], leave[enter < leave]

    def first_free(self, bound: np.ndarray, direction: np.ndarray, gap: float) -> float:
        """The least t >= 0 at which a body at `t * direction` keeps `gap` from the others."""
        enter, leave = self.blocked(bound, np.zeros_like(direction), direction, gap)
        order = np.argsort(enter)
        reached = np.maximum.accumulate(np.concatenate([[0], leave[order]]))
        return float(reached[(np.append(enter[order], np.inf) >= reached).argmax()])
