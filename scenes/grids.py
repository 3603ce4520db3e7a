"""View grids and their quadrature weights. A new grid is one function and one row of `_KINDS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from math import gcd
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError
from ..core.limits import MAX_IMAGES, MAX_VIEWS_IN_A_TURN, check_limit
from .rotations import angles_from_rotation, object_from_grid, rotation_from_angles

RING_COLATITUDE_DEG = 60.0
SPHERE_KINDS = ("healpix", "gl", "ea", "hemisphere")


@dataclass(frozen=True, eq=False)
class Grid:
    """Views as ZYZ Euler angles about the model's up axis, one entry per view.

    Weights sum to 4 pi on the sphere, 2 pi on the hemisphere and 1 on every other grid.
    """

    spec: str  # such as "healpix:8"; `parse_grid` gives the grid back from it
    kind: str
    order: int  # the number in the spec
    azimuth_rad: np.ndarray
    colatitude_rad: np.ndarray
    roll_rad: np.ndarray
    weights: np.ndarray
    n_rolls: int  # view p * n_rolls + r is direction p, rolled by r / n_rolls of a turn
    max_degree: int | None  # of the harmonics that the published method takes on this grid

    def __len__(self) -> int:
        return len(self.weights)

    def rotations(self, up: str = "z") -> np.ndarray:
        """Camera-from-object rotations, (n_views, 3, 3)."""
        return rotation_from_angles(self.azimuth_rad, self.colatitude_rad, self.roll_rad, up)

    def directions(self, up: str = "z") -> np.ndarray:
        """Unit vectors from the object towards each view, (n_views, 3)."""
        azimuth, sine = self.azimuth_rad, np.sin(self.colatitude_rad)
        axes = [sine * np.cos(azimuth), sine * np.sin(azimuth), np.cos(self.colatitude_rad)]
        return np.stack(axes, axis=-1) @ object_from_grid(up).T


class _Request(NamedTuple):
    order: int
    colatitude_rad: float
    seed: int
    elevation_deg: tuple[float, float] | None
    roll_deg: tuple[float, float] | None


class _Nodes(NamedTuple):
    azimuth_rad: np.ndarray | float
    colatitude_rad: np.ndarray | float
    weights: np.ndarray | float
    roll_rad: np.ndarray | float = 0.0
    n_rolls: int = 1
    max_degree: int | None = None


def _turn(steps: int) -> np.ndarray:
    return 2 * np.pi * np.arange(steps) / steps


def _ring(request: _Request) -> _Nodes:
    return _Nodes(_turn(request.order), request.colatitude_rad, 1 / request.order)


def _roll(request: _Request) -> _Nodes:
    n = request.order
    return _Nodes(0.0, request.colatitude_rad, 1 / n, _turn(n), n_rolls=n)


def _latitude_rings(bandwidth: int, colatitude_rad: np.ndarray, weights: np.ndarray) -> _Nodes:
    per_ring = 2 * bandwidth
    return _Nodes(
        np.tile(_turn(per_ring), len(weights)),
        np.repeat(colatitude_rad, per_ring),
        np.repeat(weights * np.pi / bandwidth, per_ring),
        max_degree=bandwidth - 1,
    )


def _gauss_legendre(request: _Request) -> _Nodes:
    z, weights = np.polynomial.legendre.leggauss(request.order)
    return _latitude_rings(request.order, np.arccos(z[::-1]), weights[::-1])


def _equiangular(request: _Request) -> _Nodes:
    bandwidth = request.order
    colatitude = np.pi * (2 * np.arange(2 * bandwidth) + 1) / (4 * bandwidth)
    odd = 2 * np.arange(bandwidth) + 1
    series = (np.sin(np.outer(colatitude, odd)) / odd).sum(axis=1)
    return _latitude_rings(bandwidth, colatitude, 2 / bandwidth * np.sin(colatitude) * series)


def _healpix_centers(nside: int, n_rings: int) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth and colatitude of the pixel centres of the first `n_rings` rings, in RING order."""
    ring = np.arange(1, n_rings + 1)
    from_pole = np.minimum(ring, 4 * nside - ring)
    in_cap = from_pole < nside
    z = np.where(in_cap, 1 - from_pole**2 / (3 * nside**2), 4 / 3 - 2 * from_pole / (3 * nside))
    z = np.where(ring > 2 * nside, -z, z)
    counts = 4 * np.minimum(from_pole, nside)
    shift = np.where(in_cap, 1, (ring - nside + 1) % 2) / 2
    azimuth = [2 * np.pi * (np.arange(n) + s) / n for n, s in zip(counts, shift, strict=True)]
    return np.concatenate(azimuth), np.repeat(np.arccos(z), counts)


def _healpix(request: _Request) -> _Nodes:
    nside = request.order
    azimuth, colatitude = _healpix_centers(nside, 4 * nside - 1)
    return _Nodes(azimuth, colatitude, 4 * np.pi / len(azimuth), max_degree=3 * nside - 1)


def _hemisphere(request: _Request) -> _Nodes:
    nside = request.order
    azimuth, colatitude = _healpix_centers(nside, 2 * nside - 1)  # the equator is left out
    return _Nodes(azimuth, colatitude, 2 * np.pi / len(azimuth), max_degree=3 * nside // 2 - 1)


def _so3_rolls(nside: int) -> int:
    """As many rolls as HEALPix spacings fit in a turn."""
    return int(6 * nside / np.sqrt(3 / np.pi))


def _so3(request: _Request) -> _Nodes:
    nside, n_rolls = request.order, _so3_rolls(request.order)
    azimuth, colatitude = _healpix_centers(nside, 4 * nside - 1)
    return _Nodes(
        np.repeat(azimuth, n_rolls),
        np.repeat(colatitude, n_rolls),
        1 / (len(azimuth) * n_rolls),
        np.tile(_turn(n_rolls), len(azimuth)),
        n_rolls,
        3 * nside - 1,
    )


def _random(request: _Request) -> _Nodes:
    a, b, c = np.random.default_rng(request.seed).random((request.order, 3)).T
    lowest, highest = np.sin(np.radians(request.elevation_deg or (-90, 90)))
    first, last = np.radians(request.roll_deg or (0, 360))
    colatitude = np.arccos(highest - (highest - lowest) * b)  # evenly by area
    return _Nodes(2 * np.pi * a, colatitude, 1 / request.order, first + (last - first) * c)


# Each kind's nodes, and its number of views, known before anything is allocated.
_KINDS: dict[str, tuple[Callable[[_Request], _Nodes], Callable[[int], int]]] = {
    "ring": (_ring, lambda n: n),
    "roll": (_roll, lambda n: n),
    "gl": (_gauss_legendre, lambda b: 2 * b**2),
    "ea": (_equiangular, lambda b: 4 * b**2),
    "healpix": (_healpix, lambda n: 12 * n**2),
    "hemisphere": (_hemisphere, lambda n: 6 * n**2 - 2 * n),
    "so3": (_so3, lambda n: 12 * n**2 * _so3_rolls(n)),
    "random": (_random, lambda n: n),
}
_SPEC = re.compile(r"([a-z0-9]+) *: *([0-9]{1,18})(?: *@ *([0-9]+\.?[0-9]*))?")


def _split(spec: str) -> tuple[str, int, float]:
    match = _SPEC.fullmatch(spec.strip().lower())
    if not match or match[1] not in _KINDS or int(match[2]) < 1:
        raise EigenposeError(
            f"{spec!r} is not a grid. Write KIND:N with N at least 1, such as healpix:8; "
            f"the kinds are {', '.join(_KINDS)}."
        )
    if match[3] and (match[1] not in ("ring", "roll") or float(match[3]) > 180):
        raise EigenposeError(
            f"{spec!r}: only ring and roll take @COLATITUDE, from 0 to 180 degrees."
        )
    return match[1], int(match[2]), float(match[3] or RING_COLATITUDE_DEG)


def grid_size(spec: str) -> int:
    """The number of views in a grid, without building it."""
    kind, order, _ = _split(spec)
    return _KINDS[kind][1](order)


def check_grid(spec: str) -> None:
    """Refuse a grid that is past a limit, without building it."""
    check_limit(f"views in {spec}", grid_size(spec), MAX_IMAGES)
    if grid_kind(spec) in ("ring", "roll"):
        check_limit(f"views in one turn ({spec})", grid_size(spec), MAX_VIEWS_IN_A_TURN)


def grid_kind(spec: str) -> str:
    return _split(spec)[0]


def parse_grid(
    spec: str,
    seed: int = 0,
    elevation_deg: tuple[float, float] | None = None,
    roll_deg: tuple[float, float] | None = None,
) -> Grid:
    """The grid that a spec such as "so3:5" or "ring:90@45" names.

    Only `random` uses `seed`, and the ranges that limit its views.
    """
    kind, order, colatitude_deg = _split(spec)
    check_grid(spec)
    size = grid_size(spec)
    nodes = _KINDS[kind][0](
        _Request(order, np.radians(colatitude_deg), seed, elevation_deg, roll_deg)
    )
    suffix = f"@{np.format_float_positional(colatitude_deg, trim='-')}"
    return Grid(
        spec=f"{kind}:{order}{suffix if colatitude_deg != RING_COLATITUDE_DEG else ''}",
        kind=kind,
        order=order,
        azimuth_rad=np.full(size, nodes.azimuth_rad),
        colatitude_rad=np.full(size, nodes.colatitude_rad),
        roll_rad=np.full(size, nodes.roll_rad),
        weights=np.full(size, nodes.weights),
        n_rolls=nodes.n_rolls,
        max_degree=nodes.max_degree,
    )


def listed_grid(rotations: np.ndarray, up: str) -> Grid:
    """Any views, as a grid with no structure, which its spec alone does not give back."""
    size = len(rotations)
    angles = angles_from_rotation(rotations, up)
    return Grid(f"poses:{size}", "poses", size, *angles, np.full(size, 1 / size), 1, None)


def between(grid: Grid, size: int) -> str:
    """The spec of at least `size` views that cover what `grid` covers, but miss its nodes.

    Two rings always share their first view.
    """
    if grid.kind in ("so3", "random"):
        return f"random:{size}"
    # An order with no factor in common puts the nodes elsewhere, as does another tessellation.
    kind = {"healpix": "gl", "ea": "healpix", "gl": "healpix"}.get(grid.kind, grid.kind)
    order = next(n for n in count(2) if _KINDS[kind][1](n) >= size and gcd(n, grid.order) == 1)
    return f"{kind}:{order}{''.join(grid.spec.partition('@')[1:])}"
