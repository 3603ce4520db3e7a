"""Claiming a path for a dataset: create it, resume it or replace it, and never clobber."""

import errno
import glob
import json
import os
import shutil
import sys
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...core import EigenposeError
from .layout import AXES, Layout
from .store import Store, create_array, read_attributes

# Compressed datasets of real objects take 5 to 30 % of their raw size.
_LEAST_STORED_SHARE = 0.04
_WAIT_FOR_OTHERS_S = 3.0
_DRAFT_LIFETIME_S = 600  # a younger draft may belong to a run that is just starting


def check_disk_space(path: Path, raw_bytes: int) -> None:
    """Refuse a dataset that could not fit however well it compressed."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    free, needed = shutil.disk_usage(folder).free, raw_bytes * _LEAST_STORED_SHARE
    if needed > free and read_attributes(path):
        needed -= sum(file.stat().st_size for file in path.glob("*/c.*[0-9]"))
    if needed > free:
        raise EigenposeError(
            f"{path} would need at least {needed / 1e9:,.1f} GB ({raw_bytes / 1e9:,.1f} GB before "
            f"compression), and the disk has {free / 1e9:,.1f} GB free; ask for fewer or smaller "
            "images, or write elsewhere."
        )


@contextmanager
def claim_store(
    path: Path, layout: Layout, *, overwrite: bool = False, shared: bool = False
) -> Iterator[Store]:
    """A store at `path` that has `layout`, which no other run can replace until the block ends.

    Chunks that an earlier run of the same scene wrote are kept, unless `overwrite` is set and
    the dataset is not `shared` with other runs, such as shards, whose work it would discard.
    """
    path = path.resolve()
    deadline = time.monotonic() + _WAIT_FOR_OTHERS_S
    start_afresh = overwrite and not shared
    while True:
        entries = _entries(path)
        if not entries:
            start_afresh = not _create(path, layout) and start_afresh
            continue
        if "zarr.json" not in entries:
            raise _not_ours(path)
        try:
            marker = (path / "zarr.json").open("r+b")
        except FileNotFoundError:  # another run is replacing it
            if (path / "zarr.json").is_symlink():
                raise _not_ours(path) from None
            continue
        with marker:
            alone = _lock(marker, exclusive=True) or not _lock(marker, exclusive=False)
            if not _still_in_place(marker):
                continue
            if read_attributes(path) is None:
                raise _not_ours(path)
            store = Store(path)
            differences = _differences(store.attrs["scene"], json.loads(json.dumps(layout.scene)))
            if not differences and not start_afresh:
                if alone:
                    _sweep(path)
                    _mend(store, layout)
                    _lock(marker, exclusive=False)
                    if not _still_in_place(marker):  # a lock is briefly let go as it changes
                        continue
                yield store
                if _lock(marker, exclusive=True):  # a killed worker may have left half a chunk
                    _sweep(path)
                return
            if not overwrite:
                raise EigenposeError(
                    f"{path} holds a different scene: {'; '.join(differences)}.\n"
                    "Choose another output, or add --overwrite to replace it."
                )
            if alone:
                _discard(path, marker)
                start_afresh = False
                continue
        if time.monotonic() > deadline:
            raise EigenposeError(f"Another run is writing {path}; stop it before overwriting.")
        time.sleep(0.1)


def _entries(path: Path) -> list[str]:
    """What a folder holds, in one look: other runs may create or replace it between two."""
    try:
        return [entry.name for entry in path.iterdir()]
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        raise _not_ours(path) from None


def _not_ours(path: Path) -> EigenposeError:
    return EigenposeError(
        f"{path} is in the way and is not an eigenpose dataset, so it is never replaced; "
        "choose another output."
    )


def _still_in_place(marker: IO[bytes]) -> bool:
    try:
        return os.path.samestat(os.fstat(marker.fileno()), Path(marker.name).stat())
    except FileNotFoundError:
        return False


def _lock(file: IO[bytes], *, exclusive: bool) -> bool:
    """Wait for a shared lock, or try once for an exclusive one. The system frees it on a kill."""
    if sys.platform == "win32":  # there, an open file already stops its folder being replaced
        return not exclusive
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
    except BlockingIOError:
        return False
    return True


def _sibling(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


def _create(path: Path, layout: Layout) -> bool:
    """Make the empty store appear in one step. False if another run got there first."""
    import zarr

    draft = _sibling(path)
    try:
        zarr.create_group(draft, attributes=layout.attributes())
        if layout.model is not None:
            zarr.create_group(draft / "model")
        for name in layout.attributes()["arrays"]:
            _create_array(draft, name, layout)
        with warnings.catch_warnings(action="ignore"):  # Zarr warns with it, and xarray without
            zarr.consolidate_metadata(draft)
        try:
            with suppress(FileNotFoundError):
                path.rmdir()
            draft.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            return False
        return True
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _create_array(root: Path, name: str, layout: Layout) -> None:
    if (values := layout.whole_arrays().get(name)) is not None:
        create_array(root, name, values.shape, values.dtype, min(len(values), 2**20))[:] = values
    else:
        create_array(root, name, *layout.view_arrays()[name], layout.views_per_chunk)


def _sweep(path: Path) -> None:
    """Clear away the half-written files of killed runs."""
    for leftover in path.rglob("*.partial"):
        leftover.unlink()
    for draft in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _DRAFT_LIFETIME_S:
                shutil.rmtree(draft)


def _mend(store: Store, layout: Layout) -> None:
    """Restore all but the pixels."""
    whole = layout.whole_arrays()
    for name in store.attrs["arrays"]:
        try:
            array = store.open_array(name)
            intact = name not in whole or np.allclose(array[:], whole[name], equal_nan=True)
        except (ValueError, RuntimeError):
            intact = False
        if not intact:
            _create_array(store.path, name, layout)


def _discard(path: Path, marker: IO[bytes]) -> None:
    ours = {"zarr.json", ".DS_Store", *(name.partition("/")[0] for name in AXES)}
    if foreign := sorted({entry.name for entry in path.iterdir()} - ours):
        raise EigenposeError(
            f"{path} also holds {foreign[0]}, which eigenpose did not write; move it out "
            "before overwriting."
        )
    if sys.platform == "win32":
        marker.close()
    shutil.rmtree(path.rename(_sibling(path)))


def _differences(stored: Any, wanted: Any, name: str = "") -> list[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return [
            difference
            for key in {**stored, **wanted}
            for difference in _differences(stored.get(key), wanted.get(key), f"{name} {key}")
        ]
    if stored == wanted:
        return []
    if name.endswith("hash"):
        return [f"the{name.removesuffix('hash')}has changed"]
    return [f"{name.strip()} is {stored} there and {wanted} here"]
