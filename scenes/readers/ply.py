"""PLY, through plyfile."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from plyfile import PlyData, PlyListProperty

from ...core.color import linear_from_srgb
from ..model import Model
from .assembly import Finish, check_triangles, painted
from .polygons import strip_triangles, triangulate
from .textures import Sampled, Textures, decoded

Table = dict[str, np.ndarray]  # by property; a list is (n, length), or n arrays if lengths differ

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_PLAIN_TEXT = bytes.maketrans(b"\r,", b"\n.")  # whatever the system and its locale


def _even_text_table(element: Any, stream: io.BytesIO) -> Table:
    """An element whose rows are equally long, read by NumPy many times faster than by plyfile."""
    rows = np.loadtxt(stream, max_rows=element.count, ndmin=2)
    table, column = {}, 0
    for prop in element.properties:
        values, width = rows[:, column], 1
        if isinstance(prop, PlyListProperty):
            if np.ptp(values):
                raise ValueError("lists differ in length")
            width += int(values[0])
            values = rows[:, column + 1 : column + width]
        table[prop.name], column = values.astype(prop.val_dtype), column + width
    if rows.shape != (element.count, column):
        raise ValueError("rows are missing")
    return table


def _layout(header: bytes) -> PlyData:
    return PlyData._parse_header(io.BytesIO(header))


def _tables(ply: PlyData) -> dict[str, Table]:
    return {e.name: {p.name: e[p.name] for p in e.properties} for e in ply.elements if e.count}


def _text_tables(header: bytes, body: bytes) -> dict[str, Table]:
    header = re.sub(rb"\bfloat(32)?\b", b"double", header)  # keep every digit that is written
    body = re.sub(rb"\n\s*\n", b"\n", body.translate(_PLAIN_TEXT).strip())
    with suppress(ValueError, IndexError, UserWarning):
        layout, stream = _layout(header), io.BytesIO(body)
        if body.count(b"\n") + 1 < sum(element.count for element in layout):
            raise EOFError
        return {e.name: _even_text_table(e, stream) for e in layout if e.count}
    return _tables(PlyData.read(io.BytesIO(header + body)))


def _even_rows(element: Any, byte_order: str, data: memoryview) -> np.ndarray | None:
    """A binary element whose lists are all of triangles, or all of quads; else None."""
    for size in (3, 4):
        fields, lengths = [], {}
        for prop in element.properties:
            if isinstance(prop, PlyListProperty):
                length = lengths[f"{prop.name} length"] = size * (1 + (prop.name == "texcoord"))
                count_type, value_type = prop.list_dtype(byte_order)
                fields += [(f"{prop.name} length", count_type), (prop.name, value_type, (length,))]
            else:
                fields.append((prop.name, prop.dtype(byte_order)))
        with suppress(ValueError):  # too few bytes
            rows = np.frombuffer(data, fields, element.count)
            if all((rows[name] == length).all() for name, length in lengths.items()):
                return rows
    return None


def _binary_tables(header: bytes, body: bytes) -> dict[str, Table]:
    layout, tables, data = _layout(header), {}, memoryview(body)
    for i, element in enumerate(elements := [each for each in layout if each.count]):
        if (rows := _even_rows(element, layout.byte_order, data)) is None:  # row by row, then
            rest = PlyData(elements[i:], byte_order=layout.byte_order).header
            return tables | _tables(PlyData.read(io.BytesIO(f"{rest}\n".encode() + data)))
        tables[element.name] = {prop.name: rows[prop.name] for prop in element.properties}
        data = data[rows.nbytes :]
    return tables


def _joined(lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A list property's values end to end, and the length of each list."""
    if lists.dtype != object:
        return lists.ravel(), np.full(len(lists), lists.shape[1])
    return np.concatenate(list(lists)), np.fromiter(map(len, lists), np.int64)


def _colors(table: Table) -> np.ndarray | None:
    for names in ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b"):
        if set(names.split()) <= table.keys():
            rgb = np.stack([table[name] for name in names.split()], axis=1)
            if rgb.dtype == np.uint8:
                return linear_from_srgb(rgb)
            return linear_from_srgb(
                rgb / next(top for top in (1, 255, 65535) if rgb.max() < top + 1)
            )
    return None


def _interest(colors: np.ndarray) -> tuple[bool, bool]:
    """MeshLab writes colours for vertices and for faces, and leaves the unused ones uniform."""
    return bool((colors != colors[0, 0]).any()), bool((colors[0, 0] < 1).any())


def _model(tables: dict[str, Table], texture_names: list[str], path: Path) -> Model:
    points, face = tables.get("vertex", {}), tables.get("face", {})
    if not face and "tristrips" in tables:
        strips = (strip_triangles(strip) for strip in tables["tristrips"]["vertex_indices"])
        triangles = np.concatenate(list(strips))
        face = {"vertex_indices": triangles[(triangles >= 0).all(axis=1)]}  # -1 starts a new strip
    if not face:
        return Model(np.empty((0, 3)), np.empty((0, 3), int))
    vertices = np.stack([points[axis] for axis in "xyz"], axis=1, dtype=np.float64)
    indices, sizes = _joined(face["vertex_index" if "vertex_index" in face else "vertex_indices"])
    indices = indices.astype(np.int64)
    corners, polygons = triangulate(vertices, indices, sizes)
    faces = indices.take(corners)

    layers = [
        colors.take(np.broadcast_to(where, faces.shape), axis=0)
        for table, where in ((points, faces), (face, polygons[:, None]))
        if len(faces) and (colors := _colors(table)) is not None
    ]
    colors = max(layers, key=_interest) if len(layers) > 1 else next(iter(layers), None)
    if not texture_names:
        return Model(vertices, faces, colors)
    uv = None
    if "texcoord" in face:
        values, lengths = _joined(face["texcoord"])
        uv = np.full((len(indices), 2), np.nan)
        uv[np.repeat(lengths > 0, sizes)] = values.reshape(-1, 2)
        uv = uv[corners]
    elif names := next((pair for pair in _UV_NAMES if set(pair) <= points.keys()), None):
        uv = np.stack([points[name] for name in names], axis=1)[faces]
    textures = Textures(path)
    finishes = [
        *(Finish(texture=textures.color(Sampled(name))) for name in texture_names),
        Finish(),
    ]
    ids = face["texnumber"][polygons] if "texnumber" in face else None
    return painted(Model(vertices, faces, colors, uv), finishes, ids)


def read_text(header: bytes, body: bytes, path: Path) -> Model:
    """A model from the two halves of a PLY text."""
    return _model(_text_tables(header, body), [], path)


def read(path: Path) -> Model:
    with path.open("rb") as file:
        start = file.read(2**16)
        if not (
            match := re.search(rb"(?s)ply\s.*?[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", start)
        ):
            raise ValueError("it has no complete PLY header; it may be truncated")
        header = match[0]
        for count in re.findall(rb"[\r\n]\s*element\s+face\s+(\d+)", header):
            check_triangles(int(count), path)
        names = re.findall(r"(?i)comment\s+TextureFile\s+([^\r\n]*\S)", decoded(header))
        # plyfile takes only ASCII, one kind of line end, and no blank line.
        lines = [
            line.strip().decode("ascii", "ignore").encode()
            for line in header.splitlines()
            if line.strip() and not re.match(rb"\s*(comment|obj_info)", line)
        ]
        plain = b"\n".join([*lines, b""]).replace(b" 1,0", b" 1.0")
        # After a header whose lines end in CR alone, a line feed is the first byte of the data.
        file.seek(match.end() - (match[1] == b"\r\n" and header.count(b"\n") == 1))
        read_tables = _text_tables if re.search(rb"format\s+ascii", header) else _binary_tables
        tables = read_tables(plain, file.read())
    return _model(tables, names, path)
