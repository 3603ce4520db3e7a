"""`eigenpose import`."""

import argparse

from . import Outcome
from .camera_arguments import add_camera_arguments, camera_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="images of one object, or a BOP set")
    add("-o", "--output", metavar="DATASET", required=True, help="the dataset to write")
    poses = parser.add_mutually_exclusive_group().add_argument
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
    add("--whole-frame", action="store_true", help="keep all of each image: remove no background")
    add(
        "--turn",
        choices=("clockwise", "anticlockwise"),
        help="how the turntable turns, seen from above (told from the images)",
    )
    add_camera_arguments(parser)
    add("--color", action="store_true", default=None, help="keep colour, not grey")
    add("--size", metavar="N", type=int, help="shrink images whose longer side is over N (1024)")
    add("--up", choices=("x", "y", "z"), type=str.lower, help="the turntable's axis (z)")
    add("--split", metavar="NAME", help="of a BOP set (its only one, else train)")
    add("--object", metavar="ID", type=int, help="of a BOP set that shows several")
    add(
        "--min-visible",
        metavar="SHARE",
        type=float,
        default=0.9,
        help="leave out a BOP set's instances that are less visible (0.9)",
    )
    add("--overwrite", action="store_true", help="replace a dataset of other images")


def run(args: argparse.Namespace) -> Outcome:
    from ...render.importing import import_images
    from ...render.importing.facts import ImportFacts

    names = ("views", "poses", "masks", "whole_frame", "turn", "cropped", "color", "size", "up")
    options = {n: getattr(args, n) for n in (*names, "split", "object", "min_visible", "overwrite")}
    dataset = import_images(args.folder, args.output, camera=camera_from(args), **options)
    height, width = dataset.frame_shape
    turned = ImportFacts.of(dataset.record.scene).anticlockwise
    data = {
        "dataset": args.output,
        "images": len(dataset),
        "views": dataset.record.views,
        "size": [width, height],
        "anticlockwise": turned,
    }
    text = f"Imported {len(dataset):,} images of {width}x{height} to {args.output}"
    return Outcome(data, text + "\nThe turntable turns anticlockwise, seen from above" * turned)
