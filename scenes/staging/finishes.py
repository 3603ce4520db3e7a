"""Random colours and materials of the kinds that everyday objects have."""

import colorsys

import numpy as np

from ...core.color import linear_from_srgb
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


def _triple(color: np.ndarray) -> tuple[float, float, float]:
    red, green, blue = color.tolist()
    return red, green, blue
