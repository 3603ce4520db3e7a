"""Generated pictures of surfaces: wood, stone, paint, cloth, tiles and print."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from .finishes import log_uniform, random_srgb

SIDE = 1024
Color = tuple[int, ...]


def as_bytes(srgb: np.ndarray) -> Color:
    return tuple((255 * srgb).clip(0, 255).astype(int).tolist())


def _muted(rng: Generator, neutral: float = 0.45) -> np.ndarray:
    """An sRGB colour for a large surface, which is seldom as vivid as a small thing."""
    color = random_srgb(rng, neutral) * min(rng.uniform(0.2, 1.6), 1)
    return color + rng.beta(1.2, 1.6) * (color.mean() * np.array([1.1, 1.03, 0.92]) - color)


def fractal_noise(
    rng: Generator, side: int, cells: int, decay: float, stretch: int = 1
) -> np.ndarray:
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
    image.putpalette(as_bytes(np.ravel(ramp, "F")))
    return image.convert("RGB")


def _wood(rng: Generator, side: int) -> Image.Image:
    figure = fractal_noise(rng, side, 6, 0.25, 3)
    field = 0.6 * np.sin(figure * rng.uniform(3, 14)) + 0.6 * fractal_noise(rng, side, 32, 0.9, 24)
    width = int(rng.uniform(50, 200)) if rng.random() < 0.6 else side
    for top in range(0, side, width):
        plank = np.roll(field[top : top + width], shift := rng.integers(side), axis=1)
        field[top : top + width] = plank + rng.normal(0, 0.6)
        if width < side:
            field[top] = field[top : top + width, shift] = -3
    light = np.array([1, 0.76, 0.5]) ** rng.uniform(0.3, 1.6) * rng.uniform(0.4, 0.92)
    return _colored(field, [light**1.15 * rng.uniform(0.45, 0.75), light])


def _stone(rng: Generator, side: int) -> Image.Image:
    field, color = (
        fractal_noise(rng, side, rng.integers(3, 14), rng.uniform(0.35, 0.8)),
        _muted(rng),
    )
    if rng.random() < 0.5:  # veins
        field = 4 * np.sqrt(np.abs(np.sin(field * rng.uniform(0.7, 2.5)))) - 2
    return _colored(field, [_muted(rng), color, (color + _muted(rng)) / 2])


def _plain(rng: Generator, side: int) -> Image.Image:
    """Paint, laminate, felt or brushed metal."""
    color, stretch = _muted(rng), rng.choice([1, 1, 40])
    field = fractal_noise(rng, side, side // 81, rng.uniform(0.8, 1.8), stretch)
    return _colored(field, [color * rng.uniform(0.55, 0.95), color])


def _cloth(rng: Generator, side: int) -> Image.Image:
    """Stripes or checks."""
    period = int(log_uniform(rng, 16, 200))
    sett = rng.uniform(-1, 1, 6)[np.arange(side) % period * rng.integers(2, 7) // period]
    field = (sett[:, None] + rng.integers(2) * sett).astype(np.float32) * 1.5
    field += 0.3 * fractal_noise(rng, side, side // 9, 1.3)
    return _colored(field, [_muted(rng, 0.3) for _ in range(3)])


def _tiles(rng: Generator, side: int) -> Image.Image:
    image, joint = _plain(rng, side), as_bytes(random_srgb(rng, 0.9))
    draw, height, style = ImageDraw.Draw(image), int(log_uniform(rng, 24, 170)), rng.integers(4)
    width, colors = height * (2 if style == 1 else 1), [as_bytes(_muted(rng)) for _ in range(3)]
    for row, top in enumerate(range(0, side, height)):
        for column, left in enumerate(range(-(row % 2) * (width - height), side, width)):
            chequer = colors[0] if (row + column) % 2 else None
            fill = (None, None, chequer, colors[rng.integers(3)])[style]
            draw.rectangle((left, top, left + width, top + height), fill, joint, 1 + height // 70)
    return image


def polygon_corners(rng: Generator, at: np.ndarray, radius: float, count: int) -> list[float]:
    """Of a regular polygon, squashed and turned."""
    points = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
    points = points.real + 1j * points.imag * rng.uniform(0.25, 1)
    return (complex(*at) + radius * points * np.exp(7j * rng.random())).view(float).tolist()


def _leaves(rng: Generator, side: int) -> Image.Image:
    """Overlapping patches of all sizes, which have the statistics of photographs; or terrazzo."""
    image, count = _stone(rng, side), int(600 * (side / SIDE) ** 2) + 20
    draw, least = ImageDraw.Draw(image), log_uniform(rng, 4, 22)
    colors = [as_bytes(_muted(rng, 0.3)) for _ in range(rng.integers(4, 40))]
    for radius in np.minimum(least / np.sqrt(1 - rng.random(count)), 160):
        corners = polygon_corners(
            rng, rng.uniform(0, side, 2), radius, (3, 4, 4, 6, 20)[rng.integers(5)]
        )
        draw.polygon(corners, colors[rng.integers(len(colors))])
    return image


def printed_picture(rng: Generator, side: int, colors: list[np.ndarray]) -> Image.Image:
    """Regions of sRGB `colors` with light and shade on all scales, as in a photograph."""
    regions = fractal_noise(rng, side, rng.integers(3, 9), rng.uniform(0.3, 0.7))
    shade = fractal_noise(rng, side, rng.integers(4, 28), rng.uniform(0.5, 1), rng.choice([1, 4]))
    steps = [color for color in colors for _ in range(4)]  # so that the regions have edges
    grey = _colored(shade, [np.full(3, level) for level in (0.05, rng.uniform(0.3, 0.5), 0.9)])
    return ImageChops.hard_light(_colored(regions, steps), grey)


_SURFACES: dict[Callable[[Generator, int], Image.Image], float] = {
    _wood: 0.24,
    _stone: 0.14,
    _plain: 0.24,
    _cloth: 0.1,
    _tiles: 0.12,
    _leaves: 0.16,
}


def random_surface(rng: Generator, side: int) -> Image.Image:
    return list(_SURFACES)[rng.choice(len(_SURFACES), p=list(_SURFACES.values()))](rng, side)
