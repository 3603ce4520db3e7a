"""Depth maps of a stage from each light, drawn once and shared by all its cameras."""

from typing import NamedTuple

import numpy as np

from ....core.compiling import f32, inline
from .. import raster
from ..culling import CLUSTER, by_lane, face_normals, pack_clusters
from ..engine import light_frames
from .stage import PackedStage
from .tuning import TUNING

_BORDER = 2  # empty texels round a map: a point beyond it is looked up there
_DEPTH_BITS = 48  # dropped from a key of `raster.py`, to leave 16
_DEPTH_SCALE = raster.DEPTH_STEPS / 2 ** (_DEPTH_BITS - 32)
_FARTHEST = f32((raster.EMPTY >> _DEPTH_BITS) - 1)


class ShadowMaps(NamedTuple):
    depths: np.ndarray  # int16: every map's texels, row by row
    frames: np.ndarray  # (n_lights, 12) float32: column, row and depth from (x, y, z, 1)
    layouts: np.ndarray  # (n_lights, 3): first texel, width, height
    texel: float  # its side


def _casters(stage: PackedStage, size: float) -> tuple[np.ndarray, ...]:
    """One mesh of all the instances without their detail under `size`, packed for `rasterize`."""
    vertices, faces, closed = [np.zeros((1, 3))], [np.zeros((1, 3), np.uint32)], [np.zeros(1, bool)]
    first = 1
    for model, matrix in zip(stage.models, stage.stage_from_units, strict=True):
        points, corners, sealed = model.coarse(size / float(np.linalg.norm(matrix[0, :3])))
        vertices.append(points @ matrix[:, :3].T + matrix[:, 3])
        faces.append(corners + np.uint32(first))
        closed.append(sealed)
        first += len(points)
    vertices, faces, closed = map(np.concatenate, (vertices, faces, closed))
    whole = np.arange(len(faces) + -len(faces) % CLUSTER).clip(max=len(faces) - 1)
    faces, closed = faces.take(whole, axis=0).astype(np.uint32, copy=False), closed.take(whole)
    corners = vertices.T.take(by_lane(faces), axis=1)
    packed = vertices.T, *pack_clusters(corners, face_normals(corners)[0], by_lane(closed))
    vertices, planes, bounds = (np.ascontiguousarray(each, np.float32) for each in packed)
    return vertices, faces, planes, bounds


def draw_shadow_maps(stage: PackedStage, directions: np.ndarray, texel: float) -> ShadowMaps:
    """For distant lights in `directions`, with texels of side `texel` in the stage's frame."""
    axes = light_frames(-directions).reshape(-1, 3, 3)
    spheres = np.vstack([stage.stage_from_units, np.zeros((1, 3, 4))])
    centers, radii = axes[:, :2] @ spheres[..., 3].T, np.linalg.norm(spheres[:, 0, :3], axis=1)
    low = (centers - radii).min(axis=2) - _BORDER * texel
    sizes = (((centers + radii).max(axis=2) - low) / texel).astype(int) + _BORDER + 2
    views = np.zeros((len(axes), raster.VIEW_SIZE), np.float32)
    views[:, :9], views[:, raster.EYE : raster.EYE + 3] = axes.reshape(-1, 9), directions
    views[:, [raster.SHIFT_X, raster.SHIFT_Y]] = -low
    views[:, [raster.SCALE_X, raster.SCALE_Y]] = 1 / texel
    views[:, raster.DEPTH_SCALE] = raster.DEPTH_STEPS
    frames = np.dstack([axes, np.pad(-low, ((0, 0), (0, 1)))])
    frames *= np.array([1 / texel, 1 / texel, _DEPTH_SCALE])[:, None]

    areas = sizes.prod(axis=1)
    layouts = np.column_stack([areas.cumsum() - areas, sizes])
    depths = np.full(areas.sum(), raster.EMPTY >> _DEPTH_BITS, np.int16)
    if len(views):
        mesh, side = _casters(stage, TUNING.cluster_size * texel), sizes.max() + raster.PADDING
        scratch = np.empty_like(mesh[0]), np.empty(len(mesh[1]), np.uint32)
        offsets, memory = np.zeros(side + raster.LANES, np.float32), np.full(side**2, raster.EMPTY)
        for view, (first, width, height) in zip(views, layouts.tolist(), strict=True):
            keys = memory[: height * (width + raster.PADDING)].reshape(height, -1)
            top, bottom, left, right = raster.rasterize(*mesh, view, 0, offsets, *scratch, keys)
            box, drawn = np.s_[top:bottom, left:right], depths[first : first + width * height]
            drawn.reshape(height, width)[box] = keys[box] >> _DEPTH_BITS
            keys[box] = raster.EMPTY
    return ShadowMaps(depths, frames.reshape(-1, 12).astype(np.float32), layouts, texel)


@inline
def light_frame(frames: np.ndarray, layouts: np.ndarray, light: int) -> tuple:
    """What `map_point` needs, as values that a loop can keep in registers."""
    f = frames[light]
    limits = f32(layouts[light, 1] - 2), f32(layouts[light, 2] - 2)
    return (f[0], f[1], f[2], f[3]), (f[4], f[5], f[6], f[7]), (f[8], f[9], f[10]), limits


@inline
def map_point(frame: tuple, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's column, row and depth in a map. It is lit where the map's depth is greater."""
    a, b, c, (last_column, last_row) = frame
    column = min(max(a[0] * x + a[1] * y + a[2] * z + a[3], f32(0)), last_column)
    row = min(max(b[0] * x + b[1] * y + b[2] * z + b[3], f32(0)), last_row)
    return column, row, min(c[0] * x + c[1] * y + c[2] * z - f32(1), _FARTHEST)
