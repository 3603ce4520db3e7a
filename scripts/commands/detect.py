"""`eigenpose detect`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from . import Outcome
from .camera_arguments import add_camera_arguments
from .sample_footage import footage

_FOR_BOP = ("output", "split", "targets", "score")
_FOR_IMAGES = ("images", "model", "camera", "intrinsics", "unit", "count", "depth", "depth_scale")
_FOR_IMAGES += ("box", "point", "mask", "picture")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"write a whole number from 1, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "images",
        metavar="IMAGE",
        nargs="*",
        type=Path,
        help="photographs, folders of them, or sample:photo",
    )
    add("--model", action="append", help="a model to look for, or a folder of them; repeat it")
    add_camera_arguments(parser)
    add("--unit", metavar="m|cm|mm|in|ft", help="of the model files' numbers")
    add("--count", metavar="N", type=_count, help="give N poses of each model, however poor")
    add("--depth", metavar="FILE|FOLDER", help="depth images, registered to the photographs")
    add("--depth-scale", metavar="METRES", type=float, help="per count of depth (0.001)")
    add("--picture", metavar="PATH", help="draw the poses: a .png file, or a folder")
    hint = parser.add_mutually_exclusive_group().add_argument
    hint("--box", metavar="X,Y,W,H", help="roughly round the object, in pixels")
    hint("--point", metavar="X,Y", help="somewhere on the object")
    hint("--mask", metavar="FILE|FOLDER", help="white roughly where the object is")
    add = parser.add_argument_group("a BOP set, in place of images and models").add_argument
    add("--bop", metavar="DIR", help="run its localisation task")
    add("-o", "--output", metavar="results.csv", help="where to write the results")
    add("--split", help="test, unless this names another")
    add("--targets", metavar="FILE", help="test_targets_bop19.json, unless this names another")
    add("--score", metavar="results.csv", help="do not detect: score this file against the truth")


def run(args: argparse.Namespace) -> Outcome:
    unfit = _FOR_IMAGES if args.bop else _FOR_BOP
    if name := next((name for name in unfit if getattr(args, name) not in (None, [])), None):
        flag = "IMAGE" if name == "images" else f"--{name.replace('_', '-')}"
        raise EigenposeError(f"{flag} {'cannot go with' if args.bop else 'needs'} --bop.")
    return _run_bop(args) if args.bop else _run_images(args)


def _run_images(args: argparse.Namespace) -> Outcome:
    if not args.images:
        raise EigenposeError("Name the photographs to search, or a set with --bop.")
    if not args.model:
        raise EigenposeError("Say what to look for with --model FILE.")

    from ...alignment.results import pose_lines
    from ...detection import Detector, detect_files

    names = "count", "depth", "depth_scale", "box", "point", "mask", "picture"
    options = {name: getattr(args, name) for name in names}
    with footage(args.images, "photo", args) as (images, camera):
        results = list(detect_files(Detector(args.model, args.unit), images, camera, **options))
    if images != args.images:
        results = [each._replace(image=args.images[0]) for each in results]
    lines = []
    for image, detections, error in results:
        if error:
            print(f"error: {error}", file=sys.stderr)
        if not detections:
            lines.append(f"{image}: {'failed' if error else 'nothing found'}")
        for each in detections:
            lines.append(f"{image}: {each.object}, confidence {each.confidence:.2f}")
            lines += [f"    {line}" for line in pose_lines(each.as_dict())]
    data = [each.as_dict() for each in results]
    return Outcome(data, "\n".join(lines), any(each.error for each in results))


def _run_bop(args: argparse.Namespace) -> Outcome:
    if (args.output is None) == (args.score is None):
        raise EigenposeError("--bop takes -o results.csv to detect, or --score results.csv.")

    from ...detection import detect_bop, score_bop

    options = {"split": args.split or "test", "targets": args.targets}
    if args.score:
        scores = score_bop(args.bop, args.score, **options)
        rows = [*((f"object {n}", s) for n, s in scores["objects"].items()), ("all", scores)]
        return Outcome(scores, "\n".join(_score_line(*row) for row in rows))
    results = detect_bop(args.bop, Path(args.output), **options)
    images = len({each[:2] for each in results})
    data = {"results": args.output, "images": images, "poses": len(results)}
    return Outcome(data, f"{args.output}: {len(results):,} poses in {images:,} images")


def _score_line(name: str, s: dict[str, Any]) -> str:
    return (
        f"{name}: {s['targets']:,} targets, mean recall {s['mean_recall']:.3f} (MSSD "
        f"{s['mssd']:.3f}, MSPD {s['mspd']:.3f}); ADD {s['add']:.3f}, ADD-S {s['add_s']:.3f}"
    )
