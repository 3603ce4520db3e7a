"""A surface as a Blender mesh with exact Cook-Torrance materials.

Cycles bends and darkens light where a shading normal leaves the true face. So it is given flat
faces and a Diffuse BSDF, from which it returns colour x (face normal . light) x visibility, and
the nodes supply as that colour the whole wanted radiance over (face normal . light).
"""

from typing import Any

import numpy as np

from ...core.color import LUMINANCE
from ...scenes import Material
from ...scenes.blender.api import bpy
from ...scenes.surface import Surface
from .engine import Setup
from .meshes import base_color, painted_mesh, shading_normal
from .nodes import Graph, Number


def cook_torrance_mesh(surface: Surface, setup: Setup) -> tuple[Any, list[Any]]:
    """The mesh, and the sockets that switch its materials to indirect light only when set to 1."""
    (mesh, slots), switches = painted_mesh(surface), []
    for material, texture in slots:
        graph = Graph(material)
        color = base_color(graph, surface, texture)
        switches.append(
            _shade(graph, color if setup.color else graph.dot(color, LUMINANCE.tolist()), setup)
        )
    return mesh, switches


def tell_light(thing: Any, direction: np.ndarray) -> None:
    """Give the materials the sun's direction, in the one way that recompiles no shader."""
    thing.color = *(direction + 1) / 2, 1


def _shade(graph: Graph, color: Any, setup: Setup) -> Any:
    geometry = graph.add("NewGeometry")
    light = graph.vector("MULTIPLY_ADD", graph.add("ObjectInfo")["Color"], (2,) * 3, (-1,) * 3)
    normal = shading_normal(graph, geometry)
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
