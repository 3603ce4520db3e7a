"""Pairing the models that a user gives with an eigenspace's objects."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from ...core import EigenposeError
from ...scenes import Model, load_model
from ..training import TrainingSet
from .tuning import PAIRING

if TYPE_CHECKING:
    from .polishing import ModelFitter

ModelSource = Model | str | Path
# The last model of each object, so that a loop over `estimate` prepares it once.
_prepared: "WeakKeyDictionary[TrainingSet, tuple[str, ModelFitter]]" = WeakKeyDictionary()


def fitters_for(
    objects: Sequence[TrainingSet], given: ModelSource | Sequence[ModelSource] | None
) -> dict[int, "ModelFitter"]:
    """By the index of each object that one of the models is of."""
    fitters = {}
    for source in [given] if isinstance(given, ModelSource) else given or ():
        model, faults = load_model(source), []
        own = {}
        for index in _objects_like(model, objects):
            try:
                own[index] = _fitter(model, objects[index])
            except _MismatchError as fault:
                faults.append(str(fault))
        if not own:
            names = ", ".join(training.name for training in objects)
            cause = faults or [f"has the shape of none of this eigenspace's objects ({names})"]
            raise EigenposeError(
                f"{model.path or model.name} {cause[0]}; give the model that the training images "
                "show, with the same axes and origin."
            )
        if len(own) > 1:  # one shape under several labels
            same = [i for i in own if objects[i].model_hash == model.digest]
            named = [i for i in own if objects[i].name == model.name]
            own = {index: own[index] for index in same or named or own}
        fitters |= own
    return fitters


class _MismatchError(Exception):
    """The message completes "This model ..."."""


def _objects_like(model: Model, objects: Sequence[TrainingSet]) -> list[int]:
    shaped = [i for i, training in enumerate(objects) if _same_box(model, training)]
    photographed = [i for i, training in enumerate(objects) if training.radius is None]
    return shaped or [i for i in photographed if len(objects) == 1 or objects[i].name == model.name]


def _same_box(model: Model, training: TrainingSet) -> bool:
    """Whatever the unit: the dataset may have been rendered with --unit."""
    if training.radius is None:
        return False
    ours = np.array([training.center, training.extents]) / training.radius
    theirs = np.array([model.center, model.extents]) / model.radius
    return bool(np.abs(theirs - ours).max() < PAIRING.box_slack)


def _fitter(model: Model, training: TrainingSet) -> "ModelFitter":
    # These load the renderer.
    from .likeness import difference
    from .polishing import ModelFitter

    digest = f"{model.digest} {model.unit}"
    if (known := _prepared.get(training)) and known[0] == digest:
        return known[1]
    same = model.digest == training.model_hash
    if training.radius is not None and abs(training.radius / model.radius - 1) > PAIRING.box_slack:
        model = replace(model, vertices=model.vertices * (training.radius / model.radius))
    fitter = ModelFitter(model, training)
    if not same and (fault := difference(fitter.polisher, training)):
        raise _MismatchError(fault)
    _prepared[training] = digest, fitter
    return fitter
