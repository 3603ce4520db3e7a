"""Polishing poses against renders of the model, coarse to fine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import Lens
from ...render.direct import DirectEngine
from ...render.engine import Shots
from ...scenes import Material, Model, Scene
from ..keyviews.turning import turned
from .comparison import Render, compare
from .fits import Fit, chance, distinct_fits


class _Stage(NamedTuple):
    fits: int  # the most that go on
    margin: float  # by which a fit may cost more than the best and still go on
    side: int  # the most pixels across the object
    blur: float
    steps: int


_STAGES = (
    _Stage(14, np.inf, 40, 1.1, 2),
    _Stage(7, 8.0, 48, 1.0, 3),
    _Stage(5, 4.5, 72, 0.9, 5),
    _Stage(3, 3.0, 128, 0.7, 5),
)
_SAMPLES = 4
_LONGEST_STEP = 0.2  # radians, or radii
_SETTLED_PIXELS = 0.02
_CONVINCING_COST = -18.0  # other objects stay above about -16
_NEAREST = 1.05  # radii: the engine needs the whole object in front of the camera


class _Window(NamedTuple):
    """The part of a photograph that has the object, with `factor` squared pixels merged in one."""

    image: np.ndarray  # over its mean brightness
    mask: np.ndarray
    corner: np.ndarray  # (2,) in the photograph's pixels
    factor: int

    @classmethod
    def of(cls, image: np.ndarray, mask: np.ndarray, side: int) -> "_Window":
        rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        crops = np.stack([image[box], mask[box]])
        factor = -(-max(crops.shape[1:]) // side)
        margin = 3 * factor + max(crops.shape[1:]) // (12 * factor) * factor
        crops = np.pad(crops, [(0, 0), *((margin, margin + -n % factor) for n in crops.shape[1:])])
        lines = crops.reshape(2, -1, factor, crops.shape[2]).mean(axis=2)
        image, mask = lines.reshape(*lines.shape[:2], -1, factor).mean(axis=3)
        corner = np.array([columns[0], rows[0]]) - margin
        return cls(image * (mask.sum() / max(image.sum(), 1e-9)), mask, corner, factor)

    def lens(self, lens: Lens) -> Lens:
        factor, (height, width) = self.factor, self.mask.shape
        cx, cy = ((lens.cx, lens.cy) - self.corner - (factor - 1) / 2) / factor
        return Lens(width, height, lens.fx / factor, lens.fy / factor, cx, cy)


class Polisher:
    def __init__(self, model: Model, material: Mapping[str, float]) -> None:
        self.center, self.radius = model.center, model.radius
        self._engine = DirectEngine(Scene(model, material=Material(**material)))

    def polish(self, image: np.ndarray, mask: np.ndarray, fits: Sequence[Fit]) -> list[Fit]:
        """The best of one object's `fits`, moved to fit better, with new costs.

        A fit that loses sight of the object is dropped.
        """
        for stage in _STAGES:
            window, fits = _Window.of(image, mask, stage.side), distinct_fits(fits)[: stage.fits]
            limit = fits[0].cost + stage.margin
            fits = [self._descend(window, fit, stage) for fit in fits if fit.cost <= limit]
        return [
            fit._replace(quality=max(fit.quality, chance(fit.cost - _CONVINCING_COST)))
            for fit in fits
            if fit.cost < np.inf
        ]

    def _descend(self, window: _Window, fit: Fit, stage: _Stage) -> Fit:
        for _ in range(stage.steps):
            render = self._render(window.lens(fit.lens), fit)
            cost, step, light = compare(window.image, window.mask, render, stage.blur)
            size = np.abs(step / [1, 1, 1, self.radius, self.radius, 1]).max()
            fit = _moved(fit, step * _LONGEST_STEP / max(size, _LONGEST_STEP))
            fit = fit._replace(cost=cost, light=light if light.any() else None)
            if size * max(window.mask.shape) / 2 < _SETTLED_PIXELS:
                break
        return fit

    def _render(self, lens: Lens, fit: Fit) -> Render:
        center = fit.center * max(1, _NEAREST * self.radius / fit.center[2])
        pose = np.eye(4)[None]
        pose[0, :3, :3], pose[0, :3, 3] = fit.rotation, center - fit.rotation @ self.center
        light = (-center if fit.light is None else fit.light) @ fit.rotation
        lights = (light / np.linalg.norm(light)).reshape(1, 1, 1, 3)
        images, masks = self._engine.shoot(Shots(lens, pose, lights, _SAMPLES))
        depth, normals, color = (each[0] for each in self._engine.geometry(lens, pose))
        return Render(lens, center, images[0, 0, ..., 0], masks[0], depth, normals, color[..., 0])


def _moved(fit: Fit, step: np.ndarray) -> Fit:
    """Without intrinsics the object stays on the axis, and the lens shifts and zooms instead."""
    rotation, shift, zoom, lens = (
        turned(step[:3]) @ fit.rotation,
        step[3:5],
        np.exp(step[5]),
        fit.lens,
    )
    if fit.calibrated:
        return fit._replace(rotation=rotation, center=(fit.center + np.append(shift, 0)) / zoom)
    cx, cy = (lens.cx, lens.cy) + shift * lens.fx / fit.center[2]
    lens = replace(lens, fx=lens.fx * zoom, fy=lens.fy * zoom, cx=cx, cy=cy)
    return fit._replace(rotation=rotation, lens=lens)
