"""Sample objects, built by constructive solid geometry. Drawn in millimetres, given in metres."""

from typing import TYPE_CHECKING

import numpy as np

from ..core import EigenposeError
from ..core.color import linear_from_srgb
from .model import Model

if TYPE_CHECKING:
    from manifold3d import Manifold

PREFIX = "sample:"
Painted = tuple["Manifold", str, dict[int, str]]  # its sRGB colour, and others by original solid


def _bracket() -> Painted:
    """A bearing bracket whose features all lie off centre, so that no two sides look alike."""
    from manifold3d import CrossSection, Manifold

    def disc(x: float, y: float, radius: float) -> CrossSection:
        return CrossSection.circle(radius, 48 if radius > 6 else 24).translate((x, y))

    def flat(outline: CrossSection, z0: float, z1: float) -> Manifold:
        return Manifold.extrude(outline, z1 - z0).translate((0, 0, z0))

    def upright(outline: CrossSection, y0: float, y1: float) -> Manifold:
        return flat(outline, -y1, -y0).rotate((90, 0, 0))

    def sideways(outline: CrossSection, x0: float, x1: float) -> Manifold:
        return flat(outline, x0, x1).rotate((90, 0, 90))

    def box(x0: float, y0: float, x1: float, y1: float) -> CrossSection:
        return CrossSection.square((x1 - x0, y1 - y0)).translate((x0, y0))

    base = (box(-45, 20, 30, 32) + disc(-35, -12, 10) + disc(38, -28, 14)).hull()
    wall = (box(-45, 2, 30, 9) + disc(-18, 52, 21)).hull()
    fillet = box(15, 9, 22, 16) - disc(15, 16, 7)
    rib = CrossSection([[(-16, 9), (22, 9), (22, 33), (17, 33)]])
    body = (
        flat(base, 0, 9)
        + upright(wall, 22, 32)
        + upright(disc(-18, 52, 17), 10, 36)
        + sideways(fillet, -38, 20)
        + sideways(rib, -21, -15)
        + flat(disc(38, -28, 11), 0, 24)
        + flat((disc(-30, 24, 4) + disc(-30, -2, 4)).hull(), -7, 0)
    )
    cuts = (
        upright(disc(-18, 52, 11) + box(-21, 52, -15, 66), 0, 40)
        + upright(disc(8, 24, 4), 0, 40)
        + flat(disc(38, -28, 4.5) + disc(-35, -10, 3.5), -10, 30)
        + flat(disc(38, -28, 7.5), 18, 30)
        + flat((disc(4, -10, 4.5) + disc(20, 4, 4.5)).hull(), -10, 30)
        + flat((disc(-12, 20, 7) + disc(12, 20, 7) + disc(-12, -4, 7)).hull(), -1, 4)
    )
    return body - cuts, "cfd4da", {}


def _mug() -> Painted:
    """A two-tone mug with a rolled rim, a foot and a handle."""
    from manifold3d import CrossSection, JoinType, Manifold

    def turned(profile: list[tuple[float, float]], rounding: float) -> Manifold:
        outline = CrossSection([profile]).offset(rounding, JoinType.Round, 2, 24)
        return Manifold.revolve(outline, 64)

    hollow = turned([(0, 17), (23, 17), (29, 120), (0, 120)], 10)
    ring = Manifold.revolve(CrossSection.circle(1, 20).scale((4.5, 7)).translate((26, 0)), 48)
    handle = ring.rotate((90, 0, 0)).scale((1, 1, 1.15)).translate((43, 0, 52))
    rim = Manifold.revolve(CrossSection.circle(2.8, 16).translate((39.6, 94)), 64)
    foot = turned([(24, 1.5), (26, 1.5), (26, 5), (24, 5)], 1.5)
    outside = turned([(0, 15), (25, 15), (31, 120), (0, 120)], 12).trim_by_plane((0, 0, -1), -94)
    hollow, rim = hollow.as_original(), rim.as_original()
    cream = dict.fromkeys([hollow.original_id(), rim.original_id()], "f2ead8")
    return outside + handle + foot - hollow + rim, "3f86c4", cream


_SAMPLES = {"bracket": _bracket, "mug": _mug}


def sample_model(spec: str) -> Model:
    """The sample that `spec` names, such as "sample:bracket"."""
    name = spec.removeprefix(PREFIX).strip().lower()
    if name not in _SAMPLES:
        raise EigenposeError(f"No sample is called {name!r}; choose {' or '.join(_SAMPLES)}.")
    solid, color, others = _SAMPLES[name]()
    mesh = solid.to_mesh64()
    runs = [list(bytes.fromhex(others.get(run, color))) for run in mesh.run_original_id]
    colors = np.repeat(
        linear_from_srgb(np.array(runs, np.uint8)), np.diff(mesh.run_index).astype(int), axis=0
    )
    vertices, faces = np.array(mesh.vert_properties)[:, :3] / 1000, np.array(mesh.tri_verts, int)
    return Model(
        vertices, faces, colors.reshape(-1, 3, 3), unit="m", name=name, source=PREFIX + name
    )
