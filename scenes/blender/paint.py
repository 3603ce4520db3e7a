"""The base colour of Blender materials, where it is simple enough to read off their nodes."""

from typing import Any, NamedTuple

import numpy as np

from ...core.color import srgb_from_linear
from ...core.limits import MAX_TEXTURE_SIDE, check_limit
from ..model import Texture, Wrap
from .api import bpy, mathutils

_WRAPS: dict[str, Wrap] = {"REPEAT": "repeat", "EXTEND": "clamp", "MIRROR": "mirror"}


class Paint(NamedTuple):
    """A constant, a colour attribute or an image."""

    factor: Any = (1.0, 1.0, 1.0)
    attribute: str | None = None  # "" is the mesh's default
    image: Any = None
    wrap: Wrap = "repeat"
    uv_map: str = ""
    mapping: Any = None  # (4, 4), applied to the texture coordinates


class Computed(Exception):
    """The colour comes from nodes that a Paint cannot express."""


def _link(socket: Any) -> Any:
    """The link that feeds an input, followed back through reroutes; None if there is none."""
    link = next((link for link in socket.links if not link.is_muted), None)
    return _link(link.from_node.inputs[0]) if link and link.from_node.type == "REROUTE" else link


def _constant(socket: Any) -> Any:
    if _link(socket):
        raise Computed
    return socket.default_value


def _coordinates(socket: Any) -> dict[str, Any]:
    link = _link(socket)
    node = link and link.from_node
    if link is None or (node.type == "TEX_COORD" and link.from_socket.name == "UV"):
        return {}
    if node.type == "UVMAP":
        return {"uv_map": node.uv_map}
    if node.type != "MAPPING" or node.vector_type != "POINT" or node.mute:
        raise Computed
    shift, turn, scale = (_constant(each) for each in node.inputs[1:])
    inner = _coordinates(node.inputs[0])
    matrix = np.array(mathutils.Matrix.LocRotScale(shift, mathutils.Euler(turn), scale))
    return inner | {"mapping": matrix @ inner.get("mapping", np.eye(4))}


def _color(socket: Any) -> Paint:
    link = _link(socket)
    if link is None:
        return Paint(socket.default_value[:3])
    node = link.from_node
    if node.mute or link.from_socket.type != "RGBA":
        raise Computed
    if node.type == "RGB":
        return Paint(link.from_socket.default_value[:3])
    if node.type == "VERTEX_COLOR":
        return Paint(attribute=node.layer_name)
    plain = node.type == "TEX_IMAGE" and node.image and node.image.source != "TILED"
    if plain and node.projection == "FLAT" and node.extension in _WRAPS:
        wrap = _WRAPS[node.extension]
        return Paint(image=node.image, wrap=wrap, **_coordinates(node.inputs[0]))
    raise Computed


def surface_socket(material: Any) -> Any:
    """The input that takes a material's surface shader; None if it has no nodes."""
    if not material.node_tree or (bpy.app.version < (5, 0) and not material.use_nodes):
        return None
    output = material.node_tree.get_output_node("CYCLES")
    return output and output.inputs["Surface"]


def color_socket(shader: Any) -> Any:
    """The colour input of a shader; None if it is a mixture, a group or another kind."""
    link = _link(shader)
    if link is None or not link.from_node.type.startswith(("BSDF", "EMISSION")):
        return None
    return link.from_node.inputs.get("Base Color") or link.from_node.inputs.get("Color")


def read_paint(material: Any) -> Paint:
    if material is None:
        return Paint(attribute="")
    shader = surface_socket(material)
    if shader is None or _link(shader) is None:
        return Paint(material.diffuse_color[:3])
    socket = color_socket(shader)
    if socket is None:
        raise Computed
    return _color(socket)


def image_texture(image: Any, wrap: Wrap) -> Texture:
    width, height = image.size
    check_limit(f"pixels a side in {image.name}", max(width, height), MAX_TEXTURE_SIDE)
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    rgb = np.broadcast_to(pixels[::-1, :, :3], (height, width, 3))
    encoded = not image.is_float and image.colorspace_settings.name == "sRGB"
    srgb = (rgb * 255 + 0.5).astype(np.uint8) if encoded else srgb_from_linear(rgb)
    return Texture(srgb, (wrap, wrap))
