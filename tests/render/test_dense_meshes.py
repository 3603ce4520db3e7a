"""The loops for meshes whose faces outnumber the samples, against the usual ones and Embree."""

import numpy as np
import pytest
import trimesh

from eigenpose.core import Lens, Rigid
from eigenpose.render.direct import DirectEngine
from eigenpose.render.direct.mesh import DENSE_FACES
from eigenpose.render.engine import Shots
from eigenpose.render.stages import StageEngine
from eigenpose.scenes import Model, make_scene
from eigenpose.scenes.staging import Instance, Stage

_THRESHOLD = "eigenpose.render.direct.mesh._FACES_A_SAMPLE"


@pytest.fixture(scope="module")
def mesh():
    """A closed ring and a rough one with holes, linked, on a plate and a rod of long faces."""
    rng = np.random.default_rng(0)
    ring, rough = (trimesh.creation.torus(1, 0.3, 300, 120) for _ in range(2))
    rough.vertices = rough.vertices[:, [0, 2, 1]] + rng.normal((1, 0, 0), 0.003, (36000, 3))
    rough.update_faces(rng.random(len(rough.faces)) > 0.01)
    plate = trimesh.creation.box([2, 2, 0.1]).apply_translation((0, 0, -0.6))
    rod = trimesh.creation.cylinder(0.1, 3, sections=500).apply_translation((-0.3, 0.3, 0))
    whole = trimesh.util.concatenate([ring, rough, plate, rod])
    assert len(whole.faces) > DENSE_FACES
    return whole


@pytest.fixture(scope="module")
def drawn(mesh):
    model = Model(np.array(mesh.vertices), np.array(mesh.faces))
    return model, DirectEngine(make_scene(model))


@pytest.mark.parametrize(
    "options",
    [
        {"size": 48},
        {"size": 6, "samples": 1},
        {"size": "90x40", "samples": 7, "orthographic": True, "offset": 0.7, "distance": "5:9"},
        {"size": 64, "intrinsics": (20, 26, 32, 32), "distance": "1.05:2", "offset": 0.9},
        {"size": 300},  # in two bands
    ],
    ids=str,
)
def test_dense_and_usual_loops_give_the_same_samples(drawn, options, monkeypatch):
    model, direct = drawn
    scene = make_scene(model, views="random:6", lights="head+random:2", **options)
    poses = scene.camera_from_object
    lights = scene.lighting.in_object_frame(poses[:, :3, :3])
    frames = []
    for faces_a_sample in (0, np.inf):
        monkeypatch.setattr(_THRESHOLD, faces_a_sample)
        frames.append(direct.shoot(Shots(scene.lens, poses, lights, scene.samples)))
    for dense, usual in zip(*frames, strict=True):
        assert (np.abs(dense - usual) > 0.002).sum() < 2e-4 * np.count_nonzero(usual)


def test_depth_and_shadows_agree_with_a_ray_caster(mesh, drawn):
    model, direct = drawn
    scene, light = make_scene(model, views="random:3", size=64), np.array([0.48, 0.6, 0.64])
    dark = wrong = 0
    for pose in scene.camera_from_object:
        layers = direct.layers(scene.lens, pose, 1, light).reshape(7, -1)
        directions = scene.lens.rays().reshape(-1, 3) @ pose[:3, :3]
        origins = np.tile(-pose[:3, 3] @ pose[:3, :3], (len(directions), 1))
        points, ray, face = mesh.ray.intersects_location(origins, directions, multiple_hits=False)
        relief = (points - model.center) @ pose[2, :3] / model.radius
        assert abs(layers[0].sum() - len(ray)) <= 1
        assert (np.abs(layers[4, ray] - relief) > 1e-4).sum() <= 1
        normals = mesh.face_normals[face]
        normals *= -np.sign((normals * directions[ray]).sum(axis=1, keepdims=True))
        facing = (normals @ light > 0.3) & (pose[:3, :3] @ light @ layers[1:4, ray] > 0.01)
        starts = (points + 1e-4 * normals)[facing]
        blocked = mesh.ray.intersects_any(starts, np.tile(light, (len(starts), 1)))
        wrong += ((layers[6, ray[facing]] == 0) != blocked).sum()
        dark += blocked.sum()
    assert dark > 200
    assert wrong < 0.02 * dark


def test_a_stage_of_dense_meshes_is_the_same_by_scan_lines_as_by_rays(drawn, monkeypatch):
    places = Rigid.from_rotvec_rad(
        [[1, 2, 0], [0, 1, 2], [2, 0, 1]], [[0, 0, 0], [2, 1, 3], [-5, 0, 0]]
    )
    parts = tuple(Instance(drawn[0], place, object_id=1) for place in places)
    cameras = Rigid.from_translation([[0, 0, 12.0]])
    stage = Stage(parts, None, np.ones((8, 16, 3), np.float32), Lens.centered(96, 64, 110), cameras)
    stages, pictures = StageEngine("direct"), []
    for faces_a_sample in (0, np.inf):
        monkeypatch.setattr(_THRESHOLD, faces_a_sample)
        pictures += stages.draw(stage)
    (image, labels), (expected, truth) = pictures
    assert np.array_equal(labels.instances, truth.instances) and labels.instances.max() == 3
    assert labels.depth == pytest.approx(truth.depth, abs=1e-4)
    for ours, theirs in zip(labels.silhouettes, truth.silhouettes, strict=True):
        assert np.array_equal(ours.mask, theirs.mask)
    assert (np.abs(image - expected) > 0.01).mean() < 0.002
