"""Replacing a file or folder: only if eigenpose wrote it, and whole or not at all."""

import glob
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import EigenposeError

_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.partial")
_FILE_BROWSERS_OWN = (".DS_Store", "Thumbs.db", "desktop.ini")
_DRAFT_LIFETIME_S = 600  # a younger draft may belong to a run that is still going

_open_drafts: set[Path] = set()


@dataclass(frozen=True)
class Output:
    """A kind of file or folder that eigenpose writes, and how to know one.

    A kind of folder has `own_files`. Given one that `is_ours`, it returns the test of whether
    we wrote a file in it, by that file's relative name with forward slashes.
    """

    noun: str  # completes "is not ...", as in "an eigenspace"
    is_ours: Callable[[Path], bool]
    own_files: Callable[[Path], Callable[[str], bool]] | None = None

    def check(self, path: Path) -> bool:
        """Whether one of ours is at `path`. Refuses anything else, but for an empty folder."""
        if not path.exists():
            return False
        if self.own_files and path.is_dir() and not any(files_in(path)):
            return False
        if not self.is_ours(path):
            raise self.in_the_way(path)
        if self.own_files:
            wrote = self.own_files(path)
            if foreign := next((name for name in files_in(path) if not wrote(name)), None):
                raise EigenposeError(
                    f"{path} also holds {foreign}, which eigenpose did not write; move it out "
                    "before overwriting."
                )
        return True

    def in_the_way(self, path: Path) -> EigenposeError:
        return EigenposeError(
            f"{path} exists and is not {self.noun}, so it is never replaced; choose another output."
        )

    @contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """A draft to write, which takes the place of `path` if the block ends without error."""
        self.check(path)
        with (_drafting_folder if self.own_files else drafting)(path) as draft:
            yield draft
            self.check(path)  # the user may have put something there meanwhile


@contextmanager
def naming_write_errors(path: Path, cure: str = "") -> Iterator[None]:
    """Turn the system's errors, which name a draft or nothing, into one that names `path`."""
    try:
        yield
    except OSError as error:
        file = next((each for each in path.parents if os.path.isfile(each)), None)  # noqa: PTH113
        cause = f"{file} is a file, not a folder" if file else error.strerror or error
        raise EigenposeError(f"Cannot write {path}: {cause}.{cure}") from error


def draft_beside(path: Path) -> Path:
    """A new hidden name in the same folder, short enough however long that of `path` is."""
    return path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex[:8]}.partial")


def is_draft(name: str) -> bool:
    return bool(_DRAFT.fullmatch(name))


def remove(path: Path) -> None:
    """Delete a draft, file or folder, as far as that is possible."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def open_draft(path: Path) -> Iterator[Path]:
    """A name beside `path`. Whatever is still under it when the block ends is deleted."""
    _open_drafts.add(draft := draft_beside(path))
    try:
        yield draft
    finally:
        remove(draft)
        _open_drafts.discard(draft)


def remove_open_drafts() -> None:
    """For a process that must end at once, with no time for its blocks to end."""
    for draft in _open_drafts.copy():
        remove(draft)


def sweep_drafts(path: Path) -> None:
    """Delete the drafts of `path` that killed runs left long ago."""
    for draft in path.parent.glob(f".{glob.escape(path.name[:40])}.????????.partial"):
        with suppress(OSError):
            if is_draft(draft.name) and time.time() - draft.stat().st_mtime > _DRAFT_LIFETIME_S:
                remove(draft)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft that becomes the file `path`, whatever is there. See `Output` for a user's path."""
    with naming_write_errors(path):
        target = path.resolve()  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        sweep_drafts(target)
        with open_draft(target) as draft:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(target)


@contextmanager
def _drafting_folder(folder: Path) -> Iterator[Path]:
    """The draft lies inside the folder, which may be a mounted volume or the working directory."""
    is_new, hidden = not folder.exists(), folder / "eigenpose"
    with naming_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for stale in [entry for entry in folder.iterdir() if is_draft(entry.name)]:
            # Renamed first, so that a run still writing there fails and cannot publish a part.
            remove(stale.rename(draft_beside(hidden)))
        try:
            with open_draft(hidden) as draft:
                draft.mkdir()
                yield draft
                publish(draft, folder)
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()


def publish(draft: Path, folder: Path) -> None:
    """Make the contents of `draft` those of `folder`, which the caller has checked and holds it.

    A top-level file named `eigenpose-*`, by which the folder is known as ours, is never absent.
    Other top-level files, which list what is in the subfolders, come after the subfolders.
    """
    new = sorted(draft.iterdir(), key=lambda entry: (not _marks(entry), entry.is_file()))
    old = [entry for entry in folder.iterdir() if entry != draft and not _marks(entry)]
    (discarded := draft_beside(draft / "old")).mkdir()
    for entry in old:
        entry.rename(discarded / entry.name)
    for entry in new:
        entry.replace(folder / entry.name)
    remove(draft)


def _marks(entry: Path) -> bool:
    return entry.name.startswith("eigenpose-")


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Every file and link under `folder` by its relative name, but for drafts and thumbnails."""
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name in _FILE_BROWSERS_OWN or is_draft(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from files_in(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name
