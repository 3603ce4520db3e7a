"""Ctrl-C that ends the program promptly, whatever it is doing.

Python's own exception is not enough. Numba's compiler swallows it when it arrives in one of
LLVM's callbacks, and a thread that is compiling holds up the exit until it has finished.
"""

import os
import signal
import sys
import threading
from typing import Any, NoReturn

STATUS = 130
_TIME_TO_UNWIND_S = 1.0

interrupted = threading.Event()
_reported = threading.Lock()


def report() -> None:
    """Once for a Ctrl-C, however many threads notice it."""
    if not interrupted.is_set() or _reported.acquire(blocking=False):
        print("Interrupted. Run the same command again to finish.", file=sys.stderr, flush=True)


def heed_ctrl_c() -> None:
    """Unless the shell has told this process to ignore it."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(*_: Any) -> NoReturn:
    if not interrupted.is_set():
        interrupted.set()
        sys.unraisablehook = lambda _: None
        timer = threading.Timer(_TIME_TO_UNWIND_S, _leave)
        timer.daemon = True
        timer.start()
    raise KeyboardInterrupt


def _leave() -> NoReturn:
    """As a kill would, which every output survives, but leaving no drafts."""
    try:
        report()
        if replacing := sys.modules.get("eigenpose.core.replacing"):
            replacing.remove_open_drafts()
    finally:
        os._exit(STATUS)
