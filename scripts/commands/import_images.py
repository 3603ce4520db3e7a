"""`eigenpose import`."""

import argparse

from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="PNG or JPEG images of one object")
    add("-o", "--output", metavar="DATASET", required=True, help="the dataset to write")
    poses = parser.add_mutually_exclusive_group(required=True).add_argument
    poses("--views", metavar="GRID", help="the files' poses in natural order, such as ring:72")
    poses(
        "--poses",
        metavar="CSV",
        help="a table with a file column, and azimuth_deg, r11 to r33, or qw, qx, qy and qz",
    )
    add(
        "--masks",
        metavar="DIR",
        help="masks named like the images, for those with no alpha channel or dark background",
    )
    add("--color", action="store_true", default=None, help="keep colour, not grey")
    add("--size", metavar="N", type=int, help="shrink images whose longer side is over N (1024)")
    add("--up", choices=("x", "y", "z"), type=str.lower, help="the turntable's axis (z)")
    add("--overwrite", action="store_true", help="replace a dataset of other images")


def run(args: argparse.Namespace) -> Outcome:
    from ...render.importing import import_images

    names = ("views", "poses", "masks", "color", "size", "up", "overwrite")
    dataset = import_images(args.folder, args.output, **{n: getattr(args, n) for n in names})
    height, width = dataset.frame_shape
    data = {
        "dataset": args.output,
        "images": len(dataset),
        "views": dataset.attrs["views"],
        "size": [width, height],
    }
    return Outcome(data, f"Imported {len(dataset):,} images of {width}x{height} to {args.output}")
