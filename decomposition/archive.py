"""The eigenspace file as a container: a versioned .npz that appears whole or not at all."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..core import EigenposeError

FORMAT = "eigenpose-eigenspace"
FORMAT_VERSION = 1
_UNREADABLE = (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, TokenError)


def is_eigenspace(path: Path) -> bool:
    """Whether `path` is an eigenspace file, of any version."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("format.npy") as member:
            return str(np.lib.format.read_array(member)) == FORMAT
    except (OSError, *_UNREADABLE):
        return False


def check_output(path: Path) -> None:
    """Refuse a path that holds anything but an eigenspace."""
    if path.exists() and not is_eigenspace(path):
        raise EigenposeError(
            f"{path} exists and is not an eigenspace, so it is never replaced; "
            "choose another output."
        )


def write(path: Path, arrays: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    check_output(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    metadata = json.dumps(facts, sort_keys=True)
    try:
        with draft.open("wb") as file:
            np.savez(
                file, format=FORMAT, format_version=FORMAT_VERSION, metadata=metadata, **arrays
            )
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """The file's arrays and facts. Whatever the block misses in them is reported as damage."""
    if not path.exists():
        raise EigenposeError(f"{path} does not exist; `eigenpose build` makes an eigenspace.")
    if not is_eigenspace(path):
        raise EigenposeError(
            f"{path} is not an eigenspace, or is cut short; `eigenpose build` makes one."
        )
    try:
        with np.load(path) as archive:
            if (version := int(archive["format_version"])) > FORMAT_VERSION:
                raise EigenposeError(
                    f"{path} has eigenspace format version {version}, and this eigenpose reads "
                    f"up to version {FORMAT_VERSION}; upgrade eigenpose."
                )
            arrays = dict(archive)
        yield arrays, json.loads(str(arrays["metadata"]))
    except EigenposeError:
        raise
    except _UNREADABLE as error:
        raise EigenposeError(f"{path} is damaged ({error}); build it again.") from None
