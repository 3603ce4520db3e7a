"""What is known of each labelled instance in one image."""

from dataclasses import dataclass

import numpy as np

from ...core.rigid import Rigid


@dataclass(frozen=True, eq=False)
class Labels:
    """One row for each labelled instance of an image's arrangement, seen or not.

    Row i is the value i + 1 in the image's instance map. A box is x, y, width and height in whole
    pixels, so that it holds columns x to x + width - 1; it is all -1 where there is no pixel.
    "Full" is the silhouette with nothing in front of it, followed past the frame's edges by up
    to one frame, as in BOP.
    """

    arrangement: int  # images of the same arrangement share this number
    camera_from_world: Rigid
    object_id: np.ndarray  # (n,)
    camera_from_object: Rigid  # (n,), in the dataset's unit
    box_full: np.ndarray  # (n, 4)
    box_visible: np.ndarray  # (n, 4)
    pixels_full: np.ndarray  # (n,)
    pixels_in_frame: np.ndarray  # (n,), of the full silhouette
    pixels_visible: np.ndarray  # (n,)
    visible_fraction: np.ndarray  # (n,) `pixels_visible / pixels_full`, or 0

    def __len__(self) -> int:
        return len(self.object_id)
