"""Models that Blender reads: .blend and USD files, and the scene that is open."""

from .reading import native_scene, own_materials_digest, read_open_scene, read_with_blender

__all__ = ["native_scene", "own_materials_digest", "read_open_scene", "read_with_blender"]
