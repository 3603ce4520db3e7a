"""A finished dataset, on disk or in memory."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Lens
from ...scenes import Grid, Model, parse_grid
from .layout import VIEW_ARRAYS, chunk_slices
from .store import Store


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images of one object, each with its pose.

    `len` and indexing count images, every light of a view in turn, as PyTorch's DataLoader wants.
    """

    arrays: Mapping[str, Any]  # by name: NumPy arrays, or Zarr arrays that `read` checks
    attrs: Mapping[str, Any]
    views_per_chunk: int
    store: Store | None = None

    @property
    def path(self) -> Path | None:
        return self.store and self.store.path

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".zarr") if self.path else self.attrs["name"]

    @property
    def n_views(self) -> int:
        return self.arrays["images"].shape[0]

    @property
    def n_lights(self) -> int:
        return self.arrays["images"].shape[1]

    @property
    def frame_shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.arrays["images"].shape[2:4]

    @property
    def color(self) -> bool:
        return self.arrays["images"].ndim == 5

    @property
    def chunks(self) -> list[slice]:
        """The runs of views that are stored together, and so are cheapest to read together."""
        return chunk_slices(self.n_views, self.views_per_chunk)

    def read(self, name: str, views: slice = slice(None)) -> np.ndarray:
        """A run of views of one array, or all of it, in the stored type. Do not write to it."""
        return self.store.read(name, views) if self.store else self.arrays[name][views]

    @cached_property
    def camera_from_object(self) -> np.ndarray:
        """(n_views, 4, 4). An imported dataset has NaN for translations that were not given."""
        return self.read("camera_from_object")

    @cached_property
    def lens(self) -> Lens | None:
        """The camera's projection; None for images imported without intrinsics."""
        (fx, _, cx), (_, fy, cy), _ = self.read("K").tolist()
        height, width = self.frame_shape
        lens = Lens(width, height, fx, fy, cx, cy, self.attrs["orthographic"])
        return None if np.isnan(fx) else lens

    @cached_property
    def grid(self) -> Grid | None:
        """The view grid; None for images imported with a list of poses."""
        spec = self.attrs["views"]
        return spec and parse_grid(spec, self.attrs["scene"].get("seed", 0))

    @cached_property
    def light_grid(self) -> Grid | None:
        """The grid of lights, where each of a view's images has one light from it."""
        return self.attrs["light_grid"] and parse_grid(self.attrs["light_grid"])

    def model(self) -> Model | None:
        """The rendered triangles, their colours sampled at the vertices; None if imported."""
        if "model/faces" not in self.arrays:
            return None
        faces, colors = self.read("model/faces"), self.read("model/colors")
        unit, up = self.attrs["unit"], self.attrs["up"]
        vertices = self.read("model/vertices")
        return Model(vertices, faces, colors[faces], unit=unit, up=up, name=self.name)

    def __len__(self) -> int:
        return self.n_views * self.n_lights

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One image with its mask and passes (float32), pose, `K`, `view` and `light`."""
        view, light = divmod(range(len(self))[operator.index(index)], self.n_lights)
        one = slice(view, view + 1)
        item = {name: self.read(name, one)[0] for name in VIEW_ARRAYS if name in self.arrays}
        item["image"] = item.pop("images")[light]
        return {
            **{name: array.astype(np.float32) for name, array in item.items()},
            "camera_from_object": self.camera_from_object[view].copy(),
            "K": np.full((3, 3), np.nan) if self.lens is None else self.lens.K,
            "view": view,
            "light": light,
        }


def open_dataset(path: str | Path) -> Dataset:
    """Open a stored dataset. One that is unfinished, or lacks a chunk, is refused."""
    store = Store(Path(path))
    store.check_whole()
    return Dataset(store.arrays, store.attrs, store.views_per_chunk, store)
