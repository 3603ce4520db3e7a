"""The search of one photograph for several models, from windows to finished poses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..alignment.aspects import DISTANCE
from ..alignment.networks import Network
from ..alignment.refinement import color_tables
from ..core import Capture, Lens, Rigid
from ..core.workers import run_tasks
from .choosing import Choice, Contenders, choose, clutter_score
from .exploring import BRIEF, MODERATE, THOROUGH, explore
from .hints import Hint
from .photo import WORKING_PIXELS, Photo
from .preparation import Prepared
from .search import Whitened, at_measured_depth, propose
from .seeds import SHARED, sow
from .sifting import PLAN, Pool, Sifter
from .surroundings import Sure, Surroundings
from .verifying import finished, verified
from .windows import take_windows

_LEAST_WINDOWS = 8
_PROMISING, _CONVINCING = -1.5, 0.5  # log odds, before exploring
_WORTH_FINISHING = 0.05  # confidence


def paint_table(target: Prepared, photo: Photo) -> np.ndarray | None:
    """The chance that each label is one of the model's colours, if it has any."""
    if target.albedos is None:
        return None
    return photo.palette.chances_of_paint(target.albedos, photo.label_counts)


class Leads(NamedTuple):
    """One model's rough poses, the likeliest first, and what takes them further."""

    sifter: Sifter
    poses: Rigid
    table: np.ndarray

    def rough(self, rows: slice | np.ndarray) -> Pool:
        sifter, poses, table = self.sifter, self.poses[rows], self.table[rows]
        poses = sifter.surroundings.set_down(poses, PLAN.slack)
        if sifter.photo.has_depth:
            poses = at_measured_depth(sifter.target, sifter.photo, poses, sifter.tables[table])
        return sifter.improve(poses, table, PLAN.rough, quick=True)

    def first_wave(self, count: int | None) -> Pool:
        return self.sifter.settle(self.rough(slice(_first(count))), PLAN.first_settled, count or 1)

    def sifted(self, pool: Pool, count: int | None, surroundings: Surroundings) -> Pool:
        """From the first wave on. It goes deep only while instances asked for are lacking."""
        sifter, first, places = (
            replace(self.sifter, surroundings=surroundings),
            _first(count),
            pool.places(),
        )
        done = count is not None and np.count_nonzero(places > _CONVINCING) >= count
        # Without a count, the number of promising places says how many instances to expect.
        instances = max(count or 1, np.count_nonzero(places > _PROMISING))
        depth, settled, effort = PLAN.deepest if count else PLAN.open_ended, PLAN.settled, THOROUGH
        if count is None and places[0] > _CONVINCING:
            depth, settled, effort = PLAN.once_found, PLAN.first_settled, MODERATE
        pools = [pool._replace(score=surroundings.rescored(pool.poses, pool.score))]
        if not done and len(self.table) > first:
            ranks = np.arange(first, len(self.table))
            order = np.argsort(np.log(ranks) + surroundings.delays(self.poses[first:]))
            more = ranks[order[: max(depth - first, first // 2)]]
            pools.append(
                sifter.settle(self._replace(sifter=sifter).rough(more), settled, instances)
            )
        return explore(sifter, Pool.joined(pools), instances, BRIEF if done else effort)


def _first(count: int | None) -> int:
    return PLAN.first_wave + PLAN.each_instance * ((count or 1) - 1)


def leads(
    targets: Sequence[Prepared],
    photo: Photo,
    hint: Hint | None,
    networks: Sequence[Mapping[str, Network]],
) -> Iterator[Leads]:
    """For each model that fits anywhere."""
    paints = [paint_table(target, photo) for target in targets]
    tables, owners, survey = sow(photo, paints, hint)
    windows = take_windows(photo.evidence, tables, survey)
    if sum(len(each.span) for each in windows) < _LEAST_WINDOWS:
        return
    seen = Whitened.of(windows, photo, tables)
    del windows
    colors = tables[:, : len(photo.palette)] ** 2 * photo.label_counts + 1e-9
    colors /= colors.sum(axis=1, keepdims=True)

    def lead(number: int) -> Leads:
        target, paint = targets[number], paints[number]
        likeness = np.zeros(len(tables)) if paint is None else colors @ paint
        likeness[~np.isin(owners, [SHARED, number])] = np.nan
        own = tables if paint is None else np.vstack([tables, color_tables(paint)])
        sifter = Sifter(target, photo, own, paint, hint, networks[number], Surroundings(target))
        return Leads(sifter, *propose(target, photo, seen, likeness, PLAN.proposed))

    yield from (each for each in run_tasks(lead, range(len(targets))) if len(each.poses))


def find(
    targets: Sequence[Prepared],
    capture: Capture,
    lens: Lens,
    hint: Hint | None,
    counts: Sequence[int | None],
    networks: Sequence[Mapping[str, Network]],
) -> list[Choice]:
    """Each model's instances: its count of them, or else those more likely right than wrong."""
    photo = Photo.of(capture, lens, *_searched_part(lens, hint))
    asked = [number for number, count in enumerate(counts) if count != 0]
    started, found = {}, {}
    for each in leads([targets[n] for n in asked], photo, hint, [networks[n] for n in asked]):
        number = targets.index(each.sifter.target)
        started[number] = each, each.first_wave(counts[number])
    pools = {number: pool for number, (_, pool) in started.items()}
    # The surest first, as what is found of each helps to find the next.
    for number in sorted(pools, key=lambda number: -pools[number].score[0]):
        each, count = started[number][0], counts[number]
        sure = [] if hint else _sure(targets, pools)
        around = Surroundings.of(targets[number], sure, photo.plane)
        pool = each.sifted(pools[number], count, around)
        pools[number] = verified(each.sifter, pool, count, capture, lens)
        found[number] = Contenders(each.sifter, pools[number], clutter_score(each.sifter, pool))

    def finish(choice: Choice) -> Choice:
        if choice.confidence < _WORTH_FINISHING:
            return choice
        sifter, pose = found[choice.model].sifter, choice.camera_from_unit
        return choice._replace(camera_from_unit=finished(sifter, pose, choice.table, capture, lens))

    chosen = [c for c in choose(found, counts) if counts[c.model] or c.confidence > 0.5]
    chosen = list(run_tasks(finish, chosen))
    nowhere = Rigid.from_translation([0, 0, DISTANCE])
    for number, count in enumerate(counts):
        lacking = (count or 0) - sum(each.model == number for each in chosen)
        chosen += [Choice(number, nowhere, 0, 0.0, np.zeros(0), 0.0)] * lacking
    return chosen


def _sure(targets: Sequence[Prepared], pools: Mapping[int, Pool]) -> list[Sure]:
    """The best pose at each place where one is more likely right than wrong, the surest first."""
    sure = []
    for number, pool in pools.items():
        best = pool.select(pool.score > 0).leaders(20, 0, 1)
        sure += [Sure(targets[number], *each) for each in zip(best.poses, best.score, strict=True)]
    return sorted(sure, key=lambda each: -each.score)


def _searched_part(lens: Lens, hint: Hint | None) -> tuple[np.ndarray, int]:
    """The box to search, and by how much to shrink it. A box for a hint spares the rest."""
    box, pixels = np.array([0, 0, lens.width, lens.height], float), WORKING_PIXELS
    if hint and not hint.is_point:
        first, last = lens.pinhole.project(hint.corners)
        margin = max((last - first).max(), 60)
        box, pixels = np.clip([*first - margin, *last + margin], 0, np.tile(box[2:], 2)), pixels / 2
    size = box[2:] - box[:2]
    return box, max(min(round(float(np.sqrt(size.prod() / pixels))), int(size.min() // 48)), 1)
