"""What a render of the helper Blender's document would show, with all modifiers applied."""

import difflib
import warnings
from typing import Any

import numpy as np

from ...core import EigenposeError, EigenposeWarning
from .api import bpy
from .native import Instance
from .reading import Request

_NOT_TRIANGLES = {"CURVES": "hair or curves", "POINTCLOUD": "points", "VOLUME": "a volume"}


def _named(things: Any, name: str, kind: str, label: str) -> Any:
    if name not in things:
        nearest = difflib.get_close_matches(name, things.keys(), 1, 0)
        hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
        raise EigenposeError(f"There is no {kind} called {name!r} in {label}{hint}")
    return things[name]


def _choose(scene: Any, request: Request) -> set[str] | None:
    """The full names of the chosen objects, which then show even if the scene hides them."""
    if not request.objects and request.collection is None:
        return None
    shown = bpy.data.collections.new("chosen")
    scene.collection.children.link(shown)
    chosen = set()
    for name in request.objects:
        thing = _named(bpy.data.objects, name, "object", request.label)
        thing.hide_render = False
        if thing.name not in shown.objects:
            shown.objects.link(thing)
        chosen |= {thing, *thing.children_recursive}
    if request.collection is not None:
        collection = _named(bpy.data.collections, request.collection, "collection", request.label)
        collection.hide_render = False
        shown.children.link(collection)
        chosen |= set(collection.all_objects)
    return {thing.name_full for thing in chosen}


def _frozen(thing: Any) -> Any:
    """An evaluated object's mesh as an ordinary one, with the materials that the object shows."""
    mesh = bpy.data.meshes.new_from_object(thing)
    for index, slot in enumerate(thing.material_slots[: len(mesh.materials)]):
        mesh.materials[index] = slot.material and slot.material.original
    mesh.use_auto_texspace = False  # generated coordinates come from the mesh before modifiers
    mesh.texspace_location = thing.data.texspace_location
    mesh.texspace_size = thing.data.texspace_size
    return mesh


def _collect(depsgraph: Any, chosen: set[str] | None) -> tuple[list[Instance], set[str]]:
    meshes, instances, left_out = {}, [], set()
    for placed in depsgraph.object_instances:
        thing = placed.object
        owner = placed.parent if placed.is_instance else thing
        if chosen is not None and owner.original.name_full not in chosen:
            continue
        if not (placed.show_self and thing.visible_camera and owner.visible_camera):
            continue
        if thing.is_holdout or thing.is_shadow_catcher:
            continue
        if thing.type in _NOT_TRIANGLES:
            left_out.add(f"{owner.name} ({_NOT_TRIANGLES[thing.type]})")
        # Curves, text and metaballs come a second time, as the meshes that they evaluate to.
        if thing.type != "MESH" or not thing.data.polygons:
            continue
        materials = [slot.material and slot.material.name_full for slot in thing.material_slots]
        key = thing.data.as_pointer(), *materials
        if key not in meshes:
            meshes[key] = _frozen(thing).name
        instances.append(Instance(meshes[key], np.array(placed.matrix_world), tuple(thing.color)))
    return instances, left_out


def evaluate(scene: Any, request: Request) -> list[Instance]:
    """Freeze each visible mesh into `bpy.data.meshes`, and say where it stands.

    Blender applies render settings (subdivision levels, what is hidden) only for a render engine,
    so a small one stands in to receive the scene.
    """
    chosen, outcome = _choose(scene, request), []

    class Collector(bpy.types.RenderEngine):
        bl_idname = bl_label = "EIGENPOSE"

        def render(self, depsgraph: Any) -> None:
            try:
                outcome.append(_collect(depsgraph, chosen))
            except Exception as error:  # Blender would only print it
                outcome.append(error)

    bpy.utils.register_class(Collector)
    layers = scene.view_layers
    layer = layers[request.view_layer] if request.view_layer else bpy.context.view_layer
    for other in layers:
        other.use = other == layer
    render = scene.render
    render.engine = Collector.bl_idname
    render.use_compositing = render.use_sequencer = render.use_freestyle = False
    render.use_border = render.use_multiview = False
    render.resolution_x, render.resolution_y, render.resolution_percentage = 4, 4, 100
    if scene.camera is None:
        scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    bpy.ops.render.render(scene=scene.name, layer=layer.name)
    bpy.utils.unregister_class(Collector)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    instances, left_out = outcome[0]
    if left_out:
        message = f"{request.label}: only surfaces are rendered, not {', '.join(sorted(left_out))}."
        warnings.warn(message, EigenposeWarning, stacklevel=1)
    return instances
