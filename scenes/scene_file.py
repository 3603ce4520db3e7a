"""Scene files: the models and options of a render, in TOML."""

import difflib
import glob
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core import EigenposeError
from .options import OPTIONS
from .samples import PREFIX
from .values import Option, number, parse_value, switch, whole, word

_SIZE, _INTRINSICS = ("width", "height"), ("fx", "fy", "cx", "cy")
_SPELLINGS = {
    "models": "model",
    "colour": "color",
    "centre": "center",
    "normalise": "normalize",
    "k": "intrinsic_matrix",
}
_MODEL_KEYS = {"path": "model", "file": "model"}
_BUILD_KEYS = {"color": "color_eigenspace", "colour": "color_eigenspace"}
# `build_eigenspace` checks their values.
BUILD_SETTINGS = {
    "method": Option(word, "auto|harmonic|svd", ""),
    "normalize": Option(word, "full|intensity|none", ""),
    "subspace": Option(word, "principal|discriminative", ""),
    "k": Option(lambda value: word(value) if str(value).isalpha() else whole(value), "N", ""),
    "energy": Option(number, "NUMBER", ""),
    "energy_step": Option(number, "NUMBER", ""),
    **{name: Option(switch, "", "") for name in ("keep_ties", "center", "color_eigenspace")},
}
# Tables only group keys. TOML puts a key in whichever table is above it, so each takes them all.
# These are further spellings, which hold in one table alone.
_TABLES = {
    "model": _MODEL_KEYS,
    "models": _MODEL_KEYS,
    "views": {"grid": "views", "path": "poses", "file": "poses"},
    "lights": {
        "grid": "lights",
        "direction": "direction",
        "frame": "lights_frame",
        "per_view": "lights_per_view",
    },
    "camera": {"path": "camera", "file": "camera", "calibration": "camera"},
    "build": _BUILD_KEYS,
    "eigenspace": _BUILD_KEYS,
    **{name: {} for name in ("material", "render", "cycles", "scene", "intrinsics", "size")},
}


def _known(written: str, choices: list[str], place: str) -> str:
    key = written.strip().lower().replace("-", "_").replace(" ", "_")
    if key not in choices:
        nearest = difflib.get_close_matches(key, choices, 1, 0)[0]
        raise EigenposeError(f"No {place} is called {written!r}; did you mean {nearest!r}?")
    return key


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _entries(
    table: dict[str, Any], options: Mapping[str, Option], groups: Sequence[str], name: str = ""
) -> Iterator[tuple[str, Any]]:
    """Every value in a table and the tables within it, under its key's canonical name."""
    known = {*options, *_SIZE, *_INTRINSICS, "model"}
    allowed = known | {"intrinsic_matrix"} | ({"direction"} if "lights" in options else set())
    spellings = _SPELLINGS | _TABLES.get(name, {})
    keys = {key: key for key in sorted(known)}
    keys |= {written: key for written, key in spellings.items() if key in allowed}
    for written, value in table.items():
        if not any(isinstance(item, dict) for item in _listed(value)):
            key = keys[_known(written, list(keys), f"key in [{name}]" if name else "key")]
            if key == "intrinsic_matrix" and not isinstance(value, list):
                key = "k"  # the number of eigenimages, since letter case does not matter
            yield key, value
            continue
        inner = _known(written, [*_TABLES, *groups], "table")
        for item in _listed(value):
            item = item if isinstance(item, dict) else {inner: item}
            yield from _entries(item, options, groups, inner)


def _path(value: str) -> Path:
    if any(character < " " for character in value):
        raise EigenposeError(f"In {value!r} a backslash was read as an escape; use / in paths.")
    return Path(value.strip().replace("\\", "/")).expanduser()


def _models(value: Any, folder: Path) -> list[Path | str]:
    if not isinstance(value, str) or not value.strip():
        raise EigenposeError(f"A model is a path in quotes, not {value!r}.")
    written = _path(value)
    if value.strip().startswith(PREFIX):
        return [value.strip()]
    if "*" not in value:
        return [folder / written]
    matches = glob.glob(str(written), root_dir=folder, recursive=True)  # noqa: PTH207
    if not matches:
        raise EigenposeError(f"No file matches {value!r} in {folder}.")
    return [folder / match for match in sorted(matches)]


def _scene(
    document: dict[str, Any], folder: Path, options: Mapping[str, Option], groups: Sequence[str]
) -> tuple[list[Path | str], dict[str, Any]]:
    models, lights, values = [], [], {}

    def put(key: str, value: Any) -> None:
        if key in options and options[key].is_path and isinstance(value, str):
            value = folder / _path(value)
        value = parse_value(key, value, options) if key in options else value
        if values.setdefault(key, value) != value:
            raise EigenposeError(f"{key} is given as {values[key]!r} and as {value!r}; keep one.")

    for key, value in _entries(document, options, groups):
        if key == "model":
            models += [model for item in _listed(value) for model in _models(item, folder)]
        elif key == "lights" and options[key] is OPTIONS[key]:
            lights += [parse_value(key, item, options) for item in _listed(value)]
        elif key == "direction":
            lights.append("dir:" + ",".join(map(str, _listed(value))))
        elif key == "intrinsic_matrix":
            put("intrinsics", value)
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


def read_scene_file(
    path: str | Path, options: Mapping[str, Option] = OPTIONS, groups: Sequence[str] = ()
) -> tuple[list[Path | str], dict[str, Any]]:
    """The models that a scene file names, and its options as `make_scene` takes them.

    A model is a sample's name, or the path of a file or folder, taken from the file's own folder.
    Another command passes its own table of `options`, and names further tables in `groups`.
    """
    models, values = _read(Path(path), {**BUILD_SETTINGS, **options}, groups)
    return models, {name: value for name, value in values.items() if name in options}


def read_build_settings(path: str | Path) -> dict[str, Any]:
    """What a scene file says of its eigenspace, as keywords of `build_eigenspace`."""
    values = _read(Path(path), BUILD_SETTINGS | OPTIONS, ())[1]
    return {
        name.removesuffix("_eigenspace"): values[name] for name in BUILD_SETTINGS if name in values
    }


def _read(
    path: Path, options: Mapping[str, Option], groups: Sequence[str]
) -> tuple[list[Path | str], dict[str, Any]]:
    try:
        return _scene(tomllib.loads(path.read_text("utf-8-sig")), path.parent, options, groups)
    except OSError as error:
        raise EigenposeError(f"{path} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise EigenposeError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        cure = "Put text in straight quotes, write paths with / and decimals with a point."
        raise EigenposeError(f"{path} is not valid TOML: {error}.\n{cure}") from error
    except EigenposeError as error:
        raise EigenposeError(f"{path}: {error}") from error
