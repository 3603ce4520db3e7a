"""Cluttered, labelled scenes: from models to a dataset, and reading that dataset."""

from .dataset import GeneratedDataset, ObjectClass
from .labels import Labels
from .opening import is_generated, open_dataset, open_generated
from .pipeline import generate_dataset

__all__ = [
    "GeneratedDataset",
    "Labels",
    "ObjectClass",
    "generate_dataset",
    "is_generated",
    "open_dataset",
    "open_generated",
]
