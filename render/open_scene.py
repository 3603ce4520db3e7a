"""Rendering from a user's own Blender script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..scenes import make_scene
from .dataset import Dataset
from .pipeline import render_dataset


def render_open_scene(
    path: str | Path | None = None,
    *,
    objects: Sequence[Any] = (),
    collection: Any = None,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Dataset:
    """Render the scene that is open in this Blender, and leave it as it is.

    `objects` and `collection` are as for `read_open_scene`, `options` as for `make_scene`, and the
    rest as for `render_dataset`.
    """
    from ..scenes.blender import read_open_scene

    scene = make_scene(read_open_scene(objects, collection), **options)
    return render_dataset(scene, path, overwrite=overwrite, shard=shard, scheduler=scheduler)
