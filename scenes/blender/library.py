"""Meshes with their node materials as a self-contained library, and its fingerprint."""

import hashlib
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeWarning
from ..readers.textures import find_file
from .api import bpy
from .reading import Request

_ATTRIBUTE_FIELDS = {
    "FLOAT": ("value", 1),
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT_COLOR": ("color", 4),
    "BYTE_COLOR": ("color", 4),
}


def values(items: Any, field: str, width: int = 1, dtype: type = np.float32) -> np.ndarray:
    """One field of all the items of a Blender collection, (n, width)."""
    array = np.empty((len(items), width), dtype)
    items.foreach_get(field, array.ravel())
    return array


def _trees(meshes: Iterable[Any]) -> list[Any]:
    """The node trees of the meshes' materials, and the groups that those use."""
    trees = [m.node_tree for mesh in meshes for m in mesh.materials if m and m.node_tree]
    trees = list(dict.fromkeys(trees))
    for tree in trees:
        groups = (getattr(node, "node_tree", None) for node in tree.nodes)
        trees += [group for group in dict.fromkeys(groups) if group and group not in trees]
    return trees


def _images(meshes: Iterable[Any]) -> list[Any]:
    found = (getattr(node, "image", None) for tree in _trees(meshes) for node in tree.nodes)
    return [image for image in dict.fromkeys(found) if image]


def settle_images(meshes: list[Any], request: Request) -> None:
    """Pack each image that the meshes use. One that cannot be found is named and left out."""
    for image in _images(meshes):
        named = image.filepath
        if image.name in request.painted:
            width, height, pixels = request.painted[image.name]
            if tuple(image.size) != (width, height):
                image.source = "GENERATED"
                image.generated_width, image.generated_height = width, height
            image.pixels.foreach_set(pixels)
        elif not image.size[0] and (found := find_file(named.removeprefix("//"), request.folder)):
            image.filepath = str(found.absolute())
        if not image.size[0]:
            message = f"{request.label}: the texture {named} is missing or unreadable; left out."
            warnings.warn(message, EigenposeWarning, stacklevel=1)
            for tree in _trees(meshes):
                for node in [node for node in tree.nodes if getattr(node, "image", None) == image]:
                    tree.nodes.remove(node)
        elif image.is_dirty or (image.source in ("FILE", "TILED") and not image.packed_files):
            image.pack()


def write_library(meshes: list[Any]) -> bytes:
    path = Path(tempfile.gettempdir(), "library.blend")
    bpy.data.libraries.write(str(path), set(meshes), path_remap="ABSOLUTE")
    return path.read_bytes()


def _settings(value: Any, depth: int = 4) -> Iterator[Any]:
    """All that a value holds, as plain data. Other data blocks give only what shading reads."""
    if isinstance(value, bpy.types.Image):
        yield value.source, value.colorspace_settings.name, value.alpha_mode, tuple(value.size)
        yield [hashlib.sha256(each.packed_file.data).digest() for each in value.packed_files]
        yield value.generated_type, tuple(value.generated_color)
    elif isinstance(value, bpy.types.Object):
        yield [tuple(row) for row in value.matrix_world]
    elif isinstance(value, bpy.types.ID):
        yield value.name
    elif isinstance(value, bpy.types.bpy_struct):
        layout = bpy.types.Node.bl_rna.properties if isinstance(value, bpy.types.Node) else ()
        for name in value.bl_rna.properties.keys() if depth else ():
            if name not in layout and name not in ("rna_type", "select"):
                yield from _settings(getattr(value, name), depth - 1)
    elif isinstance(value, str | bytes | int | float | None):
        yield value
    else:
        for item in sorted(value) if isinstance(value, set) else value:
            yield from _settings(item, depth)


def fingerprint(meshes: list[Any], object_colors: list[tuple[float, ...]]) -> str:
    """SHA-256 of what the meshes' materials make of them: nodes, images and attributes."""
    sha = hashlib.sha256(repr(object_colors).encode())
    for tree in _trees(meshes):
        for node in sorted(tree.nodes, key=lambda node: node.name):
            sockets = [getattr(s, "default_value", None) for s in (*node.inputs, *node.outputs)]
            sha.update(repr(list(_settings([node.bl_idname, node.mute, node, sockets]))).encode())
        ends = [
            (each.from_socket.path_from_id(), each.to_socket.path_from_id(), each.is_muted)
            for each in tree.links
        ]
        sha.update(repr(sorted(ends)).encode())
    for mesh in meshes:
        sha.update(repr([material and material.name for material in mesh.materials]).encode())
        if hasattr(mesh, "calc_normals_split"):  # before Blender 4.1
            mesh.calc_normals_split()
        sha.update(values(mesh.loops, "normal", 3).round(3).tobytes())
        sha.update(values(mesh.polygons, "material_index", 1, np.int32).tobytes())
        for attribute in sorted(mesh.attributes, key=lambda attribute: attribute.name):
            if attribute.data_type in _ATTRIBUTE_FIELDS:
                sha.update(values(attribute.data, *_ATTRIBUTE_FIELDS[attribute.data_type]).data)
    return sha.hexdigest()


def displacements(meshes: list[Any]) -> tuple[str, ...]:
    """How each material applies its displacement."""
    materials = (material for mesh in meshes for material in mesh.materials if material)
    owners = (m if hasattr(m, "displacement_method") else m.cycles for m in materials)
    return tuple(owner.displacement_method for owner in owners)
