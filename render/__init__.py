"""Scene to dataset: the engines, the store, import and export."""

from .dataset import Dataset, open_dataset

__all__ = ["Dataset", "open_dataset"]
