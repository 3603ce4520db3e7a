"""The eigenspace file as a container: a versioned .npz that appears whole or not at all."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..core import EigenposeError
from ..core.replacing import Output

FORMAT = "eigenpose-eigenspace"
FORMAT_VERSION = 2  # the newest that is read; a file has the lowest that can hold it
_UNREADABLE = (
    zipfile.BadZipFile,
    KeyError,
    ValueError,
    TypeError,
    EOFError,
    TokenError,
    NotImplementedError,
    RuntimeError,
)
# A file begins with the 30 bytes of a zip member's header, the member's name, and then its data.
_NAME_OFFSET, _FIRST_MEMBER = 30, b"format.npy"
# Zip64's extra field takes 20 bytes, NumPy's header 128, and a character of the format's name 4.
_HEAD_BYTES = _NAME_OFFSET + len(_FIRST_MEMBER) + 20 + 128 + 4 * len(FORMAT)


def is_eigenspace(path: Path) -> bool:
    """Whether `path` is an eigenspace file of any version, or the beginning of one."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("format.npy") as member:
            return str(np.lib.format.read_array(member)) == FORMAT
    except (OSError, *_UNREADABLE):
        return path.is_file() and _begins_as_one(path)


def _begins_as_one(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    name = head[_NAME_OFFSET : _NAME_OFFSET + len(_FIRST_MEMBER)]
    begins_alike = b"PK\x03\x04".startswith(head[:4]) and _FIRST_MEMBER.startswith(name)
    if not begins_alike or (len(head) < _HEAD_BYTES and zipfile.is_zipfile(path)):
        return False
    # One that was cut before the end of its first member holds nothing that could be lost.
    return len(head) < _HEAD_BYTES or FORMAT.encode("utf-32-le") in head


EIGENSPACE_FILE = Output("an eigenspace", is_eigenspace)
check_output = EIGENSPACE_FILE.check


def write(path: Path, version: int, arrays: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    metadata = json.dumps(facts, sort_keys=True)
    with EIGENSPACE_FILE.replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, format=FORMAT, format_version=version, metadata=metadata, **arrays)


@contextmanager
def reading(path: Path) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """The file's arrays and facts. Whatever the block misses in them is reported as damage."""
    if not path.exists():
        raise EigenposeError(f"{path} does not exist; `eigenpose build` makes an eigenspace.")
    if path.is_dir():
        raise EigenposeError(
            f"{path} is a folder, not an eigenspace; `eigenpose build` makes one of a dataset."
        )
    if not is_eigenspace(path):
        raise EigenposeError(f"{path} is not an eigenspace; `eigenpose build` makes one.")
    if not zipfile.is_zipfile(path):
        raise EigenposeError(f"{path} is cut short; build it again.")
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
