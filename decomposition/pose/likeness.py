"""Whether a model is what a training set shows. A mirror image has the same bounding box."""

from dataclasses import replace
from itertools import product

import numpy as np

from ...alignment.polish import Polisher
from ...core import Lens, Rigid, linear_from_srgb
from ...core.color import luminance
from ...core.resampling import blurred
from ...render.engine import Shots
from ...scenes.rotations import OPTICAL_AXIS
from ..keyviews.appearance import describe
from ..keyviews.layers import OUTLINE, SHADING
from ..keyviews.sight import look_at
from ..training import TrainingSet
from .tuning import PAIRING, REFINEMENT

_SIGNS = np.array(list(product((1, -1), repeat=3)))  # of the axes; the first changes nothing
_MIRRORS = _SIGNS.prod(axis=1) < 0


def difference(polisher: Polisher, training: TrainingSet) -> str | None:
    """How the model differs, completing "This model ..."; None if it does not."""
    misfits = np.array([_key_misfits(polisher, training, signs) for signs in _SIGNS])
    costs = (np.log(misfits + PAIRING.least_misfits) @ REFINEMENT.weights[:SHADING]).mean(axis=1)
    gains, outlines = costs[0] - costs, misfits[..., OUTLINE].mean(axis=1)
    best, mirror = int(gains.argmax()), f"is the mirror image of {training.name}"
    if gains[best] > PAIRING.margin and outlines[best] < PAIRING.same_outline:
        mirrored = gains[_MIRRORS].max() > gains[best] - PAIRING.margin / 2
        return mirror if mirrored else f"is turned half round from {training.name}"
    if training.radius is not None and outlines[0] > PAIRING.other_outline:
        return f"fills the same box as {training.name}, but has another shape"
    alike = _SIGNS[_MIRRORS & (gains > -PAIRING.margin)]
    return mirror if any(_shows_details_of(polisher, training, each) for each in alike) else None


def _pictures(polisher: Polisher, lens: Lens, centered: Rigid, signs: np.ndarray) -> np.ndarray:
    """(n, 6, y, x): mask, image under a headlight, colour, and colour times the normal.

    `centered` places the model's middle, and `signs` flip its axes about that. A mirrored model's
    view is the mirrored view of the model itself in another pose.
    """
    hand = int(signs.prod())
    flip = np.array([hand, 1, 1])
    poses = Rigid(flip[:, None] * centered.rotation * signs, flip * centered.translation)
    matrices = (poses @ Rigid.from_translation(-polisher.model.center)).as_matrix()
    lens = lens if hand > 0 else replace(lens, cx=lens.width - 1 - lens.cx)
    images, masks = polisher.engine.shoot(
        Shots(lens, matrices, -poses.rotation[:, None, None, 2], 4)
    )
    _, normals, colors = polisher.engine.geometry(lens, matrices)
    shading = np.moveaxis(np.concatenate([colors, colors * normals], axis=-1), -1, 1)
    planes = [masks[:, None], images[..., 0], shading * masks[:, None]]
    return np.ascontiguousarray(np.concatenate(planes, axis=1)[..., ::hand])


def _key_misfits(polisher: Polisher, training: TrainingSet, signs: np.ndarray) -> np.ndarray:
    """(views, 3): the share of a few key views' outline, edges and texture left unexplained."""
    keys = training.keys
    chosen = np.unique(np.linspace(0, len(keys.rotations) - 1, PAIRING.views).astype(int))
    radii = float(np.clip(np.median(keys.anchors[:, 2]) / (training.radius or 1), 1.5, 100))
    centered = Rigid(keys.rotations[chosen], radii * polisher.model.radius * OPTICAL_AXIS)
    pictures = _pictures(
        polisher, Lens.centered(64, 64, 31 * (radii**2 - 1) ** 0.5), centered, signs
    )
    spectra = describe([look_at(planes[1:2], planes[0], None) for planes in pictures])
    matches = (spectra[:, :SHADING] * keys.layers[chosen, :SHADING]).sum(axis=(2, 3, 4))
    return np.maximum(1 - matches**2, 0)


def _shows_details_of(polisher: Polisher, training: TrainingSet, signs: np.ndarray) -> bool:
    """Whether the thumbnails side with a mirror image that differs only in details, such as a few
    holes, which key views are too blurred to show."""
    lens, (count, height, width) = training.lens, training.thumbnails.shape[:3]
    if lens is None or lens.distortion or training.center is None:
        return False
    stride = -(-lens.width // width)
    lens = lens.cropped((1 - stride) / 2, (1 - stride) / 2, width * stride, height * stride)
    views = ((np.arange(count) + 0.5) * training.n_views / count).astype(int)
    poses = Rigid.from_matrix(training.camera_from_object[views])
    centered = poses @ Rigid.from_translation(training.center)
    ways = [
        _pictures(polisher, lens.resized(width, height), centered, s) for s in (_SIGNS[0], signs)
    ]
    residuals, pixels = np.zeros(2), 0
    for thumbnail, *both in zip(training.thumbnails, *ways, strict=True):
        # Blurred, since a mirrored picture's samples fall elsewhere in its pixels.
        wanted = blurred(luminance(linear_from_srgb(thumbnail)), 1.0).ravel()
        bases = [blurred(planes[1:], 1.0).reshape(5, -1).T for planes in both]
        fitted = np.array([basis @ np.linalg.lstsq(basis, wanted, 1e-4)[0] for basis in bases])
        level = wanted.sum() / (both[0][0].sum() + 1e-6)
        differing = np.abs(fitted[0] - fitted[1]) > PAIRING.differing * level
        residuals += np.abs(fitted - wanted)[:, differing].sum(axis=1)
        pixels += int(differing.sum())
    return pixels >= PAIRING.fewest_pixels and residuals[1] < PAIRING.closer * residuals[0]
