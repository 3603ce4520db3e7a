"""One model through distorting lenses, and from poses that put part of it behind the camera."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from blender_support import needs_bpy

from eigenpose.core import Lens, Rigid
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots, engine_class
from eigenpose.scenes import Model, Scene

LENS = Lens(120, 90, 110, 104, 58.3, 46.6)
BENT = replace(LENS, distortion=(-0.3, 0.1, 0.003, -0.004))
TOWARDS_CAMERA = np.array([0.0, 0, -1]).reshape(1, 1, 1, 3)


def scene_of(mesh):
    return Scene(Model(np.array(mesh.vertices), np.array(mesh.faces)))


@pytest.fixture(scope="module", params=["direct", pytest.param("cycles", marks=needs_bpy)])
def ball(request):
    engine = engine_class(request.param)(scene_of(trimesh.creation.icosphere(5)))
    yield engine
    engine.close()


def meet_ball(lens, center, pixels=None):
    """The depth at which each ray meets a unit sphere, or NaN."""
    rays = lens.rays(pixels)
    origins, rays = (rays * (1, 1, 0), rays * (0, 0, 1)) if lens.orthographic else (0, rays)
    a, b = (rays**2).sum(-1), (rays * (center - origins)).sum(-1)
    with np.errstate(invalid="ignore"):
        return (b - np.sqrt(b**2 - a * (((center - origins) ** 2).sum(-1) - 1))) / a


@pytest.mark.parametrize(
    ("lens", "center"),
    [
        (Lens(120, 90, 40, 40, 58.3, 46.6, orthographic=True), (0.1, 0, 5)),
        (LENS, (0, 0, 3)),
        (BENT, (1.2, 0.7, 3)),
        (LENS, (1.1, 0.2, 0.7)),
    ],
    ids=["orthographic", "pinhole", "distorted", "beside the camera"],
)
def test_a_ball_has_the_silhouette_and_the_depth_that_geometry_gives(ball, lens, center):
    center = np.array(center, float)
    pose = Rigid.from_translation([center]).as_matrix()
    mask = ball.shoot(Shots(lens, pose, TOWARDS_CAMERA, 64)).mask[0]
    steps = (np.arange(8) - 3.5) / 8
    fine = lens.pixels()[:, :, None] + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    disc = (meet_ball(lens, center, fine) > 0).mean(axis=2)
    assert 0.1 < disc.mean() < 0.9
    assert mask.sum() == pytest.approx(disc.sum(), rel=3e-3)
    assert np.abs(mask - disc).max() < 0.25

    depth, normals, _ = (each[0] for each in ball.geometry(lens, pose))
    expected = meet_ball(lens, center)
    assert ((depth > 0) != (expected > 0)).sum() <= 8  # the mesh is a hair inside the sphere
    assert np.abs(depth - expected)[disc == 1].max() < 6e-3
    assert np.abs(normals - lens.unproject(None, expected) + center)[disc == 1].max() < 6e-3


@pytest.mark.parametrize("lens", [LENS, BENT])
def test_from_inside_a_room_its_walls_are_at_their_depths(lens):
    pose = Rigid.from_rotvec_rad([[0.3, 0.5, 0.2]], (0.2, -0.1, -0.4))
    depth = DirectEngine(scene_of(trimesh.creation.box((2, 3, 4)))).geometry(lens, pose.as_matrix())
    eye, rays = pose[0].inverse().translation, lens.rays() @ pose[0].rotation
    expected = ((np.copysign((1, 1.5, 2), rays) - eye) / rays).min(axis=2)
    np.testing.assert_allclose(depth.depth[0], expected, rtol=1e-5)


def test_both_ways_of_tracing_shade_alike():
    ring = trimesh.creation.torus(1, 0.3) + trimesh.creation.box((0.4, 3, 0.4))
    engine, lens = DirectEngine(scene_of(ring)), LENS.resized(400, 300)  # two bands
    pose = Rigid.from_rotvec_rad([[0.7, 0.2, 0]], (0, 0, 4)).as_matrix()
    light = np.array([0.6, 0, -0.8]).reshape(1, 1, 1, 3)
    scanned, cast = (
        engine.shoot(Shots(each, pose, light, 4)).images
        for each in (lens, replace(lens, distortion=(1e-12,)))
    )
    assert np.linalg.norm(scanned - cast) < 3e-3 * np.linalg.norm(scanned)
