"""The statements of a Wavefront OBJ as arrays, with no Python loop over vertices or faces."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from .textures import decoded

_SPACE, _SLASH, _NEWLINE = b" /\n"
_BLANKS = bytes.maketrans(b"\t\r\0", b" \n ")
_ONLY_NUMBERS = bytes(
    code if code in b"0123456789+-" else _SPACE if code in b"f/ \n" else ord("?")
    for code in range(256)
)
_BLOCK_LINES, _BLOCK_BYTES = 2**13, 2**20


class Faces(NamedTuple):
    """Polygons whose corners follow one another. Indices count from 0."""

    lines: np.ndarray  # (n_polygons,) line numbers
    sizes: np.ndarray  # (n_polygons,) corners
    slashes: np.ndarray  # (n_polygons,)
    points: np.ndarray  # (n_corners,)
    uv: np.ndarray | None  # (n_corners,), -1 for none
    normals: np.ndarray | None  # (n_corners,) -1 for none


def _word_starts(in_word: np.ndarray) -> np.ndarray:
    """The place just before each run of True."""
    return np.flatnonzero(in_word[1:] > in_word[:-1])


def _per_line(places: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.diff(np.searchsorted(places, ends), prepend=0)


def _rows(block: bytes, widths: tuple[int, int], fill: float) -> np.ndarray:
    block = block.replace(b",", b".")
    codes = np.frombuffer(block, np.uint8)
    counts = _per_line(_word_starts(codes > _SPACE), np.flatnonzero(codes == _NEWLINE))
    if counts.min() < widths[0]:
        raise ValueError("a vertex has too few numbers, as if the file were truncated")
    wide = counts >= widths[1]
    if wide.all() or not wide.any():
        return np.loadtxt(io.BytesIO(block), usecols=range(1, widths[int(wide[0])] + 1), ndmin=2)
    rows, texts = np.full((len(counts), widths[1]), fill), block.split(b"\n")
    for own, width in zip((~wide, wide), widths, strict=True):
        rows[own, :width] = np.loadtxt(
            list(compress(texts, own)), usecols=range(1, width + 1), ndmin=2
        )
    return rows


def _faces(block: bytes) -> tuple[np.ndarray, ...]:
    """Each face's corners and slashes, and each corner's three indices as written, 0 for none."""
    text, codes = block.translate(_ONLY_NUMBERS), np.frombuffer(block, np.uint8)
    starts = _word_starts(np.frombuffer(text, np.uint8) > _SPACE)
    numbers = np.fromstring(text, np.int64, sep=" ") if len(starts) and b"?" not in text else []
    if len(numbers) != len(starts):
        raise ValueError("a face holds something that is not an index")
    ends, points = np.flatnonzero(codes == _NEWLINE), np.asarray(numbers, np.int64)
    slashes, uv = np.zeros(len(ends), int), np.broadcast_to(0, len(starts))
    normals = uv
    if b"/" in block:
        slashes = _per_line(np.flatnonzero(codes == _SLASH), ends)
        firsts = np.flatnonzero(codes.take(starts) != _SLASH)
        counts = np.diff(firsts, append=len(starts))
        # The second number of `1//2` is a normal's.
        has_uv = (counts > 1) & (codes.take(starts.take(firsts + 1, mode="clip") - 1) != _SLASH)
        uv = has_uv * points.take(firsts + 1, mode="clip")
        normals = (counts > 2) * points.take(firsts + 2, mode="clip")
        starts, points = starts.take(firsts), points.take(firsts)
    if not points.all():
        raise ValueError("a face names vertex 0, but they count from 1")
    return _per_line(starts, ends), slashes, points, uv, normals


class Statements:
    def __init__(self, data: bytes) -> None:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError("it is in UTF-16")
        data = data.removeprefix(codecs.BOM_UTF8)
        if b"\\" in data:
            data = re.sub(rb"\\\r?\n", b" ", data)
        if b"\r" in data and b"\n" in data:
            data = data.replace(b"\r", b"")
        if any(blank in data for blank in (b"\t", b"\r", b"\0")):
            data = data.translate(_BLANKS)
        self.last_line = data[data.rfind(b"\n") + 1 :]  # empty unless the file breaks off in it
        self.lines = cache(self._lines)
        self._split(data)
        if (self._heads[0] == _SPACE).any():
            self._split(re.sub(rb"\n +", b"\n", data.lstrip(b" ")))

    def _split(self, data: bytes) -> None:
        self._data = data if data.endswith(b"\n") else data + b"\n"
        codes = np.frombuffer(self._data, np.uint8)
        blocks = range(0, len(codes), _BLOCK_BYTES)
        starts = (np.flatnonzero(codes[i : i + _BLOCK_BYTES] == _NEWLINE) + (i + 1) for i in blocks)
        self._starts = np.concatenate([[0], *starts])
        self._heads = [codes.take(self._starts[:-1] + i, mode="clip") for i in range(3)]

    def _lines(self, keyword: bytes) -> np.ndarray:
        """The numbers of the lines that begin with `keyword`, as far as three bytes tell."""
        pairs = zip(self._heads, keyword + b" ", strict=False)
        return np.flatnonzero(np.logical_and.reduce([head == code for head, code in pairs]))

    def _block(self, lines: np.ndarray) -> bytes:
        breaks = np.flatnonzero(np.diff(lines) > 1)
        starts = self._starts[np.r_[lines[:1], lines[breaks + 1]]].tolist()
        ends = self._starts[np.r_[lines[breaks], lines[-1:]] + 1].tolist()
        return b"".join([self._data[start:end] for start, end in zip(starts, ends, strict=True)])

    def texts(self, keyword: bytes) -> Iterator[tuple[int, str]]:
        """Each such statement's line number, and what follows the keyword."""
        for line in self.lines(keyword):
            text = self._data[self._starts[line] : self._starts[line + 1]]
            if text.startswith(keyword):
                yield line, decoded(text[len(keyword) :].strip())

    def _blocks(self, lines: np.ndarray) -> Iterator[bytes]:
        """The lines' text without comments, in pieces that fit the processor's cache."""
        for start in range(0, len(lines), _BLOCK_LINES):
            block = self._block(lines[start : start + _BLOCK_LINES])
            yield re.sub(rb"#.*", b"", block) if b"#" in block else block

    def rows(self, keyword: bytes, widths: tuple[int, int], fill: float) -> np.ndarray:
        """Each such statement's numbers: the larger of `widths` where it has that many."""
        blocks = [_rows(block, widths, fill) for block in self._blocks(self.lines(keyword))]
        width = max((block.shape[1] for block in blocks), default=widths[0])
        padded = (
            np.pad(b, [(0, 0), (0, width - b.shape[1])], constant_values=fill) for b in blocks
        )
        return np.concatenate([np.empty((0, width)), *padded])

    def faces(self) -> Faces:
        lines = self.lines(b"f")
        sizes, slashes, points, uv, normals = zip(*map(_faces, self._blocks(lines)), strict=True)
        sizes, slashes = np.concatenate(sizes), np.concatenate(slashes)

        def from_zero(blocks: tuple[np.ndarray, ...], keyword: bytes) -> np.ndarray:
            """Negative indices count back from where their face stands."""
            indices = np.concatenate(blocks)
            if indices.min(initial=0) < 0:
                before = np.searchsorted(self.lines(keyword), lines).repeat(sizes)
                indices += (indices < 0) * (before + 1)
            indices -= 1
            return indices

        if not slashes.any():
            return Faces(lines, sizes, slashes, from_zero(points, b"v"), None, None)
        return Faces(
            lines, sizes, slashes, *map(from_zero, (points, uv, normals), (b"v", b"vt", b"vn"))
        )
