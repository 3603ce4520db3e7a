"""STL, as text or binary, the latter with its two conventions for colours."""

import re
from pathlib import Path

import numpy as np

from ...core.color import DEFAULT_COLOR, linear_from_srgb
from ..model import Model
from .assembly import check_triangles

_TITLE_BYTES, _HEADER_BYTES = 80, 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])


def _colors(title: bytes, words: np.ndarray) -> np.ndarray | None:
    """The faces' colours (n, 3 corners, 3), from five bits a channel and a flag.

    Materialise Magics gives the part's colour in the title, has red in the lowest bits, and flags
    the faces that take the part's colour. VisCAM has blue there, and flags the coloured faces.
    """
    flagged, part = words >= 0x8000, np.full(3, DEFAULT_COLOR, np.float32)
    if found := re.search(rb"(?s)COLOR=(...).(?:.*MATERIAL=(...))?", title):
        # Some exporters give the part a colour and leave the faces' words at zero.
        own, shifts = ~flagged & words.any(), [0, 5, 10]
        part = linear_from_srgb(np.frombuffer(found[2] or found[1], np.uint8))
    elif flagged.any():
        own, shifts = flagged, [10, 5, 0]
    else:
        return None
    levels = linear_from_srgb(np.arange(32) / 31)
    colors = np.where(own[:, None], levels[words[:, None] >> np.array(shifts) & 31], part)
    return colors[:, None].repeat(3, axis=1)


def _binary(path: Path, header: bytes) -> tuple[np.ndarray, np.ndarray | None]:
    count = int.from_bytes(header[_TITLE_BYTES:_HEADER_BYTES], "little")
    held, spare = divmod(path.stat().st_size - _HEADER_BYTES, _FACET.itemsize)
    if held < count:
        raise EOFError
    if not count and not spare:  # a writer that streams may never go back to fill the count in
        count = held
    check_triangles(count, path)
    facets = np.fromfile(path, _FACET, count, offset=_HEADER_BYTES)
    colors = _colors(header[:_TITLE_BYTES], facets["color"])
    return facets["corners"].astype(np.float64).reshape(-1, 3), colors


def _text_corners(path: Path) -> np.ndarray:
    text = path.read_bytes().lower().replace(b",", b".").replace(b"\r", b"\n")
    whole = text.rfind(b"endsolid") > text.rfind(b"endloop")
    text = re.sub(rb"solid.*", b"", text)  # a name may hold a keyword
    check_triangles(count := text.count(b"endloop"), path)
    rows = re.findall(rb"vertex\s+(\S+[ \t]+\S+[ \t]+\S+)", text)
    if text.count(b"vertex") > 3 * count or (count and not whole):
        raise EOFError
    if len(rows) != 3 * count:
        raise ValueError("a vertex line does not hold three numbers")
    return np.loadtxt(rows, ndmin=2) if rows else np.empty((0, 3))


def read(path: Path) -> Model:
    with path.open("rb") as file:
        start = file.read(1024)
    # Binary files may begin with "solid" too, but text never holds a zero byte.
    if b"\0" in start or b"solid" not in start.lower():
        corners, colors = _binary(path, start)
    else:
        corners, colors = _text_corners(path), None
    return Model(corners, np.arange(len(corners)).reshape(-1, 3), colors)
