"""Copying eigenpose and its libraries to where a Blender finds them."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ...core import EigenposeError
from ...core.replacing import Output

_PACKAGES = ("core", "scenes", "render", "alignment", "decomposition", "detection", "scripts")
_LIBRARIES = "_libraries"
_QUESTION = """
import bpy, importlib.util, json, sys
usual = "1.26" if sys.version_info < (3, 12) else None
numpy = __import__("numpy").__version__ if importlib.util.find_spec("numpy") else usual
print("eigenpose:" + json.dumps({
    "version": bpy.app.version_string, "python": sys.executable, "numpy": numpy,
    "python_version": sys.version_info[:2],
    "modules": bpy.utils.user_resource("SCRIPTS", path="modules"),
}))
"""
# The libraries stay out of Blender's other add-ons' way until eigenpose is imported.
_INIT = f'''"""Written by `eigenpose blender-install`. Delete this folder to uninstall."""

import multiprocessing
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "{_LIBRARIES}"))
sys.modules.pop("__mp_main__", None)  # see allow_clean_exit in scenes/blender/process.py
'''


_OURS = (*_PACKAGES, _LIBRARIES, "__init__.py", "__pycache__")
_COPY = Output(
    "a copy from blender-install",
    lambda folder: (folder / _LIBRARIES).is_dir(),
    lambda _: lambda name: name.partition("/")[0] in _OURS,
)


class Blender(NamedTuple):
    version: str
    python: str  # its interpreter
    python_version: list[int]
    numpy: str | None  # the version that its add-ons expect
    modules: str  # the user's folder of modules


def describe_blender(name: str) -> Blender:
    """Ask a Blender program about itself, and refuse one that is too old."""
    program = shutil.which(name)
    if program is None:
        raise EigenposeError(f"There is no program {name}; give the path of Blender's executable.")
    # A Linux distribution's Blender adopts the first Python on PATH: let that be the system's.
    path = os.pathsep.join([str(Path(program).resolve().parent), os.environ.get("PATH", "")])
    answer = subprocess.run(
        [program, "--background", "--factory-startup", "--python-expr", _QUESTION],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if not (found := re.search(rb"^eigenpose:(.*)$", answer.stdout, re.MULTILINE)):
        raise EigenposeError(f"{program} does not answer as Blender does; check that it starts.")
    blender = Blender(**json.loads(found[1]))
    if blender.python_version < [3, 11]:
        raise EigenposeError(
            f"Blender {blender.version} has Python {'.'.join(map(str, blender.python_version))}, "
            "and eigenpose needs 3.11. Use Blender 4.2 or later."
        )
    return blender


def _requirements(numpy: str | None) -> list[str]:
    """Our dependencies less bpy, which Blender is, and with a NumPy that suits its add-ons."""
    wanted = [
        r for r in metadata.requires("eigenpose") or () if not re.match(r"bpy\b|.*extra ==", r)
    ]
    if numpy:
        major, minor = max((1, 26), tuple(int(part) for part in numpy.split(".")[:2]))
        wanted.append(f"numpy=={major}.{minor}.*")
    return wanted


def _fetch_libraries(blender: Blender, folder: Path) -> None:
    pip = [blender.python, "-m", "pip"]
    if find_spec("pip"):  # a distribution's Python often has none
        pip = [sys.executable, "-m", "pip", "--python", blender.python]
    options = ["--quiet", "--disable-pip-version-check", "--no-warn-conflicts", "--target", folder]
    if subprocess.run([*pip, "install", *options, *_requirements(blender.numpy)]).returncode:
        raise EigenposeError("pip could not fetch the libraries (see above); nothing was changed.")
    ours = metadata.distribution("eigenpose")
    record = folder / f"eigenpose-{ours.version}.dist-info"
    record.mkdir()
    text = ours.read_text("METADATA") or ours.read_text("PKG-INFO") or ""
    (record / "METADATA").write_text(text, encoding="utf-8")


def install_into(blender: Blender) -> Path:
    """Give `blender` this copy of eigenpose, in place of any earlier one. Returns its folder."""
    target, source = Path(blender.modules, "eigenpose"), Path(__file__).resolve().parents[2]
    with _COPY.replacing(target) as fresh:
        _fetch_libraries(blender, fresh / _LIBRARIES)
        for package in _PACKAGES:
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source / package, fresh / package, ignore=ignored)
        (fresh / "__init__.py").write_text(_INIT)
    return target
