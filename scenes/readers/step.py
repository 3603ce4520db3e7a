"""STEP and IGES, tessellated by Open CASCADE through cascadio."""

from dataclasses import replace
from pathlib import Path

import cascadio

from ..model import Model
from .gltf import read_glb

_RELATIVE_SAG = 0.02  # of an edge's length, so that a part is meshed alike at any size
_BEND_RAD = 0.3


def read(path: Path) -> Model:
    data = path.read_bytes()
    is_step = path.suffix.lower() in (".step", ".stp")
    last_line = data[-1000:].rstrip(b"\0\x1a \t\r\n").rpartition(b"\n")[2]
    if not (b"END-ISO-10303-21" in data if is_step else last_line[72:73] == b"T"):
        raise EOFError
    kind = "step" if is_step else "iges"
    if not (glb := cascadio.load(data, kind, _RELATIVE_SAG, _BEND_RAD, tol_relative=True)):
        raise ValueError("Open CASCADE finds no faces in it")
    model = read_glb(glb, path)
    return replace(model, vertices=model.vertices * (1 if is_step else 0.001), up="z")
