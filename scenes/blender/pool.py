"""Helper Blenders kept for a little while after use, since starting one takes a second."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core import EigenposeError
from .process import BlenderProcess

_KEPT_SECONDS = 30
_MOST_USES = 25  # then it is replaced, so that whatever Blender leaks cannot add up

_spares: list[BlenderProcess] = []


def _claim(helper: BlenderProcess) -> bool:
    try:
        _spares.remove(helper)  # atomic, so only one thread gets it
    except ValueError:
        return False
    return True


def _retire(helper: BlenderProcess, uses: int) -> None:
    if helper.uses == uses and _claim(helper):
        helper.close()


def _keep(helper: BlenderProcess) -> None:
    helper.uses += 1
    with suppress(EigenposeError):
        if helper.idle and helper.uses < _MOST_USES:
            helper.hold(f"{__package__}.importing", "clear")
            _spares.append(helper)
            timer = threading.Timer(_KEPT_SECONDS, _retire, (helper, helper.uses))
            timer.daemon = True
            timer.start()
            return
    helper.close()


@contextmanager
def borrow_blender(task: str, cores: int | None = None) -> Iterator[BlenderProcess]:
    """An empty helper Blender. `task` completes "Blender stopped while ..."."""
    cores = cores if cores and cores < (os.cpu_count() or 1) else None
    fitting = (spare for spare in list(_spares) if spare.cores == cores and spare.idle)
    helper = next(filter(_claim, fitting), None) or BlenderProcess(cores)
    helper.task = task
    try:
        yield helper
    finally:
        _keep(helper)
