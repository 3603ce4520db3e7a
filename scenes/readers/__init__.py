"""Model files in, one reader per format."""

import codecs
import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ..model import Model
from ..samples import PREFIX, sample_model
from .assembly import check_triangles, in_metres
from .cutouts import cut_out
from .strays import check_strays
from .textures import warn

# Each names a module here with `read(path)`, imported when a file needs it.
_READERS = {
    ".stl": "stl",
    ".obj": "obj",
    ".ply": "ply",
    ".off": "off",
    ".gltf": "gltf",
    ".glb": "gltf",
    ".3mf": "threemf",
    ".dae": "dae",
    ".fbx": "fbx",
    **dict.fromkeys([".step", ".stp", ".iges", ".igs"], "step"),
    **dict.fromkeys([".usd", ".usda", ".usdc", ".usdz", ".blend"], "blender"),
}
MODEL_SUFFIXES = tuple(_READERS)
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def metres_per(unit: str) -> float:
    if unit not in _METRES:
        raise EigenposeError(f"The unit must be m, cm, mm, in or ft, not {unit!r}.")
    return _METRES[unit]


def find_models(folder: str | Path) -> list[Path]:
    """The model files in a folder and its subfolders, sorted; hidden ones are passed over."""
    return sorted(
        path
        for path in Path(folder).rglob("*")
        if path.suffix.lower() in _READERS
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _reader_for(path: Path) -> str:
    if not path.is_file():
        cause = "is a folder, not a model file" if path.is_dir() else "does not exist"
        raise EigenposeError(f"{path} {cause}; name a model file, or sample:bracket.")
    if path.suffix.lower() not in _READERS:
        known = " ".join(MODEL_SUFFIXES)
        raise EigenposeError(f"{path} is in no model format that is read; use one of {known}.")
    if not path.stat().st_size:
        raise EigenposeError(f"{path} is empty; export it again.")
    with path.open("rb") as file:
        if file.read(24) == b"version https://git-lfs.":
            raise EigenposeError(f"{path} is only a Git LFS pointer; run git lfs pull.")
    return _READERS[path.suffix.lower()]


def _cause(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "its text is in UTF-16, not UTF-8"
    if isinstance(error, EOFError):
        return "it is truncated"
    said = " ".join(str(error).split())[:200]
    return said if type(error) is ValueError else f"it is truncated or damaged ({said})"


def _read(path: Path) -> Model:
    try:
        reader = _reader_for(path)
    except OSError as error:
        raise EigenposeError(f"{path} cannot be opened: {error.strerror}.") from error
    if reader == "blender":
        from ..blender import read_with_blender as read
    else:
        read = importlib.import_module(f".{reader}", __name__).read
    try:
        with np.errstate(all="ignore"):  # NaN is refused by name afterwards
            return cut_out(read(path), path)
    except EigenposeError:
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        kind, cause = path.suffix[1:].upper(), _cause(path, error)
        raise EigenposeError(
            f"{path} is not valid {kind}: {cause}. Copy or export it again."
        ) from error


def _has_area(model: Model) -> bool:
    for start in range(0, len(model.faces), 4096):
        a, b, c = model.vertices[model.faces[start : start + 4096].T]
        if (np.abs(np.cross(b - a, c - a)) > 1e-14 * model.radius**2).any():
            return True
    return False


def _check(model: Model) -> None:
    where = model.path or Path(model.name)
    if not len(model.faces):
        raise EigenposeError(f"{where} has no faces; export a surface mesh, not points or curves.")
    check_triangles(len(model.faces), where)
    if not np.isfinite(model.vertices).all():
        raise EigenposeError(f"{where} has NaN or infinite coordinates; mend or remove them.")
    if not _has_area(model):
        raise EigenposeError(f"{where} has no faces with any area; export it with more digits.")


def load_model(source: Model | str | Path, unit: str | None = None, up: str | None = None) -> Model:
    """Read a model file or a sample, or take a model in hand, and apply a unit and an up axis.

    `unit` is that of the numbers in the file, in place of any that the file declares.
    """
    metres = None if unit is None else metres_per(unit)
    if up not in (None, "x", "y", "z"):
        raise EigenposeError(f"The up axis must be x, y or z, not {up!r}.")
    if isinstance(source, Model):
        model = source
    elif str(source).startswith(PREFIX):
        model = sample_model(str(source))
    else:
        path = Path(source)
        model = replace(_read(path), name=path.stem, path=path, source=str(path.absolute()))
    if metres and model.path and _READERS.get(model.path.suffix.lower()) == "step":
        warn(model.path, f"STEP and IGES files are read in the unit they state, not as {unit}.")
    elif metres:
        model = in_metres(model, metres)
    model = replace(model, up=up) if up else model
    _check(model)
    if not isinstance(source, Model):
        check_strays(model, Path(source))
    return model
