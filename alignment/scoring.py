"""How likely a pose is to be right, from its features. The fit knows no particular object."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from .networks import Network, read_networks

FITTED = Path(__file__).with_name("fitted.json")


@cache
def fitted_networks() -> dict[str, Network]:
    """By name: `quick` and `full` for those details of `measure`, the same with `_depth`, and the
    detector's `confidence`."""
    return read_networks(FITTED)


def depth_inputs(picture: Network, features: np.ndarray) -> np.ndarray:
    """What a network for depth weighs: the score of the picture alone, then depth's features."""
    seen, measured = np.split(features, [len(picture.mean)], axis=-1)
    return np.concatenate([picture(seen)[..., None], measured], axis=-1)


def log_odds(
    features: np.ndarray, quick: bool = False, networks: Mapping[str, Network] | None = None
) -> np.ndarray:
    """From `measure`'s features. Above 0, a pose is more likely right than wrong."""
    networks, name = networks or fitted_networks(), "quick" if quick else "full"
    if features.shape[-1] == len(networks[name].mean):
        return networks[name](features)
    return networks[f"{name}_depth"](depth_inputs(networks[name], features))
