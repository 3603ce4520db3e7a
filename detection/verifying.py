"""A close look at the few poses that could be answers, against renders of each."""

from typing import NamedTuple

import numpy as np

from ..alignment.closeup import Closeup, agreement
from ..alignment.refinement import Stage, refine
from ..core import Capture, Lens, Rigid
from ..core.workers import run_tasks
from .photo import Photo
from .pose_errors import RIGHT_WITHIN
from .sifting import Pool, Sifter


class _Tuning(NamedTuple):
    """Fitted on 128 generated scenes and the first 20 LM-O frames. Scores are log odds."""

    margin: float = 1.5  # a pose that trails by more hardly ever catches up
    open_bar: float = -0.2  # what an answer must score, without a count
    each_place: int = 5  # poses
    steps: int = 3
    pixels: int = 170  # the most across a silhouette
    agreement_odds: float = 0.35
    chance: float = 0.1  # the squared agreement that each patch of a good wrong pose adds
    usual_patches: int = 290  # a smaller pose is held to the chance of this many
    last_steps: int = 2
    last_pixels: int = 260


TUNING = _Tuning()
_WITH_DEPTH = [
    Stage(step, 128, 64, reach=3, turn_rad=0.05, zoom=0.02, inner_weight=0.9, color_step=0.55,
          depths=512, depth_spread=0.02)
    for step in (0.01, 0.005)
]  # fmt: skip
_FINEST_RADIUS = 200  # pixels: an aspect's points are no more exact than this shows


def gaps(sifter: Sifter, poses: Rigid, pose: Rigid) -> tuple[Rigid, np.ndarray]:
    """The equivalents of `poses` nearest `pose`, and their MSPD from it, in diameters."""
    target, lens = sifter.target, sifter.photo.lens
    poses = target.symmetries.nearest(poses, pose)
    shifts = lens.project(poses[:, None] @ target.extremes) - lens.project(pose @ target.extremes)
    return poses, np.linalg.norm(shifts, axis=-1).max(axis=1) * pose.translation[2] / lens.fx / 1.85


def _consensus(sifter: Sifter, pool: Pool, pose: Rigid, score: float) -> Rigid:
    """The mean of the poses that are nearly as good and nearly the same. It errs less than one."""
    near = np.linalg.norm(pool.poses.translation - pose.translation, axis=1) < 3
    near = pool.select(np.flatnonzero(near & (np.abs(pool.score - score) < 2))[:100])
    poses, apart = gaps(sifter, near.poses, pose)
    weights = np.exp(np.minimum(near.score - score, 0) / 0.7) * (apart < 0.6 * RIGHT_WITHIN)
    if not weights.any():
        return pose
    weights /= weights.sum()
    turn = weights @ Rigid.from_rotation(poses.rotation @ pose.rotation.T).as_rotvec_rad()
    return Rigid(Rigid.from_rotvec_rad(turn).rotation @ pose.rotation, weights @ poses.translation)


def verified(sifter: Sifter, pool: Pool, count: int | None, capture: Capture, lens: Lens) -> Pool:
    """The pool's distinct leaders. Those in contention are made exact, and scored again."""
    instances = max(count or 1, int((pool.places() > -1).sum()))
    leaders, target = pool.leaders(32 + 8 * instances, 0.3, 8), sifter.target
    (x, y, z), score = leaders.poses.translation.T, leaders.score.copy()
    apart = np.hypot(*(each / z - (each / z)[:, None] for each in (x, y)))
    head = ((apart * z < 0.5) & (abs(z / z[:, None] - 1) < 0.3)).argmax(axis=1)
    behind = np.tril(head == head[:, None], -1).sum(axis=1)  # poses at its place
    bar = score[np.unique(head)][:count][-1] if count else TUNING.open_bar
    close = (score > np.maximum(score[head], bar) - TUNING.margin) & (behind < TUNING.each_place)
    rows = np.flatnonzero(close)[np.argsort((0.5 * behind - score)[close])][: 4 + 3 * instances]
    matrices = leaders.poses.as_matrix()

    def look(row: int) -> None:
        pose = _consensus(sifter, pool, leaders.poses[row], score[row])
        if sifter.photo.has_depth:  # which has told all that the patches would
            matrices[row] = pose.as_matrix()
            return
        # Rivals are seen at one scale, as agreement grows with the number of pixels.
        factor = Closeup.factor(lens, leaders.poses[head[row]] @ target.extremes, TUNING.pixels)
        closeup = Closeup.of(capture.srgb, lens, pose @ target.extremes, factor)
        exact, patches = closeup.align(target.renderer, pose, TUNING.steps)
        matrices[row] = exact.as_matrix()
        chance = (TUNING.chance * max(len(patches.cover), TUNING.usual_patches)) ** 0.5
        score[row] += TUNING.agreement_odds * (agreement(patches) - chance)

    list(run_tasks(look, rows.tolist()))
    return Pool.joined([leaders._replace(poses=Rigid.from_matrix(matrices), score=score)])


def finished(sifter: Sifter, pose: Rigid, table: int, capture: Capture, lens: Lens) -> Rigid:
    """An answer's last steps, in as many pixels as help."""
    photo, target = sifter.photo, sifter.target
    if not photo.has_depth:
        points = pose @ target.extremes
        factor = Closeup.factor(lens, points, TUNING.last_pixels)
        closeup = Closeup.of(capture.srgb, lens, points, factor)
        return closeup.align(target.renderer, pose, TUNING.last_steps)[0]
    radius = lens.fx / pose.translation[2]
    factor, middle = int(radius // _FINEST_RADIUS) + 1, lens.pinhole.project(pose.translation)
    stages, tables = _WITH_DEPTH, sifter.tables[table, None]
    if lens.fx / factor > 1.4 * photo.lens.fx:
        box = np.concatenate([middle - 1.5 * radius, middle + 1.5 * radius])
        photo = Photo.of(capture, lens, box, factor)
        stages, tables = [stage._replace(learn=1.0) for stage in stages], None
    for stage in stages:
        aspect = target.renderer.as_seen(pose)
        pose = refine(
            aspect, photo.evidence, pose, [stage], tables=tables, radius=target.model.radius
        )
    return pose
