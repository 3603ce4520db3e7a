"""Turntables: which way one turns, and whether its stops make a ring."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from ...core import EigenposeError, EigenposeWarning, Rigid
from ...core.masks import bounds
from ...core.resampling import blurred, shrunk
from ...core.workers import run_tasks
from ...scenes import angles_from_rotation, parse_grid, rotation_from_angles
from .photos import Photos

TURNS = ("clockwise", "anticlockwise")


@dataclass(frozen=True)
class _Tuning:
    """Set on COIL-100 and renders of ten benchmark objects."""

    pairs: int = 24  # of neighbouring frames
    longest_step_deg: float = 31.0
    shortest_step_deg: float = 4.0  # finer tables are compared every few frames
    side: int = 72  # the most pixels across the object
    reach: int = 10  # the most pixels that a point is looked for away
    window: float = 2.0  # blur within which a patch is matched
    rise_weight: float = 2.0  # of vertical motion against horizontal
    # The pairs' mean must pass one of these: a least size, and as many standard errors.
    clear: tuple[tuple[float, float], ...] = ((0.15, 1.0), (0.04, 3.0))


_TUNING = _Tuning()


def on_turntable(photos: Photos, turn: str | None) -> Photos:
    """`photos`, whose poses come from azimuths, with the rotations that the table really made.

    Azimuth counts a clockwise table. If it `turn`s, or is seen to turn, the other way, the
    rotations are those of the negated azimuths.
    """
    if turn not in (None, *TURNS):
        raise EigenposeError(f"turn takes {' or '.join(TURNS)}, not {turn!r}.")
    poses = Rigid.from_matrix(photos.camera_from_object)
    azimuth, colatitude, roll = angles_from_rotation(poses.rotation, photos.up)
    if (turn or _seen_turn(photos, azimuth, colatitude, roll)) == "clockwise":
        return photos
    poses = Rigid(rotation_from_angles(-azimuth, colatitude, roll, photos.up), poses.translation)
    photos = replace(photos, camera_from_object=poses.as_matrix(), anticlockwise=True)
    count = len(azimuth)
    return photos.reordered(-np.arange(count) % count, photos.grid) if photos.grid else photos


def as_ring(photos: Photos) -> Photos:
    """In a ring's order and with its grid, if the poses are evenly spaced from azimuth zero."""
    rotations = photos.camera_from_object[:, :3, :3]
    azimuth, colatitude, _ = angles_from_rotation(rotations, photos.up)
    count = len(rotations)
    order = np.argsort(np.rint(azimuth * count / (2 * np.pi)) % count, kind="stable")
    ring = parse_grid(f"ring:{count}@{np.degrees(colatitude[0]):.3f}")
    even = np.allclose(ring.rotations(photos.up), rotations[order], atol=2e-4)
    return photos.reordered(order, ring) if even else photos


def _seen_turn(
    photos: Photos, azimuth: np.ndarray, colatitude: np.ndarray, roll: np.ndarray
) -> str:
    pairs = _neighbours(azimuth, colatitude, roll)

    def evidence(pair: tuple[int, int, float]) -> float:
        first, second, step = pair
        leftward, rise = _motion(photos, first, second, step)
        # From above, a clockwise table brings its right side down the image; from below, up.
        height = np.clip(2 * np.cos(colatitude[first]), -1, 1)
        return leftward + _TUNING.rise_weight * height * rise

    votes = np.array(list(run_tasks(evidence, pairs, label="turntable")))
    if len(votes) > 2:
        mean, error = votes.mean(), votes.std() / len(votes) ** 0.5
        if any(abs(mean) > max(least, errors * error) for least, errors in _TUNING.clear):
            return TURNS[int(mean < 0)]
    if len(azimuth) > 2:
        warnings.warn(
            f"The images of {photos.name} do not show which way it turns, so the table is taken "
            "to turn clockwise, seen from above. Say which with --turn.",
            EigenposeWarning,
            stacklevel=4,
        )
    return "clockwise"


def _neighbours(
    azimuth: np.ndarray, colatitude: np.ndarray, roll: np.ndarray
) -> list[tuple[int, int, float]]:
    """Upright views, the next one round at the same height, and the step in radians."""
    upright, pairs = np.flatnonzero(np.cos(roll) > 0.99), []
    for first in upright[:: 1 + (len(upright) - 1) // _TUNING.pairs or 1].tolist():
        steps = np.degrees((azimuth[upright] - azimuth[first]) % (2 * np.pi))
        level = np.abs(colatitude[upright] - colatitude[first]) < 0.02
        steps[~level | (steps < _TUNING.shortest_step_deg)] = np.inf
        if steps.min() <= _TUNING.longest_step_deg:
            pairs.append((first, int(upright[steps.argmin()]), float(np.radians(steps.min()))))
    return pairs


def _motion(photos: Photos, first: int, second: int, step: float) -> tuple[float, float]:
    """How fast the surface moves left, and how fast its right side moves down against its left.

    Both are about 1 at most. The second is the sine of the camera's elevation at any depth, so it
    holds for a bowl too, whose far side is what one sees.
    """
    frames = [photos.cut_out(view) for view in (first, second)]
    if frames[0].mask.shape != frames[1].mask.shape:
        return 0.0, 0.0  # storing them says so
    box = bounds(frames[0].mask + frames[1].mask)
    planes = np.stack([(frame.grey[box], frame.mask[box]) for frame in frames], axis=1)
    side = min(_TUNING.side, 2.5 * _TUNING.reach / step)
    reach = max(4, round(side * step / 2.5))
    images, masks = shrunk(planes, min(int(max(planes.shape[2:]) / side) + 1, *planes.shape[2:]))
    images = np.sqrt(np.maximum(images, 0) / (images.mean() + 1e-9))
    # Broad shading stays with the lamp as the object turns, so only detail is followed.
    before, after = images - blurred(images, 3.0) / (blurred(masks, 3.0) + 1e-3) * masks
    height, width = before.shape
    moved = np.lib.stride_tricks.sliding_window_view(np.pad(after, reach), (height, width))
    costs = blurred((moved - before).reshape(-1, height, width) ** 2, _TUNING.window)
    down, across = np.indices(moved.shape[:2]).reshape(2, -1) - reach
    # Along an edge every shift fits, and the shortest is taken.
    usual = costs.mean(axis=0)
    best = (costs + 0.002 * (down**2 + across**2)[:, None, None] * usual).argmin(axis=0)
    weights = masks[0] * (usual - costs.min(axis=0)) / (usual + usual.mean() + 1e-9) + 1e-9
    x = np.indices(before.shape)[1]
    x = x - np.average(x, weights=weights)
    spread = np.average(x * x, weights=weights) + 1e-9
    leftward = -np.average(across[best], weights=weights) / spread**0.5
    return float(leftward / step), float(
        np.average(down[best] * x, weights=weights) / spread / step
    )
