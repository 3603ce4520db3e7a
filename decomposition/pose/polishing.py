"""From an object's candidates on the manifold to poses polished against its model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...alignment.polish import Guess, Polisher
from ...core import Capture
from ...scenes import Model
from ..training import TrainingSet
from .fits import Fit, chance, distinct_fits, prior_near
from .occlusion import OutlineSearch
from .tuning import CONFIDENCE, OCCLUSION


class ModelFitter:
    def __init__(self, model: Model, training: TrainingSet) -> None:
        self.model, self.unit = model, training.unit if training.radius else model.unit
        self.polisher = Polisher(model, training.material)
        self.vertices = model.vertices[model.used] - model.center
        # Without a model of its own, a training set took the object's radius to be 1.
        self._trained_radius = training.radius or 1

    @cached_property
    def _search(self) -> OutlineSearch:
        return OutlineSearch(self.polisher.renderer.all_round(OCCLUSION.directions))

    def fit(self, capture: Capture, fits: Sequence[Fit], start: Fit | None = None) -> list[Fit]:
        """`fits` of one object, polished, and costed as the polish costs them.

        `start` is in the model's own unit.
        """
        fits = distinct_fits(fits)
        like = fits[0]
        capture = capture if like.calibrated else replace(capture, lens=None)
        guesses = [_guess(start, self.model.radius)] if start else []
        guesses += [_guess(fit, self._trained_radius) for fit in fits]
        whole = self.polisher.polish(capture, guesses, hidden=False)
        found = [
            self._fit(
                like, each, max(like.quality, _closeness(each, CONFIDENCE.even_polished_cost))
            )
            for each in whole
        ]
        if capture.box is None or (whole and _is_whole(whole[0])):
            return found
        best = (whole or guesses)[0]
        rivals = [
            Guess(pose, best.lens, prior_near(pose.rotation, fits))
            for pose in self._search.poses(capture, best.lens)
        ]
        if not like.calibrated:
            rivals = [each.aimed(best.pose.translation[2]) for each in rivals]
        hidden = self.polisher.polish(capture, rivals, hidden=True)
        return found + [self._trusted_if_hidden(like, each, found) for each in hidden]

    def _fit(self, like: Fit, guess: Guess, quality: float) -> Fit:
        return like._replace(
            pose=guess.pose.scaled(self.model.radius),
            lens=guess.lens,
            cost=guess.cost,
            quality=quality,
            prior=guess.prior,
            visible_fraction=guess.visible_fraction,
        )

    def _trusted_if_hidden(self, like: Fit, guess: Guess, whole: Sequence[Fit]) -> Fit:
        """A pose with a hidden part convinces by fitting well, and far better than any without."""
        lead = min((each.cost for each in whole), default=np.inf) - guess.cost
        clear = chance(CONFIDENCE.even_hidden_lead - lead)
        quality = min(clear, _closeness(guess, CONFIDENCE.even_hidden_cost))
        fit = self._fit(like, guess, quality * guess.visible_fraction)
        # Where the polish without an occluder found the same pose, its trust stands.
        same = [each.quality for each in whole[:1] if len(distinct_fits([each, fit])) == 1]
        return fit._replace(quality=max([fit.quality, *same]))


def _guess(fit: Fit, radius: float) -> Guess:
    return Guess(fit.pose.scaled(1 / radius), fit.lens, fit.prior)


def _is_whole(guess: Guess) -> bool:
    close = guess.cost - guess.prior < OCCLUSION.trigger_cost
    return close and guess.visible_fraction > OCCLUSION.trigger_visible


def _closeness(guess: Guess, even_cost: float) -> float:
    return chance(guess.cost - guess.prior - even_cost)
