"""Grids, weights and rotations against healpy, SciPy and quadrature identities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from eigenpose.scenes import (
    angle_between_deg,
    angles_from_rotation,
    parse_grid,
    parse_lights,
    rotation_from_angles,
)
from eigenpose.scenes.grids import grid_size

KINDS = ["ring", "roll", "gl", "ea", "healpix", "hemisphere", "so3", "random"]
ups = st.sampled_from("xyz")


@pytest.mark.parametrize("nside", [1, 2, 3, 5, 8])
def test_healpix_is_healpys_ring_order(nside):
    healpy = pytest.importorskip("healpy")
    colatitude, azimuth = healpy.pix2ang(nside, np.arange(12 * nside**2))
    grid = parse_grid(f"healpix:{nside}")
    np.testing.assert_allclose(grid.colatitude_rad, colatitude, atol=1e-14)
    np.testing.assert_allclose(grid.azimuth_rad, azimuth, atol=1e-14)


@pytest.mark.parametrize("kind", ["gl", "ea"])
@pytest.mark.parametrize("bandwidth", [1, 5, 16])
def test_exact_grids_make_spherical_harmonics_orthonormal(kind, bandwidth):
    grid = parse_grid(f"{kind}:{bandwidth}")
    orders = [(n, m) for n in range(bandwidth) for m in range(-n, n + 1)]
    basis = np.array([sph_harm_y(n, m, grid.colatitude_rad, grid.azimuth_rad) for n, m in orders])
    gram = (basis * grid.weights) @ basis.conj().T
    np.testing.assert_allclose(gram, np.eye(bandwidth**2), atol=1e-12)


@pytest.mark.parametrize(
    ("spec", "size", "rolls", "degree"),
    [
        ("gl:16", 512, 1, 15),
        ("ea:16", 1024, 1, 15),
        ("healpix:8", 768, 1, 23),
        ("hemisphere:8", 368, 1, 11),
        ("so3:5", 9000, 30, 14),
        ("so3:8", 768 * 49, 49, 23),
    ],
)
def test_published_sizes(spec, size, rolls, degree):
    grid = parse_grid(spec)
    assert (len(grid), grid.n_rolls, grid.max_degree) == (size, rolls, degree)


@given(st.integers(1, 20))
def test_the_hemisphere_is_healpix_above_the_equator(nside):
    whole, half = parse_grid(f"healpix:{nside}"), parse_grid(f"hemisphere:{nside}")
    above = whole.directions()[whole.directions()[:, 2] > 1e-9]
    np.testing.assert_allclose(half.directions(), above, atol=1e-14)


@given(st.sampled_from(KINDS), st.integers(1, 6), ups)
def test_every_grid_has_its_size_weights_and_proper_rotations(kind, order, up):
    grid = parse_grid(f"{kind}:{order}")
    total = {"gl": 4, "ea": 4, "healpix": 4, "hemisphere": 2}.get(kind, 1 / np.pi) * np.pi
    assert len(grid) == grid_size(grid.spec)
    assert grid.weights.sum() == pytest.approx(total) and grid.weights.min() > 0
    rotations = grid.rotations(up)
    np.testing.assert_allclose(np.linalg.det(rotations), 1)
    np.testing.assert_allclose(-rotations[:, 2], grid.directions(up), atol=1e-14)


@pytest.mark.parametrize(("up", "azimuth_zero"), [("z", 0), ("y", 2), ("x", 1)])
def test_up_points_up_and_azimuth_starts_at_the_next_axis(up, azimuth_zero):
    rotation = parse_grid("ring:4@90").rotations(up)[0]
    np.testing.assert_allclose(rotation[:, "xyz".index(up)], (0, -1, 0), atol=1e-15)
    np.testing.assert_allclose(rotation[:, azimuth_zero], (0, 0, -1), atol=1e-15)


def test_random_views_are_uniform_and_follow_the_seed():
    rotations = parse_grid("random:20000", seed=1).rotations()
    angles = Rotation.from_matrix(rotations).magnitude()
    assert np.abs(rotations.mean(axis=0)).max() < 0.02
    assert (angles < np.pi / 2).mean() == pytest.approx((np.pi / 2 - 1) / np.pi, abs=0.01)
    assert np.array_equal(rotations, parse_grid("random:20000", seed=1).rotations())
    assert not np.allclose(rotations, parse_grid("random:20000", seed=2).rotations())


turns = st.floats(0, 2 * np.pi)


@given(turns, st.floats(0, np.pi), turns, ups)
def test_angles_and_rotations_convert_both_ways(azimuth, colatitude, roll, up):
    view = Rotation.from_euler("ZYZ", [azimuth, colatitude, roll + np.pi / 2]).as_matrix()
    expected = np.diag([1, -1, -1]) @ view.T
    np.testing.assert_allclose(
        rotation_from_angles(azimuth, colatitude, roll), expected, atol=1e-14
    )
    rotation = rotation_from_angles(azimuth, colatitude, roll, up)
    again = rotation_from_angles(*angles_from_rotation(rotation, up), up)
    np.testing.assert_allclose(again, rotation, atol=1e-12)


@given(st.integers(0, 2**31), st.floats(1e-7, 179.9))
def test_the_angle_between_rotations(seed, degrees):
    start, axis = Rotation.random(2, random_state=seed)
    turn = Rotation.from_rotvec(axis.apply([degrees, 0, 0]), degrees=True)
    measured = angle_between_deg(start.as_matrix(), (turn * start).as_matrix())
    assert measured == pytest.approx(degrees, rel=1e-5)


def test_lights_follow_the_object_or_the_camera():
    rotations = parse_grid("random:5").rotations()
    fixed = parse_lights("head+dir:0,3,4").in_object_frame(rotations)[:, 0]
    np.testing.assert_allclose(fixed[:, 0], -rotations[:, 2])
    np.testing.assert_allclose(fixed[:, 1], np.tile([0, 0.6, 0.8], (5, 1)))
    carried = parse_lights("dir:0,3,4", "camera").in_object_frame(rotations)[:, 0, 0]
    np.testing.assert_allclose(np.einsum("nij,nj->ni", rotations, carried), fixed[:, 1], atol=1e-14)
