"""Cluttered, labelled scenes: from models to a dataset, and reading that dataset."""

from .dataset import GeneratedDataset, ObjectClass
from .labels import Labels
from .opening import is_generated, open_dataset, open_generated
from .pictures import labelled_picture, labelled_sheet
from .pipeline import generate_dataset
from .summary import describe_generated

__all__ = [
    "GeneratedDataset",
    "Labels",
    "ObjectClass",
    "describe_generated",
    "generate_dataset",
    "is_generated",
    "labelled_picture",
    "labelled_sheet",
    "open_dataset",
    "open_generated",
]
