"""From cut-outs to candidate poses: search the eigenspace, then refine on the manifold."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core import Capture, EigenposeError
from ...core.photographs import Photograph
from ...scenes.rotations import facing
from ..eigenspace import Eigenspace
from ..keyviews.appearance import describe_queries
from ..keyviews.sight import Sight, inscribed_disc, look_at
from .candidates import Candidates, Matcher
from .fits import Fit, hue_cost_of, is_rival, place, quality_of
from .readings import Reading
from .refine import cost_of, improve
from .search import TrainingPoints
from .tuning import CONFIDENCE, REFINEMENT

SEARCHES = ("refine", "nearest", "centroid")


class Match(NamedTuple):
    fits: list[Fit]
    nearest: int  # the row of the eigenspace's `coordinates` nearest the image's own

    @property
    def best(self) -> Fit:
        return min(self.fits, key=lambda fit: fit.cost)


class EigenspaceMatcher:
    def __init__(self, space: Eigenspace, search: str, polished: Sequence[int]) -> None:
        """More candidates are kept for the objects that will be `polished`."""
        if search not in SEARCHES:
            raise EigenposeError(f"search takes {', '.join(SEARCHES)}, not {search!r}.")
        self._space, self._search, self._polished = space, search, polished
        self._points = TrainingPoints(space)
        refined = space.objects if search == "refine" else ()
        self._matchers = [Matcher(training.keys) for training in refined]
        self._hues = space.objects[0].keys.hues is not None
        self.whole_frames = all(training.imported.whole_frames for training in space.objects)

    def match(self, readings: Sequence[Reading], start: np.ndarray | None = None) -> list[Match]:
        """`start` is a rotation from which every object is refined as well."""
        space = self._space
        sights = list(map(self._sight, readings))
        coordinates = space.coordinates_of(np.stack(list(map(self._vector, readings, sights))))
        images, distances = self._points.nearest(
            coordinates, REFINEMENT.proposed, self._search == "centroid"
        )
        if self.whole_frames and space.objects[0].keys.manifold.axis is None:
            sights = [self._sight(_within_disc(reading)) for reading in readings]
        spectra = describe_queries(
            sights if self._hues else [s._replace(colors=None) for s in sights]
        )
        closest = distances.argmin(axis=1)
        fits: list[list[Fit]] = [[] for _ in readings]
        for index, proposed in enumerate(images):
            # Every object is refined: under another light the nearest need not be the right one.
            rows = np.flatnonzero((closest == index) | (self._search == "refine"))
            if not len(rows):
                continue
            own = [sights[row] for row in rows]
            found = self._candidates(index, spectra[rows], proposed[rows])
            priors = np.zeros(found.costs.shape[1])
            if start is not None and self._matchers:
                aimed = np.array([facing(sight.sight_from_camera[2]) @ start for sight in own])
                followed = self._matchers[index].followed(spectra[rows], aimed[:, None])
                found = Candidates(*map(np.hstack, zip(found, followed, strict=True)))
                priors = np.append(priors, -CONFIDENCE.start_bonus)
            for row, fit in self._fits(index, found, own, priors):
                fits[rows[row]].append(fit)
        nearest = [space.images_of(o).start + images[o][row, 0] for row, o in enumerate(closest)]
        return list(map(Match, fits, map(int, nearest)))

    def _sight(self, reading: Reading) -> Sight:
        photograph = reading.photograph
        colors = photograph.colors if self._space.normalization.color else None
        return look_at(photograph.grey[None], photograph.mask, reading.capture.lens, colors)

    def _vector(self, reading: Reading, sight: Sight) -> np.ndarray:
        normalization, image = self._space.normalization, reading.photograph.image
        if normalization.needs_mask:
            seen = sight.images[0] if sight.colors is None else np.moveaxis(sight.colors, 0, -1)
            return normalization.apply(seen[None, None], sight.mask[None]).vectors[0, 0]
        if image.shape[:2] == normalization.shape:
            return normalization.apply(image[None, None], None).vectors[0, 0]
        return self._space.mean.ravel()  # the eigenspace proposes at random, and the sweep decides

    def check_size(self, capture: Capture) -> None:
        normalization = self._space.normalization
        fits = normalization.needs_mask or capture.shape == normalization.shape
        if not fits and self._search != "refine":
            raise EigenposeError(
                f"{capture.name} differs in size from the training images, which were not scaled "
                f"(--normalize {normalization.mode}); use --search refine, or --normalize full."
            )

    def _candidates(self, index: int, spectra: np.ndarray, images: np.ndarray) -> Candidates:
        training = self._space.objects[index]
        rotations = training.aimed_rotations[images // training.n_lights]
        if self._search == "refine":
            kept = REFINEMENT.kept_for_polish if index in self._polished else REFINEMENT.kept
            return self._matchers[index].refined(spectra, rotations, kept)
        misfits, _ = improve(training.keys, spectra, rotations[:, :1])
        return Candidates(rotations[:, :1], misfits, cost_of(misfits))

    def _fits(
        self, index: int, candidates: Candidates, sights: Sequence[Sight], priors: np.ndarray
    ) -> Iterator[tuple[int, Fit]]:
        """Those that may yet be listed, each with the number of its sight."""
        rotations, misfits, costs = candidates
        costs = costs + priors
        kept = is_rival(costs, costs.min(axis=1, keepdims=True)) | (index in self._polished)
        repeats = (costs == costs[:, :1]) & (rotations == rotations[:, :1]).all(axis=(2, 3))
        kept[:, 1:] &= ~repeats[:, 1:]
        rows = np.nonzero(kept)[0].tolist()
        keys = self._space.objects[index].keys
        placed = place(keys, rotations[kept], [sights[row] for row in rows])
        figures = np.stack([costs, quality_of(misfits), hue_cost_of(misfits) + priors], -1)[kept]
        for row, where, own in zip(rows, placed, figures.tolist(), strict=True):
            yield row, Fit(index, *where, *own)


def _within_disc(reading: Reading) -> Reading:
    disc = inscribed_disc(reading.capture.shape)
    return reading._replace(
        photograph=Photograph((reading.photograph.image.T * disc.T).T.copy(), disc)
    )
