"""A photograph and a video of the sample models on a cluttered table, for a first try."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ...core import Lens, Rigid
from ...core.png import encode_png
from ...core.video import FOLDER_FPS, VideoWriter
from ...core.workers import progress
from ...scenes.staging.catalog import load_catalog
from ...scenes.staging.recipe import make_recipe
from ...scenes.staging.stage import Stage
from ...scenes.staging.stager import Stager
from ..stages import StageEngine
from .sensor import photograph

_OPTIONS = {
    "objects": 2,
    "distractors": 4,
    "distance": "0.65m",
    "elevation": 45,
    "aim": 0,
    "roll": 0,
}
_OPTIONS |= {"exposure": 0, "blur": 0.5, "noise": 0.005, "views_per_arrangement": 1, "seed": 0}
_FRAMES, _START_DEG, _TURN_DEG = 60, 170, 2.0  # the camera walks round the table


@cache
def _stager() -> Stager:
    recipe = make_recipe(images=1, **_OPTIONS)
    return Stager(load_catalog(["sample:bracket", "sample:mug"], recipe), recipe)


def sample_stage(count: int = _FRAMES) -> Stage:
    """With a camera for each frame. The photograph is the first."""
    stage, angles = _stager().stage(0), np.radians(_START_DEG + _TURN_DEG * np.arange(count))
    turns = Rigid.from_rotvec_rad(np.outer(angles, [0, 0, 1]))
    return replace(stage, camera_from_world=stage.camera_from_world @ turns)


def _frames(count: int) -> tuple[Iterator[np.ndarray], Lens]:
    stager, stage = _stager(), sample_stage(count)
    pictures = progress(StageEngine().draw(stage), count, "draw")
    frames = (photograph(p.radiance, stager.recipe, stager.rng("sensor", 0)) for p in pictures)
    return frames, stage.lens


def write_photo(folder: Path) -> tuple[Path, Lens]:
    frames, lens = _frames(1)
    (path := folder / "sample.png").write_bytes(encode_png(next(frames)))
    return path, lens


def write_video(folder: Path) -> tuple[Path, Lens]:
    frames, lens = _frames(_FRAMES)
    with closing(VideoWriter(path := folder / "sample.mp4")) as writer:
        for index, frame in enumerate(frames):
            writer.write(frame, index / FOLDER_FPS)
    return path, lens
