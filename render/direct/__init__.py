"""The `direct` engine: primary and shadow rays in Numba, with no Blender."""

from ..engine import Geometry
from .engine import DirectEngine

__all__ = ["DirectEngine", "Geometry"]
