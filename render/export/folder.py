"""An export's folder: its files appear only once all are written, and replace only our own.

They are written into a hidden draft, with a journal of the finished tasks. A run that was killed
leaves its draft behind, and the same job goes on from it.
"""

import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from ...core import EigenposeError
from ...core.replacing import (
    Output,
    draft_beside,
    is_draft,
    naming_write_errors,
    publish,
    remove,
)
from ...core.workers import run_tasks
from .listed import listed_files

Task = TypeVar("Task")

MANIFEST = "eigenpose-export.json"
_FORMAT = "eigenpose-export"
_DRAFT, _JOURNAL = "eigenpose", "journal.jsonl"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | (os.O_BINARY if sys.platform == "win32" else 0)
_FIRST_RELEASE_DRAFT = re.compile(r"\.eigenpose-unfinished-[0-9a-f]{8}")


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """What the export in `folder` says of itself, or None if that is not one of ours."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return manifest if manifest["format"] == _FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def as_json(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False).encode()


def _checksum(path: Path) -> int | None:
    with suppress(OSError):
        return None if path.is_symlink() else zlib.crc32(path.read_bytes())


def _own_files(folder: Path) -> Callable[[str], bool]:
    """A file is ours if it is still as we wrote it: a corrected label is the user's work."""
    manifest = read_manifest(folder) or {}
    if isinstance(checksums := manifest.get("crc32"), dict):
        return lambda name: name == MANIFEST or checksums.get(name, -1) == _checksum(folder / name)
    return {MANIFEST, *listed_files(folder, manifest)}.__contains__


_EXPORT = Output("an eigenpose export", lambda path: read_manifest(path) is not None, _own_files)


class Files:
    """Writes under a draft by relative names, and remembers what it wrote."""

    def __init__(self, root: Path) -> None:
        self.root, self.checksums = root, dict[str, int | None]()
        self._folders = {""}  # that exist

    def _place(self, name: str) -> str:
        """As text: making a `Path` takes as long as writing a small file."""
        if (folder := name.rpartition("/")[0]) not in self._folders:
            # Never the root: if another run has taken the draft, this one must fail.
            for parent in reversed(Path(name).parents[:-1]):
                (self.root / parent).mkdir(exist_ok=True)
            self._folders.add(folder)
        return f"{self.root}{os.sep}{name}"

    def write(self, name: str, data: bytes | Iterable[bytes]) -> None:
        """With the fewest system calls, at each of which the threads hand over Python's lock."""
        checksum, file = 0, os.open(self._place(name), _NEW_FILE, 0o666)
        try:
            for piece in [data] if isinstance(data, bytes) else data:
                checksum = zlib.crc32(piece, checksum)
                while piece:
                    piece = piece[os.write(file, piece) :]
        finally:
            os.close(file)
        self.checksums[name] = checksum

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, as_json(value) + b"\n")

    def write_with(self, name: str, write: Callable[[Path], None]) -> None:
        write(path := Path(self._place(name)))
        self.checksums[name] = _checksum(path)


class Draft(Files):
    """An export in the making."""

    def each(self, tasks: Sequence[Task], write: Callable[[Task, Files], Any]) -> Iterator[Any]:
        """Call `write` for every task, on all cores, and yield what it returns, in order.

        That must be JSON. A task that is in the journal, with its files whole, is not done again.
        """
        journal = self.root / _JOURNAL
        finished = _finished(journal)

        def work(number: int) -> tuple[dict[str, Any], bool]:
            if line := finished.get(number):
                entry = json.loads(line)
                if all(_checksum(self.root / name) == crc for name, crc in entry["files"].items()):
                    return entry, True
            files = Files(self.root)
            result = write(tasks[number], files)
            return {"task": number, "files": files.checksums, "result": result}, False

        for entry, resumed in run_tasks(work, range(len(tasks)), label="export"):
            if not resumed:
                with journal.open("ab") as file:
                    file.write(b"\n" + as_json(entry))  # a torn line ends where the next begins
            self.checksums.update(entry["files"])
            yield entry["result"]


def _finished(journal: Path) -> dict[int, bytes]:
    """The journal's whole lines, by their task."""
    lines = {}
    with journal.open("rb") as file:
        for line in file:
            with suppress(ValueError, KeyError, TypeError):
                lines[json.loads(line)["task"]] = line
    return lines


def _job_of(draft: Path) -> str | None:
    """None for a draft that was complete, and was being moved into place."""
    with suppress(OSError), (draft / _JOURNAL).open("rb") as file:
        return file.readline().decode(errors="replace").strip()


def _lacks_files(folder: Path) -> bool:
    listed = (read_manifest(folder) or {}).get("crc32", ())
    return not all((folder / top).exists() for top in {name.split("/")[0] for name in listed})


@contextmanager
def export_folder(
    folder: Path, job: str, facts: dict[str, Any], *, overwrite: bool
) -> Iterator[Draft]:
    """A draft whose contents become those of `folder` if the block ends.

    `job` stands for all that decides the files. The draft lies inside the folder, which may be a
    mounted volume or the working directory.
    """
    is_new = not folder.exists()
    with naming_write_errors(folder):
        entries = list(folder.iterdir()) if folder.is_dir() else []
        for entry in entries:
            if _FIRST_RELEASE_DRAFT.fullmatch(entry.name):
                remove(entry)
        drafts = [e for e in entries if is_draft(e.name) and e.name.startswith(f".{_DRAFT}.")]
        left = {draft: _job_of(draft) for draft in drafts}
        overwrite = overwrite or (None in left.values() and _lacks_files(folder))
        _check(folder, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        root = draft_beside(folder / _DRAFT)
        for entry, its_job in left.items():
            # Renamed either way, so that a run still writing there fails and publishes nothing.
            if its_job == job and not root.exists():
                entry.rename(root)
            else:
                remove(entry.rename(draft_beside(folder / _DRAFT)))
        try:
            if not root.exists():
                root.mkdir()
                (root / _JOURNAL).write_bytes(job.encode())
            yield (draft := Draft(root))
            checksums = dict(sorted(draft.checksums.items()))
            draft.write_json(MANIFEST, {"format": _FORMAT, **facts, "crc32": checksums})
            _check(folder, overwrite)
            (root / _JOURNAL).unlink()
        except Exception:  # but Ctrl-C keeps the draft, as a kill does
            remove(root)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
            raise
        publish(root, folder)


def _check(folder: Path, overwrite: bool) -> None:
    if not overwrite and read_manifest(folder):
        raise EigenposeError(f"{folder} already holds an export; add --overwrite to replace it.")
    _EXPORT.check(folder)
