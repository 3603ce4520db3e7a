"""The models that scenes are made of: their classes, their common unit, and the distractors."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import EigenposeError, EigenposeWarning
from ...core.image_files import natural_key
from ..model import Model
from ..readers import find_models, load_model
from .recipe import Recipe

ModelSource = Model | str | os.PathLike[str]
MAX_SIZE_RATIO = 100  # past this, the smaller is a few pixels wherever the larger fits the frame
_ODD_SIZE_RATIO = 20  # inches beside millimetres are 25 times apart
_BOP_NAME = re.compile(r"obj_0*([1-9][0-9]{0,8})")


@dataclass(frozen=True, eq=False)
class Catalog:
    classes: dict[int, Model]  # by id, rising; no two share a name
    distractors: tuple[Model, ...]  # the user's, if any
    unit: str | None  # "m", or None unless every class has a unit

    @property
    def middling_radius(self) -> float:
        return float(np.median([model.radius for model in self.classes.values()]))


def as_sources(given: ModelSource | Iterable[ModelSource]) -> list[ModelSource]:
    return [given] if isinstance(given, Model | str | os.PathLike) else list(given)


def _files(sources: Iterable[ModelSource], apart: Path | None = None) -> list[Model | Path]:
    """With each folder's models in its place, but for its subfolder `apart`; each file once."""
    found: dict[object, Model | Path] = {}
    for source in sources:
        if isinstance(source, Model):
            found[source] = source
            continue
        paths = find_models(Path(source)) if Path(source).is_dir() else [Path(source)]
        if apart and Path(source).resolve() in apart.resolve().parents:
            paths = [path for path in paths if not path.resolve().is_relative_to(apart.resolve())]
        if not paths:
            raise EigenposeError(f"{source} holds no model file; name the folder that does.")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def _in_unit(models: list[Model], unit: str | None) -> list[Model]:
    """`unit` is for the models that state none or, if all do, in place of what they state."""
    all_state = all(model.unit for model in models)
    return [load_model(m, unit) if unit and (all_state or not m.unit) else m for m in models]


def _named_apart(models: list[Model]) -> list[Model]:
    """Those that share a name get their file's suffix, else its folder, else a number."""
    names = [model.name for model in models]
    files = [model.path or Path(model.name) for model in models]
    for longer in (
        [file.name for file in files],
        [f"{file.absolute().parent.name}_{file.name}" for file in files],
        [f"{model.name}_{i}" for i, model in enumerate(models, 1)],
    ):
        counts = Counter(names)
        names = [new if counts[old] > 1 else old for old, new in zip(names, longer, strict=True)]
    return [m if m.name == n else replace(m, name=n) for m, n in zip(models, names, strict=True)]


def _numbered(models: list[Model]) -> dict[int, Model]:
    classes: dict[int, Model] = {}
    for model in models:
        match = _BOP_NAME.fullmatch(model.name)
        if match and (other := classes.setdefault(int(match[1]), model)) is not model:
            raise EigenposeError(
                f"{other.path or other.name} and {model.path or model.name} would both be "
                f"class {match[1]}; give only one of them."
            )
    others = _named_apart([model for model in models if not _BOP_NAME.fullmatch(model.name)])
    free = [number for number in range(1, len(models) + 1) if number not in classes]
    others.sort(key=lambda model: (natural_key(model.name), model.name))
    return dict(sorted([*classes.items(), *zip(free, others, strict=False)]))


def _check_sizes(models: list[Model]) -> None:
    small, large = (pick(models, key=lambda model: model.radius) for pick in (min, max))
    ratio = large.radius / small.radius
    big, little = (
        f"{m.path or m.name} is {2 * m.radius:.4g} {m.unit or '(no unit)'} across"
        for m in (large, small)
    )
    fact = f"The models' sizes differ {ratio:,.0f} times: {big}, and {little}."
    cure = "Save them in one unit, or give --unit for the files that state none."
    if ratio > MAX_SIZE_RATIO:
        raise EigenposeError(
            f"{fact} The limit is {MAX_SIZE_RATIO} times. They seem to be in different units, such "
            f"as millimetres and metres. {cure}"
        )
    if ratio > _ODD_SIZE_RATIO:
        doubt = "The smaller will be hard to see. Are they in different units?"
        warnings.warn(f"{fact} {doubt} {cure}", EigenposeWarning, stacklevel=2)


def load_catalog(sources: ModelSource | Iterable[ModelSource], recipe: Recipe) -> Catalog:
    """Read and number the models, each a `Model`, a file, a folder or a sample's name."""
    folder = recipe.distractor_models
    files, others = _files(as_sources(sources), folder), _files([folder] if folder else [])
    if not files:
        raise EigenposeError("No model is given; name a file, a folder or sample:bracket.")
    models = _in_unit([load_model(file, up=recipe.up) for file in files + others], recipe.unit)
    labelled = models[: len(files)]
    # A class among the distractors would be in the pictures without a label.
    digests = {model.digest for model in labelled}
    distractors = [model for model in models[len(files) :] if model.digest not in digests]
    if folder and not distractors:
        raise EigenposeError(f"Every model in {folder} is a class; give others as distractors.")
    _check_sizes(labelled if recipe.distractor_size else labelled + distractors)
    unit = "m" if all(model.unit for model in labelled) else None
    return Catalog(_numbered(labelled), tuple(distractors), unit)
