"""Calling functions in a child process, for libraries that can crash or that keep global state."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import serving
from .errors import EigenposeError, EigenposeWarning


def _stop(process: subprocess.Popen, folder: Path, owner: int) -> None:
    if owner != os.getpid():  # a forked copy of the caller
        return
    process.kill()
    with suppress(OSError), process:  # closes the pipes and reaps the process
        pass
    shutil.rmtree(folder, ignore_errors=True)


class ChildProcess:
    """One call at a time. Results, errors and eigenpose's warnings come back; a crash is an error.

    Its temporary files go when it is closed.
    """

    def __init__(
        self,
        name: str,
        task: str,
        interpreter: Sequence[str] = (sys.executable, "-P"),
        paths: Sequence[str] | None = None,
    ) -> None:
        """`name` and `task` complete "... stopped while ...". `interpreter` runs a script."""
        self.name, self.task = name, task
        self._owner, self._between_calls = os.getpid(), False
        self._folder = Path(tempfile.mkdtemp(prefix="eigenpose-"))
        scratch = dict.fromkeys(("EIGENPOSE_SCRATCH", "TMPDIR", "TEMP"), str(self._folder))
        with (self._folder / "log").open("ab") as log:
            self._process: Any = subprocess.Popen(
                [*interpreter, serving.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | scratch | {"OPENBLAS_NUM_THREADS": "1"},
            )
        self.close = weakref.finalize(self, _stop, self._process, self._folder, self._owner)
        self._unsent_paths: list[str] | None = [str(path) for path in paths or sys.path]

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
            if self._unsent_paths:
                pickle.dump(self._unsent_paths, requests)
                requests.flush()
                self._unsent_paths = None
                while replies.readline() not in (serving.GREETING, b""):  # skip any banner
                    pass
            pickle.dump(request, requests, protocol=5)
            requests.flush()
            result, failure, messages = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            log = (self._folder / "log").read_text(errors="replace").strip().splitlines()
            raise EigenposeError(
                f"{self.name} stopped while {self.task}; the file may be damaged, or memory short. "
                f"Its last words: {log[-1] if log else 'none'}"
            ) from None
        self._between_calls = failure is None or isinstance(failure, EigenposeError)
        for message in messages:
            warnings.warn(message, EigenposeWarning, stacklevel=2)
        if failure:
            raise failure
        return result
