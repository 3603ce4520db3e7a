"""An export's folder: its files appear only once all are written, and replace only an export."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...core import EigenposeError

MANIFEST = "eigenpose-export.json"
_FORMAT = "eigenpose-export"
_DRAFT = ".eigenpose-unfinished-"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """What the export in `folder` says of itself, or None if that is not one of ours."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return manifest if manifest["format"] == _FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def export_folder(folder: Path, facts: dict[str, Any], *, overwrite: bool) -> Iterator[Path]:
    """A hidden draft to write into, whose contents become those of `folder` if the block ends.

    The draft lies inside the folder, which may be a mounted volume or the working directory.
    """
    _check_target(folder, overwrite)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    for stale in list(folder.glob(f"{_DRAFT}*")):
        # Renamed first, so that a run still writing there fails and cannot publish a part.
        shutil.rmtree(stale.rename(_draft_path(folder)), ignore_errors=True)
    draft = _draft_path(folder)
    draft.mkdir()
    try:
        yield draft
        patterns = sorted({_pattern(name) for name in _files(draft)})
        write_json(draft / MANIFEST, {"format": _FORMAT, **facts, "files": patterns})
        _check_target(folder, overwrite)
        _publish(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _draft_path(folder: Path) -> Path:
    return folder / f"{_DRAFT}{uuid.uuid4().hex[:8]}"


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith((_DRAFT, ".DS_Store"))]


def _files(folder: Path) -> Iterator[str]:
    """Every file and link under `folder`, by its relative path."""
    for entry in _entries(folder):
        if entry.is_symlink() or not entry.is_dir():
            yield entry.name
            continue
        for parent, _, names in os.walk(entry):
            prefix = Path(parent).relative_to(folder).as_posix()
            yield from (f"{prefix}/{name}" for name in names if name != ".DS_Store")


def _pattern(name: str) -> str:
    return re.sub(r"[0-9]{6,}", "N", name)


def _check_target(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not _entries(folder)):
        return
    manifest = read_manifest(folder)
    if manifest is None:
        raise EigenposeError(
            f"{folder} exists and is not an eigenpose export, so it is never replaced; "
            "choose a new or empty folder."
        )
    if not overwrite:
        raise EigenposeError(f"{folder} already holds an export; add --overwrite to replace it.")
    ours = {MANIFEST, *manifest["files"]}
    if foreign := next((name for name in _files(folder) if _pattern(name) not in ours), None):
        raise EigenposeError(
            f"{folder} also holds {foreign}, which eigenpose did not write; move it out "
            "before overwriting."
        )


def _publish(draft: Path, folder: Path) -> None:
    new = sorted(draft.iterdir(), key=lambda entry: (entry.name != MANIFEST, entry.is_file()))
    (draft / _DRAFT).mkdir()
    for entry in _entries(folder):
        if entry.name != MANIFEST:
            entry.rename(draft / _DRAFT / entry.name)
    for entry in new:  # the files that list the images come after the images
        entry.replace(folder / entry.name)
