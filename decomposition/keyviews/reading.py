"""Describing a dataset's key views, a batch at a time."""

from typing import NamedTuple

import numpy as np

from ...core import Lens, Rigid
from ...core.half import to_half
from ...render import Dataset
from ...render.dataset.contents import chunk_slices
from ...render.importing.facts import ImportFacts
from ...scenes import Camera
from ...scenes.rotations import facing
from ..matrix import in_parallel
from ..normalize import grey, placements, reframe, single
from .appearance import describe_framed, hues_of
from .charts import Manifold
from .layers import SIDE
from .sight import aims, inscribed_disc, look_at

_ORTHOGRAPHIC_DISTANCE = 1000.0  # in radii, at which an orthographic camera is taken to stand
_UNKNOWN_ANCHOR = (0.0, 0.0, Camera.distance, 0.5)  # for photographs: an object of radius 1
_TASK = 48  # views for a thread at a time
_BATCH = 16  # views described at once, whose frames stay in the cache


class _Described(NamedTuple):
    spectra: np.ndarray
    hues: np.ndarray  # empty unless in colour
    places: np.ndarray  # this and the next two as in `Sight`
    turns: np.ndarray
    spans: np.ndarray


class KeyReader:
    def __init__(self, dataset: Dataset, color: bool) -> None:
        self._dataset, self._color, self._mixing = dataset, color, _light_mixing(dataset)
        center, radius = dataset.record.center, dataset.record.radius
        self._centers = object_centers(dataset.camera_from_object, center, radius, dataset.lens)
        self.rotations = facing(self._centers) @ dataset.camera_from_object[:, :3, :3]
        rolls = (
            ImportFacts.of(dataset.record.scene).whole_frames
            and Manifold(self.rotations).axis is None
        )
        self._disc = inscribed_disc(dataset.frame_shape) if rolls else None

    def describe(
        self, views: np.ndarray, threads: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The `spectra`, `anchors` and `hues` of `KeyViews`."""
        runs = np.split(views, np.flatnonzero(np.diff(views // self._dataset.views_per_chunk)) + 1)
        tasks = [
            runs[some] for some in chunk_slices(len(runs), -(-_TASK * len(runs) // len(views)))
        ]
        done = in_parallel(self._task, tasks, "key views") if threads else map(self._task, tasks)
        parts = [part for some in done for part in some]
        found = _Described(*map(np.concatenate, zip(*parts, strict=True)))
        return found.spectra, self._anchors(views, found), found.hues if self._color else None

    def _task(self, runs: list[np.ndarray]) -> list[_Described]:
        """Each run holds views of one chunk, which is read once."""
        described, waiting = [], []
        for run in runs:
            span = slice(int(run[0]), int(run[-1]) + 1)
            kept = slice(None) if span.stop - span.start == len(run) else run - run[0]
            images, masks = (self._dataset.read(name, span)[kept] for name in ("images", "mask"))
            for some in chunk_slices(len(run), _BATCH):
                waiting.append(self._planes(images[some], masks[some]))
                if 2 * sum(len(planes[0]) for planes in waiting) >= _BATCH:
                    described.append(self._batch(waiting))
                    waiting = []
        return [*described, self._batch(waiting)] if waiting else described

    def _planes(self, images: np.ndarray, masks: np.ndarray) -> list[np.ndarray]:
        """Stacks (n, layers, y, x) of masks, pictures and, where hue counts, colours."""
        in_color, images, masks = self._dataset.color, single(images), single(masks)
        if self._disc is not None:
            masks = np.tile(self._disc, (len(masks), 1, 1))
            images = images * (self._disc[..., None] if in_color else self._disc)
        colors = [single(np.moveaxis(images.mean(axis=1), 3, 1))] if self._color else []
        pictures = grey(images) if in_color else images
        if self._dataset.n_lights > 1:
            mixed = self._mixing @ pictures.reshape(*pictures.shape[:2], -1)
            pictures = mixed.reshape(len(mixed), -1, *masks.shape[1:])
        return [masks[:, None], pictures, *colors]

    def _batch(self, parts: list[list[np.ndarray]]) -> _Described:
        stacks = parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts, strict=True))]
        places, lens = placements(stacks[0][:, 0]), self._dataset.lens
        turns, spans, slanted = aims(places, lens)
        framed = [reframe(stack, places * ~slanted[:, None], SIDE) for stack in stacks]
        for i in np.flatnonzero(slanted):
            (mask,), pictures, *colors = (stack[i] for stack in stacks)
            sight = look_at(pictures, mask, lens, *colors)
            for frames, planes in zip(
                framed, (sight.mask[None], sight.images, sight.colors), strict=False
            ):
                frames[i] = reframe(np.asarray(planes)[None], sight.place[None], SIDE)[0]
            turns[i], spans[i] = sight.sight_from_camera, sight.span
        hues = hues_of(framed[0], framed[2]) if self._color else np.zeros(0)
        return _Described(
            to_half(describe_framed(*framed[:2])), to_half(hues), places, turns, spans
        )

    def _anchors(self, views: np.ndarray, found: _Described) -> np.ndarray:
        lens, record = self._dataset.lens, self._dataset.record
        anchors = np.tile(_UNKNOWN_ANCHOR, (len(views), 1))
        if lens and record.radius:
            anchors[:, :3] = np.einsum("nij,nj->ni", found.turns, self._centers[views])
            anchors[:, 3] = found.spans * anchors[:, 2]
            if lens.orthographic:
                poses = Rigid.from_matrix(self._dataset.camera_from_object[views])
                aside = lens.project(poses @ np.array(record.center)) - found.places[:, :2]
                anchors[:, [0, 1, 3]] = np.column_stack([aside, found.places[:, 2]]) / lens.fx
            anchors[~(anchors[:, 3] > 0), 3] = _UNKNOWN_ANCHOR[3] * record.radius  # nothing shows
        return anchors


def object_centers(
    poses: np.ndarray, center: list[float] | None, radius: float | None, lens: Lens | None
) -> np.ndarray:
    """Where the camera of each view sees the object's centre; straight ahead if not known."""
    if center is None or lens is None or lens.orthographic:
        return np.tile([0, 0, _ORTHOGRAPHIC_DISTANCE * (radius or 1)], (len(poses), 1))
    return Rigid.from_matrix(poses) @ np.array(center)


def _light_mixing(dataset: Dataset) -> np.ndarray:
    """Weights (pictures, lights) whose mixtures span a matte view under any light, the mean first.

    They are the polynomials in the light's direction up to degree two: nine harmonics.
    """
    grid, count = dataset.light_grid, dataset.n_lights
    mean = np.full((1, count), count**-0.5)
    if grid is None:
        return mean.astype(np.float32)
    x = grid.directions().T
    terms = np.concatenate([x, (x[:, None] * x).reshape(9, -1)])
    _, strengths, rows = np.linalg.svd(terms - terms.mean(axis=1, keepdims=True), False)
    return np.concatenate([mean, rows[strengths > 1e-6]]).astype(np.float32)
