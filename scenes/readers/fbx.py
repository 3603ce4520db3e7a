"""FBX, binary or text, through ufbx."""

import codecs
from dataclasses import replace
from pathlib import Path
from typing import Any

import ufbx

from ..model import Model, Wrap
from .assembly import Finish, in_metres
from .textures import Textures
from .ufbx_scene import matrix_of, model_of, opened, owned

_BLENDER = (ufbx.Exporter.BLENDER_BINARY, ufbx.Exporter.BLENDER_ASCII)
_WRAPS: dict[int, Wrap] = {ufbx.WrapMode.REPEAT: "repeat", ufbx.WrapMode.CLAMP: "clamp"}


def _finish(material: Any, textures: Textures, from_blender: bool) -> Finish:
    base = material.pbr.base_color
    finish = Finish(base.value_vec4[:3]) if base.has_value else Finish()
    texture = owned(base.texture)
    if not texture or not len(texture.file_textures):
        return finish
    file = owned(texture.file_textures[0])
    name = file.relative_filename or file.absolute_filename
    image = textures.get(name, bytes(file.content), (_WRAPS[file.wrap_u], _WRAPS[file.wrap_v]))
    transform = matrix_of(file.texture_to_uv)[:2, [0, 1, 3]]
    if from_blender:  # which writes the inverse scale and rotation, but the offset as it is
        transform[:, :2] = matrix_of(file.uv_to_texture)[:2, :2]
    return Finish(finish.color, image, transform)


def read(path: Path) -> Model:
    data, textures = path.read_bytes().removeprefix(codecs.BOM_UTF8), Textures(path)
    if not data.startswith(b"Kaydara") and data.count(b"{") > data.count(b"}"):
        raise EOFError
    with opened(data, file_format=ufbx.FileFormat.FBX, ignore_animation=True) as scene:
        from_blender = scene.metadata.exporter in _BLENDER
        model = model_of(scene, path, lambda material: _finish(material, textures, from_blender))
        model = in_metres(model, scene.settings.unit_meters)
        if from_blender:
            # Blender declares centimetres and scales its objects by 100 to keep its own numbers.
            model = replace(model, scale=1.0)
        return replace(model, up="xxyyzzy"[scene.settings.axes.up])
