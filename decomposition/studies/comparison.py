"""Several eigenspaces, tested on the same unseen views."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError
from ...core.workers import progress
from ...render import Dataset, render_dataset
from ...scenes import Model, Scene, Symmetries, find_symmetries, load_model, make_scene
from ..build import DatasetLike, as_datasets, build_eigenspace
from ..eigenspace import Eigenspace, load_eigenspace
from ..folds import k_from_folds
from ..measures import energy_recovery
from ..options import FOLDS, check_build_options
from ..pose import evaluate
from .trial import RIGHT_DEG, training_dataset
from .unseen import common_unseen, render_like, scene_of


class Row(NamedTuple):
    """One eigenspace's figures. Shares run from 0 to 1, and errors are up to symmetry."""

    name: str
    views: str
    method: str
    subspace: str
    k: int
    images: int
    energy: float  # recovered of its own training images
    test_energy: float  # recovered of the test images
    nearest_median_deg: float  # of the nearest training view, which the eigenimages alone decide
    median_deg: float  # after refinement
    within_5_deg: float
    build_seconds: float | None  # None for an eigenspace that was given
    query_ms: float
    megabytes: float


class Comparison(NamedTuple):
    rows: list[Row]
    queries: int  # the number of test images
    symmetries: dict[str, str]  # in words, of each object that has any


class _Entry(NamedTuple):
    name: str
    space: Eigenspace
    build_seconds: float | None = None


def compare_eigenspaces(
    spaces: Sequence[Eigenspace | str | Path],
    *,
    k: Sequence[int | str] = (),
    queries: DatasetLike | Sequence[DatasetLike] | None = None,
) -> Comparison:
    """Test eigenspaces of the same objects, whole or cut to each of `k`.

    Without `queries`, new views are rendered from the poses that all of them were trained for.
    """
    entries = []
    for number, given in enumerate(_listed(spaces), 1):
        space = load_eigenspace(given)
        name = f"eigenspace {number}" if isinstance(given, Eigenspace) else str(given)
        counts: list[Any] = [k_from_folds(space) if each == FOLDS else each for each in _listed(k)]
        entries += [_Entry(name, space.truncated(count)) for count in counts or [space.k]]
    if not entries:
        raise EigenposeError("Give at least one eigenspace to compare.")
    tests = _render_for(entries) if queries is None else as_datasets(queries)
    return _compare(entries, len(entries), tests)


def compare_builds(
    model: Model | str | Path,
    *,
    views: Sequence[str] = (),
    method: Sequence[str] = (),
    subspace: Sequence[str] = (),
    k: Sequence[int | str] = (),
    queries: DatasetLike | Sequence[DatasetLike] | None = None,
    build: Mapping[str, Any] | None = None,
    **scene_options: Any,
) -> Comparison:
    """Render a model on each grid, and build and test every combination of the choices.

    `build` has further keywords of `build_eigenspace`, and the rest are those of `make_scene`.
    """
    model = load_model(model)
    grids = [{"views": spec} for spec in _listed(views)] or [{}]
    scenes = [make_scene(model, **scene_options | grid) for grid in grids]
    choices = {"method": method, "subspace": subspace, "k": k}
    choices = {name: listed for name, values in choices.items() if (listed := _listed(values))}
    variants = [
        {**(build or {}), **dict(zip(choices, values, strict=True))}
        for values in product(*choices.values())
    ]
    for scene, options in product(scenes, variants):
        check_build_options(options, scene.grid)
    tests = [render_dataset(common_unseen(scenes))] if queries is None else as_datasets(queries)
    return _compare(_built(scenes, variants), len(scenes) * len(variants), tests)


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _built(scenes: Sequence[Scene], variants: Sequence[Mapping[str, Any]]) -> Iterator[_Entry]:
    for scene in scenes:
        dataset = render_dataset(scene)
        if scene is scenes[0]:  # so that no timing includes imports and compiling
            for method in {options.get("method", "auto") for options in variants}:
                build_eigenspace(dataset, **{**variants[0], "method": method})
        for options in variants:
            start = time.perf_counter()
            space = build_eigenspace(dataset, **options)
            yield _Entry(dataset.name, space, time.perf_counter() - start)


def _render_for(entries: Sequence[_Entry]) -> list[Dataset]:
    """Unseen views of each model, which every one of the eigenspaces must hold."""
    models = [{t.model_hash for t in entry.space.objects} for entry in entries]
    cure = "give the test images with --queries DATASET"
    if any(None in each for each in models):
        raise EigenposeError(f"Imported images have no model to render new views of; {cure}.")
    for entry, own in zip(entries, models, strict=True):
        if own != models[0]:
            raise EigenposeError(
                f"{entries[0].name} and {entry.name} were not made from the same models, so no "
                f"views would test both; {cure}."
            )
    tests = []
    for digest in dict.fromkeys(t.model_hash for t in entries[0].space.objects):
        trainings = [t for e in entries for t in e.space.objects if t.model_hash == digest]
        dataset = next(filter(None, (training_dataset(t, None) for t in trainings)), None)
        if dataset is None:
            raise EigenposeError(f"The dataset of {trainings[0].name} is not at hand; {cure}.")
        try:
            model = scene_of(dataset).model
        except EigenposeError as error:
            raise EigenposeError(f"{str(error).removesuffix('.')}; {cure}.") from None
        scenes = [Scene.from_settings(model, t.scene, t.camera_from_object) for t in trainings]
        unseen = replace(common_unseen(scenes), color=any(scene.color for scene in scenes))
        tests.append(render_like(unseen, dataset))
    return tests


def _compare(entries: Iterable[_Entry], count: int, tests: Sequence[Dataset]) -> Comparison:
    models = [dataset.original_model() or dataset.model() for dataset in tests]
    symmetries = [find_symmetries(model) if model else Symmetries() for model in models]
    rows = []
    for entry in progress(entries, count, "compare"):
        if not rows:  # so that no timing includes imports and compiling
            evaluate(entry.space, tests[0])
        rows.append(_row(entry, tests, symmetries))
    words = {d.name: own.describe() for d, own in zip(tests, symmetries, strict=True) if own}
    return Comparison(rows, sum(map(len, tests)), words)


def _row(entry: _Entry, tests: Sequence[Dataset], symmetries: Sequence[Symmetries]) -> Row:
    space, start = entry.space, time.perf_counter()
    results = [evaluate(space, dataset) for dataset in tests]
    seconds = time.perf_counter() - start
    rotations = np.concatenate([training.rotations for training in space.objects])
    _, views = space.image_indices()
    refined, nearest = [], []
    for result, own in zip(results, symmetries, strict=True):
        truth = result.true_rotations
        refined += [
            np.where(result.recognized, own.rotation_error_deg(result.rotations, truth), 180)
        ]
        errors = own.rotation_error_deg(rotations[views[result.nearest]], truth)
        nearest += [np.where(result.nearest_error_deg < 180, errors, 180)]
    errors, sizes = np.concatenate(refined), list(map(len, tests))
    return Row(
        entry.name,
        ", ".join(dict.fromkeys(t.views or "listed" for t in space.objects)),
        space.method,
        space.subspace,
        space.k,
        len(space.coordinates),
        float(space.energy[-1]),
        float(np.average([energy_recovery(each, space)[-1] for each in tests], weights=sizes)),
        float(np.median(np.concatenate(nearest))),
        float(np.median(errors)),
        float(np.mean(errors <= RIGHT_DEG)),
        entry.build_seconds,
        1000 * seconds / len(errors),
        sum(array.nbytes for array in space.stored_arrays().values()) / 1e6,
    )
