"""One card of the report: a chart, something to turn, or rows of pictures."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import srgb_from_linear
from ...core.notebook import data_uri

_PICTURE_SIDE = 160
_UNLIT = 0.012


class Tile(NamedTuple):
    images: Sequence[str]  # data URIs, shown side by side
    label: str


class Figure(NamedTuple):
    kind: str  # the card's class in the page
    title: str
    caption: str
    svg: str | None = None
    cloud: Mapping[str, Any] | None = None  # as turn.js takes it
    axes: str = ""  # of the cloud, a character each
    tiles: Sequence[Tile] = ()
    viewer: Mapping[str, Any] | None = None  # as viewer.js takes it
    legend: Mapping[Any, str] | None = None  # words by the class, or the hue, of their marks


def picture(pixels: np.ndarray, side: int = _PICTURE_SIDE) -> str:
    """A data URI of uint8 pixels, shrunk if they are many."""
    return data_uri(pixels, side, side)


def item_picture(item: Mapping[str, Any]) -> str:
    """An image of a dataset, with its unlit parts just visible against the background."""
    floor = _UNLIT * item["mask"][(..., *[None] * (item["image"].ndim - 2))]
    return picture(srgb_from_linear(np.maximum(item["image"], floor)))


def cloud(
    points: np.ndarray, hues: np.ndarray, *, loops: Sequence[np.ndarray] = (), sphere: bool = False
) -> dict[str, Any]:
    """Points (n, 3) within the unit ball, their hues in degrees, and closed curves among them."""
    return {
        "points": points.astype(float).round(3).tolist(),
        "hues": np.rint(hues).astype(int).tolist(),
        "loops": [loop.astype(float).round(3).tolist() for loop in loops],
        "sphere": sphere,
    }
