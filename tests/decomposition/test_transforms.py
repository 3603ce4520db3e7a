"""The harmonics and their transforms, against SciPy, healpy and their own laws."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from eigenpose.decomposition import (
    FourierTransform,
    HemisphericalTransform,
    SphericalTransform,
    WignerTransform,
    fourier_matrix,
    spherical_harmonics,
    transform_for,
    wigner_d,
    wigner_matrix,
)
from eigenpose.scenes import EigenposeError, parse_grid

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
seeds = st.integers(0, 2**32 - 1)
turns = st.floats(0, 2 * np.pi)
colatitudes = st.one_of(st.sampled_from([0.0, 1e-9, np.pi]), st.floats(0, np.pi))


def gram(transform):
    basis = transform.matrix()
    return basis.T @ (transform.weights[:, None] * basis)


def off_identity(transform):
    return np.abs(gram(transform) - np.eye(len(transform.degrees))).max()


def with_rolls(spec, n_rolls):
    """An SO(3) grid over any sphere."""
    sphere = parse_grid(spec)
    return replace(
        sphere,
        kind="so3",
        azimuth_rad=np.repeat(sphere.azimuth_rad, n_rolls),
        colatitude_rad=np.repeat(sphere.colatitude_rad, n_rolls),
        roll_rad=np.tile(2 * np.pi * np.arange(n_rolls) / n_rolls, len(sphere)),
        weights=np.repeat(sphere.weights / (4 * np.pi * n_rolls), n_rolls),
        n_rolls=n_rolls,
    )


def shifted_gauss_legendre(bandwidth):
    sphere = parse_grid(f"gl:{bandwidth}")
    colatitude = np.arccos((np.cos(sphere.colatitude_rad) + 1) / 2)
    return replace(sphere, kind="hemisphere", colatitude_rad=colatitude, weights=sphere.weights / 2)


EXACT = {
    "ring": lambda n: parse_grid(f"ring:{n * n * n * 3}"),  # reaches the FFT as well
    "gl": lambda n: parse_grid(f"gl:{n}"),
    "ea": lambda n: parse_grid(f"ea:{n}"),
    "hemisphere": shifted_gauss_legendre,
    "so3": lambda n: with_rolls(f"gl:{n}", 2 * n),
}


@pytest.mark.parametrize("n", [1, 2, 8, 9, 90, 300, 301])
def test_fourier_is_orthogonal_even_in_its_last_column_and_matches_the_fft(n):
    basis, signal = fourier_matrix(n), np.random.default_rng(n).normal(size=(n, 3))
    assert_allclose(basis.T @ basis, np.eye(n), atol=1e-13)
    spectrum = np.fft.fft(signal, axis=0)
    expected = [spectrum[0].real / np.sqrt(n)]
    for j in range(1, (n + 1) // 2):
        expected += [np.sqrt(2 / n) * spectrum[j].real, np.sqrt(2 / n) * spectrum[j].imag]
    expected += [spectrum[n // 2].real / np.sqrt(n)] * (n % 2 == 0)
    assert_allclose(FourierTransform(n).forward(signal), expected, atol=1e-12)
    assert_allclose(FourierTransform(n).matrix(), basis, atol=1e-13)


def test_the_first_nine_harmonics_are_the_polynomials_with_no_alternating_sign():
    directions = parse_grid("random:20").directions()
    x, y, z = directions.T
    c1, c2 = np.sqrt(3 / (4 * np.pi)), np.sqrt(15 / (4 * np.pi))
    zonal = np.sqrt(5 / (16 * np.pi)) * (3 * z**2 - 1)
    first = [np.full(20, 1 / np.sqrt(4 * np.pi)), c1 * y, c1 * z, c1 * x]
    second = [c2 * x * y, c2 * y * z, zonal, c2 * x * z, c2 / 2 * (x**2 - y**2)]
    assert_allclose(spherical_harmonics(2, directions).T, first + second, atol=1e-14)


def test_the_spherical_basis_is_scipys_made_real():
    grid = parse_grid("healpix:8")
    basis = SphericalTransform(grid).matrix()
    for degree in range(24):
        for m in range(-degree, degree + 1):
            value = (-1) ** m * sph_harm_y(degree, abs(m), grid.colatitude_rad, grid.azimuth_rad)
            real = value.real if m == 0 else np.sqrt(2) * (value.real if m > 0 else value.imag)
            assert_allclose(basis[:, degree**2 + degree + m], real, atol=1e-12)
    assert_allclose(spherical_harmonics(23, grid.directions()), basis, atol=1e-12)


def test_the_power_spectrum_is_healpys():
    healpy = pytest.importorskip("healpy")
    sky, transform = np.random.default_rng(0).normal(size=768), transform_for("healpix:8")
    expected = healpy.anafast(sky, lmax=23, iter=0) * (2 * np.arange(24) + 1)
    assert_allclose(transform.power(transform.forward(sky)), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "grid",
    [parse_grid("gl:16"), parse_grid("ea:16"), shifted_gauss_legendre(16), with_rolls("gl:6", 12)],
    ids=["gl", "ea", "hemisphere", "so3"],
)
def test_exact_quadratures_are_orthonormal(grid):
    assert off_identity(transform_for(grid)) < 1e-12


@pytest.mark.parametrize(
    ("spec", "degree", "count", "error"),
    [
        ("healpix:8", 15, 256, 0.030),
        ("healpix:8", None, 576, 0.28),
        ("healpix:2", 2, 9, 0.078),
        ("hemisphere:8", None, 144, 0.24),
        ("so3:5", 9, 1330, 0.050),
    ],
)
def test_healpix_is_only_nearly_orthonormal(spec, degree, count, error):
    transform = transform_for(spec, degree)
    assert len(transform.degrees) == count
    assert off_identity(transform) == pytest.approx(error, rel=0.03)


def test_equiangular_harmonics_are_not_orthogonal_past_the_bandwidth():
    assert off_identity(SphericalTransform("ea:8", 15)) > 0.3


def test_the_hemisphere_has_a_whole_degree_for_an_odd_order():
    assert len(HemisphericalTransform("hemisphere:5").degrees) == 49


def test_so3_aliases_in_its_directions_but_not_in_roll():
    assert len(transform_for("so3:5").degrees) == 4495
    assert off_identity(transform_for("so3:2")) == pytest.approx(
        off_identity(transform_for("healpix:2")), rel=1e-9
    )
    assert off_identity(transform_for(with_rolls("gl:4", 7))) < 1e-12
    assert np.linalg.matrix_rank(transform_for(with_rolls("gl:4", 6)).matrix()) < 84


@seeded
@given(st.integers(0, 14), colatitudes)
def test_small_d_is_the_exponential_of_the_generator_for_all_orders(degree, beta):
    m = np.arange(-degree, degree + 1)
    raising = np.diag(np.sqrt((degree - m[:-1]) * (degree + m[:-1] + 1)), -1)
    expected = expm(-beta * (raising - raising.T) / 2)
    assert_allclose(wigner_d(degree, m[:, None], m, beta), expected, atol=1e-12)


@seeded
@given(st.integers(0, 14), turns, colatitudes, turns)
def test_wigner_matrices_rotate_the_harmonics(degree, alpha, beta, gamma):
    rotation = Rotation.from_euler("ZYZ", [alpha, beta, gamma]).as_matrix()
    points, columns = parse_grid("random:40").directions(), slice(degree**2, None)
    matrix = wigner_matrix(degree, alpha, beta, gamma)
    before, after = (
        spherical_harmonics(degree, p)[:, columns] for p in (points, points @ rotation.T)
    )
    assert_allclose(after, before @ matrix.T, atol=1e-11)
    assert_allclose(matrix @ matrix.T, np.eye(2 * degree + 1), atol=1e-11)
    pole = spherical_harmonics(degree, rotation[None, :, 2])[0, columns]
    assert_allclose(matrix[:, degree], np.sqrt(4 * np.pi / (2 * degree + 1)) * pole, atol=1e-11)
    yzx = np.ix_([1, 2, 0], [1, 2, 0])
    assert_allclose(wigner_matrix(1, alpha, beta, gamma), rotation[yzx], atol=1e-14)


def test_the_separable_wigner_transform_is_the_direct_sum():
    grid = parse_grid("so3:1")
    angles = zip(grid.azimuth_rad, grid.colatitude_rad, grid.roll_rad, strict=True)
    basis = np.array(
        [
            np.concatenate([np.sqrt(2 * n + 1) * wigner_matrix(n, *view).ravel() for n in range(3)])
            for view in angles
        ]
    )
    signal = np.random.default_rng(0).normal(size=(len(grid), 4))
    assert_allclose(WignerTransform(grid).matrix(), basis, atol=1e-13)
    assert_allclose(WignerTransform(grid).forward(signal), basis.T @ signal / len(grid), atol=1e-13)


@pytest.mark.parametrize("kind", EXACT)
@seeded
@given(st.integers(1, 6), st.lists(st.integers(0, 3), max_size=2), seeds)
def test_band_limited_signals_of_any_shape_come_back_with_their_energy(kind, order, shape, seed):
    transform = transform_for(EXACT[kind](order))
    coefficients = np.random.default_rng(seed).normal(size=(len(transform.degrees), *shape))
    samples = transform.inverse(coefficients)
    assert_allclose(transform.forward(samples), coefficients, atol=1e-11)
    energy = np.tensordot(transform.weights, samples**2, 1).sum()
    assert transform.power(coefficients).sum() == pytest.approx(energy)
    single = transform.forward(samples.astype(np.float32))
    assert single.dtype == np.float32
    assert_allclose(single, coefficients, atol=1e-4)


@seeded
@given(st.sampled_from(["ring", "healpix", "hemisphere", "so3"]), st.integers(1, 3), seeds)
def test_forward_is_the_weighted_transpose_of_inverse(kind, order, seed):
    transform, rng = transform_for(f"{kind}:{order}"), np.random.default_rng(seed)
    samples = rng.normal(size=len(transform.weights))
    coefficients = rng.normal(size=len(transform.degrees))
    expected = (transform.weights * samples) @ transform.inverse(coefficients)
    assert transform.forward(samples) @ coefficients == pytest.approx(expected)


@seeded
@given(seeds)
def test_turning_a_signal_keeps_the_power_of_each_degree(seed):
    grid, rng = parse_grid("gl:7"), np.random.default_rng(seed)
    transform, coefficients = transform_for(grid), rng.normal(size=49)
    turned = Rotation.random(rng=rng).apply(grid.directions())
    found = transform.forward(spherical_harmonics(6, turned) @ coefficients)
    assert_allclose(transform.power(found), transform.power(coefficients), rtol=1e-9)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: transform_for("random:10"), "no harmonics"),
        (lambda: transform_for("gl:3").forward(np.zeros((5, 18))), "18 real samples"),
        (lambda: transform_for("ring:4").forward(np.zeros(4, complex)), "real samples"),
        (lambda: SphericalTransform("so3:2"), "cannot take so3:2"),
        (lambda: WignerTransform("healpix:2"), "cannot take healpix:2"),
        (lambda: HemisphericalTransform("healpix:2"), "below the equator"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(EigenposeError, match=words):
        mistake()
