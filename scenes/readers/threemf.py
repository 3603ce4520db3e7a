"""3MF: shapes through trimesh, with the colours that it leaves behind."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree  # type: ignore
from trimesh.exchange.threemf import load_3MF, root_model_path

from ...core.color import linear_from_srgb
from ..model import Model, Wrap
from .assembly import Finish, assemble, in_metres, painted
from .polygons import check_indices
from .textures import Textures

_METRES = {
    "micron": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
_WRAPS: dict[str, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
_PAINTS = (b"basematerials", b"colorgroup", b"texture2dgroup")


def _objects(archive: dict[str, bytes]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each object that has a mesh, in trimesh's order, with the resources beside it by id."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
    parts = [root_model_path({name: io.BytesIO(data) for name, data in archive.items()})]
    for part in parts:
        resources = etree.fromstring(archive[part], parser).find("{*}resources")
        for name in resources.xpath("*/*[local-name()='components']/*/@*[local-name()='path']"):
            if name.strip("/").lower() not in parts:
                parts.append(name.strip("/").lower())
        by_id = {resource.get("id"): resource for resource in resources}
        for mesh in resources.iterfind("{*}object/{*}mesh"):
            yield mesh.getparent(), by_id


def _paint(
    mesh: Model, item: Any, resources: dict[str, Any], archive: dict[str, bytes], textures: Textures
) -> Model:
    choices = []
    for triangle in item.iter("{*}triangle"):
        first = triangle.get("p1") or item.get("pindex", 0)
        group = triangle.get("pid") or item.get("pid", -1)
        choices.append([group, first, triangle.get("p2", first), triangle.get("p3", first)])
    groups, entries = np.split(np.array(choices, np.int64).reshape(-1, 4), [1], axis=1)
    colors, uv = np.full((len(groups), 3, 3), np.nan), np.zeros((len(groups), 3, 2))
    finishes, ids = [Finish()], np.zeros(len(groups), int)
    for number in np.unique(groups[groups >= 0]):
        group, faces = resources.get(str(number)), groups[:, 0] == number
        if group is None:
            continue
        if codes := group.xpath("*/@displaycolor | */@color"):
            palette = np.array([list(bytes.fromhex(code[1:7])) for code in codes], np.uint8)
            colors[faces] = linear_from_srgb(palette)[entries[faces]]
        elif (image := resources.get(group.get("texid", ""))) is not None:
            points = np.array([group.xpath("*/@u"), group.xpath("*/@v")], float).T
            u, v = image.get("tilestyleu"), image.get("tilestylev")
            wrap = _WRAPS.get(u, "repeat"), _WRAPS.get(v, "repeat")
            name = image.get("path").strip("/")
            uv[faces], ids[faces] = points[entries[faces]], len(finishes)
            texture = textures.get(name, archive.get(name.lower(), b""), wrap)
            finishes.append(Finish(texture=texture))
    return painted(Model(mesh.vertices, mesh.faces, colors, uv), finishes, ids)


def read(path: Path) -> Model:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a complete zip archive; it may be truncated")
    with path.open("rb") as file:
        scene: Any = load_3MF(file, postprocess=False)
    meshes = {name: Model(g["vertices"], g["faces"]) for name, g in scene["geometry"].items()}
    for mesh in meshes.values():
        check_indices(mesh.faces, len(mesh.vertices))
    with zipfile.ZipFile(path) as package:
        archive = {name.lower(): package.read(name) for name in package.namelist()}
    if any(word in data for data in archive.values() for word in _PAINTS):
        textures = Textures(path)
        for name, (item, resources) in zip(list(meshes), _objects(archive), strict=True):
            meshes[name] = _paint(meshes[name], item, resources, archive, textures)
    nodes = [node for node in scene["graph"] if node["geometry"] in meshes]
    model = assemble([(meshes[node["geometry"]], node["matrix"]) for node in nodes], path)
    return in_metres(model, _METRES[scene["metadata"]["units"].rstrip("s")])
