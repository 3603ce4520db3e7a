"""Noticing a few faces so far from the rest that a camera which frames them all sees nothing."""

from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ..model import Model
from .textures import warn

_SAMPLE = 4096  # faces
_BODY_SHARE = 0.75  # of the faces
_BODY_SIZE = 0.1  # radii
# Of the surface, in square radii. A ball that has so little is 14 and 3 pixels wide among 128.
_SMALL_AREA, _HOPELESS_AREA = 0.15, 0.007


def check_strays(model: Model, where: Path) -> None:
    sample = model.vertices[model.faces[:: len(model.faces) // _SAMPLE + 1]]
    middle = np.median(sample.reshape(-1, 3), axis=0)
    size = np.quantile(np.linalg.norm(sample - middle, axis=2).max(axis=1), _BODY_SHARE)
    if not 0 < size < _BODY_SIZE * model.radius:
        return
    a, b, c = corners = model.vertices[model.faces.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2 / model.radius**2
    distances, area = np.linalg.norm(corners - middle, axis=2), areas.sum()
    far = distances.max(axis=0) > model.radius / 2
    # Far faces that make up most of what shows, such as a lamp's pole, belong to the part.
    if area > (_HOPELESS_AREA if areas[far].sum() > 0.6 * area else _SMALL_AREA):
        return
    n_far = np.count_nonzero(far)
    place = ", ".join(f"{x:.4g}" for x in corners.reshape(-1, 3)[distances.argmax()] / model.scale)
    trouble = (
        f"{n_far:,} stray {'face lies' if n_far == 1 else 'faces lie'} far from the rest, out to "
        f"({place}), {distances.max() / size:,.0f} times the part's own radius away, so the part "
        "fills hardly any of an image; delete what is stray."
    )
    if area < _HOPELESS_AREA:
        raise EigenposeError(f"{where}: {trouble}")
    warn(where, trouble)
