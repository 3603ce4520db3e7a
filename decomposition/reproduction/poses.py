"""Experiments on views alone: the sphere's grids, the sphere and SO(3)."""

import numpy as np

from ...scenes import Model, angle_between_deg, parse_grid
from .. import (
    HarmonicSettings,
    WignerTransform,
    direct_search,
    energy_recovery,
    residue,
    subspace_criterion,
)
from .setup import Figures, Setup, at, count_for, excess, gaps, quietly

_SPHERE_ENERGY = 0.9
_SO3_STEP = 0.01
_CURVE = 50  # eigenimages over which gaps are averaged and plotted
_PROBES = 128


def _gram(images: np.ndarray) -> np.ndarray:
    """The references here come from Gram matrices, and so share no code with our solver."""
    rows = images.reshape(len(images), -1).astype(np.float32, copy=False)
    return (rows @ rows.T).astype(float)


def _exact_energy(images: np.ndarray) -> np.ndarray:
    values = np.linalg.eigvalsh(_gram(images))[::-1]
    return np.cumsum(values) / values.sum()


def _exact_basis(images: np.ndarray, k: int) -> np.ndarray:
    left = np.linalg.eigh(_gram(images))[1][:, : -k - 1 : -1]
    return np.linalg.qr(images.reshape(len(images), -1).T @ left).Q.T


def _weighted(images: np.ndarray, views: str, *, center: bool) -> np.ndarray:
    weights = parse_grid(views).weights[:, None, None].astype(np.float32)
    return np.sqrt(weights) * (images - center * (weights * images).sum(axis=0) / weights.sum())


def _gaps_at_16(images: np.ndarray, views: str, name: str) -> Figures:
    """How far the two fast methods fall short with their default settings."""
    plain = _exact_energy(images - images.mean(axis=0))
    equal = np.ptp(parse_grid(views).weights) == 0
    weighted = plain if equal else _exact_energy(_weighted(images, views, center=True))
    found = {}
    for method, exact in (("harmonic", weighted), ("auto", plain)):
        energy = quietly(images, method=method, views=views, k=16).energy
        found[f"{name}: `{method}` gap at k = 16, points"] = at(gaps(exact, energy), 16)
    return found


def grids(model: Model, setup: Setup) -> Figures:
    """The three tessellations with equally many harmonics, each judged by two yardsticks."""
    found, bandwidth = {}, setup.bandwidth
    for name, views in (
        ("GL", f"gl:{bandwidth}"),
        ("EA", f"ea:{bandwidth}"),
        ("HEALPix", setup.sphere),
    ):
        images = setup.images(model, views)
        harmonic = {"method": "harmonic", "views": views, "center": False, "k": bandwidth**2}
        bases = [
            quietly(images, **harmonic, harmonic=HarmonicSettings(None, bandwidth - 1, 2, n)).basis
            for n in (0, -1)
        ]
        weighted = _weighted(images, views, center=False)
        for yardstick, matrix in (("plain", images), ("weighted", weighted)):
            exact, label = _exact_energy(matrix), f"{name}, {yardstick} matrix:"
            first, last = (energy_recovery(matrix, basis) for basis in bases)
            k = count_for(first, _SPHERE_ENERGY) or count_for(last, _SPHERE_ENERGY)
            true, estimated = _exact_basis(matrix, 20), bases[0][:20]
            found |= {
                f"{label} k - k*": excess(k, count_for(exact, _SPHERE_ENERGY)),
                f"{label} gap at k = 20, points": at(gaps(exact, first), 20),
                f"{label} subspace criterion at k = 20": subspace_criterion(true, estimated),
                f"{label} normalised residue at k = 20": residue(true, estimated, normalized=True),
            }
        found |= _gaps_at_16(images, views, name)
    for name, views in (("Ring", setup.ring), ("Hemisphere", f"hemisphere:{bandwidth // 2}")):
        found |= _gaps_at_16(setup.images(model, views), views, name)
    return found


def sphere(model: Model, setup: Setup) -> Figures:
    images = setup.images(model, setup.sphere)
    exact = _exact_energy(images)
    harmonic = {"method": "harmonic", "views": setup.sphere, "center": False}
    result = quietly(images, **harmonic, energy=_SPHERE_ENERGY)
    true, estimated = (count_for(energy, _SPHERE_ENERGY) for energy in (exact, result.energy))
    first, last = (
        quietly(images, **harmonic, k=len(images), harmonic=HarmonicSettings(only_round=n)).energy
        for n in (0, -1)
    )
    return {
        "k, exact": true,
        "k, harmonic": estimated,
        "k - k*": excess(estimated, true),
        "Harmonic images kept": result.n_harmonics,
        "Gap at that k, points": float(gaps(exact, result.energy)[-1]),
        "First round: worst gap at any k, points": float(gaps(exact, first).max()),
        "All harmonics: worst gap at any k, points": float(gaps(exact, last).max()),
        "All harmonics: energy recovery, %": 100 * float(last[-1]),
        "Gain of all harmonics over the first round at k*, points": at(
            gaps(last, first), true or 1
        ),
        "gap curve": gaps(exact, first)[:_CURVE].tolist(),
    }


def so3(model: Model, setup: Setup) -> Figures:
    images = setup.images(model, setup.so3)
    exact = quietly(images, method="svd", k=_CURVE).energy
    harmonic = {"method": "harmonic", "views": setup.so3}
    first = quietly(images, **harmonic, k=_CURVE, harmonic=HarmonicSettings(only_round=0))
    stopped = quietly(images, **harmonic, energy_step=_SO3_STEP)
    k, curve = len(stopped.basis), gaps(exact, first.energy)
    auto = gaps(exact, quietly(images, k=16).energy)
    spanned = spanned_energy(images, setup.so3)

    views = f"random:{setup.n_queries}"
    queries = setup.images(model, views).reshape(setup.n_queries, -1)
    points = (queries - first.mean) @ first.basis.T
    angles = angle_between_deg(
        parse_grid(views).rotations()[:, None], parse_grid(setup.so3).rotations()
    )
    chosen = np.array(
        [
            direct_search(first.coordinates[:, None, :n], points[:, :n])
            for n in range(1, len(curve) + 1)
        ]
    )
    right = chosen == angles.argmin(axis=1)  # (k, query)
    errors = angles[np.arange(len(angles)), chosen[:k][-1]]
    needed = right.argmax(axis=0)[right.any(axis=0)] + 1
    return {
        "k": k,
        "Harmonic images kept": stopped.n_harmonics,
        "Energy recovery at k, exact, %": 100 * at(exact, k),
        "Energy recovery at k, harmonic, %": 100 * float(stopped.energy[-1]),
        "Worst gap for k up to 50, points": float(curve.max()),
        "`harmonic` gap at k = 16, points": at(curve, 16),
        "`auto` gap at k = 16, points": at(auto, 16),
        "First round: energy recovery, %": 100 * at(spanned, len(spanned) // 2),
        "All harmonics: energy recovery, %": 100 * float(spanned[-1]),
        "Queries given the nearest training pose, %": 100 * float(right[:k][-1].mean()),
        "Queries within 15 degrees, %": 100 * float(np.mean(errors <= 15)),
        "Queries given the nearest training pose at some k up to 50, %": 100
        * len(needed)
        / len(errors),
        "Mean k that those first needed": float(needed.mean()) if len(needed) else None,
        "Energy recovery at that k, %": 100 * at(first.energy, round(needed.mean()))
        if len(needed)
        else None,
        "gap curve": curve.tolist(),
    }


def spanned_energy(images: np.ndarray, views: str) -> np.ndarray:
    """The energy recovery of the strongest 1, 2, ... harmonic images.

    Projecting every image on thousands of them would take most of the run, so what they leave
    is measured on random sums of the images, which is right to a few per cent of itself.
    """
    from scipy.linalg import solve_triangular

    rows = images.reshape(len(images), -1)[:, images.any(axis=0).ravel()]
    rows -= rows.mean(axis=0)
    transform = WignerTransform(views)
    harmonics = np.hstack([transform.forward(tile) for tile in np.array_split(rows, 32, axis=1)])
    norms = np.linalg.norm(harmonics, axis=1).clip(min=1e-20)
    harmonics = (harmonics / norms[:, None])[np.argsort(-norms)]
    probes = np.random.default_rng(0).standard_normal((_PROBES, len(rows)), np.float32) @ rows
    factor = np.linalg.cholesky(harmonics @ harmonics.T + 1e-4 * np.eye(len(harmonics)))
    found = np.cumsum(
        np.sum(solve_triangular(factor, harmonics @ probes.T, lower=True) ** 2, axis=1)
    )
    left = (np.sum(probes.astype(float) ** 2) - found) / _PROBES
    return 1 - left / np.einsum("ij,ij->", rows, rows, dtype=float)
