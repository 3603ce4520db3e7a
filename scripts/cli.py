"""The `eigenpose` command: parse, dispatch, and turn outcomes and errors into output."""

import argparse
import gc
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, TextIO

from . import interrupting
from .commands import Outcome

LOOPS = Path(__file__).with_name("loops.json")  # written by benchmarks/list_loops.py
COMMANDS = {
    "run": "render a model, build its eigenspace, test it on unseen views and write a report",
    "render": "ray-trace a model, a folder of models or a scene file into a dataset",
    "generate": "make cluttered, labelled training scenes of several models",
    "import": "make a dataset from a folder of images with known poses",
    "build": "compute the eigenspace of one or more datasets",
    "estimate": "find the object's pose in images",
    "evaluate": "measure an eigenspace's pose error on a dataset",
    "compare": "test several eigenspaces on the same unseen views",
    "detect": "find models and their poses in ordinary photographs",
    "track": "follow models through a video",
    "export": "write a dataset as PNG files, or as a BOP, NeRF, COCO or YOLO set",
    "report": "write an eigenspace's HTML report",
    "info": "describe a model, a dataset or an eigenspace",
    "reproduce": "rerun the published experiments on a folder of models",
    "blender-install": "make eigenpose available to a Blender's own Python",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # So that `--elevation -30:30` is a value and not a flag, as from Python 3.14 it is.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        _escape_what_cannot_be_printed()
        return super().parse_known_args(*args, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def _escape_what_cannot_be_printed() -> None:
    """As standard error does: a console's encoding may lack the letters of a file's name."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")


def _parser(argv: Sequence[str]) -> Parser:
    parser = Parser(
        prog="eigenpose",
        description="Ray-traced training sets, eigenspaces and pose estimation for CAD models. "
        "Start with `eigenpose run`.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name in argv[:1]:  # only the chosen command is imported
            module_name = "import_images" if name == "import" else name.replace("-", "_")
            module = import_module(f".commands.{module_name}", __package__)
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(run=module.run)
    return parser


@contextmanager
def _stdout_to_stderr() -> Iterator[TextIO]:
    """Keep standard output, which is yielded, for the result: native code prints as it works."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with open(saved, "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False) as result:
            yield result
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def execute(
    run: Callable[[argparse.Namespace], Outcome | Generator[str, None, None]],
    args: argparse.Namespace,
) -> int:
    """Run a command, print its outcome or its error, and return the exit status.

    A command that is a generator has each piece of text printed as it comes.
    """
    from ..core import EigenposeError

    try:
        with warnings.catch_warnings(), _stdout_to_stderr() as result:
            warnings.showwarning = _show_warning
            outcome = run(args)
            if not isinstance(outcome, Outcome):
                with closing(outcome):
                    for piece in outcome:
                        print(piece, end="", file=result, flush=True)
                return 0
        print(json.dumps(outcome.data, allow_nan=False) if args.json else outcome.text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except KeyboardInterrupt:
        interrupting.report()
        return interrupting.STATUS
    except (EigenposeError, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return int(outcome.failed)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _parser(argv)
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print(version("eigenpose"))
        return 0
    if args.command is None:
        parser.print_help()
        return 0
    from ..core.precompiling import compiling_ahead

    with compiling_ahead(LOOPS, args.command):
        return execute(args.run, args)


def program() -> NoReturn:
    """`main`, as a whole process."""
    interrupting.heed_ctrl_c()
    # Idle BLAS threads spin for 2 to this power of cycles, on cores that our own threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    gc.set_threshold(10_000)  # importing and compiling make many objects and little garbage
    try:
        status = main()
    except BaseException:  # a library may have turned the interruption into an error of its own
        if not interrupting.interrupted.is_set():
            raise
        interrupting.report()
        status = interrupting.STATUS
    gc.freeze()  # spares Python a last walk over Numba's many objects
    sys.exit(status)
