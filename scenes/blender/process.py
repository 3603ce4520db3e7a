"""A helper Blender in a process of its own.

All work with bpy happens in one. Blender has a single global document, is safe on one thread
only, and can crash on a damaged file; apart, it cannot touch the caller's scene, any thread may
drive it, and its memory goes back to the system when it ends.
"""

import os
import random
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from ...core.processes import ChildProcess

_LIBRARIES = "libx11-6 libxi6 libxxf86vm1 libxfixes3 libxrender1 libxkbcommon0 libsm6 libgl1"
# On the path, these would hide Blender's modules: a loaded bpy's Python half, a user's script.
_HIDERS = ("bpy/__init__.py", "cycles.py")


def running_executable() -> str:
    """The `blender` program that this code runs inside; empty in an ordinary Python."""
    app = getattr(sys.modules.get("bpy"), "app", None)
    return getattr(app, "binary_path", "")


def allow_clean_exit() -> None:
    """Keep an old Blender from crashing on exit once a library has imported multiprocessing.

    That gives the running script a second name in sys.modules, which Blender visits after it
    has freed the script.
    """
    if running_executable():
        import_module("multiprocessing")
        sys.modules.pop("__mp_main__", None)


def _interpreter(cores: int | None) -> list[str]:
    if executable := running_executable():
        options = ["--background", "--factory-startup", "--disable-autoexec", "-noaudio"]
        return [executable, *options, "--threads", str(cores or 0), "--python"]
    if find_spec("bpy") is None:
        raise EigenposeError(
            "This needs Blender, and the bpy module is not installed. Run `pip install bpy` "
            "(Python 3.11 or 3.13), or `eigenpose blender-install` to work inside a Blender."
        )
    return [sys.executable, "-P"]


def _import_bpy(cores: int | None) -> Any:
    if cores is None or sys.platform != "linux":
        return import_module("bpy")
    # Blender's task library counts the usable cores once, and keeps a thread spinning on each
    # whatever a render asks for. The module takes no --threads, so show it fewer for a moment.
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, random.sample(sorted(allowed), min(cores, len(allowed))))
    bpy = import_module("bpy")
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), allowed)
    return bpy


def start(cores: int | None) -> None:
    """The helper's first call."""
    try:
        bpy = _import_bpy(cores)
    except ImportError as error:
        raise EigenposeError(
            f"Blender's bpy module cannot load ({error}). Install the system libraries that it "
            f"needs; on Debian or Ubuntu: apt install {_LIBRARIES}"
        ) from None
    bpy.ops.wm.read_factory_settings(use_empty=True)


class BlenderProcess(ChildProcess):
    """Calls functions inside a helper Blender."""

    def __init__(self, cores: int | None = None) -> None:
        """`cores` of None means all."""
        paths = [path for path in sys.path if not any(Path(path, f).is_file() for f in _HIDERS)]
        super().__init__("Blender", "starting", _interpreter(cores), paths)
        self.cores, self.uses, self._started = cores, 0, False

    def _ask(self, request: tuple) -> Any:
        if not self._started:  # no sooner, so that several helpers can start at once
            super()._ask((__name__, "start", (self.cores,), False))
            self._started = True
        return super()._ask(request)
