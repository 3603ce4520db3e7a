"""Opening a file in the helper Blender, and undoing the turn that its importers give a model."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError
from ..readers import load_model
from .api import bpy

_FILE_FROM_Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # for a file whose y is up
_FBX_HEADER_BYTES = 1024  # within which the program that wrote it is named


class Axes(NamedTuple):
    file_from_world: np.ndarray  # (3, 3) rotation
    up: str
    metres: float | None  # in one of the file's units, if it declares that


def _axes(up: str, metres: float | None) -> Axes:
    return Axes(_FILE_FROM_Z_UP if up == "y" else np.eye(3), up, metres)


def _blend(file: Path) -> Axes:
    bpy.ops.wm.open_mainfile(filepath=str(file), load_ui=False, use_scripts=False)
    if bpy.context.mode != "OBJECT":  # a mesh that is being edited has no faces of its own
        bpy.ops.object.mode_set(mode="OBJECT")
    return _axes("z", 1.0)


def _gltf(file: Path) -> Axes:
    from ..readers.gltf import without_hidden_meshes

    np.__dict__.setdefault("bool", bool)  # Blender 3.4's importer uses it; NumPy 1.24 dropped it
    if shown := without_hidden_meshes(file):
        file = Path(os.environ["EIGENPOSE_SCRATCH"], "shown.glb")
        file.write_bytes(shown)
    bpy.ops.import_scene.gltf(filepath=str(file))
    return _axes("y", 1.0)


def _obj(file: Path) -> Axes:
    bpy.ops.wm.obj_import(filepath=str(file), forward_axis="Y", up_axis="Z")
    return _axes("z", None)


def _fbx(file: Path) -> Axes:
    if "fbx_import" in dir(bpy.ops.wm):  # the newer importer, which also reads ASCII files
        bpy.ops.wm.fbx_import(filepath=str(file))
    else:
        bpy.ops.import_scene.fbx(filepath=str(file))
    # The importers hide a node from the viewport alone. It hides its children, except in Blender.
    with file.open("rb") as opened:
        from_blender = b"Blender" in opened.read(_FBX_HEADER_BYTES)
    for thing in bpy.data.objects:
        if thing.hide_viewport:
            for each in (thing, *(() if from_blender else thing.children_recursive)):
                each.hide_render = True
    return _axes(load_model(file).up, 1.0)


def _usd(file: Path) -> Axes:
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    if not (bpy.app.build_options.usd and find_spec("pxr")):
        raise EigenposeError(
            f"Blender {bpy.app.version_string} as built here cannot read {file.name}; "
            "use Blender or bpy 5.0 or later, from blender.org or pip."
        )
    usd, geometry = import_module("pxr.Usd"), import_module("pxr.UsdGeom")
    try:
        stage = usd.Stage.Open(str(file))
    except Exception as error:  # pxr's own type
        raise RuntimeError("it is not a whole USD file") from error
    options: dict[str, Any] = {"import_subdiv": False, "import_guide": False, "import_proxy": False}
    options["apply_unit_conversion_scale"] = False
    known = bpy.ops.wm.usd_import.get_rna_type().properties  # pyright: ignore
    bpy.ops.wm.usd_import(filepath=str(file), **{k: v for k, v in options.items() if k in known})
    declared = geometry.StageHasAuthoredMetersPerUnit(stage)
    metres = geometry.GetStageMetersPerUnit(stage) if declared else None
    return _axes(geometry.GetStageUpAxis(stage).lower(), metres)


_OPENERS = {".blend": _blend, ".fbx": _fbx, ".glb": _gltf, ".gltf": _gltf, ".obj": _obj}


def clear() -> None:
    """Forget the document, and the scratch files that were written for it."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    for file in Path(os.environ["EIGENPOSE_SCRATCH"]).glob("*.*"):
        if file.is_file():
            file.unlink()


def open_file(file: Path, label: str) -> Axes:
    """Make the file Blender's document, running none of its scripts."""
    if not file.is_file() or file.stat().st_size == 0:
        raise EigenposeError(f"{label} is {'empty' if file.is_file() else 'not a file'}.")
    try:
        return _OPENERS.get(file.suffix.lower(), _usd)(file)
    except (RuntimeError, OSError) as error:
        lines = [line for line in str(error).splitlines() if line and "Location:" not in line]
        cause = lines[-1].removeprefix("Error: ") if lines else "no reason given"
        raise EigenposeError(
            f"Blender {bpy.app.version_string} cannot read {label}: {cause.rstrip('.')}. "
            "It may be cut short, damaged, or from a newer Blender."
        ) from None
