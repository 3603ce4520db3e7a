"""`eigenpose blender-install`: copy eigenpose and its libraries to where a Blender finds them."""

import argparse
import sys

from ...scenes.blender.installing import describe_blender, install_into
from . import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "blender",
        metavar="BLENDER",
        nargs="?",
        default="blender",
        help="the Blender program (the one on PATH)",
    )


def run(args: argparse.Namespace) -> Outcome:
    blender = describe_blender(args.blender)
    print(f"Fetching libraries for Blender {blender.version}...", file=sys.stderr)
    folder = install_into(blender)
    script = folder / "scripts" / "blender_render.py"
    return Outcome(
        {"blender": blender.version, "folder": str(folder), "script": str(script)},
        f"Blender {blender.version} can now import eigenpose. To render a scene:\n"
        f'  "{args.blender}" --background part.blend --python "{script}" -- -o part.zarr',
    )
