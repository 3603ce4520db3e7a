"""How likely a pose is to be right, from its features. The fit knows no particular object."""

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


def network_name(quick: bool, depth: bool) -> str:
    return ("quick" if quick else "full") + "_depth" * depth


def log_odds(features: np.ndarray, *, quick: bool = False, depth: bool = False) -> np.ndarray:
    """From `measure`'s features. Above 0, a pose is more likely right than wrong."""
    return fitted_networks()[network_name(quick, depth)](features)
