"""A COLLADA document rewritten into the forms that pycollada reads, which skips the others."""

from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree  # type: ignore

from .polygons import clip_ears
from .textures import find_file, part_file

_NUMERIC = ("float_array", "float", "color", "matrix", "translate", "rotate", "scale", "lookat")
_Z_UP_FROM = {
    "X_UP": np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]),
    "Y_UP": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "Z_UP": np.eye(3),
}


def _like(element: Any, name: str, text: str | None = None) -> Any:
    """A new element in the namespace of another."""
    new = element.makeelement(etree.QName(etree.QName(element).namespace, name))
    new.text = text
    return new


def _words(array: np.ndarray) -> str:
    return " ".join(map(str, array.ravel().tolist()))


def _remove(elements: list[Any]) -> None:
    for element in elements:
        element.getparent().remove(element)


def _pack(accessor: Any) -> None:
    """Leave in a source's array only the values that its accessor names."""
    source, params = accessor.getparent().getparent(), accessor.findall("{*}param")
    array, named = source.find("{*}float_array"), [i for i, p in enumerate(params) if p.get("name")]
    offset, stride = int(accessor.get("offset", 0)), int(accessor.get("stride", len(params)))
    if array is None or len(named) < 2 or (not offset and stride == len(named)):
        return
    values = np.array((array.text or "").split())[offset:]
    count = int(accessor.get("count", len(values) // stride))
    array.text = _words(values[stride * np.arange(count)[:, None] + named])
    _remove([param for param in params if not param.get("name")])


def _fill(holed: Any) -> None:
    """Replace a polygon that has holes by triangles."""
    inputs, mesh = holed.getparent().findall("{*}input"), holed.getparent().getparent()
    width = 1 + max(int(each.get("offset")) for each in inputs)
    offset = next(int(each.get("offset")) for each in inputs if each.get("semantic") == "VERTEX")
    url = mesh.find("{*}vertices/{*}input[@semantic='POSITION']").get("source")
    source = next(each for each in mesh.iterfind("{*}source") if each.get("id") == url[1:])
    points = np.array(source.findtext("{*}float_array").split(), float).reshape(-1, 3)
    rings = [np.array(ring.text.split(), int).reshape(-1, width) for ring in holed]
    corners, ends = np.concatenate(rings), np.cumsum([len(ring) for ring in rings]).tolist()
    for triangle in clip_ears(points[corners[:, offset]], ends):
        holed.addprevious(_like(holed, "p", _words(corners[triangle])))
    _remove([holed])


def _metres_from_file(root: Any) -> np.ndarray:
    """From a document's own numbers to metres with z up, (4, 4)."""
    unit, matrix = root.find("{*}asset/{*}unit"), np.eye(4)
    up = (root.findtext("{*}asset/{*}up_axis") or "").strip() or "Y_UP"
    matrix[:3, :3] = _Z_UP_FROM[up] * (1 if unit is None else float(unit.get("meter", 1)))
    return matrix


def _renamed(root: Any, prefix: str, folder: Path) -> Any:
    """A document whose ids begin with `prefix`, so that they can stand in another."""
    ids = set(root.xpath("//@id"))
    for element in root.iter():
        for name, value in element.items():
            if name == "id" or (name == "texture" and value in ids):
                element.set(name, prefix + value)
            elif value.startswith("#") and name in ("url", "source", "target"):
                element.set(name, f"#{prefix}{value[1:]}")
    for element in root.iter("{*}init_from"):
        if element.text in ids:
            element.text = prefix + element.text
        elif found := find_file(element.text or "", folder):
            element.text = str(found.absolute())
    return root


def _include_other_files(root: Any, path: Path, opened: tuple[Path, ...]) -> None:
    """Bring in the libraries of the files from which the document places nodes or shapes."""
    included: dict[Path, tuple[str, np.ndarray]] = {}
    for use in list(root.iter("{*}instance_node", "{*}instance_geometry")):
        name, _, target = use.get("url", "").partition("#")
        if not name:
            continue
        file = part_file(name, path, opened)
        if file not in included:
            prefix = f"file{len(included)}."
            other = _renamed(parse(file, opened), prefix, file.parent)
            ours_from_its = np.linalg.solve(_metres_from_file(root), _metres_from_file(other))
            included[file] = prefix, ours_from_its
            nodes = _like(root, "library_nodes")
            for scene in other.findall("*/{*}visual_scene"):
                scene.tag = _like(root, "node").tag
                nodes.append(scene)
            nodes.extend(other.findall("{*}library_nodes/{*}node"))
            # pycollada can place only the outermost nodes of a library.
            nodes.extend(map(_alone, nodes.findall("{*}node//{*}node[@id]")))
            root.extend([nodes, *(each for each in other if "library_" in each.tag)])
        prefix, matrix = included[file]
        use.set("url", f"#{prefix}{target}")
        use.addprevious(holder := _like(root, "node"))
        holder.extend([_like(root, "matrix", _words(matrix)), use])


def _alone(node: Any) -> Any:
    """Take a node out of its parent, and leave an instance of it there."""
    node.addprevious(instance := _like(node, "instance_node"))
    instance.set("url", "#" + node.get("id"))
    return node


def parse(path: Path, opened: tuple[Path, ...] = ()) -> Any:
    """The document's root element. `opened` are the files that are including this one."""
    parser = etree.XMLParser(
        resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(path.read_bytes().lstrip(), parser)
    for element in root.iter(*(f"{{*}}{name}" for name in (*_NUMERIC, "bind_shape_matrix"))):
        if "," in (element.text or ""):
            element.text = element.text.replace(",", ".")
    for unit in root.iter("{*}unit"):
        unit.set("meter", unit.get("meter", "1").replace(",", "."))
    # Maya's and 3ds Max's exporters mark hidden nodes so.
    flags = root.findall(".//{*}node/{*}extra/{*}technique/{*}visibility")
    for flag in flags:
        if (flag.text or "").strip() in ("0", "false"):
            node = next(flag.iterancestors("{*}node"))
            _remove([child for child in node if not child.tag.endswith("extra")])
    _remove(root.findall(".//{*}mesh/{*}linestrips"))
    for accessor in root.findall(".//{*}mesh/{*}source/*/{*}accessor"):
        _pack(accessor)
    for holed in root.findall(".//{*}polygons/{*}ph"):
        _fill(holed)
    _include_other_files(root, path, (*opened, path.resolve()))
    return root
