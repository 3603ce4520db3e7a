"""BOP's localisation task: running it, and its results file."""

import csv
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError, Rigid
from ..core.replacing import Output
from ..core.workers import progress
from ..render.importing import bop
from .detector import Detector

ImageKey = tuple[int, int]  # the ids of the scene and the image
_COLUMNS = ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]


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
    if output is not None:
        _RESULTS.check(Path(output))
    wanted, images, paths = read_wanted(Path(root), split, targets)
    ids = sorted({number for counts in wanted.values() for number in counts})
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


def read_wanted(
    root: Path, split: str, targets: str | Path | None
) -> tuple[dict[ImageKey, Counter[int]], dict[ImageKey, bop.BopImage], dict[int, Path]]:
    """How many of each object to find in each image, the images, and the models' files."""
    images, paths = bop.read_images(root, split), bop.read_models(root)
    wanted = defaultdict(Counter)
    for scene, image, number, count in bop.read_targets(root, Path(targets) if targets else None):
        if (scene, image) not in images:
            raise EigenposeError(
                f"The targets name image {image} of scene {scene}, which the split {split} lacks; "
                "choose the --split and --targets that belong together."
            )
        if number not in paths:
            raise EigenposeError(f"The targets name object {number}, which has no model in {root}.")
        if count > 0:
            wanted[scene, image][number] += count
    if not wanted:
        raise EigenposeError("The targets file asks for no instance.")
    return wanted, images, paths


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
