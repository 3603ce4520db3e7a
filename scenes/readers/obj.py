"""Wavefront OBJ with its MTL libraries, through trimesh."""

import io
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from trimesh.exchange.obj import load_obj, parse_mtl

from ...core.color import linear_from_srgb
from ..model import Model
from .assembly import Finish, assemble, check_triangles, painted
from .polygons import triangulate
from .textures import Textures, find_file, warn

_MAP_OPTIONS = re.compile(r"(?:-(?:imfchan|type) \S+ |-\w+(?: (?:[-+.\deE]+|on|off))+ )*")


def _text(path: Path) -> str:
    """A file's statements, each on its own line, with single spaces and no comments."""
    text = "\n" + path.read_text("utf-8-sig", "replace").replace("\\\n", " ").replace("\t", " ")
    if "#" in text:
        text = re.sub(r"#(?<!\S#).*", "", text)
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n")


def _materials(path: Path, text: str) -> dict[str, dict[str, Any]]:
    materials = {}
    for line in dict.fromkeys(re.findall(r"\nmtllib (.+)", text)):
        # Spaces separate libraries by the standard, but exporters write them in names too.
        for name in re.split(r"(?i)(?<=\.mtl) ", line):
            if library := find_file(name, path.parent):
                # Under another keyword, trimesh hands the line back and opens no image.
                materials |= parse_mtl(re.sub(r"(?i)\nmap_kd ", "\nskin ", _text(library)))
            else:
                warn(path, f"the material file {name} is missing; put it beside the model.")
    return materials


def _finish(material: dict[str, Any], textures: Textures) -> Finish:
    color = np.resize(material.get("kd", Finish().color), 3)
    if "skin" not in material:
        return Finish(color)
    line = " ".join(material["skin"])
    name = _MAP_OPTIONS.sub("", line, count=1)
    options = line.removesuffix(name)
    transform = np.eye(2, 3)
    for flag, columns in (("s", [0, 1]), ("o", [2, 2])):
        if found := re.search(rf"-{flag} (\S+) (-?[\d.]\S*)?", options):
            transform[[0, 1], columns] = float(found[1]), float(found[2] or flag == "s")
    wrap = "clamp" if "-clamp on" in options else "repeat"
    # Exporters often write black for a colour that the texture replaces.
    color = color if color.any() else Finish().color
    return Finish(color, textures.get(name, wrap=(wrap, wrap)), transform)


def _counted_from_the_start(face: str, counts: tuple[int, int]) -> str:
    """A face whose negative indices, which count back from where it stands, are made positive."""
    corners = (zip(corner.split("/"), counts, strict=False) for corner in face.split()[1:])
    return "f " + " ".join(
        "/".join(str(int(i) + n + 1) if i.startswith("-") else i for i, n in corner)
        for corner in corners
    )


def _sorted_lines(text: str) -> tuple[list[str], dict[tuple[str, int, int], list[str]]]:
    """The vertex and uv lines, and the faces grouped by material, corners and slashes.

    Faces that are all alike are the only ones that trimesh reads fast and leaves as polygons.
    """
    points, uvs, groups, material = [], [], defaultdict(list), ""
    for line in text.split("\n"):
        start = line[:2]
        if start == "f ":
            if "-" in line:
                line = _counted_from_the_start(line, (len(points), len(uvs)))
            groups[material, line.count(" "), line.count("/")].append(line)
        elif start == "v ":
            points.append(line)
        elif start == "vt":
            uvs.append(line if line.count(" ") > 1 else line + " 0")
        elif line.startswith("usemtl"):
            material = line[6:].strip()
    return points + uvs, groups


def _check_ending(text: str) -> None:
    """OBJ has no counts, so a cut shows only as a last line that breaks off."""
    if not (last := text.rpartition("\n")[2].split()):
        return
    used = set(re.findall(r" (-?\d+)", "".join(re.findall(r"\nf .*", text))))
    unused = used and "-1" not in used and text.count("\nv ") - len(used) > 2 + len(used) // 100
    ragged = len({corner.count("/") for corner in last[1:]}) > 1
    if unused or len(last) < {"f": 4, "v": 4}.get(last[0], 0) or (last[0] == "f" and ragged):
        raise EOFError


def _mesh(part: dict[str, Any], finish: Finish) -> Model:
    vertices, polygons = part["vertices"], part["faces"]
    sizes = np.full(len(polygons), polygons.shape[1])
    faces = polygons.take(triangulate(vertices, polygons.ravel(), sizes)[0])
    colors, uv = part.get("vertex_colors"), getattr(part["visual"], "uv", None)
    if colors is not None:
        colors = linear_from_srgb(colors / 255 if colors.max() > 2 else colors)[faces]
    return painted(Model(vertices, faces, colors, None if uv is None else uv[faces]), [finish])


def read(path: Path) -> Model:
    text, textures = _text(path), Textures(path)
    check_triangles(text.count("\nf "), path)
    _check_ending(text)
    materials = _materials(path, text)
    lines, groups = _sorted_lines(text)
    finishes, has_uv = {}, "\nvt " in text
    for (material, n_corners, n_slashes), faces in groups.items():
        if n_corners < 3:
            continue
        finish = finishes[f"part{len(finishes)}"] = _finish(materials.get(material, {}), textures)
        chunk = "\n".join(faces)
        if re.search(r" 0\b", chunk):
            raise ValueError("a face names vertex 0, but they count from 1")
        if n_slashes and not (finish.texture and has_uv and "//" not in chunk):
            chunk = re.sub(r"/\S*", "", chunk)  # uv is of use only with a texture
        lines += [f"g part{len(finishes) - 1}", chunk]
    if not finishes:
        return assemble([], path)
    try:
        scene = load_obj(io.StringIO("\n".join(lines)), group_material=False, split_groups=True)
    except IndexError:
        raise ValueError("a face names a vertex that the file does not hold") from None
    parts = scene["geometry"]
    return assemble([(_mesh(parts[name], finishes[name]), np.eye(4)) for name in finishes], path)
