"""Round windows of a photograph, as circular harmonics on rings, in which a roll is a phase.

A window has three channels: the chance that a cell has the colours looked for, and its edges'
doubled angle along and across the ring. So all three turn as plain images do.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..alignment.evidence import HEIGHT, WIDTH, Evidence, edge_of, frame_of, level_for, place
from ..core.compiling import at, f32, fast
from ..core.workers import run_tasks

REACH = 12  # cells from a window's middle to its rim
SPAN = 10.5  # cells from a silhouette's centroid to its farthest point
FREQUENCIES = 13
CHANNELS = 3
_RINGS = 0.7 + 1.4 * np.arange(9)
_UNSEEN = 0.35  # the colour channel outside the frame
_OTHER_EDGES = 0.35  # what an edge counts for where none of the colours looked for are near
_CORE = 5  # half the side of the square that an object mostly fills
_WINDOWS_AT_ONCE = 400


class Survey(NamedTuple):
    """Squares of the image to take windows from, each for one colour table and one size."""

    table: np.ndarray  # (n,) int
    center: np.ndarray  # (n, 2) pixels
    span: np.ndarray  # (n,) pixels
    reach: np.ndarray  # (n,) pixels from the centre to the farthest window's middle
    most: np.ndarray  # (n,) windows; those that hold most of the colours are taken


class Windows(NamedTuple):
    table: np.ndarray  # (n,)
    center: np.ndarray  # (n, 2) pixels
    span: np.ndarray  # (n,) pixels
    harmonics: np.ndarray  # (n, CHANNELS, n_functions) complex64


class Basis(NamedTuple):
    """A half turn keeps the even frequencies and negates the odd ones. So the first need only the
    sums of opposite cells, and the second their differences, which halves the work."""

    cells: np.ndarray  # (2, n_cells) x and y in the disc; those of the second half are opposite
    spin: np.ndarray  # (2, n_cells) cosine and sine of twice their polar angle
    # For the even and the odd frequencies: (n_cells / 2, 2 n), real and imaginary parts in turn.
    functions: tuple[np.ndarray, np.ndarray]
    frequency: np.ndarray  # (n_functions,): the even ones, then the odd

    def transform(self, channels: np.ndarray) -> np.ndarray:
        """(..., n_cells) to (..., n_functions)."""
        first, second = np.split(channels, 2, axis=-1)
        return self.transform_folded(first + second, first - second)

    def transform_folded(self, sums: np.ndarray, differences: np.ndarray) -> np.ndarray:
        (even, odd), shape = self.functions, sums.shape[:-1]
        flat = np.empty((sums.size // len(even), 2 * len(self.frequency)), np.float32)
        np.matmul(sums.reshape(-1, len(even)), even, out=flat[:, : even.shape[1]])
        np.matmul(differences.reshape(-1, len(odd)), odd, out=flat[:, even.shape[1] :])
        return flat.view(np.complex64).reshape(*shape, len(self.frequency))


@cache
def basis() -> Basis:
    y, x = np.indices((2 * REACH + 1,) * 2).reshape(2, -1)[:, : 2 * REACH * (REACH + 1) + 1] - REACH
    x, y = (np.append(half := each[np.hypot(x, y) < REACH + 0.5], -half) for each in (x, y))
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    frequencies = *range(0, FREQUENCIES, 2), *range(1, FREQUENCIES, 2)
    frequency, ring = np.array(
        [(m, r) for m in frequencies for r in _RINGS if m <= 1.3 * r + 0.5]
    ).T
    profiles = np.exp(-(((radius[:, None] - ring) / 0.75) ** 2) / 2)
    profiles[radius == 0] *= (frequency == 0) / 2  # the middle is in both halves
    functions = (
        profiles / np.linalg.norm(profiles, axis=0) * np.exp(-1j * np.outer(angle, frequency))
    )[: len(x) // 2]
    even, odd = (
        np.ascontiguousarray(functions[:, frequency % 2 == k], np.complex64) for k in (0, 1)
    )
    return Basis(
        np.stack([x, y]),
        (np.stack([np.cos(2 * angle), np.sin(2 * angle)]) * (radius > 0)).astype(np.float32),
        (even.view(np.float32), odd.view(np.float32)),
        frequency.astype(int),
    )


def take_windows(evidence: Evidence, tables: np.ndarray, survey: Survey) -> list[Windows]:
    """The windows of a survey, in batches. `tables` are from `color_tables`."""
    disc = basis()
    batch = np.cumsum(survey.most) // _WINDOWS_AT_ONCE
    batches = np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)

    def take(rows: np.ndarray) -> Windows:
        room, count = int(survey.most[rows].sum()), 0
        channels = np.empty((2, room, CHANNELS, disc.cells.shape[1] // 2), np.float32)
        found, source = np.empty((room, 3), np.float32), np.empty(room, int)
        for row in rows:
            table, (x, y), span, reach, most = (each[row] for each in survey)
            cell = span / SPAN
            cells, left, top = _cells(evidence, tables[table], x, y, cell, reach)
            middles = _middles(cells[0], (x - left) / cell, (y - top) / cell, reach / cell)
            middles = middles[np.argsort(-middles[:, 2])[:most]]
            part = slice(count, count := count + len(middles))
            _gather(cells, middles, disc.cells, disc.spin, *channels[:, part])
            found[part], source[part] = middles * (cell, cell, 1) + (left, top, 0), row
        found, source = found[:count], source[:count]
        harmonics = disc.transform_folded(*channels[:, :count])
        return Windows(survey.table[source], found[:, :2], survey.span[source], harmonics)

    return list(run_tasks(take, batches))


@fast
def _cells(
    evidence: Evidence, table: np.ndarray, x: float, y: float, cell: float, reach: float
) -> tuple[np.ndarray, float, float]:
    """The colour chance and edges (3, y, x) of the cells round a point, and the first's place."""
    width, height = evidence.levels[0, WIDTH], evidence.levels[0, HEIGHT]
    before_x, before_y = int(min(reach, x) / cell) + REACH, int(min(reach, y) / cell) + REACH
    n_x = max(before_x + int(min(reach, width - x) / cell) + REACH + 1, 2 * REACH + 1)
    n_y = max(before_y + int(min(reach, height - y) / cell) + REACH + 1, 2 * REACH + 1)
    left, top = x - before_x * cell, y - before_y * cell
    level = level_for(evidence.levels, cell, 4.0)
    frame, zoom, marks = frame_of(evidence.levels, level), 0.5**level, evidence.marks
    taps = 2 if cell * zoom < 3 else 3
    step, share = f32(cell * zoom), f32(1 / taps**2)
    cells, places = np.zeros((3, n_y, n_x), np.float32), np.empty(n_x, np.uint32)
    for row in range(n_y):
        chances, cos2s, sin2s = cells[0, row], cells[1, row], cells[2, row]
        for tap in range(taps * taps):
            first = f32((left + 0.5 + ((tap % taps + 0.5) / taps - 0.5) * cell) * zoom - 0.5)
            line = f32((top + 0.5 + (row + (tap // taps + 0.5) / taps - 0.5) * cell) * zoom - 0.5)
            for i in range(n_x):
                places[i] = place(frame, first + f32(np.int32(i)) * step, line)
            for i in range(n_x):
                chances[i] += share * (table[marks[places[i]] & 255] if places[i] else f32(_UNSEEN))
                places[i] = marks[places[i]]
            for i in range(n_x):
                strength, cos2, sin2 = edge_of(places[i])
                cos2s[i] += share * strength * cos2
                sin2s[i] += share * strength * sin2
    for row in range(1, n_y - 1):
        above, chances, below = cells[0, row - 1], cells[0, row], cells[0, row + 1]
        cos2s, sin2s = cells[1, row], cells[2, row]
        for i in range(n_x - 2):
            near = max(chances[i], chances[i + 1], chances[i + 2], above[i + 1], below[i + 1])
            gain = f32(_OTHER_EDGES) + f32(1 - _OTHER_EDGES) * near
            cos2s[i + 1] *= gain
            sin2s[i + 1] *= gain
    return cells, left, top


@fast
def _middles(chances: np.ndarray, x: float, y: float, reach: float) -> np.ndarray:
    """Every other cell within `reach` of (x, y) as a window's middle, and how much more of
    the colours is in that middle than round it."""
    n_y, n_x = chances.shape
    sums = np.zeros((n_y + 1, n_x + 1), np.float32)
    for row in range(n_y):
        run = f32(0)
        for i in range(n_x):
            run += chances[row, i]
            sums[row + 1, i + 1] = sums[row, i + 1] + run
    found, count = np.empty((n_x * n_y, 3), np.float32), 0
    n_core, n_rest = (2 * _CORE + 1) ** 2, (2 * REACH + 1) ** 2 - (2 * _CORE + 1) ** 2
    for row in range(REACH, n_y - REACH):
        for i in range(REACH + (row + int(x + y + 0.5) + REACH) % 2, n_x - REACH, 2):
            if (i - x) ** 2 + (row - y) ** 2 <= reach**2:
                low, high = row - _CORE, row + _CORE + 1
                core = sums[high, i + _CORE + 1] - sums[high, i - _CORE]
                core -= sums[low, i + _CORE + 1] - sums[low, i - _CORE]
                low, high = row - REACH, row + REACH + 1
                whole = sums[high, i + REACH + 1] - sums[high, i - REACH]
                whole -= sums[low, i + REACH + 1] - sums[low, i - REACH]
                found[count, 0], found[count, 1] = i, row
                found[count, 2] = core / n_core - (whole - core) / n_rest
                count += 1
    return found[:count]


@fast
def _gather(
    cells: np.ndarray,
    middles: np.ndarray,
    disc: np.ndarray,
    spin: np.ndarray,
    sums: np.ndarray,
    differences: np.ndarray,
) -> None:
    chances, cos2s, sin2s = cells[0].ravel(), cells[1].ravel(), cells[2].ravel()
    width = cells.shape[2]
    for n in range(len(middles)):
        middle = int(middles[n, 1]) * width + int(middles[n, 0])
        for k in range(sums.shape[2]):
            offset, cos, sin = disc[1, k] * width + disc[0, k], spin[0, k], spin[1, k]
            i, j = at(middle + offset), at(middle - offset)
            a, b, c, d, e, f = chances[i], chances[j], cos2s[i], cos2s[j], sin2s[i], sin2s[j]
            sums[n, 0, k], differences[n, 0, k] = a + b, a - b
            sums[n, 1, k] = (c + d) * cos + (e + f) * sin
            sums[n, 2, k] = (e + f) * cos - (c + d) * sin
            differences[n, 1, k] = (c - d) * cos + (e - f) * sin
            differences[n, 2, k] = (e - f) * cos - (c - d) * sin
