"""Cutting away what a material's alpha hides, so that images, masks and poses share one shape."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ..model import Channel, Model, Parameter, Texture, wrapped
from .assembly import check_triangles

_MOST_SAMPLES = 4096  # along one face; a map that repeats more often is sampled more thinly
_SHARP_SAMPLES = 512  # the most that the corners of a `nearest` map's texels are traced with
_TOLERANCE = 0.1  # of a cut's outline, in samples
_WHOLE, _NOTHING = np.eye(3)[None], np.empty((0, 3, 3))


def _any_in_boxes(marked: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether each box of texels, from (x, y) `low` to `high`, may hold a marked one."""
    block, size = max(marked.shape) // 1024 + 1, np.array(marked.shape[::-1])
    for axis, length in enumerate(marked.shape):
        marked = np.logical_or.reduceat(marked, np.arange(0, length, block), axis)
    sums = np.pad(marked.cumsum(axis=0).cumsum(axis=1), [(1, 0), (1, 0)])
    wraps = (low < 0) | (high >= size)
    x0, y0 = (np.where(wraps, 0, low) // block).T
    x1, y1 = (np.where(wraps, size - 1, high) // block + 1).T
    return sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] > 0


def _pieces(channel: Channel, level: float, corners: np.ndarray) -> np.ndarray:
    """The triangles of a face where its map reaches `level`, (n, 3 corners, 3 barycentric).

    `corners` (3, 2) are in texels, whose centres are whole numbers.
    """
    from contourpy import contour_generator
    from manifold3d import CrossSection, triangulate

    texture, span = channel.texture, np.ptp(corners, axis=0).max() + 2
    step = np.ceil(span / _MOST_SAMPLES)
    if texture.nearest and span < _SHARP_SAMPLES / 2:
        step = 1 / min(_SHARP_SAMPLES // span, 8)
    first = min(step, 1) / 2 - 0.5  # finer samples lie either side of a texel's edge
    xs, ys = (np.arange(np.floor(c.min()) + first, c.max() + 2 * step, step) for c in corners.T)
    columns, rows = (
        wrapped(np.rint(places).astype(int), size, wrap)
        for places, size, wrap in zip(
            (xs, ys), texture.srgb.shape[1::-1], texture.wrap, strict=True
        )
    )
    values = texture.srgb[rows[:, None], columns, channel.number]
    if values.min() >= level or values.max() < level:
        return _WHOLE if values.min() >= level else _NOTHING
    to_texels = np.c_[corners, np.ones(3)]
    if abs(np.linalg.det(to_texels)) < 1e-6:  # the face samples a point or a line
        middle = (corners.mean(axis=0) + 0.5) / texture.srgb.shape[1::-1] * [1, -1] + [0, 1]
        return _WHOLE if texture.at(middle)[channel.number] >= level else _NOTHING
    # Outlines run anticlockwise and holes clockwise, as a cross-section needs them.
    regions = contour_generator(xs, ys, values, fill_type="OuterOffset").filled(level - 1e-3, 256)
    rings = [r for xy, ends in zip(*regions, strict=True) for r in np.split(xy, ends[1:-1])]
    face = CrossSection([corners if np.linalg.det(to_texels) > 0 else corners[::-1].copy()])
    kept = CrossSection(rings).simplify(_TOLERANCE * step) ^ face
    if kept.is_empty() or kept.area() > (1 - 1e-6) * face.area():
        return _NOTHING if kept.is_empty() else _WHOLE
    outlines = kept.to_polygons()
    points = np.concatenate(outlines)
    pieces = (np.c_[points, np.ones(len(points))] @ np.linalg.inv(to_texels))[triangulate(outlines)]
    return pieces if np.linalg.det(to_texels) > 0 else pieces[:, ::-1]


def _cuts(coverage: Parameter, path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which faces stay whole, and the pieces left of others: their faces, and their corners."""
    whole, sources, pieces, count = ~(coverage.factors < 0.5), [np.empty(0, int)], [_NOTHING], 0
    for number, channel in enumerate(coverage.maps):
        assert coverage.uv is not None
        faces = np.flatnonzero(whole & (coverage.map_ids == number))
        values = channel.texture.srgb[..., channel.number]
        if not len(faces) or values.min() >= (levels := 127.5 / coverage.factors[faces]).max():
            continue
        corners = (coverage.uv[faces] * [1, -1] + [0, 1]) * values.shape[::-1] - 0.5
        box = np.floor(corners.min(axis=1)).astype(int), np.ceil(corners.max(axis=1)).astype(int)
        clear = _any_in_boxes(values < levels.max(), *box)
        whole[faces[clear]] = False
        mixed = clear & _any_in_boxes(values >= levels.min(), *box)
        known: dict[bytes, np.ndarray] = {}  # leaves and links repeat a few mappings many times
        for face, level, own in zip(faces[mixed], levels[mixed], corners[mixed], strict=True):
            if (key := own.tobytes() + level.tobytes()) not in known:
                known[key] = _pieces(channel, float(level), own)
            whole[face] = known[key] is _WHOLE
            if not whole[face]:
                check_triangles(count := count + len(known[key]), path)
                sources.append(np.full(len(known[key]), face))
                pieces.append(known[key])
    return whole, np.concatenate(sources), np.concatenate(pieces)


def _without_fringes(model: Model, coverage: Parameter) -> Model:
    """Give hidden texels the nearest shown colour, or filtering would tint the edges of a cut."""
    if model.uv is None or model.texture_ids is None or coverage.uv is None:
        return model
    from scipy.ndimage import distance_transform_edt

    textures, ids = list(model.textures), model.texture_ids.copy()
    alike = (model.uv == coverage.uv).all(axis=(1, 2)) & (ids >= 0) & (coverage.factors >= 0.5)
    for number, (alpha, channel) in enumerate(coverage.maps):
        mapped = alike & (coverage.map_ids == number)
        for index in np.unique(model.texture_ids[mapped]):
            texture, own = textures[index], mapped & (model.texture_ids == index)
            hidden = alpha.srgb[..., channel] * coverage.factors[own].max() < 127.5
            if texture.srgb.shape == alpha.srgb.shape and hidden.any() and not hidden.all():
                nearest: Any = distance_transform_edt(hidden, None, False, return_indices=True)
                ids[own] = len(textures)
                textures.append(Texture(texture.srgb[*nearest], texture.wrap, texture.nearest))
    kept = np.unique(ids[ids >= 0])
    ids = np.where(ids < 0, -1, np.searchsorted(kept, ids))
    return replace(model, texture_ids=ids, textures=tuple(textures[index] for index in kept))


def cut_out(model: Model, path: Path) -> Model:
    """`model` without the parts where its coverage is under a half."""
    if model.coverage is None:
        return model
    whole, cut, weights = _cuts(model.coverage, path)
    if whole.all():
        return replace(model, coverage=None)
    if not whole.any() and not len(cut):
        raise EigenposeError(f"{path} is fully transparent; give its materials some opacity.")
    model = _without_fringes(model, model.coverage)

    def at_corners(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values[whole], (weights @ values[cut]).astype(values.dtype)])

    old, sources = model.vertices[model.used], np.r_[np.flatnonzero(whole), cut]
    new = (weights @ model.vertices[model.faces[cut]]).reshape(-1, 3)
    kept = (np.cumsum(model.used) - 1)[model.faces[whole]]
    return replace(
        model,
        vertices=np.concatenate([old, new]),
        faces=np.concatenate([kept, len(old) + np.arange(len(new)).reshape(-1, 3)]),
        colors=None if model.colors is None else at_corners(model.colors),
        uv=None if model.uv is None else at_corners(model.uv),
        texture_ids=None if model.texture_ids is None else model.texture_ids[sources],
        roughness=model.roughness and model.roughness.resampled(sources, at_corners),
        metalness=model.metalness and model.metalness.resampled(sources, at_corners),
        coverage=None,
        cut=True,
    )
