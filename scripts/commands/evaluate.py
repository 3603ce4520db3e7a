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
    from ...decomposition import evaluate

    options = {name: getattr(args, name) for name in ("k", "search", "model", "object")}
    result = evaluate(args.space, args.dataset, **options)
    lines = [result.describe(), *([] if args.k is None else [result.describe_k()])]
    return Outcome(result.summary(), "\n".join(lines))
