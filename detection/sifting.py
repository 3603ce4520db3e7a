"""From thousands of rough poses to a few exact ones: refine, score, keep the best, and again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..alignment.aspects import aspects_of
from ..alignment.features import FULL, QUICK, Detail, Measures, measure
from ..alignment.networks import Network
from ..alignment.refinement import Stage, refine
from ..alignment.scoring import log_odds
from ..core import Rigid
from ..core.compiling import fast
from ..core.workers import even_batches, run_tasks
from .hints import Hint
from .photo import Photo
from .preparation import Prepared
from .surroundings import Surroundings

_POSES_AT_ONCE = 700
_MOST_PLACES = 256


def _stage(step: float, outline: int, reach: float, learn: float, depth_spread: float) -> Stage:
    common = {"turn_rad": 0.15, "shift": 0.06, "zoom": 0.03, "color_step": 0.9, "gate": 0.35}
    common["rest_weight"] = 4.0
    depth = {"depths": outline, "depth_spread": depth_spread}
    return Stage(step, outline, outline // 2, learn, reach, 2.3, **common, **depth)


class _Plan(NamedTuple):
    """Chosen on the first 20 LM-O frames, and on eight generated scenes."""

    proposed: int = 26_000  # rough poses
    first_wave: int = 2000
    each_instance: int = 300  # more of them, for each further instance asked for
    open_ended: int = 6000  # in all, without a count
    once_found: int = 3500  # the same, when there is a sure instance already
    deepest: int = 14_000  # in all, where a count has not been met
    rough: tuple[Stage, ...] = (_stage(0.04, 32, 8, 0, 0.12), _stage(0.03, 32, 6, 0.6, 0.08))
    cut_odds: float = 2.0  # by the log of the share in the frame: what lies outside is never wrong
    slack: float = 2.5  # times the usual errors, within which a rough pose is made to rest
    first_settled: int = 150
    settled: int = 350
    settling: tuple[Stage, ...] = (
        _stage(0.025, 64, 4.5, 0.6, 0.06),
        _stage(0.017, 64, 3.5, 0.7, 0.04),
        _stage(0.01, 128, 3.5, 0.7, 0.03),
    )


PLAN = _Plan()


class Pool(NamedTuple):
    """Poses of one model, the best first."""

    poses: Rigid  # camera from unit
    table: np.ndarray  # (n,) the colour table that each came from
    score: np.ndarray  # log odds
    visible: np.ndarray

    def select(self, rows: np.ndarray | slice) -> "Pool":
        return Pool(*(each[rows] for each in self))  # pyright: ignore[reportArgumentType]

    @classmethod
    def joined(cls, pools: Sequence["Pool"]) -> "Pool":
        poses, *others = zip(*pools, strict=True)
        pool = cls(Rigid.concatenate(poses), *map(np.concatenate, others))
        return pool.select(np.argsort(-pool.score))

    def leaders(self, count: int, apart_rad: float, each_place: int) -> "Pool":
        """Up to `count` of the best: none near a better one, and not too many in one place."""
        return self.select(_thinned(self.poses.as_matrix(), count, apart_rad, each_place))

    def places(self) -> np.ndarray:
        """The best score at each place in the image, falling."""
        return self.score[_thinned(self.poses.as_matrix(), _MOST_PLACES, 0.0, 1)]


@fast
def _thinned(poses: np.ndarray, count: int, apart_rad: float, each_place: int) -> np.ndarray:
    kept, n, least_trace = np.empty(count, np.int64), 0, 1 + 2 * np.cos(apart_rad)
    places = np.empty((3, count))
    for i in range(len(poses)):
        z = poses[i, 2, 3]
        x, y, crowd = poses[i, 0, 3] / z, poses[i, 1, 3] / z, 0
        for k in range(n):
            gap = ((places[0, k] - x) ** 2 + (places[1, k] - y) ** 2) * z * z
            gap += 2 * (places[2, k] / z - 1) ** 2
            if gap < 0.4**2:
                trace = 0.0
                for a in range(3):
                    for b in range(3):
                        trace += poses[i, a, b] * poses[kept[k], a, b]
                crowd += each_place if trace > least_trace and gap < (apart_rad / 2) ** 2 else 1
                if crowd >= each_place:
                    break
        if crowd < each_place:
            kept[n], places[0, n], places[1, n], places[2, n] = i, x, y, z
            n += 1
            if n == count:
                break
    return kept[:n]


@dataclass(frozen=True, eq=False)
class Sifter:
    """Works on the poses of one model in one photograph."""

    target: Prepared
    photo: Photo
    tables: np.ndarray  # the last is that of `paint`, if there is any
    paint: np.ndarray | None
    hint: Hint | None
    networks: Mapping[str, Network]
    surroundings: Surroundings

    def improve(
        self, poses: Rigid, table: np.ndarray, stages: Sequence[Stage], quick: bool = False
    ) -> Pool:
        """Refine and score."""
        aspects, radius, photo = self.target.aspects, self.target.model.radius, self.photo

        def work(some: np.ndarray) -> Pool:
            moved = refine(
                aspects,
                photo.evidence,
                poses[some],
                stages,
                tables=self.tables,
                table_of_pose=table[some],
                radius=radius,
                floor=self.surroundings.floor(),
            )
            seen = self.measure(moved, QUICK if quick else FULL)
            score = log_odds(seen.features, quick, self.networks)
            score += PLAN.cut_odds * np.log(seen.in_frame + 1e-3)
            score = self.surroundings.rescored(moved, score) + self._hinted(moved)
            return Pool(moved, table[some], score, seen.visible)

        # Poses with one aspect are taken together, while its points are in the cache.
        order = np.argsort(aspects_of(aspects, poses), kind="stable")
        batches = even_batches(order, _POSES_AT_ONCE)
        return Pool.joined(list(run_tasks(work, batches)))

    def measure(self, poses: Rigid, detail: Detail = FULL) -> Measures:
        sizes = {"radius": self.target.model.radius, "depth_noise": self.photo.depth_noise}
        return measure(
            self.target.aspects, self.photo.evidence, poses, detail, paint=self.paint, **sizes
        )

    def _hinted(self, poses: Rigid) -> np.ndarray | float:
        if self.hint is None:
            return 0.0
        aspects, lens = self.target.aspects, self.photo.lens
        views = aspects_of(aspects, poses)
        points = aspects.edges[views, :3, :24].swapaxes(1, 2), aspects.surface[views, :64, :3]
        return self.hint.log_odds(lens, *(lens.project(poses[:, None] @ each) for each in points))

    def settle(self, rough: Pool, count: int, instances: int) -> Pool:
        """The best `count` of the rough poses, and more for more instances, scored in full."""
        best = rough.leaders(count + 40 * (instances - 1), 0.2, count // 4)
        return self.improve(best.poses, best.table, PLAN.settling)
