"""All of a store but its streamed chunks: writing that, mending it, and knowing it for ours."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.replacing import Output, files_in
from ...core.workers import run_tasks
from .chunks import COMPRESSION, StoredArray, fill_value, write_file
from .contents import Contents, Streamed
from .layout import AXES
from .store import FINISHED, Store, has_our_images, read_attributes

_WHOLE_ROWS_PER_CHUNK = 2**20
_GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}
# Zarr's name for a chunk that it is writing, which a killed run of the first release may leave.
ZARR_DRAFT = re.compile(r"(c(\.[0-9]+)*|zarr)\.[0-9a-f]{32}\.partial")


def _specs(contents: Contents) -> dict[str, Streamed]:
    whole = {
        name: Streamed(
            values.shape,
            str(values.dtype),
            axes,
            int(np.clip(len(values), 1, _WHOLE_ROWS_PER_CHUNK)),
        )
        for name, (values, axes) in contents.whole.items()
    }
    return {**contents.streamed, **whole}


def _array_document(spec: Streamed, attributes: dict[str, Any]) -> dict[str, Any]:
    """As Zarr's specification of format 3 has it."""
    dtype, fill = np.dtype(spec.dtype), fill_value(np.dtype(spec.dtype))
    as_bytes = {"name": "bytes", "configuration": {"endian": "little"}}
    blosc = {
        **COMPRESSION,
        "shuffle": "shuffle" if spec.shuffle else "noshuffle",
        "typesize": dtype.itemsize,
    }
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [int(side) for side in spec.shape],
        "data_type": "string" if dtype.hasobject else dtype.name,
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [*map(int, (spec.views_per_chunk, *spec.shape[1:]))]},
        },
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": {"f": "NaN", "b": False}.get(dtype.kind, fill),
        "codecs": [
            {"name": "vlen-utf8", "configuration": {}} if dtype.hasobject else as_bytes,
            {"name": "blosc", "configuration": blosc},
            {"name": "crc32c"},
        ],
        "attributes": attributes,
        "dimension_names": list(spec.axes[: len(spec.shape)]),
    }


def damaged_groups(store: Store) -> list[str]:
    """The metadata files of groups that other programs could not read. We need none of them."""
    names = _groups(store.attrs["arrays"])
    unsound = [
        name for name in names if _essence(_read_document(store.path / name)) != _essence(_GROUP)
    ]
    return [f"{name}/zarr.json" for name in unsound]


def _groups(names: Iterable[str]) -> list[str]:
    return sorted({str(group) for name in names for group in PurePosixPath(name).parents[:-1]})


def _documents(contents: Contents) -> dict[str, dict[str, Any]]:
    """The metadata of every group and array below the root."""
    specs, stamp = _specs(contents), {"scene_hash": contents.scene_hash}
    return dict.fromkeys(_groups(specs), _GROUP) | {
        name: _array_document(spec, stamp if name in contents.streamed else {})
        for name, spec in specs.items()
    }


def _text(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode()


def root_document(contents: Contents) -> bytes:
    """With a copy of all the others, without which xarray warns."""
    copies = {"kind": "inline", "must_understand": False, "metadata": _documents(contents)}
    return _text(_GROUP | {"attributes": contents.attributes, "consolidated_metadata": copies})


def write_skeleton(root: Path, contents: Contents) -> list[str]:
    """Write whatever is absent or damaged below the root's own file, but no streamed chunk.

    Returns the names of the whole arrays that are intact, and yet not as `contents` has them.
    """
    for name, document in _documents(contents).items():
        if _essence(_read_document(root / name)) != _essence(document):
            (root / name).mkdir(parents=True, exist_ok=True)
            write_file(root / name / "zarr.json", _text(document))
    changed, absent = [], []
    for name, (values, _) in contents.whole.items():
        array = StoredArray(root, name)
        try:
            stored = array[:]
        except EigenposeError:
            absent += [(array, rows.start, values[rows]) for rows in array.runs]
            continue
        near = values.dtype.kind == "f" and np.allclose(stored, values, equal_nan=True)
        # A group is a copy of a model, for which the scene's hash of that model vouches.
        if "/" not in name and not (near or np.array_equal(stored, values)):
            changed.append(name)
    list(run_tasks(lambda chunk: StoredArray.write(*chunk), absent))
    return changed


def _read_document(folder: Path) -> Any:
    with suppress(FileNotFoundError, ValueError):
        return json.loads((folder / "zarr.json").read_bytes())
    return None


def _essence(document: Any) -> Any:
    """What must be right in a node's metadata, whichever release wrote it."""
    with suppress(AttributeError, KeyError, TypeError):
        keys = "zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding"
        codecs = [codec["name"] for codec in document.get("codecs", ())]
        return [document.get(key) for key in keys], codecs, type(document["attributes"])
    return None


def is_damaged_store(path: Path) -> bool:
    """Whether `path` is a store of ours that has lost its root's attributes."""
    return read_attributes(path) is None and has_our_images(path)


def _array_names(path: Path) -> list[str]:
    if attributes := read_attributes(path):
        return attributes["arrays"]
    names = []
    for file in files_in(path):  # with no list to go by, an array is ours if it is made our way
        folder, _, name = file.rpartition("/")
        with suppress(EigenposeError):
            if name == "zarr.json" and StoredArray(path, folder) is not None:
                names.append(folder)
    return [*names, *AXES]


def _own_files(path: Path) -> Callable[[str], bool]:
    arrays = set(_array_names(path))
    nodes = {"", *arrays, *_groups(arrays)}

    def wrote(file: str) -> bool:
        folder, _, name = file.rpartition("/")
        if file == FINISHED or name == "zarr.json" or ZARR_DRAFT.fullmatch(name):
            return folder in nodes
        return folder in arrays and bool(re.fullmatch(r"c\.[0-9]+(\.0)*", name))

    return wrote


DATASET = Output(
    "an eigenpose dataset",
    lambda path: read_attributes(path) is not None or has_our_images(path),
    _own_files,
)
