"""A surface as a Blender mesh with exact Cook-Torrance materials.

Cycles bends and darkens light where a shading normal leaves the true face. So it is given flat
faces and a Diffuse BSDF, from which it returns colour x (face normal . light) x visibility, and
the nodes supply as that colour the whole wanted radiance over (face normal . light).
"""

import tempfile
from typing import Any

import numpy as np

from ...core import linear_from_srgb
from ...core.color import LUMINANCE
from ...scenes import Material, Texture
from ...scenes.blender.api import bpy
from ...scenes.surface import Surface
from .engine import Setup
from .nodes import Graph, Number

_MAX_FLOAT_TEXELS = 1 << 20


def cook_torrance_mesh(surface: Surface, setup: Setup) -> tuple[Any, list[Any]]:
    """The mesh, and the sockets that switch its materials to indirect light only when set to 1."""
    mesh = _triangles(surface.vertices, surface.faces)
    corners = {"shading": surface.normals, "tint": surface.colors}
    if surface.textures:
        corners["place"] = np.pad(surface.uv, ((0, 0), (0, 0), (0, 1)))
    uniform = (surface.colors == surface.colors[0, 0]).all()
    if uniform:
        del corners["tint"]
    for name, values in corners.items():
        attribute = mesh.attributes.new(name, "FLOAT_VECTOR", "CORNER")
        attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
    used, slots = np.unique(surface.texture_ids, return_inverse=True)
    switches = []
    for index in used:
        material = bpy.data.materials.new("Cook-Torrance")
        graph = Graph(material)
        color = surface.colors[0, 0].tolist() if uniform else graph.attribute("tint")
        texel = (1, 1, 1) if index < 0 else _texel(graph, surface.textures[index])
        color = graph.vector("MULTIPLY", color, texel)
        if not setup.color:
            color = graph.dot(color, LUMINANCE.tolist())
        switches.append(_shade(graph, color, setup))
        if bpy.app.version >= (4, 2):
            material.cycles.use_bump_map_correction = False
        mesh.materials.append(material)
    mesh.polygons.foreach_set("material_index", slots.astype(np.int32))
    return mesh, switches


def tell_light(thing: Any, direction: np.ndarray) -> None:
    """Give the materials the sun's direction, in the one way that recompiles no shader."""
    thing.color = *(direction + 1) / 2, 1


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
        image = bpy.data.images.new("texture", width, height, float_buffer=True)
        rgba = np.pad(linear_from_srgb(srgb[::-1]), ((0, 0), (0, 0), (0, 1)), constant_values=1)
        image.pixels.foreach_set(rgba.ravel())
        return image
    from PIL import Image

    with tempfile.NamedTemporaryFile(suffix=".tga", delete=False) as file:
        Image.fromarray(srgb).save(file, "TGA")
    return bpy.data.images.load(file.name)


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


def _shade(graph: Graph, color: Any, setup: Setup) -> Any:
    geometry = graph.add("NewGeometry")
    light = graph.vector("MULTIPLY_ADD", graph.add("ObjectInfo")["Color"], (2,) * 3, (-1,) * 3)
    side = Number(graph, geometry["Backfacing"]).times_plus(-2, 1)
    normal = graph.scale(graph.vector("NORMALIZE", graph.attribute("shading")), side)
    view = geometry["Incoming"]
    nl, face_l = graph.dot(normal, light), graph.dot(geometry["Normal"], light)
    specular = _specular(nl, graph.dot(normal, view), graph.dot(view, light), setup.material)
    if setup.color:
        radiance = graph.scale(
            graph.vector("MULTIPLY_ADD", color, nl, specular), graph.math("DIVIDE", 1, face_l)
        )
    else:
        radiance = color.times_plus(nl, specular) / face_l
    # Behind a Mix Shader, unlit points skip the nodes above and cast no rays.
    lit = graph.math("GREATER_THAN", graph.math("MINIMUM", nl, face_l), 0)
    shader = graph.add("MixShader", lit, None, _receiver(graph, radiance, geometry["Normal"]))[0]
    if setup.ambient:
        seen = Number(graph, graph.add("LightPath")["Is Camera Ray"])
        glow = graph.add("Emission", color, seen * setup.ambient)[0]
        shader = graph.add("AddShader", shader, glow)[0]
    switch = graph.add("Value")[0]
    switch.default_value = 0
    shader = graph.add("MixShader", switch, shader, graph.add("BsdfDiffuse", color)[0])[0]
    graph.add("OutputMaterial", shader)
    return switch


def _receiver(graph: Graph, color: Any, face_normal: Any) -> Any:
    """A closure that answers the sun as a Diffuse BSDF does.

    Even with no bounces Cycles follows a Diffuse BSDF with one more ray, to look for lamps. A
    Translucent BSDF turned inside out has the same value, and is followed by none.
    """
    if bpy.app.version < (4, 2):  # there, a closure's normal cannot be kept from correction
        return graph.add("BsdfDiffuse", color)[0]
    return graph.add("BsdfTranslucent", color, graph.scale(face_normal, -1))[0]


def _specular(nl: Number, signed_nv: Number, vl: Number, material: Material) -> Number:
    """pi D G F / (4 n.v), without forming the half vector h: n.h = (n.l + n.v) / (2 v.h)."""
    graph, m2 = nl.graph, material.roughness**2
    nv = graph.math("MAXIMUM", signed_nv, 1e-4)
    vh2 = vl.times_plus(0.5, 0.5)
    both = nl + signed_nv
    ratio = both / vh2
    q = graph.math("MAXIMUM", both * ratio, 1e-6)  # 4 (n.h)^2
    falloff = graph.math("EXPONENT", graph.math("DIVIDE", -4 / m2, q) + 1 / m2)
    masking = graph.math("MULTIPLY", ratio, graph.math("MINIMUM", nv, nl), clamp=True)
    grazing = graph.math("SUBTRACT", 1, graph.math("SQRT", vh2))
    squared = grazing * grazing
    scale = 4 / m2  # all of the constant factors
    fresnel = (squared * squared).times_plus(
        grazing * (scale * (1 - material.f0)), scale * material.f0
    )
    return falloff * masking * fresnel / (q * q * nv)
