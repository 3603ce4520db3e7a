"""Photographs with known poses, made into datasets."""

from .arrays import dataset_from_arrays
from .folder import import_images

__all__ = ["dataset_from_arrays", "import_images"]
