"""A helper Blender in a process of its own.

All work with bpy happens in one. Blender has a single global document, is safe on one thread
only, and can crash on a damaged file; apart, it cannot touch the caller's scene, any thread may
drive it, and its memory goes back to the system when it ends.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
import weakref
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core import EigenposeError, EigenposeWarning

_GREETING = b"eigenpose is listening\n"
_LIBRARIES = "libx11-6 libxi6 libxxf86vm1 libxfixes3 libxrender1 libxkbcommon0 libsm6 libgl1"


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


def _command(cores: int | None) -> list[str]:
    script = str(Path(__file__).with_name("serve.py"))
    if executable := running_executable():
        options = ["--background", "--factory-startup", "--disable-autoexec", "-noaudio"]
        return [executable, *options, "--threads", str(cores or 0), "--python", script]
    if find_spec("bpy") is None:
        raise EigenposeError(
            "This needs Blender, and the bpy module is not installed. Run `pip install bpy` "
            "(Python 3.11 or 3.13), or `eigenpose blender-install` to work inside a Blender."
        )
    return [sys.executable, "-P", script]


def _stop(process: subprocess.Popen, folder: Path, owner: int) -> None:
    if owner != os.getpid():  # a forked copy of the caller
        return
    process.kill()
    with suppress(OSError), process:  # closes the pipes and reaps the process
        pass
    shutil.rmtree(folder, ignore_errors=True)


class BlenderProcess:
    """Calls functions inside a helper Blender, one call at a time."""

    def __init__(self, cores: int | None = None) -> None:
        """`cores` of None means all."""
        command = _command(cores)
        self.cores, self.task, self.uses = cores, "starting", 0
        self._owner, self._between_calls = os.getpid(), False
        self._folder = Path(tempfile.mkdtemp(prefix="eigenpose-"))
        scratch = dict.fromkeys(("EIGENPOSE_SCRATCH", "TMPDIR", "TEMP"), str(self._folder))
        with (self._folder / "log").open("ab") as log:
            self._process: Any = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | scratch | {"OPENBLAS_NUM_THREADS": "1"},
            )
        self.close = weakref.finalize(self, _stop, self._process, self._folder, self._owner)
        self._settings: Any = [str(path) for path in sys.path], cores

    @property
    def idle(self) -> bool:
        """Whether it is running, has answered its last call, and belongs to this process."""
        return self._between_calls and self._owner == os.getpid() and self._process.poll() is None

    def call(self, module: str | None, name: str, *args: Any) -> Any:
        """The result of a module's function or, with no module, of the held object's method."""
        return self._ask((module, name, args, False))

    def hold(self, module: str, name: str, *args: Any) -> None:
        """Call a module's function or class, and keep the result there for later calls."""
        self._ask((module, name, args, True))

    def _ask(self, request: tuple) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        self._between_calls = False
        try:
            if self._settings:
                pickle.dump(self._settings, requests)
                requests.flush()
                self._settings = None
                while replies.readline() not in (_GREETING, b""):  # skip Blender's banner
                    pass
            with suppress(BrokenPipeError):  # if it failed to start, its reply says why
                pickle.dump(request, requests, protocol=5)
                requests.flush()
            result, failure, messages = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            log = (self._folder / "log").read_text(errors="replace").strip().splitlines()
            raise EigenposeError(
                f"Blender stopped while {self.task}; the file may be damaged, or memory short. "
                f"Its last words: {log[-1] if log else 'none'}"
            ) from None
        self._between_calls = not failure or failure[0] == "EigenposeError"
        for message in messages:
            warnings.warn(message, EigenposeWarning, stacklevel=2)
        if failure:
            raise _error(*failure)
        return result


def _error(kind: str, message: str, trace: str) -> Exception:
    if kind == "EigenposeError":
        return EigenposeError(message)
    if kind == "NoBlender":
        return EigenposeError(
            f"Blender's bpy module cannot load ({message}). Install the system libraries that it "
            f"needs; on Debian or Ubuntu: apt install {_LIBRARIES}"
        )
    return RuntimeError(f"Inside Blender:\n{trace}")
