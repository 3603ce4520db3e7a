"""Scene to dataset: the engines, the store, import and export."""

from .dataset import Dataset, open_dataset
from .importing import import_images
from .pipeline import render_dataset

__all__ = ["Dataset", "import_images", "open_dataset", "render_dataset"]
