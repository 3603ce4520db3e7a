"""The arrays of a generated dataset, and one image's row of each."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.masks import box_of
from ...scenes.staging import Recipe, Stage
from ..dataset.contents import Streamed

if TYPE_CHECKING:
    from ..stages import Picture, Silhouette

PER_INSTANCE = {
    "object_id": ("int32", ()),
    "camera_from_object": ("float64", (("pose_row", 4), ("pose_column", 4))),
    "box_full": ("int32", (("xywh", 4),)),
    "box_visible": ("int32", (("xywh", 4),)),
    "pixels_full": ("int32", ()),
    "pixels_in_frame": ("int32", ()),
    "pixels_visible": ("int32", ()),
    "visible_fraction": ("float64", ()),
}
NO_BOX = -1


def streamed_arrays(recipe: Recipe) -> dict[str, Streamed]:
    """Pixels are stored an image to a chunk, and tables an arrangement to a chunk."""
    y, x = ("y", recipe.lens.height), ("x", recipe.lens.width)
    instance = "instance", recipe.objects[1]
    pixels = {
        "images": ("uint8", (y, x, ("channel", 3))),
        "instances": ("uint16", (y, x)),
        "full_masks": ("uint8", (instance, y, ("x_byte", -(-x[1] // 8)))),
        **{
            name: ("float32", (y, x) if name == "depth" else (y, x, ("axis", 3)))
            for name in recipe.passes
        },
    }
    tables = {name: (dtype, (instance, *axes)) for name, (dtype, axes) in PER_INSTANCE.items()}
    tables["camera_from_world"] = PER_INSTANCE["camera_from_object"]
    return {
        name: Streamed(
            (recipe.images, *(length for _, length in axes)),
            dtype,
            ("view", *(axis for axis, _ in axes)),
            1 if name in pixels else recipe.views_per_arrangement,
            shuffle=name in recipe.passes,
        )
        for name, (dtype, axes) in (pixels | tables).items()
    }


def _enter_instance(row: dict[str, np.ndarray], i: int, silhouette: "Silhouette") -> None:
    """All work stays within the instance's own box."""
    (left, top, mask), (height, width) = silhouette, row["instances"].shape
    if not mask.any():
        return
    row["box_full"][i], row["pixels_full"][i] = box_of(mask, left, top), np.count_nonzero(mask)
    x, y = max(left, 0), max(top, 0)
    inside = mask[y - top : max(height - top, 0), x - left : max(width - left, 0)]
    if not inside.any():
        return
    rows, columns = slice(y, y + inside.shape[0]), slice(x, x + inside.shape[1])
    packed = np.packbits(np.pad(inside, ((0, 0), (x % 8, 0))), axis=1)
    row["full_masks"][i, rows, x // 8 : x // 8 + packed.shape[1]] = packed
    row["pixels_in_frame"][i] = np.count_nonzero(inside)
    if (visible := row["instances"][rows, columns] == i + 1).any():
        row["box_visible"][i] = box_of(visible, x, y)
        row["pixels_visible"][i] = np.count_nonzero(visible)
        row["visible_fraction"][i] = row["pixels_visible"][i] / row["pixels_full"][i]


def enter_labels(row: dict[str, np.ndarray], stage: Stage, camera: int, picture: "Picture") -> None:
    """Write all but the image into one view's row of each array, which starts as zeros."""
    labelled, labels, camera_from_world = (
        stage.labelled,
        picture.labels,
        stage.camera_from_world[camera],
    )
    np.copyto(row["instances"], labels.instances, where=labels.instances <= len(labelled))
    for name in {"depth", "normals", "nocs"} & row.keys():
        row[name][:] = getattr(labels, name)
    if "nocs" in row:
        row["nocs"][row["instances"] == 0] = 0
    row["camera_from_world"][:] = camera_from_world.as_matrix()
    row["box_full"][:] = row["box_visible"][:] = NO_BOX
    for i, (instance, silhouette) in enumerate(zip(labelled, labels.silhouettes, strict=True)):
        row["object_id"][i] = instance.object_id
        row["camera_from_object"][i] = (camera_from_world @ instance.world_from_object).as_matrix()
        _enter_instance(row, i, silhouette)
