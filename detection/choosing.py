"""From each model's scored poses to instances: who gets which pixels, and how sure each is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..alignment.aspects import STEP, aspects_of
from ..core import Rigid
from .pose_errors import RIGHT_WITHIN
from .sifting import Pool, Sifter
from .verifying import gaps

_CELL = 4  # pixels a side, in the map of who explains what
_SAME_THING = 0.5  # of one's visible points explained by another
_CONTESTED = 5.0  # log odds lost by a pose whose pixels a surer one of another model explains
_SUREST = 3.0  # log odds: past this something is there, and only its lead says which way round
_WIDEST_MARGIN = 4.0
_USUAL_CLUTTER = -2.5
_HOPELESS = -2.0  # log odds below which no confidence reaches a half


class Choice(NamedTuple):
    model: int
    camera_from_unit: Rigid
    table: int
    visible: float
    evidence: np.ndarray  # what the confidence is computed from
    confidence: float


class Contenders(NamedTuple):
    """One model's distinct poses."""

    sifter: Sifter
    pool: Pool
    clutter: float  # from `clutter_score`


def clutter_score(sifter: Sifter, pool: Pool) -> float:
    """What the model scores in this photograph by chance: at the best places that lack it."""
    places = pool.places()
    others = places[max(np.count_nonzero(places > 0), 1) + 1 :][:5]
    if sifter.hint or not len(others):  # a hint leaves few other places, and lowers them
        return _USUAL_CLUTTER
    return float(max(others.mean(), -5))


class _Candidate(NamedTuple):
    model: int
    row: int  # in the model's pool of leaders
    cells: np.ndarray  # (n,) of its surface points
    trust: np.ndarray  # (n,) that each is seen
    reach: int  # cells between those points


def _candidates(model: int, sifter: Sifter, pool: Pool, shape: tuple[int, int]) -> list[_Candidate]:
    aspects, lens = sifter.target.aspects, sifter.photo.lens
    views = aspects_of(aspects, pool.poses)
    pixels = lens.project(pool.poses[:, None] @ aspects.surface[views, :, :3])
    x, y = np.moveaxis(np.clip(pixels / _CELL, 0, np.subtract(shape[::-1], 1)).astype(int), -1, 0)
    steps = aspects.sizes[views, STEP] * lens.fx / pool.poses.translation[:, 2] / _CELL
    rows = zip(
        y * shape[1] + x,
        sifter.measure(pool.poses).trust,
        np.rint(0.6 * steps).astype(int),
        strict=True,
    )
    return [_Candidate(model, row, *each) for row, each in enumerate(rows)]


def _claim(candidate: _Candidate, shape: tuple[int, int]) -> np.ndarray:
    """How far the candidate explains each cell."""
    y, x = np.divmod(candidate.cells, shape[1])
    claim, steps = np.zeros(shape), np.arange(-candidate.reach, candidate.reach + 1)
    rows = np.clip(y + steps[:, None, None], 0, shape[0] - 1)
    columns = np.clip(x + steps[:, None], 0, shape[1] - 1)
    # Under a strange light no point fits well, and the object is there all the same.
    enough = min(0.8 * np.quantile(candidate.trust, 0.6) + 1e-6, 0.5)
    np.maximum.at(claim, (rows, columns), np.minimum(candidate.trust / enough, 1))
    return claim.ravel()


def choose(found: dict[int, Contenders], counts: Sequence[int | None]) -> list[Choice]:
    """The instances of each model, the surest first: as many as its count, or else all that have
    a chance. A pose whose pixels another explains better gives way."""
    if not found:
        return []
    lens = next(iter(found.values())).sifter.photo.lens
    shape = lens.height // _CELL + 1, lens.width // _CELL + 1
    leaders = {model: each.pool for model, each in found.items()}
    candidates = [each for model in found for each in _candidates(model, *found[model][:2], shape)]
    models, rows, cells, trust, _ = map(np.array, zip(*candidates, strict=True))
    scores = np.concatenate([leaders[model].score for model in found]).astype(float)
    trust = trust / (trust.sum(axis=1, keepdims=True) + 1e-6)
    left = np.array([np.inf if count is None else count for count in counts])
    open_ended, taken, chosen = np.isinf(left)[models], np.zeros(len(scores), bool), []
    while (waiting := ~taken & (left[models] > 0) & ~(open_ended & (scores < _HOPELESS))).any():
        best = np.flatnonzero(waiting)[scores[waiting].argmax()]
        model, row, score = int(models[best]), int(rows[best]), float(scores[best])
        sifter, own = found[model].sifter, models == model
        pose, taken[best] = leaders[model].poses[row], True
        shared = (_claim(candidates[best], shape)[cells] * trust).sum(axis=1)
        same = np.zeros(len(scores), bool)
        same[own] = gaps(sifter, leaders[model].poses, pose)[1] < RIGHT_WITHIN
        rival = scores[(shared > _SAME_THING) & ~same & ~taken].max(initial=-np.inf)
        level, lead = np.clip([score, score - rival], (-8, 0), (_SUREST, _WIDEST_MARGIN))
        evidence = np.array([level, min(level, 0), np.sqrt(lead), found[model].clutter])
        confidence = _logistic(float(sifter.networks["confidence"](evidence))) * (score > -20)
        table, visible = int(leaders[model].table[row]), float(leaders[model].visible[row])
        chosen.append(Choice(model, pose, table, visible, evidence, confidence))
        left[model] -= 1
        overlap = np.clip(shared / _SAME_THING * 2 - 1, 0, 1)
        scores -= _CONTESTED * overlap * np.where(own, 1, _logistic(score + 1))
        scores[same | (own & (shared > _SAME_THING))] -= 100  # only to make up a count
    return sorted(chosen, key=lambda choice: -choice.confidence)


def _logistic(log_odds: float) -> float:
    return float((1 + np.tanh(log_odds / 2)) / 2)
