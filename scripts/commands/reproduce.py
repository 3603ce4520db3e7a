"""`eigenpose reproduce`: the published experiments on a folder of models."""

import argparse
from pathlib import Path

from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="searched for model files")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the tables and plots; a run that was stopped goes on from what is there",
    )
    parser.add_argument(
        "--only",
        metavar="NAME,...",
        help="some of grids, sphere, so3, lighting and speed (a dense SVD: minutes)",
    )
    parser.add_argument("--small", action="store_true", help="tiny images and grids, for a trial")


def run(args: argparse.Namespace) -> Outcome:
    from ..reproduction import EXPERIMENTS, PUBLISHED_SIZE, SMALL_SIZE, reproduce

    results = reproduce(
        args.folder,
        args.output,
        setup=SMALL_SIZE if args.small else PUBLISHED_SIZE,
        experiments=(args.only or "").lower().replace(",", " ").split() or list(EXPERIMENTS),
    )
    count = max(map(len, results.values()))
    return Outcome(results, f"{args.output / 'tables.md'}: {', '.join(results)} on {count} models.")
