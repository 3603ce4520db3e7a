"""What a store is to hold, of whichever kind: its attributes, and its arrays with their axes."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

VIEWS_FORMAT = "eigenpose-dataset"  # views of one object
SCENES_FORMAT = "eigenpose-scenes"  # generated scenes of many
NEWEST_VERSIONS = {VIEWS_FORMAT: 2, SCENES_FORMAT: 1}
VIEW_ARRAYS = ("images", "mask", "depth", "normals")  # what is streamed, unless a store lists it
# Compressed views of real objects take 5 to 30 % of their raw size.
LEAST_STORED_SHARE = 0.04


class Streamed(NamedTuple):
    """An array that is produced a run of views at a time. Its first axis is the view."""

    shape: tuple[int, ...]
    dtype: str  # "object" holds text of any length
    axes: tuple[str, ...]
    views_per_chunk: int  # divides the views of a job
    shuffle: bool = False  # store like bytes together, which packs smooth values tighter


class Whole(NamedTuple):
    """An array that is known from the start."""

    values: np.ndarray
    axes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Contents:
    """All of a store but its streamed values. An array's name may have groups in it: "a/b/c"."""

    format: str
    scene: Mapping[str, Any]  # all that decides the values; a run resumes only if it is the same
    streamed: Mapping[str, Streamed]  # one of them is "images"
    whole: Mapping[str, Whole]
    views_per_job: int
    facts: Mapping[str, Any]  # further attributes, which never stop a run from resuming
    # Of the libraries at work. Those named in `DRAWING_VERSIONS` must not change within a store.
    versions: Mapping[str, str]
    format_version: int = 1
    label: str = "render"  # of the progress bar
    least_stored_share: float = LEAST_STORED_SHARE  # of the raw size, which the disk must have

    @property
    def n_views(self) -> int:
        return self.streamed["images"].shape[0]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """As they are read back from the store."""
        attributes = {
            "format": self.format,
            "format_version": self.format_version,
            "arrays": [*self.streamed, *self.whole],
            "streamed": [*self.streamed],
            "scene": self.scene,
            "versions": {"eigenpose": version("eigenpose"), **self.versions},
            **self.facts,
        }
        return json.loads(json.dumps(attributes))

    @cached_property
    def scene_hash(self) -> str:
        """Each streamed array keeps this, so that its chunks outlive damage to the attributes."""
        identity = self.format, self.attributes["scene"], drawing_versions(self.versions)
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


DRAWING_VERSIONS = ("drawing", "blender")


def drawing_versions(versions: Mapping[str, str]) -> dict[str, str]:
    """Those of a store's versions that change its pixels. The first release drew as version 1."""
    return {"drawing": "1"} | {key: versions[key] for key in DRAWING_VERSIONS if key in versions}


def raw_bytes(arrays: Iterable[Streamed]) -> int:
    return sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in arrays)


def chunk_slices(n_views: int, views_per_chunk: int) -> list[slice]:
    starts = range(0, n_views, views_per_chunk)
    return [slice(start, min(start + views_per_chunk, n_views)) for start in starts]
