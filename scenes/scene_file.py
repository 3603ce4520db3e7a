"""Scene files: the models and options of a render, in TOML."""

import difflib
import glob
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core import EigenposeError
from .options import OPTIONS, parse_option
from .samples import PREFIX

_SIZE, _INTRINSICS = ("width", "height"), ("fx", "fy", "cx", "cy")
# Tables only group keys. TOML puts a key in whichever table is above it, so each takes them all.
_KEYS = {key: key for key in (*OPTIONS, *_SIZE, *_INTRINSICS, "k", "model")}
_KEYS |= {"models": "model", "colour": "color"}
_MODEL_KEYS = {"path": "model", "file": "model"}
_TABLES = {
    "model": _MODEL_KEYS,
    "models": _MODEL_KEYS,
    "views": {"grid": "views"},
    "lights": {"grid": "lights", "direction": "direction", "frame": "lights_frame"},
    **{name: {} for name in ("camera", "material", "render", "cycles", "scene")},
}


def _known(written: str, choices: list[str], place: str) -> str:
    key = written.strip().lower().replace("-", "_").replace(" ", "_")
    if key not in choices:
        nearest = difflib.get_close_matches(key, choices, 1, 0)[0]
        raise EigenposeError(f"No {place} is called {written!r}; did you mean {nearest!r}?")
    return key


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _entries(table: dict[str, Any], name: str = "") -> Iterator[tuple[str, Any]]:
    """Every value in a table and the tables within it, under its key's canonical name."""
    keys = _KEYS | _TABLES.get(name, {})
    for written, value in table.items():
        if not any(isinstance(item, dict) for item in _listed(value)):
            place = f"key in [{name}]" if name else "key"
            yield keys[_known(written, list(keys), place)], value
            continue
        inner = _known(written, [*_TABLES, "intrinsics", "size"], "table")
        for item in _listed(value):
            yield from _entries(item if isinstance(item, dict) else {inner: item}, inner)


def _models(value: Any, folder: Path) -> list[Path | str]:
    if not isinstance(value, str) or not value.strip():
        raise EigenposeError(f"A model is a path in quotes, not {value!r}.")
    if any(character < " " for character in value):
        raise EigenposeError(f"In {value!r} a backslash was read as an escape; use / in paths.")
    if value.strip().startswith(PREFIX):
        return [value.strip()]
    written = Path(value.strip().replace("\\", "/")).expanduser()
    if "*" not in value:
        return [folder / written]
    matches = glob.glob(str(written), root_dir=folder, recursive=True)  # noqa: PTH207
    if not matches:
        raise EigenposeError(f"No file matches {value!r} in {folder}.")
    return [folder / match for match in sorted(matches)]


def _from_matrix(matrix: Any) -> list[Any]:
    match [number for row in _listed(matrix) for number in _listed(row)]:
        case [fx, 0, cx, 0, fy, cy, 0, 0, 1]:
            return [fx, fy, cx, cy]
    raise EigenposeError(f"K takes [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], not {matrix}.")


def _scene(document: dict[str, Any], folder: Path) -> tuple[list[Path | str], dict[str, Any]]:
    models, lights, values = [], [], {}

    def put(key: str, value: Any) -> None:
        value = parse_option(key, value) if key in OPTIONS else value
        if values.setdefault(key, value) != value:
            raise EigenposeError(f"{key} is given as {values[key]!r} and as {value!r}; keep one.")

    for key, value in _entries(document):
        if key == "model":
            models += [model for item in _listed(value) for model in _models(item, folder)]
        elif key == "lights":
            lights += [parse_option(key, item) for item in _listed(value)]
        elif key == "direction":
            lights.append("dir:" + ",".join(map(str, _listed(value))))
        elif key == "k":
            put("intrinsics", _from_matrix(value))
        else:
            put(key, value)
    if lights:
        put("lights", "+".join(lights))
    for key, parts in (("size", _SIZE), ("intrinsics", _INTRINSICS)):
        if given := [part for part in parts if part in values]:
            if missing := [part for part in parts if part not in values]:
                raise EigenposeError(f"{given[0]} is given without {' or '.join(missing)}.")
            put(key, [values.pop(part) for part in parts])
    return list(dict.fromkeys(models)), values


def read_scene_file(path: str | Path) -> tuple[list[Path | str], dict[str, Any]]:
    """The models that a scene file names, and its options as `make_scene` takes them.

    A model is a sample's name, or the path of a file or folder, taken from the file's own folder.
    """
    path = Path(path)
    try:
        return _scene(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except OSError as error:
        raise EigenposeError(f"{path} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise EigenposeError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        cure = "Put text in straight quotes, write paths with / and decimals with a point."
        raise EigenposeError(f"{path} is not valid TOML: {error}.\n{cure}") from error
    except EigenposeError as error:
        raise EigenposeError(f"{path}: {error}") from error
