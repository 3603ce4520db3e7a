"""Flags that several commands share."""

import argparse
import re
from collections.abc import Mapping
from typing import Any

from ...scenes.values import Option


def add_options(parser: Any, table: Mapping[str, Option]) -> None:
    """A flag for each option of a table, added to a parser or to a group of one."""
    for name, option in table.items():
        flag = f"--{name.replace('_', '-')}"
        if option.form:
            parser.add_argument(flag, metavar=option.form, help=option.help)
        else:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=option.help)


def given_options(args: argparse.Namespace, table: Mapping[str, Option]) -> dict[str, Any]:
    """Those of a table's options that the command line gives, not yet parsed."""
    return {name: value for name in table if (value := getattr(args, name, None)) is not None}


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]+)/([0-9]+)", text)):
        raise argparse.ArgumentTypeError(f"write I/N, such as 3/8, not {text!r}")
    return int(match[1]), int(match[2])


def add_filling_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing dataset")
    parser.add_argument("--shard", metavar="I/N", type=_shard, help="render share I of N")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="render on this Dask cluster")


def filling_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those flags as keywords of `render_dataset` and its like."""
    return {"overwrite": args.overwrite, "shard": args.shard, "scheduler": args.scheduler}
