"""A summary with pictures, as a notebook shows an object."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from itertools import zip_longest
from typing import Any

import numpy as np

from .png import encode_png

_SHOWN_HEIGHT = 96


def summary_html(
    title: str,
    facts: Mapping[str, Any],
    pictures: Sequence[np.ndarray] | np.ndarray = (),
    captions: Sequence[str] = (),
) -> str:
    """For `_repr_html_`, with uint8 sRGB pictures. A fact that is None is left out."""
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(name)}</th>'
        f'<td style="text-align:left">{escape(str(value))}</td></tr>'
        for name, value in facts.items()
        if value is not None
    )
    figures = "".join(_figure(*each) for each in zip_longest(pictures, captions[: len(pictures)]))
    return (
        f"<div><strong>{escape(title)}</strong><table>{rows}</table>"
        f'<div style="display:flex;flex-wrap:wrap;gap:4px">{figures}</div></div>'
    )


def data_uri(pixels: np.ndarray, width: int, height: int) -> str:
    """A picture of uint8 pixels for a web page, shrunk if it is larger than that."""
    from PIL import Image

    image = Image.fromarray(pixels)
    image.thumbnail((width, height))
    return "data:image/png;base64," + base64.b64encode(encode_png(np.asarray(image))).decode()


def _figure(picture: np.ndarray, caption: str | None) -> str:
    source, text = data_uri(picture, 8 * _SHOWN_HEIGHT, 2 * _SHOWN_HEIGHT), escape(caption or "")
    return (
        f'<figure style="margin:0"><img src="{source}" alt="{text}" '
        f'style="height:{_SHOWN_HEIGHT}px"><figcaption>{text}</figcaption></figure>'
    )
