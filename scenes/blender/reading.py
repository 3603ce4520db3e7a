"""The caller's side of reading. The files themselves are opened in a helper Blender."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core import EigenposeError
from ..model import Model
from ..readers.cutouts import cut_out
from .native import BlenderModel, NativeScene
from .pool import borrow_blender
from .process import allow_clean_exit

_WITH_MATERIALS = (".blend", ".fbx", ".glb", ".gltf", ".obj", ".usd", ".usda", ".usdc", ".usdz")
_imported: WeakKeyDictionary[Model, NativeScene] = WeakKeyDictionary()


class Request(NamedTuple):
    file: Path
    label: str  # what messages call the file
    folder: Path  # where to look for textures that have moved
    objects: tuple[str, ...] = ()
    collection: str | None = None
    scene: str | None = None
    view_layer: str | None = None
    painted: Mapping[str, tuple[int, int, np.ndarray]] = {}  # unsaved images: size and pixels


def _ask(function: str, request: Request) -> Any:
    with borrow_blender(f"reading {request.label}") as blender:
        return blender.call(f"{__package__}.extract", function, request)


def _names(objects: Sequence[Any] | str) -> tuple[str, ...]:
    things = [objects] if isinstance(objects, str) else objects
    return tuple(getattr(thing, "name", thing) for thing in things)


def read_with_blender(
    path: str | Path, objects: Sequence[str] = (), collection: str | None = None
) -> Model:
    """Read what a render of a .blend or USD file would show, in the file's own axes.

    `objects` (with their children) or a `collection` narrow that down.
    """
    path = Path(path)
    request = Request(
        path.absolute(), str(path), path.absolute().parent, _names(objects), collection
    )
    return replace(cut_out(_ask("read_model", request), path), name=path.stem, path=path)


def read_open_scene(objects: Sequence[Any] = (), collection: Any = None) -> Model:
    """The scene that is open in this Blender, unsaved changes included, left exactly as it is.

    `objects` (with their children) or a `collection`, as names or as Blender's own objects,
    narrow that down. Modifiers and instances are applied with their render settings.
    """
    bpy = sys.modules.get("bpy")
    if bpy is None:
        raise EigenposeError("No Blender scene is open here; name a model file instead.")
    allow_clean_exit()
    path = Path(bpy.data.filepath) if bpy.data.filepath else None
    painted = {}
    for image in bpy.data.images:
        if image.is_dirty and image.type != "RENDER_RESULT":
            pixels = np.empty(len(image.pixels), np.float32)
            image.pixels.foreach_get(pixels)
            painted[image.name] = *image.size, pixels
    with tempfile.TemporaryDirectory(prefix="eigenpose-") as folder:
        copy = Path(folder, "open.blend").resolve()
        bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, compress=False)
        request = Request(
            copy,
            path.name if path else "the open scene",
            path.parent if path else Path.cwd(),
            _names(objects),
            getattr(collection, "name", collection),
            bpy.context.scene.name,
            bpy.context.view_layer.name,
            painted,
        )
        model = cut_out(_ask("read_model", request), Path(request.label))
    return replace(model, name=path.stem if path else "scene", path=path)


def read_in_blender(
    source: str | Path | None, objects: Sequence[str] = (), collection: str | None = None
) -> Model | str | Path:
    """What a script in Blender is to draw: a model file, or with None the open scene."""
    if source is None:
        return read_open_scene(objects, collection)
    if not objects and not collection:
        return source
    if Path(source).suffix.lower() != ".blend":
        raise EigenposeError(
            f"--objects and --collection choose from a Blender scene, not from {source}."
        )
    return read_with_blender(source, objects, collection)


def native_scene(model: Model) -> NativeScene:
    """A model's own materials: those it carries, or else those that Blender finds in its file."""
    if model not in _imported:
        own = model.native if isinstance(model, BlenderModel) else None
        _imported[model] = _framed_as(model, own or _import(model))
    return _imported[model]


def own_materials_digest(model: Model) -> str:
    """SHA-256 of a model's own materials, whichever side files and linked libraries gave them."""
    return native_scene(model).digest


def _uncut(model: Model) -> Model:
    """A model's extent as Blender has it, with the parts that its alpha hides."""
    return Model(model.vertices, np.arange(len(model.vertices))[:, None]) if model.cut else model


def _framed_as(model: Model, native: NativeScene) -> NativeScene:
    if not model.cut:
        return native
    whole, whole_from_unit = _uncut(model), np.eye(4)
    scale, shift = model.radius / whole.radius, (model.center - whole.center) / whole.radius
    whole_from_unit[:3] = np.c_[scale * np.eye(3), shift]
    points = ((model.vertices[model.used] - model.center) / model.radius).astype(np.float32)
    return replace(native, world_from_unit=native.world_from_unit @ whole_from_unit, points=points)


def _import(model: Model) -> NativeScene:
    path = model.path
    if path is None or path.suffix.lower() not in _WITH_MATERIALS:
        raise EigenposeError(
            f"{path or model.name} has no materials to keep; leave out --materials own, which is "
            "for .blend, glTF, OBJ, FBX and USD files."
        )
    native = _ask("read_native", Request(path.absolute(), str(path), path.absolute().parent))
    # Two readers, one shape: both must reach equally far along a few skew directions.
    skew = np.random.default_rng(0).normal(size=(3, 16))
    whole = _uncut(model)
    ours = (whole.vertices[whole.used] - whole.center) / whole.radius
    if not np.allclose((ours @ skew).max(axis=0), (native.points @ skew).max(axis=0), atol=0.005):
        raise EigenposeError(
            f"Blender reads another shape from {path} than eigenpose does, so the poses would be "
            "wrong. Import it in Blender and render the .blend instead."
        )
    return native
