"""glTF 2 and GLB, through pygltflib and DracoPy.

trimesh silently misreads instances, quantised and sparse arrays, and texture transforms.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pygltflib import GLTF2, Sampler

from ...core import EigenposeError
from ..model import Model, Texture, Wrap
from .assembly import Finish, assemble, check_triangles, painted
from .gltf_data import Data, embedded, extension
from .polygons import check_indices, strip_triangles
from .textures import Textures, warn

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}


def _matrices(translation: Any, rotation: Any, scale: Any) -> np.ndarray:
    """Transforms (n, 4, 4) from parts that are each None, one row or n rows."""
    t, q, s = (
        np.array(default if part is None or not len(part) else part, float, ndmin=2)
        for part, default in ((translation, [0] * 3), (rotation, [0, 0, 0, 1]), (scale, [1] * 3))
    )
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    skew = np.cross(np.eye(3), q[:, None, :3])
    turns = np.eye(3) + 2 * q[:, 3, None, None] * skew + 2 * skew @ skew
    matrices = np.tile(np.eye(4), (max(len(t), len(q), len(s)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = turns * s[:, None], t
    return matrices


def _node_poses(document: Any) -> dict[int, np.ndarray]:
    """Object-from-node matrices for the nodes of the default scene."""
    if document.scenes:
        roots = document.scenes[document.scene or 0].nodes or []
    else:
        children = {child for node in document.nodes for child in node.children or []}
        roots = [i for i in range(len(document.nodes)) if i not in children]
    poses, waiting = {}, [(root, np.eye(4)) for root in roots]
    for index, parent in waiting:
        if index in poses:
            raise ValueError(f"node {index} has two parents")
        node = document.nodes[index]
        if node.matrix:
            poses[index] = parent @ np.reshape(node.matrix, (4, 4)).T
        else:
            poses[index] = parent @ _matrices(node.translation, node.rotation, node.scale)[0]
        waiting += [(child, poses[index]) for child in node.children or []]
    return poses


def _texture(data: Data, textures: Textures, index: int) -> Texture | None:
    texture = data.document.textures[index]
    source = extension(texture, "EXT_texture_webp").get("source", texture.source)
    if source is None:
        warn(data.path, f"texture {index} has no PNG, JPEG or WebP image; export it with one.")
        return None
    image = data.document.images[source]
    sampler: Any = Sampler() if texture.sampler is None else data.document.samplers[texture.sampler]
    wrap = (_WRAPS.get(sampler.wrapS, "repeat"), _WRAPS.get(sampler.wrapT, "repeat"))
    content = embedded(image.uri) if image.uri else bytes(data.view(image.bufferView))
    return textures.get(f"number {source}" if content else image.uri, content, wrap)


def _base_color(material: Any) -> tuple[list[float], dict[str, Any] | None]:
    """A material's colour factor, and its reference to a texture."""
    if old := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return old.get("diffuseFactor", [1] * 3)[:3], old.get("diffuseTexture")
    if not (pbr := material.pbrMetallicRoughness):
        return [1] * 3, None
    return (pbr.baseColorFactor or [1.0] * 3)[:3], pbr.baseColorTexture and vars(
        pbr.baseColorTexture
    )


def _uv(attributes: dict[str, np.ndarray], reference: dict[str, Any]) -> np.ndarray | None:
    change = (reference.get("extensions") or {}).get("KHR_texture_transform", {})
    uv = attributes.get(f"TEXCOORD_{change.get('texCoord', reference.get('texCoord') or 0)}")
    if uv is None:
        return None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = (uv * change.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    return uv * [1, -1] + [0, 1]  # glTF's v runs down


def _faces(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _STRIP:
        return strip_triangles(indices)
    if mode == _FAN:
        return np.stack(np.broadcast_arrays(indices[0], indices[1:-1], indices[2:]), axis=1)
    return indices.reshape(-1, 3)


def _skinned(points: np.ndarray, attributes: dict[str, np.ndarray], joints: np.ndarray) -> Any:
    moved = np.zeros_like(points)
    for numbers, weights in zip(attributes["JOINTS_0"].T, attributes["WEIGHTS_0"].T, strict=True):
        matrices = joints[numbers, :3] * weights[:, None, None]
        moved += np.einsum("nij,nj->ni", matrices[..., :3], points) + matrices[..., 3]
    return moved / attributes["WEIGHTS_0"].sum(axis=1, keepdims=True)


def _primitive(
    data: Data, textures: Textures, primitive: Any, weights: tuple, joints: np.ndarray | None
) -> Model:
    attributes, indices = data.primitive(primitive)
    points, faces = attributes["POSITION"].astype(np.float64), _faces(indices, primitive.mode)
    check_indices(faces, len(points))
    for weight, target in zip(weights, primitive.targets or [], strict=False):
        if weight and "POSITION" in target:
            points += weight * data.array(target["POSITION"])
    if joints is not None:
        points = _skinned(points, attributes, joints)
    colors = (
        attributes["COLOR_0"][faces, :3].astype(np.float32) if "COLOR_0" in attributes else None
    )
    if primitive.material is None:
        return Model(points, faces, colors)
    factor, reference = _base_color(data.document.materials[primitive.material])
    uv = texture = None
    if reference and (uv := _uv(attributes, reference)) is not None:
        uv, texture = uv[faces], _texture(data, textures, reference["index"])
    mesh = painted(Model(points, faces, uv=uv), [Finish((1, 1, 1), texture)])
    tint = np.array(factor, np.float32) * (
        1 if colors is None else colors
    )  # here, colours multiply
    return replace(mesh, colors=np.broadcast_to(tint, (*faces.shape, 3)))


def _model(document: Any, path: Path) -> Model:
    if any("meshopt" in name for name in document.extensionsRequired or []):
        raise EigenposeError(f"{path} is meshopt-compressed; export it plain or with Draco.")
    data, textures, poses = Data(document, path), Textures(path), _node_poses(document)
    uses = defaultdict(list)
    for index, pose in poses.items():
        if (node := document.nodes[index]).mesh is None:
            continue
        copies = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        parts = (copies.get(name) for name in ("TRANSLATION", "ROTATION", "SCALE"))
        local = (
            _matrices(*(None if i is None else data.array(i) for i in parts)) if copies else None
        )
        pose = pose if node.skin is None else np.eye(4)  # only its joints move a skinned mesh
        uses[node.mesh, node.skin].append(pose[None] if local is None else pose @ local)

    placed, count = [], 0
    for (number, skin), stacks in uses.items():
        mesh, matrices, joints = document.meshes[number], np.concatenate(stacks), None
        if skin is not None:
            joints = np.array(
                [poses.get(joint, np.eye(4)) for joint in document.skins[skin].joints]
            )
            if (bound := document.skins[skin].inverseBindMatrices) is not None:
                joints = joints @ data.array(bound)[: len(joints)].reshape(-1, 4, 4).swapaxes(1, 2)
        for primitive in mesh.primitives:
            if primitive.mode in (None, _TRIANGLES, _STRIP, _FAN):
                listed = (
                    primitive.attributes.POSITION
                    if primitive.indices is None
                    else primitive.indices
                )
                count += document.accessors[listed].count // 3 * len(matrices)
                check_triangles(count, path)
                weights = tuple(mesh.weights or ())
                placed.append((_primitive(data, textures, primitive, weights, joints), matrices))
    return replace(assemble(placed, path), unit="m", up="y")


def read_glb(content: bytes, path: Path) -> Model:
    if len(content) < max(20, int.from_bytes(content[8:12], "little")):
        raise EOFError
    if content[4] != 2:
        raise ValueError("it is not glTF 2")
    return _model(GLTF2.load_from_bytes(content), path)


def read(path: Path) -> Model:
    content = path.read_bytes()
    if content.startswith(b"glTF"):
        return read_glb(content, path)
    return _model(GLTF2.gltf_from_json(content), path)
