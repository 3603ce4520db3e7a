"""A folder of photographs with known poses, made into a dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import CameraSource, Capture, EigenposeError, Lens, Rigid, load_capture
from ...core.image_files import list_images, read_levels, read_picture, white_level
from ...scenes import parse_grid
from ...scenes.grids import grid_size
from ...scenes.pose_table import PoseTable, read_pose_table
from ..dataset import Dataset
from ..export.folder import read_manifest
from .bop import is_bop_set
from .bop_views import LEAST_VISIBLE, bop_photos
from .photos import Photos, digest_of, store_photos
from .turntable import as_ring, on_turntable


class _Exported(NamedTuple):
    """What `export` recorded of its dataset. The defaults are those of other folders."""

    ours: bool = False
    views: str | None = None
    seed: int = 0
    up: str = "z"
    unit: str | None = None
    color: bool = False
    orthographic: bool = False
    distortion: Any = ()
    light_grid: str | None = None
    lights: Any = None
    lights_on_camera: Any = None

    @classmethod
    def of(cls, folder: Path) -> "_Exported":
        facts = (read_manifest(folder) or {}).get("dataset", {})
        return cls(bool(facts), **{name: facts[name] for name in cls._fields if name in facts})


def import_images(
    folder: str | Path,
    path: str | Path | None = None,
    *,
    views: str | None = None,
    poses: str | Path | None = None,
    masks: str | Path | None = None,
    whole_frame: bool = False,
    camera: CameraSource | None = None,
    cropped: bool = False,
    turn: str | None = None,
    color: bool | None = None,
    size: int | None = None,
    up: str | None = None,
    split: str | None = None,
    object: int | None = None,
    min_visible: float = LEAST_VISIBLE,
    overwrite: bool = False,
) -> Dataset:
    """Make a dataset, at `path` or in memory, of the images in `folder`.

    Their poses are those of the grid `views`, taking the files in natural order, or those that
    the CSV `poses` lists. `masks` is a folder of masks named like the images; with `whole_frame`,
    nothing is removed. A turntable's `turn`, "clockwise" or "anticlockwise" from above, is by
    default told from the images. Images are shrunk by a whole factor until no side is over `size`,
    and are grey unless `color`. What `export` wrote keeps its size, colour, grid, lights, unit and
    up axis.

    A BOP set needs no poses: its `split` gives the instances of the `object` with that id which
    are at least `min_visible`.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise EigenposeError(f"{folder} is not a folder; name the folder that holds the images.")
    if views is None and poses is None and is_bop_set(folder):
        if masks or turn or camera is not None:
            raise EigenposeError(f"{folder} is a BOP set, with its own masks, poses and camera.")
        photos, model = bop_photos(folder, split, object, min_visible)
        photos = replace(photos, whole_frames=whole_frame, up=up or "z")
        return store_photos(
            photos, path, color=bool(color), size=size, overwrite=overwrite, model=model, unit="m"
        )
    if (views is None) == (poses is None):
        raise EigenposeError(
            f"Give the poses of the images in {folder} by either --views GRID, such as ring:72, "
            "or --poses CSV."
        )
    if split is not None or object is not None:
        raise EigenposeError("--split and --object are for a BOP set, without --views or --poses.")
    exported = _Exported.of(Path(poses).parent if poses else folder)
    up, seed = up or exported.up, exported.seed
    table = _listed(folder, Path(poses), up) if poses else _on_grid(folder, str(views), seed, up)
    if masks is None and not any(table.masks) and (folder / "masks").is_dir():
        masks = folder / "masks"
    if masks is not None:
        table = table._replace(masks=_masks_named_alike(Path(masks), table))
    photos = _photos(folder.resolve().name, table, up, exported)
    lens = _lens(table, camera, cropped, exported)
    grid = None if views is None else parse_grid(views, seed)
    photos = replace(photos, lens=lens, grid=grid, whole_frames=whole_frame)
    photos = photos if grid else _on_known_grid(photos, table, exported)
    turntable = grid.kind == "ring" if grid else table.by_angles
    if turn and not turntable:
        raise EigenposeError("--turn is for --views ring:N, or for a table of azimuths.")
    if turntable and (turn or not exported.ours):
        photos = on_turntable(photos, turn)
    layout: dict[str, Any] = {"unit": exported.unit}
    if len(exported.lights or ()) == photos.n_lights:
        lights = {
            name: np.array(getattr(exported, name)) for name in ("lights", "lights_on_camera")
        }
        layout |= {"light_grid": exported.light_grid, **lights}
    size = max(photos.capture(0).shape) if size is None and exported.ours else size
    color = exported.color if color is None else color
    return store_photos(photos, path, color=color, size=size, overwrite=overwrite, **layout)


def _on_grid(folder: Path, views: str, seed: int, up: str) -> PoseTable:
    files = list_images(folder / "images" if (folder / "images").is_dir() else folder)
    if len(files) != grid_size(views):
        raise EigenposeError(
            f"{folder} holds {len(files):,} images, and {views} has {grid_size(views):,} views; "
            "choose the grid that matches, or list the images with --poses CSV."
        )
    poses = Rigid(parse_grid(views, seed).rotations(up), np.full(3, np.nan)).as_matrix()
    return PoseTable([str(file) for file in files], [""] * len(files), poses, None)


def _listed(folder: Path, csv: Path, up: str) -> PoseTable:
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


def _photos(name: str, table: PoseTable, up: str, exported: _Exported) -> Photos:
    n_lights, white = len(table.files) // len(table.masks), _common_white(table.files)

    def read(view: int, light: int) -> Capture:
        file = table.files[view * n_lights + light]
        picture = read_picture(file, white=white)
        return load_capture(picture, mask=table.masks[view] or None, name=file)

    digest = digest_of(Path(file).read_bytes() for file in [*table.files, *table.masks] if file)
    known = {"up": up, "exact_masks": exported.ours, "seed": exported.seed}
    views = range(len(table.masks))
    return Photos(name, read, table.camera_from_object, digest, views, n_lights, **known)


def _common_white(files: list[str]) -> int:
    """Of all the 16-bit files together, so that a dark one stays dark."""
    white = 0
    for file in files:
        levels = read_levels(file).pixels
        if levels.dtype == np.uint8 or levels.dtype.kind == "f":
            return 65535
        if (white := max(white, white_level(levels))) == 65535:
            break
    return white


def _lens(
    table: PoseTable, camera: CameraSource | None, cropped: bool, exported: _Exported
) -> Lens | None:
    camera = table.intrinsics if camera is None else camera
    if camera is None:
        return None
    lens = load_capture(table.files[0], camera, cropped=cropped or exported.ours).lens
    distortion = lens and (lens.distortion or exported.distortion)
    return lens and replace(lens, orthographic=exported.orthographic, distortion=distortion)


def _on_known_grid(photos: Photos, table: PoseTable, exported: _Exported) -> Photos:
    """Recognise an export's grid, or an evenly spaced turntable, whatever the rows' order."""
    if exported.views and grid_size(exported.views) == len(table.masks):
        grid, order = (
            parse_grid(exported.views, exported.seed),
            np.argsort(table.masks, kind="stable"),
        )
        if np.allclose(
            grid.rotations(photos.up), table.camera_from_object[order, :3, :3], atol=2e-4
        ):
            return photos.reordered(order, grid)
    return as_ring(photos)
