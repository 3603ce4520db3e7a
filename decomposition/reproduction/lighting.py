"""Experiments on a ring of poses under a sphere of lights."""

import numpy as np

from ...render.direct import DirectEngine
from ...render.engine import Shots
from ...scenes import Model, make_scene, parse_grid, rotation_from_angles
from .. import (
    Decomposition,
    HarmonicSettings,
    centroid_search,
    direct_search,
    energy_recovery,
    harmonic_images,
    illumination_manifolds,
    overlap_test,
    subspace_criterion,
)
from .setup import Figures, Setup, at, count_for, excess, gaps, quietly

ENERGY = 0.8
_AT_ONCE = (1, 2, 3)


class _RingCamera:
    """Photographs the model from anywhere on the ring, under random lights."""

    def __init__(self, model: Model, setup: Setup) -> None:
        self._scene = make_scene(model, views=setup.lit_ring, size=setup.size)
        self._engine, self._setup = DirectEngine(self._scene), setup
        self.rng = np.random.default_rng(0)

    def shoot(self, azimuth_rad: float, draws: int) -> np.ndarray:
        """(lights switched on, draw, pixel), each image normalised as a query would be."""
        scene, model = self._scene, self._scene.model
        colatitude = scene.grid.colatitude_rad[:1]
        rotation = rotation_from_angles(np.array([azimuth_rad]), colatitude, np.zeros(1), model.up)
        pose = scene.camera.poses(rotation, model.center, model.radius)
        lights = self.rng.normal(size=(1, len(_AT_ONCE) * draws, 1, 3))
        lights /= np.linalg.norm(lights, axis=-1, keepdims=True)
        singly, mask = self._engine.shoot(Shots(scene.lens, pose, lights, scene.samples))
        sums = singly.reshape(len(_AT_ONCE), -1).cumsum(axis=0).reshape(1, -1, *mask.shape[1:])
        return self._setup.normalization.apply(sums, mask).vectors.reshape(len(_AT_ONCE), draws, -1)


def lighting(model: Model, setup: Setup) -> Figures:
    """All of them, which share their images."""
    images = setup.images(model, setup.lit_ring, setup.lights)
    by_pose = images.reshape(len(parse_grid(setup.lit_ring)), -1, setup.size**2)
    camera = _RingCamera(model, setup)
    found = _one_pose(by_pose, setup) | _several_lights(by_pose, camera, setup)
    space = published_space(images, setup)
    found |= _pose_and_light(images, space, setup)

    turns = camera.rng.random(len(by_pose))
    queries = _unit(np.concatenate([camera.shoot(2 * np.pi * turn, 1) for turn in turns], axis=1))
    truth = np.rint(turns * len(by_pose)) % len(by_pose)
    found |= _search("Search", space, queries, truth)
    even = published_space(_unit(by_pose).reshape(images.shape), setup)
    return found | _search("Search, each image at unit norm", even, queries, truth)


def published_space(images: np.ndarray, setup: Setup) -> Decomposition:
    """One round, as published: there is no second try for a target out of reach."""
    grids = {"views": setup.lit_ring, "lights": setup.lights}
    once = HarmonicSettings(only_round=0)
    return quietly(images, method="harmonic", **grids, energy=ENERGY, harmonic=once)


def _unit(vectors: np.ndarray) -> np.ndarray:
    """At unit norm, but for those that are all but black."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0.01, norms, 1)


def _one_pose(by_pose: np.ndarray, setup: Setup) -> Figures:
    recovery, gap, criterion = np.zeros((len(by_pose), 4)), [], []
    for pose, images in enumerate(by_pose):
        # In the axes of its own eigenimages a pose's matrix is tiny, and every measure the same.
        values, left = np.linalg.eigh((images @ images.T).astype(float))
        values = values[::-1].clip(min=0)
        small = left[:, ::-1] * np.sqrt(values)
        bases = [harmonic_images(small, setup.lights, degree).basis for degree in (2, 3, 4, 5)]
        recovery[pose] = [100 * energy_recovery(small, basis)[-1] for basis in bases]
        gap.append(100 * values[:9].sum() / values.sum() - recovery[pose, 0])
        criterion.append(subspace_criterion(np.eye(9, len(small)), bases[0]))
    return {
        "One pose: 9 harmonics recover at the worst pose, %": float(recovery[:, 0].min()),
        **{
            f"One pose: {count} harmonics recover on average, %": float(mean)
            for count, mean in zip((9, 16, 25, 36), recovery.mean(axis=0), strict=True)
        },
        "One pose: mean gap at k = 9, points": float(np.mean(gap)),
        "One pose: mean subspace criterion at k = 9": float(np.mean(criterion)),
    }


def _several_lights(by_pose: np.ndarray, camera: _RingCamera, setup: Setup) -> Figures:
    recovery, errors = [], []
    for pose in np.arange(setup.n_lit_poses) * len(by_pose) // setup.n_lit_poses:
        basis = harmonic_images(by_pose[pose], setup.lights).basis
        images = camera.shoot(2 * np.pi * pose / len(by_pose), by_pose.shape[1])
        kept, whole = (np.sum(part**2, axis=-1, dtype=float) for part in (images @ basis.T, images))
        recovery.append(100 * kept.sum(axis=1) / whole.sum(axis=1))
        errors.append(100 * np.sqrt((whole - kept).clip(min=0) / whole.mean(axis=1, keepdims=True)))
    low, median, high = np.percentile(np.hstack(errors), [25, 50, 75], axis=1)
    measures = {
        "median energy recovery, %": np.median(recovery, axis=0),
        "median reconstruction error, % of the RMS image": median,
        "its interquartile range": high - low,
    }
    return {
        f"Several lights ({count}): {name}": float(value)
        for name, values in measures.items()
        for count, value in zip(_AT_ONCE, values, strict=True)
    }


def _pose_and_light(images: np.ndarray, space: Decomposition, setup: Setup) -> Figures:
    exact = quietly(images, method="svd", energy=ENERGY).energy
    true, estimated = len(exact), count_for(space.energy, ENERGY)
    exact = exact if true >= 50 else quietly(images, method="svd", k=50).energy
    grids = {"views": setup.lit_ring, "lights": setup.lights}
    curve = gaps(exact, quietly(images, method="harmonic", **grids, k=50).energy)
    found = {
        "k, exact": true,
        "k, harmonic": estimated,
        "k - k*": excess(estimated, true),
        "harmonic images kept": space.n_harmonics,
        "energy recovery reached, %": 100 * float(space.energy[-1]),
        "gap at k*, points": at(gaps(exact, space.energy), true),
        **{
            f"`{method}` gap at k = 16, points": at(
                gaps(exact, quietly(images, method=method, **grids, k=16).energy), 16
            )
            for method in ("harmonic", "auto")
        },
    }
    return {f"Pose x light: {name}": value for name, value in found.items()} | {
        "gap curve": curve.tolist()
    }


def _search(label: str, space: Decomposition, queries: np.ndarray, truth: np.ndarray) -> Figures:
    n_lights = len(space.coordinates) // len(truth)
    manifolds = illumination_manifolds(space.coordinates, n_lights)
    points = (queries - space.mean) @ space.basis.T
    return {
        f"{label}: {name}, {count} lit, % correct": 100
        * float(np.mean(search(manifolds, lit) // n_lights == truth))
        for name, search in (("direct", direct_search), ("centroid", centroid_search))
        for count, lit in zip(_AT_ONCE, points, strict=True)
    } | {f"{label}: neighbours separated, %": 100 * float(overlap_test(manifolds).separated.mean())}
