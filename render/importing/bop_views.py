"""One object's instances in a BOP set, as the views of a dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core import Capture, EigenposeError, Lens, Rigid, load_capture
from ...core.resampling import sampled
from ...scenes import Model, Scene, load_model
from ...scenes.rotations import nearest_rotations
from . import bop
from .photos import Photos, digest_of

LEAST_VISIBLE = 0.9


def bop_photos(
    folder: Path, split: str | None, object_id: int | None, least_visible: float
) -> tuple[Photos, Model]:
    """`folder` is the set's root, or one of its splits. Lengths become metres."""
    from ..direct import DirectEngine

    if not bop.splits_of(folder):
        folder, split = folder.resolve().parent, folder.resolve().name
    splits = bop.splits_of(folder)
    split = split or (splits[0] if len(splits) == 1 else "train")
    images, truth = bop.read_images(folder, split), bop.read_truth(folder, split)
    shown = sorted({each.object_id for instances in truth.values() for each in instances})
    object_id = shown[0] if object_id is None and len(shown) == 1 else object_id
    models = bop.read_models(folder)
    if object_id is None or object_id not in shown or object_id not in models:
        ids = ", ".join(str(number) for number in shown if number in models)
        raise EigenposeError(f"Choose an object of {folder}'s {split} split with --object: {ids}.")
    chosen = [
        (image, each)
        for key, image in images.items()
        for each in truth.get(key, ())
        if each.object_id == object_id
        and (each.visible_fraction is None or each.visible_fraction >= max(least_visible, 1e-9))
    ]
    if not chosen:
        raise EigenposeError(
            f"No instance of object {object_id} in {split} is {least_visible:.0%} visible; lower "
            "--min-visible."
        )
    model = load_model(models[object_id], unit="mm")
    poses = Rigid.stack([each.camera_from_object for _, each in chosen]).scaled(bop.METRES_PER_MM)
    rotations, _ = nearest_rotations(poses.rotation)  # published ones are up to 1 % out of true
    matrices = Rigid(rotations, poses.translation).as_matrix()
    engine = DirectEngine(Scene(model)) if any(not each.mask_path for _, each in chosen) else None
    lens = chosen[0][0].capture(with_depth=False).lens
    assert lens is not None

    def read(view: int, _: int) -> Capture:
        image, instance = chosen[view]
        capture, mask = image.capture(with_depth=False), instance.mask_path
        if engine and not mask and capture.lens:
            mask = engine.geometry(capture.lens, matrices[view, None]).depth[0] > 0
        return _through(lens, load_capture(capture, mask=mask))

    files = [file for image, each in chosen for file in (image.path, each.mask_path) if file]
    digest = digest_of(file.read_bytes() for file in files)
    views = range(len(chosen))
    return Photos(model.name, read, matrices, digest, views, lens=lens, exact_masks=True), model


def _through(lens: Lens, capture: Capture) -> Capture:
    """A dataset has one lens, and some sets have one for each image."""
    if capture.lens is None or capture.mask is None or capture.lens == lens:
        return capture
    planes = np.concatenate([np.moveaxis(capture.linear, 2, 0), capture.mask[None]])
    planes = sampled(
        np.pad(planes, [(0, 0), (1, 1), (1, 1)]), capture.lens.project(lens.rays()) + 1
    )
    if planes[3].sum() / (lens.fx * lens.fy) < 0.9 * capture.mask.sum() / (
        capture.lens.fx * capture.lens.fy
    ):
        raise EigenposeError(
            f"The object in {capture.name} lies outside the view of the first image's camera, and "
            "a dataset has one camera; import a split whose cameras are alike."
        )
    return replace(capture, pixels=np.moveaxis(planes[:3], 0, 2), mask=planes[3], lens=lens)
