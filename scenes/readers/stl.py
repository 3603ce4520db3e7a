"""STL: binary through numpy-stl, and text through trimesh, which keeps double precision."""

import io
import re
from pathlib import Path

import numpy as np

from ..model import Model
from .assembly import check_triangles

_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50


def _binary_corners(path: Path, count: int) -> np.ndarray:
    from stl import Mesh, Mode

    if path.stat().st_size < _HEADER_BYTES + _TRIANGLE_BYTES * count:
        raise EOFError
    check_triangles(count, path)
    with path.open("rb") as file:
        return Mesh.load(file, Mode.BINARY)[1]["vectors"].astype(np.float64).reshape(-1, 3)  # type: ignore


def _text_corners(path: Path) -> np.ndarray:
    from trimesh.exchange.stl import load_stl_ascii

    text = path.read_text("utf-8-sig", "replace").lower()
    check_triangles(count := text.count("endloop"), path)
    if text.rfind("endsolid") < text.rfind("endloop") or text.count("vertex") > 3 * count + 2:
        raise EOFError
    # One unnamed solid, since trimesh trips on names that hold a keyword. Normals are not used.
    body = re.sub(r"solid.*", "", text).replace("normal", "")
    solid = load_stl_ascii(io.BytesIO(f"solid\n{body}\nendsolid".encode()))
    corners = solid.get("vertices", np.empty((0, 3)))
    if len(corners) != 3 * count:
        raise ValueError("a vertex line does not hold three numbers")
    return corners


def read(path: Path) -> Model:
    with path.open("rb") as file:
        start = file.read(1024)
    # Binary files may begin with "solid" too, but text never holds a zero byte.
    if b"\0" in start or b"solid" not in start.lower():
        corners = _binary_corners(path, int.from_bytes(start[80:_HEADER_BYTES], "little"))
    else:
        corners = _text_corners(path)
    return Model(corners, np.arange(len(corners)).reshape(-1, 3))
