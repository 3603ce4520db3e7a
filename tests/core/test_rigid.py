"""`Rigid` against SciPy's rotations and matrix exponential."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from eigenpose.core import EigenposeError, Rigid

RNG = np.random.default_rng(0)
AXES = Rotation.random(7, 1).apply([1, 0, 0])
ANGLES = np.array([0, 1e-9, 1e-3, 0.02, 1, 3, np.pi - 1e-7])
TWISTS = np.hstack([AXES * ANGLES[:, None], RNG.normal(size=(7, 3))])


def test_exp_is_the_matrix_exponential_and_log_undoes_it():
    for (x, y, z, *velocity), pose in zip(TWISTS, Rigid.exp(TWISTS), strict=True):
        generator = np.zeros((4, 4))
        generator[:3] = np.column_stack([[[0, -z, y], [z, 0, -x], [-y, x, 0]], velocity])
        np.testing.assert_allclose(pose.as_matrix(), expm(generator), atol=1e-12)
    np.testing.assert_allclose(Rigid.exp(TWISTS).log(), TWISTS, atol=1e-9)


def test_quaternions_are_scipys():
    turns = Rotation.concatenate([Rotation.random(50, 2), Rotation.from_rotvec(TWISTS[:, :3])])
    xyzw = turns.as_quat(canonical=True)
    np.testing.assert_allclose(
        Rigid.from_rotation(turns.as_matrix()).as_quaternion_xyzw(), xyzw, atol=1e-12
    )
    np.testing.assert_allclose(
        Rigid.from_quaternion_xyzw(-3 * xyzw).rotation, turns.as_matrix(), atol=1e-12
    )


def test_products_and_inverses_are_those_of_the_matrices_and_broadcast():
    a, b = Rigid.exp(TWISTS)[:, None], Rigid.exp(RNG.normal(size=(4, 6)))
    assert (a @ b).shape == (7, 4)
    np.testing.assert_allclose((a @ b).as_matrix(), a.as_matrix() @ b.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(b.inverse().as_matrix(), np.linalg.inv(b.as_matrix()), atol=1e-12)
    points = RNG.normal(size=(5, 3))
    moved = np.einsum("nij,pj->npi", b.as_matrix(), np.column_stack([points, np.ones(5)]))[..., :3]
    np.testing.assert_allclose(b[:, None] @ points, moved)
    np.testing.assert_allclose(b[2] @ points, moved[2])


def test_a_turn_about_a_point_leaves_it_there():
    point = np.array([1.0, 2, 3])
    turns = Rigid.from_rotation(Rotation.random(3, 0).as_matrix(), about=point)
    np.testing.assert_allclose(turns @ point, [point] * 3)


def test_it_cannot_be_changed_and_names_the_right_shape():
    translation = np.zeros(3)
    pose = Rigid.from_translation(translation)
    translation[0] = 1
    assert pose.translation[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        pose.translation[0] = 1
    with pytest.raises(EigenposeError, match=r"\(\.\.\., 4, 4\), not \(3, 3\)"):
        Rigid.from_matrix(np.eye(3))
