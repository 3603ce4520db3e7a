"""From a photograph's windows to thousands of rough poses of one model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..alignment import aspects as rows
from ..core import Rigid
from ..core.workers import even_batches, run_tasks
from ..scenes.rotations import facing
from .matching import ROLLS, match_windows
from .photo import Photo
from .preparation import Prepared
from .templates import Clutter, EigenTemplates
from .windows import Windows


class _Search(NamedTuple):
    """The powers and weights rank poses by whether they refine to a right one. They were fitted on
    the first 20 LM-O frames and on ten generated scenes."""

    each_window: int = 4  # poses
    apart_rad: float = 0.33  # their directions
    size_power: float = 0.31  # a larger window's match is less likely to be chance
    telling_span: float = 90.0  # pixels, past which size adds nothing
    norm_power: float = 0.16  # a busier window's is more likely to be
    rank_power: float = 0.4  # as is each further pose of one window
    paint_weight: float = 0.7  # of the share of a seed's colours that are the model's
    matched: int = 7000  # windows: the most promising hold 9 in 10 of the best poses
    size_ratio: float = 1.22  # by which depth and a window's size may disagree


_SEARCH = _Search()
_WINDOWS_AT_ONCE = 1000
_CLUTTER_WINDOWS = 3000


class Whitened(NamedTuple):
    windows: Windows  # with whitened coefficients for harmonics
    clutter: Clutter
    weight: np.ndarray  # (n,) a factor on each window's matches
    depth: np.ndarray | None  # (n,) of what has the colours looked for; NaN if unknown

    @classmethod
    def of(cls, batches: Sequence[Windows], photo: Photo, tables: np.ndarray) -> "Whitened":
        ends = np.cumsum([0, *(len(each.span) for each in batches)])
        step = 1 + ends[-1] // _CLUTTER_WINDOWS
        clutter = Clutter.of(np.concatenate([each.harmonics[::step] for each in batches]))
        whitened = np.empty((ends[-1], np.prod(batches[0].harmonics.shape[1:])), np.complex64)

        def whiten(number: int) -> np.ndarray:
            out = whitened[ends[number] : ends[number + 1]]
            parts = clutter.whiten(batches[number].harmonics, out).view(np.float32)
            return np.einsum("ij,ij->i", parts, parts)

        squares = np.concatenate(list(run_tasks(whiten, range(len(batches)))))
        table, center, span = map(np.concatenate, list(zip(*batches, strict=True))[:3])
        windows = Windows(table, center, span, whitened)
        size = np.minimum(windows.span, _SEARCH.telling_span)
        weight = size**_SEARCH.size_power / (squares + 1) ** (_SEARCH.norm_power / 2)
        depth = None
        if photo.has_depth:
            turns = 2.4 * np.arange(12)  # a sunflower's spiral
            spiral = (
                0.16
                * np.sqrt(np.arange(12))[:, None]
                * np.column_stack([np.cos(turns), np.sin(turns)])
            )
            pixels = windows.center[:, None] + windows.span[:, None, None] * spiral
            depths, marks = (
                photo.at(each, pixels) for each in (photo.evidence.depth, photo.evidence.marks)
            )
            depth = _weighted_median(
                depths, tables[windows.table[:, None], marks & 255] ** 2 * (depths > 0)
            )
        return cls(windows, clutter, weight, depth)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(values, axis=1)
    sums = np.cumsum(np.take_along_axis(weights, order, 1), axis=1)
    every = np.arange(len(values))
    middle = values[every, order[every, (sums < sums[:, -1:] / 2).sum(axis=1)]]
    return np.where(sums[:, -1] > 0, middle, np.nan)


def propose(
    target: Prepared,
    photo: Photo,
    seen: Whitened,
    likeness: np.ndarray,
    count: int,
) -> tuple[Rigid, np.ndarray]:
    """The `count` best camera-from-unit poses, the best first, and their colour tables.

    `likeness` says how far each table's colours are the model's; NaN rules its windows out.
    """
    aspects, (views, _), windows, lens = target.aspects, target.templates, seen.windows, photo.lens
    eigen, spans = (
        EigenTemplates.of(target.templates, seen.clutter),
        aspects.sizes[views, rows.SPAN],
    )
    wanted = np.isfinite(likeness)[windows.table]
    limits = np.tile(np.array([0, np.inf], np.float32), (len(wanted), 1))
    if seen.depth is not None:
        # What is measured is the front, and the middle lies a little behind it.
        size = seen.depth / target.model.radius / (lens.fx / windows.span - 0.35).clip(0.5)
        known = np.isfinite(size)
        limits[known] = size[known, None] * [1 / _SEARCH.size_ratio, _SEARCH.size_ratio]
        wanted = wanted & (limits[:, 0] < spans.max()) & (limits[:, 1] > spans.min())
    directions = aspects.rotations[views, 2]
    similar = (directions @ directions.T > np.cos(_SEARCH.apart_rad)).astype(np.int32)

    def project(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coordinates = eigen.project(windows.harmonics[some])
        return coordinates, eigen.promise(coordinates)

    def match(some: np.ndarray) -> np.ndarray:
        found = np.empty((len(some), _SEARCH.each_window, 3), np.float32)
        templates = eigen.coordinates, eigen.starts, similar, spans
        match_windows(coordinates[some], *templates, limits[numbers[some]], found)
        return found

    numbers = np.flatnonzero(wanted)
    weight = seen.weight * np.exp(_SEARCH.paint_weight * likeness[windows.table])
    coordinates, promise = map(
        np.concatenate,
        zip(*run_tasks(project, even_batches(numbers, _WINDOWS_AT_ONCE)), strict=True),
    )
    tried = np.argsort(-promise * weight[numbers])[: _SEARCH.matched]
    score, direction, roll = (
        np.concatenate(list(run_tasks(match, even_batches(tried, _WINDOWS_AT_ONCE))))
        .reshape(-1, 3)
        .T
    )
    window = numbers[tried].repeat(_SEARCH.each_window)
    merit = score * weight[window]
    merit *= np.tile(np.arange(1, _SEARCH.each_window + 1) ** -_SEARCH.rank_power, len(tried))
    order = np.argsort(-merit)[: min(2 * count, np.count_nonzero(score > 0))]
    # Neighbouring windows find nearly the same pose, and refinement needs only the best of them.
    size = np.rint(np.log(windows.span[window[order]]) / 0.28)
    place = np.floor(windows.center[window[order]] / (0.3 * np.exp(0.28 * size[:, None])))
    cells = np.column_stack([size, place + 1, direction[order], roll[order] // 2]).astype(np.int64)
    best = order[np.sort(np.unique(cells @ 512 ** np.arange(5), return_index=True)[1])[:count]]

    window, view = window[best], views[direction[best].astype(int)]
    rays = lens.rays(windows.center[window])
    rolls = Rigid.from_rotvec_rad(np.outer(np.arange(ROLLS), [0, 0, 2 * np.pi / ROLLS])).rotation
    rotations = (
        facing(rays).swapaxes(1, 2) @ rolls[roll[best].astype(int)] @ aspects.rotations[view]
    )
    # Off the axis a silhouette is stretched one way only.
    z = (
        lens.fx
        * aspects.sizes[view, rows.SPAN]
        / windows.span[window]
        * np.linalg.norm(rays, axis=1) ** 0.5
    )
    centroids = Rigid.from_translation(-aspects.sizes[view, rows.CENTROID : rows.SPAN])
    poses, tables = (
        Rigid(rotations, rays * np.maximum(z, 1.2)[:, None]) @ centroids,
        windows.table[window],
    )
    return poses, tables


def at_measured_depth(target: Prepared, photo: Photo, poses: Rigid, tables: np.ndarray) -> Rigid:
    """The poses moved along their lines of sight to the depth of what has their colour `tables`."""
    points = (
        poses[:, None] @ target.aspects.surface[rows.aspects_of(target.aspects, poses), :12, :3]
    )
    pixels, evidence = photo.lens.project(points), photo.evidence
    depths = photo.at(evidence.depth, pixels) / target.model.radius
    chances = np.take_along_axis(tables, (photo.at(evidence.marks, pixels) & 255).astype(int), 1)
    gaps = _weighted_median(depths - points[..., 2], chances**2 * (depths > 0))
    ratio = np.nan_to_num(1 + gaps / poses.translation[:, 2], nan=1)
    return Rigid(
        poses.rotation, poses.translation * np.where(abs(ratio - 1) < 0.3, ratio, 1)[:, None]
    )
