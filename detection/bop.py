"""BOP's localisation task: running it, its results file, and scoring that against a set's truth."""

import csv
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError, Lens, Rigid
from ..core.image_files import open_image
from ..core.replacing import Output
from ..core.workers import progress
from ..render.importing import bop
from ..scenes import Symmetries, load_model
from .detector import Detector
from .pose_errors import add_error, add_s_error, passed_thresholds, pose_errors

_COLUMNS = ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
_ADD_WITHIN = 0.1  # of the diameter
_SYMMETRY_STEP_DEG = (
    1.15  # as in BOP's toolkit, no point moves more than a hundredth of the diameter
)
_MOST_POINTS = 5000


class BopResult(NamedTuple):
    scene_id: int
    image_id: int
    object_id: int
    score: float
    camera_from_object: Rigid  # in millimetres
    seconds: float  # for the whole image


def _is_results(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).strip() == ",".join(_COLUMNS).encode()


_RESULTS = Output("a BOP results file", _is_results)


def detect_bop(
    root: str | Path,
    output: str | Path | None = None,
    *,
    split: str = "test",
    targets: str | Path | None = None,
    depth: bool = True,
) -> list[BopResult]:
    """Find each target's instances, and write BOP's results CSV to `output`. No truth is read."""
    root = Path(root)
    if output is not None:
        _RESULTS.check(Path(output))
    images, paths = bop.read_images(root, split), bop.read_models(root)
    wanted = _by_image(bop.read_targets(root, targets and Path(targets)))  # pyright: ignore[reportArgumentType]
    ids = sorted({number for counts in wanted.values() for number in counts})
    if absent := [key for key in wanted if key not in images]:
        raise EigenposeError(
            f"The targets name image {absent[0][1]} of scene {absent[0][0]}, which the split "
            f"{split} lacks; choose the --split and --targets that belong together."
        )
    if unknown := set(ids) - set(paths):
        raise EigenposeError(
            f"The targets name object {min(unknown)}, which has no model in {root}."
        )
    detector, results = Detector([paths[number] for number in ids], "mm"), []
    id_of = {paths[number].stem: number for number in ids}
    for key, counts in progress(wanted.items(), len(wanted), "detect"):
        capture, start = images[key].capture(depth), time.perf_counter()
        found = detector.detect(capture, count=[counts[number] for number in ids])
        seconds = time.perf_counter() - start
        results += [
            BopResult(
                *key,
                id_of[each.object],
                each.confidence,
                each.camera_from_object.scaled(1 / bop.METRES_PER_MM),
                seconds,
            )
            for each in found
        ]
    if output is not None:
        write_results(Path(output), results)
    return results


def _by_image(targets: Sequence[bop.BopTarget]) -> dict[tuple[int, int], Counter[int]]:
    wanted = defaultdict(Counter)
    for target in targets:
        if target.instances > 0:
            wanted[target.scene_id, target.image_id][target.object_id] += target.instances
    if not wanted:
        raise EigenposeError("The targets file asks for no instance.")
    return wanted


def write_results(path: Path, results: Sequence[BopResult]) -> None:
    with _RESULTS.replacing(path) as draft, draft.open("w", newline="", encoding="ascii") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for *head, pose, seconds in results:
            numbers = (
                " ".join(map(str, each.ravel().tolist()))
                for each in (pose.rotation, pose.translation)
            )
            writer.writerow([*head, *numbers, seconds])


def read_results(path: str | Path) -> list[BopResult]:
    """Any method's results CSV."""
    results, line = [], 0
    try:
        with Path(path).open(newline="", encoding="utf-8-sig") as file:
            for line, row in enumerate(csv.reader(file), 1):  # noqa: B007
                if any(row) and row[0].strip() != _COLUMNS[0]:
                    scene, image, number, score, rotation, translation, seconds = row
                    pose = Rigid(
                        np.array(rotation.split(), float).reshape(3, 3),
                        np.array(translation.split(), float),
                    )
                    results.append(
                        BopResult(
                            int(scene), int(image), int(number), float(score), pose, float(seconds)
                        )
                    )
    except OSError as error:
        raise EigenposeError(f"{path} cannot be opened: {error.strerror}.") from None
    except (ValueError, csv.Error):
        raise EigenposeError(
            f"{path}, line {line}: this is not a row of {','.join(_COLUMNS)}."
        ) from None
    return results


class TargetScore(NamedTuple):
    """How one true instance was found."""

    object_id: int
    visible_fraction: float
    mssd: float  # the share of BOP's thresholds at which it was
    mspd: float
    add: bool  # within a tenth of the diameter
    add_s: bool


def _symmetries(info: dict[str, Any]) -> Rigid:
    discrete = Rigid.from_matrix(np.reshape(info.get("symmetries_discrete", []), (-1, 4, 4)))
    every = Rigid.concatenate([Rigid.identity((1,)), discrete])
    turns = [
        Symmetries(
            axes=np.array([each["axis"]]) / np.linalg.norm(each["axis"]),
            center=np.array(each["offset"]),
        ).transforms(_SYMMETRY_STEP_DEG)
        for each in info.get("symmetries_continuous", [])
    ]
    return Rigid.concatenate([turn @ each for turn in turns for each in every]) if turns else every


def _matched(errors: np.ndarray, passed: np.ndarray) -> np.ndarray:
    """Which truths are found, when each estimate in turn takes the nearest one that is free."""
    found = np.zeros(errors.shape[1], bool)
    for row, allowed in zip(errors, passed, strict=True):
        if (free := allowed & ~found).any():
            found[np.where(free, row, np.inf).argmin()] = True
    return found


def score_targets(
    root: str | Path,
    results: str | Path | Sequence[BopResult],
    *,
    split: str = "test",
    targets: str | Path | None = None,
) -> Iterator[TargetScore]:
    """Each target's most visible instances, against as many of the best-scored results."""
    root, estimates = Path(root), defaultdict(list)
    rows = read_results(results) if isinstance(results, str | Path) else results
    for result in sorted(rows, key=lambda each: -each.score):
        estimates[result[:3]].append(result.camera_from_object)
    truth, images, infos = (
        bop.read_truth(root, split),
        bop.read_images(root, split),
        bop.read_models_info(root),
    )
    wanted, paths, clouds = (
        _by_image(bop.read_targets(root, targets and Path(targets))),
        bop.read_models(root),
        {},
    )  # pyright: ignore[reportArgumentType]
    for key, counts in wanted.items():
        if key not in truth or key not in images:
            raise EigenposeError(
                f"The split {split} has no truth for image {key[1]} of scene {key[0]}."
            )
        with open_image(images[key].path) as image:
            lens = Lens.from_K(*image.size, images[key].K)
        for number, count in counts.items():
            if number not in clouds:
                vertices = load_model(paths[number]).vertices
                clouds[number] = (
                    vertices[:: 1 + len(vertices) // _MOST_POINTS],
                    _symmetries(infos[number]),
                )
            (points, symmetries), size = clouds[number], infos[number]["diameter"]
            shown = [
                (1.0 if i.visible_fraction is None else i.visible_fraction, i.camera_from_object)
                for i in truth[key]
                if i.object_id == number
            ]
            shown = sorted(shown, key=lambda each: -each[0])[:count]
            poses = Rigid.stack(estimates[*key, number][:count])
            errors = [pose_errors(points, size, symmetries, lens, poses, true) for _, true in shown]
            passed = np.stack([passed_thresholds(each) for each in errors], axis=-1)
            recalls = [
                np.mean(
                    [
                        _matched(np.stack([each[kind] for each in errors], 1), passed[kind, :, k])
                        for k in range(10)
                    ],
                    axis=0,
                )
                for kind in range(2)
            ]
            for measure in (add_error, add_s_error):
                gaps = np.reshape(
                    [[measure(points, pose, true) for _, true in shown] for pose in poses],
                    (-1, len(shown)),
                )
                recalls.append(_matched(gaps, gaps < _ADD_WITHIN * size))
            for (visible, _), *found in zip(shown, *recalls, strict=True):
                yield TargetScore(number, visible, *found)


def score_bop(
    root: str | Path,
    results: str | Path | Sequence[BopResult],
    *,
    split: str = "test",
    targets: str | Path | None = None,
) -> dict[str, Any]:
    """The average recalls of MSSD and MSPD, their mean, and the shares that pass ADD and ADD-S."""
    scores = list(score_targets(root, results, split=split, targets=targets))

    def means(some: Sequence[TargetScore]) -> dict[str, float]:
        shares = {
            name: float(np.mean([getattr(s, name) for s in some]))
            for name in TargetScore._fields[2:]
        }
        return {
            "targets": len(some),
            "mean_recall": (shares["mssd"] + shares["mspd"]) / 2,
            **shares,
        }

    ids = sorted({score.object_id for score in scores})
    return means(scores) | {
        "objects": {str(n): means([s for s in scores if s.object_id == n]) for n in ids}
    }
