"""The answer at the top of a report, and the caveats that go with it."""

from typing import NamedTuple

import numpy as np

from ...decomposition import Eigenspace
from ...decomposition.studies.trial import RIGHT_DEG, Trial, overlaps
from ...decomposition.training import TrainingSet

_CONFIDENT = 0.5
_TRUSTED, _USABLE = 0.95, 0.8  # shares of the test images that get the right pose
_FEW_QUERIES = 30


class Verdict(NamedTuple):
    tone: str  # yes, partly, no or untested
    answer: str
    sentence: str
    figures: dict[str, str]
    notes: list[str]


def percent(share: float) -> str:
    """Never rounded to all or to none, unless it is."""
    whole = round(100 * share)
    shown = f"{whole}" if 0 < whole < 100 or share in (0, 1) else ("> 99" if whole else "< 1")
    return f"{shown} %".replace(" ", "\u00a0")


def degrees(angle: float) -> str:
    return f"{angle:.{2 if angle < 1 else 1 if angle < 10 else 0}f}\u00b0"


def judge(space: Eigenspace, trial: Trial) -> Verdict:
    notes = [_coverage(space.objects), *_lighting(space)]
    if trial.kind == "untested":
        return _untested(trial, notes)
    hit, alike = trial.right, trial.equivalent
    n, median = len(hit), float(np.median(trial.error_deg))
    images = {"unseen": "unseen", "held out": "held-out", "training": "training"}[trial.kind]
    sentence = (
        f"{percent(hit.mean())} of {n:,} {images} images get a pose within {RIGHT_DEG}\u00b0, "
        f"and the median error is {degrees(median)}."
    )
    figures = {
        "median error": degrees(median),
        "within 1\u00b0": percent((trial.error_deg <= 1).mean()),
        f"within {RIGHT_DEG}\u00b0": percent(hit.mean()),
        "marked ambiguous": percent(trial.ambiguous.mean()),
    }
    if len(trial.space.objects) > 1:
        figures["objects named rightly"] = percent(trial.recognized.mean())
    if hit.mean() < _TRUSTED and alike.mean() >= 0.05:
        figures["right up to symmetry"] = percent((hit | alike).mean())
        sentence += f" Another {percent(alike.mean())} get one that a symmetry makes equivalent."
    tone, answer = _answer(hit.mean(), (hit | alike).mean())
    if trial.kind == "training":
        tone, answer = "untested", "Not tested on new views."
    elif n < _FEW_QUERIES and tone == "yes":
        tone, answer = "partly", "Probably, on few images."
    notes = [*_failures(trial, ~(hit | alike)), *notes, _method(trial)]
    if tone in ("partly", "no") and n >= _FEW_QUERIES:
        notes.append("More or larger training images, or estimate --model, may narrow the errors.")
    return Verdict(tone, answer, sentence, figures, notes)


def _answer(share_right: float, share_equivalent: float) -> tuple[str, str]:
    if share_right >= _TRUSTED:
        return "yes", "Yes."
    if share_equivalent >= _TRUSTED:
        return "partly", "Yes, up to its symmetry."
    return ("partly", "Mostly.") if share_equivalent >= _USABLE else ("no", "No.")


def _untested(trial: Trial, notes: list[str]) -> Verdict:
    space, alike = trial.space, percent(trial.ambiguous.mean())
    figures = {
        "training images": f"{len(space.coordinates):,}",
        "eigenimages": f"{space.k}",
        "of the energy kept": percent(min(space.energy[-1], 1)),
        "have a distant look-alike": alike,
    }
    sentence = (
        f"No unseen images were at hand. Of the training images, {alike} look more like a distant "
        "view or another object than like their neighbours."
    )
    cure = "To measure the pose error, write this report again with --queries DATASET."
    return Verdict("untested", "Not tested.", sentence, figures, [cure, *notes])


def _failures(trial: Trial, wrong: np.ndarray) -> list[str]:
    if trial.right.all():
        return [f"No test image failed; the largest error is {degrees(trial.error_deg.max())}."]
    if not wrong.any():
        return ["Every pose that missed is one that the model's symmetry makes equivalent."]
    silent = int(np.sum(wrong & (trial.confidence >= _CONFIDENT) & ~trial.ambiguous))
    notes = [
        f"{wrong.sum():,} of the test images failed, {silent:,} of them without warning: with a "
        f"confidence of {_CONFIDENT} or more, and no alternative pose."
    ]
    towards_camera = -trial.true_rotations[:, 2]
    axis = np.abs(towards_camera).argmax(axis=1)
    signs = np.where(towards_camera[np.arange(len(axis)), axis] > 0, "+", "\u2212")
    sides = np.char.add(signs, np.array(list("xyz"))[axis])
    for groups, words in ((trial.names, "of {}"), (sides, "seen from the model's {} side")):
        rates = {group: wrong[groups == group].mean() for group in np.unique(groups)}
        group = max(rates, key=rates.__getitem__)
        inside, rate = groups == group, wrong.mean()
        # Some group is always the worst: name it only if chance would hardly make it so.
        if rates[group] - rate > 3 * np.sqrt(rate * (1 - rate) / inside.sum()):
            notes.append(
                f"Images {words.format(group)} fail most: {percent(rates[group])} of them, against "
                f"{percent(wrong[~inside].mean())} of the rest."
            )
    return notes


def _coverage(objects: tuple[TrainingSet, ...]) -> str:
    reach = {
        "so3": "every orientation",
        "random": "every orientation",
        "ring": "one turn about the up axis, at one height",
        "roll": "one direction, as the camera rolls",
        "hemisphere": "upright views from above",
        None: "the poses that were listed",
    }
    kinds = [training.grid.kind if training.grid else None for training in objects]
    covered = dict.fromkeys(reach.get(kind, "upright views from all sides") for kind in kinds)
    rest = "" if set(kinds) <= {"so3", "random"} else " Other poses were not learnt."
    return f"The training views cover {'; and '.join(covered)}.{rest}"


def _lighting(space: Eigenspace) -> list[str]:
    return [
        f"At {percent(1 - overlap.separated.mean())} of the steps round {training.name}, light can "
        "change the image more than the step does, which can mislead the nearest-view search."
        for training, overlap in overlaps(space)
        if not overlap.separated.all()
    ]


def _method(trial: Trial) -> str:
    if trial.kind == "training":
        return (
            "The test images are at the training views, so these figures flatter the eigenspace. "
            "Test it on views between those."
        )
    if trial.kind == "held out":
        return (
            "For this test an eigenspace was built from every second view, and given the others. "
            "The real one has twice the views, and should do no worse."
        )
    if all(dataset.record.imported for dataset in trial.queries):
        return "The test images were imported, and their given poses are taken as exact."
    return (
        "The test images are renders with exact masks. Photographs, with their noise, clutter and "
        "other light, usually do worse."
    )
