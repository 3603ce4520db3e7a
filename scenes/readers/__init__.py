"""Model files in, one reader per format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..color import DEFAULT_COLOR, linear_from_srgb
from ..model import Model, Texture
from ..samples import sample_model

MODEL_SUFFIXES = (".stl", ".obj", ".ply", ".gltf", ".glb")


def find_models(folder: Path) -> list[Path]:
    """The model files in a folder and its subfolders, sorted."""
    return sorted(p for p in Path(folder).rglob("*") if p.suffix.lower() in MODEL_SUFFIXES)


def _read(path: Path) -> Model:
    import trimesh

    vertices, faces, colors, uv, ids, textures = [], [], [], [], [], []
    for mesh in trimesh.load_scene(path, process=False).dump():
        n, material = len(mesh.faces), getattr(mesh.visual, "material", None)
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        mapped = image is not None and image.width > 2 and mesh.visual.uv is not None
        color = np.full((n, 3, 3), 1 if mapped else DEFAULT_COLOR)
        if mesh.visual.kind == "vertex":
            color = linear_from_srgb(mesh.visual.vertex_colors[mesh.faces, :3])
        elif getattr(material, "baseColorFactor", None) is not None:
            color = np.ones((n, 3, 3)) * material.baseColorFactor[:3] / 255
        faces.append(mesh.faces + sum(map(len, vertices)))
        vertices.append(mesh.vertices)
        colors.append(color)
        uv.append(mesh.visual.uv[mesh.faces] if mapped else np.zeros((n, 3, 2)))
        ids.append(np.full(n, len(textures) if mapped else -1))
        if mapped:
            textures.append(Texture(np.asarray(image.convert("RGB"))))
    arrays = (np.array(np.concatenate(parts)) for parts in (vertices, faces, colors, uv, ids))
    unit, up = ("m", "y") if path.suffix.lower() in (".glb", ".gltf") else (None, "z")
    return Model(*arrays, tuple(textures), unit, up, path.stem, path)


def load_model(source: Model | str | Path, unit: str | None = None, up: str | None = None) -> Model:
    """Read a model file, or take a model in hand, and apply the user's unit and up axis."""
    if str(source).startswith("sample:"):
        source = sample_model(str(source))
    elif not isinstance(source, Model):
        source = _read(Path(source))
    return replace(source, up=up) if up else source
