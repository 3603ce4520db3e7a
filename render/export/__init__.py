"""Datasets in other tools' formats. A new format is a module with `write`, named in `FORMATS`."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ...core.replacing import files_in
from ...scenes.readers import metres_per
from ..dataset import Dataset
from ..generating import GeneratedDataset, open_dataset
from .backgrounds import Backgrounds
from .folder import export_folder
from .scenes import Scenes
from .views import Views

FORMATS = ("png", "bop", "nerf", "coco", "yolo")
_REVISION = 2  # raise it when a format's files change, so that no draft of the old ones goes on


def export_dataset(
    dataset: Dataset | GeneratedDataset | str | Path,
    folder: str | Path,
    format: str = "png",
    *,
    backgrounds: str | Path | None = None,
    seed: int = 0,
    unit: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a dataset into `folder`, which must be new, empty or, with `overwrite`, an export.

    `backgrounds` is a folder of pictures to put behind one object, chosen and cropped by `seed`.
    `unit` names the unit of models that were rendered without one. After a kill, the same call
    goes on where it stopped.
    """
    if format not in FORMATS:
        raise EigenposeError(f"No format is called {format!r}; choose {', '.join(FORMATS)}.")
    if seed < 0:
        raise EigenposeError(f"seed must be 0 or more, not {seed}.")
    opened = open_dataset(dataset) if isinstance(dataset, str | os.PathLike) else dataset
    metres, inputs = _metres_per_unit(opened.name, opened.record.unit, unit), []
    if isinstance(opened, Dataset):
        behind = None if backgrounds is None else Backgrounds(Path(backgrounds), opened, seed)
        source, facts = Views(opened, behind, metres), _facts(opened)
        inputs += behind.files if behind else []
    elif backgrounds is None:
        source, facts = Scenes(opened, metres), {"unit": opened.record.unit}
    else:
        raise EigenposeError(
            f"{opened.name} holds whole scenes, which have their own backgrounds; give "
            "--backgrounds to `eigenpose generate` instead."
        )
    if opened.path and Path(folder).resolve().is_relative_to(opened.path.resolve()):
        raise EigenposeError(f"{folder} lies inside the dataset; export to a folder beside it.")
    inputs += [opened.path / name for name in files_in(opened.path)] if opened.path else []
    # A dataset in memory has no files to be known again by.
    job = _digest((_REVISION, format, seed, metres, bool(opened.path) or uuid.uuid4()), inputs)
    facts = {"layout": format, "dataset": facts}
    with export_folder(Path(folder), job, facts, overwrite=overwrite) as draft:
        import_module(f".{format}", __package__).write(source, draft)
    return Path(folder)


def _digest(settings: tuple[Any, ...], inputs: Iterable[Path]) -> str:
    sha = hashlib.sha256(repr(settings).encode())
    for path in inputs:
        status = path.stat()
        sha.update(repr((path.name, status.st_size, status.st_mtime_ns)).encode())
    return sha.hexdigest()


def _metres_per_unit(name: str, known: str | None, given: str | None) -> float | None:
    if known is None:
        return None if given is None else metres_per(given)
    if given is not None and metres_per(given) != 1:
        raise EigenposeError(f"{name} is already in metres; leave out --unit {given}.")
    return 1.0


def _facts(dataset: Dataset) -> dict[str, Any]:
    """What `import` cannot tell from images and poses."""
    record = dataset.record
    facts = {
        "views": record.views,
        "light_grid": record.light_grid,
        "unit": record.unit,
        "up": record.up,
        "orthographic": record.orthographic,
        "distortion": record.distortion,
        "seed": record.seed,
        "color": dataset.color,
    }
    if "lights" in dataset.arrays:
        facts |= {name: dataset.read(name).tolist() for name in ("lights", "lights_on_camera")}
    return facts
