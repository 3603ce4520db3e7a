"""The solvers as a scikit-learn transformer. Only this module imports scikit-learn."""

from math import isqrt, prod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.utils.validation import validate_data

from ..core import EigenposeError
from ..scenes import Grid, parse_grid
from .arrays import solve_array
from .matrix import NoVariance
from .options import BuildOptions
from .solvers.result import Decomposition

# Input of any other type is converted to the first. Results are float64 unless it is float32.
_TAKEN_TYPES = [np.float64, np.float32, np.float16, np.uint8, np.uint16]


class HarmonicPCA(PCA):
    """Principal components of images, with the methods and fitted attributes of `PCA`.

    Parameters
    ----------
    n_components : int, float or None
        How many to keep, or the share of the variance to reach; None keeps all.
    views : str or None
        The grid that the rows follow, such as "so3:5", with any lights of a view in a row. Rows
        that do not fill the grid, as in cross-validation, go to the general solver.
    image_shape : tuple or None
        (y, x) or (y, x, channels) of each row; by default a square, if the row makes one.
    method : {"auto", "svd", "harmonic"}
        Within 0.05 points of exact by the fastest route; exact; or the published algorithm.
    nest : bool
        Whether the rows of a HEALPix grid are in NESTED order.
    whiten : bool
        As for `PCA`.

    Attributes
    ----------
    solver_ : str
        The route that was taken: "steerable", "lanczos", "gram" or "harmonic".
    image_shape_ : tuple
        The shape to which rows of `components_` can be reshaped.
    """

    svd_solver = "full"  # not a parameter here, but the tags of `PCA` read it

    def __init__(
        self,
        n_components: float | None = None,
        views: Grid | str | None = None,
        image_shape: tuple[int, ...] | None = None,
        *,
        method: str = "auto",
        nest: bool = False,
        whiten: bool = False,
    ) -> None:
        self.n_components = n_components
        self.views = views
        self.image_shape = image_shape
        self.method = method
        self.nest = nest
        self.whiten = whiten

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of `X` (n_images, n_pixels). `y` is ignored."""
        self._fit_coordinates(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit`, and the coordinates (n_images, n_components) that it finds on the way."""
        coordinates = self._fit_coordinates(X)
        if self.whiten:
            least = np.finfo(coordinates.dtype).eps
            coordinates /= np.maximum(np.sqrt(self.explained_variance_), least)
        return coordinates

    def _fit_coordinates(self, X: Any) -> np.ndarray:
        if getattr(X, "ndim", 2) > 2:
            raise EigenposeError(
                f"X must have the shape (n_images, n_pixels), not {X.shape}; pass "
                f"X.reshape({len(X)}, -1), with image_shape={X.shape[1:]}."
            )
        checks: dict[str, Any] = {"ensure_all_finite": False, "ensure_min_samples": 2}
        rows: Any = validate_data(self, X, dtype=_TAKEN_TYPES, **checks)
        self.n_samples_, n_pixels = rows.shape
        self.image_shape_ = self._image_shape(n_pixels)
        count, share = self._target(min(rows.shape))
        # The solvers work in single precision, which a large common offset would use up.
        offset = np.zeros(n_pixels, np.float32 if rows.dtype == np.float32 else np.float64)
        if rows.dtype in (np.float64, np.uint16):
            # A corner's value is the background's, and taking it away leaves rolls as they are.
            offset[:] = np.nan_to_num(
                rows[0, 0] if self._grid(rows) else rows[0], posinf=0, neginf=0
            )
        try:
            found = self._solve(rows, BuildOptions(self.method, "none", count, share), offset)
        except NoVariance:
            found = None
        return self._adopt(found, count or (found.k if found else 1), offset, rows[0] - offset)

    def _image_shape(self, n_pixels: int) -> tuple[int, ...]:
        if self.image_shape is None:
            side = isqrt(n_pixels)
            return (side, side) if side**2 == n_pixels else (1, n_pixels)
        shape = tuple(np.atleast_1d(self.image_shape).tolist())
        if not all(isinstance(side, int) and side > 0 for side in shape) or prod(shape) != n_pixels:
            raise EigenposeError(
                f"image_shape {self.image_shape} does not fit X, whose rows have {n_pixels} pixels."
            )
        return shape

    def _target(self, most: int) -> tuple[int | None, float | None]:
        wanted = most if self.n_components is None else self.n_components
        if (
            isinstance(wanted, Integral)
            and not isinstance(wanted, bool)
            and 1 <= int(wanted) <= most
        ):
            return int(wanted), None
        if isinstance(wanted, Real) and 0 < float(wanted) < 1:
            return None, float(wanted)
        raise EigenposeError(
            f"n_components={wanted!r} must be from 1 to min(n_samples, n_features)={most}, or a "
            "share of the variance between 0 and 1."
        )

    def _grid(self, rows: np.ndarray) -> Grid | None:
        """The grid of views, if the rows fill it."""
        grid = parse_grid(self.views) if isinstance(self.views, str) else self.views
        if grid is not None and not isinstance(grid, Grid):
            raise EigenposeError(f'views is a grid such as "so3:5", not {grid!r}.')
        return grid if grid and len(rows) % len(grid) == 0 else None

    def _solve(self, rows: np.ndarray, options: BuildOptions, offset: np.ndarray) -> Decomposition:
        grid = self._grid(rows)
        if grid is None and self.views is not None and options.method == "harmonic":
            options = BuildOptions("auto", "none", options.k, options.energy)
        n_lights = len(rows) // len(grid) if grid else 1
        images = rows.reshape(len(rows), *self.image_shape_)
        nest, taken = self.nest and grid is not None, offset if offset.any() else None
        return solve_array(images, options, grid, None, n_lights, nest, taken)

    def _adopt(
        self, found: Decomposition | None, count: int, offset: np.ndarray, first_row: np.ndarray
    ) -> np.ndarray:
        """Set the fitted attributes. Past the rank of the images, any orthonormal rows will do."""
        dtype, n, rank = offset.dtype, self.n_samples_, found.k if found else 0
        basis, energies = np.zeros((count, len(offset)), dtype), np.zeros(count, dtype)
        coordinates, total = np.zeros((n, count), dtype), found.total_energy if found else 0.0
        if found:
            basis[:rank], energies[:rank] = found.basis, found.singular_values**2
            coordinates[:, :rank] = found.coordinates
        if rank < count:
            known, rest = (
                basis[:rank].T,
                np.random.default_rng(0).standard_normal(basis[rank:].T.shape),
            )
            for _ in range(2):  # the second time removes what rounding left
                rest = np.linalg.qr(rest - known @ (known.T @ rest))[0]
            basis[rank:] = rest.T
        self.components_, self.n_components_ = basis, count
        self.mean_ = offset + (found.mean if found else first_row)
        self.solver_ = found.solver if found else "lanczos"
        self.singular_values_, self.explained_variance_ = np.sqrt(energies), energies / (n - 1)
        self.explained_variance_ratio_ = energies / dtype.type(total or 1)
        n_left = min(n, len(offset)) - count
        left = max(total - float(energies.sum()), 0) / (n - 1)
        self.noise_variance_ = left / n_left if n_left else 0.0
        return coordinates

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.array_api_support = False
        return tags
