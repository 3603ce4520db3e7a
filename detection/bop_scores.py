"""Scoring BOP results against a set's truth."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError, Lens, Rigid
from ..core.image_files import open_image
from ..render.importing import bop
from ..scenes import Symmetries, load_model
from .bop import BopResult, read_results, read_wanted
from .pose_errors import add_error, add_s_error, passed_thresholds, pose_errors

_ADD_WITHIN = 0.1  # of the diameter
_SYMMETRY_STEP_DEG = 1.15  # as in BOP's toolkit: no point moves more than 1 % of the diameter
_MOST_POINTS = 5000
_MEASURES = "mssd", "mspd", "add", "add_s"


class _Shape(NamedTuple):
    points: np.ndarray
    diameter: float
    symmetries: Rigid


def _symmetries(info: dict[str, Any]) -> Rigid:
    discrete = Rigid.from_matrix(np.reshape(info.get("symmetries_discrete", []), (-1, 4, 4)))
    every, turns = Rigid.concatenate([Rigid.identity((1,)), discrete]), []
    for each in info.get("symmetries_continuous", []):
        axes = np.array([each["axis"]]) / np.linalg.norm(each["axis"])
        turns.append(
            Symmetries(axes=axes, center=np.array(each["offset"])).transforms(_SYMMETRY_STEP_DEG)
        )
    return Rigid.concatenate([turn @ each for turn in turns for each in every]) if turns else every


def _matched(errors: np.ndarray, passed: np.ndarray) -> np.ndarray:
    """Which truths (columns) are found, when each estimate in turn takes the nearest free one."""
    found = np.zeros(errors.shape[1], bool)
    for row, allowed in zip(errors, passed, strict=True):
        if (free := allowed & ~found).any():
            found[np.where(free, row, np.inf).argmin()] = True
    return found


def _recalls(shape: _Shape, lens: Lens, estimates: Rigid, truths: Sequence[Rigid]) -> np.ndarray:
    """(truth, measure): the share of that measure's thresholds at which it is found."""
    errors = [pose_errors(*shape, lens, estimates, truth) for truth in truths]
    passed, recalls = np.stack([passed_thresholds(each) for each in errors], axis=-1), []
    for kind in range(2):
        sizes = np.stack([each[kind] for each in errors], axis=1)
        recalls.append(np.mean([_matched(sizes, each) for each in passed[kind].swapaxes(0, 1)], 0))
    for error in (add_error, add_s_error):
        sizes = [error(shape.points, pose, truth) for pose in estimates for truth in truths]
        sizes = np.reshape(sizes, (-1, len(truths)))
        recalls.append(_matched(sizes, sizes < _ADD_WITHIN * shape.diameter))
    return np.column_stack(recalls)


def _means(recalls: Sequence[np.ndarray]) -> dict[str, float]:
    shares = dict(zip(_MEASURES, np.mean(recalls, axis=0).tolist(), strict=True))
    return {"targets": len(recalls), "mean_recall": (shares["mssd"] + shares["mspd"]) / 2, **shares}


def score_bop(
    root: str | Path,
    results: str | Path | Sequence[BopResult],
    *,
    split: str = "test",
    targets: str | Path | None = None,
) -> dict[str, Any]:
    """The average recalls of MSSD and MSPD, their mean, and the shares that pass ADD and ADD-S,
    in all and for each object. A target's most visible instances meet as many of its best results.
    """
    root, estimates, recalls = Path(root), defaultdict(list), defaultdict(list)
    rows = read_results(results) if isinstance(results, str | Path) else results
    for result in sorted(rows, key=lambda each: -each.score):
        estimates[result[:3]].append(result.camera_from_object)
    wanted, images, paths = read_wanted(root, split, targets)
    truth, infos = bop.read_truth(root, split), bop.read_models_info(root)

    @cache
    def shape(number: int) -> _Shape:
        if "diameter" not in infos.get(number, {}):
            raise EigenposeError(f"The models_info.json of {root} has no diameter for {number}.")
        vertices, info = load_model(paths[number]).vertices, infos[number]
        return _Shape(
            vertices[:: 1 + len(vertices) // _MOST_POINTS], info["diameter"], _symmetries(info)
        )

    for key, counts in wanted.items():
        with open_image(images[key].path) as image:
            lens = Lens.from_K(*image.size, images[key].K)
        for number, count in counts.items():
            shown = [each for each in truth.get(key, []) if each.object_id == number]
            if not shown:
                raise EigenposeError(
                    f"{split} has no true object {number} in image {key[1]} of scene {key[0]}."
                )
            shown.sort(key=lambda each: -(each.visible_fraction or 0))
            truths = [each.camera_from_object for each in shown[:count]]
            poses = Rigid.stack(estimates[*key, number][:count])
            recalls[number] += list(_recalls(shape(number), lens, poses, truths))
    every = [row for each in recalls.values() for row in each]
    return _means(every) | {"objects": {str(n): _means(recalls[n]) for n in sorted(recalls)}}
