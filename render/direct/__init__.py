"""The `direct` engine: primary and shadow rays in Numba, with no Blender."""

from .engine import DirectEngine, Geometry

__all__ = ["DirectEngine", "Geometry"]
