"""Random objects, for distractors and for training on shapes in general."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...core import EigenposeError
from ...core.color import linear_from_srgb
from ..model import Model
from .finishes import log_uniform, random_srgb

if TYPE_CHECKING:
    from manifold3d import Mesh64

# Each names a function of `solids`, and has a share of the shapes.
SHAPE_KINDS = {
    "machined": 0.25,
    "turned": 0.2,
    "extruded": 0.14,
    "blob": 0.16,
    "bent": 0.06,
    "compound": 0.19,
}
_PAINTED_SHARE = 0.4
_DIAMETER_M = (0.08, 0.25)


def random_shape(
    seed: int | Sequence[int], kind: str | None = None, painted: bool | None = None
) -> Model:
    """A closed solid in one piece, 8 to 25 cm across, with z up. The seed decides it.

    `kind` is one of `SHAPE_KINDS`. A `painted` shape has several colours, and any other has none
    of its own. Either is drawn at random where it is None.
    """
    from . import solids

    if kind is not None and kind not in SHAPE_KINDS:
        raise EigenposeError(f"No shape is called {kind!r}; choose {', '.join(SHAPE_KINDS)}.")
    rng = np.random.default_rng(seed)
    drawn = str(rng.choice(list(SHAPE_KINDS), p=list(SHAPE_KINDS.values())))
    has_paint, diameter = rng.random() < _PAINTED_SHARE, log_uniform(rng, *_DIAMETER_M)
    kind = kind or drawn
    # A cut can part a solid, and a feature can miss it.
    solid = max(getattr(solids, kind)(rng).decompose(), key=lambda piece: piece.volume())
    marked = None
    if has_paint if painted is None else painted:
        within, rest = solid.split(solids.stencil(rng, solid))
        marked = within.as_original()
        solid = rest + marked
    mesh = solid.to_mesh64()
    vertices, faces = np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, int)
    colors = None if marked is None else _colors(mesh, marked.original_id(), rng)
    vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    vertices *= diameter / 2 / np.linalg.norm(vertices, axis=1).max()
    name = "_".join([kind, *map(str, np.ravel(seed))])
    return Model(vertices, faces, colors, unit="m", name=name)


def _colors(mesh: "Mesh64", marked: int, rng: np.random.Generator) -> np.ndarray:
    """Of each face's corners: one of a few for each primitive, and another for the `marked` one."""
    palette = linear_from_srgb(np.array([random_srgb(rng) for _ in range(4)]))
    paints = rng.choice(3, len(mesh.run_original_id), p=(0.55, 0.3, 0.15))
    paints[np.array(mesh.run_original_id) == marked] = 3
    return np.repeat(palette[paints], np.diff(np.array(mesh.run_index, int)), 0).reshape(-1, 3, 3)
