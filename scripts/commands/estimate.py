"""`eigenpose estimate`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from . import Outcome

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
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="PNG or JPEG, of any size")
    parser.add_argument(
        "--mask",
        metavar="FILE",
        action="append",
        help="white where the object is: once for all images, or once for each "
        "(else the alpha channel, or a dark background)",
    )
    parser.add_argument(
        "--intrinsics", metavar="FX,FY,CX,CY", help="the camera's, in pixels; gives the translation"
    )
    add_search_arguments(parser)
    parser.add_argument(
        "--picture",
        metavar="PATH",
        type=Path,
        help="save the image with the pose drawn on it: a .png file, or a folder",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ...decomposition import draw_pose, estimate, load_eigenspace

    pictures = _picture_paths(args.picture, args.images) if args.picture else []
    space = load_eigenspace(args.space)
    options = {name: getattr(args, name) for name in ("intrinsics", "model", "search")}
    found = estimate(space, args.images, masks=args.mask, **options)
    for each, path in zip(found, pictures, strict=False):
        draw_pose(space, each, each.image, path)
    return Outcome([each.as_dict() for each in found], "\n".join(map(_describe, found)))


def _picture_paths(target: Path, images: list[str]) -> list[Path]:
    from ...decomposition.pose.drawing import check_picture_path

    stems = [Path(image).stem for image in images]
    if len(set(stems)) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    if target.is_dir() or not target.suffix:
        paths = [target / f"{stem}-pose.png" for stem in stems]
    else:
        paths = (
            [target.with_stem(f"{target.stem}-{stem}") for stem in stems] if stems[1:] else [target]
        )
    for path in paths:
        check_picture_path(path)
    return paths


def _describe(found: "Estimate") -> str:
    lines = [f"{found.image}: {found.object}, confidence {found.confidence:.2f}", *_lines(found)]
    for other in found.alternatives:
        lines += [f"or {other.object}, confidence {other.confidence:.2f}", *_lines(other)]
    return "\n  ".join(lines)


def _lines(pose: "Pose") -> list[str]:
    rows = (" ".join(f"{value:7.4f}" for value in row) for row in pose.rotation)
    lines = [f"  rotation     {' |'.join(rows)}"]
    if pose.translation is not None:
        lines.append(f"  translation  {' '.join(f'{value:.5g}' for value in pose.translation)}")
    if pose.azimuth_deg is not None:
        lines.append(f"  azimuth      {pose.azimuth_deg:.2f} degrees")
    return lines
