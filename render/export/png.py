"""Plain pictures and a table of poses. `import` reads back those of one object."""

import csv
import io
from itertools import chain
from typing import Any

import numpy as np

from ...core import Lens
from ...core.png import encode_png
from ...scenes.pose_table import PoseTable, write_pose_table
from .folder import Draft, Files
from .mesh import as_ply
from .scenes import Scenes
from .views import Views

_INSTANCE_COLUMNS = (
    *("file", "instance", "object_id", "arrangement"),
    *(f"r{row}{column}" for row in "123" for column in "123"),
    *("tx", "ty", "tz", "box_x", "box_y", "box_width", "box_height", "visible_fraction"),
)


def write(source: Views | Scenes, draft: Draft) -> None:
    if isinstance(source, Views):
        _write_views(source, draft)
    else:
        _write_scenes(source, draft)
    if (lens := source.dataset.lens) and (lens.distortion or isinstance(source, Scenes)):
        draft.write_json("camera.json", _opencv_camera(lens))


def _write_views(source: Views, draft: Draft) -> None:
    dataset, lens = source.dataset, source.dataset.lens
    endings = [f"_{light:06}" for light in range(dataset.n_lights)]
    endings = endings if len(endings) > 1 else [""]
    images = [f"images/{view:06}{end}.png" for view in range(dataset.n_views) for end in endings]
    masks = [f"masks/{view:06}.png" for view in range(dataset.n_views)]

    def write_task(task: slice, files: Files) -> None:
        for view in source.views(task):
            files.write(masks[view.number], encode_png(view.mask))
            for index, image in enumerate(view.images, view.number * dataset.n_lights):
                files.write(images[index], encode_png(image))

    list(draft.each(source.tasks, write_task))
    if model := dataset.model():
        draft.write("model.ply", as_ply(model))
    intrinsics = lens and (lens.fx, lens.fy, lens.cx, lens.cy)
    table = PoseTable(images, masks, dataset.camera_from_object, intrinsics)
    draft.write_with("poses.csv", lambda path: write_pose_table(path, table))


def _write_scenes(source: Scenes, draft: Draft) -> None:
    def write_task(task: slice, files: Files) -> list[list[Any]]:
        rows = []
        for frame in source.frames(task):
            name, labels = f"images/{frame.number:06}.png", source.dataset.labels(frame.number)
            files.write(name, encode_png(frame.image))
            files.write(f"instances/{frame.number:06}.png", encode_png(frame.instances))
            for i, pose in enumerate(labels.camera_from_object):
                row = [name, i + 1, int(labels.object_id[i]), int(labels.arrangement)]
                row += [*pose.rotation.ravel().tolist(), *pose.translation.tolist()]
                rows.append([*row, *frame.boxes[i].tolist(), float(labels.visible_fraction[i])])
        return rows

    text, rows = io.StringIO(), chain.from_iterable(draft.each(source.tasks, write_task))
    csv.writer(text, lineterminator="\n").writerows(chain([_INSTANCE_COLUMNS], rows))
    draft.write("instances.csv", text.getvalue().encode())
    draft.write_json("classes.json", source.classes)
    for object_id in source.classes:
        draft.write(f"models/obj_{object_id:06}.ply", as_ply(source.model(object_id)))


def _opencv_camera(lens: Lens) -> dict[str, Any]:
    """As OpenCV's FileStorage writes a calibration, which `--camera` reads."""

    def matrix(values: np.ndarray) -> dict[str, Any]:
        (rows, cols), data = values.shape, values.ravel().tolist()
        return {"type_id": "opencv-matrix", "rows": rows, "cols": cols, "dt": "d", "data": data}

    terms = np.zeros((1, next(n for n in (5, 8, 12) if n >= len(lens.distortion))))
    terms[0, : len(lens.distortion)] = lens.distortion
    size = {"image_width": lens.width, "image_height": lens.height}
    return size | {"camera_matrix": matrix(lens.K), "distortion_coefficients": matrix(terms)}
