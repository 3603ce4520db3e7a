"""The stages in order: search the eigenspace, refine on the manifold, polish on the model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core import EigenposeError, Lens
from ...core.photographs import Photograph
from ...scenes.rotations import object_from_grid
from ..eigenspace import Eigenspace
from ..keyviews.appearance import describe_queries
from ..keyviews.sight import Sight, look_at
from ..keyviews.turning import angle_about_rad, facing
from ..matrix import in_parallel
from ..normalize import grey, single
from ..training import TrainingSet
from .candidates import Matcher
from .fits import Fit, place, quality_of, ranked
from .models import ModelSource, polishers_for
from .refine import cost_of, improve
from .results import Estimate, Pose
from .search import TrainingPoints

SEARCHES = ("refine", "nearest", "centroid")
_BATCH = 24  # queries whose arrays are worked on together
_BATCH_PIXELS = 2**22  # fewer, if they are large
_PROPOSED = 2  # nearest training images that refinement starts from
_KEPT, _KEPT_FOR_POLISH = 4, 14  # distinct poses of each object


class Query(NamedTuple):
    name: str
    image: np.ndarray  # (y, x) float32, linear, on black
    mask: np.ndarray  # (y, x) float32
    lens: Lens | None

    @classmethod
    def of(cls, name: str, photograph: Photograph, lens: Lens | None) -> "Query":
        image, mask = photograph
        return cls(name, grey(image) if image.ndim == 3 else single(image), single(mask), lens)


class Estimator:
    def __init__(
        self, space: Eigenspace, search: str, model: ModelSource | Sequence[ModelSource] | None
    ) -> None:
        if search not in SEARCHES:
            raise EigenposeError(f"search takes {', '.join(SEARCHES)}, not {search!r}.")
        self._space, self._search = space, search
        self._points = TrainingPoints(space)
        refined = space.objects if search == "refine" else ()
        self._matchers = [Matcher(training.keys) for training in refined]
        self._polishers = polishers_for(space.objects, model)

    def run(self, read: Callable[[slice], Iterable[Query]], count: int) -> Iterator[Estimate]:
        """Estimates for `count` queries, which `read` fetches a few at a time."""
        size = 1 if self._polishers else _BATCH
        spans = [slice(start, min(start + size, count)) for start in range(0, count, size)]

        def work(span: slice) -> list[Estimate]:
            return [found for group in _groups(read(span)) for found in self._batch(group)]

        for batch in in_parallel(work, spans, "estimate"):
            yield from batch

    def _batch(self, queries: list[Query]) -> list[Estimate]:
        space = self._space
        sights = [look_at(query.image[None], query.mask, query.lens) for query in queries]
        vectors = list(map(self._vector, queries, sights))
        coordinates = space.project(np.stack(vectors))
        images, distances = self._points.nearest(coordinates, _PROPOSED, self._search == "centroid")
        spectra = describe_queries(sights)
        closest = distances.argmin(axis=1)
        fits: list[list[Fit]] = [[] for _ in queries]
        for index, proposed in enumerate(images):
            # Every object is refined: under another light the nearest need not be the right one.
            rows = np.flatnonzero((closest == index) | (self._search == "refine"))
            if len(rows):
                found = self._fit(index, spectra[rows], proposed[rows], [sights[r] for r in rows])
                for row, some in zip(rows, found, strict=True):
                    fits[row] += some
        nearest = [space.images_of(o).start + images[o][row, 0] for row, o in enumerate(closest)]
        return list(map(self._conclude, queries, fits, nearest))

    def _vector(self, query: Query, sight: Sight) -> np.ndarray:
        normalization = self._space.normalization
        if normalization.needs_mask:
            return normalization.apply(sight.images[None], sight.mask[None]).vectors[0, 0]
        if query.image.shape == normalization.shape:
            return normalization.apply(query.image[None, None], None).vectors[0, 0]
        if self._search == "refine":  # the eigenspace proposes at random, and the sweep decides
            return self._space.mean.ravel()
        raise EigenposeError(
            f"{query.name} differs in size from the training images, which were not scaled "
            f"(--normalize {normalization.mode}); use --search refine, or --normalize full."
        )

    def _fit(
        self, index: int, spectra: np.ndarray, images: np.ndarray, sights: Sequence[Sight]
    ) -> list[list[Fit]]:
        training = self._space.objects[index]
        rotations = training.aimed_rotations[images // training.n_lights]
        if self._search == "refine":
            kept = _KEPT_FOR_POLISH if index in self._polishers else _KEPT
            rotations, misfits, costs = self._matchers[index].refined(spectra, rotations, kept)
        else:
            rotations = rotations[:, :1]
            misfits, _ = improve(training.keys, spectra, rotations)
            costs = cost_of(misfits)
        placed = place(training.keys, rotations, sights)
        return [
            [Fit(index, *where, cost, quality) for where, cost, quality in zip(*row, strict=True)]
            for row in zip(placed, costs, quality_of(misfits), strict=True)
        ]

    def _conclude(self, query: Query, fits: list[Fit], nearest: int) -> Estimate:
        best = min(fits, key=lambda fit: fit.cost)
        if (polisher := self._polishers.get(best.object)) and query.mask.any():
            # Without a model of its own, a training set took the object's radius to be 1.
            scale = polisher.radius / (self._space.objects[best.object].radius or 1)
            own = [
                fit._replace(center=scale * fit.center, quality=best.quality)
                for fit in fits
                if fit.object == best.object
            ]
            own = polisher.polish(query.image, query.mask, own) or own
            shift = best.cost - min(fit.cost for fit in own)  # rival objects keep their odds
            fits = [fit for fit in fits if fit.object != best.object]
            fits += [fit._replace(cost=fit.cost + shift) for fit in own]
        first, *others = (self._pose(*each) for each in ranked(fits))
        return Estimate(
            **vars(first), image=query.name, alternatives=tuple(others), nearest=int(nearest)
        )

    def _pose(self, fit: Fit, confidence: float) -> Pose:
        training, polisher = self._space.objects[fit.object], self._polishers.get(fit.object)
        middle = polisher.center if polisher else training.center
        known = fit.calibrated and middle is not None
        return Pose(
            training.name,
            fit.rotation,
            fit.center - fit.rotation @ middle if known else None,
            _azimuth_deg(training, fit),
            confidence,
            fit.lens,
            fit.center,
            polisher.radius if polisher else training.radius or 1.0,
        )


def _groups(queries: Iterable[Query]) -> Iterator[list[Query]]:
    group = []
    for query in queries:
        group.append(query)
        if sum(each.mask.size for each in group) > _BATCH_PIXELS:
            yield group
            group = []
    if group:
        yield group


def _azimuth_deg(training: TrainingSet, fit: Fit) -> float | None:
    if training.grid is None or training.grid.kind != "ring":
        return None
    turn = (facing(fit.center) @ fit.rotation).T @ training.aimed_rotations[0]
    angle = np.degrees(angle_about_rad(turn, object_from_grid(training.up)[:, 2]))
    return round(float(angle), 9) % 360
