"""FBX, binary or text, through ufbx in a process of its own.

The ufbx library is sound, but its Python binding is young and can crash the interpreter.
"""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path

from ...core import EigenposeWarning
from ..model import Model

# The child imports this very copy of eigenpose, with the caller's libraries.
_START = f"""
import pickle, sys, types
sys.path[:0], root, path = pickle.load(sys.stdin.buffer)
sys.modules["eigenpose"] = types.ModuleType("eigenpose")
sys.modules["eigenpose"].__path__ = [root]
from {__package__}.fbx_scene import answer
answer(path)
"""


def read(path: Path) -> Model:
    request = [str(entry) for entry in sys.path], str(Path(__file__).resolve().parents[2]), path
    child = subprocess.run(
        [sys.executable, "-P", "-c", _START], input=pickle.dumps(request), capture_output=True
    )
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"the reader stopped with status {child.returncode} {last_words}")
    result, messages = pickle.loads(child.stdout)
    for message in messages:
        warnings.warn(message, EigenposeWarning, stacklevel=2)
    if isinstance(result, Exception):
        raise result
    return result
