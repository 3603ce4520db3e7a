"""Photographs with known poses, made into datasets."""

from .folder import import_images

__all__ = ["import_images"]
