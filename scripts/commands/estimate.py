"""`eigenpose estimate`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import Outcome
from .camera_arguments import add_camera_arguments, camera_from

if TYPE_CHECKING:
    from ...decomposition import Estimate, Pose


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        help="polish poses against renders of this model; repeat it for several objects",
    )
    parser.add_argument(
        "--search",
        choices=("refine", "nearest", "centroid"),
        default="refine",
        help="refine (the default) finds poses between the training views; "
        "nearest and centroid are the published searches",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="SPACE", help="an eigenspace")
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="PNG, JPEG or HEIC, of any size")
    parser.add_argument(
        "--mask",
        metavar="FILE",
        action="append",
        help="white where the object is: once for all images, or once for each "
        "(else the alpha channel, or a dark background)",
    )
    add_camera_arguments(parser)
    add_search_arguments(parser)
    parser.add_argument(
        "--picture",
        metavar="PATH",
        type=Path,
        help="save the image with the pose drawn on it: a .png file, or a folder",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ...alignment.drawing import picture_paths
    from ...core import EigenposeError
    from ...decomposition import load_eigenspace
    from ...decomposition.pose import Failure, draw_pose, estimate

    pictures = picture_paths(args.picture, args.images) if args.picture else []
    camera, space = camera_from(args), load_eigenspace(args.space)
    options = {"masks": args.mask, "camera": camera, "model": args.model, "search": args.search}
    results, texts = estimate(space, args.images, errors="return", **options), []
    if isinstance(results[0], Failure) and len(results) == 1 and not args.json:
        raise EigenposeError(results[0].error)
    for index, each in enumerate(results):
        if isinstance(each, Failure):
            print(f"error: {each.error}", file=sys.stderr)
            continue
        texts.append(_describe(each))
        if pictures:
            draw_pose(space, each, each.image, pictures[index])
    data = [each.as_dict() for each in results]
    return Outcome(data, "\n".join(texts), failed=len(texts) < len(results))


def _describe(found: "Estimate") -> str:
    lines = [f"{found.image}: {found.object}, confidence {found.confidence:.2f}", *_lines(found)]
    for other in found.alternatives:
        lines += [f"or {other.object}, confidence {other.confidence:.2f}", *_lines(other)]
    return "\n  ".join(lines)


def _lines(pose: "Pose") -> list[str]:
    from ...alignment.results import pose_lines

    lines = [f"  {line}" for line in pose_lines(pose.as_dict())]
    if pose.azimuth_deg is not None:
        lines.append(f"  azimuth      {pose.azimuth_deg:.2f} degrees")
    return lines
