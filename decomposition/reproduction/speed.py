"""The harmonic algorithms against a dense SVD. It takes minutes, so it is run on one model."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.workers import one_blas_thread
from ...scenes import Model
from .. import HarmonicSettings
from .lighting import ENERGY
from .setup import Figures, Setup, quietly


def _seconds(work: Callable[[], object]) -> float:
    """Processor time over all threads, so that other jobs and the number of cores matter little."""
    with one_blas_thread():  # idle BLAS threads spin, which would count
        start = time.process_time()
        work()
        return time.process_time() - start


def speed(model: Model, setup: Setup) -> Figures:
    found = {}
    on_sphere: dict[str, Any] = {"energy": 0.9, "center": False}
    fewer, once = HarmonicSettings(max_degree=setup.bandwidth - 1), HarmonicSettings(only_round=0)
    for name, views, lights, options in (
        ("GL", f"gl:{setup.bandwidth}", None, on_sphere),
        ("EA", f"ea:{setup.bandwidth}", None, on_sphere),
        ("HEALPix", setup.sphere, None, on_sphere | {"harmonic": fewer}),
        ("Sphere", setup.sphere, None, on_sphere),
        ("Pose x light", setup.lit_ring, setup.lights, {"energy": ENERGY, "harmonic": once}),
        ("SO(3)", setup.so3, None, {"energy_step": 0.01}),
    ):
        images = setup.images(model, views, lights or "head")
        run = partial(quietly, images, method="harmonic", views=views, lights=lights, **options)
        found[f"{name}: harmonic, seconds"] = ours = min(_seconds(run) for _ in range(3))
        if name not in ("GL", "EA", "HEALPix"):
            rows = images.reshape(len(images), -1).astype(float)
            rows -= rows.mean(axis=0) * options.get("center", True)
            dense = _seconds(partial(np.linalg.svd, rows.T, full_matrices=False))
            found |= {f"{name}: dense SVD, seconds": dense, f"{name}: speed-up": dense / ours}
    return found
