"""Where an object may have gone, judged by its colours alone."""

from typing import NamedTuple

import numpy as np

from ...alignment.aspects import CENTROID, COUNT, SPAN, STRENGTH, Aspects, nearest_aspect
from ...alignment.evidence import CX, CY, FX, FY, Evidence
from ...alignment.outlines import N_OUTLINE
from ...core import Lens, Rigid
from ...core.compiling import fast

_RADIUS_PIXELS = 32  # the least that the model's radius covers at the level read
_POOL = 3
_SURROUND = 0.2  # spans beyond the outline


class ChanceMap(NamedTuple):
    """A small picture of the chance that each place has the object's colours."""

    chances: np.ndarray
    lens: Lens

    @classmethod
    def of(cls, evidence: Evidence, table: np.ndarray, distance: float) -> "ChanceMap":
        """For an object that is `distance` radii away."""
        fine = evidence.levels[:, FX] / distance >= _RADIUS_PIXELS / 2**0.5
        level = max(int(fine.sum()) - 1, 0)
        chances = table[0][evidence.labels(level)]
        height, width = (side // _POOL for side in chances.shape)
        intrinsics = evidence.levels[level, [FX, FY, CX, CY]].tolist()
        lens = Lens(_POOL * width, _POOL * height, *intrinsics)
        blocks = chances[: lens.height, : lens.width].reshape(height, _POOL, width, _POOL)
        return cls(blocks.sum(axis=1).sum(axis=2) / _POOL**2, lens.resized(width, height))

    def best_places(self, aspects: Aspects, camera_from_unit: Rigid, count: int) -> np.ndarray:
        """Translations (n, 3), best first, at which the pose's silhouette best fits the colours."""
        view, center = (
            nearest_aspect(aspects.nearest, camera_from_unit.as_matrix()),
            camera_from_unit.translation,
        )
        sizes, edges = aspects.sizes[view], aspects.edges[view, :, : N_OUTLINE // 2].T
        inside = aspects.surface[view, : min(int(sizes[COUNT]), N_OUTLINE // 2), :3]
        around = (edges[:, :3] + _SURROUND * sizes[SPAN] * edges[:, 3:6])[edges[:, STRENGTH] > 0]
        pixels = self.lens.project(camera_from_unit @ np.concatenate([inside, around]))
        offsets = np.rint(pixels - self.lens.project(center)).astype(np.int64)
        signs = np.where(np.arange(len(offsets)) < len(inside), 1, -0.7).astype(np.float32)
        apart = max(int(0.6 * sizes[SPAN] * self.lens.fx / center[2]), 1)
        peaks = _peaks(self.chances - np.float32(0.4), offsets, signs, apart, count)
        return self.lens.unproject(peaks, np.full(count, center[2]))


@fast
def _peaks(
    image: np.ndarray, offsets: np.ndarray, signs: np.ndarray, apart: int, count: int
) -> np.ndarray:
    height, width = image.shape
    scores, peaks = np.zeros((height, width), np.float32), np.empty((count, 2))
    for k in range(len(signs)):
        dx, dy = offsets[k, 0], offsets[k, 1]
        for y in range(max(-dy, 0), min(height - dy, height)):
            source, target = image[y + dy, max(dx, 0) :], scores[y, max(-dx, 0) :]
            for x in range(min(len(source), len(target))):
                target[x] += signs[k] * source[x]
    for k in range(count):
        row, column = divmod(scores.argmax(), width)
        peaks[k, 0], peaks[k, 1] = column, row
        top, left = max(row - apart, 0), max(column - apart, 0)
        scores[top : row + apart + 1, left : column + apart + 1] = -1e9
    return peaks


def turned_in_place(aspects: Aspects, camera_from_unit: Rigid, turns: np.ndarray) -> Rigid:
    """The pose after each of `turns` (n, 3, 3), with the silhouette's centroid kept where it is."""
    rotations = np.concatenate([turns @ camera_from_unit.rotation, camera_from_unit.rotation[None]])
    matrices = Rigid(rotations, camera_from_unit.translation).as_matrix()
    centroids = aspects.sizes[_views(aspects.nearest, matrices), CENTROID:SPAN]
    offsets = (rotations @ centroids[..., None])[..., 0]
    return Rigid(rotations[:-1], camera_from_unit.translation + offsets[-1] - offsets[:-1])


@fast
def _views(nearest: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    views = np.empty(len(matrices), np.int64)
    for i in range(len(matrices)):
        views[i] = nearest_aspect(nearest, matrices[i])
    return views
