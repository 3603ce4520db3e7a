"""What `eigenpose info` says of a model."""

from pathlib import Path
from typing import Any

from .model import Model
from .readers import load_model
from .symmetries import find_symmetries


def describe_model(
    source: Model | str | Path, unit: str | None = None, up: str | None = None
) -> dict[str, Any]:
    """As plain data. The symmetries are given in words, and again under BOP's keys."""
    model = load_model(source, unit, up)
    symmetries = find_symmetries(model)
    return {
        "kind": "model",
        "triangles": len(model.faces),
        "extents": model.extents.tolist(),
        "center": model.center.tolist(),
        "radius": model.radius,
        "unit": model.unit,
        "up": model.up,
        "textures": len(model.textures),
        "symmetries": symmetries.describe(),
        **symmetries.as_bop(),
    }
