"""The layout of a BOP set. Only `read_truth` opens a ground-truth file."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import Capture, EigenposeError, Rigid, load_capture
from ...core.calibration import parse_intrinsics
from ...core.image_files import list_images

METRES_PER_MM = 0.001
DEFAULT_TARGETS = "test_targets_bop19.json"


class BopImage(NamedTuple):
    scene_id: int
    image_id: int
    path: Path
    K: np.ndarray  # (3, 3)
    depth_path: Path | None
    mm_per_count: float

    def capture(self, with_depth: bool = True) -> Capture:
        """The frame, with its depth in metres. Some sets are crops, so K is taken as it is."""
        depth, scale = self.depth_path if with_depth else None, self.mm_per_count * METRES_PER_MM
        return load_capture(self.path, self.K, depth=depth, depth_scale=scale, cropped=True)


class BopTarget(NamedTuple):
    scene_id: int
    image_id: int
    object_id: int
    instances: int


class BopInstance(NamedTuple):
    object_id: int
    camera_from_object: Rigid  # in millimetres
    visible_fraction: float | None
    mask_path: Path | None  # of the visible part


def splits_of(root: Path) -> list[str]:
    return sorted({file.parents[1].name for file in root.glob("*/*/scene_camera.json")})


def is_bop_set(folder: Path) -> bool:
    """Whether `folder` is a set's root, or one of its splits."""
    return bool(splits_of(folder)) or any(folder.glob("*/scene_camera.json"))


def read_models(root: Path) -> dict[int, Path]:
    """The model file of each object id. Models are in millimetres."""
    # T-LESS has no plain `models`.
    for folder in (root / "models", root / "models_cad"):
        if files := sorted(folder.glob("obj_*.ply")):
            return {int(m[1]): f for f in files if (m := re.fullmatch(r"obj_([0-9]+)", f.stem))}
    raise EigenposeError(f"{root} has no models/obj_000001.ply or its like; name a BOP set's root.")


def read_models_info(root: Path) -> dict[int, dict[str, Any]]:
    """Each object's `diameter`, box and symmetries, as `models_info.json` has them."""
    folder = next(iter(read_models(root).values())).parent
    with _reading(folder / "models_info.json") as entries:
        return {int(number): dict(entry) for number, entry in entries.items()}


def scene_folders(root: Path, split: str) -> dict[int, Path]:
    """By scene id. `test` also finds a sole `test_primesense` or its like."""
    splits = splits_of(root)
    named = [split] if split in splits else [s for s in splits if s.startswith(f"{split}_")]
    if len(named) != 1:
        cure = f"choose --split from {', '.join(splits)}" if splits else "name a BOP set's root"
        raise EigenposeError(f"{root} has no split called {split}; {cure}.")
    scenes = (file.parent for file in sorted((root / named[0]).glob("*/scene_camera.json")))
    return {int(scene.name): scene for scene in scenes if scene.name.isdecimal()}


def read_images(root: Path, split: str) -> dict[tuple[int, int], BopImage]:
    """A split's images by scene id and image id, in that order."""
    images = {}
    for scene_id, scene in scene_folders(root, split).items():
        pictures = _by_number(scene / "gray") | _by_number(scene / "rgb")
        depths = _by_number(scene / "depth")
        with _reading(scene / "scene_camera.json") as cameras:
            for number, camera in sorted((int(key), value) for key, value in cameras.items()):
                if number in pictures:
                    K, scale = parse_intrinsics(camera["cam_K"]), camera.get("depth_scale", 1)
                    images[scene_id, number] = BopImage(
                        scene_id, number, pictures[number], K, depths.get(number), float(scale)
                    )
    return images


def read_targets(root: Path, file: Path | None = None) -> list[BopTarget]:
    """What to look for in which image. `file` may be relative to `root`."""
    path = file if file and file.exists() else root / (file or DEFAULT_TARGETS)
    with _reading(path) as rows:
        keys = "scene_id", "im_id", "obj_id", "inst_count"
        return [BopTarget(*(int(row[key]) for key in keys)) for row in rows]


def read_truth(root: Path, split: str) -> dict[tuple[int, int], list[BopInstance]]:
    """The instances in each image, by scene id and image id."""
    truth = {}
    for scene_id, scene in scene_folders(root, split).items():
        visible = {}
        if (path := scene / "scene_gt_info.json").exists():
            with _reading(path) as infos:
                for key, rows in infos.items():
                    visible |= {(key, i): float(row["visib_fract"]) for i, row in enumerate(rows)}
        masks = {file.stem: file for file in scene.glob("mask_visib/*.png")}
        with _reading(scene / "scene_gt.json") as images:
            for key, rows in images.items():
                truth[scene_id, int(key)] = [
                    BopInstance(
                        int(row["obj_id"]),
                        Rigid(np.reshape(row["cam_R_m2c"], (3, 3)), np.ravel(row["cam_t_m2c"])),
                        visible.get((key, index)),
                        masks.get(f"{int(key):06}_{index:06}"),
                    )
                    for index, row in enumerate(rows)
                ]
    return truth


def _by_number(folder: Path) -> dict[int, Path]:
    files = list_images(folder) if any(folder.glob("[0-9]*")) else []
    return {int(file.stem): file for file in files if file.stem.isdecimal()}


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """A JSON file's contents; what goes wrong with them inside the block names the file."""
    try:
        yield json.loads(path.read_bytes())
    except FileNotFoundError:
        raise EigenposeError(f"{path} does not exist; check the BOP set's path.") from None
    except KeyError as error:
        raise EigenposeError(f"{path} has an entry without {error}, which BOP asks for.") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise EigenposeError(f"{path} is not as BOP writes it ({error}).") from None
