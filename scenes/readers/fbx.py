"""FBX, binary or text, through ufbx in a process of its own.

The ufbx library is sound, but its Python binding is young and can crash the interpreter.
"""

from contextlib import closing
from pathlib import Path

from ...core.processes import ChildProcess
from ..model import Model

_READER = f"{__package__}.fbx_scene", "read"


def read(path: Path) -> Model:
    with closing(ChildProcess("The FBX reader", f"reading {path}")) as child:
        return child.call(*_READER, path)
