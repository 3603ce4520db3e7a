"""The BOP benchmark's layout, in millimetres."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens
from ...core.image_files import encode_png
from ...scenes import Model, Scene, diameter
from .folder import write_json
from .mesh import write_ply
from .pixels import Source

_IMAGES_PER_SCENE = 1000
_OBJECT_ID = 1
_PIXELS_AT_ONCE = 2**17


def write(source: Source, folder: Path) -> None:
    dataset, model = source.dataset, source.dataset.model()
    if model is None:
        raise EigenposeError(
            f"{dataset.name} was imported and has no model, which BOP needs; export it as png."
        )
    if source.metres_per_unit is None:
        raise EigenposeError(
            f"{dataset.name} has no known unit, and BOP is in millimetres; say what the model "
            "file's numbers are with --unit m, cm, mm, in or ft."
        )
    writer = _Writer(source, model, 1000 * source.metres_per_unit, folder / "train")
    lens, scenes = writer.lens, range(-(-len(dataset) // _IMAGES_PER_SCENE))
    (folder / "train").mkdir()
    for scene, name in product(scenes, ("", writer.images, "depth", "mask", "mask_visib")):
        (writer.scene_folder(scene) / name).mkdir()
    records = chain.from_iterable(source.each_chunk(writer.write_chunk))
    for scene in scenes:
        columns = zip(*islice(records, _IMAGES_PER_SCENE), strict=True)
        for name, column in zip(("camera", "gt", "gt_info"), columns, strict=True):
            write_json(writer.scene_folder(scene) / f"scene_{name}.json", dict(enumerate(column)))
    (folder / "models").mkdir()
    write_ply(folder / f"models/obj_{_OBJECT_ID:06}.ply", dataset, writer.mm)
    write_json(folder / "models/models_info.json", {_OBJECT_ID: _model_info(model, writer.mm)})
    camera = {name: getattr(lens, name) for name in ("cx", "cy", "fx", "fy", "height", "width")}
    write_json(folder / "camera.json", camera | {"depth_scale": writer.depth_scale})


def _model_info(model: Model, mm: float) -> dict[str, float]:
    info = {"diameter": mm * diameter(model.vertices[np.unique(model.faces)])}
    for name, values in (("min", model.bounds[0]), ("size", model.extents)):
        info |= {f"{name}_{axis}": mm * value for axis, value in zip("xyz", values, strict=True)}
    return info


def _depth_scale(farthest_mm: float) -> float:
    """The finest round step, in millimetres, at which `farthest_mm` fits in 16 bits."""
    least = farthest_mm / 65_000
    exponent = int(np.floor(np.log10(least)))
    return min(step for n in (1, 2, 5, 10, 20) if (step := float(f"{n}e{exponent}")) >= least)


def _box(mask: np.ndarray, left: int = 0, top: int = 0) -> list[int]:
    """x, y, width and height of a mask whose first pixel is at (left, top)."""
    x, y = np.flatnonzero(mask.any(axis=0)).tolist(), np.flatnonzero(mask.any(axis=1)).tolist()
    return [x[0] + left, y[0] + top, x[-1] - x[0] + 1, y[-1] - y[0] + 1] if x else [-1] * 4


class _Writer:
    """Writes a run of views' pictures, and returns their rows of the three scene files."""

    def __init__(self, source: Source, model: Model, mm: float, folder: Path) -> None:
        from ..direct import DirectEngine

        self.source, self.mm, self.folder = source, mm, folder
        self.lens, self.poses = source.pinhole("BOP"), source.dataset.camera_from_object
        self.images = "rgb" if source.dataset.color else "gray"
        self.engine = DirectEngine(Scene(model, views="ring:1"))
        self.corners = np.array(list(product(*model.bounds.T)))
        center_depths = self.poses[:, 2, :3] @ model.center + self.poses[:, 2, 3]
        self.depth_scale = _depth_scale(mm * (center_depths.max() + model.radius))

    def scene_folder(self, scene: int) -> Path:
        return self.folder / f"{scene:06}"

    def _traced(self, lens: Lens, poses: np.ndarray) -> Iterator[np.ndarray]:
        """Depth images, a few at a time: the engine's other outputs are large."""
        step = max(1, _PIXELS_AT_ONCE // (lens.width * lens.height))
        for start in range(0, len(poses), step):
            yield from self.engine.geometry(lens, poses[start : start + step]).depth

    def write_chunk(self, views: slice) -> list[tuple[Any, ...]]:
        dataset, records = self.source.dataset, []
        if "depth" in dataset.arrays:
            depths = dataset.read("depth", views)
        else:
            depths = self._traced(self.lens, self.poses[views])
        camera = {"cam_K": self.lens.K.ravel().tolist(), "depth_scale": self.depth_scale}
        for view, depth in zip(self.source.views(views), depths, strict=True):
            # BOP's masks are where the model has depth, so they too are taken at pixel centres.
            mask, pose = depth > 0, self.poses[view.number]
            steps = (depth * np.float32(self.mm / self.depth_scale) + 0.5).astype(np.uint16)
            depth_png, mask_png = encode_png(steps), encode_png(mask.view(np.uint8) * np.uint8(255))
            truth = {
                "cam_R_m2c": pose[:3, :3].ravel().tolist(),
                "cam_t_m2c": (self.mm * pose[:3, 3]).tolist(),
                "obj_id": _OBJECT_ID,
            }
            records += [(camera, [truth], [self._info(mask, pose)])] * len(view.images)
            for index, image in enumerate(view.images, view.number * len(view.images)):
                scene, number = divmod(index, _IMAGES_PER_SCENE)
                folder = self.scene_folder(scene)
                (folder / f"{self.images}/{number:06}.png").write_bytes(encode_png(image))
                (folder / f"depth/{number:06}.png").write_bytes(depth_png)
                for name in ("mask", "mask_visib"):
                    (folder / f"{name}/{number:06}_000000.png").write_bytes(mask_png)
        return records

    def _info(self, mask: np.ndarray, pose: np.ndarray) -> dict[str, Any]:
        """The silhouette's box and size, which in BOP include any part outside the frame."""
        visible, box = int(np.count_nonzero(mask)), _box(mask)
        whole, whole_box = visible, box
        frame = np.array([self.lens.width, self.lens.height])
        if min(box[:2]) <= 0 or (np.add(box[:2], box[2:]) >= frame).any():
            corners = self.corners @ pose[:3, :3].T + pose[:3, 3]
            low, high = -frame, 2 * frame  # as far as BOP's own tools look
            if corners[:, 2].min() > 0:
                seen = np.clip(self.lens.project(corners), low, high).astype(int)
                low, high = seen.min(axis=0) - 1, seen.max(axis=0) + 2
            (left, top), (width, height) = low.tolist(), (high - low).tolist()
            lens = replace(
                self.lens, width=width, height=height, cx=self.lens.cx - left, cy=self.lens.cy - top
            )
            wide = next(self._traced(lens, pose[None])) > 0
            whole = max(visible, int(np.count_nonzero(wide)))
            whole_box = _box(wide, left, top) if visible else box
        return {
            "bbox_obj": whole_box,
            "bbox_visib": box,
            "px_count_all": whole,
            "px_count_valid": visible,
            "px_count_visib": visible,
            "visib_fract": visible / max(whole, 1),
        }
