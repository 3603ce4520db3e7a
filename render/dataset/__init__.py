"""The stored dataset: its layout, its checked chunks, and filling and reading it."""

from .reading import Dataset, open_dataset

__all__ = ["Dataset", "open_dataset"]
