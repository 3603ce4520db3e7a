"""glTF 2 and GLB, through pygltflib and DracoPy.

trimesh silently misreads instances, quantised and sparse arrays, and texture transforms.
"""

import json
import struct
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from pygltflib import GLTF2

from ...core import EigenposeError, Rigid
from ..model import Model
from .assembly import assemble, check_triangles
from .gltf_data import Data, extension
from .gltf_materials import with_material
from .polygons import check_indices, strip_triangles
from .textures import Textures

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_VISIBILITY = "KHR_node_visibility"
# A file may require other extensions, such as those of materials, and still keep its shape.
_UNREAD_GEOMETRY = ("_compression", "_mesh_", "_accessor_", "_gaussian_")
_READ_GEOMETRY = {
    "KHR_draco_mesh_compression",
    "KHR_meshopt_compression",
    "EXT_meshopt_compression",
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
}


def _matrices(translation: Any, rotation: Any, scale: Any) -> np.ndarray:
    """Transforms (n, 4, 4) from parts that are each None, one row or n rows."""
    t, q, s = (
        np.array(default if part is None or not len(part) else part, float, ndmin=2)
        for part, default in ((translation, [0] * 3), (rotation, [0, 0, 0, 1]), (scale, [1] * 3))
    )
    turns = Rigid.from_quaternion_xyzw(q).rotation
    matrices = np.tile(np.eye(4), (max(len(t), len(q), len(s)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = turns * s[:, None], t
    return matrices


def _node_poses(document: Any) -> tuple[dict[int, np.ndarray], set[int]]:
    """Object-from-node matrices for the nodes of the default scene, and those that are hidden."""
    if document.scenes:
        roots = document.scenes[document.scene or 0].nodes or []
    else:
        children = {child for node in document.nodes for child in node.children or []}
        roots = [i for i in range(len(document.nodes)) if i not in children]
    poses, hidden, waiting = {}, set(), [(root, np.eye(4)) for root in roots]
    for index, parent in waiting:
        if index in poses:
            raise ValueError(f"node {index} has two parents")
        node = document.nodes[index]
        if node.matrix:
            poses[index] = parent @ np.reshape(node.matrix, (4, 4)).T
        else:
            poses[index] = parent @ _matrices(node.translation, node.rotation, node.scale)[0]
        waiting += [(child, poses[index]) for child in node.children or []]
        if index in hidden or not extension(node, _VISIBILITY).get("visible", True):
            hidden |= {index, *(node.children or [])}
    return poses, hidden


def _faces(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _STRIP:
        return strip_triangles(indices)
    if mode == _FAN:
        return np.stack(np.broadcast_arrays(indices[0], indices[1:-1], indices[2:]), axis=1)
    return indices.reshape(-1, 3)


def _skinned(points: np.ndarray, attributes: dict[str, np.ndarray], joints: np.ndarray) -> Any:
    sets = sorted(name.removeprefix("JOINTS") for name in attributes if name.startswith("JOINTS_"))
    if not sets:
        return points
    all_numbers, all_weights = (
        np.hstack([attributes[name + each] for each in sets]) for name in ("JOINTS", "WEIGHTS")
    )
    moved = np.zeros_like(points)
    for numbers, weights in zip(all_numbers.T, all_weights.T, strict=True):
        matrices = joints[numbers, :3] * weights[:, None, None]
        moved += np.einsum("nij,nj->ni", matrices[..., :3], points) + matrices[..., 3]
    return moved / all_weights.sum(axis=1, keepdims=True)


def _primitive(
    data: Data, textures: Textures, primitive: Any, weights: tuple, joints: np.ndarray | None
) -> Model:
    attributes, indices = data.primitive(primitive)
    points, faces = attributes["POSITION"].astype(np.float64), _faces(indices, primitive.mode)
    check_indices(faces, len(points))
    attributes["POSITION"] = points
    for weight, target in zip(weights, primitive.targets or [], strict=False):
        for name in attributes.keys() & target.keys() if weight else ():
            change = weight * data.array(target[name])
            missing = attributes[name].shape[1] - change.shape[1]  # a colour's alpha
            attributes[name] = attributes[name] + np.pad(change, [(0, 0), (0, missing)])
    points = attributes["POSITION"]
    if joints is not None:
        points = _skinned(points, attributes, joints)
    return with_material(Model(points, faces), attributes, primitive.material, data, textures)


def _model(document: Any, tree: dict[str, Any], path: Path) -> Model:
    """`tree` is the document as plain JSON, for what pygltflib leaves out."""
    for name in set(document.extensionsRequired or []) - _READ_GEOMETRY:
        if any(word in name for word in _UNREAD_GEOMETRY):
            raise EigenposeError(f"{path} needs {name}; export it plain, or with Draco or meshopt.")
    data, textures, (poses, hidden) = Data(document, path), Textures(path), _node_poses(document)
    uses = defaultdict(list)
    for index, pose in poses.items():
        if (node := document.nodes[index]).mesh is None or index in hidden:
            continue
        copies = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        parts = (copies.get(name) for name in ("TRANSLATION", "ROTATION", "SCALE"))
        local = (
            _matrices(*(None if i is None else data.array(i) for i in parts)) if copies else None
        )
        pose = pose if node.skin is None else np.eye(4)  # only its joints move a skinned mesh
        weights = tree["nodes"][index].get("weights") or document.meshes[node.mesh].weights
        uses[node.mesh, node.skin, tuple(weights or ())].append(
            pose[None] if local is None else pose @ local
        )

    placed, count = [], 0
    for (number, skin, weights), stacks in uses.items():
        mesh, matrices, joints = document.meshes[number], np.concatenate(stacks), None
        if skin is not None:
            joints = np.array(
                [poses.get(joint, np.eye(4)) for joint in document.skins[skin].joints]
            )
            if (bound := document.skins[skin].inverseBindMatrices) is not None:
                joints = joints @ data.array(bound)[: len(joints)].reshape(-1, 4, 4).swapaxes(1, 2)
        for primitive in mesh.primitives:
            placeless = primitive.attributes.POSITION is None
            if primitive.mode in (None, _TRIANGLES, _STRIP, _FAN) and not placeless:
                listed = (
                    primitive.attributes.POSITION
                    if primitive.indices is None
                    else primitive.indices
                )
                count += document.accessors[listed].count // 3 * len(matrices)
                check_triangles(count, path)
                placed.append((_primitive(data, textures, primitive, weights, joints), matrices))
    return replace(assemble(placed, path), unit="m", up="y")


def _split_glb(content: bytes) -> tuple[dict[str, Any], bytes]:
    """The document as plain JSON, and the chunks after it."""
    if len(content) < max(20, int.from_bytes(content[8:12], "little")):
        raise EOFError
    if content[4] != 2:
        raise ValueError("it is not glTF 2")
    end = 20 + int.from_bytes(content[12:16], "little")
    return json.loads(content[20:end].rstrip(b"\0")), content[end:]


def read_glb(content: bytes, path: Path) -> Model:
    tree = _split_glb(content)[0]
    return _model(GLTF2.load_from_bytes(content), tree, path)


def read(path: Path) -> Model:
    content = path.read_bytes()
    if content.startswith(b"glTF"):
        return read_glb(content, path)
    return _model(GLTF2.gltf_from_json(content), json.loads(content), path)


def without_hidden_meshes(path: Path) -> bytes | None:
    """A GLB, to be saved anywhere, for a program that ignores visibility; None if none is set."""
    content = path.read_bytes()
    tree, rest = _split_glb(content) if content.startswith(b"glTF") else (json.loads(content), b"")
    if not any(_VISIBILITY in node.get("extensions", {}) for node in tree.get("nodes", [])):
        return None
    for index in _node_poses(GLTF2.gltf_from_json(json.dumps(tree)))[1]:
        for key in ("mesh", "skin", "weights"):
            tree["nodes"][index].pop(key, None)
    if _VISIBILITY in tree.get("extensionsRequired", []):
        tree["extensionsRequired"].remove(_VISIBILITY)
    for item in (*tree.get("buffers", []), *tree.get("images", [])):
        if not item.get("uri", "data:").startswith("data:"):
            item["uri"] = f"{quote(path.absolute().parent.as_posix())}/{item['uri']}"
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON")
    return head + text + rest
