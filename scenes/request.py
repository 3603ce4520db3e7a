"""What a command's MODEL and flags ask for, once a scene file or a folder is opened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..core import EigenposeError
from .model import Model
from .readers import find_models
from .scene_file import read_build_settings, read_scene_file

# Other ways to say one thing. A flag for one sets aside what a scene file says of the others.
_ALTERNATIVES = (
    {"views", "poses"},
    {"camera", "intrinsics"},
    {"k", "energy", "energy_step"},
)


class Request(NamedTuple):
    models: list[Model | Path | str]
    options: dict[str, Any]  # for `make_scene`
    build: dict[str, Any]  # a scene file's keywords for `build_eigenspace`
    several: bool  # more than one model or a folder, so each gets a dataset in a folder


def overridden(from_file: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """A scene file's settings, with flags taking their place."""
    dropped = {name for group in _ALTERNATIVES if group & flags.keys() for name in group}
    return {name: value for name, value in from_file.items() if name not in dropped} | {**flags}


def read_request(source: Model | str | Path, flags: Mapping[str, Any]) -> Request:
    """`source` is a model, a folder of them or a scene file."""
    if isinstance(source, Model):
        return Request([source], {**flags}, {}, False)
    entries, options, build = [source], {}, {}
    if Path(source).suffix.lower() == ".toml":
        (entries, options), build = read_scene_file(source), read_build_settings(source)
    folders = [entry for entry in entries if Path(entry).is_dir()]
    models: list[Model | Path | str] = [
        model
        for entry in entries
        for model in (find_models(entry) if entry in folders else [entry])
    ]
    if not models:
        raise EigenposeError(f"{source} names or holds no model file.")
    return Request(models, overridden(options, flags), build, len(models) > 1 or bool(folders))
