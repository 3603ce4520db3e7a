"""A Lens and a pose as Blender's camera, which looks down its -z axis with y up."""

from typing import Any

import numpy as np

from ...core import Lens, Rigid
from ...scenes.rotations import OPENCV_FROM_OPENGL

Window = tuple[slice, slice]  # rows, columns

_LEAST_SIDE = 4  # Blender's; a smaller image is the top left corner of a frame this large


def _frame_size(lens: Lens) -> np.ndarray:
    return np.maximum((lens.width, lens.height), _LEAST_SIDE)


def whole_frame(lens: Lens) -> Window:
    width, height = _frame_size(lens).tolist()
    return slice(0, height), slice(0, width)


def corners(window: Window) -> np.ndarray:
    """The places (2, 4) of its outer corners."""
    rows, columns = window
    return np.array([[columns.start, columns.stop] * 2, [rows.start] * 2 + [rows.stop] * 2]) - 0.5


def outline(lens: Lens, camera_from_unit: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """Places (2, n) in the image, whose hull holds all that can be seen of the hull of `points`."""
    if points is None or camera_from_unit[2, 3] <= 1:  # it may reach behind the camera
        return corners(whole_frame(lens))
    return np.ascontiguousarray(lens.project(Rigid.from_matrix(camera_from_unit) @ points).T)


def window_round(places: np.ndarray, lens: Lens) -> Window:
    """The pixels that the hull of `places` (2, n) can touch. The rest would be black."""
    size = _frame_size(lens)
    first, last = np.floor([places.min(axis=1) + 0.49, places.max(axis=1) + 0.51])
    start = np.clip(first, 0, size - _LEAST_SIDE)
    stop = np.clip(last + 1, start + _LEAST_SIDE, size)
    return slice(int(start[1]), int(stop[1])), slice(int(start[0]), int(stop[0]))


def aim(
    scene: Any,
    lens: Lens,
    window: Window,
    camera_from_unit: np.ndarray,
    world_from_unit: np.ndarray,
) -> None:
    """Set the scene's camera and frame. `world_from_unit` is a rotation, a scale and a shift.

    The camera's x and y axes may be slanted. It must have a parent.
    """
    render, camera = scene.render, scene.camera.data
    radius = float(np.linalg.norm(world_from_unit[:3, 0]))
    world_from_camera = world_from_unit @ np.linalg.inv(camera_from_unit)
    world_from_camera[:3, :3] = world_from_camera[:3, :3] @ OPENCV_FROM_OPENGL / radius
    scene.camera.matrix_parent_inverse = world_from_camera.T.tolist()  # which keeps the slant
    # Cycles clips along a ray as if the axes were square, which can be out by this much.
    most, _, least = np.linalg.svd(world_from_camera[:3, :3], compute_uv=False)
    depth = camera_from_unit[2, 3]
    camera.clip_start = radius * max(least * (depth - 2), 1e-3)
    camera.clip_end = radius * max(most * (depth + 2), 1)

    width, height = _frame_size(lens).tolist()
    stretch = lens.fx / lens.fy
    camera.type = "ORTHO" if lens.orthographic else "PERSP"
    camera.sensor_fit = "HORIZONTAL"
    camera.ortho_scale = radius * width / lens.fx
    camera.lens = camera.sensor_width * lens.fx / width
    camera.shift_x = ((width - 1) / 2 - lens.cx) / width
    camera.shift_y = (lens.cy - (height - 1) / 2) * stretch / width
    render.resolution_x, render.resolution_y = width, height
    render.pixel_aspect_x, render.pixel_aspect_y = max(1 / stretch, 1), max(stretch, 1)
    # A quarter of a pixel over, so that Blender's rounding lands on the intended one.
    rows, columns = window
    render.border_min_x = (columns.start + 0.25) / width
    render.border_max_x = (columns.stop + 0.25) / width
    render.border_min_y = (height - rows.stop + 0.25) / height
    render.border_max_y = (height - rows.start + 0.25) / height
