"""Key views: one training view for each direction, kept in the form that refinement blends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import Lens, Rigid
from ...core.half import to_half, to_single
from ...render import Dataset
from ...render.importing.facts import ImportFacts
from ...scenes import Camera
from ...scenes.rotations import OPTICAL_AXIS, angle_about_rad, facing
from ..matrix import in_parallel
from ..normalize import grey, single
from .appearance import FREQUENCIES, OUTLINE, SHADING, describe, describe_hues, with_hues
from .charts import Chart, Manifold
from .sight import inscribed_disc, look_at

_ORTHOGRAPHIC_DISTANCE = (
    1000.0  # in radii: the distance at which an orthographic camera is taken to stand
)
_ALIGNED = 24  # keys round each one: all that can share a chart with it
_MOST_SWING_RAD = 1.1
_SWING_COST = 1.5  # per square radian, against the logarithm of the misfit
_BATCH = 24  # views described at once
_UNKNOWN_ANCHOR = (0.0, 0.0, Camera.distance, 0.5)  # for photographs: an object of radius 1


@dataclass(frozen=True, eq=False)
class KeyViews:
    rotations: np.ndarray  # (n, 3, 3) for a camera that looks at the object's centre
    spectra: np.ndarray  # (n, layers, 2, rings, frequencies) float16: see `describe`
    # (n, 4): the object's centre x, y, z for a camera that looks at the silhouette's centroid,
    # and the silhouette's RMS radius at that depth, all in the model's unit
    anchors: np.ndarray
    hues: np.ndarray | None = None  # (n, 2, rings, frequencies) float16: see `describe_hues`

    @classmethod
    def from_dataset(cls, dataset: Dataset, color: bool = False) -> "KeyViews":
        reader = _Reader(dataset, color)
        views = Manifold(reader.rotations).spread_out()
        chunk = views // dataset.views_per_chunk
        runs = np.split(views, np.flatnonzero(np.diff(chunk)) + 1)
        step = max(1, _BATCH * len(runs) // len(views))
        batches = [runs[start : start + step] for start in range(0, len(runs), step)]
        spectra, anchors, hues = zip(
            *in_parallel(reader.describe, batches, "key views"), strict=True
        )
        hues = to_half(np.concatenate(hues)) if color else None
        return cls(reader.rotations[views], np.concatenate(spectra), np.concatenate(anchors), hues)

    @property
    def n_plain(self) -> int:
        """The number of `layers` before those of shading."""
        return SHADING + (self.hues is not None)

    @cached_property
    def manifold(self) -> Manifold:
        return Manifold(self.rotations)

    @cached_property
    def layers(self) -> np.ndarray:
        """`spectra` and any `hues`, in single precision."""
        return to_single(self.spectra if self.hues is None else with_hues(self.spectra, self.hues))

    @cached_property
    def alignments(self) -> np.ndarray:
        """(n, n): the further roll that best lays key j's outline on key i's, for keys near i.

        Seen nearly end on, a long object swings round in the image as the view shifts a little.
        Blending views that are first lined up takes that swing out.
        """
        n, rotations = len(self.rotations), self.rotations
        table = np.zeros((n, n), np.float32)
        if self.manifold.axis is not None:
            return table
        outlines = self.layers[:, OUTLINE, 0] + 1j * self.layers[:, OUTLINE, 1]
        m, rolls = np.arange(FREQUENCIES), np.linspace(-_MOST_SWING_RAD, _MOST_SWING_RAD, 101)
        waves = np.exp(-1j * np.outer(m, rolls)).astype(np.complex64)
        for others in np.argsort(-self.manifold.nearness(rotations), axis=1).T[1:_ALIGNED]:
            twist = angle_about_rad(rotations[others] @ rotations.swapaxes(1, 2), OPTICAL_AXIS)
            products = (outlines.conj() * outlines[others]).sum(axis=1)
            matches = (products * np.exp(1j * np.outer(twist, m))).astype(np.complex64) @ waves
            # The second term keeps round outlines, which match at any roll, where they are.
            costs = np.log(np.maximum(1 - matches.real, 0) + 1e-3) + _SWING_COST * rolls**2
            table[np.arange(n), others] = rolls[costs.argmin(axis=1)]
        return table

    def chart(self, rotations: np.ndarray, without_nearest: bool = False) -> Chart:
        """The manifold's chart, through the rolls of `alignments`."""
        keys, turns, weights, _ = self.manifold.chart(rotations, without_nearest)
        swings = self.alignments[keys[:, :1], keys]
        here = np.einsum("ndk,nk->nd", weights, swings)
        return Chart(keys, turns + swings - here[:, :1], weights, here[:, 1:])

    def anchors_at(self, rotations: np.ndarray) -> np.ndarray:
        """`anchors` for any poses on the manifold."""
        keys, turns, weights, _ = self.chart(rotations)
        x, y, depth, size = np.moveaxis(self.anchors[keys], -1, 0)
        aside = (weights[:, 0] * (x + 1j * y) * np.exp(1j * turns)).sum(axis=1)
        lengths = [np.exp((weights[:, 0] * np.log(each)).sum(axis=1)) for each in (depth, size)]
        return np.stack([aside.real, aside.imag, *lengths], axis=1)


class _Reader:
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

    def describe(self, runs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Each run holds views of one chunk, which is read once."""
        dataset, record, sights = self._dataset, self._dataset.record, []
        for run in runs:
            span = slice(int(run[0]), int(run[-1]) + 1)
            images, masks = (dataset.read(name, span)[run - run[0]] for name in ("images", "mask"))
            for pictures, mask in zip(images, single(masks), strict=True):
                if self._disc is not None:
                    mask = self._disc
                    pictures = single(pictures) * (mask[..., None] if dataset.color else mask)
                colors = np.moveaxis(single(pictures).mean(axis=0), 2, 0) if self._color else None
                pictures = grey(pictures) if dataset.color else single(pictures)
                if dataset.n_lights > 1:
                    pictures = np.tensordot(self._mixing, pictures, 1)
                sights.append(look_at(pictures, mask, dataset.lens, colors))
        anchors = np.tile(_UNKNOWN_ANCHOR, (len(sights), 1))
        if dataset.lens and record.radius:
            for anchor, sight, view in zip(anchors, sights, np.concatenate(runs), strict=True):
                anchor[:3] = sight.sight_from_camera @ self._centers[view]
                anchor[3] = sight.span * anchor[2]
                if dataset.lens.orthographic:
                    center = Rigid.from_matrix(dataset.camera_from_object[view]) @ np.array(
                        record.center
                    )
                    aside = dataset.lens.project(center) - sight.place[:2]
                    anchor[[0, 1, 3]] = np.append(aside, sight.place[2]) / dataset.lens.fx
                if not anchor[3] > 0:  # nothing shows from here
                    anchor[3] = _UNKNOWN_ANCHOR[3] * record.radius
        return to_half(describe(sights)), anchors, describe_hues(sights)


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
