"""A photograph as the compiled loops read it: colour labels, edges and depth, at several scales."""

from typing import Any, NamedTuple

import numpy as np

from ..core import Lens
from ..core.compiling import at, f32, fast, inline
from .palette import BINS, CHROMA_STEPS, DARK, Palette

FX, FY, CX, CY, WIDTH, HEIGHT, START = range(7)  # columns of `Evidence.levels`
HIDDEN = 255  # the label of pixels that must not be used, such as those outside the frame
_SMALLEST_SIDE = 24
_FAINT_EDGE = 0.16  # the gradient, over the root of the brightness, that counts for a half
_SURROUND = 0.75  # of the mean gradient round an edge, from which it must stand out
_CHROMA_GAIN = 0.9


class Evidence(NamedTuple):
    """Each array runs through the rows of the whole image, then those of each halved copy."""

    levels: np.ndarray  # (n_levels, 7) float32
    # uint32. From the lowest byte: the label, the edge's strength, and the cosine and sine of
    # twice its normal's angle as signed bytes. The first entry is HIDDEN, and belongs to no level.
    marks: np.ndarray
    tones: np.ndarray  # (n, 4) uint8: brightness, then two axes of chroma about 128
    depth: np.ndarray  # float32, 0 where unknown; empty without depth
    blend: np.ndarray  # the palette's

    def image(self, values: np.ndarray, level: int = 0) -> np.ndarray:
        """One level of one of the arrays, with its two axes."""
        width, height, start = self.levels[level, WIDTH:].astype(int)
        return values[start : start + width * height].reshape(height, width, *values.shape[1:])

    def labels(self, level: int = 0) -> np.ndarray:
        return (self.image(self.marks, level) & 255).astype(np.uint8)


def gather_evidence(
    srgb: np.ndarray,
    lens: Lens,
    palette: Palette,
    *,
    depth: np.ndarray | None = None,
    heights: np.ndarray | None = None,
    hidden: np.ndarray | None = None,
    n_levels: int = 5,
) -> Evidence:
    """From an image (y, x, 3) of uint8 whose lens has no distortion.

    `depth` is in the unit of the model, `heights` are the palette's classes, and `hidden` marks
    pixels to ignore. All three have the image's shape.
    """
    lenses = [lens]
    while len(lenses) < n_levels and min(lenses[-1].shape) >= 2 * _SMALLEST_SIDE:
        width, height = lenses[-1].width // 2, lenses[-1].height // 2
        lenses.append(lenses[-1].cropped(0, 0, 2 * width, 2 * height).resized(width, height))
    starts = np.cumsum([1, *(each.width * each.height for each in lenses)])
    rows = [
        (each.fx, each.fy, each.cx, each.cy, each.width, each.height, start)
        for each, start in zip(lenses, starts, strict=False)
    ]
    evidence = Evidence(
        np.array(rows, np.float32),
        np.full(starts[-1], HIDDEN, np.uint32),
        np.zeros((starts[-1], 4), np.uint8),
        np.zeros(0 if depth is None else starts[-1], np.float32),
        palette.blend,
    )
    srgb = np.require(srgb, np.uint8, ["C", "W"])
    for level, each in enumerate(lenses):
        srgb = _halved(srgb) if level else srgb
        marks = evidence.image(evidence.marks, level)
        _mark(srgb, palette.of_bin, marks, evidence.image(evidence.tones, level))
        first, step = 2**level // 2, 2**level
        thinned = np.s_[first : each.height * step : step, first : each.width * step : step]
        if depth is not None:
            evidence.image(evidence.depth, level)[:] = depth[thinned]
        if heights is not None:
            marks += heights[thinned] * np.uint32(len(palette.points))
        if hidden is not None:
            marks[hidden[thinned]] = HIDDEN
    return evidence


@fast
def _halved(srgb: np.ndarray) -> np.ndarray:
    half = np.empty((srgb.shape[0] // 2, srgb.shape[1] // 2, 3), np.uint8)
    for y in range(half.shape[0]):
        upper, lower = srgb[2 * y].ravel(), srgb[2 * y + 1].ravel()
        for x in range(half.shape[1]):
            for c in range(3):
                i, j = at(6 * x + c), at(6 * x + 3 + c)
                half[y, x, c] = (upper[i] + upper[j] + lower[i] + lower[j] + 2) >> 2
    return half


@fast
def _mark(srgb: np.ndarray, of_bin: np.ndarray, marks: np.ndarray, tones: np.ndarray) -> None:
    height, width = marks.shape
    planes = np.empty((3, height * width), np.float32)
    pixels, words, packed = srgb.ravel(), marks.ravel(), tones.ravel().view(np.uint32)
    for i in range(len(words)):
        red, green, blue = f32(pixels[3 * i]), f32(pixels[3 * i + 1]), f32(pixels[3 * i + 2])
        light, u, v = (
            (red + green + green + blue) * f32(0.25),
            red - green,
            (red + green) * f32(0.5) - blue,
        )
        planes[0, i], planes[1, i], planes[2, i] = (
            light,
            f32(_CHROMA_GAIN) * u,
            f32(_CHROMA_GAIN) * v,
        )
        scale = f32(CHROMA_STEPS) / (light + f32(DARK))
        first = np.int32(min(max(u * scale + f32(128.5), f32(0)), f32(255)))
        second = np.int32(min(max(v * scale + f32(128.5), f32(0)), f32(255)))
        packed[i] = np.int32(light + f32(0.5)) | first << 8 | second << 16
    for i in range(len(words)):
        red, green, blue = pixels[3 * i] >> 3, pixels[3 * i + 1] >> 3, pixels[3 * i + 2] >> 3
        words[i] = of_bin[at((red * BINS + green) * BINS + blue)]

    # Sobel's gradient of each plane, summed as doubled angles so that opposite signs agree.
    cos2, sin2 = np.zeros(len(words), np.float32), np.zeros(len(words), np.float32)
    inner = len(words) - 2 * width - 2
    for plane in planes:
        above, row, below = plane, plane[width:], plane[2 * width :]
        some_cos2, some_sin2 = cos2[width + 1 :], sin2[width + 1 :]
        for i in range(inner):
            falling, rising = below[i + 2] - above[i], above[i + 2] - below[i]
            gx = falling + rising + f32(2) * (row[i + 2] - row[i])
            gy = falling - rising + f32(2) * (below[i + 1] - above[i + 1])
            some_cos2[i] += gx * gx - gy * gy
            some_sin2[i] += f32(2) * gx * gy
    cos2[::width] = sin2[::width] = cos2[width - 1 :: width] = sin2[width - 1 :: width] = 0
    slopes, sums, means = planes[1], planes[2], planes[0]
    for i in range(len(words)):
        energy = np.sqrt(cos2[i] * cos2[i] + sin2[i] * sin2[i])
        slopes[i] = np.sqrt(energy / (f32(64) * (means[i] + f32(DARK))))
        cos2[i] *= f32(127) / (energy + f32(1e-3))
        sin2[i] *= f32(127) / (energy + f32(1e-3))
    _sum_of_seven(slopes, 1, sums)
    _sum_of_seven(sums, width, means)
    for i in range(len(words)):
        square, usual = slopes[i] * slopes[i], means[i] * f32(_SURROUND) / f32(49)
        strength = np.int32(f32(255) * square / (square + usual * usual + f32(_FAINT_EDGE**2)))
        turn = np.int32(cos2[i]) & 255 | (np.int32(sin2[i]) & 255) << 8
        words[i] |= np.uint32(strength << 8 | turn << 16)


@fast
def _sum_of_seven(values: np.ndarray, stride: int, sums: np.ndarray) -> None:
    sums[:] = 0
    for k in range(-3, 4):
        source, target = values[max(k * stride, 0) :], sums[max(-k * stride, 0) :]
        for i in range(min(len(source), len(target))):
            target[i] += source[i]


@inline
def level_for(levels: np.ndarray, pixels: float, most: float) -> int:
    """The first level at which a length of `pixels` in the whole image is under `most`."""
    level = 0
    while level < len(levels) - 1 and pixels >= most * (1 << level):
        level += 1
    return level


@inline
def frame_of(levels: np.ndarray, level: int) -> tuple:
    """One level's row as numbers, which a loop can keep in registers."""
    fx, fy, cx, cy = levels[level, FX], levels[level, FY], levels[level, CX], levels[level, CY]
    return fx, fy, cx, cy, levels[level, WIDTH], levels[level, HEIGHT], levels[level, START]


@inline
def project(frame: tuple, x: float, y: float, z: float) -> tuple[float, float]:
    """`Lens.project`, inside a compiled loop."""
    nearness = f32(1) / max(z, f32(0.05))
    return x * nearness * frame[FX] + frame[CX], y * nearness * frame[FY] + frame[CY]


@inline
def place(frame: tuple, x: float, y: float) -> Any:
    """Where the pixel nearest a position is in the arrays; 0 outside the frame."""
    column, row = np.floor(x + f32(0.5)), np.floor(y + f32(0.5))
    inside = (column >= 0) & (column < frame[WIDTH]) & (row >= 0) & (row < frame[HEIGHT])
    return np.uint32(np.int32(frame[START] + row * frame[WIDTH] + column if inside else f32(0)))


@inline
def edge_of(mark: int) -> tuple[float, float, float]:
    """A mark's strength from 0 to 1, and the cosine and sine of its doubled angle."""
    strength = f32(np.uint8(mark >> 8)) * f32(1 / 255)
    return (
        strength,
        f32(np.int8(mark >> 16)) * f32(1 / 127),
        f32(np.int8(mark >> 24)) * f32(1 / 127),
    )


@inline
def turned(pose: tuple, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A vector under the rotation of `numbers_of`'s twelve."""
    return (
        pose[0] * x + pose[1] * y + pose[2] * z,
        pose[3] * x + pose[4] * y + pose[5] * z,
        pose[6] * x + pose[7] * y + pose[8] * z,
    )


@inline
def moved(pose: tuple, x: float, y: float, z: float) -> tuple[float, float, float]:
    x, y, z = turned(pose, x, y, z)
    return x + pose[9], y + pose[10], z + pose[11]


@inline
def numbers_of(m: np.ndarray) -> tuple:
    """A pose matrix as twelve float32: the rotation's rows, then the translation."""
    return (
        f32(m[0, 0]), f32(m[0, 1]), f32(m[0, 2]), f32(m[1, 0]), f32(m[1, 1]), f32(m[1, 2]),
        f32(m[2, 0]), f32(m[2, 1]), f32(m[2, 2]), f32(m[0, 3]), f32(m[1, 3]), f32(m[2, 3]),
    )  # fmt: skip
