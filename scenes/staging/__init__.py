"""Scenes of many objects: what is in one, and how it is drawn at random."""

from .stage import Finish, Floor, Instance, Stage

__all__ = ["Finish", "Floor", "Instance", "Stage"]
