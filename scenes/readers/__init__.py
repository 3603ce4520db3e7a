"""Model files in, one reader per format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..model import Model


def load_model(source: Model | str | Path, unit: str | None = None, up: str | None = None) -> Model:
    """Read a model file, or take a model in hand, and apply the user's unit and up axis."""
    if not isinstance(source, Model):
        import trimesh

        path = Path(source)
        mesh = trimesh.load_mesh(path, process=False)
        source = Model(np.array(mesh.vertices), np.array(mesh.faces), name=path.stem, path=path)
    return replace(source, up=up) if up else source
