"""From one rendered view to a few points: on its outline, on its inner edges, and on its surface.

Positions are in the view's pixels. Points are listed so that any first few are spread evenly.
"""

import numpy as np

from ..core.compiling import f32, fast

N_OUTLINE, N_INNER, N_SURFACE = 128, 64, 512
# Rows of an edge point, as found here.
X, Y, DEPTH, NORMAL_X, NORMAL_Y, STRENGTH, LENGTH = range(7)
# Columns of a surface point, after X, Y and DEPTH. A missing neighbour is -1.
NORMAL, ALBEDO, MARGIN, RIGHT, BELOW = 3, 6, 9, 10, 11
BORDER = 4  # empty pixels that a view must have on every side
_FAINTEST_EDGE = 0.16
_JUMP_PIXELS = 9.0  # a change of depth across two pixels that means one surface hides another


@fast
def _spread(candidates: np.ndarray, count: int, found: np.ndarray) -> int:
    """Fill `found` with the candidates (x, y, strength) that are strong and far from the others."""
    gaps, owner = np.full(count, f32(400)), np.zeros(count, np.int32)
    xs, ys, strengths = candidates[0], candidates[1], candidates[2]
    n = 0
    while n < found.shape[1]:
        best, most = -1, f32(0)
        for i in range(count):
            if gaps[i] * strengths[i] > most:
                best, most = i, gaps[i] * strengths[i]
        if best < 0:
            break
        x, y = xs[best], ys[best]
        found[X, n], found[Y, n], found[STRENGTH, n] = x, y, strengths[best]
        for i in range(count):
            gap = (xs[i] - x) ** 2 + (ys[i] - y) ** 2
            owner[i] = n if gap < gaps[i] else owner[i]
            gaps[i] = min(gaps[i], gap)
        n += 1
    for i in range(count):
        found[LENGTH, owner[i]] += gaps[i] < 400
    return n


@fast
def find_outline(depth: np.ndarray, candidates: np.ndarray, found: np.ndarray) -> None:
    """Points (7, N_OUTLINE) on the silhouette's boundary, with outward normals."""
    count = 0
    for y in range(BORDER, depth.shape[0] - BORDER):
        for x in range(BORDER, depth.shape[1] - BORDER):
            if depth[y, x] > 0:
                around = min(depth[y, x - 1], depth[y, x + 1], depth[y - 1, x], depth[y + 1, x])
                candidates[0, count], candidates[1, count], candidates[2, count] = x, y, 1
                count += around == 0
    bell = np.array([0.0219, 0.0983, 0.2287, 0.3022, 0.2287, 0.0983, 0.0219])  # variance 1.64
    for n in range(_spread(candidates, count, found)):
        x, y = int(found[X, n]), int(found[Y, n])
        cover = 0.0
        # The nudge gives a wire one pixel wide a side, where the blur's slope is zero.
        out_x = 1e-3 * ((depth[y, x + 1] == 0) - 0.5 * (depth[y, x - 1] == 0))
        out_y = 1e-3 * ((depth[y + 1, x] == 0) - 0.5 * (depth[y - 1, x] == 0))
        for dy in range(-3, 4):
            for dx in range(-3, 4):
                share = bell[dy + 3] * bell[dx + 3] * (depth[y + dy, x + dx] > 0)
                cover += share
                out_x -= share * dx / 1.64
                out_y -= share * dy / 1.64
        slope = np.sqrt(out_x * out_x + out_y * out_y) + 1e-9
        shift = min(max((cover - 0.5) / slope, 0.0), 1.0) if slope > 0.25 else 0.45
        found[NORMAL_X, n], found[NORMAL_Y, n] = out_x / slope, out_y / slope
        found[X, n], found[Y, n] = x + shift * out_x / slope, y + shift * out_y / slope
        found[DEPTH, n] = depth[y, x]


@fast
def find_inner_edges(
    depth: np.ndarray, looks: np.ndarray, pixel: float, candidates: np.ndarray, found: np.ndarray
) -> None:
    """Points (7, N_INNER) on creases, overlaps and markings. `looks` (y, x, channel) holds what
    shows as contrast, and `pixel` is a pixel's width in the unit of `depth`."""
    height, width = depth.shape
    tensor = np.zeros((height, width, 3), np.float32)  # xx, yy, xy
    for y in range(BORDER, height - BORDER):
        for x in range(BORDER, width - BORDER):
            if min(depth[y, x], depth[y, x - 2], depth[y, x + 2], depth[y - 2, x]) == 0:
                continue
            left, right = depth[y, x - 1], depth[y, x + 1]
            above, below = depth[y - 1, x], depth[y + 1, x]
            if min(left, right, above, below, depth[y + 2, x]) == 0:
                continue
            gx = f32(0.6) * np.sign(right - left) * (abs(right - left) > _JUMP_PIXELS * pixel)
            gy = f32(0.6) * np.sign(below - above) * (abs(below - above) > _JUMP_PIXELS * pixel)
            xx, yy, xy = gx * gx, gy * gy, gx * gy
            for c in range(looks.shape[2]):
                gx = looks[y, x + 1, c] - looks[y, x - 1, c]
                gy = looks[y + 1, x, c] - looks[y - 1, x, c]
                xx, yy, xy = xx + gx * gx, yy + gy * gy, xy + gx * gy
            tensor[y, x, 0], tensor[y, x, 1], tensor[y, x, 2] = xx, yy, xy
    count = 0
    for y in range(BORDER, height - BORDER):
        for x in range(BORDER, width - BORDER):
            energy = tensor[y, x, 0] + tensor[y, x, 1]
            if energy > _FAINTEST_EDGE**2:
                dx, dy = (1, 0) if tensor[y, x, 0] > tensor[y, x, 1] else (0, 1)
                before = tensor[y - dy, x - dx, 0] + tensor[y - dy, x - dx, 1]
                after = tensor[y + dy, x + dx, 0] + tensor[y + dy, x + dx, 1]
                candidates[0, count], candidates[1, count] = x, y
                candidates[2, count] = min(np.sqrt(energy) / 0.6, 1)
                count += (energy > before) & (energy >= after)
    for n in range(_spread(candidates, count, found)):
        x, y = int(found[X, n]), int(found[Y, n])
        cos2 = sin2 = total = near = middle_x = middle_y = 1e-12
        nearest = depth[y, x]
        for dy in range(-2, 3):
            for dx in range(-2, 3):
                xx, yy = tensor[y + dy, x + dx, 0], tensor[y + dy, x + dx, 1]
                cos2, sin2 = cos2 + xx - yy, sin2 + 2 * tensor[y + dy, x + dx, 2]
                total += xx + yy
                if max(abs(dx), abs(dy)) < 2:
                    near += xx + yy
                    middle_x, middle_y = middle_x + dx * (xx + yy), middle_y + dy * (xx + yy)
                    if 0 < depth[y + dy, x + dx] < min(nearest, depth[y, x] - 4 * pixel):
                        nearest = depth[y + dy, x + dx]  # an overlap moves with its nearer side
        angle = np.arctan2(sin2, cos2) / 2
        found[NORMAL_X, n], found[NORMAL_Y, n] = np.cos(angle), np.sin(angle)
        found[X, n], found[Y, n] = x + middle_x / near, y + middle_y / near
        found[DEPTH, n] = nearest
        found[STRENGTH, n] *= min(1.5 * np.sqrt(cos2 * cos2 + sin2 * sin2) / total, 1.0)


@fast
def find_surface(
    depth: np.ndarray,
    normals: np.ndarray,
    albedo: np.ndarray,
    outline: np.ndarray,
    found: np.ndarray,
) -> tuple[int, float]:
    """Points (N_SURFACE, 12) on a square grid, each the mean of its cell. Gives their number and
    the grid's step."""
    side = len(depth) - 2 * BORDER
    step = max(np.sqrt((depth > 0).sum() / (0.97 * N_SURFACE)), 1.0)
    cells = np.empty((len(depth) ** 2, 2), np.int64)
    while True:
        count, n_cells = 0, int(side / step)
        for row in range(n_cells):
            for column in range(n_cells):
                cells[count, 0], cells[count, 1] = row, column
                count += (
                    depth[BORDER + int((row + 0.5) * step), BORDER + int((column + 0.5) * step)] > 0
                )
        if count <= N_SURFACE:
            break
        step *= 1.02
    # Stepping through the rows by the golden section spreads any first few over the silhouette.
    stride = max(int(0.618 * count), 1)
    while np.gcd(stride, max(count, 1)) > 1:
        stride += 1
    numbers = np.full((n_cells + 1, n_cells + 1), -1, np.int32)
    for n in range(count):
        numbers[cells[n * stride % count, 0], cells[n * stride % count, 1]] = n
    reach = min(int(step / 2 + 0.25), BORDER)
    for n in range(count):
        row, column = cells[n * stride % count, 0], cells[n * stride % count, 1]
        x, y = BORDER + int((column + 0.5) * step), BORDER + int((row + 0.5) * step)
        covered, point = 0, found[n]
        for j in range(y - reach, y + reach + 1):
            for i in range(x - reach, x + reach + 1):
                covered += depth[j, i] > 0
                for c in range(3):
                    point[NORMAL + c] += normals[j, i, c]
                    point[ALBEDO + c] += albedo[j, i, c]
        for c in range(6):
            point[NORMAL + c] /= covered
        gap = f32(1e9)
        for i in range(outline.shape[1]):
            gap = min(gap, (outline[X, i] - f32(x)) ** 2 + (outline[Y, i] - f32(y)) ** 2)
        point[X], point[Y], point[DEPTH], point[MARGIN] = x, y, depth[y, x], np.sqrt(gap)
        point[RIGHT], point[BELOW] = numbers[row, column + 1], numbers[row + 1, column]
    return count, step
