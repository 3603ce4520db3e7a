"""A generated dataset's class balance, and its spread of visibility, size and viewpoint."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.rigid import Rigid
from ...scenes.rotations import angles_from_rotation, object_from_grid

if TYPE_CHECKING:
    from .dataset import GeneratedDataset

_MOST_ROWS = 1_000_000  # all arrangements are drawn alike, so the first stand for the rest
_PERCENTILES = (5, 25, 50, 75, 95)
HIDDEN_SHARE = 0.1  # of its pixels in the frame, from which an instance counts as partly hidden


class Census(NamedTuple):
    """A value for each labelled instance of the first `n_images` images, unless noted."""

    n_images: int
    object_id: np.ndarray
    seen: np.ndarray  # bool: it has a visible pixel
    partly_hidden: np.ndarray  # bool: by other objects, not by the frame's edge
    visible_fraction: np.ndarray
    size_px: np.ndarray  # the longer side of its visible box
    distance: np.ndarray  # from the camera to the middle of its bounding box
    azimuth_rad: np.ndarray  # of the camera, seen from the object about its up axis
    colatitude_rad: np.ndarray
    elevation_deg: np.ndarray  # for each image: how far the camera looks down


def take_census(dataset: "GeneratedDataset") -> Census:
    n_images = min(len(dataset), _MOST_ROWS // dataset.arrays["object_id"].shape[1])
    ids = dataset.read("object_id", slice(n_images))

    def column(name: str) -> np.ndarray:
        return dataset.read(name, slice(n_images))[ids > 0]

    object_id, visible, poses = ids[ids > 0], column("pixels_visible"), column("camera_from_object")
    eyes = Rigid.from_matrix(poses).inverse().translation.copy()
    for number, _ in dataset.classes:
        model, own = dataset.model(number), object_id == number
        eyes[own] = (eyes[own] - model.center) @ object_from_grid(model.up)
    x, y, z = eyes.T
    cameras = dataset.read("camera_from_world", slice(n_images))[:, :3, :3]
    return Census(
        n_images,
        object_id,
        visible > 0,
        visible < (1 - HIDDEN_SHARE) * column("pixels_in_frame"),
        column("visible_fraction"),
        column("box_visible")[:, 2:].max(axis=1).clip(0),
        np.linalg.norm(eyes, axis=1),
        np.arctan2(y, x),
        np.arctan2(np.hypot(x, y), z),
        90 - np.degrees(angles_from_rotation(cameras)[1]),
    )


def _spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    levels = np.percentile(values, _PERCENTILES)
    return {f"p{p}": float(f"{level:.3g}") for p, level in zip(_PERCENTILES, levels, strict=True)}


def describe_generated(dataset: "GeneratedDataset") -> dict[str, Any]:
    """As plain data. Each spread is given by its percentiles."""
    census, record = take_census(dataset), dataset.record
    ids, seen = census.object_id, census.seen
    return {
        "images": len(dataset),
        "arrangements": -(-len(dataset) // record.views_per_arrangement),
        "size": [dataset.lens.width, dataset.lens.height],
        "layout": record.layout,
        "unit": record.unit,
        "engine": record.engine,
        "images_counted": census.n_images,
        "instances": len(ids),
        "instances_seen": int(seen.sum()),
        "instances_partly_hidden": int(census.partly_hidden.sum()),
        "classes": {
            name: {"id": number, "seen": int((seen & (ids == number)).sum())}
            for number, name in dataset.classes
        },
        "visible_fraction": _spread(census.visible_fraction),
        "size_px": _spread(census.size_px[seen]),
        "distance": _spread(census.distance),
        "camera_elevation_deg": _spread(census.elevation_deg),
        "view_elevation_deg": _spread(90 - np.degrees(census.colatitude_rad[seen])),
    }
