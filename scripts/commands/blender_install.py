"""`eigenpose blender-install`: copy eigenpose and its libraries to where a Blender finds them."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core import EigenposeError
from . import Outcome

_PACKAGES = ("scenes", "render", "decomposition", "scripts")
_LIBRARIES = "_libraries"
_QUESTION = """
import bpy, importlib.util, json, sys
usual = "1.26" if sys.version_info < (3, 12) else None
numpy = __import__("numpy").__version__ if importlib.util.find_spec("numpy") else usual
print("eigenpose:" + json.dumps({
    "blender": bpy.app.version_string, "python": sys.executable, "version": sys.version_info[:2],
    "numpy": numpy, "modules": bpy.utils.user_resource("SCRIPTS", path="modules"),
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "blender",
        metavar="BLENDER",
        nargs="?",
        default="blender",
        help="the Blender program (the one on PATH)",
    )


def _describe(name: str) -> dict[str, Any]:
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
    blender = json.loads(found[1])
    if blender["version"] < [3, 11]:
        raise EigenposeError(
            f"Blender {blender['blender']} has Python {'.'.join(map(str, blender['version']))}, "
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


def _fetch_libraries(blender: dict[str, Any], folder: Path) -> None:
    pip = [blender["python"], "-m", "pip"]
    if find_spec("pip"):  # a distribution's Python often has none
        pip = [sys.executable, "-m", "pip", "--python", blender["python"]]
    options = ["--quiet", "--disable-pip-version-check", "--no-warn-conflicts", "--target", folder]
    if subprocess.run([*pip, "install", *options, *_requirements(blender["numpy"])]).returncode:
        raise EigenposeError("pip could not fetch the libraries (see above); nothing was changed.")
    ours = metadata.distribution("eigenpose")
    record = folder / f"eigenpose-{ours.version}.dist-info"
    record.mkdir()
    text = ours.read_text("METADATA") or ours.read_text("PKG-INFO") or ""
    (record / "METADATA").write_text(text, encoding="utf-8")


def run(args: argparse.Namespace) -> Outcome:
    blender = _describe(args.blender)
    target, source = Path(blender["modules"], "eigenpose"), Path(__file__).resolve().parents[2]
    if target.exists() and not (target / _LIBRARIES).is_dir():
        raise EigenposeError(f"{target} exists and is not from blender-install; move it away.")
    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Fetching libraries for Blender {blender['blender']}...", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix=".eigenpose-", dir=target.parent) as scratch:
        fresh = Path(scratch, "new")
        _fetch_libraries(blender, fresh / _LIBRARIES)
        for package in _PACKAGES:
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source / package, fresh / package, ignore=ignored)
        (fresh / "__init__.py").write_text(_INIT)
        if target.exists():
            target.rename(Path(scratch, "old"))
        fresh.rename(target)
    script = target / "scripts" / "blender_render.py"
    return Outcome(
        {"blender": blender["blender"], "folder": str(target), "script": str(script)},
        f"Blender {blender['blender']} can now import eigenpose. To render a scene:\n"
        f'  "{args.blender}" --background part.blend --python "{script}" -- -o part.zarr',
    )
