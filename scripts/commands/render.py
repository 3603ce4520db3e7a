"""`eigenpose render`: a model, a folder of models or a scene file to datasets."""

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...core import EigenposeError
from ...scenes import make_scene
from ...scenes.options import OPTIONS
from ...scenes.request import read_request
from . import Outcome
from .flags import add_filling_arguments, add_options, filling_options, given_options

if TYPE_CHECKING:
    from ...render import Dataset

MODEL_HELP = "a model file, a TOML scene file, or sample:bracket or sample:mug"


def add_scene_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("scene (defaults in brackets)"), OPTIONS)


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
    add_filling_arguments(parser)
    add_scene_arguments(parser)


def _outcome(dataset: "Dataset", path: Path, seconds: float) -> Outcome:
    done = dataset.store.views_done() if dataset.store else dataset.n_views
    data = {
        "dataset": str(path),
        "views": dataset.n_views,
        "views_done": done,
        "lights": dataset.n_lights,
        "images": len(dataset),
        "engine": dataset.record.engine,
        "seconds": seconds,
    }
    share = f"{done * dataset.n_lights:,} of " if done < dataset.n_views else ""
    return Outcome(data, f"{path}: {share}{len(dataset):,} images, {seconds:.1f} s")


def run(args: argparse.Namespace) -> Outcome:
    start, request = time.perf_counter(), read_request(args.model, given_options(args, OPTIONS))
    if not request.several:
        scene = make_scene(request.models[0], **request.options)

        from ...render import render_dataset

        dataset = render_dataset(scene, args.output, **filling_options(args))
        return _outcome(dataset, args.output, time.perf_counter() - start)

    from ...render.batch import render_models

    outcomes = []
    for each in render_models(
        request.models, args.output, request.options, **filling_options(args)
    ):
        if isinstance(each.result, EigenposeError):
            print(f"error: {each.result}", file=sys.stderr)
            failure = {"model": str(each.model), "error": str(each.result)}
            outcomes.append(Outcome(failure, f"{each.model}: failed", True))
        else:
            outcomes.append(_outcome(each.result, each.path, each.seconds))
    data, lines, failed = zip(*outcomes, strict=True)
    return Outcome(list(data), "\n".join(lines), any(failed))
