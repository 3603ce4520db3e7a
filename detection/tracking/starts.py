"""Starting poses, as users give them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Rigid
from ...scenes import Model
from ...scenes.rotations import nearest_rotations

_FARTHEST_RADII = 500


def read_starts(start: Any, models: Sequence[Model]) -> dict[str, Rigid]:
    """Camera-from-object poses by the model's name, for those that have one.

    `start` is a `Rigid`, a detection or its plain data, a list of detections, what `detect` or
    `track` prints as JSON, or the path of a file that holds any of those. A model takes its first.
    """
    title, names = "The start", [model.name for model in models]
    if isinstance(start, str | Path):
        title, start = str(start), _parsed(Path(start))
    entries = [
        each
        for entry in (start if isinstance(start, list | tuple) else [start])
        for each in _entries(entry, title)
    ]
    if len(entries) == len(names) == 1:
        entries[0] = {**entries[0], "object": names[0]}
    poses: dict[str, Rigid] = {}
    for entry in entries:
        if "object" not in entry:
            raise EigenposeError(
                f'{title} must say which model each pose is for, as in "object": "{names[0]}".'
            )
        if (name := entry["object"]) in names and name not in poses:
            poses[name] = _pose(entry, models[names.index(name)], title)
    if not poses:
        raise EigenposeError(f"{title} has no pose for {' or '.join(names)}.")
    return poses


def _parsed(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise EigenposeError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise EigenposeError(f"{path} is not valid JSON ({error}).") from None


def _entries(entry: Any, title: str) -> list[Mapping[str, Any]]:
    if isinstance(entry, Rigid):
        entry = {"rotation": entry.rotation, "translation": entry.translation}
    elif hasattr(entry, "as_dict"):
        entry = entry.as_dict()
    if not isinstance(entry, Mapping):
        raise EigenposeError(f"{title} must hold a rotation and a translation, or a list of them.")
    if isinstance(entry.get("detections"), list):
        return [each for one in entry["detections"] for each in _entries(one, title)]
    return [] if entry.get("lost") or "error" in entry else [entry]


def _pose(entry: Mapping[str, Any], model: Model, title: str) -> Rigid:
    try:
        rotation = np.array(entry["rotation"], float).reshape(3, 3)
        translation = np.array(entry["translation"], float).reshape(3)
    except (KeyError, TypeError, ValueError):
        raise EigenposeError(
            f"{title} needs a rotation of 3 x 3 numbers and a translation of 3 for {model.name}."
        ) from None
    rotation, wrong = nearest_rotations(rotation)
    if wrong:
        raise EigenposeError(f"The rotation of {model.name} in {title} is not a rotation matrix.")
    unit = "metres" if model.unit else "its file's own numbers"
    if entry.get("unit") not in (None, model.unit):
        raise EigenposeError(
            f"{title} gives lengths in {entry['unit']}, and those of {model.name} are in {unit}; "
            "give the model's --unit, and the translation in metres."
        )
    pose = Rigid(rotation, translation)
    distance = (pose @ model.center)[2] / model.radius
    if not (np.isfinite(translation).all() and 1 < distance < _FARTHEST_RADII):
        raise EigenposeError(
            f"{title} puts {model.name} {distance:.3g} of its radii in front of the camera, where "
            f"it cannot be followed. The translation must be in {unit}, with z pointing away from "
            "the camera; a model in millimetres needs --unit mm."
        )
    return pose
