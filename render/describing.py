"""What `eigenpose info` says and shows of a stored dataset of either kind."""

from pathlib import Path
from typing import Any

import numpy as np

from .dataset import open_dataset
from .dataset.summary import describe_store
from .generating import describe_generated, is_generated, labelled_sheet, open_generated


def describe_dataset(path: str | Path) -> dict[str, Any]:
    """`describe_store`, with the statistics of the labels where generated scenes are complete."""
    facts = describe_store(path)
    if facts["complete"] and is_generated(path):
        facts |= describe_generated(open_generated(path))
    return facts


def sheet_of(path: str | Path) -> np.ndarray:
    """A few of a dataset's images side by side, with any labels drawn on, as uint8 sRGB colour."""
    if is_generated(path):
        return labelled_sheet(open_generated(path))
    row = np.hstack([*open_dataset(path).sample_pictures().values()])
    return row if row.ndim == 3 else np.dstack([row] * 3)
