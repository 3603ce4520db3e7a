"""Polishing poses against renders of the model, solving for the unknown light along the way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...render.direct import DirectEngine
from ...render.engine import Shots
from ...scenes import Lens, Material, Model, Scene
from ..appearance import blurred
from ..normalize import placements
from ..turning import turned
from .fits import Fit, distinct_fits


class _Stage(NamedTuple):
    fits: int  # the best so far, which go on
    side: int  # the most pixels across the object
    blur: float
    steps: int
    samples: int


_STAGES = (_Stage(8, 48, 1.2, 4, 4), _Stage(3, 72, 0.9, 5, 4), _Stage(2, 128, 0.7, 5, 4))
_WEIGHTS = np.array([1.0, 2.0])  # of the outline and the shading
_PERFECT = np.array([1e-4, 1e-4])
_OUTLIER = 3.0  # in RMS residuals: shadows and occluders beyond this count for less
_LONGEST_STEP = 0.2  # radians, or radii
_SETTLED = 2e-4


class _Target(NamedTuple):
    """The photograph, cut down to the object and blurred."""

    pictures: np.ndarray  # (2, y, x): the mask, and the image over its mean brightness
    corner: np.ndarray  # (2,) in the photograph's pixels
    factor: int
    place: np.ndarray  # (3,) see `placements`

    def lens(self, lens: Lens) -> Lens:
        f = self.factor
        cx, cy = ((lens.cx, lens.cy) - self.corner - (f - 1) / 2) / f
        return Lens(*self.pictures.shape[:0:-1], lens.fx / f, lens.fy / f, cx, cy)


def _target(image: np.ndarray, mask: np.ndarray, stage: _Stage) -> _Target:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    first, size = np.array([columns[0], rows[0]]), np.array([np.ptp(columns), np.ptp(rows)]) + 1
    factor = int(-(-size.max() // stage.side))
    margin = 3 + size.max() // (12 * factor)
    width, height = -(-size // factor) + 2 * margin
    window = np.zeros((2, height * factor, width * factor), np.float32)
    inner = window[:, margin * factor :, margin * factor :][:, : size[1], : size[0]]
    inner[:] = [each[first[1] :, first[0] :][: size[1], : size[0]] for each in (mask, image)]
    small = window.reshape(2, height, factor, -1).mean(2).reshape(2, height, width, factor).mean(3)
    small[1] *= small[0].sum() / max(small[1].sum(), 1e-9)
    place = placements(small[:1])[0]
    return _Target(blurred(small, stage.blur), first - margin * factor, factor, place)


class Polisher:
    def __init__(self, model: Model, material: Mapping[str, float]) -> None:
        self.center, self.radius = model.center, model.radius
        self._engine = DirectEngine(Scene(model, material=Material(**material)))

    def polish(
        self, image: np.ndarray, mask: np.ndarray, fits: Sequence[Fit], size: float
    ) -> list[Fit]:
        """`fits` of one object, whose lengths take its radius to be `size`, moved to fit better."""
        fits = [
            self._in_front(fit._replace(center=fit.center * self.radius / size)) for fit in fits
        ]
        lights = {}
        for stage in _STAGES:
            target = _target(image, mask, stage)
            fits = distinct_fits(fits)[: stage.fits]
            fits = [self._descend(target, fit, stage) for fit in fits]
        return fits

    def _in_front(self, fit: Fit) -> Fit:
        return fit._replace(center=fit.center * max(1, 1.05 * self.radius / fit.center[2]))

    def _descend(self, target: _Target, fit: Fit, stage: _Stage) -> Fit:
        best = None
        for _ in range(stage.steps):
            step, misfits, light = self._compare(target, fit, stage)
            fit = fit._replace(cost=float(np.log(misfits + _PERFECT) @ _WEIGHTS), light=light)
            fit = self._moved(
                fit,
                step
                * min(
                    1, _LONGEST_STEP / max(np.abs(step[:3]).max(), np.abs(step[3:]).max(), 1e-12)
                ),
            )
            if np.abs(step).max() < _SETTLED:
                break
        return fit

    def _moved(self, fit: Fit, step: np.ndarray) -> Fit:
        """`step` is a turn about the middle, a shift across the image in radii, and a zoom."""
        rotation, zoom, lens = turned(step[:3]) @ fit.rotation, np.exp(step[5]), fit.lens
        shift = step[3:5] * self.radius
        if fit.calibrated:
            center = (fit.center + np.append(shift, 0)) / zoom
            return self._in_front(fit._replace(rotation=rotation, center=center))
        cx, cy = (lens.cx, lens.cy) + shift * lens.fx / fit.center[2]
        lens = replace(lens, fx=lens.fx * zoom, fy=lens.fy * zoom, cx=cx, cy=cy)
        return fit._replace(rotation=rotation, lens=lens)

    def _compare(self, target: _Target, fit: Fit, stage: _Stage):
        """A Gauss-Newton step, the misfits of outline and shading, and the main light."""
        lens, pose = target.lens(fit.lens), np.eye(4)[None]
        pose[0, :3, :3], pose[0, :3, 3] = fit.rotation, fit.center - fit.rotation @ self.center
        light = -fit.center / np.linalg.norm(fit.center) if fit.light is None else fit.light
        images, mask = self._engine.shoot(
            Shots(lens, pose, (light @ fit.rotation)[None, None, None], stage.samples)
        )
        depth, normals, color = (each[0] for each in self._engine.geometry(lens, pose))
        hit = (depth > 0).astype(np.float32)
        x, y, z = np.moveaxis(normals, -1, 0)
        albedo = color[..., 0] * mask[0]
        harmonics = [x, y, z, hit, x * y, y * z, z * x, x * x - y * y, z * z]
        stack = [
            mask[0],
            hit,
            np.where(hit, depth - np.float32(fit.center[2]), 0),
            images[0, 0, ..., 0],
            *(albedo * h for h in harmonics),
            mask[0] * (1 - hit),
            mask[0] * hit,
        ]
        stack = blurred(np.stack(stack), stage.blur)
        outline, basis = stack[0], stack[3:]
        pixels = np.flatnonzero(np.maximum(outline, target.pictures[0]) > 0.01)
        take = lambda a: a.reshape(*a.shape[:-2], -1).take(pixels, axis=-1)
        wanted, basis_at = take(target.pictures), take(basis)
        weights = np.ones(len(pixels), np.float32)
        for _ in range(2):
            gram = np.float64((basis_at * weights) @ basis_at.T)
            gram += 1e-5 * np.diag(np.diag(gram)) + 1e-9 * np.eye(len(gram))
            gains = np.float32(np.linalg.solve(gram, basis_at @ (weights * wanted[1])))
            residual = wanted[1] - gains @ basis_at
            weights = _trust(residual)
        predicted = np.stack([outline, np.tensordot(gains, basis, 1)])
        slopes = take(np.stack(np.gradient(0.5 * (predicted + target.pictures), axis=(2, 1))))
        relief = take(stack[2]) / np.maximum(take(stack[1]), 1e-6)
        flow = self._flow(lens, fit, pixels, relief)
        jacobian = -(slopes[0][:, None] * flow[0] + slopes[1][:, None] * flow[1])
        explained = np.linalg.solve(gram, (basis_at * weights) @ jacobian[1].T)
        jacobian[1] -= np.float32(explained.T) @ basis_at
        residuals = np.stack([wanted[0] - take(outline), residual])
        trust = np.stack([_trust(residuals[0], 3), weights])
        squares = (trust * residuals**2).sum(axis=1)
        area = wanted[0].sum()
        misfits = squares / area
        say = np.float32(trust * (_WEIGHTS / (misfits + _PERFECT) / area)[:, None])
        weighted = jacobian * say[:, None]
        curvature = np.float64((weighted @ jacobian.swapaxes(1, 2)).sum(axis=0))
        step = np.linalg.solve(
            curvature + np.eye(6), (weighted @ residuals[..., None]).sum(axis=0)
        )[:, 0]
        towards = gains[0] * light + gains[1:4]
        # The main light is the one whose shading is most like the photograph's.
        linear = basis_at[1:5]
        lit = weights * (wanted[1] > 0.3 * wanted[0])
        g = np.float64((linear * lit) @ linear.T)
        ridge = 1e-3 * np.trace(g) + 1e-9
        towards = (
            np.linalg.solve(g + ridge * np.eye(4), linear @ (lit * wanted[1]))[:3] + 1e-9 * light
        )
        return step, misfits, towards / np.linalg.norm(towards)

    def _flow(self, lens: Lens, fit: Fit, pixels: np.ndarray, relief: np.ndarray) -> np.ndarray:
        """How each pixel moves (x and y, 6, n) with each part of a step."""
        rows, columns = np.divmod(pixels, lens.width)
        u, v = (columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy
        depth = fit.center[2] + relief.astype(float)
        x, y, z = u * depth - fit.center[0], v * depth - fit.center[1], relief
        across, zero = np.full(len(u), self.radius), np.zeros(len(u))
        middle = fit.center[:2] / fit.center[2]
        flow = [
            [-u * y, z + u * x, -y, across, zero, (u - middle[0]) * fit.center[2]],
            [-z - v * y, v * x, x, zero, across, (v - middle[1]) * fit.center[2]],
        ]
        return np.float32(np.array(flow) / depth * np.array([lens.fx, lens.fy])[:, None, None])


def _trust(residual: np.ndarray, k=1) -> np.ndarray:
    return 1 / (1 + residual**2 / ((k * _OUTLIER) ** 2 * np.mean(residual**2) + 1e-12))
