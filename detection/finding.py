"""The search of one photograph for several models, from windows to finished poses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..alignment.aspects import DISTANCE
from ..alignment.networks import Network
from ..alignment.refinement import Stage, color_tables, refine
from ..core import Capture, Lens, Rigid
from ..core.workers import run_tasks
from .choosing import Choice, choose
from .hints import Hint
from .photo import WORKING_PIXELS, Photo
from .preparation import Prepared
from .search import Whitened, at_measured_depth, propose
from .seeds import SHARED, sow
from .sifting import PLAN, Pool, Sifter
from .templates import Clutter
from .windows import take_windows

_LEAST_WINDOWS = 8
_PROMISING, _CONVINCING = -1.5, 0.5  # log odds, before exploring
_WORTH_FINISHING = 0.05  # confidence
_FINEST_RADIUS = 200  # pixels: an aspect's points are no more exact than this shows
_FINISH = Stage(0.01, 128, 64, reach=3, turn_rad=0.05, zoom=0.02, inner_weight=0.9, color_step=0.55)
_FINISHING = [_FINISH._replace(step=step, depths=512, depth_spread=0.02) for step in (0.01, 0.005)]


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
        if sifter.photo.has_depth:
            poses = at_measured_depth(sifter.target, sifter.photo, poses, sifter.tables[table])
        return sifter.improve(poses, table, PLAN.rough, quick=True)

    def first_wave(self, count: int | None) -> Pool:
        return self.sifter.settle(self.rough(slice(_first(count))), PLAN.first_settled, count or 1)

    def sifted(self, pool: Pool, count: int | None, distances: np.ndarray) -> Pool:
        """From the first wave on. The search goes deep only while instances asked for are lacking.

        `distances` are those of the sure instances of all models, in this one's radii.
        """
        sifter, first, places = (
            replace(self.sifter, distances=distances),
            _first(count),
            pool.places(),
        )
        done = count is not None and np.count_nonzero(places > _CONVINCING) >= count
        # Without a count, the number of promising places says how many instances to expect.
        instances = max(count or 1, np.count_nonzero(places > _PROMISING))
        pools = [pool._replace(score=sifter.among_neighbours(pool.poses, pool.score))]
        if not done and len(self.table) > first:
            ranks = np.arange(first, len(self.table))
            order = np.argsort(
                np.log(ranks) + PLAN.apart_ranks * sifter.apartness(self.poses[first:])
            )
            more = ranks[order[: max((PLAN.deepest if count else PLAN.open_ended) - first, first)]]
            pools.append(
                sifter.settle(self._replace(sifter=sifter).rough(more), PLAN.settled, instances)
            )
        return sifter.explore(Pool.joined(pools), instances, thorough=not done)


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
    if len(windows.span) < _LEAST_WINDOWS:
        return
    clutter = Clutter.of(windows.harmonics)
    seen = Whitened.of(windows, clutter, photo, tables)
    del windows
    colors = tables[:, : len(photo.palette)] ** 2 * photo.label_counts + 1e-9
    colors /= colors.sum(axis=1, keepdims=True)
    for number, (target, paint) in enumerate(zip(targets, paints, strict=True)):
        likeness = np.zeros(len(tables)) if paint is None else colors @ paint
        likeness[~np.isin(owners, [SHARED, number])] = np.nan
        poses, table = propose(target, photo, seen, clutter, likeness, PLAN.proposed)
        if len(poses):
            own = tables if paint is None else np.vstack([tables, color_tables(paint)])
            yield Leads(Sifter(target, photo, own, paint, hint, networks[number]), poses, table)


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
    sure = [
        (targets[number].model, np.linalg.norm(pose.translation))
        for number, (_, pool) in started.items()
        for pose in pool.select(pool.score > 0).leaders(20, 0, 1).poses
        if not (photo.has_depth or hint)
    ]
    for number, (each, pool) in started.items():
        model = targets[number].model
        distances = [
            far * other.radius / model.radius for other, far in sure if other.unit == model.unit
        ]
        found[number] = each.sifter, each.sifted(pool, counts[number], np.array(distances))
    chosen = [c for c in choose(found, counts) if counts[c.model] or c.confidence > 0.5]
    chosen = list(
        run_tasks(lambda each: _finished(each, found[each.model][0], capture, lens), chosen)
    )
    nowhere = Rigid.from_translation([0, 0, DISTANCE])
    for number, count in enumerate(counts):
        lacking = (count or 0) - sum(each.model == number for each in chosen)
        chosen += [Choice(number, nowhere, 0, 0.0, np.zeros(0), 0.0)] * lacking
    return chosen


def _searched_part(lens: Lens, hint: Hint | None) -> tuple[np.ndarray, int]:
    """The box to search, and by how much to shrink it. A box for a hint spares the rest."""
    box, pixels = np.array([0, 0, lens.width, lens.height], float), WORKING_PIXELS
    if hint and not hint.is_point:
        first, last = lens.pinhole.project(hint.corners)
        margin = max((last - first).max(), 60)
        box, pixels = np.clip([*first - margin, *last + margin], 0, np.tile(box[2:], 2)), pixels / 2
    size = box[2:] - box[:2]
    return box, max(min(round(float(np.sqrt(size.prod() / pixels))), int(size.min() // 48)), 1)


def _finished(choice: Choice, sifter: Sifter, capture: Capture, lens: Lens) -> Choice:
    """Refined against the very view that the camera has, in as many pixels as help."""
    pose, photo, target = choice.camera_from_unit, sifter.photo, sifter.target
    if choice.confidence < _WORTH_FINISHING:
        return choice
    radius = lens.fx / pose.translation[2]
    factor, middle = int(radius // _FINEST_RADIUS) + 1, lens.pinhole.project(pose.translation)
    stages, tables = _FINISHING, sifter.tables[choice.table, None]
    if not photo.has_depth or lens.fx / factor > 1.4 * photo.lens.fx:
        box = np.concatenate([middle - 1.5 * radius, middle + 1.5 * radius])
        photo = Photo.of(capture, lens, box, factor, photo)
    if photo.palette is not sifter.photo.palette:
        stages, tables = [stage._replace(learn=1.0) for stage in stages], None
    for stage in stages:
        aspect = target.renderer.as_seen(pose)
        pose = refine(
            aspect, photo.evidence, pose, [stage], tables=tables, radius=target.model.radius
        )
    return choice._replace(camera_from_unit=pose)
