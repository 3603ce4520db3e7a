"""A first guess at the eigenimages of rolled views, from one image of each direction.

Where a roll turns the image about its centre, it multiplies circular harmonic m by a phase, so the
problem falls apart into a small one for each m modulo the number of rolls.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..matrix import in_parallel
from ..sources import ArraySource
from .krylov import with_spares
from .polar import polar_basis
from .rules import StoppingRule
from .sketch import Guess


class _Tuning(NamedTuple):
    """Chosen for speed, not fitted: the solver checks the guess, and improves it if need be."""

    smallest_side: int = 16
    largest_side: int = 256  # the basis is a table that grows with the number of pixels
    strong_columns: int = 40  # of a class of frequencies, from which its vectors are first guessed
    checked_directions: int = 24
    most_mismatch: float = 0.005  # of the energy, between a rolled image and a turned one
    most_vectors: int = 160


_TUNING = _Tuning()


def steerable_guess(
    source: ArraySource, n_rolls: int, rule: StoppingRule, center: bool
) -> Guess | None:
    """For images (view, light, y, x), with each direction's rolls in a row.

    None if the rolls are not turned copies, or if this route does not suit their size.
    """
    n_views, n_lights, height, width = source.images.shape
    if min(height, width) < _TUNING.smallest_side or max(height, width) > _TUNING.largest_side:
        return None
    polar, by_roll = (
        polar_basis(height, width),
        source.images.reshape(-1, n_rolls, n_lights, height * width),
    )

    def analyze(some: np.ndarray) -> np.ndarray:
        return polar.analyze(source.rows(some))

    batches = np.array_split(by_roll[:, 0], min(4, len(by_roll)))
    with np.errstate(invalid="ignore", over="ignore"):
        spectra = np.concatenate(list(in_parallel(analyze, batches, "build")))
    if not np.isfinite(spectra).all():
        return None
    frequencies = polar.frequencies
    means = spectra.mean(axis=0) * (center & (frequencies % n_rolls == 0))
    spectra -= means
    checked = np.unique(np.linspace(0, len(by_roll) - 1, _TUNING.checked_directions).astype(int))
    rolls = 1 + np.arange(len(checked)) * 7 % (n_rolls - 1)
    level = spectra.reshape(len(by_roll), n_lights, -1)[checked]
    rolled = analyze(by_roll[checked, rolls]).reshape(level.shape) - means
    phases = np.exp(2j * np.pi / n_rolls * rolls[:, None, None] * frequencies)
    mismatch = np.linalg.norm(rolled - level * phases)
    if not mismatch**2 < _TUNING.most_mismatch * np.linalg.norm(level) ** 2:
        return None

    powers = np.square(spectra.view(np.float32)).sum(axis=0).reshape(-1, 2).sum(axis=1)
    total = float(powers @ np.where(frequencies, 2, 1))
    work = partial(_modes, spectra, frequencies, powers, n_rolls, rule.k or _TUNING.most_vectors)
    modes = [mode for some in in_parallel(work, range(n_rolls // 2 + 1), "build") for mode in some]
    modes.sort(key=lambda mode: -mode.energy)
    k = rule.count(np.array([mode.energy for mode in modes]) / total)
    if k is None or k > _TUNING.most_vectors:
        return None
    _, residues, weights = zip(*modes[: with_spares(k)], strict=True)
    waves = np.exp(2j * np.pi / n_rolls * np.outer(range(n_rolls), residues)).astype(np.complex64)
    left = np.stack(weights, axis=-1).reshape(len(by_roll), 1, n_lights, -1) * waves[:, None]
    return Guess(left.real.reshape(n_views * n_lights, -1).copy(), n_rolls * total)


class _Mode(NamedTuple):
    """A left singular vector: the real part of `weights` times a wave over the rolls."""

    energy: float
    residue: int
    weights: np.ndarray  # one for each direction and light


def _modes(
    spectra: np.ndarray,
    frequencies: np.ndarray,
    powers: np.ndarray,
    n_rolls: int,
    wanted: int,
    residue: int,
) -> list[_Mode]:
    """The strongest among the frequencies that the rolls cannot tell from `residue`."""
    ahead = np.flatnonzero((frequencies - residue) % n_rolls == 0)
    behind = np.flatnonzero(((frequencies + residue) % n_rolls == 0) & (frequencies > 0))
    columns = np.hstack([spectra[:, ahead], spectra[:, behind].conj()])
    ranks = np.argsort(-powers[np.concatenate([ahead, behind])])
    strong = columns[:, ranks[: max(_TUNING.strong_columns, wanted // 2)]]
    if is_real := 2 * residue % n_rolls == 0:
        columns, strong = (np.hstack([each.real, each.imag]) for each in (columns, strong))
    left = strong @ np.linalg.eigh(strong.conj().T @ strong)[1][:, ::-1][:, : wanted // 3 + 4]
    # One step of power iteration brings the other columns in.
    left = np.linalg.qr(columns @ (columns.conj().T @ np.linalg.qr(left)[0]))[0]
    right = columns.conj().T @ left
    energies, turn = np.linalg.eigh(right.conj().T @ right)
    return [
        _Mode(energy, residue, (phase * weights).astype(np.complex64))
        for energy, weights in zip(energies.tolist(), (left @ turn).T, strict=True)
        for phase in ((1,) if is_real else (1, 1j))
    ]
