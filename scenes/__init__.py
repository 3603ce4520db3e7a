"""What is photographed: models, material, camera, lights and view grids."""

from ..core import EigenposeError, EigenposeWarning, Lens
from ..core.color import linear_from_srgb, srgb_from_linear
from .camera import Camera
from .grids import Grid, parse_grid
from .lights import Lighting, parse_lights
from .material import Material
from .measures import diameter
from .model import Model, Texture
from .options import make_scene
from .readers import find_models, load_model
from .rotations import angle_between_deg, angles_from_rotation, rotation_from_angles
from .scene import CyclesSettings, Scene
from .scene_file import read_scene_file
from .symmetries import Symmetries, find_symmetries

__all__ = [
    "Camera",
    "CyclesSettings",
    "EigenposeError",
    "EigenposeWarning",
    "Grid",
    "Lens",
    "Lighting",
    "Material",
    "Model",
    "Scene",
    "Symmetries",
    "Texture",
    "angle_between_deg",
    "angles_from_rotation",
    "diameter",
    "find_models",
    "find_symmetries",
    "linear_from_srgb",
    "load_model",
    "make_scene",
    "parse_grid",
    "parse_lights",
    "read_scene_file",
    "rotation_from_angles",
    "srgb_from_linear",
]
