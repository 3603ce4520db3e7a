"""Scenes of many objects: what is in one, and how it is drawn at random."""

from .catalog import Catalog, load_catalog
from .recipe import Recipe, make_recipe
from .shapes import SHAPE_KINDS, random_shape
from .stage import Finish, Floor, Instance, Stage
from .stager import Stager

__all__ = [
    "SHAPE_KINDS",
    "Catalog",
    "Finish",
    "Floor",
    "Instance",
    "Recipe",
    "Stage",
    "Stager",
    "load_catalog",
    "make_recipe",
    "random_shape",
]
