"""Scene to dataset: the engines, the store, import and export."""

from ..core.photographs import Photograph, read_photograph
from .dataset import Dataset
from .export import export_dataset
from .generating import GeneratedDataset, generate_dataset, open_dataset
from .importing import dataset_from_arrays, import_images
from .open_scene import render_open_scene
from .pipeline import render_dataset

__all__ = [
    "Dataset",
    "GeneratedDataset",
    "Photograph",
    "dataset_from_arrays",
    "export_dataset",
    "generate_dataset",
    "import_images",
    "open_dataset",
    "read_photograph",
    "render_dataset",
    "render_open_scene",
]
