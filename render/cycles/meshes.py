"""A surface as a Blender mesh, and the nodes that give its colour and shading normal."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ...core import linear_from_srgb
from ...scenes import Texture
from ...scenes.blender.api import bpy
from ...scenes.surface import Surface
from .nodes import Graph, Number

_MAX_FLOAT_TEXELS = 1 << 20


def add_object(data: Any) -> Any:
    thing = bpy.data.objects.new("object", data)
    bpy.context.scene.collection.objects.link(thing)
    return thing


def add_camera() -> Any:
    camera = add_object(bpy.data.cameras.new("camera"))
    camera.parent = add_object(None)
    return camera


def painted_mesh(surface: Surface) -> tuple[Any, list[tuple[Any, Texture | None]]]:
    """The mesh with flat faces, and an empty material for each texture that it uses."""
    mesh = _triangles(surface.vertices, surface.faces)
    corners = {"shading": surface.normals}
    if not _has_one_tint(surface):
        corners["tint"] = surface.colors
    if surface.textures:
        corners["place"] = np.pad(surface.uv, ((0, 0), (0, 0), (0, 1)))
    for name, values in corners.items():
        attribute = mesh.attributes.new(name, "FLOAT_VECTOR", "CORNER")
        attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
    used, numbers = np.unique(surface.texture_ids, return_inverse=True)
    slots = []
    for index in used:
        material = bpy.data.materials.new("Cook-Torrance")
        if bpy.app.version >= (4, 2):
            material.cycles.use_bump_map_correction = False
        mesh.materials.append(material)
        slots.append((material, None if index < 0 else surface.textures[index]))
    mesh.polygons.foreach_set("material_index", numbers.astype(np.int32))
    return mesh, slots


def base_color(graph: Graph, surface: Surface, texture: Texture | None) -> Any:
    tint = surface.colors[0, 0].tolist() if _has_one_tint(surface) else graph.attribute("tint")
    return graph.vector("MULTIPLY", tint, _texel(graph, texture) if texture else (1, 1, 1))


def shading_normal(graph: Graph, geometry: Any) -> Any:
    """In the mesh's frame, on the side that is seen. `geometry` is a Geometry node's outputs."""
    side = Number(graph, geometry["Backfacing"]).times_plus(-2, 1)
    return graph.scale(graph.vector("NORMALIZE", graph.attribute("shading")), side)


def float_image(linear: np.ndarray) -> Any:
    """From RGB (y, x, 3) with row 0 on top."""
    image = bpy.data.images.new("texture", *linear.shape[1::-1], float_buffer=True)
    rgba = np.pad(linear[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=1)
    image.pixels.foreach_set(rgba.astype(np.float32, copy=False).ravel())
    return image


def _has_one_tint(surface: Surface) -> bool:
    return bool((surface.colors == surface.colors[0, 0]).all())


def _triangles(vertices: np.ndarray, faces: np.ndarray) -> Any:
    mesh = bpy.data.meshes.new("surface")
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.ravel())
    mesh.loops.add(faces.size)
    mesh.loops.foreach_set("vertex_index", faces.ravel())
    mesh.polygons.add(len(faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, 3, dtype=np.int32))
    if bpy.app.version < (3, 6):
        mesh.polygons.foreach_set("loop_total", np.full(len(faces), 3, np.int32))
    mesh.polygons.foreach_set("use_smooth", np.zeros(len(faces), bool))
    mesh.update(calc_edges=True)
    return mesh


def _image(srgb: np.ndarray) -> Any:
    """Cycles blends 8-bit texels before it decodes them, which shows only where they are large."""
    height, width = srgb.shape[:2]
    if height * width <= _MAX_FLOAT_TEXELS:
        return float_image(linear_from_srgb(srgb))
    from PIL import Image

    with tempfile.NamedTemporaryFile(suffix=".tga", delete=False) as file:
        Image.fromarray(srgb).save(file, "TGA")
    image = bpy.data.images.load(file.name)
    image.pack()
    Path(file.name).unlink()
    return image


def _texel(graph: Graph, texture: Texture) -> Any:
    place = graph.attribute("place")
    if texture.wrap != ("repeat", "repeat"):  # the image node has one mode for both axes
        axes = graph.components(place)[:2]
        for axis, (wrap, size) in enumerate(
            zip(texture.wrap, texture.srgb.shape[1::-1], strict=True)
        ):
            if wrap == "mirror":
                axes[axis] = graph.math("PINGPONG", axes[axis], 1)
            if wrap != "repeat":
                axes[axis] = graph.add("Clamp", axes[axis], 0.5 / size, 1 - 0.5 / size)[0]
        place = graph.add("CombineXYZ", *axes)[0]
    interpolation = "Closest" if texture.nearest else "Linear"
    return graph.add("TexImage", place, image=_image(texture.srgb), interpolation=interpolation)[0]
