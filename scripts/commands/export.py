"""`eigenpose export`."""

import argparse

from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET")
    add("-o", "--output", metavar="DIR", required=True, help="a new or empty folder")
    add(
        "--format",
        metavar="png|bop|nerf|coco|yolo",
        type=str.lower,
        default="png",
        help="images, masks and a poses CSV (the default), or the layout that those tools read",
    )
    add("--backgrounds", metavar="DIR", help="pictures to put behind a single object (not nerf)")
    add("--seed", metavar="N", type=int, default=0, help="for the choice of backgrounds (0)")
    add("--unit", metavar="m|cm|mm|in|ft", help="bop: the models' unit, if the dataset has none")
    add("--overwrite", action="store_true", help="replace an earlier export")


def run(args: argparse.Namespace) -> Outcome:
    from ...render import open_dataset
    from ...render.export import export_dataset

    dataset = open_dataset(args.dataset)
    options = {name: getattr(args, name) for name in ("backgrounds", "seed", "unit", "overwrite")}
    export_dataset(dataset, args.output, args.format, **options)
    data = {"folder": args.output, "format": args.format, "images": len(dataset)}
    return Outcome(data, f"Exported {len(dataset):,} images as {args.format} to {args.output}")
