"""Stages of many objects in the `direct` engine: exact labels, and light from an environment."""

from .labels import Labels, Silhouette
from .models import PackedModels
from .shader import Shader
from .stage import PackedStage, world_from_units

__all__ = ["Labels", "PackedModels", "PackedStage", "Shader", "Silhouette", "world_from_units"]
