"""Opening a stored dataset of either kind."""

import os
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ..dataset import as_dataset
from ..dataset.contents import SCENES_FORMAT
from ..dataset.store import Store, read_attributes
from .dataset import GeneratedDataset


def is_generated(path: str | os.PathLike[str]) -> bool:
    """Whether `path` holds generated scenes, finished or not."""
    attributes = read_attributes(Path(path))
    return attributes is not None and attributes["format"] == SCENES_FORMAT


def open_generated(path: str | os.PathLike[str]) -> GeneratedDataset:
    """Open stored scenes. Those that are unfinished, or lack a chunk, are refused."""
    store = Store(Path(path))
    if store.format != SCENES_FORMAT:
        raise EigenposeError(
            f"{path} holds views of one object; `eigenpose generate` makes scenes."
        )
    store.check_whole()
    return GeneratedDataset(store.arrays, store.attrs, store)


def open_dataset(path: str | os.PathLike[str]) -> Any:
    """A `Dataset` of views of one object, or a `GeneratedDataset`, whichever is stored at `path`.

    One that is unfinished, or lacks a chunk, is refused.
    """
    generated = isinstance(path, str | os.PathLike) and is_generated(path)
    return open_generated(path) if generated else as_dataset(path)
