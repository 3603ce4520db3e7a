"""The stored dataset: its layout, its checked chunks, and filling and reading it."""

from .reading import Dataset, as_dataset, open_dataset
from .record import Record

__all__ = ["Dataset", "Record", "as_dataset", "open_dataset"]
