"""A finished dataset, on disk or in memory."""

import operator
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens, srgb_from_linear
from ...core.half import to_single
from ...core.notebook import summary_html
from ...core.references import candidates
from ...scenes import Grid, Model, Scene, load_model, parse_grid
from ...scenes.samples import PREFIX
from .contents import VIEW_ARRAYS, VIEWS_FORMAT, chunk_slices
from .record import Record
from .store import Store


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images of one object, each with its pose.

    `len` and indexing count images, every light of a view in turn, as PyTorch's DataLoader wants.
    """

    arrays: Mapping[str, Any]  # by name: NumPy arrays, or stored ones that are indexed alike
    attrs: Mapping[str, Any]  # as stored; `record` has them by name and type
    views_per_chunk: int
    store: Store | None = None

    @cached_property
    def record(self) -> Record:
        return Record.from_attributes(self.attrs)

    def changed(self, arrays: Mapping[str, np.ndarray] | None = None, **record: Any) -> "Dataset":
        """The same but for some fields of its record and, if given, with `arrays` for its own."""
        changed = replace(self, attrs={**self.attrs, **vars(replace(self.record, **record))})
        return changed if arrays is None else replace(changed, arrays=arrays, store=None)

    @property
    def path(self) -> Path | None:
        return self.store and self.store.path

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".zarr") if self.path else self.record.name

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
        return self.arrays[name][views]

    @cached_property
    def camera_from_object(self) -> np.ndarray:
        """(n_views, 4, 4). An imported dataset has NaN for translations that were not given."""
        return self.read("camera_from_object")

    @cached_property
    def lens(self) -> Lens | None:
        """The camera's projection; None for images imported without intrinsics."""
        (height, width), record = self.frame_shape, self.record
        lens = Lens.from_K(width, height, self.read("K"), record.orthographic, record.distortion)
        return None if np.isnan(lens.fx) else lens

    @cached_property
    def grid(self) -> Grid | None:
        """The view grid; None for images imported with a list of poses."""
        return parse_grid(self.record.views, self.record.seed) if self.record.views else None

    @cached_property
    def light_grid(self) -> Grid | None:
        """The grid of lights, where each of a view's images has one light from it."""
        return parse_grid(self.record.light_grid) if self.record.light_grid else None

    def model(self) -> Model | None:
        """The rendered triangles, their colours sampled at the vertices; None if imported."""
        if "model/faces" not in self.arrays:
            return None
        faces, colors = self.read("model/faces"), self.read("model/colors")
        unit, up = self.record.unit, self.record.up
        vertices = self.read("model/vertices")
        return Model(vertices, faces, colors[faces], unit=unit, up=up, name=self.name)

    def original_model(self) -> Model | None:
        """The model as its file has it, textures and all; None if that is gone or has changed."""
        source, digest = self.record.model_source, self.record.model_hash
        if source is None or (stored := self.model()) is None:
            return None
        return find_original(source, self.path, stored, lambda model: model.digest == digest)

    def scene(self, model: Model) -> Scene:
        """The scene that was rendered, round `model`: `original_model()`, or else `model()`."""
        if self.record.imported:
            raise EigenposeError(f"{self.name} was imported, and has no scene to render.")
        return Scene.from_settings(model, self.record.scene, self.camera_from_object)

    def __repr__(self) -> str:
        height, width = self.frame_shape
        return f"<Dataset {self.name}: {len(self):,} images of {width}x{height}>"

    def _repr_html_(self) -> str:
        (height, width), record = self.frame_shape, self.record
        facts = {
            "images": f"{len(self):,} of {width} x {height}, {'colour' if self.color else 'grey'}",
            "views": record.scene.get("views") or f"{self.n_views:,}",
            "lights": record.lights,
            "engine": record.engine,
            "unit": record.unit,
            "arrays": ", ".join(self.arrays),
        }
        try:
            pictures = self.sample_pictures()
        except EigenposeError as error:  # one shard of several, say
            facts["state"], pictures = str(error), {}
        return summary_html(
            f"Dataset {self.name}", facts, [*pictures.values()], [*map(str, pictures)]
        )

    def sample_pictures(self, count: int = 8) -> dict[int, np.ndarray]:
        """Images from all over the dataset, as uint8 sRGB, by their indices."""
        shown = np.linspace(0, len(self), min(len(self), count), endpoint=False).astype(int)
        shown += np.arange(len(shown)) % (len(self) // len(shown))  # out of step with the rolls
        return {index: srgb_from_linear(self[index]["image"]) for index in shown.tolist()}

    def __len__(self) -> int:
        return self.n_views * self.n_lights

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One image with its mask and passes (float32), pose, `K`, `view` and `light`."""
        view, light = divmod(range(len(self))[operator.index(index)], self.n_lights)
        item = {name: self.arrays[name][view] for name in VIEW_ARRAYS[1:] if name in self.arrays}
        item["image"] = self.arrays["images"][view, light]
        return {
            **{name: _own_singles(array) for name, array in item.items()},
            "camera_from_object": self.camera_from_object[view].copy(),
            "K": np.full((3, 3), np.nan) if self.lens is None else self.lens.K,
            "view": view,
            "light": light,
        }


def find_original(
    source: str, holder: Path | None, stored: Model, is_it: Callable[[Model], bool]
) -> Model | None:
    """The model that a dataset at `holder` refers to, in the lengths of its `stored` triangles."""
    path = None if source.startswith(PREFIX) else holder
    for place in candidates(source, path) if path else [source]:
        with suppress(EigenposeError):
            # The stored vertices are the file's, in the unit that the user named.
            model = load_model(place, up=stored.up)
            model = replace(model, vertices=stored.vertices, unit=stored.unit, name=stored.name)
            if is_it(model):
                return model
    return None


def _own_singles(array: np.ndarray) -> np.ndarray:
    return to_single(array) if array.dtype == np.float16 else array.astype(np.float32)


def as_dataset(source: Any) -> Dataset:
    """A dataset of one object, or the one at a path."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        return open_dataset(source)
    raise EigenposeError(
        f"A dataset of one object, or its path, is needed here, not {type(source).__name__}."
    )


def open_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Open a stored dataset. One that is unfinished, or lacks a chunk, is refused."""
    store = Store(Path(path))
    if store.format != VIEWS_FORMAT:
        raise EigenposeError(
            f"{path} holds generated scenes, and views of one object are needed here; "
            "`eigenpose render` makes those."
        )
    store.check_whole()
    return Dataset(store.arrays, store.attrs, store.views_per_chunk, store)
