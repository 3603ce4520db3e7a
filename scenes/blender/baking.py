"""Base colours that nodes compute, baked by Cycles into a texture or into corner colours."""

from typing import Any

import numpy as np

from .api import bpy
from .paint import Paint, color_socket, surface_socket

_MOST_UNWRAPPED_FACES = 100_000  # a finer mesh is slow to unwrap, and its corners hold enough


def _make_diffuse(material: Any) -> None:
    """Show a material's base colour to a bake of diffuse colour, which metal and glass lack."""
    tree, shader = material.node_tree, surface_socket(material)
    socket = color_socket(shader)
    if socket is not None and socket.links:
        diffuse = tree.nodes.new("ShaderNodeBsdfDiffuse")
        tree.links.new(socket.links[0].from_socket, diffuse.inputs["Color"])
        tree.links.new(diffuse.outputs[0], shader)
    for each in (tree, *bpy.data.node_groups):
        for node in each.nodes:
            if node.type == "BSDF_PRINCIPLED":
                for link in node.inputs["Metallic"].links:
                    each.links.remove(link)
                node.inputs["Metallic"].default_value = 0


def _unwrap(mesh: Any, side: int) -> str:
    if not mesh.uv_layers:
        mesh.uv_layers.new()  # the materials go on reading the first map
    mesh.uv_layers.active = mesh.uv_layers.new(name="baked")
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.reveal()
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(island_margin=2 / side)
    bpy.ops.object.mode_set(mode="OBJECT")
    return mesh.uv_layers.active.name


def bake(mesh: Any, world_from_mesh: np.ndarray, slots: list[int], side: int) -> Paint:
    """The paint of a mesh's material `slots`, on at most side x side texels. Alters materials."""
    scene = bpy.data.scenes.new("bake")
    bpy.context.window_manager.windows[0].scene = scene
    scene.render.engine, scene.cycles.samples = "CYCLES", 1
    scene.cycles.use_denoising = False
    thing = bpy.data.objects.new("bake", mesh)
    thing.matrix_world = world_from_mesh.T.tolist()
    scene.collection.objects.link(thing)
    layer = scene.view_layers[0]
    layer.objects.active = thing
    thing.select_set(True, view_layer=layer)
    for slot in range(len(mesh.materials)):
        if slot in slots:
            _make_diffuse(mesh.materials[slot])
        else:
            mesh.materials[slot] = mesh.materials[slots[0]]
    options: dict[str, Any] = {"type": "DIFFUSE", "pass_filter": {"COLOR"}}
    if len(mesh.polygons) > _MOST_UNWRAPPED_FACES:
        colors = mesh.color_attributes
        colors.active_color = colors.new("baked", "FLOAT_COLOR", "CORNER")
        bpy.ops.object.bake(**options, target="VERTEX_COLORS")
        return Paint(attribute=colors.active_color.name)
    uv_map, image = _unwrap(mesh, side), bpy.data.images.new("baked", side, side)
    for material in mesh.materials:
        nodes = material.node_tree.nodes
        nodes.active = nodes.new("ShaderNodeTexImage")
        nodes.active.image = image
    bpy.ops.object.bake(**options, margin=8, margin_type="EXTEND", uv_layer=uv_map)
    return Paint(image=image, wrap="clamp", uv_map=uv_map)
