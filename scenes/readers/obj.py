"""Wavefront OBJ with its MTL libraries, through ufbx."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from ..model import Model
from .assembly import Finish, check_triangles
from .textures import Textures, find_file, warn
from .ufbx_scene import model_of, opened, owned

_MAP_OPTIONS = re.compile(r"(?:-(?:imfchan|type)\s+\S+\s+|-\w+(?:\s+(?:[-+.\deE]+|on|off))+\s+)*")


def _text(path: Path) -> bytes:
    return path.read_text("utf-8-sig", "replace").encode()


def _libraries(path: Path, text: bytes) -> bytes:
    """Every MTL file that `text` names, joined."""
    found = []
    for line in dict.fromkeys(re.findall(rb"\n[ \t]*mtllib[ \t]+(\S.*)", b"\n" + text)):
        names = line.decode().strip()
        # Spaces separate libraries by the standard, but exporters write them in names too.
        for name in re.split(r"(?i)(?<=\.mtl)\s+", names):
            if library := find_file(name, path.parent):
                found.append(_text(library))
            else:
                warn(path, f"the material file {name} is missing; put it beside the model.")
    return re.sub(rb"(?im)^[ \t]*(map_\w+|bump|refl|disp)[ \t]*$", b"", b"\n".join(found))


def _finish(material: Any, textures: Textures) -> Finish:
    diffuse = material.fbx.diffuse_color
    finish = Finish(diffuse.value_vec4[:3]) if diffuse.has_value else Finish()
    if not (texture := owned(diffuse.texture)):
        return finish
    options = {prop.name: prop for prop in texture.props.props}
    arguments = options["obj|args"].value_str  # ufbx's own file name ends at a space
    clamped = "clamp" in options and options["clamp"].value_str.startswith("on")
    wrap = "clamp" if clamped else "repeat"
    image = textures.get(_MAP_OPTIONS.sub("", arguments, count=1), wrap=(wrap, wrap))
    u, v = (size or 1 for size in options["s"].value_vec4[:2]) if "s" in options else (1, 1)
    du, dv = options["o"].value_vec4[:2] if "o" in options else (0, 0)
    # Exporters often write black for a colour that the texture replaces.
    color = finish.color if any(finish.color) else Finish().color
    return Finish(color, image, np.array([[u, 0, du], [0, v, dv]]))


def _without_loose_ends(text: bytes) -> bytes:
    """Drop what ufbx refuses though the shape is plain: names and references that lead nowhere."""
    text = re.sub(rb"(?m)^[ \t]*(usemtl|mtllib)[ \t]*$", b"", text)
    text = re.sub(rb"(?m)^([ \t]*vt[ \t]+\S+)[ \t]*$", rb"\1 0", text)
    if not re.search(rb"(?m)^[ \t]*vt\s", text):
        return re.sub(rb"(?<=\d)/[-\d/]*", b"", text)
    return re.sub(rb"(?<=\d)(/-?\d*)/-?\d+", rb"\1", text)


def _check_ending(text: bytes, model: Model) -> None:
    """OBJ has no counts, so a cut shows only as a last line that breaks off."""
    last = text[text.rfind(b"\n") + 1 :].split(b"#")[0].split()
    if not last or not len(model.faces):
        return
    unused = text.count(b"\nv ") - np.count_nonzero(np.bincount(model.faces.ravel()))
    ragged = len({corner.count(b"/") for corner in last[1:]}) > 1
    if (last[0] == b"f" and (len(last) < 4 or ragged)) or unused > 2 + len(model.vertices) // 100:
        raise EOFError


def read(path: Path) -> Model:
    text, textures = _text(path), Textures(path)
    check_triangles(text.count(b"\nf "), path)
    libraries = _libraries(path, text)

    def parse(data: bytes) -> Model:
        options = {"file_format": ufbx.FileFormat.OBJ, "obj_merge_objects": True}
        with opened(data, **options, obj_merge_groups=True, obj_mtl_data=libraries) as scene:
            return model_of(scene, path, lambda material: _finish(material, textures))

    try:
        model = parse(text)
    except SyntaxError:
        try:
            model = parse(_without_loose_ends(text))
        except SyntaxError:
            raise ValueError("a line is incomplete or malformed; it may be truncated") from None
    _check_ending(text, model)
    return model
