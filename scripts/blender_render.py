"""eigenpose inside Blender: `render`, of the open scene unless a model is named, or any command.

blender --background part.blend --python blender_render.py -- --views healpix:8 -o out.zarr
blender --background --python blender_render.py -- generate parts/ -o scenes.zarr --images 100
"""

import argparse
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _run(args: argparse.Namespace) -> Any:
    from ..scenes.blender.reading import read_in_blender
    from ..scenes.scene_file import read_scene_file
    from .commands import render

    if args.model and Path(args.model).suffix.lower() == ".toml":
        models, options = read_scene_file(args.model)
        if not models:  # settings alone, which then apply to the open scene
            flags = {name: value for name, value in vars(args).items() if value is not None}
            vars(args).update(options | flags, model=None)
    args.model = read_in_blender(args.model, args.objects, args.collection)
    return render.run(args)


def main(argv: list[str]) -> int:
    from ..scenes.blender.process import allow_clean_exit
    from . import cli
    from .commands import render

    allow_clean_exit()
    if argv[:1] == ["render"]:
        argv = argv[1:]
    elif argv and argv[0] in cli.COMMANDS:
        return cli.main(argv)
    parser = cli.Parser(
        prog="blender --background --python blender_render.py --",
        description="Render the open scene, or MODEL, into a dataset. "
        "To run another eigenpose command, such as generate, begin with its name.",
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
    return cli.execute(_run, parser.parse_args(argv))


def _as_a_script() -> int:
    """Run the copy of eigenpose that this file is in, with the libraries that are at hand."""
    installed = find_spec("eigenpose")  # the copy from blender-install holds the libraries
    folders = (installed and installed.submodule_search_locations) or []
    libraries = [path for folder in folders for path in Path(folder).glob("_libraries")]
    sys.path[:0] = map(str, [Path(__file__).with_name("checkout"), *libraries])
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
