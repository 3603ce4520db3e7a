"""The loop inside a `ChildProcess`: take a pickled call from standard input, answer it.

Run by path, under Python or under `blender --python`.
"""

import os
import pickle
import shutil
import signal
import sys
import traceback
import warnings
from importlib import import_module
from typing import BinaryIO

GREETING = b"eigenpose is listening\n"


def _portable(error: Exception) -> Exception:
    """An error that the parent can unpickle, with a note of where it was raised."""
    if not type(error).__module__.startswith(("builtins", "eigenpose.core")):
        error = RuntimeError(str(error))
    error.add_note(f"In the child process:\n{traceback.format_exc()}")
    return error


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    sys.path[:0] = pickle.load(requests)  # the parent's copy of eigenpose, and its libraries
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
                failure = _portable(error)
        ours = [str(w.message) for w in caught if w.category.__name__ == "EigenposeWarning"]
        pickle.dump((result, failure, ours), replies, protocol=5)
        replies.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    replies.write(b"\n" + GREETING)
    replies.flush()
    try:
        _serve(sys.stdin.buffer, replies)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        # The parent has died, so nobody else is left to clear the scratch folder.
        shutil.rmtree(os.environ["EIGENPOSE_SCRATCH"], ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
