"""A glTF primitive's material: base colour, roughness, metalness and what alpha leaves of it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pygltflib import PbrMetallicRoughness, Sampler

from ..model import Channel, Model, Texture, Wrap
from .assembly import Finish, Setting, blended, painted, share
from .gltf_data import Data, embedded, extension
from .textures import Sampled, Textures, warn

_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_NEAREST = 9728
# Its value is its u, so that a vertex colour's alpha is cut as a texture's is.
_RAMP = Channel(
    Texture(np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, 2), ("clamp", "clamp")), 0
)


class _Map(NamedTuple):
    image: Sampled
    uv: np.ndarray  # (n_faces, 3, 2)


def _image(data: Data, index: int) -> Sampled | None:
    texture = data.document.textures[index]
    source = extension(texture, "EXT_texture_webp").get("source", texture.source)
    if source is None:
        warn(data.path, f"texture {index} has no PNG, JPEG or WebP image; export it with one.")
        return None
    image = data.document.images[source]
    sampler: Any = Sampler() if texture.sampler is None else data.document.samplers[texture.sampler]
    wrap = (_WRAPS.get(sampler.wrapS, "repeat"), _WRAPS.get(sampler.wrapT, "repeat"))
    content = embedded(image.uri) if image.uri else bytes(data.view(image.bufferView))
    name = f"number {source}" if content else image.uri
    return Sampled(name, content, wrap, sampler.magFilter == _NEAREST)


def _map(
    data: Data, reference: Any, attributes: dict[str, np.ndarray], faces: np.ndarray
) -> _Map | None:
    if not reference:
        return None
    reference = reference if isinstance(reference, dict) else vars(reference)
    change = (reference.get("extensions") or {}).get("KHR_texture_transform", {})
    uv = attributes.get(f"TEXCOORD_{change.get('texCoord', reference.get('texCoord') or 0)}")
    if uv is None or not (image := _image(data, reference["index"])):
        return None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = (uv * change.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    return _Map(image, (uv * [1, -1] + [0, 1])[faces])  # glTF's v runs down


def _coverage(
    material: Any, alpha: float, base: _Map | None, textures: Textures, corners: np.ndarray | None
) -> tuple[Setting | None, np.ndarray | float]:
    """A material's coverage, and what the alpha of vertex colours, `corners`, makes of it."""
    cutoff = 0.5 if material.alphaCutoff is None else material.alphaCutoff
    if not (material.alphaMode == "BLEND" or (material.alphaMode == "MASK" and cutoff > 0)):
        return None, 1
    channel, uv = (textures.alpha(base.image), base.uv) if base else (None, None)
    if material.alphaMode == "BLEND":
        setting = blended(alpha, textures.stencil(channel), uv=uv)
        return (setting, 1) if corners is None else (setting or Setting(1), corners.any(axis=1))
    factor = alpha * 0.5 / cutoff
    if corners is None or channel:
        return Setting(factor, channel, uv=uv), 1 if corners is None else corners.mean(axis=1)
    middle = corners.argsort(axis=1).argsort(axis=1) == 1  # any v that leaves the face an area
    return Setting(factor, _RAMP, uv=np.stack([(corners * 255 + 0.5) / 256, middle], axis=2)), 1


def with_material(
    mesh: Model,
    attributes: dict[str, np.ndarray],
    index: int | None,
    data: Data,
    textures: Textures,
) -> Model:
    """`mesh` with its vertex colours and material number `index`."""
    faces, colors, alphas = mesh.faces, None, None
    if "COLOR_0" in attributes:
        corners = attributes["COLOR_0"][faces].astype(np.float32)
        colors, alphas = corners[..., :3], corners[..., 3] if corners.shape[2] == 4 else None
    if index is None:
        return replace(mesh, colors=colors)
    material = data.document.materials[index]
    if old := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        factor, reference = old.get("diffuseFactor"), old.get("diffuseTexture")
        # The glossiness in its texture, and its specular colour, have no equal here.
        plain = "specularGlossinessTexture" not in old
        roughness, metalness = share(1 - old.get("glossinessFactor", 1)) if plain else None, None
    else:
        pbr: Any = material.pbrMetallicRoughness or PbrMetallicRoughness()
        factor, reference = pbr.baseColorFactor, pbr.baseColorTexture
        both = _map(data, pbr.metallicRoughnessTexture, attributes, faces)
        roughness, metalness = (
            share(value, both and textures.channel(both.image, number), uv=both and both.uv)
            for value, number in ((pbr.roughnessFactor, 1), (pbr.metallicFactor, 2))
        )
        if pbr.metallicRoughnessTexture and not (metalness and metalness.map):
            roughness = metalness = None  # the factors alone would make it rough metal
    factor, base = [*(factor or [1, 1, 1]), 1], _map(data, reference, attributes, faces)
    coverage, by_face = _coverage(material, factor[3], base, textures, alphas)
    texture = base and textures.color(base.image)
    finish = Finish((1, 1, 1), texture, None, roughness, metalness, coverage)
    mesh = painted(replace(mesh, uv=base and base.uv), [finish])
    if mesh.coverage:
        mesh.coverage.factors[:] *= by_face
    tint = np.array(factor[:3], np.float32) * (
        1 if colors is None else colors
    )  # here they multiply
    return replace(mesh, colors=np.broadcast_to(tint, (*faces.shape, 3)))
