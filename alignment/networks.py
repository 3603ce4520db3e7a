"""Small fitted functions from features to log odds. `benchmarks/fit_detector.py` makes them."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Network(NamedTuple):
    """A linear term plus one layer of rectified units, on standardised and clipped features."""

    mean: np.ndarray  # (n_features,)
    scale: np.ndarray
    linear: np.ndarray  # (n_features + 1,), the bias last
    hidden: np.ndarray  # (n_features + 1, n_units), the biases last
    output: np.ndarray  # (n_units,)

    def standardized(self, features: np.ndarray) -> np.ndarray:
        return np.clip((features - self.mean) / self.scale, -5, 5)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        x = self.standardized(features)
        units = np.maximum(x @ self.hidden[:-1] + self.hidden[-1], 0)
        return x @ self.linear[:-1] + self.linear[-1] + units @ self.output


def read_networks(path: Path) -> dict[str, Network]:
    return {
        name: Network(*(np.array(arrays[field], np.float32) for field in Network._fields))
        for name, arrays in json.loads(path.read_bytes()).items()
    }
