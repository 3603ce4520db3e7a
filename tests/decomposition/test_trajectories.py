"""Eigentrajectories against a dense SVD, and against silhouettes that are really rendered."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.ndimage import gaussian_filter

from eigenpose.alignment.aspects import DISTANCE
from eigenpose.core import Lens, Rigid
from eigenpose.decomposition.trajectories import (
    Eigentrajectories,
    MotionGrid,
    TrajectoryRenderer,
    apply_motion,
    step_weights,
)
from eigenpose.render.direct import DirectEngine
from eigenpose.scenes import Model, Scene, load_model

KEY = Rigid.from_rotvec_rad([0.9, 0.4, -0.3]).rotation
SMALL = MotionGrid(side=12, n_azimuths=4, roll_reach=2, scale_reach=1, shift_reach=1)


@pytest.fixture(scope="module")
def dense():
    """The tilts' images, then every image of the grid made one by one, its motion and weight."""
    polar = TrajectoryRenderer("sample:bracket", SMALL).tilted(KEY)
    images, motions, weights = [], [], []
    for tilt, steps in product(
        np.ndindex(polar.shape[:2]), product(*(range(-r, r + 1) for r in SMALL.reaches))
    ):
        roll, scale, right, down = steps
        square = SMALL.square_from_polar @ np.roll(polar[tilt], (roll, scale), (0, 1)).ravel()
        images.append(np.roll(square.reshape(12, 12), (down, right), (0, 1)).ravel())
        motions.append([*SMALL.tilts[tilt][:2], *(steps * SMALL.steps)])
        weights.append(
            np.prod([step_weights(r)[s + r] for r, s in zip(SMALL.reaches, steps, strict=True)]) / 8
        )
    return polar, np.array(images), np.array(motions), np.array(weights)


def centered(images, weights):
    return np.sqrt(weights)[:, None] * (images - weights @ images)


def test_with_every_harmonic_they_are_the_dense_svd(dense):
    polar, images, _, weights = dense
    found = Eigentrajectories.of(polar, SMALL, k=20, max_degree=99)
    _, values, vectors = np.linalg.svd(centered(images, weights), full_matrices=False)
    np.testing.assert_allclose(found.mean.ravel(), weights @ images, atol=1e-12)
    np.testing.assert_allclose(found.singular_values, values[:20], rtol=1e-9)
    assert subspace_angles(found.eigenimages.reshape(20, -1).T, vectors[:20].T).max() < 1e-7


def test_their_prediction_is_ridge_regression_on_the_dense_images(dense):
    polar, images, motions, weights = dense
    found, rows = Eigentrajectories.of(polar, SMALL, 144, 99), centered(images, weights)
    slopes = np.linalg.solve(
        rows.T @ rows + 0.03 * np.eye(144), rows.T @ centered(motions, weights)
    )
    wanted = (images[::37] - weights @ images) @ slopes
    np.testing.assert_allclose(found.predict(images[::37].reshape(-1, 12, 12)), wanted, atol=1e-9)


def test_a_tenth_of_the_harmonics_lose_under_a_hundredth_of_the_energy(dense):
    polar, images, _, weights = dense
    found, rows = Eigentrajectories.of(polar, SMALL, 20, 3), centered(images, weights)
    assert len(found.indices) < len(images) / 10
    best = (np.linalg.svd(rows, compute_uv=False)[:20] ** 2).sum()
    assert ((rows @ found.eigenimages.reshape(20, -1).T) ** 2).sum() > 0.99 * best


@pytest.mark.parametrize("axis", range(6))
def test_each_motion_is_read_from_a_rendered_silhouette(axis):
    model = load_model("sample:bracket")
    engine = DirectEngine(Scene(Model((model.vertices - model.center) / model.radius, model.faces)))
    found = TrajectoryRenderer(model).about(KEY)
    side, size = found.grid.side, (0.35, 0.35, 0.4, 0.12, 0.2, 0.2)[axis]
    lens = Lens.centered(5 * side, 5 * side, 5 * DISTANCE / found.grid.steps[2])

    def read(motion):
        pose = apply_motion(Rigid(KEY, np.array([0, 0, DISTANCE])), motion)
        mask = engine.geometry(lens, pose.as_matrix()[None]).depth[0] > 0
        return found.predict(gaussian_filter(mask.astype(float), 5 / 2**0.5)[2::5, 2::5])

    motion = size * np.eye(6)[axis]
    slope = (read(motion) - read(-motion)) / (2 * size)
    assert 0.5 < slope[axis] < 1.3  # ridge regression shrinks
