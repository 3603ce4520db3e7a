"""From an object's candidates on the manifold to poses polished against its model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...alignment.polish import Polished, Polisher
from ...core import Capture, Rigid
from ...scenes import Model
from ...scenes.rotations import OPTICAL_AXIS, facing
from ..training import TrainingSet
from .fits import Fit, chance, distinct_fits, prior_near
from .occlusion import Silhouettes
from .tuning import CONFIDENCE, OCCLUSION


class ModelFitter:
    def __init__(self, model: Model, training: TrainingSet) -> None:
        self.model, self.unit = model, training.unit if training.radius else model.unit
        self.polisher = Polisher(model, training.material)
        self.vertices = model.vertices[model.used]
        # Without a model of its own, a training set took the object's radius to be 1.
        self._scale = model.radius / (training.radius or 1)

    @cached_property
    def _silhouettes(self) -> Silhouettes:
        return Silhouettes(self.polisher)

    def fit(self, capture: Capture, fits: Sequence[Fit], start: Fit | None = None) -> list[Fit]:
        """`fits` of one object, polished, and costed as the polish costs them.

        `start` is in the model's own unit.
        """
        fits = [fit._replace(center=self._scale * fit.center) for fit in distinct_fits(fits)]
        quality = fits[0].quality if fits else 0.0
        found = self._polished(capture, [start, *fits] if start else fits)
        found = [
            fit._replace(quality=max(quality, _closeness(fit, CONFIDENCE.even_polished_cost)))
            for fit in found
        ]
        if fits and not (found and _is_whole(found[0])):
            lens = (found or fits)[0].lens
            poses = self._silhouettes.search(capture, lens)
            like = fits[0]._replace(lens=lens)
            rivals = [self._rival(like, pose) for pose in poses]
            rivals = [fit._replace(prior=prior_near(fit.rotation, fits)) for fit in rivals]
            hidden = self._polished(capture, rivals, hidden=True)
            found += [_trusted_if_hidden(fit, found) for fit in hidden]
        return found

    def _rival(self, like: Fit, pose: Rigid) -> Fit:
        center = pose @ self.model.center
        if like.calibrated:
            return like._replace(rotation=pose.rotation, center=center)
        zoom, (cx, cy) = like.center[2] / center[2], like.lens.project(center).tolist()
        lens = replace(like.lens, fx=like.lens.fx * zoom, fy=like.lens.fy * zoom, cx=cx, cy=cy)
        rotation = facing(center) @ pose.rotation
        return like._replace(rotation=rotation, center=like.center[2] * OPTICAL_AXIS, lens=lens)

    def _polished(self, capture: Capture, fits: Sequence[Fit], hidden: bool = False) -> list[Fit]:
        poses = Rigid(np.array([f.rotation for f in fits]), np.array([f.center for f in fits]))
        poses = poses @ Rigid.from_translation(-self.model.center)
        lenses, priors = [fit.lens for fit in fits], [fit.prior for fit in fits]

        def moved(each: Polished) -> Fit:
            return fits[each.start]._replace(
                rotation=each.camera_from_object.rotation,
                center=each.camera_from_object @ self.model.center,
                lens=each.lens,
                cost=each.cost,
                visible_fraction=each.visible_fraction,
            )

        capture = capture if fits[0].calibrated else replace(capture, lens=None)
        return list(map(moved, self.polisher.polish(capture, poses, lenses, priors, hidden)))


def _is_whole(fit: Fit) -> bool:
    close = fit.cost - fit.prior < OCCLUSION.trigger_cost
    return close and (fit.visible_fraction or 0) > OCCLUSION.trigger_visible


def _closeness(fit: Fit, even_cost: float) -> float:
    return chance(fit.cost - fit.prior - even_cost)


def _trusted_if_hidden(fit: Fit, whole: Sequence[Fit]) -> Fit:
    """A pose with a hidden part convinces by fitting well, and far better than any without."""
    lead = min((each.cost for each in whole), default=np.inf) - fit.cost
    clear = chance(CONFIDENCE.even_hidden_lead - lead)
    quality = min(clear, _closeness(fit, CONFIDENCE.even_hidden_cost))
    # Where the polish without an occluder found the same pose, its trust stands.
    same = [each.quality for each in whole[:1] if len(distinct_fits([each, fit])) == 1]
    return fit._replace(quality=max([quality * (fit.visible_fraction or 0), *same]))
