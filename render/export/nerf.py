"""The layout of NeRF's synthetic scenes, and Nerfstudio's, with the object at the origin."""

import warnings
from typing import Any

import numpy as np

from ...core import EigenposeError, EigenposeWarning, Lens, Rigid
from ...core.png import encode_png
from ...scenes.rotations import OPENCV_FROM_OPENGL
from .folder import Draft, Files
from .mesh import as_ply
from .scenes import Scenes
from .source import as_rgb
from .views import Views

_SPLITS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.1  # for each of val and test
_NEAR, _FAR, _HALF_SIDE = 2.0, 6.0, 1.5  # where the usual loaders look for the object
_DISTORTION_KEYS = ("k1", "k2", "p1", "p2", "k3")
_SIGHTINGS = 48  # views from which an imported object is located


def write(source: Views | Scenes, draft: Draft) -> None:
    if isinstance(source, Scenes):
        raise EigenposeError(
            f"{source.name} holds many arrangements, and a NeRF set is one scene; export it as "
            "bop, coco or yolo, or make views of one object with `eigenpose render`."
        )
    if source.backgrounds:
        raise EigenposeError(
            "A NeRF set is one scene with a transparent background, so it takes no "
            "--backgrounds; use them with another format."
        )
    dataset, lens = source.dataset, source.perspective_lens("NeRF")
    shared, splits = _camera(source.name, lens), _splits(source)
    names = [f"./{split}/r_{number:06}" for number, split in enumerate(splits)]

    def write_task(task: slice, files: Files) -> None:
        for view in source.views(task, straight_alpha=True):
            for number, image in enumerate(view.images, view.number * dataset.n_lights):
                files.write(f"{names[number][2:]}.png", encode_png(as_rgb(image, view.mask)))

    list(draft.each(source.tasks, write_task))
    center, radius = _bounding_sphere(source, lens)
    positions = source.poses @ center
    near = max(0.0, positions[:, 2].min() - radius)
    far = np.linalg.norm(positions, axis=1).max() + radius
    scale = _scale(near, far, radius)
    if model := dataset.model():
        draft.write("model.ply", as_ply(model, center, scale))
    world_from_model = np.diag([scale, scale, scale, 1])
    world_from_model[:3, 3] = -scale * center
    shared |= {
        "near": scale * near,
        "far": scale * far,
        "aabb": [[-scale * radius] * 3, [scale * radius] * 3],
        "world_from_model": world_from_model.tolist(),
    }
    world_from_camera = Rigid(source.poses.rotation, scale * positions).inverse()
    matrices = (world_from_camera @ Rigid.from_rotation(OPENCV_FROM_OPENGL)).as_matrix().tolist()
    frames = [
        {"file_path": name, "transform_matrix": matrices[view], "light": light}
        for number, name in enumerate(names)
        for view, light in [divmod(number, dataset.n_lights)]
    ]
    everything: dict[str, Any] = {
        "frames": [frame | {"file_path": f"{frame['file_path']}.png"} for frame in frames]
    }
    for split in _SPLITS:
        its = [frame for frame, each in zip(frames, splits, strict=True) if each == split]
        everything[f"{split}_filenames"] = [f"{frame['file_path']}.png" for frame in its]
        if not lens.distortion:  # which the loaders of these three files would ignore
            draft.write_json(f"transforms_{split}.json", shared | {"frames": its})
    draft.write_json("transforms.json", shared | everything)


def _splits(source: Views) -> list[str]:
    """Each image's split."""
    n = int(source.groups[-1]) + 1
    if n < 3:
        raise EigenposeError(
            f"{source.name} has {n} view{'s' * (n > 1)}, and a NeRF set needs one each for "
            "train, val and test; render more."
        )
    held_out = max(1, round(n * _HELD_OUT_SHARE))
    splits = np.repeat(_SPLITS, [n - 2 * held_out, held_out, held_out])
    return np.random.default_rng(0).permutation(splits)[source.groups].tolist()


def _scale(near: float, far: float, radius: float) -> float:
    """Centres the distances between the usual planes, and fits the usual box if they allow it."""
    centered = (_NEAR + _FAR) / (near + far)
    if near * centered < _NEAR:
        warnings.warn(
            f"The object lies from {near * centered:.2g} to {far * centered:.2g} from the cameras, "
            "and no scale fits that between NeRF's usual 2 and 6: give the loader the `near` and "
            "`far` in the files, or render with a narrower range of --distance.",
            EigenposeWarning,
            stacklevel=1,
        )
        return centered
    return max(min(centered, _HALF_SIDE / radius), _NEAR / near)


def _bounding_sphere(source: Views, lens: Lens) -> tuple[np.ndarray, float]:
    """An imported object is where the rays through the middles of its masks meet."""
    record, n_views = source.dataset.record, source.dataset.n_views
    if record.center is not None and record.radius is not None:
        return np.array(record.center), record.radius
    views = np.unique(np.linspace(0, n_views - 1, _SIGHTINGS).astype(int)).tolist()
    cameras, rays = source.poses[views].inverse(), lens.rays()
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    middles, spreads = [], []
    for view in views:
        mask = source.dataset.read("mask", slice(view, view + 1))[0]
        seen = rays[mask >= mask.max() / 2]
        middles.append(seen.sum(axis=0) / np.linalg.norm(seen.sum(axis=0)))
        spreads.append(np.linalg.norm(seen - middles[-1], axis=1).max())
    directions = np.einsum("nij,nj->ni", cameras.rotation, middles)
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    meeting = np.einsum("nij,nj->i", across, cameras.translation)
    center = np.linalg.lstsq(across.sum(axis=0), meeting, rcond=1e-4)[0]
    reach = np.linalg.norm(cameras.translation - center, axis=1) * (np.array(spreads) + 1 / lens.fx)
    return center, float(reach.max())


def _camera(name: str, lens: Lens) -> dict[str, Any]:
    cx, cy = lens.cx + 0.5, lens.cy + 0.5  # here pixel centres are at halves
    camera = {
        "fl_x": lens.fx,
        "fl_y": lens.fy,
        "cx": cx,
        "cy": cy,
        "w": lens.width,
        "h": lens.height,
    }
    if len(lens.distortion) > len(_DISTORTION_KEYS):
        raise EigenposeError(
            f"{name} has lens distortion past k1, k2, p1, p2 and k3, which no NeRF loader reads; "
            "use a calibration with those five, or export it as png."
        )
    if lens.distortion:
        terms: dict[str, float] = dict.fromkeys(_DISTORTION_KEYS[:4], 0.0)
        terms |= dict(zip(_DISTORTION_KEYS, lens.distortion, strict=False))
        return camera | {"camera_model": "OPENCV"} | terms
    if not np.allclose((cx, cy, lens.fx), (lens.width / 2, lens.height / 2, lens.fy), atol=0.01):
        warnings.warn(
            "The camera has an off-centre principal point or non-square pixels: use a loader that "
            "reads fl_x, fl_y, cx and cy, since camera_angle_x cannot express that.",
            EigenposeWarning,
            stacklevel=1,
        )
    return camera | {
        "camera_angle_x": 2 * np.arctan(lens.width / 2 / lens.fx),
        "camera_angle_y": 2 * np.arctan(lens.height / 2 / lens.fy),
    }
