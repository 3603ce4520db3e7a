"""The eigenspace search against plain correlation and a dense SVD, and the supporting plane."""

import numpy as np
import pytest
from detection_scenes import sample

from eigenpose.alignment.palette import NO_DEPTH, OFF_PLANE, ON_PLANE
from eigenpose.core import Lens
from eigenpose.detection.ground import find_ground
from eigenpose.detection.matching import ROLLS, match_windows
from eigenpose.detection.preparation import prepare
from eigenpose.detection.templates import DIRECTIONS, Clutter, EigenTemplates
from eigenpose.detection.windows import basis


def rolled(harmonics, roll):
    return harmonics * np.exp(-2j * np.pi * basis().frequency * roll / ROLLS).astype(np.complex64)


@pytest.fixture(scope="module")
def space():
    templates, rng = prepare(sample("bracket")).templates, np.random.default_rng(0)
    windows = basis().transform(rng.random((500, 3, basis().cells.shape[1]), np.float32))
    clutter = Clutter.of(windows)
    return templates, clutter, EigenTemplates.of(templates, clutter)


def test_a_quarter_turn_of_a_window_is_a_phase():
    picture, (x, y) = np.random.default_rng(0).random((25, 25), np.float32), basis().cells + 12
    plain, turned = (basis().transform(each[y, x]) for each in (picture, np.rot90(picture, -1)))
    np.testing.assert_allclose(turned, rolled(plain, ROLLS // 4), atol=1e-4)


def test_the_subspace_holds_as_much_as_a_dense_svd_of_every_roll(space):
    templates, clutter, eigen = space
    blocks = clutter.whiten(np.concatenate([rolled(templates.harmonics, r) for r in range(ROLLS)]))
    norms = np.linalg.norm(blocks, axis=1, keepdims=True)
    ours = np.sum(np.abs(eigen.project(blocks) / norms) ** 2)
    values = np.linalg.svd(blocks.view(np.float32) / norms, compute_uv=False)
    exact = np.sum(values[: 2 * eigen.starts[-1] - eigen.starts[1]] ** 2)
    assert 0.99 * exact < ours <= 1.0001 * exact


def test_a_rolled_template_is_matched_with_its_own_direction_and_roll(space):
    templates, clutter, eigen = space
    cases = [(0, 0), (17, 5), (200, 16), (319, 27)]
    windows = np.stack([rolled(templates.harmonics[d], roll) for d, roll in cases])
    coordinates, found = eigen.project(clutter.whiten(windows)), np.empty((4, 2, 3), np.float32)
    free = np.ones(DIRECTIONS, np.float32), np.tile(np.float32([0, 9]), (4, 1))
    similar = np.eye(DIRECTIONS, dtype=np.int32)
    match_windows(coordinates, eigen.coordinates, eigen.starts, similar, *free, found)
    assert found[:, 0, 1:].tolist() == [list(case) for case in cases]
    np.testing.assert_allclose(found[:, 0, 0], np.linalg.norm(coordinates, axis=1), rtol=1e-3)
    assert (found[:, 1, 0] < found[:, 0, 0]).all()


def test_a_block_stands_out_from_a_noisy_slanted_floor():
    lens, rng = Lens.centered(320, 240, 300), np.random.default_rng(0)
    depth = 0.6 / (lens.rays() @ [0, 0.6, 0.8])
    depth[100:140, 150:200] -= 0.02
    depth = np.float32(depth + 0.002 * depth**2 * rng.normal(size=depth.shape))
    depth[:20, :20] = 0
    heights, noise, plane = find_ground(depth, lens)
    np.testing.assert_allclose([*plane.up, plane.level], [0, -0.6, -0.8, -0.6], atol=2e-3)
    assert noise == pytest.approx(0.002, rel=0.15)
    assert (heights[102:138, 152:198] == OFF_PLANE).all() and (heights[:20, :20] == NO_DEPTH).all()
    assert np.mean(heights[150:] == ON_PLANE) > 0.99
