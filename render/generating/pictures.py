"""Generated images with their labels drawn on, for people to look at."""

import colorsys
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .dataset import GeneratedDataset

_GOLDEN = (5**0.5 - 1) / 2
_MOST_BOXES = 30  # more would cover the picture, so then only outlines are drawn


def class_hue_deg(object_id: int) -> float:
    return 360 * (object_id * _GOLDEN % 1)


def _color(object_id: int) -> tuple[int, ...]:
    return tuple(int(255 * c) for c in colorsys.hsv_to_rgb(class_hue_deg(object_id) / 360, 0.7, 1))


def labelled_picture(dataset: "GeneratedDataset", index: int, width: int = 480) -> np.ndarray:
    """An image (y, `width`, 3) with each visible mask's outline, its box and its class's name."""
    from PIL import Image, ImageDraw

    labels, names = dataset.labels(index), dict(dataset.classes)
    scale = width / dataset.lens.width
    size = width, max(round(scale * dataset.lens.height), 1)
    pixels = np.array(Image.fromarray(dataset.image(index)).resize(size, Image.Resampling.LANCZOS))
    numbers = Image.fromarray(dataset.instances(index).astype(np.int32))
    padded = np.pad(np.asarray(numbers.resize(size, Image.Resampling.NEAREST)), 1, "edge")
    inner, around = padded[1:-1, 1:-1], (padded[:-2, 1:-1], padded[2:, 1:-1])
    edges = (inner > 0) & (np.array([*around, padded[1:-1, :-2], padded[1:-1, 2:]]) != inner).any(0)
    colors = [_color(number) for number in labels.object_id.tolist()]
    pixels[edges] = np.reshape(colors, (-1, 3))[inner[edges] - 1]
    image = Image.fromarray(pixels)
    draw, seen = ImageDraw.Draw(image), np.flatnonzero(labels.pixels_visible)
    for i in seen if len(seen) <= _MOST_BOXES else ():
        x, y, across, down = (scale * labels.box_visible[i]).tolist()
        draw.rectangle((x, y, x + max(across - 1, 0), y + max(down - 1, 0)), outline=colors[i])
        name, corner = names[labels.object_id[i]][:16], (x + 1, max(y - 11, 0))
        draw.rectangle(draw.textbbox(corner, name), colors[i])
        draw.text(corner, name, "black")
    return np.asarray(image)


def sample_images(dataset: "GeneratedDataset", count: int) -> list[int]:
    """The indices of up to `count` images, spread evenly and so over many arrangements."""
    return np.linspace(0, len(dataset) - 1, min(count, len(dataset))).astype(int).tolist()


def labelled_sheet(dataset: "GeneratedDataset", count: int = 12, columns: int = 4) -> np.ndarray:
    """Labelled pictures from all over the dataset, in rows, as one uint8 image."""
    tiles = [labelled_picture(dataset, index) for index in sample_images(dataset, count)]
    columns = min(columns, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)])
