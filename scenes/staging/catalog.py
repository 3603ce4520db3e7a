"""The models that scenes are made of: their classes, their common unit, and the distractors."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ...core.image_files import natural_key
from ..model import Model
from ..readers import find_models, load_model
from .recipe import Recipe

ModelSource = Model | str | os.PathLike[str]
MAX_SIZE_RATIO = 100  # past this, the smaller is a few pixels wherever the larger fits the frame
_BOP_NAME = re.compile(r"obj_0*([1-9][0-9]{0,8})")


@dataclass(frozen=True, eq=False)
class Catalog:
    classes: dict[int, Model]  # by id, rising; no two share a name
    distractors: tuple[Model, ...]  # the user's, if any
    unit: str | None  # "m", or None unless every class has a unit

    @property
    def middling_radius(self) -> float:
        return float(np.median([model.radius for model in self.classes.values()]))


def _files(sources: Sequence[ModelSource]) -> list[Model | Path]:
    """With each folder's models in its place, and each file once."""
    found: dict[object, Model | Path] = {}
    for source in sources:
        if isinstance(source, Model):
            found[source] = source
            continue
        paths = find_models(Path(source)) if Path(source).is_dir() else [Path(source)]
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
    if (ratio := large.radius / small.radius) > MAX_SIZE_RATIO:
        big, little = (
            f"{m.path or m.name} is {2 * m.radius:.4g} {m.unit or '(no unit)'} across"
            for m in (large, small)
        )
        raise EigenposeError(
            f"The models' sizes differ {ratio:,.0f} times, and the limit is {MAX_SIZE_RATIO}: "
            f"{big}, and {little}. They seem to be in different units, such as millimetres and "
            "metres. Save them in one unit, or give --unit for the files that state none."
        )


def load_catalog(sources: ModelSource | Sequence[ModelSource], recipe: Recipe) -> Catalog:
    """Read and number the models, each a `Model`, a file, a folder or a sample's name."""
    files = _files([sources] if isinstance(sources, Model | str | os.PathLike) else sources)
    if not files:
        raise EigenposeError("No model is given; name a file, a folder or sample:bracket.")
    others = _files([recipe.distractor_models]) if recipe.distractor_models else []
    models = _in_unit([load_model(file, up=recipe.up) for file in files + others], recipe.unit)
    labelled, distractors = models[: len(files)], models[len(files) :]
    _check_sizes(labelled if recipe.distractor_size else models)
    unit = "m" if all(model.unit for model in labelled) else None
    return Catalog(_numbered(labelled), tuple(distractors), unit)
