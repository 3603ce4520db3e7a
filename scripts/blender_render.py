"""`eigenpose render` inside Blender, of the open scene unless a model is named.

blender --background part.blend --python blender_render.py -- --views healpix:8 -o out.zarr
"""

import argparse
import sys
import traceback
import types
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any


def _run(args: argparse.Namespace) -> Any:
    from ..core import EigenposeError
    from ..scenes.blender import read_open_scene, read_with_blender
    from ..scenes.scene_file import read_scene_file
    from .commands import render

    if args.model and Path(args.model).suffix.lower() == ".toml":
        models, options = read_scene_file(args.model)
        if not models:  # settings alone, which then apply to the open scene
            flags = {name: value for name, value in vars(args).items() if value is not None}
            vars(args).update(options | flags, model=None)
    if args.model is None:
        args.model = read_open_scene(args.objects, args.collection)
    elif args.objects or args.collection:
        if Path(args.model).suffix.lower() != ".blend":
            raise EigenposeError(
                f"--objects and --collection choose from a Blender scene, not from {args.model}."
            )
        args.model = read_with_blender(args.model, args.objects, args.collection)
    return render.run(args)


def main(argv: Sequence[str]) -> int:
    from ..scenes.blender.process import allow_clean_exit
    from .cli import Parser, execute
    from .commands import render

    allow_clean_exit()
    parser = Parser(
        prog="blender --background --python blender_render.py --",
        description="Render the open scene, or MODEL, into a dataset.",
    )
    render.add_arguments(parser, model_required=False)
    parser.add_argument(
        "--objects",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        help="only these objects and their children",
    )
    parser.add_argument("--collection", metavar="NAME", help="only this collection")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return execute(_run, parser.parse_args(argv))


def _as_a_script() -> int:
    """Run the copy of eigenpose that this file is in, with the libraries that are at hand."""
    with suppress(ImportError):
        import_module("eigenpose")  # the copy from blender-install puts its libraries on the path
    package = sys.modules["eigenpose"] = types.ModuleType("eigenpose")
    package.__path__ = [str(Path(__file__).resolve().parents[1])]
    if "--" in sys.argv:
        argv = sys.argv[sys.argv.index("--") + 1 :]
    else:
        argv = [] if "bpy" in sys.modules else sys.argv[1:]
    try:
        return import_module("eigenpose.scripts.blender_render").main(argv)
    except ImportError as error:
        print(
            f"error: this Blender's Python lacks a library ({error}). "
            "Run `eigenpose blender-install PATH/TO/blender` once.",
            file=sys.stderr,
        )
    except Exception:  # Blender would print it too, but exit with status 0
        traceback.print_exc()
    return 1


if __name__ == "__main__" and (status := _as_a_script()):
    sys.exit(status)
