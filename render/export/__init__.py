"""Datasets in other tools' formats. A new format is a module with `write`, named in `FORMATS`."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ...scenes.readers import metres_per
from ..dataset import Dataset, open_dataset
from .folder import export_folder
from .pixels import Backgrounds, Source

FORMATS = ("png", "bop", "nerf")


def export_dataset(
    dataset: Dataset | str | Path,
    folder: str | Path,
    format: str = "png",
    *,
    backgrounds: str | Path | None = None,
    seed: int = 0,
    unit: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a dataset into `folder`, which must be new, empty or, with `overwrite`, an export.

    `backgrounds` is a folder of pictures to put behind the object, chosen and cropped by `seed`.
    `unit` names the unit of a model that was rendered without one.
    """
    if format not in FORMATS:
        raise EigenposeError(f"No format is called {format!r}; choose {', '.join(FORMATS)}.")
    if seed < 0:
        raise EigenposeError(f"seed must be 0 or more, not {seed}.")
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    behind = None if backgrounds is None else Backgrounds(Path(backgrounds), dataset, seed)
    source = Source(dataset, behind, _metres_per_unit(dataset, unit))
    facts = {"layout": format, "dataset": _facts(dataset)}
    with export_folder(Path(folder), facts, overwrite=overwrite) as draft:
        import_module(f".{format}", __package__).write(source, draft)
    return Path(folder)


def _metres_per_unit(dataset: Dataset, unit: str | None) -> float | None:
    if dataset.attrs["unit"] is None:
        return None if unit is None else metres_per(unit)
    if unit is not None and metres_per(unit) != 1:
        raise EigenposeError(f"{dataset.name} is already in metres; leave out --unit {unit}.")
    return 1.0


def _facts(dataset: Dataset) -> dict[str, Any]:
    """What `import` cannot tell from images and poses."""
    facts = {
        key: dataset.attrs[key] for key in ("views", "light_grid", "unit", "up", "orthographic")
    }
    facts |= {"seed": dataset.attrs["scene"].get("seed", 0), "color": dataset.color}
    if "lights" in dataset.arrays:
        facts |= {name: dataset.read(name).tolist() for name in ("lights", "lights_on_camera")}
    return facts
