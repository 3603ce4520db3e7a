"""One array of a Zarr 3 store, read and written a chunk file at a time.

A chunk is a Blosc frame and then its CRC-32C. The frame is made of blocks that are compressed
apart, so one view is read without the rest of its chunk, which Zarr's own reader cannot do.
"""

import json
import math
import operator
import os
import struct
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc  # pyright: ignore[reportAttributeAccessIssue]

from ...core import EigenposeError
from ...core.replacing import open_draft
from .contents import chunk_slices

CURE = "Run the command that made it again: it redoes only what is missing."
COMPRESSION: dict[str, Any] = {"cname": "lz4", "clevel": 5, "blocksize": 2**15}
# Two version bytes, flags, item size, then the sizes of the data, of a block and of the frame.
_HEADER = struct.Struct("<4B3i")
_UNCOMPRESSED = 0x2

blosc.use_threads = False  # as Zarr sets it: threads would store the blocks in any order


class _Blocks(NamedTuple):
    """Where the blocks of a chunk lie in its file, learnt when its checksum was verified."""

    header: tuple[int, ...]
    edges: np.ndarray  # block i is bytes edges[i] to edges[i + 1]
    checksums: np.ndarray


def write_file(path: Path, data: bytes) -> None:
    """Make a file appear whole. It is not flushed: its checksum tells if a power cut harmed it."""
    with open_draft(path) as draft:
        draft.write_bytes(data)
        draft.replace(path)


class StoredArray:
    """Indexed like a NumPy array. Every byte that it returns has passed a checksum."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name, self._folder = root, name, root / name
        try:
            metadata = json.loads((self._folder / "zarr.json").read_bytes())
            self.shape: tuple[int, ...] = tuple(map(operator.index, metadata["shape"]))
            self.chunks: tuple[int, ...] = tuple(
                map(operator.index, metadata["chunk_grid"]["configuration"]["chunk_shape"])
            )
            self.dtype = np.dtype({"string": "O"}.get(metadata["data_type"], metadata["data_type"]))
            self.attrs: dict[str, Any] = metadata["attributes"]
            self._shuffle = metadata["codecs"][1]["configuration"]["shuffle"] == "shuffle"
            ours = [codec["name"] for codec in metadata["codecs"]][1:] == ["blosc", "crc32c"]
            ours = ours and metadata["chunk_key_encoding"]["configuration"]["separator"] == "."
            ours = ours and self.chunks[0] > 0 and self.chunks[1:] == self.shape[1:]
        except (OSError, ValueError, KeyError, TypeError, IndexError):
            ours = False
        if not ours:
            raise EigenposeError(f"{root}: {name}/zarr.json is lost or damaged. {CURE}")
        self.ndim, self._row_values = len(self.shape), math.prod(self.shape[1:])
        self._blocks: dict[int, _Blocks] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    @property
    def runs(self) -> list[slice]:
        """The rows of each chunk."""
        return chunk_slices(len(self), self.chunks[0])

    def file_name(self, index: int) -> str:
        return f"c.{index}{'.0' * (self.ndim - 1)}"

    def missing(self) -> list[int]:
        """The chunks that have no file."""
        present = set(os.listdir(self._folder))  # noqa: PTH208
        return [i for i in range(len(self.runs)) if self.file_name(i) not in present]

    def is_intact(self, index: int) -> bool:
        return self._frame(index) is not None

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if not isinstance(first, int | np.integer | slice):
            return self[:][key]
        rows = range(len(self))[first]
        if isinstance(rows, range):
            low = min(rows[0], rows[-1]) if rows else 0
            count = abs(rows[-1] - rows[0]) + 1 if rows else 0
            return self._rows(low, count)[:: rows.step][:, *rest]
        if not (rest and isinstance(rest[0], int | np.integer)):
            return self._rows(rows, 1)[0, *rest]
        # One light of a view, say, which need not cost the reading of the others.
        size, (index, row) = math.prod(self.shape[2:]), divmod(rows, self.chunks[0])
        start = row * self._row_values + range(self.shape[1])[rest[0]] * size
        return self._values(index, start, start + size).reshape(self.shape[2:])[*rest[1:],]

    def _rows(self, start: int, count: int) -> np.ndarray:
        per_chunk, stop, size = self.chunks[0], start + count, self._row_values
        if start // per_chunk == (stop - 1) // per_chunk and count:
            index, row = divmod(start, per_chunk)
            values = self._values(index, row * size, (row + count) * size)
            return values.reshape(count, *self.shape[1:])
        rows = np.empty((count, *self.shape[1:]), self.dtype)
        for first in range(start - start % per_chunk, stop if count else 0, per_chunk):
            low, high = max(first, start), min(first + per_chunk, stop)
            rows[low - start : high - start] = self._rows(low, high - low)
        return rows

    def _values(self, index: int, start: int, stop: int) -> np.ndarray:
        """A run of the values of one chunk, in C order."""
        size, n_values = self.dtype.itemsize, math.prod(self.chunks)
        in_part = 2 * (stop - start) <= n_values and not self.dtype.hasobject
        if in_part and (part := self._from_blocks(index, start * size, stop * size)) is not None:
            return part.view(self.dtype)
        if (frame := self._frame(index)) is None:
            raise EigenposeError(
                f"{self.root}: chunk {self.name}/{self.file_name(index)} is lost or damaged. {CURE}"
            )
        if self.dtype.hasobject:
            return VLenUTF8().decode(blosc.decompress(frame))[start:stop]
        if in_part and self._learn_blocks(index, frame):
            part = self._from_blocks(index, start * size, stop * size)
            if part is not None:
                return part.view(self.dtype)
        blosc.decompress(frame, values := np.empty(n_values, self.dtype))
        return values[start:stop]

    def _frame(self, index: int) -> bytes | None:
        """A chunk's Blosc frame, or None if its file is absent or fails its checksum."""
        try:
            data = (self._folder / self.file_name(index)).read_bytes()
        except FileNotFoundError:
            return None
        frame = data[:-4]
        if len(frame) < _HEADER.size or data[-4:] != _checksum(frame):
            return None
        expected = math.prod(self.chunks) * self.dtype.itemsize
        return frame if self.dtype.hasobject or _HEADER.unpack_from(frame)[4] == expected else None

    def _learn_blocks(self, index: int, frame: bytes) -> bool:
        header = _, _, flags, _, n_bytes, block_bytes, _ = _HEADER.unpack_from(frame)
        if flags & _UNCOMPRESSED or n_bytes <= block_bytes:
            return False
        starts = np.frombuffer(frame, "<i4", -(-n_bytes // block_bytes), _HEADER.size)
        edges = np.append(starts, len(frame)).astype("<i4")
        if (np.diff(edges) <= 0).any():
            return False
        spans = zip(starts.tolist(), edges[1:].tolist(), strict=True)
        checksums = np.array([google_crc32c.value(frame[a:b]) for a, b in spans], np.uint32)
        self._blocks[index] = _Blocks(header, edges, checksums)
        return True

    def _from_blocks(self, index: int, start: int, stop: int) -> np.ndarray | None:
        """Bytes of a chunk's data, from a frame made of only the blocks that hold them.

        None if the blocks are not known, or the file is no longer as it was.
        """
        if (known := self._blocks.get(index)) is None:
            return None
        *kind, n_bytes, block_bytes, _ = known.header
        # Blosc refuses a frame that is shorter than a block, as the last block alone may be.
        first, end = min(start, n_bytes - block_bytes) // block_bytes, -(-stop // block_bytes)
        edges = known.edges[first : end + 1].tolist()
        try:
            with open(f"{self._folder}/{self.file_name(index)}", "rb", 0) as file:  # noqa: PTH123
                file.seek(edges[0])
                blocks = [file.read(b - a) for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
        except FileNotFoundError:
            return None
        if list(map(google_crc32c.value, blocks)) != known.checksums[first:end].tolist():
            return None
        shift, skipped = _HEADER.size + 4 * len(blocks) - edges[0], first * block_bytes
        data = np.empty(min(end * block_bytes, n_bytes) - skipped, np.uint8)
        header = _HEADER.pack(*kind, len(data), block_bytes, edges[-1] + shift)
        starts = struct.pack(f"<{len(blocks)}i", *(edge + shift for edge in edges[:-1]))
        blosc.decompress(b"".join([header, starts, *blocks]), data)
        return data[start - skipped : stop - skipped]

    def write(self, start: int, values: np.ndarray) -> None:
        """Store the whole chunks whose rows begin at `start`."""
        per_chunk, stop = self.chunks[0], start + len(values)
        whole = start % per_chunk == 0 and (stop % per_chunk == 0 or stop == len(self))
        if not whole or values.shape[1:] != self.shape[1:]:
            raise ValueError(f"{values.shape} at row {start} is not whole chunks of {self.name}")
        for first in range(0, len(values), per_chunk):
            chunk = np.ascontiguousarray(values[first : first + per_chunk], self.dtype)
            if len(chunk) < per_chunk:
                padding = (per_chunk - len(chunk), *self.shape[1:])
                chunk = np.concatenate(
                    [chunk, np.full(padding, fill_value(self.dtype), self.dtype)]
                )
            frame = blosc.compress(
                VLenUTF8().encode(chunk) if self.dtype.hasobject else chunk,
                COMPRESSION["cname"].encode(),
                COMPRESSION["clevel"],
                blosc.SHUFFLE if self._shuffle else blosc.NOSHUFFLE,
                COMPRESSION["blocksize"],
            )
            name = self.file_name((start + first) // per_chunk)
            write_file(self._folder / name, frame + _checksum(frame))


def fill_value(dtype: np.dtype) -> Any:
    """What other programs read where a chunk is missing. NaN cannot pass for black."""
    return {"f": np.nan, "O": ""}.get(dtype.kind, 0)


def _checksum(frame: bytes) -> bytes:
    return google_crc32c.value(frame).to_bytes(4, "little")
