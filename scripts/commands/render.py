"""`eigenpose render`: a model, a folder of models or a scene file to datasets."""

import argparse
import re
import sys
import time
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ...scenes import Model, find_models, make_scene, read_scene_file
from ...scenes.options import OPTIONS
from . import Outcome

MODEL_HELP = "a model file, a TOML scene file, or sample:bracket or sample:mug"


def add_scene_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scene (defaults in brackets)")
    for name, option in OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        if option.form:
            group.add_argument(flag, metavar=option.form, help=option.help)
        else:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=option.help)


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]+)/([0-9]+)", text)):
        raise argparse.ArgumentTypeError(f"write I/N, such as 3/8, not {text!r}")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser, model_required: bool = True) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs=None if model_required else "?",
        help=f"{MODEL_HELP}; or a folder of models",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DATASET",
        type=Path,
        required=True,
        help="the Zarr store to write or finish; for several models, the folder for their stores",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing dataset")
    parser.add_argument("--shard", metavar="I/N", type=_shard, help="render share I of N")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="render on this Dask cluster")
    add_scene_arguments(parser)


def models_and_options(args: argparse.Namespace) -> tuple[list[Any], dict[str, Any], bool]:
    """The models that MODEL names, their options, and whether each gets a dataset in a folder."""
    flags = {name: value for name in OPTIONS if (value := getattr(args, name)) is not None}
    models, options = [args.model], {}
    if not isinstance(args.model, Model) and Path(args.model).suffix.lower() == ".toml":
        models, options = read_scene_file(args.model)
    folders = [m for m in models if not isinstance(m, Model) and Path(m).is_dir()]
    models = [each for m in models for each in (find_models(m) if m in folders else [m])]
    if not models:
        raise EigenposeError(f"{args.model} names or holds no model file.")
    return models, options | flags, len(models) > 1 or bool(folders)


def _dataset_names(models: list[Any]) -> list[str]:
    """Each model's stem, or as much more of its path as tells it from the others."""
    paths = [Path(str(model).removeprefix("sample:")) for model in models]
    names = [path.stem for path in paths]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        taken = [name.casefold() for name in names]
        longer = ["_".join(path.parts[-depth:]).replace(".", "_").strip("/_") for path in paths]
        names = [
            name if taken.count(name.casefold()) == 1 else other
            for name, other in zip(names, longer, strict=True)
        ]
    return names


def _render(model: Any, options: dict[str, Any], path: Path, args: argparse.Namespace) -> Outcome:
    start = time.perf_counter()
    scene = make_scene(model, **options)

    from ...render import render_dataset

    dataset = render_dataset(
        scene, path, overwrite=args.overwrite, shard=args.shard, scheduler=args.scheduler
    )
    done = dataset.store.views_done() if dataset.store and args.shard else dataset.n_views
    seconds = time.perf_counter() - start
    data = {
        "dataset": str(path),
        "views": dataset.n_views,
        "views_done": done,
        "lights": dataset.n_lights,
        "images": len(dataset),
        "engine": dataset.attrs["engine"],
        "seconds": seconds,
    }
    share = f"{done * dataset.n_lights:,} of " if done < dataset.n_views else ""
    return Outcome(data, f"{path}: {share}{len(dataset):,} images, {seconds:.1f} s")


def run(args: argparse.Namespace) -> Outcome:
    models, options, several = models_and_options(args)
    if not several:
        return _render(models[0], options, args.output, args)
    make_scene("sample:bracket", **options)  # a bad option is one error, not one for each model
    outcomes = []
    for model, name in zip(models, _dataset_names(models), strict=True):
        try:
            outcomes.append(_render(model, options, args.output / f"{name}.zarr", args))
        except EigenposeError as error:
            print(f"error: {error}", file=sys.stderr)
            outcomes.append(
                Outcome({"model": str(model), "error": str(error)}, f"{model}: failed", True)
            )
    data, lines, failed = zip(*outcomes, strict=True)
    return Outcome(list(data), "\n".join(lines), any(failed))
