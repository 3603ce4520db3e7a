"""A dataset's Zarr store, finished or not.

The chunk files are the only record of progress. Each appears by an atomic rename and carries a
checksum, so one that is present and reads back is right, however a run ended.
"""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.workers import run_tasks
from .layout import AXES, FORMAT, FORMAT_VERSION, VIEW_ARRAYS, chunk_slices

_CURE = "Run the command that made it again: it redoes only what is missing."


def read_attributes(path: Path) -> dict[str, Any] | None:
    """The attributes of the dataset at `path`, or None if that is not one of ours."""
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        return attributes if attributes["format"] == FORMAT else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def create_array(
    root: Path, name: str, shape: tuple[int, ...], dtype: Any, rows_per_chunk: int
) -> Any:
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    return zarr.create_array(
        root / name,
        shape=shape,
        dtype=dtype,
        chunks=(rows_per_chunk, *shape[1:]),
        # Other programs read a missing chunk as the fill value: NaN cannot pass for black.
        fill_value=np.nan if np.dtype(dtype).kind == "f" else 0,
        compressors=[BloscCodec(cname="lz4", clevel=5, shuffle="noshuffle"), Crc32cCodec()],
        dimension_names=AXES[name][: len(shape)],
        chunk_key_encoding={"name": "default", "separator": "."},
        overwrite=True,
        config={"write_empty_chunks": True},
    )


class Store:
    """Checked access to the chunks of a dataset on disk."""

    def __init__(self, path: Path) -> None:
        attributes = read_attributes(path)
        if attributes is None:
            cause = "is not an eigenpose dataset" if path.exists() else "does not exist"
            raise EigenposeError(f"{path} {cause}; `eigenpose render` or `import` makes one.")
        if attributes["format_version"] > FORMAT_VERSION:
            raise EigenposeError(
                f"{path} is in dataset format {attributes['format_version']}, and this eigenpose "
                f"reads up to format {FORMAT_VERSION}; upgrade eigenpose."
            )
        self.path = path.resolve()
        self.attrs = attributes

    def open_array(self, name: str) -> Any:
        import zarr

        try:
            with zarr.config.set({"array.write_empty_chunks": True}):  # skips a slow comparison
                return zarr.open_array(self.path / name, mode="r+", zarr_format=3)
        except (FileNotFoundError, ValueError):
            raise EigenposeError(
                f"{self.path}: {name}/zarr.json is lost or damaged. {_CURE}"
            ) from None

    @cached_property
    def arrays(self) -> dict[str, Any]:
        return {name: self.open_array(name) for name in self.attrs["arrays"]}

    @property
    def views_per_chunk(self) -> int:
        return self.arrays["images"].chunks[0]

    def chunks(self, name: str = "images") -> list[slice]:
        return chunk_slices(self.arrays[name].shape[0], self.arrays[name].chunks[0])

    def chunk_name(self, name: str, index: int) -> str:
        return f"{name}/c.{index}{'.0' * (self.arrays[name].ndim - 1)}"

    def missing(self, name: str) -> list[int]:
        """The chunks of one array that have no file."""
        present = {f"{name}/{file}" for file in os.listdir(self.path / name)}  # noqa: PTH208
        return [i for i in range(len(self.chunks(name))) if self.chunk_name(name, i) not in present]

    def _view_arrays(self) -> list[str]:
        return [name for name in VIEW_ARRAYS if name in self.arrays]

    def _missing_views(self) -> np.ndarray:
        missing, chunks = np.zeros(self.arrays["images"].shape[0], bool), self.chunks()
        for name in self._view_arrays():
            for index in self.missing(name):
                missing[chunks[index]] = True
        return missing

    def views_done(self) -> int:
        """How many views have all their chunks on disk."""
        return int((~self._missing_views()).sum())

    def unfinished(self, runs: list[slice]) -> list[slice]:
        """Those runs of views that lack a chunk, or have one that fails its checksum."""
        missing = self._missing_views()

        def fails(views: slice) -> bool:
            arrays = self._view_arrays()
            return bool(missing[views].any()) or any(self._decode(a, views) is None for a in arrays)

        verdicts = map(fails, runs) if missing.all() else run_tasks(fails, runs, label="check")
        return [views for views, failed in zip(runs, verdicts, strict=True) if failed]

    def damaged(self) -> list[str]:
        """The names of the chunk files that fail their checksums."""
        present = [
            (name, index, rows)
            for name in self.arrays
            for missing in [set(self.missing(name))]
            for index, rows in enumerate(self.chunks(name))
            if index not in missing
        ]
        failed = run_tasks(lambda c: self._decode(c[0], c[2]) is None, present, label="check")
        return [self.chunk_name(*c[:2]) for c, fails in zip(present, failed, strict=True) if fails]

    def check_whole(self) -> None:
        for name in self.arrays:
            if missing := self.missing(name):
                raise EigenposeError(
                    f"{self.path} is unfinished: it has {self.views_done():,} of "
                    f"{self.chunks()[-1].stop:,} views, and the first missing chunk is "
                    f"{self.chunk_name(name, missing[0])}.\n{_CURE}"
                )

    def _decode(self, name: str, rows: slice) -> np.ndarray | None:
        try:
            values = self.arrays[name][rows]
        except (ValueError, RuntimeError):  # a failed checksum, or bytes that do not decompress
            return None
        # A chunk that has gone since the dataset was opened reads as the fill value.
        lost = name in VIEW_ARRAYS and np.isnan(values[(..., *[0] * (values.ndim - 1))]).any()
        return None if lost else values

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        values = self._decode(name, rows)
        if values is None:
            chunks = enumerate(self.chunks(name))
            index = next((i for i, chunk in chunks if self._decode(name, chunk) is None), 0)
            chunk = self.chunk_name(name, index)
            raise EigenposeError(f"{self.path}: chunk {chunk} is lost or damaged. {_CURE}")
        return values

    def write(self, name: str, views: slice, values: np.ndarray) -> None:
        """Store whole chunks of views of one array."""
        try:
            self.arrays[name][views] = values
        except OSError as error:
            raise EigenposeError(
                f"Cannot write to {self.path}: {error.strerror}. What is done is kept; mend "
                "that and run the same command again."
            ) from None
