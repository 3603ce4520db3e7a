"""The layout of NeRF's synthetic scenes, with the keys that Nerfstudio and Instant NGP add."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, EigenposeWarning, Lens
from ...core.image_files import encode_png
from ...scenes.rotations import OPENCV_FROM_OPENGL
from ..dataset import Dataset
from .folder import write_json
from .mesh import write_ply
from .pixels import Source

_SPLITS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.1  # for each of val and test


def write(source: Source, folder: Path) -> None:
    dataset, lens = source.dataset, source.pinhole("NeRF")
    if source.backgrounds:
        raise EigenposeError(
            "A NeRF set is one scene with a transparent background, so it takes no "
            "--backgrounds; use them with png or bop."
        )
    splits, n_lights = _splits(dataset), dataset.n_lights

    def file_path(view: int, light: int) -> str:
        return f"./{_SPLITS[splits[view]]}/r_{view * n_lights + light:06}"

    def write_chunk(views: slice) -> None:
        for view in source.views(views, straight_alpha=True):
            rgba = np.empty((*view.mask.shape, 4), np.uint8)
            rgba[..., 3] = view.mask
            for light, image in enumerate(view.images):
                for channel in range(3):
                    rgba[..., channel] = image[..., channel] if dataset.color else image
                (folder / f"{file_path(view.number, light)}.png").write_bytes(encode_png(rgba))

    shared = _camera(lens) | _bounds(dataset)
    for split in _SPLITS:
        (folder / split).mkdir()
    list(source.each_chunk(write_chunk))
    if "model/faces" in dataset.arrays:
        write_ply(folder / "model.ply", dataset)
    world_from_camera = np.linalg.inv(dataset.camera_from_object)
    world_from_camera[:, :3, :3] = world_from_camera[:, :3, :3] @ OPENCV_FROM_OPENGL
    for index, split in enumerate(_SPLITS):
        frames = [
            {
                "file_path": file_path(view, light),
                "transform_matrix": world_from_camera[view].tolist(),
                "light": light,
            }
            for view in np.flatnonzero(splits == index).tolist()
            for light in range(n_lights)
        ]
        write_json(folder / f"transforms_{split}.json", shared | {"frames": frames})


def _splits(dataset: Dataset) -> np.ndarray:
    """Each view's index into `_SPLITS`. Rolls of one view are one photograph, and stay together."""
    n_rolls = dataset.grid.n_rolls if dataset.grid else 1
    n_rolls = n_rolls if dataset.n_views >= 3 * n_rolls else 1
    n = dataset.n_views // n_rolls
    if n < 3:
        raise EigenposeError(
            f"{dataset.name} has {n} view{'s' * (n > 1)}, and a NeRF set needs one each for "
            "train, val and test; render more."
        )
    held_out = max(1, round(n * _HELD_OUT_SHARE))
    splits = np.repeat([0, 1, 2], [n - 2 * held_out, held_out, held_out])
    return np.repeat(np.random.default_rng(0).permutation(splits), n_rolls)


def _camera(lens: Lens) -> dict[str, Any]:
    cx, cy = lens.cx + 0.5, lens.cy + 0.5  # here pixel centres are at halves
    if not np.allclose((cx, cy, lens.fx), (lens.width / 2, lens.height / 2, lens.fy), atol=0.01):
        warnings.warn(
            "The camera has an off-centre principal point or non-square pixels: use a loader that "
            "reads fl_x, fl_y, cx and cy, since camera_angle_x cannot express that.",
            EigenposeWarning,
            stacklevel=1,
        )
    return {
        "camera_angle_x": 2 * np.arctan(lens.width / 2 / lens.fx),
        "camera_angle_y": 2 * np.arctan(lens.height / 2 / lens.fy),
        "fl_x": lens.fx,
        "fl_y": lens.fy,
        "cx": cx,
        "cy": cy,
        "w": lens.width,
        "h": lens.height,
    }


def _bounds(dataset: Dataset) -> dict[str, Any]:
    """The world is the model's own frame, so loaders need to be told where the object is."""
    center, radius = dataset.attrs["center"], dataset.attrs["radius"]
    if center is None:
        return {}
    poses = dataset.camera_from_object
    positions = poses[:, :3, :3] @ center + poses[:, :3, 3]
    return {
        "near": max(0.0, positions[:, 2].min() - radius),
        "far": np.linalg.norm(positions, axis=1).max() + radius,
        "aabb": [np.subtract(center, radius).tolist(), np.add(center, radius).tolist()],
    }
