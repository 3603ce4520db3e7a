"""Floor textures: generated surfaces with the litter of a desk on them, or the user's pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from ...core.color import srgb_from_linear
from ...core.image_files import read_picture
from .finishes import log_uniform, random_srgb

SIDE = 1024
Color = tuple[int, ...]


def _bytes(srgb: np.ndarray) -> Color:
    return tuple((255 * srgb).clip(0, 255).astype(int).tolist())


def _muted(rng: Generator, neutral: float = 0.45) -> np.ndarray:
    """An sRGB colour for a large surface, which is seldom as vivid as a small thing."""
    color = random_srgb(rng, neutral)
    return color + rng.beta(1.6, 1.2) * (color.mean() * np.array([1.1, 1.03, 0.92]) - color)


def _paint(rng: Generator, neutral: float = 0.4) -> Color:
    return _bytes(random_srgb(rng, neutral))


def _noise(rng: Generator, side: int, cells: int, decay: float, stretch: int = 1) -> np.ndarray:
    """Fractal noise (side, side) of unit spread, from `cells` across, `stretch`ed along x."""
    field, rows, weight, power = np.zeros((1, 1), np.float32), cells, 1.0, 0.0
    while rows <= side:
        shape = rows, max(rows // stretch, 2)
        field = _resized(field, shape, Image.Resampling.BICUBIC)
        field = field + weight * (rng.random(shape, np.float32) - 0.5)
        rows, weight, power = rows * 3, weight * decay, power + weight**2 / 12
    return _resized(field / power**0.5, (side, side), Image.Resampling.BILINEAR)


def _resized(field: np.ndarray, shape: tuple[int, int], how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(field.astype(np.float32)).resize((shape[1], shape[0]), how))


def _colored(field: np.ndarray, colors: list[np.ndarray]) -> Image.Image:
    """Values from -2.5 to 2.5, through a ramp of sRGB colours."""
    image = Image.fromarray((field * 51 + 128).clip(0, 255).astype(np.uint8))
    knots = np.linspace(0, 255, len(colors))
    ramp = [np.interp(np.arange(256), knots, channel) for channel in np.transpose(colors)]
    image.putpalette(_bytes(np.ravel(ramp, "F")))
    return image.convert("RGB")


def _wood(rng: Generator, side: int) -> Image.Image:
    figure = _noise(rng, side, 6, 0.25, 3)
    field = 0.6 * np.sin(figure * rng.uniform(3, 14)) + 0.6 * _noise(rng, side, 32, 0.9, 24)
    width = int(rng.uniform(50, 200)) if rng.random() < 0.6 else side
    for top in range(0, side, width):
        plank = np.roll(field[top : top + width], shift := rng.integers(side), axis=1)
        field[top : top + width] = plank + rng.normal(0, 0.6)
        if width < side:
            field[top] = field[top : top + width, shift] = -3
    light = np.array([1, 0.76, 0.5]) ** rng.uniform(0.3, 1.6) * rng.uniform(0.4, 0.92)
    return _colored(field, [light**1.15 * rng.uniform(0.45, 0.75), light])


def _stone(rng: Generator, side: int) -> Image.Image:
    field, color = _noise(rng, side, rng.integers(3, 14), rng.uniform(0.35, 0.8)), _muted(rng)
    if rng.random() < 0.5:  # veins
        field = 4 * np.sqrt(np.abs(np.sin(field * rng.uniform(0.7, 2.5)))) - 2
    return _colored(field, [_muted(rng), color, (color + _muted(rng)) / 2])


def _plain(rng: Generator, side: int) -> Image.Image:
    """Paint, laminate, felt or brushed metal."""
    color, stretch = _muted(rng), rng.choice([1, 1, 40])
    field = _noise(rng, side, side // 81, rng.uniform(0.8, 1.8), stretch)
    return _colored(field, [color * rng.uniform(0.55, 0.95), color])


def _cloth(rng: Generator, side: int) -> Image.Image:
    """Stripes or checks."""
    period = int(log_uniform(rng, 16, 200))
    sett = rng.uniform(-1, 1, 6)[np.arange(side) % period * rng.integers(2, 7) // period]
    field = (sett[:, None] + rng.integers(2) * sett).astype(np.float32) * 1.5
    field += 0.3 * _noise(rng, side, side // 9, 1.3)
    return _colored(field, [_muted(rng, 0.3) for _ in range(3)])


def _tiles(rng: Generator, side: int) -> Image.Image:
    image, joint = _plain(rng, side), _paint(rng, 0.9)
    draw, height, style = ImageDraw.Draw(image), int(log_uniform(rng, 24, 170)), rng.integers(4)
    width, colors = height * (2 if style == 1 else 1), [_bytes(_muted(rng)) for _ in range(3)]
    for row, top in enumerate(range(0, side, height)):
        for column, left in enumerate(range(-(row % 2) * (width - height), side, width)):
            chequer = colors[0] if (row + column) % 2 else None
            fill = (None, None, chequer, colors[rng.integers(3)])[style]
            draw.rectangle((left, top, left + width, top + height), fill, joint, 1 + height // 70)
    return image


def _corners(rng: Generator, at: np.ndarray, radius: float, count: int) -> list[float]:
    """Of a regular polygon, squashed and turned."""
    points = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
    points = points.real + 1j * points.imag * rng.uniform(0.25, 1)
    return (complex(*at) + radius * points * np.exp(7j * rng.random())).view(float).tolist()


def _leaves(rng: Generator, side: int) -> Image.Image:
    """Overlapping patches of all sizes, which have the statistics of photographs; or terrazzo."""
    image, count = _stone(rng, side), int(600 * (side / SIDE) ** 2) + 20
    draw, least = ImageDraw.Draw(image), log_uniform(rng, 4, 22)
    colors = [_bytes(_muted(rng, 0.3)) for _ in range(rng.integers(4, 40))]
    for radius in np.minimum(least / np.sqrt(1 - rng.random(count)), 160):
        corners = _corners(rng, rng.uniform(0, side, 2), radius, (3, 4, 4, 6, 20)[rng.integers(5)])
        draw.polygon(corners, colors[rng.integers(len(colors))])
    return image


_SURFACES: dict[Callable[[Generator, int], Image.Image], float] = {
    _wood: 0.24,
    _stone: 0.14,
    _plain: 0.24,
    _cloth: 0.1,
    _tiles: 0.12,
    _leaves: 0.16,
}


def _surface(rng: Generator, side: int) -> Image.Image:
    return list(_SURFACES)[rng.choice(len(_SURFACES), p=list(_SURFACES.values()))](rng, side)


def _sheet(rng: Generator) -> Image.Image:
    """Something flat: a page of text, a board of markers or keys, a cover or a mat."""
    width, height = int(log_uniform(rng, 50, 300)), int(log_uniform(rng, 70, 300))
    if (style := rng.random()) < 0.35:
        return _surface(rng, 243).resize((width, height), Image.Resampling.BILINEAR)
    paper, ink = _bytes(rng.uniform(0.75, 0.92) + rng.normal(0, 0.015, 3)), (30, 30, 34)
    if rng.random() < 0.4:
        paper, ink = _paint(rng), _paint(rng, 0.6)
    if style < 0.7:  # words, in lines
        cell, marks = int(rng.integers(2, 5)), rng.random((height // 2, width // 2)) < 0.7
        marks[np.arange(len(marks)) % 3 > 0] = marks[rng.random(len(marks)) < 0.2] = False
    else:
        cell, marks = int(rng.integers(3, 8)), rng.random((height // 2, width // 2)) < 0.5
        rows, columns = np.indices(marks.shape) % 9
        marks |= (rows % 6 == 0) | (columns % 6 == 0) | (style > 0.9)
        marks &= (rows < 7) & (columns < 7)
    sheet, margin = Image.new("RGB", (width, height), paper), int(rng.integers(4, 14))
    mask = marks.repeat(cell, 0).repeat(cell, 1)[: height - 2 * margin, : width - 2 * margin]
    sheet.paste(ink, (margin, margin), Image.fromarray(mask))
    return sheet


def _litter(image: Image.Image, rng: Generator) -> None:
    """Add one thing, drawn flat, with a little shadow."""
    at, style, draw = rng.normal(SIDE / 2, SIDE / 4, 2), rng.random(), ImageDraw.Draw(image, "RGBA")
    shadow = (0, 0, 0, 70)
    if style < 0.4:
        sheet = _sheet(rng).convert("RGBA")
        sheet = sheet.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        left, top = (at - np.array(sheet.size) / 2).astype(int).tolist()
        image.paste(
            (0, 0, 0),
            (left + 2, top + 2),
            sheet.getchannel("A").point([a // 3 for a in range(256)]),
        )
        image.paste(sheet, (left, top), sheet)
    elif style < 0.6:  # a cable, a pen or a scribble
        count, width = int(log_uniform(rng, 8, 120)), int(log_uniform(rng, 2, 10))
        bends = np.convolve(rng.normal(0, 0.08, count + 7), np.ones(8) / 3, "valid")
        path = complex(*at) + np.cumsum(6 * np.exp(1j * (7 * rng.random() + np.cumsum(bends))))
        draw.line((path + 2 + 2j).view(float).tolist(), shadow, width)
        draw.line(path.view(float).tolist(), _paint(rng, 0.6), width)
    else:  # a lid, a coin or a label
        radius, count = log_uniform(rng, 8, 55), (4, 4, 5, 24, 24)[rng.integers(5)]
        corners = np.reshape(_corners(rng, np.zeros(2), radius, count), (-1, 2))
        draw.polygon((at + corners + 2).ravel().tolist(), shadow)
        for scale in (1, 0.8, 0.4)[: rng.integers(1, 4)]:
            draw.polygon((at + scale * corners).ravel().tolist(), _paint(rng))


def random_floor(rng: Generator, n_litter: int) -> np.ndarray:
    """A picture (SIDE, SIDE, 3) in 8-bit sRGB."""
    image = _surface(rng, SIDE)
    for _ in range(n_litter):
        _litter(image, rng)
    wear = 236 + rng.uniform(2, 14) * _noise(rng, SIDE // 2, 6, 0.6)
    wear = Image.fromarray(wear.clip(0, 255).astype(np.uint8)).resize(
        (SIDE, SIDE), Image.Resampling.BILINEAR
    )
    return np.asarray(ImageChops.multiply(image, wear.convert("RGB")))


def read_floor(path: Path, side: int = 2 * SIDE) -> np.ndarray:
    """A picture file as 8-bit sRGB (y, x, 3), at most `side` across. Clear parts are grey."""
    pixels, alpha, *_ = read_picture(path, least_side=side // 2)
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels))
    image = image.convert("RGB")
    if alpha is not None:
        image.paste((128, 128, 128), mask=Image.fromarray((255 * (1 - alpha)).astype(np.uint8)))
    image.thumbnail((side, side))
    return np.asarray(image)
