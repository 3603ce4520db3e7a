"""Stages of many objects: labels against Embree, and light against formulas and Cycles."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from blender_support import needs_bpy
from scipy.ndimage import binary_erosion
from trimesh.ray.ray_pyembree import RayMeshIntersector

from eigenpose.core import EigenposeError, Lens, Rigid
from eigenpose.render.direct.staged.lighting import resampled, texels
from eigenpose.render.stages import StageEngine
from eigenpose.scenes import Model, Texture
from eigenpose.scenes.model import Parameter
from eigenpose.scenes.staging import Finish, Floor, Instance, Stage

LENS = Lens(96, 72, 90, 84, 45.2, 37.1)
BENT = replace(LENS, distortion=(-0.28, 0.09, 0.004, -0.003))
EVEN = np.ones((16, 32, 3), np.float32)
ENGINES = ["direct", pytest.param("cycles", marks=needs_bpy)]


def model_of(mesh, **more):
    return Model(np.array(mesh.vertices), np.array(mesh.faces), **more)


BALL = model_of(trimesh.creation.icosphere(4))
RING = model_of(trimesh.creation.torus(0.7, 0.25).apply_translation((5, -3, 2)))
BOX = model_of(trimesh.creation.box((1.6, 0.8, 0.5)))


def at(model, place, turn=(0, 0, 0), scale=1.0, label=1, **finish):
    pose = Rigid.from_rotvec_rad(turn, place) @ Rigid.from_translation(-scale * model.center)
    return Instance(model, pose, label, Finish(**finish), scale)


def looking(*eyes, target=(0, 0, 0.4)):
    forward = np.subtract(target, eyes) / np.linalg.norm(np.subtract(target, eyes), axis=1)[:, None]
    right = np.cross(forward, (0, 0.01, 1))
    right /= np.linalg.norm(right, axis=1)[:, None]
    return Rigid(np.stack([right, np.cross(forward, right), forward], axis=2), eyes).inverse()


def floor_of(srgb, roughness=0.5):
    texture = Texture(np.array(srgb, np.uint8, ndmin=3))
    return Floor(texture, np.array([[0.2, 0.05, 0.1], [-0.05, 0.2, 0]]), roughness)


def lamp(towards, radius, power):
    """A map with one round lamp. White paper that faces it shows `power`."""
    directions, areas = texels(128)
    inside = directions @ towards > np.cos(radius) * np.linalg.norm(towards)
    return np.float32(inside[..., None] * np.array(power) / areas[inside].sum())


def still_life(lens=LENS):
    sky = 0.25 * resampled(np.random.default_rng(0).uniform(0.5, 1.5, (4, 8, 3)), 128)
    sky += lamp((1, -0.4, 1), 0.025, (0.5, 0.4, 0.3)) + lamp((-1, -1, 1), 0.3, (0.2, 0.3, 0.5))
    instances = (
        at(BALL, (0.9, 0.6, 0.6), scale=0.6, color=(0.9, 0.6, 0.3), roughness=0.3, metalness=1),
        at(RING, (-0.7, -0.3, 0.6), (0.5, 0.2, 0), color=(0.1, 0.5, 0.2), roughness=0.15),
        at(BOX, (0.7, -0.9, 0.25), (0, 0, 0.4)),
    )
    tiles = np.uint8([[[200, 180, 150], [90, 110, 140]], [[120, 120, 120], [190, 120, 100]]])
    floor = floor_of(tiles.repeat(8, 0).repeat(8, 1))
    return Stage(instances, floor, sky.astype(np.float32), lens, looking((1, -4, 2.6), (3, 3, 1.2)))


def pictures(stage, *arguments, **keywords):
    engine = StageEngine(*arguments, **keywords)
    try:
        return list(engine.draw(stage))
    finally:
        engine.close()


def embree(instance, lens, camera_from_world):
    """Depth (infinite for a miss), face normals and model coordinates at each pixel's centre."""
    pose, model = camera_from_world @ instance.world_from_object, instance.model
    mesh = trimesh.Trimesh(pose @ (instance.scale * model.vertices), model.faces, process=False)
    rays = lens.rays().reshape(-1, 3)
    points, ray, face = RayMeshIntersector(mesh).intersects_location(0 * rays, rays, False)
    found = np.full((len(rays), 7), np.inf)
    found[ray] = np.hstack([points[:, 2:], mesh.face_normals[face], pose.inverse() @ points])
    found = found.reshape(*lens.shape, 7)
    return found[..., 0], found[..., 1:4], found[..., 4:] / instance.scale


@pytest.mark.parametrize("lens", [LENS, BENT], ids=["pinhole", "distorted"])
def test_labels_agree_with_embree(lens):
    base = still_life(lens)
    instances = (
        *base.instances,
        at(BOX, (1.6, -3.2, 1.9), (0, 0, 1.6), scale=1.8),  # reaches behind the first camera
        at(RING, (-2.4, 0, 0.5), (1, 0, 0)),  # through the frame's edge, and through the floor
        at(BALL, (0, -9, 9)),  # behind both
        at(BOX, (0, -1.4, 0.9), (1, 1, 0), scale=0.6, label=0),
    )
    stage, outside = replace(base, instances=instances), 0
    canvas = lens.cropped(-lens.width, -lens.height, 3 * lens.width, 3 * lens.height)
    reached = np.abs(canvas.project(canvas.rays()) - canvas.pixels()).max(axis=2) < 1e-3
    frame = np.s_[lens.height : 2 * lens.height, lens.width : 2 * lens.width]
    all_labels = StageEngine().label(stage, ("normals", "nocs"))
    for pose, labels in zip(stage.camera_from_world, all_labels, strict=True):
        alone = [embree(each, canvas, pose) for each in instances]
        floor = -pose.inverse().translation[2] / (lens.rays() @ pose.rotation[:, 2])
        depths = np.array([np.where(floor > 0, floor, np.inf), *(d[frame] for d, _, _ in alone)])
        agree = labels.instances == depths.argmin(axis=0)
        assert (~agree).sum() <= 1
        expected = np.where(np.isinf(depths.min(axis=0)), 0, depths.min(axis=0))
        np.testing.assert_allclose(labels.depth[agree], expected[agree], rtol=2e-5)
        on_floor = (labels.instances == 0) & (expected > 0)
        assert np.abs(labels.normals[on_floor] - pose.rotation[:, 2]).max() < 1e-6
        assert not labels.nocs[labels.instances == 0].any()
        for i, (each, (_, normals, places)) in enumerate(zip(instances, alone, strict=True)):
            own, model = agree & (labels.instances == i + 1), each.model
            nocs = (places[frame][own] - model.center) / np.linalg.norm(model.extents) + 0.5
            np.testing.assert_allclose(labels.nocs[own], nocs, atol=1e-4)
            if model is BOX:
                np.testing.assert_allclose(labels.normals[own], normals[frame][own], atol=1e-4)
        assert len(labels.silhouettes) == 6
        for (left, top, mask), (depth, _, _) in zip(labels.silhouettes, alone, strict=False):
            whole = np.zeros(canvas.shape, bool)
            whole[top + lens.height :, left + lens.width :][: len(mask), : mask.shape[1]] = mask
            assert (whole != (np.isfinite(depth) & reached)).sum() <= 1
            assert not mask.size or all(edge.any() for edge in (*mask[[0, -1]], *mask.T[[0, -1]]))
            outside += whole.sum() - whole[frame].sum()
    assert outside > 2000


@pytest.mark.parametrize("lens", [LENS, BENT], ids=["pinhole", "distorted"])
@pytest.mark.parametrize("name", ENGINES)
def test_the_picture_lies_on_its_labels(name, lens):
    black = dict(color=(0, 0, 0), metalness=1, roughness=0.5)
    instances = at(BALL, (1.6, 0, 1.4), scale=0.6, **black), at(BALL, (-1.5, 0, -0.6), **black)
    stage = Stage(instances, None, EVEN, lens, looking((0, -4, 0.4)))
    ((radiance, labels),) = pictures(stage, name, 16)
    covered, labelled = 1 - radiance[..., 0], labels.instances > 0
    assert ((covered > 0.5) != labelled).sum() < 0.02 * labelled.sum()


@pytest.mark.parametrize("roughness", [0.05, 0.3, 0.6])
@pytest.mark.parametrize("name", ENGINES)
def test_a_white_ball_vanishes_in_a_white_furnace(name, roughness):
    ball = at(BALL, (0, 0, 0.4), color=(1, 1, 1), roughness=roughness)
    stage = Stage((ball,), None, 0.7 * EVEN, LENS, looking((0, -3, 1)))
    ((radiance, labels),) = pictures(stage, name, bounces=0)
    assert radiance[labels.instances == 1].mean() == pytest.approx(0.7, rel=0.01)
    assert np.abs(radiance / 0.7 - 1).max() < (0.002 if name == "direct" else 0.1)  # with noise


def test_with_indirect_light_a_white_still_life_vanishes_too():
    base = still_life()
    white = tuple(replace(each, finish=Finish((1, 1, 1))) for each in base.instances)
    stage = replace(base, instances=white, floor=floor_of([255] * 3), environment=EVEN)
    assert max(np.abs(radiance - 1).max() for radiance, _ in pictures(stage)) < 0.01
    assert pictures(stage, bounces=0)[0].radiance.min() < 0.2


def floor_places(stage):
    pose = stage.camera_from_world[0].inverse()
    rays = stage.lens.rays() @ pose.rotation.T
    return pose.translation - rays * pose.translation[2] / rays[..., 2:]


def test_a_ball_darkens_the_floor_by_its_form_factor():
    lens = Lens.centered(160, 120, 150)  # the formula is for a matt floor, so it is very rough
    stage = Stage((at(BALL, (0, 0, 1)),), floor_of([255] * 3, 1), EVEN, lens, looking((0, -6, 2.5)))
    ((radiance, labels),) = pictures(stage, bounces=0)
    expected = 1 - np.linalg.norm(floor_places(stage) - (0, 0, 1), axis=2) ** -3.0
    seen = binary_erosion((labels.instances == 0) & (labels.depth > 0)) & (expected < 0.95)
    error = (radiance[..., 1] - expected)[seen]
    assert expected[seen].min() < 0.15
    assert np.sqrt(np.mean(error**2)) < 0.015 and np.abs(error).max() < 0.12


@pytest.mark.parametrize("radius", [0.015, 0.08, 0.25], ids=["sun", "bulb", "window"])
def test_a_lamp_casts_a_shadow_as_soft_as_it_is_wide(radius):
    sky = lamp((0.9, 0.3, 1), radius, (1, 0.5, 0.25))
    ball, lens = at(BALL, (1.5, 0.5, 1.7), scale=0.7), Lens.centered(160, 120, 200)
    camera = looking((-2, -3, 5), target=(0, 0, 0))
    stage = Stage((ball,), floor_of([255] * 3, 1), sky, lens, camera)
    ((radiance, labels),) = pictures(stage, bounces=0)
    towards, areas = (each[sky[..., 0] > 0] for each in texels(128))
    apart = floor_places(stage) - (1.5, 0.5, 1.7)
    clear = (apart**2).sum(axis=2, keepdims=True) - (apart @ towards.T) ** 2 > 0.7**2
    expected = clear @ (areas[:, None] * towards[:, 2:] * sky[sky[..., 0] > 0])
    seen = binary_erosion(labels.instances == 0)
    assert expected[seen].min() == 0
    assert np.linalg.norm((radiance - expected)[seen]) < 0.04 * np.linalg.norm(expected[seen])


def test_a_window_in_a_rough_metal_has_the_formulas_shape_at_a_grazing_angle():
    plate = at(BOX, (0, 0, -1), scale=4, color=(1, 1, 1), roughness=0.3, metalness=1)
    sky = lamp((0, 1, 0.4), 0.12, (1, 1, 1))
    stage = Stage((plate,), None, sky, LENS, looking((0, -3, 1), target=(0, 0, 0)))
    ((radiance, labels),) = pictures(stage, bounces=0)
    seen = binary_erosion((labels.instances == 1) & (floor_places(stage)[..., 1] > -1.5))  # its top
    light, areas = (each[sky[..., 0] > 0] for each in texels(128))
    view = ((0, -3, 1) - floor_places(stage)[seen])[:, None]
    view /= np.linalg.norm(view, axis=2, keepdims=True)
    half = (view + light) / np.linalg.norm(view + light, axis=2, keepdims=True)
    n_v, n_h, v_h = view[..., 2], half[..., 2], (view * half).sum(axis=2)
    facets = np.exp((1 - n_h**-2) / 0.3**2) / (0.3**2 * n_h**4)
    masking = np.minimum(1, 2 * n_h * np.minimum(n_v, light[:, 2]) / v_h)
    expected = (facets * masking / (4 * n_v)) @ areas * sky.max()
    assert np.linalg.norm(radiance[seen, 0] - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ENGINES)
def test_faces_keep_their_own_metalness_unless_the_instance_has_one(name):
    sheet = trimesh.Trimesh(
        [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], [[0, 1, 2], [0, 2, 3]]
    )
    model = model_of(
        sheet,
        colors=np.tile([0.9, 0.5, 0.2], (2, 3, 1)),
        roughness=Parameter(np.float32([0.2, np.nan])),
        metalness=Parameter(np.float32([1, np.nan])),
    )
    instances = at(model, (-1.1, 0, 0)), at(model, (1.1, 0, 0), metalness=1, roughness=0.04)
    overhead = lamp((0, 0, 1), 0.3, (1, 1, 1))  # a mirror seen from the side shows none of it
    stage = Stage(instances, None, overhead, LENS, looking((0, -4, 4)))
    ((radiance, _),) = pictures(stage, name, bounces=0)
    places = np.array([[-0.6, -0.5, 0], [-1.6, 0.5, 0], [0.6, 0.5, 0]])
    x, y = np.rint(LENS.project(stage.camera_from_world[0] @ places)).astype(int).T
    np.testing.assert_allclose(radiance[y, x], [[0, 0, 0], [0.85, 0.48, 0.2], [0, 0, 0]], atol=0.04)


@needs_bpy
def test_direct_light_agrees_with_cycles():
    stage = replace(still_life(), camera_from_world=looking((1, -4, 2.6)))
    ((ours, labels),), ((theirs, same),) = (
        pictures(stage, *settings, bounces=0) for settings in (("direct", 4), ("cycles", 256))
    )
    assert np.array_equal(labels.instances, same.instances)
    assert np.linalg.norm(ours - theirs) < 0.06 * np.linalg.norm(theirs)
    for i in range(4):
        own = labels.instances == i
        np.testing.assert_allclose(ours[own].mean(0), theirs[own].mean(0), rtol=0.12)


@needs_bpy
def test_the_estimate_of_indirect_light_brings_direct_nearer_to_cycles():
    stage = replace(still_life(), camera_from_world=looking((1, -4, 2.6)))
    traced = pictures(stage, "cycles")[0].radiance
    without, estimated = (pictures(stage, bounces=n)[0].radiance - traced for n in (0, 1))
    assert np.linalg.norm(estimated) < 2 / 3 * np.linalg.norm(without)


@needs_bpy
def test_cycles_sees_through_glass_and_forgets_earlier_stages():
    sky = np.where(texels(16)[0][..., 1:2] > 0, 1, 0.1).astype(np.float32) * EVEN  # bright behind
    ball = at(BALL, (0, 0, 0.4), color=(1, 1, 1), roughness=0.02, glass=True)
    stage, engine = Stage((ball,), None, sky, LENS, looking((0, -4, 0.4))), StageEngine("cycles", 8)
    first, _, again = (next(engine.draw(each)).radiance for each in (stage, still_life(), stage))
    engine.close()
    assert first[37, 45, 0] == pytest.approx(0.93, abs=0.1)
    assert pictures(stage)[0].radiance[37, 45, 0] < 0.15
    assert np.array_equal(first, again)


def test_a_picture_is_the_same_alone_on_any_thread_and_after_pickling():
    stage, engine = still_life(), StageEngine()
    together = [picture.radiance for picture in engine.draw(stage)]
    shared = pickle.loads(pickle.dumps(engine))
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda i: next(shared.draw(stage, (), slice(i, i + 1))), [1, 0, 1, 0])
    for picture, i in zip(alone, [1, 0, 1, 0], strict=True):
        assert np.array_equal(picture.radiance, together[i])


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_the_unit_of_length_does_not_show(factor):
    stage = still_life()
    other = replace(
        stage,
        instances=tuple(
            replace(i, world_from_object=i.world_from_object.scaled(factor), scale=i.scale * factor)
            for i in stage.instances
        ),
        floor=replace(stage.floor, uv_from_world=stage.floor.uv_from_world / (factor, factor, 1)),
        camera_from_world=stage.camera_from_world.scaled(factor),
    )
    for a, b in zip(pictures(stage), pictures(other), strict=True):
        assert np.linalg.norm(a.radiance - b.radiance) < 2e-3 * np.linalg.norm(a.radiance)


@pytest.mark.parametrize("name", ENGINES)
def test_textures_land_in_place_however_large(name):
    sheet = trimesh.Trimesh(
        [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], [[0, 1, 2], [0, 2, 3]]
    )
    colors = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]])
    large, small = (
        Texture(c.repeat(n, 0).repeat(n, 1)) for c, n in ((colors, 500), (colors[::-1], 20))
    )
    uv = (sheet.vertices[sheet.faces][..., :2] + 1) / 2
    model = model_of(
        sheet, colors=np.ones((2, 3, 3)), uv=uv, texture_ids=np.arange(2), textures=(large, small)
    )
    stage = Stage(
        (at(model, (0, 0, 0)),), None, EVEN, LENS, looking((0, -0.1, 4), target=(0, 0, 0))
    )
    places = np.array([[0.7, 0.3, 0], [0.5, -0.5, 0], [-0.5, 0.5, 0], [-0.7, -0.3, 0]])
    x, y = np.rint(LENS.project(stage.camera_from_world[0] @ places)).astype(int).T
    expected = [[0, 1, 0], [1, 1, 1], [0, 0, 1], [1, 0, 0]]
    np.testing.assert_allclose(pictures(stage, name)[0].radiance[y, x], expected, atol=0.1)


def test_an_empty_stage_and_a_dark_one_are_drawn():
    bare = pictures(Stage((), floor_of([255] * 3), EVEN, LENS, looking((0, -4, 0.5))))[0]
    np.testing.assert_allclose(bare.radiance, 1, atol=0.01)
    assert not pictures(replace(still_life(), environment=0 * EVEN))[0].radiance.any()


@pytest.mark.parametrize("shape", [(5, 10), (100, 200), (300, 500)])
def test_resampling_a_map_keeps_its_light(shape):
    radiance = np.random.default_rng(1).pareto(1.5, (*shape, 3))
    bands = -np.diff(np.cos(np.linspace(0, np.pi, shape[0] + 1)))
    total = bands @ radiance.mean(axis=1) * 2
    np.testing.assert_allclose(np.tensordot(texels(128)[1], resampled(radiance, 128)), total, 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [(dict(name="eevee"), "No engine"), (dict(samples=0), "samples"), (dict(device="cuda"), "GPU")],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(EigenposeError, match=message):
        StageEngine(**options)
