"""A Zarr store of ours, finished or not.

The chunk files are the record of progress. Each appears by an atomic rename and carries a
checksum, so one that is present and reads back is right, however a run ended.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.replacing import naming_write_errors
from ...core.workers import run_tasks
from .chunks import CURE, StoredArray
from .contents import NEWEST_VERSIONS, VIEW_ARRAYS, VIEWS_FORMAT
from .record import Record

# An empty file, where Zarr does not look. It tells a chunk that is lost from one yet to be made.
FINISHED = "images/finished"
_NAME = re.compile(r"\w[\w-]*(/\w[\w-]*)*")
_NEEDED = {"format_version": int, "arrays": list, "scene": dict, "versions": dict}


def read_attributes(path: Path) -> dict[str, Any] | None:
    """The attributes of the store at `path`, or None if it is not ours or they are damaged."""
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        if attributes["format_version"] > NEWEST_VERSIONS[attributes["format"]]:
            return attributes
        if attributes["format"] == VIEWS_FORMAT:
            Record.from_attributes(attributes)
        sound = all(isinstance(attributes[key], kind) for key, kind in _NEEDED.items())
        # Names become paths that are written and deleted, so none may lead out of the store.
        return attributes if sound and all(map(_NAME.fullmatch, attributes["arrays"])) else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def has_our_images(path: Path) -> bool:
    """Whether `path` is a store of ours, going by how its arrays are made and not by its root."""
    with suppress(EigenposeError):
        if "scene_hash" in StoredArray(path, "images").attrs:
            return True
        return all(StoredArray(path, name) is not None for name in ("mask", "camera_from_object"))
    return False


class Store:
    """Checked access to the chunks of a dataset on disk."""

    def __init__(self, path: Path) -> None:
        attributes = read_attributes(path)
        if attributes is None and has_our_images(path):
            raise EigenposeError(f"{path}: zarr.json is lost or damaged. {CURE}")
        if attributes is None:
            cause = "is not an eigenpose dataset" if path.exists() else "does not exist"
            raise EigenposeError(f"{path} {cause}; `eigenpose render` or `import` makes one.")
        if attributes["format_version"] > (newest := NEWEST_VERSIONS[attributes["format"]]):
            raise EigenposeError(
                f"{path} is in dataset format {attributes['format_version']}, and this eigenpose "
                f"reads up to format {newest}; upgrade eigenpose."
            )
        self.path = path.resolve()
        self.attrs = attributes

    @property
    def format(self) -> str:
        return self.attrs["format"]

    @cached_property
    def arrays(self) -> dict[str, StoredArray]:
        return {name: StoredArray(self.path, name) for name in self.attrs["arrays"]}

    @property
    def n_views(self) -> int:
        return len(self.arrays["images"])

    @property
    def views_per_chunk(self) -> int:
        return self.arrays["images"].chunks[0]

    @cached_property
    def _streamed(self) -> list[StoredArray]:
        names = self.attrs.get("streamed", VIEW_ARRAYS)
        return [array for name, array in self.arrays.items() if name in names]

    def missing(self) -> list[str]:
        """The names of the chunks that have no file."""
        return _names((array, i) for array in self.arrays.values() for i in array.missing())

    def damaged(self) -> list[str]:
        """The names of the chunk files that fail their checksums."""
        present = [
            (array, index)
            for array in self.arrays.values()
            for index in sorted(set(range(len(array.runs))) - set(array.missing()))
        ]
        intact = run_tasks(lambda chunk: chunk[0].is_intact(chunk[1]), present, label="check")
        return _names(chunk for chunk, passed in zip(present, intact, strict=True) if not passed)

    def _missing_views(self, arrays: Iterable[StoredArray] = ()) -> np.ndarray:
        missing = np.zeros(self.n_views, bool)
        for array in arrays or self._streamed:
            runs = array.runs
            for index in array.missing():
                missing[runs[index]] = True
        return missing

    def views_done(self) -> int:
        """How many views have all their chunks on disk."""
        return int((~self._missing_views()).sum())

    def note_if_finished(self) -> None:
        if not (self.path / FINISHED).exists() and not self.missing():
            with naming_write_errors(self.path):
                (self.path / FINISHED).touch()

    def has_lost_chunks(self) -> bool:
        """Whether a chunk that is known to have been written has no file."""
        to_come = [] if (self.path / FINISHED).exists() else self._streamed
        if any(array.missing() for array in self.arrays.values() if array not in to_come):
            return True
        # A job writes its images first. They are listed last, since a run may be adding to both.
        begun = [~self._missing_views([array]) for array in self._streamed]
        return bool((np.any(begun, axis=0) & self._missing_views([self.arrays["images"]])).any())

    def unfinished(self, runs: list[slice]) -> list[slice]:
        """Those runs of views that lack a chunk, or have one that fails its checksum."""
        missing = self._missing_views()

        def fails(views: slice) -> bool:
            return bool(missing[views].any()) or not all(
                array.is_intact(view // array.chunks[0])
                for array in self._streamed
                for view in range(views.start, views.stop, array.chunks[0])
            )

        verdicts = map(fails, runs) if missing.all() else run_tasks(fails, runs, label="check")
        return [views for views, failed in zip(runs, verdicts, strict=True) if failed]

    def check_whole(self) -> None:
        if missing := self.missing():
            raise EigenposeError(
                f"{self.path} is unfinished: it has {self.views_done():,} of {self.n_views:,} "
                f"views, and the first missing chunk is {missing[0]}.\n{CURE}"
            )

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        return self.arrays[name][rows]

    def write(self, name: str, views: slice, values: np.ndarray) -> None:
        """Store whole chunks of views of one array."""
        cure = " What is done is kept; mend that and run the same command again."
        with naming_write_errors(self.path / name, cure):
            self.arrays[name].write(views.start, values)


def _names(chunks: Iterable[tuple[StoredArray, int]]) -> list[str]:
    return [f"{array.name}/{array.file_name(index)}" for array, index in chunks]
