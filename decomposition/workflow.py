"""From a scene to a tested eigenspace, with every stage's files in one folder."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..render import Dataset, render_dataset
from ..render.pipeline import check_room
from ..scenes import Scene
from .archive import check_output
from .build import build_eigenspace
from .eigenspace import Eigenspace
from .options import check_build_options
from .pose import Evaluation, evaluate


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)  # by stage

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start


class Trained(NamedTuple):
    dataset: Dataset
    space: Eigenspace
    unseen: Dataset
    evaluation: Evaluation  # of the eigenspace on the unseen views
    paths: dict[str, Path]  # of the "dataset", the "unseen" views and the "eigenspace"


def train_and_test(
    scene: Scene, folder: Path, build: Mapping[str, Any], watch: Stopwatch, overwrite: bool = False
) -> Trained:
    """Render, build with the keywords `build`, and evaluate on views between the rendered ones.

    Whatever can be refused is refused before the first image is rendered.
    """
    name = scene.model.name
    paths = {
        "dataset": folder / f"{name}.zarr",
        "unseen": folder / "unseen" / f"{name}.zarr",
        "eigenspace": folder / f"{name}.npz",
    }
    check_room(scene, paths["dataset"])
    check_build_options(build, scene.grid)
    check_output(paths["eigenspace"])
    with watch.stage("render"):
        dataset = render_dataset(scene, paths["dataset"], overwrite=overwrite)
    with watch.stage("build"):
        space = build_eigenspace(dataset, **build)
        space.save(paths["eigenspace"])
    with watch.stage("evaluate"):
        unseen = render_dataset(scene.unseen(), paths["unseen"], overwrite=overwrite)
        evaluation = evaluate(space, unseen)
    return Trained(dataset, space, unseen, evaluation, paths)
