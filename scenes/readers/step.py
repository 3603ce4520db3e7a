"""STEP and IGES, tessellated by Open CASCADE through cascadio."""

import codecs
from dataclasses import replace
from pathlib import Path

import cascadio

from ..model import Model
from .gltf import read_glb
from .step_text import visible_iges, visible_step

_RELATIVE_SAG = 0.02  # of an edge's length, so that a part is meshed alike at any size
_BEND_RAD = 0.3


def read(path: Path) -> Model:
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    is_step = path.suffix.lower() in (".step", ".stp")
    last_line = data[-1000:].rstrip(b"\0\x1a \t\r\n").rpartition(b"\n")[2]
    if not (b"END-ISO-10303-21" in data if is_step else last_line[72:73] == b"T"):
        raise EOFError
    kind, shown = ("step", visible_step(data, path)) if is_step else ("iges", visible_iges(data))
    glb = cascadio.load(shown, kind, _RELATIVE_SAG, _BEND_RAD, tol_relative=True)
    if not glb:
        raise ValueError("Open CASCADE finds no faces in it that are not hidden")
    model = read_glb(glb, path)
    # These formats have colours alone: the roughness and metalness are only glTF's defaults.
    vertices = model.vertices * (1 if is_step else 0.001)
    return replace(model, vertices=vertices, up="z", roughness=None, metalness=None)
