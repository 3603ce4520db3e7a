"""Arrays as users give them, checked so that a wrong one is told what would be right."""

from math import prod
from typing import Any

import numpy as np

from ..core import EigenposeError


def numbers(given: Any, what: str) -> np.ndarray:
    """`given` as an array of real numbers."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise EigenposeError(f"{what} must all be of one shape.") from None
    if array.dtype.kind not in "buif":
        kind = array.dtype if isinstance(given, np.ndarray) else type(given).__name__
        raise EigenposeError(f"{what} must be an array of real numbers, not {kind}.")
    return array


def ending_in(given: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    """An array (..., *shape)."""
    array = numbers(given, what)
    if array.shape[max(0, array.ndim - len(shape)) :] != shape:
        wanted = ", ".join(map(str, shape))
        raise EigenposeError(f"{what} must have the shape (..., {wanted}), not {array.shape}.")
    return array


def flattened(images: Any, image_shape: tuple[int, ...]) -> np.ndarray:
    """Images (..., *image_shape), or images that are flat already, as (..., n_values)."""
    array, size = numbers(images, "Images"), prod(image_shape)
    if array.shape[-1:] == (size,) and array.shape[-len(image_shape) :] != image_shape:
        return array
    array = ending_in(array, image_shape, "Images")
    return array.reshape(*array.shape[: -len(image_shape)], size)
