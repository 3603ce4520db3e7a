"""What lies about on a generated floor. It is all drawn flat, and has no label and no depth."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from .finishes import Palette, log_uniform
from .patterns import SIDE, Color, as_bytes, polygon_corners, printed_picture, random_surface
from .sprites import N_PAINTS, Sprite

# The kinds of litter, from the lowest to the uppermost, and how common each is.
_SHARES = {"mat": 0.03, "sheet": 0.17, "lid": 0.08, "cable": 0.12, "thing": 0.6}


def _page(rng: Generator, width: int, height: int, palette: Palette) -> Image.Image:
    """Lines of words, or a board of markers or keys."""
    paper, ink = as_bytes(rng.uniform(0.75, 0.92) + rng.normal(0, 0.015, 3)), (20, 20, 23)
    if rng.random() < 0.5:
        paper, ink = as_bytes(palette.srgb(rng)), as_bytes(palette.srgb(rng, 0.6))
    if (style := rng.random()) < 0.54:
        cell, marks = int(rng.integers(2, 5)), rng.random((height // 2, width // 2)) < 0.7
        marks[np.arange(len(marks)) % 3 > 0] = marks[rng.random(len(marks)) < 0.2] = False
    else:
        cell, marks = int(rng.integers(3, 8)), rng.random((height // 2, width // 2)) < 0.5
        rows, columns = np.indices(marks.shape) % 9
        marks |= (rows % 6 == 0) | (columns % 6 == 0) | (style > 0.85)
        marks &= (rows < 7) & (columns < 7)
    sheet, margin = Image.new("RGB", (width, height), paper), int(rng.integers(4, 14))
    marks = marks[: height // cell + 1, : width // cell + 1]
    mask = marks.repeat(cell, 0).repeat(cell, 1)[: height - 2 * margin, : width - 2 * margin]
    sheet.paste(ink, (margin, margin), Image.fromarray(mask))
    return sheet


def _sheet(rng: Generator, palette: Palette) -> Image.Image:
    """A page, a printed cover, or a piece of another surface."""
    size = int(log_uniform(rng, 50, 260)), int(log_uniform(rng, 70, 260))
    if (style := rng.random()) < 0.5:
        return _page(rng, *size, palette)
    if style < 0.6:
        sheet = random_surface(rng, 243)
    else:
        sheet = printed_picture(rng, 128, [palette.srgb(rng) for _ in range(rng.integers(2, 7))])
    return sheet.resize(size, Image.Resampling.BILINEAR)


def _paste(image: Image.Image, picture: Image.Image, at: np.ndarray) -> None:
    left, top = (at - np.array(picture.size) / 2).astype(int).tolist()
    image.paste(picture, (left, top), picture)


def _thing(sprite: Sprite, palette: Palette, light_rad: float, rng: Generator) -> Image.Image:
    """Turned so that its light comes from about where the others' does."""
    angle = light_rad + rng.uniform(-1, 1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    radii = log_uniform(rng, 28, 140) * rng.uniform(0.75, 1.25, 2) * (1, rng.choice([-1, 1]))
    colors = np.array([palette.srgb(rng) for _ in range(N_PAINTS)])
    return sprite.painted(turn * radii, colors, gloss=rng.random(), shadow=rng.uniform(0.4, 0.9))


def _cable(draw: ImageDraw.ImageDraw, at: np.ndarray, color: Color, rng: Generator) -> None:
    """Or a pen, or a scribble."""
    count, width = int(log_uniform(rng, 8, 120)), int(log_uniform(rng, 2, 10))
    bends = np.convolve(rng.normal(0, 0.08, count + 7), np.ones(8) / 3, "valid")
    path = complex(*at) + np.cumsum(6 * np.exp(1j * (7 * rng.random() + np.cumsum(bends))))
    draw.line((path + 2 + 2j).view(float).tolist(), (0, 0, 0, 70), width)
    draw.line(path.view(float).tolist(), color, width)


def _lid(draw: ImageDraw.ImageDraw, at: np.ndarray, palette: Palette, rng: Generator) -> None:
    """Or a coin, or a label."""
    radius, count = log_uniform(rng, 8, 55), (4, 4, 5, 24, 24)[rng.integers(5)]
    corners = np.reshape(polygon_corners(rng, np.zeros(2), radius, count), (-1, 2))
    draw.polygon((at + corners + 2).ravel().tolist(), (0, 0, 0, 70))
    for scale in (1, 0.8, 0.4)[: rng.integers(1, 4)]:
        draw.polygon((at + scale * corners).ravel().tolist(), as_bytes(palette.srgb(rng)))


def scatter_litter(
    image: Image.Image, count: int, palette: Palette, sprites: Sequence[Sprite], rng: Generator
) -> None:
    """Draw on a floor's picture, most thickly about its middle."""
    shares = np.array(
        [share * (kind != "thing" or len(sprites) > 0) for kind, share in _SHARES.items()]
    )
    kinds = np.repeat(list(_SHARES), rng.multinomial(count, shares / shares.sum()))
    draw, light_rad = ImageDraw.Draw(image, "RGBA"), rng.uniform(0, 2 * np.pi)
    for kind, at in zip(kinds, rng.normal(SIDE / 2, SIDE / 3.2, (count, 2)), strict=True):
        if kind == "mat":  # or a device, or the drop past a table's edge
            color = as_bytes(palette.srgb(rng, 0.6) * log_uniform(rng, 0.1, 1))
            draw.polygon(polygon_corners(rng, at, rng.uniform(120, 400), 4), color)
        elif kind == "sheet":
            sheet = _sheet(rng, palette).convert("RGBA")
            _paste(image, sheet.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, True), at)
        elif kind == "lid":
            _lid(draw, at, palette, rng)
        elif kind == "cable":
            _cable(draw, at, as_bytes(palette.srgb(rng, 0.6)), rng)
        else:
            _paste(image, _thing(sprites[rng.integers(len(sprites))], palette, light_rad, rng), at)
