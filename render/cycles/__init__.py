"""The `cycles` engine. Only `engine` runs in the caller; the rest runs in a helper Blender."""

from .engine import CyclesEngine

__all__ = ["CyclesEngine"]
