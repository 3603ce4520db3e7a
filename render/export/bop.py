"""The BOP benchmark's layout, in millimetres, with each model centred on its bounding box."""

from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens, Rigid
from ...core.png import encode_png
from ...scenes import diameter, find_symmetries
from .folder import Draft, Files
from .mesh import as_ply
from .scenes import Scenes
from .source import PosedFrame, Source, as_rgb

_IMAGES_PER_SCENE = 1000
_TABLES = ("camera", "gt", "gt_info")
_MOST_STEPS = 2**16 - 1
_FLOOR_REACH = 3  # the floor keeps its depth to this many times the farthest object's


def write(source: Source, draft: Draft) -> None:
    lens = source.perspective_lens("BOP")
    centers = {object_id: source.model(object_id).center for object_id in source.classes}
    if lens.distortion:
        raise EigenposeError(
            f"{source.name} has lens distortion, which BOP's cameras cannot express; make it with "
            "--intrinsics in place of --camera, or export it as png, coco or yolo."
        )
    if source.metres_per_unit is None:
        raise EigenposeError(
            f"{source.name} has no known unit, and BOP is in millimetres; say what the model "
            "file's numbers are with --unit m, cm, mm, in or ft."
        )
    mm = 1000 * source.metres_per_unit
    writer = _Writer(source, lens, mm, _depth_scale(source, mm), centers)
    rows = chain.from_iterable(draft.each(source.tasks, writer.write_task))
    for scene, its_rows in groupby(enumerate(rows), lambda row: row[0] // _IMAGES_PER_SCENE):
        columns = zip(*(row for _, row in its_rows), strict=True)
        for name, column in zip(_TABLES, columns, strict=True):
            draft.write_json(f"train/{scene:06}/scene_{name}.json", dict(enumerate(column)))
    infos = {each: _write_model(source, each, mm, draft) for each in source.classes}
    draft.write_json("models/models_info.json", infos)
    camera = {name: getattr(lens, name) for name in ("cx", "cy", "fx", "fy", "height", "width")}
    draft.write_json("camera.json", camera | {"depth_scale": writer.depth_scale})


def _write_model(source: Source, object_id: int, mm: float, files: Files) -> dict[str, Any]:
    """Returns its entry in models_info.json."""
    model = source.model(object_id)
    files.write(f"models/obj_{object_id:06}.ply", as_ply(model, model.center, mm))
    info: dict[str, Any] = {"diameter": mm * diameter(model.vertices[model.used])}
    for name, values in (("min", -model.extents / 2), ("size", model.extents)):
        info |= {f"{name}_{axis}": mm * value for axis, value in zip("xyz", values, strict=True)}
    symmetries = find_symmetries(source.textured_model(object_id))
    info |= symmetries.moved(Rigid.from_translation(-model.center), mm).as_bop()
    return info | {"name": source.classes[object_id], "offset": (mm * model.center).tolist()}


def _depth_scale(source: Source, mm: float) -> float:
    """The finest round step, in millimetres, at which the objects' depths fit in 16 bits."""
    farthest = mm * source.farthest()
    least = max(farthest / 65_000, 1e-12)
    if isinstance(source, Scenes):
        if least > 1:
            raise EigenposeError(
                f"{source.name} has objects {farthest / 1000:,.0f} m away, and BOP's depth ends at "
                "65 m in steps of 1 mm; check --unit, or export it as coco or yolo."
            )
        least = min(_FLOOR_REACH * least, 1)
    exponent = int(np.floor(np.log10(least)))
    return min(step for n in (1, 2, 5, 10, 20) if (step := float(f"{n}e{exponent}")) >= least)


def _toolkit_box(box: np.ndarray) -> list[int]:
    """bop_toolkit's width is the last column minus the first, and its height likewise."""
    x, y, width, height = box.tolist()
    return [x, y, width - 1, height - 1]


def _mask_png(mask: np.ndarray) -> bytes:
    return encode_png(mask.view(np.uint8) * np.uint8(255))


@dataclass(frozen=True)
class _Writer:
    source: Source
    lens: Lens
    mm: float  # per unit of the dataset
    depth_scale: float
    centers: dict[int, np.ndarray]

    def write_task(self, task: slice, files: Files) -> list[tuple[Any, ...]]:
        """Write the images' pictures, and return their rows of `_TABLES`."""
        rows, labels, shared, row = [], None, {}, ()
        for frame in self.source.posed_frames(task):
            if frame.labels is not labels:  # the lights of one view share all but the image
                labels, (shared, row) = frame.labels, self._annotate(frame)
            scene, number = divmod(frame.number, _IMAGES_PER_SCENE)
            for name, data in {"rgb/{}": encode_png(as_rgb(frame.image)), **shared}.items():
                files.write(f"train/{scene:06}/{name.format(f'{number:06}')}.png", data)
            rows.append(row)
        return rows

    def _annotate(self, frame: PosedFrame) -> tuple[dict[str, bytes], tuple[Any, ...]]:
        """Files by their names, with {} for the image's number, and the rows of `_TABLES`."""
        labels = frame.labels
        steps = np.rint(frame.depth * np.float32(self.mm / self.depth_scale))
        steps = np.where(steps <= _MOST_STEPS, steps, 0).astype(np.uint16)
        pictures, truths, infos, has_depth = {"depth/{}": encode_png(steps)}, [], [], steps > 0
        centers = np.reshape([self.centers[i] for i in labels.object_id.tolist()], (-1, 3))
        poses = labels.camera_from_object
        middles = self.mm * (poses @ centers)  # where the models in the export have their origins
        for i, full in enumerate(frame.full_masks):
            n_visible, n_full = int(labels.pixels_visible[i]), int(labels.pixels_full[i])
            pictures[f"mask/{{}}_{i:06}"] = png = _mask_png(full)
            unhidden = n_visible == labels.pixels_in_frame[i]
            pictures[f"mask_visib/{{}}_{i:06}"] = (
                png if unhidden else _mask_png(frame.visible_masks[i])
            )
            pose = _pose(poses.rotation[i], middles[i], "m2c")
            truths.append(pose | {"obj_id": int(labels.object_id[i])})
            infos.append(
                {
                    "bbox_obj": _toolkit_box(labels.box_full[i]) if n_visible else [-1] * 4,
                    "bbox_visib": _toolkit_box(labels.box_visible[i]) if n_visible else [-1] * 4,
                    "px_count_all": n_full,
                    "px_count_valid": int(np.count_nonzero(full & has_depth)),
                    "px_count_visib": n_visible,
                    "visib_fract": n_visible / max(n_full, 1),
                }
            )
        camera = {"cam_K": self.lens.K.ravel().tolist(), "depth_scale": self.depth_scale}
        if isinstance(self.source, Scenes):
            world = labels.camera_from_world
            camera |= _pose(world.rotation, self.mm * world.translation, "w2c")
        return pictures, (camera, truths, infos)


def _pose(rotation: np.ndarray, translation: np.ndarray, frames: str) -> dict[str, Any]:
    return {
        f"cam_R_{frames}": rotation.ravel().tolist(),
        f"cam_t_{frames}": translation.tolist(),
    }
