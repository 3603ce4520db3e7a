"""OFF. Its rows are those of a PLY text, so the PLY reader takes them under a PLY header.

trimesh's reader would drop the colours and fold concave polygons.
"""

import re
from pathlib import Path

from ..model import Model
from .assembly import check_triangles
from .ply import read_text

_START = re.compile(r"\s*(?:(ST)?C?(N)?OFF)?\s*(\d+)\s+(\d+)[^\n]*\n", re.IGNORECASE)


def _properties(names: list[str], n_colors: int, n_ignored: int = 0) -> str:
    """Declare `names`, then a colour if there are columns enough, then columns to skip."""
    colors = ["red", "green", "blue"] if n_colors >= 3 else []
    skipped = [f"skipped_{i}" for i in range(n_colors - len(colors) + n_ignored)]
    return "".join(f"property double {name}\n" for name in names + colors + skipped)


def read(path: Path) -> Model:
    text = re.sub("#.*", "", path.read_text("utf-8-sig", "replace"))
    if not (start := _START.match(text)):
        raise ValueError("it does not begin with OFF and the numbers of vertices and faces")
    n_uv, n_vertices, n_faces = 2 * bool(start[1]), int(start[3]), int(start[4])
    check_triangles(n_faces, path)
    rows = [row for row in text[start.end() :].split("\n") if row and not row.isspace()]
    if len(rows) < n_vertices + n_faces:
        raise EOFError
    points, faces = rows[:n_vertices], rows[n_vertices : n_vertices + n_faces]
    names = ["x", "y", "z", *(["nx", "ny", "nz"] if start[2] else [])]
    n_point_colors = len(points[0].split()) - len(names) - n_uv if points else 0
    spare = {len(words) - 1 - int(words[0]) for words in map(str.split, faces)}
    if min(spare, default=0) < 0:
        raise EOFError
    if len(spare) > 1:  # only some faces have a colour
        faces = [" ".join(words[: 1 + int(words[0])]) for words in map(str.split, faces)]
    header = (
        f"ply\nformat ascii 1.0\nelement vertex {n_vertices}\n"
        f"{_properties(names, n_point_colors, n_uv)}"
        f"element face {n_faces}\nproperty list int int vertex_indices\n"
        f"{_properties([], spare.pop() if len(spare) == 1 else 0)}end_header\n"
    )
    return read_text(header.encode(), "\n".join(points + faces).encode(), path)
