"""`--camera`, `--intrinsics` and `--cropped`, for every command that takes a camera."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core import Calibration


def add_camera_arguments(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group().add_argument
    either(
        "--camera",
        metavar="FILE",
        type=Path,
        help="a calibration as OpenCV, ROS or BOP writes it, with its distortion",
    )
    either(
        "--intrinsics", metavar="FX,FY,CX,CY", help="the camera's, in the upright image's pixels"
    )
    parser.add_argument(
        "--cropped", action="store_true", help="accept a principal point far from the centre"
    )


def camera_from(args: argparse.Namespace) -> "Calibration | None":
    """The camera that the arguments give, if any."""
    from ...core.calibration import load_calibration, parse_intrinsics

    if args.intrinsics is not None:
        return load_calibration(parse_intrinsics(args.intrinsics), args.cropped)
    return args.camera and load_calibration(args.camera, args.cropped)
