"""Images in any of the forms that users hold them, normalised as training images are."""

from collections.abc import Iterator
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import EigenposeError
from ..core.capture import load_capture
from ..core.color import as_linear
from ..core.photographs import cut_out
from ..render import Dataset
from ..render.dataset import as_dataset
from .normalize import Normalization
from .shapes import numbers

if TYPE_CHECKING:
    from .eigenspace import Eigenspace


def normalized_images(
    space: "Eigenspace", images: Any, masks: Any
) -> tuple[Iterator[np.ndarray], tuple[int, ...]]:
    """Batches of vectors (n, n_values), and the shape in which the images were stacked.

    A dataset's images are normalised as `build` does it, with one factor for a view's lights.
    """
    normalization, is_path = space.normalization, isinstance(images, str | PathLike)
    if isinstance(images, Dataset) or (is_path and Path(images).is_dir()):
        dataset = as_dataset(images)
        _check_size(normalization, dataset.frame_shape, dataset.name)
        return _of_dataset(normalization, dataset), (len(dataset),)
    pictures, shape = _listed(images, normalization.image_shape)
    covers = [None] if masks is None else _listed(masks, normalization.shape)[0]
    if len(covers) not in (1, len(pictures)):
        raise EigenposeError(
            f"There are {len(covers)} masks for {len(pictures)} images; give one for each, "
            "or one for all."
        )
    pairs = enumerate(pictures)
    return (_of_image(space, each, covers[i % len(covers)], i) for i, each in pairs), shape


def _of_dataset(normalization: Normalization, dataset: Dataset) -> Iterator[np.ndarray]:
    for views in dataset.chunks:
        masks = dataset.read("mask", views) if normalization.needs_mask else None
        vectors = normalization.apply(dataset.read("images", views), masks).vectors
        yield vectors.reshape(-1, vectors.shape[-1])


def _of_image(space: "Eigenspace", image: Any, mask: Any, index: int) -> np.ndarray:
    name = None if isinstance(image, str | Path) else f"image {index}"
    normalization, capture = space.normalization, load_capture(image, mask=mask, name=name)
    _check_size(normalization, capture.shape, capture.name)
    as_it_is = not normalization.needs_mask or all(t.imported.whole_frames for t in space.objects)
    if as_it_is and capture.mask is None:
        pixels, cover = as_linear(capture.pixels), np.ones(capture.shape, np.float32)
    else:
        pixels, cover = cut_out(capture)
    return normalization.apply(pixels[None, None], cover[None]).vectors[0]


def _check_size(normalization: Normalization, shape: tuple[int, ...], name: str) -> None:
    if not normalization.needs_mask and tuple(shape) != normalization.shape:
        raise EigenposeError(
            f"{name} has the shape {tuple(shape)}, and this eigenspace takes "
            f"{normalization.shape}: it was built with --normalize {normalization.mode}, which "
            "does not scale images."
        )


def _listed(given: Any, shape: tuple[int, ...]) -> tuple[list[Any], tuple[int, ...]]:
    """Single images, and the shape of their stack. Flat ones are taken to have `shape`."""
    if isinstance(given, str | PathLike):
        return [given], ()
    if isinstance(given, list | tuple) and given and np.ndim(given[0]) != 1:
        return list(given), (len(given),)
    array = numbers(given, "Images")
    if array.ndim < 3 and array.shape[-1:] == (prod(shape),):
        array = array.reshape(*array.shape[:-1], *shape)  # rows of a matrix
    if array.ndim < 2 or not array.size:
        raise EigenposeError(f"Images have the shape (..., y, x[, 3]), not {array.shape}.")
    axes = 3 if array.ndim > 2 and array.shape[-1] in (1, 3, 4) else 2
    return list(array.reshape(-1, *array.shape[-axes:])), array.shape[:-axes]
