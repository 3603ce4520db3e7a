"""Pairing the models that a user gives with an eigenspace's objects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core import EigenposeError
from ...scenes import Model, load_model
from ..training import TrainingSet

if TYPE_CHECKING:
    from .polish import Polisher

ModelSource = Model | str | Path
_SLACK = 0.05  # of the radius: another tessellation, or a simplified copy, still matches


def polishers_for(
    objects: Sequence[TrainingSet], given: ModelSource | Sequence[ModelSource] | None
) -> dict[int, "Polisher"]:
    """By the index of each object that one of the models is of."""
    polishers = {}
    for source in [given] if isinstance(given, ModelSource) else given or ():
        model = load_model(source)
        for index in _objects_of(model, objects, model.path or model.name):
            polishers[index] = _polisher(model, objects[index])
    return polishers


def _objects_of(model: Model, objects: Sequence[TrainingSet], name: str | Path) -> list[int]:
    shaped = [i for i, training in enumerate(objects) if _same_shape(model, training)]
    if len(shaped) > 1:  # one shape under several labels
        same = [i for i in shaped if objects[i].model_hash == model.digest]
        shaped = same or [i for i in shaped if objects[i].name == model.name] or shaped
    photographed = [i for i, training in enumerate(objects) if training.radius is None]
    if found := shaped or [
        i for i in photographed if len(objects) == 1 or objects[i].name == model.name
    ]:
        return found
    names = ", ".join(training.name for training in objects)
    raise EigenposeError(
        f"{name} has the shape of none of this eigenspace's objects ({names}); give the model "
        "that the training images show, with the same axes and origin."
    )


def _same_shape(model: Model, training: TrainingSet) -> bool:
    """Whatever the unit: the dataset may have been rendered with --unit."""
    if training.radius is None:
        return False
    ours = np.array([training.center, training.extents]) / training.radius
    return bool(
        np.abs(np.array([model.center, model.extents]) / model.radius - ours).max() < _SLACK
    )


@lru_cache(maxsize=8)
def _polisher(model: Model, training: TrainingSet) -> "Polisher":
    from .polish import Polisher  # loads the renderer

    if training.radius is not None and abs(training.radius / model.radius - 1) > _SLACK:
        model = replace(model, vertices=model.vertices * (training.radius / model.radius))
    return Polisher(model, training.scene.get("material", {}))
