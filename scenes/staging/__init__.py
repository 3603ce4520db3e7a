"""Scenes of many objects: what is in one, and how it is drawn at random."""

from .shapes import SHAPE_KINDS, random_shape
from .stage import Finish, Floor, Instance, Stage

__all__ = ["SHAPE_KINDS", "Finish", "Floor", "Instance", "Stage", "random_shape"]
