"""`eigenpose evaluate`."""

import argparse

from . import Outcome
from .estimate import add_search_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="SPACE", help="an eigenspace")
    parser.add_argument("dataset", metavar="DATASET", help="images with known poses")
    add_search_arguments(parser)
    parser.add_argument("--k", type=int, metavar="N", help="use only the first N eigenimages")
    parser.add_argument(
        "--object", metavar="NAME", help="which of the eigenspace's objects the dataset shows"
    )


def run(args: argparse.Namespace) -> Outcome:
    from ...decomposition import evaluate, load_eigenspace
    from ...render import open_dataset

    options = {name: getattr(args, name) for name in ("k", "search", "model", "object")}
    result = evaluate(load_eigenspace(args.space), open_dataset(args.dataset), **options)
    return Outcome(result.summary(), result.describe())
