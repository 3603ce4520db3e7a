"""Pairing the models that a user gives with an eigenspace's objects."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from ...core import EigenposeError, Lens, Rigid
from ...scenes import Model, load_model
from ..keyviews.appearance import OUTLINE, SHADING, describe
from ..keyviews.sight import look_at
from ..training import TrainingSet
from .tuning import PAIRING, REFINEMENT

if TYPE_CHECKING:
    from .polishing import ModelFitter

ModelSource = Model | str | Path
_SIGNS = np.array(list(product((1, -1), repeat=3)))  # of the axes; the first changes nothing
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
            except _Mismatch as fault:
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


class _Mismatch(Exception):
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
    from .polishing import ModelFitter  # loads the renderer

    digest = f"{model.digest} {model.unit}"
    if (known := _prepared.get(training)) and known[0] == digest:
        return known[1]
    same = model.digest == training.model_hash
    if training.radius is not None and abs(training.radius / model.radius - 1) > PAIRING.box_slack:
        model = replace(model, vertices=model.vertices * (training.radius / model.radius))
    fitter = ModelFitter(model, training)
    if not same:
        _check_views(fitter, training)
    _prepared[training] = digest, fitter
    return fitter


def _check_views(fitter: "ModelFitter", training: TrainingSet) -> None:
    """A mirror image has the same box as the part, so compare what a few key views show."""
    from ...render.engine import Shots

    keys, model = training.keys, fitter.model
    chosen = np.unique(np.linspace(0, len(keys.rotations) - 1, PAIRING.views).astype(int))
    radii = float(np.clip(np.median(keys.anchors[:, 2]) / (training.radius or 1), 1.5, 100))
    lens, misfits = Lens.centered(64, 64, 31 * np.sqrt(radii**2 - 1)), []
    for signs in _SIGNS:
        # A mirrored model's view is the mirrored view of the model in another pose.
        hand = signs.prod()
        rotations = np.array([[hand], [1], [1]]) * keys.rotations[chosen] * signs
        poses = Rigid(rotations, np.array([0, 0, radii * model.radius]))
        poses = (poses @ Rigid.from_translation(-model.center)).as_matrix()
        shots = Shots(lens, poses, -rotations[:, None, None, 2], 4)
        images, masks = fitter.polisher.engine.shoot(shots)
        images, masks = images[..., ::hand, 0].copy(), masks[..., ::hand].copy()
        spectra = describe([look_at(*view, None) for view in zip(images, masks, strict=True)])
        matches = (spectra[:, :SHADING] * keys.layers[chosen, :SHADING]).sum(axis=(2, 3, 4))
        misfits.append(np.maximum(1 - matches**2, 0))
    costs = np.log(np.add(misfits, PAIRING.least_misfits)) @ REFINEMENT.weights[:SHADING]
    gains = costs[0].mean() - costs.mean(axis=1)
    best, outlines = int(gains.argmax()), np.median(np.array(misfits)[..., OUTLINE], axis=1)
    if gains[best] > PAIRING.margin and outlines[best] < PAIRING.same_outline:
        mirrored = (gains[_SIGNS.prod(axis=1) < 0] > gains[best] - PAIRING.margin / 2).any()
        how = "is the mirror image of" if mirrored else "is turned half round from"
        raise _Mismatch(f"{how} {training.name}")
    if training.radius is not None and outlines[0] > PAIRING.other_outline:
        raise _Mismatch(f"fills the same box as {training.name}, but has another shape")
