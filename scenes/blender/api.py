"""Blender's modules, for the code that runs in a helper. They have no types to check against."""

from importlib import import_module
from typing import Any

bpy: Any = import_module("bpy")
mathutils: Any = import_module("mathutils")
