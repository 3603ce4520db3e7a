"""Data on HEALPix grids, by way of healpy: NESTED order, interpolation and maps."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError
from ..render import Dataset
from ..scenes import Grid, parse_grid
from ..scenes.rotations import object_from_grid
from .eigenspace import Eigenspace, load_eigenspace
from .pose import Evaluation, evaluate
from .shapes import ending_in, numbers

_QUERIES_PER_PIXEL = 4


class HealpixMaps(NamedTuple):
    """By the camera's true direction, with the model's up axis at the pole.

    A pixel without a test image holds `healpy.UNSEEN`, which `healpy.mollview` leaves grey.
    """

    error_deg: np.ndarray  # the median error of the rotation
    ambiguity: np.ndarray  # the share of the images that several poses fit
    n_images: np.ndarray  # 0 where there are none


def _healpy() -> Any:
    try:
        import healpy
    except ImportError:
        raise EigenposeError(
            "This call needs healpy, which is not installed and has no build for Windows. "
            "Elsewhere, install it with: pip install healpy"
        ) from None
    return healpy


def _healpix_grid(views: Grid | str | None, nested: bool) -> Grid:
    grid = parse_grid(views) if isinstance(views, str) else views
    if grid is None or grid.kind not in ("healpix", "so3"):
        named = grid.spec if grid else "data without `views`"
        raise EigenposeError(f"Only healpix and so3 grids are in HEALPix order, not {named}.")
    _check_nside(grid.order, nested)
    return grid


def _check_nside(nside: int, nested: bool) -> None:
    if not _healpy().isnsideok(nside, nest=nested):
        kind = "a power of two, for NESTED order" if nested else "a whole number from 1 up"
        raise EigenposeError(f"HEALPix's N must be {kind}, not {nside}.")


def _by_direction(data: Any, grid: Grid) -> np.ndarray:
    """(direction, the roll and light of each, ...)"""
    array = numbers(data, "The data")
    if not array.ndim or not len(array) or len(array) % len(grid):
        raise EigenposeError(
            f"Data on {grid.spec} have the shape ({len(grid)}, ...), or a multiple of that under "
            f"several lights, not {array.shape}."
        )
    return array.reshape(12 * grid.order**2, -1, *array.shape[1:])


def _reordered(data: Any, views: Grid | str | None, conversion: str) -> np.ndarray:
    grid = _healpix_grid(views, nested=True)
    array = _by_direction(data, grid)
    places = getattr(_healpy(), conversion)(grid.order, np.arange(len(array)))
    return array[places].reshape(-1, *array.shape[2:])


def ring_from_nested(data: Any, views: Grid | str | None) -> np.ndarray:
    """Images, poses or any per-view data (n, ...) from NESTED order into eigenpose's RING order.

    The rolls and lights of a direction stay together.
    """
    return _reordered(data, views, "ring2nest")


def nested_from_ring(data: Any, views: Grid | str | None) -> np.ndarray:
    """The inverse of `ring_from_nested`."""
    return _reordered(data, views, "nest2ring")


def _angles(directions: np.ndarray, up: str) -> tuple[np.ndarray, np.ndarray]:
    return _healpy().vec2ang(directions.reshape(-1, 3) @ object_from_grid(up))


def interpolate_views(
    values: Any, views: Grid | str, directions: Any, *, up: str = "z", nest: bool = False
) -> np.ndarray:
    """Per-view `values` (n, ...) at any `directions` (..., 3) from the object towards the camera.

    Each is blended from four pixels. Rolls and lights, where there are several, are averaged.
    """
    grid = _healpix_grid(views, nest)
    known = _by_direction(values, grid).mean(axis=1)
    directions = ending_in(directions, (3,), "Directions").astype(float)
    if not (np.isfinite(directions).all() and directions.any(axis=-1).all()):
        raise EigenposeError("A direction is three finite numbers, not all zero.")
    pixels, weights = _healpy().get_interp_weights(grid.order, *_angles(directions, up), nest=nest)
    blended = np.einsum("pn,pn...->n...", weights, known[pixels])
    return blended.reshape((*directions.shape[:-1], *known.shape[1:]))


def healpix_maps(
    space: Eigenspace | str | Path,
    tested: Evaluation | Dataset | str | Path,
    *,
    nside: int | None = None,
    nest: bool = False,
) -> HealpixMaps:
    """An eigenspace's error and ambiguity on a dataset, or in an evaluation, as HEALPix maps.

    By default `nside` is the largest power of two that leaves four images to a pixel.
    """
    healpy, space = _healpy(), load_eigenspace(space)
    result = tested if isinstance(tested, Evaluation) else evaluate(space, tested)
    errors, directions = result.error_deg, -result.true_rotations[:, 2]
    finest = 1 << int(np.log2(max(1, len(errors) / _QUERIES_PER_PIXEL / 12)) / 2)
    _check_nside(nside := finest if nside is None else nside, nest)
    pixels = healpy.ang2pix(nside, *_angles(directions, space.objects[0].up), nest=nest)
    count = np.bincount(pixels, minlength=healpy.nside2npix(nside))
    error_deg, ambiguity = np.full((2, len(count)), healpy.UNSEEN)
    for pixel in np.flatnonzero(count):
        error_deg[pixel] = np.median(errors[pixels == pixel])
        ambiguity[pixel] = result.ambiguous[pixels == pixel].mean()
    return HealpixMaps(error_deg, ambiguity, count)
