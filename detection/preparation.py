"""All that detection and tracking compute from a model alone, kept in the user's cache."""

import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..alignment.aspects import ALBEDO, COUNT, AspectRenderer, Aspects
from ..core import EigenposeError, Rigid
from ..core.half import to_half, to_single
from ..core.replacing import drafting
from ..core.workers import one_blas_thread
from ..scenes import Model, Symmetries, find_symmetries
from .resting import Rests
from .templates import Templates, make_templates

CACHE_VARIABLE = "EIGENPOSE_CACHE"
_VERSION = 3  # of what is stored: raise it whenever any of that changes


@dataclass(frozen=True, eq=False)
class Prepared:
    """A model, ready to be looked for. Its aspects and symmetries are in the unit frame."""

    renderer: AspectRenderer
    aspects: Aspects
    templates: Templates
    symmetries: Symmetries
    rests: Rests

    @property
    def model(self) -> Model:
        return self.renderer.model

    @cached_property
    def _sample(self) -> np.ndarray:
        """Surface points from all sides, in proportion to how much they show."""
        surface, counts = self.aspects.surface[::8, :24], self.aspects.sizes[::8, COUNT]
        return surface[np.arange(24) < counts[:, None]]

    @cached_property
    def albedos(self) -> np.ndarray | None:
        """A sample of the model's gamma-encoded colours; None if it has none of its own."""
        return self._sample[:, ALBEDO : ALBEDO + 3] if self.model.has_colors else None

    @cached_property
    def extremes(self) -> np.ndarray:
        """A few dozen points (n, 3) that move the most when the pose changes."""
        points = self.aspects.edges[::4, :3, :16].swapaxes(1, 2).reshape(-1, 3)
        return points[
            np.unique((points @ self.aspects.rotations[::13, 2].T).argmax(axis=0))
        ].astype(float)

    @cached_property
    def look_alikes(self) -> Rigid:
        """Turns about the principal axes, which may change a view less than the search sees."""
        points = self._sample[:, :3].astype(float)
        axes = np.linalg.eigh(np.cov(points.T))[1].T
        angles = np.radians([*range(30, 360, 30), 45, 135, 225, 315])
        turns = Rigid.from_rotvec_rad((angles[:, None, None] * axes).reshape(-1, 3))
        return Rigid.from_rotation(turns.rotation, points.mean(axis=0))


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("eigenpose", appauthor=False))


def prepare(model: Model, views: str = "healpix:8") -> Prepared:
    """From the cache if it is there. One that is damaged or cannot be written only costs time."""
    renderer = AspectRenderer(model)
    path = cache_folder() / f"{model.digest}-{views.replace(':', '')}-{_VERSION}.npz"
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(path) as kept,
    ):
        return _from_arrays(renderer, dict(kept))
    with one_blas_thread():
        aspects = renderer.all_round(views)
    to_unit = Rigid.from_translation(-model.center)
    symmetries = find_symmetries(model).moved(to_unit, 1 / model.radius)
    arrays = aspects._replace(surface=to_half(aspects.surface))._asdict() | {
        **make_templates(aspects)._asdict(),
        **Rests.of(model)._asdict(),
        "discrete": symmetries.discrete.as_matrix(),
        "axes": symmetries.axes,
        "center": symmetries.center,
    }
    with suppress(EigenposeError), drafting(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)
    return _from_arrays(renderer, arrays)


def _from_arrays(renderer: AspectRenderer, arrays: dict[str, np.ndarray]) -> Prepared:
    arrays["surface"] = to_single(arrays["surface"])
    return Prepared(
        renderer,
        Aspects(*(arrays[name] for name in Aspects._fields)),
        Templates(*(arrays[name] for name in Templates._fields)),
        Symmetries(Rigid.from_matrix(arrays["discrete"]), arrays["axes"], arrays["center"]),
        Rests(*(arrays[name] for name in Rests._fields)),
    )
