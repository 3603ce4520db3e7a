"""The user's environment maps and floor pictures, which the arrangements take in turn."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ...core.image_files import natural_key
from ...core.workers import run_tasks

_ALWAYS_CHECKED = 256  # files; of a larger folder, only as many as there are arrangements
_MOST_KEPT = 256  # in memory


@dataclass(frozen=True, eq=False)
class Supply:
    read: Callable[[Path], np.ndarray]
    files: tuple[Path, ...]
    digest: str
    kept: tuple[np.ndarray, ...]  # what `read` gave for the first of them

    def __getitem__(self, arrangement: int) -> np.ndarray:
        index = arrangement % len(self.files)
        return self.kept[index] if index < len(self.kept) else self.read(self.files[index])


def _listed(source: Path, suffixes: Sequence[str]) -> list[Path]:
    if not source.exists():
        raise EigenposeError(f"{source} does not exist; check the path.")
    files = [
        file
        for file in (source.rglob("*") if source.is_dir() else [source])
        if file.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in file.relative_to(source).parts)
        and not file.is_dir()
    ]
    if not files:
        kinds = ", ".join(suffixes)
        raise EigenposeError(
            f"{source} holds no file of the kinds {kinds}; name a folder that does."
        )
    names = {file: file.relative_to(source).as_posix() for file in files}
    return sorted(files, key=lambda file: (natural_key(names[file]), names[file]))


def load_supply(
    source: Path,
    suffixes: Sequence[str],
    read: Callable[[Path], np.ndarray],
    check: Callable[[Path], object] | None,
    n_arrangements: int,
    rng: np.random.Generator,
) -> Supply:
    """The files of a folder and its subfolders, shuffled. Each that will be used is tried now.

    Without a quicker `check`, files are read, and the results of the first are kept.
    """
    files = _listed(source, suffixes)
    chosen = rng.permutation(len(files))[: max(n_arrangements, _ALWAYS_CHECKED)]
    files = tuple(files[i].absolute() for i in chosen)

    def tried(file: Path) -> tuple[object, bytes]:
        return (check or read)(file), hashlib.sha256(file.read_bytes()).digest()

    sha, kept = hashlib.sha256(), []
    for result, digest in run_tasks(tried, files, label="check"):
        sha.update(digest)
        if check is None and len(kept) < _MOST_KEPT:
            kept.append(result)
    return Supply(read, files, sha.hexdigest(), tuple(kept))
