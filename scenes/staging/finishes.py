"""Random colours and materials of the kinds that everyday objects have."""

import colorsys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.color import linear_from_srgb, srgb_from_linear
from ..model import Model
from .stage import Finish

# Reflectance head on, in linear RGB, and how common each is.
_METALS = {
    "steel": ((0.56, 0.57, 0.58), 0.4),
    "aluminium": ((0.88, 0.89, 0.90), 0.25),
    "black oxide": ((0.16, 0.16, 0.18), 0.15),
    "brass": ((0.89, 0.72, 0.36), 0.13),
    "copper": ((0.93, 0.58, 0.44), 0.07),
}
_GLASS_ROUGHNESS = 0.02
_COLORS_A_CLASS, _FACES_TRIED = 64, 4096


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_srgb(rng: np.random.Generator, neutral: float = 0.3) -> np.ndarray:
    """A paint's colour (3,), as sRGB from 0 to 1. A share is `neutral`: black, grey or white."""
    hue = rng.random() if rng.random() < 0.7 else rng.uniform(-0.03, 0.17) % 1  # warm are commoner
    if rng.random() < neutral:
        saturation, value = rng.uniform(0, 0.1), 0.14 + 0.8 * rng.beta(0.7, 0.7)
    else:
        saturation, value = 0.1 + 0.8 * rng.beta(1.8, 1.4), 0.25 + 0.67 * rng.beta(2.0, 1.2)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value))


def random_finish(
    rng: np.random.Generator, roughness: tuple[float, float], metals: float, glass: float
) -> Finish:
    """Plastic or paint, but for the shares that are `metals` and `glass`."""
    kind, slope, color = rng.random(), log_uniform(rng, *roughness), random_srgb(rng)
    # Drawn whatever the kind, so that the engines agree on every instance but the glass ones.
    colors, shares = zip(*_METALS.values(), strict=True)
    metal = colors[rng.choice(len(colors), p=shares)]
    if kind >= 1 - glass:
        return Finish(_triple(0.75 + 0.25 * color), _GLASS_ROUGHNESS, 0.0, glass=True)
    if kind < metals:
        return Finish(metal, slope, 1.0)
    return Finish(_triple(linear_from_srgb(color)), slope, 0.0)


@dataclass(frozen=True, eq=False)
class Palette:
    """Colours for what has no label. Without look-alikes, a network knows a class by colour."""

    of_classes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # sRGB from 0 to 1
    share: float = 0.0  # of the colours drawn, which are near one of those

    def _look_alike(self, rng: np.random.Generator) -> np.ndarray | None:
        if rng.random() >= self.share or not len(self.of_classes):
            return None
        color = self.of_classes[rng.integers(len(self.of_classes))] * rng.uniform(0.7, 1.4)
        return (color * rng.normal(1, 0.03, 3)).clip(0, 0.95)

    def srgb(self, rng: np.random.Generator, neutral: float = 0.35) -> np.ndarray:
        """A look-alike, or any colour from bright to nearly black."""
        color = self._look_alike(rng)
        return random_srgb(rng, neutral) * min(rng.uniform(0.1, 3), 1) if color is None else color

    def repainted(self, finish: Finish, rng: np.random.Generator) -> Finish:
        """For the palette's share, in a look-alike's paint."""
        color = self._look_alike(rng)
        if color is None or finish.glass:
            return finish
        return replace(finish, color=_triple(linear_from_srgb(color)), metalness=0.0)


def class_palette(models: Iterable[Model], share: float) -> Palette:
    """With as many colours from each model that has its own, by their share of its surface."""
    colors = [np.empty((0, 3))]
    for model in (model for model in models if model.has_colors):
        rng = np.random.default_rng(0)
        faces = rng.choice(len(model.faces), min(len(model.faces), _FACES_TRIED), replace=False)
        a, b, c = np.moveaxis(model.vertices[model.faces[faces]], 1, 0) / model.radius
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) + 1e-30
        faces = rng.choice(faces, _COLORS_A_CLASS, p=areas / areas.sum())
        weights = rng.dirichlet(np.ones(3), _COLORS_A_CLASS)
        colors.append(srgb_from_linear(model.colors_at(faces, weights)) / 255)
    return Palette(np.concatenate(colors), share)


def _triple(color: np.ndarray) -> tuple[float, float, float]:
    red, green, blue = color.tolist()
    return red, green, blue
