"""The statements of a Wavefront OBJ as arrays, with no Python loop over vertices or faces."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .textures import decoded

_SPACE, _SLASH, _NEWLINE = b" /\n"
_BLANKS = bytes.maketrans(b"\t\r\0", b" \n ")
_NO_KEYWORD = bytes.maketrans(b"f/", b"  ")


class Faces(NamedTuple):
    """Polygons whose corners follow one another. Indices count from 0."""

    lines: np.ndarray  # (n_polygons,) line numbers
    sizes: np.ndarray  # (n_polygons,) corners
    slashes: np.ndarray  # (n_polygons,)
    points: np.ndarray  # (n_corners,)
    uv: np.ndarray | None  # (n_corners,), -1 for none
    normals: np.ndarray | None  # (n_corners,) -1 for none


def _without_comments(block: bytes) -> bytes:
    return re.sub(rb"#.*", b"", block) if b"#" in block else block


def _word_starts(in_word: np.ndarray) -> np.ndarray:
    """The place just before each run of True."""
    return np.flatnonzero(in_word[1:] > in_word[:-1])


def _per_line(places: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.diff(np.searchsorted(places, ends), prepend=0)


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
        self._split(data)
        if (self._heads[0] == _SPACE).any():
            self._split(re.sub(rb"\n +", b"\n", data.lstrip(b" ")))

    def _split(self, data: bytes) -> None:
        self._data = data if data.endswith(b"\n") else data + b"\n"
        codes = np.frombuffer(self._data, np.uint8)
        self._starts = np.r_[0, np.flatnonzero(codes == _NEWLINE) + 1]
        self._heads = [codes.take(self._starts[:-1] + i, mode="clip") for i in range(3)]

    def lines(self, keyword: bytes) -> np.ndarray:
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

    def rows(self, keyword: bytes, widths: tuple[int, ...], fill: float) -> np.ndarray:
        """Each such statement's numbers: as many as the largest of `widths` that it has."""
        block = _without_comments(self._block(self.lines(keyword))).replace(b",", b".")
        if not block:
            return np.empty((0, widths[0]))
        codes = np.frombuffer(block, np.uint8)
        counts = _per_line(_word_starts(codes > _SPACE), np.flatnonzero(codes == _NEWLINE))
        if counts.min() < widths[0]:
            raise ValueError(f"a `{keyword.decode()}` line has too few numbers, as if truncated")
        kinds = np.searchsorted(widths, counts, "right") - 1
        if kinds.min() == kinds.max():
            return np.loadtxt(io.BytesIO(block), usecols=range(1, widths[kinds[0]] + 1), ndmin=2)
        rows, texts = np.full((len(counts), widths[-1]), fill), np.array(block.split(b"\n"), object)
        for kind in np.unique(kinds):
            own, columns = np.flatnonzero(kinds == kind), range(1, widths[kind] + 1)
            rows[own, : widths[kind]] = np.loadtxt(texts[own].tolist(), usecols=columns, ndmin=2)
        return rows

    def faces(self) -> Faces:
        lines = self.lines(b"f")
        block = _without_comments(self._block(lines))
        if block.translate(None, b"f0123456789/-+ \n"):
            raise ValueError("a face holds something that is not an index")
        text, codes = block.translate(_NO_KEYWORD), np.frombuffer(block, np.uint8)
        starts = _word_starts(np.frombuffer(text, np.uint8) > _SPACE)
        numbers = np.fromstring(text, np.int64, sep=" ") if len(starts) else starts
        if len(numbers) != len(starts):
            raise ValueError("a face holds something that is not an index")
        ends, uv, normals = np.flatnonzero(codes == _NEWLINE), None, None
        slashes = np.zeros(len(lines), int)
        if b"/" in block:
            slashes = _per_line(np.flatnonzero(codes == _SLASH), ends)
            firsts = np.flatnonzero(codes.take(starts) != _SLASH)
            counts = np.diff(firsts, append=len(starts))
            # The second number of `1//2` is a normal's.
            has_uv = (counts > 1) & (codes.take(starts.take(firsts + 1, mode="clip") - 1) != _SLASH)
            uv = np.where(has_uv, numbers.take(firsts + 1, mode="clip"), 0)
            normals = np.where(counts > 2, numbers.take(firsts + 2, mode="clip"), 0)
            starts, numbers = starts.take(firsts), numbers.take(firsts)
        sizes = _per_line(starts, ends)
        if not numbers.all():
            raise ValueError("a face names vertex 0, but they count from 1")

        def from_zero(indices: np.ndarray, keyword: bytes) -> np.ndarray:
            """Negative indices count back from where their face stands."""
            if indices.min(initial=0) >= 0:
                return indices - 1
            before = np.searchsorted(self.lines(keyword), lines).repeat(sizes)
            return np.where(indices < 0, indices + before, indices - 1)

        if uv is not None and normals is not None:
            uv, normals = from_zero(uv, b"vt"), from_zero(normals, b"vn")
        return Faces(lines, sizes, slashes, from_zero(numbers, b"v"), uv, normals)
