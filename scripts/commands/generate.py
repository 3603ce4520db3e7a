"""`eigenpose generate`: models to a dataset of cluttered, labelled scenes."""

import argparse
import time
from pathlib import Path

from ...scenes.staging.recipe import OPTIONS
from . import Outcome
from .flags import add_filling_arguments, add_options, filling_options, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        metavar="MODEL",
        nargs="+",
        help="model files, folders of them, sample:bracket or sample:mug, or a TOML scene file; "
        "each model is a class",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DATASET",
        type=Path,
        required=True,
        help="the Zarr store to write or finish",
    )
    add_filling_arguments(parser)
    add_options(parser.add_argument_group("scenes (defaults in brackets)"), OPTIONS)


def run(args: argparse.Namespace) -> Outcome:
    start = time.perf_counter()

    from ...render import generate_dataset

    options = given_options(args, OPTIONS) | filling_options(args)
    dataset = generate_dataset(args.models, args.output, **options)
    done = dataset.store.views_done() if dataset.store and args.shard else len(dataset)
    seconds, classes = time.perf_counter() - start, dataset.classes
    data = {
        "dataset": str(args.output),
        "images": len(dataset),
        "images_done": done,
        "classes": [each._asdict() for each in classes],
        "unit": dataset.unit,
        "engine": dataset.record.engine,
        "seconds": seconds,
    }
    share = f"{done:,} of " if done < len(dataset) else ""
    kinds = f"{len(classes):,} class{'es' * (len(classes) > 1)}"
    return Outcome(
        data, f"{args.output}: {share}{len(dataset):,} images of {kinds}, {seconds:.1f} s"
    )
