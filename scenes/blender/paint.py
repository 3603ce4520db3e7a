"""What Blender materials look like, where that is simple enough to read off their nodes."""

from typing import Any, NamedTuple

import numpy as np

from ...core.color import linear_from_srgb, srgb_from_linear
from ...core.limits import MAX_TEXTURE_SIDE, check_limit
from ..model import Channel, Texture, Wrap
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
    nearest: bool = False
    channel: int = 0  # for a single number: the image's channel, 3 for its alpha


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
    return _image(node)


def _image(node: Any) -> Paint:
    plain = node.type == "TEX_IMAGE" and node.image and node.image.source != "TILED"
    if plain and node.projection == "FLAT" and node.extension in _WRAPS:
        wrap, nearest = _WRAPS[node.extension], node.interpolation == "Closest"
        return Paint(image=node.image, wrap=wrap, nearest=nearest, **_coordinates(node.inputs[0]))
    raise Computed


def _number(socket: Any) -> Paint:
    link = _link(socket)
    if link is None or link.from_node.type == "VALUE":
        return Paint(float((link.from_socket if link else socket).default_value))
    node, output = link.from_node, list(link.from_node.outputs).index(link.from_socket)
    if node.mute:
        raise Computed
    if node.type in ("SEPARATE_COLOR", "SEPRGB") and getattr(node, "mode", "RGB") == "RGB":
        if not (source := _link(node.inputs[0])):
            raise Computed
        return _image(source.from_node)._replace(factor=1.0, channel=output)
    if node.type == "MATH" and node.operation == "MULTIPLY":
        plain, other = sorted(map(_number, node.inputs[:2]), key=lambda each: bool(each.image))
        if plain.image:
            raise Computed
        return other._replace(factor=plain.factor * other.factor)
    return _image(node)._replace(factor=1.0, channel=3 * output)


def read_number(material: Any, name: str) -> Paint | None:
    """An input of a material's Principled BSDF, such as "Roughness"; None if it is computed."""
    shader = material and surface_socket(material)
    link = shader and _link(shader)
    if link and link.from_node.type == "BSDF_TRANSPARENT" and name == "Alpha":
        return Paint(0.0)
    if not link or link.from_node.type != "BSDF_PRINCIPLED":
        return None
    try:
        return _number(link.from_node.inputs[name])
    except Computed:
        return None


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


def _pixels(image: Any) -> np.ndarray:
    width, height = image.size
    check_limit(f"pixels a side in {image.name}", max(width, height), MAX_TEXTURE_SIDE)
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels[::-1]


def image_texture(image: Any, wrap: Wrap, nearest: bool) -> Texture:
    pixels = _pixels(image)
    rgb = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    encoded = not image.is_float and image.colorspace_settings.name == "sRGB"
    srgb = (rgb * 255 + 0.5).astype(np.uint8) if encoded else srgb_from_linear(rgb)
    return Texture(srgb, (wrap, wrap), nearest)


def image_channel(image: Any, wrap: Wrap, nearest: bool, channel: int) -> Channel:
    pixels = _pixels(image)
    values = pixels[..., min(channel, image.channels - 1), None]
    if channel < 3 and not image.is_float and image.colorspace_settings.name == "sRGB":
        values = linear_from_srgb(values)
    levels = (values.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    return Channel(Texture(levels.repeat(3, axis=2), (wrap, wrap), nearest), 0)
