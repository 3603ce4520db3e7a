"""The loop inside a helper Blender: take a pickled call from standard input, answer it.

Run by path, under Python with the bpy module or under `blender --python`.
"""

import os
import pickle
import random
import shutil
import signal
import sys
import traceback
import types
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

# On the path, these would hide Blender's modules: a loaded bpy's Python half, a user's script.
_HIDERS = ("bpy/__init__.py", "cycles.py")


def _start(paths: list[str], cores: int | None) -> None:
    """Import Blender, and this very copy of eigenpose with the caller's libraries."""
    sys.path[:0] = [path for path in paths if not any(Path(path, f).is_file() for f in _HIDERS)]
    package = sys.modules["eigenpose"] = types.ModuleType("eigenpose")
    package.__path__ = [str(Path(__file__).resolve().parents[2])]
    if cores is None or sys.platform != "linux":
        import_module("bpy")
        return
    # Blender's task library counts the usable cores once, and keeps a thread spinning on each
    # whatever a render asks for. The module takes no --threads, so show it fewer for a moment.
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, random.sample(sorted(allowed), min(cores, len(allowed))))
    import_module("bpy")
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), allowed)


def _reply(replies: BinaryIO, result: Any, failure: tuple | None, messages: list[str]) -> None:
    pickle.dump((result, failure, messages), replies, protocol=5)
    replies.flush()


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    try:
        _start(*pickle.load(requests))
    except ImportError as error:
        _reply(replies, None, ("NoBlender", str(error), ""), [])
        return
    sys.modules["bpy"].ops.wm.read_factory_settings(use_empty=True)
    held = None
    while True:
        module, name, args, keep = pickle.load(requests)
        result = failure = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                result = getattr(import_module(module) if module else held, name)(*args)
                if keep:
                    held, result = result, None
            except Exception as error:
                failure = type(error).__name__, str(error), traceback.format_exc()
        ours = [str(w.message) for w in caught if w.category.__name__ == "EigenposeWarning"]
        _reply(replies, result, failure, ours)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    replies.write(b"\neigenpose is listening\n")
    replies.flush()
    try:
        _serve(sys.stdin.buffer, replies)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        # The caller has died, so nobody else is left to clear the scratch folder.
        shutil.rmtree(os.environ["EIGENPOSE_SCRATCH"], ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
