"""A folder of photographs with known poses, made into a dataset."""

import hashlib
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError, Lens
from ...core.color import LUMINANCE
from ...core.image_files import list_images, read_picture
from ...core.photographs import read_photograph
from ...core.workers import run_tasks
from ...scenes import Grid, angles_from_rotation, parse_grid
from ...scenes.grids import grid_size
from ...scenes.pose_table import PoseTable, read_pose_table
from ..dataset import Dataset
from ..dataset.filling import fill_dataset
from ..dataset.layout import Layout, chunk_slices
from ..dataset.store import read_attributes
from ..export.folder import read_manifest

# A camera's full resolution would cost 25 MB a view, and an eigenspace uses none of it.
DEFAULT_LONGEST_SIDE = 1024


def import_images(
    folder: str | Path,
    path: str | Path | None = None,
    *,
    views: str | None = None,
    poses: str | Path | None = None,
    masks: str | Path | None = None,
    color: bool | None = None,
    size: int | None = None,
    up: str | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Make a dataset, at `path` or in memory, of the images in `folder`.

    Their poses are those of the grid `views`, taking the files in natural order, or those that
    the CSV `poses` lists. `masks` is a folder of masks named like the images. Images are shrunk
    by a whole factor until no side is over `size`, and are grey unless `color`. What `export`
    wrote keeps its size, colour, grid, lights, unit and up axis.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise EigenposeError(f"{folder} is not a folder; name the folder that holds the images.")
    if (views is None) == (poses is None):
        raise EigenposeError(
            f"Give the poses of the images in {folder} by either --views GRID, such as ring:72, "
            "or --poses CSV."
        )
    if size is not None and size < 1:
        raise EigenposeError(f"The size must be at least 1, not {size}.")
    exported = (read_manifest(Path(poses).parent if poses else folder) or {}).get("dataset", {})
    up = up or str(exported.get("up", "z"))
    seed = exported.get("seed", 0)
    table = _listed(folder, Path(poses), up) if poses else _on_grid(folder, str(views), seed, up)
    if masks is None and not any(table.masks) and (folder / "masks").is_dir():
        masks = folder / "masks"
    if masks is not None:
        table = table._replace(masks=_masks_named_alike(Path(masks), table))
    if views is None:
        table, grid = _fit_to_grid(table, up, exported)
    else:
        grid = parse_grid(views, seed)
    shape = read_picture(table.files[0]).pixels.shape[:2]
    longest = size or (max(shape) if exported else DEFAULT_LONGEST_SIDE)
    color = bool(exported.get("color")) if color is None else color
    reader = _Reader(table, shape, min(-(-max(shape) // longest), min(shape)), color)
    layout = _layout(folder.resolve().name, reader, grid, up, exported)
    return _fill(layout, reader, None if path is None else Path(path), overwrite)


def _on_grid(folder: Path, views: str, seed: int, up: str) -> PoseTable:
    files = list_images(folder / "images" if (folder / "images").is_dir() else folder)
    if len(files) != grid_size(views):
        raise EigenposeError(
            f"{folder} holds {len(files):,} images, and {views} has {grid_size(views):,} views; "
            "choose the grid that matches, or list the images with --poses CSV."
        )
    poses = np.tile(np.eye(4), (len(files), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = parse_grid(views, seed).rotations(up), np.nan
    return PoseTable([str(file) for file in files], [""] * len(files), poses, None)


def _listed(folder: Path, csv: Path, up: str) -> PoseTable:
    if not csv.is_file():
        raise EigenposeError(f"{csv} does not exist; check the path of the poses CSV.")
    table = read_pose_table(csv, up)

    def find(name: str) -> str:
        relative = name.replace("\\", "/")
        for file in (folder / relative, csv.parent / relative):
            if file.is_file():
                return str(file)
        raise EigenposeError(f"{csv} lists {name}, which is not in {folder}; mend the name.")

    masks = [name and find(name) for name in table.masks]
    return table._replace(files=[find(name) for name in table.files], masks=masks)


def _masks_named_alike(folder: Path, table: PoseTable) -> list[str]:
    by_stem = {file.stem: str(file) for file in list_images(folder)}
    images = [Path(file) for file in table.files[:: len(table.files) // len(table.masks)]]
    if lacking := [image for image in images if image.stem not in by_stem]:
        raise EigenposeError(f"{folder} has no mask for {lacking[0].name}; name it like the image.")
    return [by_stem[image.stem] for image in images]


def _fit_to_grid(
    table: PoseTable, up: str, exported: dict[str, Any]
) -> tuple[PoseTable, Grid | None]:
    """Recognise an export's grid, or an evenly spaced turntable, whatever the rows' order."""
    rotations = table.camera_from_object[:, :3, :3]
    azimuth, colatitude, _ = angles_from_rotation(rotations, up)
    n = len(rotations)
    tried = [
        (exported.get("views"), np.argsort(table.masks, kind="stable")),
        (
            f"ring:{n}@{np.degrees(colatitude[0]):.3f}",
            np.argsort(np.rint(azimuth * n / (2 * np.pi)) % n, kind="stable"),
        ),
    ]
    for spec, order in tried:
        if spec and grid_size(spec) == n:
            grid = parse_grid(spec, exported.get("seed", 0))
            if np.allclose(grid.rotations(up), rotations[order], atol=2e-4):
                files = np.reshape(table.files, (n, -1))[order].ravel().tolist()
                masks = [table.masks[view] for view in order]
                poses = table.camera_from_object[order]
                return PoseTable(files, masks, poses, table.intrinsics), grid
    return table, None


@dataclass(frozen=True, eq=False)
class _Reader:
    """Makes a run of views' arrays from their files."""

    table: PoseTable
    shape: tuple[int, ...]  # of the files
    shrink: int
    color: bool

    @property
    def image_shape(self) -> tuple[int, ...]:
        n_lights = len(self.table.files) // len(self.table.masks)
        frame = [side // self.shrink for side in self.shape]
        return (n_lights, *frame, 3) if self.color else (n_lights, *frame)

    def __call__(self, views: slice) -> dict[str, np.ndarray]:
        n_lights, height, width = self.image_shape[:3]
        images = np.empty((views.stop - views.start, *self.image_shape), np.float32)
        masks = np.zeros((len(images), height, width), np.float32)
        for row, light in np.ndindex(images.shape[:2]):
            view = views.start + row
            file = self.table.files[view * n_lights + light]
            image, mask = read_photograph(file, self.table.masks[view] or None)
            if mask.shape != self.shape:
                raise EigenposeError(
                    f"{file} is {mask.shape[1]}x{mask.shape[0]}, and {self.table.files[0]} is "
                    f"{self.shape[1]}x{self.shape[0]}; a dataset's images must be of one size."
                )
            image = self._shrunk(image)
            if image.ndim == 3 and not self.color:
                image = np.einsum("yxc,c->yx", image, LUMINANCE)
            images[row, light] = image[..., None] if self.color and image.ndim == 2 else image
            np.maximum(masks[row], self._shrunk(mask), out=masks[row])
        return {"images": images, "mask": masks}

    def _shrunk(self, image: np.ndarray) -> np.ndarray:
        if (step := self.shrink) == 1:
            return image
        height, width = self.image_shape[1:3]
        rows = image[: height * step].reshape(height, step, -1, *image.shape[2:]).mean(axis=1)
        return np.mean([rows[:, start : width * step : step] for start in range(step)], axis=0)


def _digest(files: list[str]) -> str:
    sha = hashlib.sha256()
    for file in filter(None, files):
        sha.update(Path(file).read_bytes())
    return sha.hexdigest()


def _layout(
    name: str, reader: _Reader, grid: Grid | None, up: str, exported: dict[str, Any]
) -> Layout:
    table, shape = reader.table, reader.image_shape
    lens = None
    if table.intrinsics is not None:
        fx, fy, cx, cy = (np.add(table.intrinsics, (0, 0, 0.5, 0.5)) / reader.shrink).tolist()
        flat = exported.get("orthographic", False)
        lens = Lens(shape[2], shape[1], fx, fy, cx - 0.5, cy - 0.5, flat)
    scene = {
        "views": grid and grid.spec,
        "seed": exported.get("seed", 0),
        "up": up,
        "image shape": shape,
        "intrinsics": table.intrinsics,
        "folder hash": _digest([*table.files, *table.masks]),
        "pose list hash": hashlib.sha256(table.camera_from_object.round(9) + 0.0).hexdigest(),
    }
    layout = Layout(
        name,
        scene,
        table.camera_from_object,
        shape,
        lens,
        views=grid.spec if grid else None,
        n_rolls=grid.n_rolls if grid else 1,
        unit=exported.get("unit"),
        up=up,
    )
    if len(exported.get("lights") or ()) != shape[0]:
        return layout
    return replace(
        layout,
        light_grid=exported["light_grid"],
        lights=np.array(exported["lights"]),
        lights_on_camera=np.array(exported["lights_on_camera"]),
    )


def _fill(layout: Layout, reader: _Reader, path: Path | None, overwrite: bool) -> Dataset:
    """A bad photograph must neither cost the dataset being replaced nor block the next try."""
    existed = path is not None and read_attributes(path) is not None
    if existed and overwrite:
        chunks = chunk_slices(len(layout.camera_from_object), layout.views_per_chunk)
        for _ in run_tasks(reader, chunks, label="check"):
            pass
    refused = []

    def produce(views: slice) -> dict[str, np.ndarray]:
        try:
            return reader(views)
        except EigenposeError:
            refused.append(views)
            raise

    try:
        return fill_dataset(layout, produce, path, overwrite=overwrite)
    finally:
        if refused and path is not None and not existed:
            shutil.rmtree(path.resolve())
