"""The real harmonics themselves: on the circle, the sphere, the hemisphere and SO(3)."""

import numpy as np


def fourier_matrix(n: int) -> np.ndarray:
    """The orthogonal n x n matrix of a constant, then cosine and -sine of each frequency."""
    column = np.arange(n)
    phase = 2 * np.pi / n * (np.outer(np.arange(n), (column + 1) // 2) % n)
    return np.where(column % 2 | (column == 0), np.cos(phase), -np.sin(phase)) * fourier_scales(n)


def fourier_scales(n: int) -> np.ndarray:
    """What gives each column unit norm. The last cosine of an even n has no sine beside it."""
    scales = np.full(n, np.sqrt(2 / n))
    scales[[0, -1 if n % 2 == 0 else 0]] = np.sqrt(1 / n)
    return scales


def circular_harmonics(max_order: int, angle_rad: np.ndarray) -> np.ndarray:
    """(order, angle) for orders from -max_order: sines below 0, cosines above, mean square 1."""
    order = np.arange(-max_order, max_order + 1)[:, None]
    phase = np.abs(order) * angle_rad
    return np.where(order == 0, 1, np.sqrt(2) * np.where(order > 0, np.cos(phase), np.sin(phase)))


def legendre_functions(max_degree: int, colatitude_rad: np.ndarray) -> np.ndarray:
    """The spherical harmonics' polar factors (order, degree, angle), for orders from -max_degree.

    They depend on the order's size alone, and have no Condon-Shortley sign.
    """
    from scipy.special import sph_legendre_p_all

    order = np.abs(np.arange(-max_degree, max_degree + 1))
    values = sph_legendre_p_all(max_degree, max_degree, colatitude_rad)[0]
    return (-1.0) ** order[:, None, None] * values.swapaxes(0, 1)[order]


def wigner_d(
    degree: np.ndarray | int, m: np.ndarray | int, n: np.ndarray | int, beta_rad: np.ndarray | float
) -> np.ndarray:
    """Wigner's small d; the arguments broadcast. Zero where an order exceeds the degree."""
    from scipy.special import eval_jacobi, gammaln

    u, v = np.abs(m - n), np.abs(m + n)
    excess = degree - np.maximum(np.abs(m), np.abs(n))
    s = np.maximum(excess, 0)
    log_ratio = gammaln(s + 1) + gammaln(s + u + v + 1) - gammaln(s + u + 1) - gammaln(s + v + 1)
    factor = np.where(n >= m, 1, (-1.0) ** u) * np.exp(log_ratio / 2) * (excess >= 0)
    halves = np.sin(beta_rad / 2) ** u * np.cos(beta_rad / 2) ** v
    return factor * halves * eval_jacobi(s, u, v, np.cos(beta_rad))


def wigner_factors(max_degree: int, beta_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The polar factors a and b, each (m, n, degree, angle), of the real Wigner functions.

    With c the circular harmonics, D(m, n) = a c_m(azimuth) c_n(roll) + b c_-m(azimuth) c_-n(roll).
    """
    m, n, degree = np.indices((max_degree + 1,) * 3)[..., None]
    p = wigner_d(degree, n, m, beta_rad)
    q = (-1.0) ** m * wigner_d(degree, m, -n, beta_rad)
    order = np.arange(-max_degree, max_degree + 1)
    sizes = np.ix_(np.abs(order), np.abs(order))
    sign = np.where(order < 0, -1, 1)[:, None, None]
    return sign * ((p + q) / 2)[sizes], -sign[:, None] * ((p - q) / 2)[sizes]


def wigner_matrix(
    degree: int, azimuth_rad: float, colatitude_rad: float, roll_rad: float
) -> np.ndarray:
    """The orthogonal D with Y(R x) = D Y(x), for one degree's harmonics Y and R = Rz Ry Rz."""
    a, b = (f[:, :, degree, 0] for f in wigner_factors(degree, np.array([colatitude_rad])))
    outer = np.outer(*circular_harmonics(degree, np.array([azimuth_rad, roll_rad])).T)
    return a * outer + b * outer[::-1, ::-1]


def spherical_harmonics(max_degree: int, directions: np.ndarray) -> np.ndarray:
    """Real harmonics (n, (max_degree + 1)^2) at vectors (n, 3); l, m is column l^2 + l + m."""
    x, y, z = np.asarray(directions, float).T
    polar = legendre_functions(max_degree, np.arctan2(np.hypot(x, y), z))
    values = polar * circular_harmonics(max_degree, np.arctan2(y, x))[:, None]
    degree = np.arange(max_degree + 1)
    return values.swapaxes(0, 1)[
        np.abs(np.arange(-max_degree, max_degree + 1)) <= degree[:, None]
    ].T
