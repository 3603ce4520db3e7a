"""New starts near the best poses, for the answer that refinement alone would not reach."""

from typing import NamedTuple

import numpy as np

from ..alignment.aspects import aspects_of
from ..alignment.features import QUICK
from ..core import Rigid
from .sifting import PLAN, Pool, Sifter


class _Round(NamedTuple):
    """Shaking the best poses."""

    leaders: int
    copies: int
    turn_rad: float
    zoom: float
    settled: int  # of the copies
    reach: float  # of the search lines: a long one can be led off a right pose by an occluder


class _Effort(NamedTuple):
    """Chosen on the first 20 LM-O frames, and on eight generated scenes."""

    rounds: tuple[_Round, ...]
    turned: int  # of the best poses, whose look-alikes are tried
    tipped: int  # of the best places, at which every way to rest is tried


THOROUGH = _Effort(
    (
        _Round(70, 14, 0.45, 0.11, 110, 8),
        _Round(12, 80, 0.38, 0.09, 100, 6),
        _Round(30, 14, 0.12, 0.035, 120, 4),
    ),
    turned=8,
    tipped=6,
)
MODERATE = _Effort(
    (
        _Round(40, 14, 0.45, 0.11, 70, 8),
        _Round(6, 80, 0.38, 0.09, 50, 6),
        _Round(16, 14, 0.12, 0.035, 60, 4),
    ),
    4,
    3,
)
BRIEF = _Effort((_Round(4, 80, 0.38, 0.09, 33, 6), _Round(10, 14, 0.12, 0.035, 40, 4)), 2, 1)
_SHIFT = 0.04  # radii, by which a copy is shaken across the image
_RESTS, _HEADINGS = 5, 16
_SLACK = 2.0  # times the usual errors, within which a copy is made to rest


def explore(sifter: Sifter, pool: Pool, instances: int, effort: _Effort = THOROUGH) -> Pool:
    """The pool, and what refinement finds from shaken and turned copies of its best."""
    rng, around = np.random.default_rng(0), sifter.surroundings
    for number, each in enumerate(effort.rounds):
        best = pool.leaders(each.leaders + 3 * (instances - 1), 0.3, 5)
        groups = [(_shaken(sifter, best.poses, each, rng), best.table)]
        if number == 0:
            best = pool.leaders(effort.turned + instances - 1, 0.5, 3)
            groups.append((best.poses[:, None] @ sifter.target.look_alikes, best.table))
            best = pool.leaders(effort.tipped, 0.0, 1)
            groups.append((around.all_rests(best.poses, _RESTS, _HEADINGS), best.table))
        flat = np.concatenate([poses.as_matrix().reshape(-1, 4, 4) for poses, _ in groups])
        table = np.concatenate([table.repeat(poses.shape[1]) for poses, table in groups])
        if sifter.paint is not None:  # a seed's colours may be those of one part only
            table[::2] = len(sifter.tables) - 1
        stages = [stage._replace(reach=min(stage.reach, each.reach)) for stage in PLAN.rough]
        starts = around.set_down(Rigid.from_matrix(flat), _SLACK)
        best = sifter.improve(starts, table, stages, quick=True)
        best = best.leaders(each.settled + 15 * (instances - 1), each.turn_rad / 3, 24)
        pool = Pool.joined([pool, sifter.improve(best.poses, best.table, PLAN.settling)])
    return pool


def _shaken(sifter: Sifter, poses: Rigid, by: _Round, rng: np.random.Generator) -> Rigid:
    """Copies (pose, copy), turned about the part that shows, which is likeliest right."""
    aspects, trust = sifter.target.aspects, sifter.measure(poses, QUICK).trust ** 2 + 1e-6
    points = aspects.surface[aspects_of(aspects, poses), : trust.shape[1], :3]
    pivots = np.einsum("np,npc->nc", trust / trust.sum(axis=1, keepdims=True), points)
    draws = rng.normal(size=(len(poses), by.copies, 6))
    sizes = by.turn_rad * rng.uniform(0.4, 1.4, (len(poses), by.copies, 1)) * (1, 1, 0.6)
    places = (poses @ pivots)[:, None] * np.exp(by.zoom * draws[..., 5:])
    places[..., :2] += _SHIFT * draws[..., 3:5]
    about_pivots = Rigid.from_rotation(poses.rotation) @ Rigid.from_translation(-pivots)
    return Rigid.from_rotvec_rad(sizes * draws[..., :3], places) @ about_pivots[:, None]
