"""Claiming a path for a dataset: create it, resume it or replace it, and never clobber."""

import errno
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...core import EigenposeError
from ...core.replacing import (
    draft_beside,
    is_draft,
    naming_write_errors,
    open_draft,
    remove,
    sweep_drafts,
)
from .chunks import StoredArray
from .contents import LEAST_STORED_SHARE, Contents, drawing_versions
from .metadata import DATASET, ZARR_DRAFT, is_damaged_store, root_document, write_skeleton
from .store import Store, read_attributes

_WAIT_FOR_OTHERS_S = 3.0


class Claim(NamedTuple):
    store: Store
    obstacles: list[str]  # why no chunk may be added to it, as it would not match those there


def check_space(
    path: str | Path | None, raw_bytes: int, least_stored_share: float = LEAST_STORED_SHARE
) -> None:
    """Refuse a dataset that could not fit at `path`, or in memory if there is none."""
    if path is not None:
        _check_disk(Path(path), raw_bytes, raw_bytes * least_stored_share)
    elif sys.platform != "win32":  # which refuses by itself to promise more than it has
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if raw_bytes > memory:
            raise EigenposeError(
                f"The dataset would need {raw_bytes / 1e9:,.1f} GB of memory, and there is "
                f"{memory / 1e9:,.1f} GB; give it a path, or ask for fewer or smaller images."
            )


def _check_disk(path: Path, raw_bytes: int, needed: float) -> None:
    folder = next(each for each in (path.resolve(), *path.resolve().parents) if each.exists())
    free = shutil.disk_usage(folder).free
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
    path: Path, contents: Contents, *, overwrite: bool = False, shared: bool = False
) -> Iterator[Claim]:
    """A store at `path` that has `contents`, which no other run can replace until the block ends.

    Chunks that an earlier run of the same scene wrote are kept, unless `overwrite` is set and
    the dataset is not `shared` with other runs, such as shards, whose work it would discard.
    """
    path = path.resolve()
    with naming_write_errors(path):
        marker, claim = _claim(path, contents, overwrite, shared)
    with marker:
        yield claim
        if _is_alone(marker, shared):  # a killed worker may have left half a chunk
            _sweep(path)


def _claim(
    path: Path, contents: Contents, overwrite: bool, shared: bool
) -> tuple[IO[bytes], Claim]:
    """The store, and its root's file, open and locked."""
    deadline = time.monotonic() + _WAIT_FOR_OTHERS_S
    start_afresh = overwrite and not shared
    while True:
        if not _entries(path):
            start_afresh = not _create(path, contents) and start_afresh
            continue
        if (marker := _open_marker(path)) is None:
            continue
        with ExitStack() as unless_claimed:
            unless_claimed.enter_context(marker)
            if not (alone := _is_alone(marker, shared)):
                _share(marker)
            if not _still_in_place(marker):
                continue
            if alone and is_damaged_store(path) and _holds_scene(path, contents):
                marker.truncate()
                marker.write(root_document(contents))
                marker.flush()
            differences = _differences_from(path, contents)
            obstacles = [] if differences else _other_versions(Store(path), contents)
            if not (differences or start_afresh or (obstacles and overwrite)):
                if alone:
                    _sweep(path)
                    changed = write_skeleton(path, contents)
                    obstacles += [f"its {name} has other values" for name in changed]
                    _share(marker)
                    if not _still_in_place(marker):  # a lock is briefly let go as it changes
                        continue
                claim = Claim(Store(path), obstacles)
                unless_claimed.pop_all()
                return marker, claim
            if not overwrite:
                raise EigenposeError(
                    f"{path} holds a different scene: {'; '.join(differences)}.\n"
                    "Choose another output, or add --overwrite to replace it."
                )
            if (alone or sys.platform == "win32") and _discard(path, marker):
                start_afresh = False
                continue
        if time.monotonic() > deadline:
            raise EigenposeError(f"Another run is using {path}; stop it before overwriting.")
        time.sleep(0.1)


def discard_store(path: Path) -> None:
    """Delete a dataset, unless it holds a file of the user's or another run is writing it."""
    with suppress(EigenposeError, OSError):
        if marker := _open_marker(path := path.resolve()):
            with marker:
                if _is_alone(marker, shared=False):
                    _discard(path, marker)


def _entries(path: Path) -> list[str]:
    """What a folder holds, in one look: other runs may create or replace it between two."""
    try:
        return [entry.name for entry in path.iterdir()]
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        raise DATASET.in_the_way(path) from None


def _open_marker(path: Path) -> IO[bytes] | None:
    """The root's file, on which runs take their locks. None if another run is replacing it."""
    file = path / "zarr.json"
    try:
        return file.open("r+b")
    except FileNotFoundError:
        entries = _entries(path)
        if file.is_symlink() or (entries and "zarr.json" not in entries):
            if file.is_symlink() or not is_damaged_store(path):
                raise DATASET.in_the_way(path) from None
            file.touch()
        return None


def _still_in_place(marker: IO[bytes]) -> bool:
    try:
        return os.path.samestat(os.fstat(marker.fileno()), Path(marker.name).stat())
    except FileNotFoundError:
        return False


def _is_alone(marker: IO[bytes], shared: bool) -> bool:
    """Try once for an exclusive lock, which the system frees on a kill."""
    if sys.platform == "win32":  # it has no such locks, but an open file pins its folder
        return not shared
    import fcntl

    try:
        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _share(marker: IO[bytes]) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(marker, fcntl.LOCK_SH)


def _create(path: Path, contents: Contents) -> bool:
    """Make the empty store appear in one step. False if another run got there first."""
    with open_draft(path) as draft:
        draft.mkdir(parents=True)
        write_skeleton(draft, contents)
        (draft / "zarr.json").write_bytes(root_document(contents))
        try:
            with suppress(FileNotFoundError):
                path.rmdir()
            draft.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            return False
        return True


def _sweep(path: Path) -> None:
    """Clear away the half-written files of killed runs."""
    for leftover in path.rglob("*.partial"):
        if is_draft(leftover.name) or ZARR_DRAFT.fullmatch(leftover.name):
            remove(leftover)
    sweep_drafts(path)


def _discard(path: Path, marker: IO[bytes]) -> bool:
    """False if another program has a file in it open, which only Windows tells."""
    DATASET.check(path)
    if sys.platform == "win32":
        marker.close()
    try:
        remove(path.rename(draft_beside(path)))
    except PermissionError:
        if sys.platform != "win32":
            raise
        return False
    return True


def _holds_scene(path: Path, contents: Contents) -> bool:
    return StoredArray(path, "images").attrs.get("scene_hash") == contents.scene_hash


def _differences_from(path: Path, contents: Contents) -> list[str]:
    if is_damaged_store(path):
        return ["its zarr.json is damaged, and its arrays do not show that they are of this one"]
    if read_attributes(path) is None:
        raise DATASET.in_the_way(path)
    store = Store(path)
    if store.format != contents.format:
        return ["it is another kind of dataset"]
    return _differences(store.attrs["scene"], contents.attributes["scene"])


def _other_versions(store: Store, contents: Contents) -> list[str]:
    stored, wanted = (
        drawing_versions(each) for each in (store.attrs["versions"], contents.versions)
    )
    release = store.attrs["versions"].get("eigenpose")
    return [
        f"it was begun by eigenpose {release} with {name} version {stored[name]}, and this is "
        f"{name} version {wanted[name]}"
        for name in stored.keys() & wanted.keys()
        if stored[name] != wanted[name]
    ]


def _differences(stored: Any, wanted: Any, name: str = "") -> list[str]:
    """A setting that one side lacks is at its default there."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return [
            difference
            for key in {**stored, **wanted}
            for difference in _differences(stored.get(key), wanted.get(key), f"{name} {key}")
        ]
    if stored == wanted:
        return []
    if name.endswith("hash"):
        what = name.removesuffix("hash").replace("_", " ").strip()
        return [f"the {what} {'was not recorded' if stored is None else 'has changed'}"]
    there, here = ("not set" if value is None else value for value in (stored, wanted))
    return [f"{name.strip()} is {there} there and {here} here"]
