"""Where in a picture each of many orientations of an object fits best."""

from typing import NamedTuple

import numpy as np

from ...alignment.aspects import COUNT, STRENGTH, Aspects, nearest_aspect
from ...alignment.evidence import (
    CX,
    CY,
    FX,
    FY,
    HEIGHT,
    WIDTH,
    Evidence,
    edge_of,
    frame_of,
    moved,
    numbers_of,
    place,
    project,
    turned,
)
from ...core import Lens, Rigid
from ...core.compiling import at, f32, fast, inline
from ...scenes.rotations import facing

_RADIUS_PIXELS = 28  # the least that the model's radius covers at the level read
_CELLS_A_RADIUS = 11
_DIRECTIONS = 8
_N_OUTLINE, _N_SURFACE = 40, 14
_FAINTEST = 0.25
_STAY = 250.0  # how much a place is favoured for being where the object was expected


class OutlineMaps(NamedTuple):
    """For each cell of a coarse grid, how much it looks like the object's outline with each
    outward direction and, in the last map, like its surface."""

    maps: np.ndarray  # (_DIRECTIONS + 1, y, x) uint8, with `border` empty cells all round
    border: int
    lens: Lens  # of the cells inside the border

    @classmethod
    def of(cls, evidence: Evidence, table: np.ndarray, distance: float) -> "OutlineMaps":
        """For an object that is `distance` radii away, and has the colours of `table`."""
        radii = evidence.levels[:, FX] / distance
        level = max(int((radii >= _RADIUS_PIXELS).sum()) - 1, 0)
        cell = max(round(float(radii[level]) / _CELLS_A_RADIUS), 2)
        cell = min(cell, int(evidence.levels[level, [WIDTH, HEIGHT]].min()))
        width, height = (int(side) // cell for side in evidence.levels[level, [WIDTH, HEIGHT]])
        lens = Lens(cell * width, cell * height, *evidence.levels[level, [FX, FY, CX, CY]].tolist())
        border = min(int(1.5 * radii[level] / cell), 3 * _CELLS_A_RADIUS) + 2
        maps = np.zeros((_DIRECTIONS + 1, height + 2 * border, width + 2 * border), np.uint8)
        _respond(evidence, level, table[0], cell, border, maps)
        return cls(maps, border, lens.resized(width, height))

    def placed(self, aspects: Aspects, poses: Rigid, stay: bool) -> tuple[Rigid, np.ndarray]:
        """Each pose moved across the picture to where it fits best, and how well it does. With
        `stay`, places near the first pose are favoured."""
        lens, favour = self.lens, np.zeros(self.maps.shape[1:], np.uint16)
        if stay:
            gaps = lens.pixels() - lens.project(poses.translation[0])
            inner = favour[: lens.height, : lens.width]
            inner[:] = _STAY / (1 + (gaps**2).sum(axis=-1) / _CELLS_A_RADIUS**2)
        frame = tuple(map(f32, (lens.fx, lens.fy, lens.cx, lens.cy)))
        found = _slide(aspects, self.maps, self.border, frame, poses.as_matrix(), favour.ravel())
        centers = lens.unproject(found[:, :2], poses.translation[:, 2])
        # The same side must face the camera there.
        turns = facing(centers).swapaxes(-1, -2) @ facing(poses.translation)
        return Rigid(turns @ poses.rotation, centers), found[:, 2]


_ANGLES = 2 * np.pi / _DIRECTIONS * np.arange(_DIRECTIONS)
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


@fast
def _respond(
    evidence: Evidence, level: int, table: np.ndarray, cell: int, border: int, maps: np.ndarray
) -> None:
    frame, marks = frame_of(evidence.levels, level), evidence.marks
    height, width = maps.shape[1] - 2 * border, maps.shape[2] - 2 * border
    sharp = np.zeros(maps.shape, np.uint8)
    for y in range(height * cell):
        row = at(y // cell + border)
        for column in range(border, border + width):
            for x in range((column - border) * cell, (column - border + 1) * cell):
                mark = marks[place(frame, f32(x), f32(y))]
                sharp[_DIRECTIONS, row, at(column)] += np.uint8(
                    table[mark & 255] * (255 // cell**2)
                )
                strength, cos2, sin2 = edge_of(mark)
                if strength < _FAINTEST:
                    continue
                for k in range(_DIRECTIONS // 2):
                    nx, ny = _COS[k], _SIN[k]
                    along = cos2 * (nx * nx - ny * ny) + sin2 * f32(2) * nx * ny
                    if along < f32(0.35):
                        continue
                    gap = f32(1.7)
                    behind = table[marks[place(frame, f32(x) - gap * nx, f32(y) - gap * ny)] & 255]
                    ahead = table[marks[place(frame, f32(x) + gap * nx, f32(y) + gap * ny)] & 255]
                    edge = f32(255) * min(f32(1.3) * strength * np.sqrt(along), f32(1))
                    _raise(sharp, k, row, column, edge * _one_sided(behind, ahead))
                    _raise(
                        sharp, k + _DIRECTIONS // 2, row, column, edge * _one_sided(ahead, behind)
                    )
    stride = maps.shape[2]
    for k in range(_DIRECTIONS):
        source, target = sharp[k].ravel(), maps[k].ravel()[stride:]
        above, left, middle = source, source[stride - 1 :], source[stride:]
        right, below = source[stride + 1 :], source[2 * stride :]
        for i in range(len(below)):
            beside = max(above[i], left[i], right[i], below[i])
            target[i] = max(middle[i], beside - (beside >> 2))
    maps[_DIRECTIONS] = sharp[_DIRECTIONS]


@inline
def _one_sided(inside: float, outside: float) -> float:
    return (f32(0.15) + f32(0.85) * inside) * (f32(1) - f32(0.75) * outside)


@inline
def _raise(maps: np.ndarray, k: int, row: int, column: int, value: float) -> None:
    maps[k, row, at(column)] = max(maps[k, row, at(column)], np.uint8(value))


@fast
def _slide(
    aspects: Aspects,
    maps: np.ndarray,
    border: int,
    frame: tuple,
    matrices: np.ndarray,
    favour: np.ndarray,
) -> np.ndarray:
    """The best cell's x and y, and its sum, for each pose."""
    _, rows, stride = maps.shape
    flat, height, width = maps.ravel(), rows - 2 * border, stride - 2 * border
    sums, found = np.empty((height - 1) * stride + width, np.uint16), np.empty((len(matrices), 3))
    for index in range(len(matrices)):
        view, pose = nearest_aspect(aspects.nearest, matrices[index]), numbers_of(matrices[index])
        edges, surface = aspects.edges[view], aspects.surface[view]
        middle_x, middle_y = project(frame, pose[9], pose[10], pose[11])
        for i in range(len(sums)):
            sums[i] = favour[i]
        for i in range(_N_OUTLINE + min(_N_SURFACE, int(aspects.sizes[view, COUNT]))):
            if i >= _N_OUTLINE:
                j, k = i - _N_OUTLINE, _DIRECTIONS
                x, y = project(frame, *moved(pose, surface[j, 0], surface[j, 1], surface[j, 2]))
            elif edges[STRENGTH, i] > 0:
                x, y = project(frame, *moved(pose, edges[0, i], edges[1, i], edges[2, i]))
                nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
                k = int(np.arctan2(ny, nx) / (2 * np.pi) * _DIRECTIONS + _DIRECTIONS + 0.5)
                k %= _DIRECTIONS
            else:
                continue
            column = min(max(int(x - middle_x + border + 0.5), 0), 2 * border)
            row = min(max(int(y - middle_y + border + 0.5), 0), 2 * border)
            source = flat[(k * rows + row) * stride + column :]
            for j in range(len(sums)):
                sums[j] += source[j]
        best, top = 0, np.uint16(0)
        for row in range(height):
            line, most = sums[row * stride :], np.uint16(0)
            for j in range(width):
                most = max(most, line[j])
            best, top = (row, most) if most > top else (best, top)
        column = 0
        while column < width - 1 and sums[best * stride + column] != top:
            column += 1
        found[index, 0], found[index, 1], found[index, 2] = column, best, top
    return found
