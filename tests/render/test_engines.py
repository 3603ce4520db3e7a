"""Both engines against formulas, geometry and an independent ray caster."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from blender_support import needs_bpy
from scipy.ndimage import binary_erosion

from eigenpose.render import render_dataset
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import Model, Texture, linear_from_srgb, make_scene


@pytest.fixture(params=["direct", pytest.param("cycles", marks=needs_bpy)])
def render(request):
    return lambda model, **options: render_dataset(
        make_scene(model, engine=request.param, **options)
    )


def model_of(*meshes):
    mesh = trimesh.util.concatenate(meshes)
    return Model(np.array(mesh.vertices), np.array(mesh.faces))


def square(half, z=0.0):
    corners = [[-half, -half, z], [half, -half, z], [half, half, z], [-half, half, z]]
    return trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]])


def lopsided():
    """Far from the origin, and unlike any of its mirror images."""
    boxes = [((4, 2, 1), (0, 0, 0)), ((1, 1, 3), (1.2, 0.4, 1.5)), ((1, 3, 0.5), (-1.2, 1, -0.6))]
    mesh = trimesh.util.concatenate(
        [trimesh.creation.box(size).apply_translation(place) for size, place in boxes]
    )
    return mesh.apply_translation((40, -25, 13))


def rays(dataset, view):
    """Origin and direction (y, x, 3), in the object frame, of the rays through pixel centres."""
    pose, K = dataset.read("camera_from_object")[view], dataset.read("K")
    y, x = np.indices(dataset.frame_shape)
    plane = np.stack([x, y, np.ones_like(x)], -1) @ np.linalg.inv(K).T
    if dataset.attrs["orthographic"]:
        origin, direction = plane * (1, 1, 0), plane * (0, 0, 1)
    else:
        origin, direction = 0 * plane, plane / np.linalg.norm(plane, axis=-1, keepdims=True)
    return (origin - pose[:3, 3]) @ pose[:3, :3], direction @ pose[:3, :3]


def cook_torrance(n, v, light, color, roughness, f0):
    light = np.array(light) / np.linalg.norm(light)
    h = (v + light) / np.linalg.norm(v + light, axis=-1, keepdims=True)
    nl, nv, nh, vh = ((a * b).sum(-1) for a, b in ((n, light), (n, v), (n, h), (v, h)))
    d = np.exp(-(np.tan(np.arccos(nh.clip(-1, 1))) ** 2) / roughness**2) / (
        np.pi * roughness**2 * nh**4
    )
    g = np.minimum(1, 2 * nh * np.minimum(nv, nl) / vh)
    f = f0 + (1 - f0) * (1 - vh) ** 5
    return np.where(nl > 0, np.pi * nl * (color / np.pi + d * g * f / (4 * nl * nv)), 0)


def image(dataset, view=0, light=0):
    return dataset.read("images")[view, light].astype(float)


@pytest.mark.parametrize(("roughness", "f0"), [(0.3, 0.04), (0.15, 0.9)])
def test_a_sphere_is_shaded_by_the_formula(render, roughness, f0):
    ball = model_of(trimesh.creation.icosphere(5))
    options = dict(roughness=roughness, f0=f0, ambient=0.1, size=96, samples=16)
    dataset = render(ball, views="ring:1", lights="dir:1,0.6,0.9", **options)
    origin, direction = rays(dataset, 0)
    along = -(origin * direction).sum(-1, keepdims=True)
    miss = ((origin + along * direction) ** 2).sum(-1, keepdims=True)
    normal = origin + (along - np.sqrt((1 - miss).clip(0))) * direction
    inner = miss[..., 0] < 0.8
    expected = 0.08 + cook_torrance(
        normal[inner], -direction[inner], (1, 0.6, 0.9), 0.8, roughness, f0
    )
    error = image(dataset)[inner] - expected
    assert np.linalg.norm(error) / np.linalg.norm(expected) < 0.01
    assert np.abs(error).max() < 0.03 * expected.max()
    assert image(dataset).max() == pytest.approx(expected.max(), rel=0.02)  # unclipped


@pytest.mark.parametrize("side", [1, -1])
def test_a_plane_is_shaded_by_the_formula_from_either_side(render, side):
    light = (-1, 0.2, 0.8 * side)
    views = "ring:1@55" if side > 0 else "ring:1@125"
    lights = "dir:{},{},{}".format(*light)
    dataset = render(model_of(square(1)), views=views, lights=lights, size=64, distance=3)
    inner = binary_erosion(dataset.read("mask")[0] == 1)
    towards_eye = -rays(dataset, 0)[1][inner]
    expected = cook_torrance(np.array([0, 0, side]), towards_eye, light, 0.8, 0.3, 0.04)
    np.testing.assert_allclose(image(dataset)[inner], expected, rtol=0.01)


def test_a_shadow_falls_where_geometry_puts_it(render):
    model = model_of(square(2), square(0.4, z=1))
    dataset = render(model, views="ring:1@20", lights="dir:0.2,1,1", size=96, passes="depth")
    origin, direction = rays(dataset, 0)
    x, y, _ = np.moveaxis(origin - origin[..., 2:] / direction[..., 2:] * direction, -1, 0)
    lid = origin + (1 - origin[..., 2:]) / direction[..., 2:] * direction
    floor = (np.maximum(abs(x), abs(y)) < 1.9) & (np.abs(lid[..., :2]).max(-1) > 0.5)
    from_shadow = np.maximum(abs(x + 0.2), abs(y + 1)) - 0.4
    assert (floor & (from_shadow < -0.05)).sum() > 80
    assert image(dataset)[floor & (from_shadow < -0.05)].max() == 0
    assert image(dataset)[floor & (from_shadow > 0.05)].min() > 0.55


@pytest.mark.parametrize("lights", ["head", "dir:1,-2,1.5"])
def test_shadows_agree_with_a_ray_caster(lights):
    mesh = trimesh.util.concatenate(
        [lopsided(), trimesh.creation.torus(2, 0.3).apply_translation((40, -25, 14))]
    )
    scene = make_scene(model_of(mesh), views="random:6", lights=lights, samples=1, distance=2.5)
    dataset, dark, wrong = render_dataset(scene), 0, 0
    for view, pose in enumerate(dataset.camera_from_object):
        origin, direction = (array.reshape(-1, 3) for array in rays(dataset, view))
        points, ray, face = mesh.ray.intersects_location(origin, direction, multiple_hits=False)
        light = scene.lighting.in_object_frame(pose[None, :3, :3]).ravel()
        normals = mesh.face_normals[face]
        facing = normals @ light > 0.25
        start = (points + 1e-3 * normals)[facing]
        blocked = mesh.ray.intersects_any(start, np.tile(light, (len(start), 1)))
        wrong += ((image(dataset, view).ravel()[ray[facing]] == 0) != blocked).sum()
        dark += blocked.sum()
    assert dark > 300
    assert wrong < 0.02 * dark


def test_two_lights_give_the_sum_of_each(render):
    a, b, both = (
        image(render(model_of(lopsided()), views="ring:1", lights=lights, size=48))
        for lights in ("dir:1,1,1", "dir:1,-1,0.3", "dir:1,1,1+dir:1,-1,0.3")
    )
    assert np.abs(a - b).max() > 0.3
    assert np.linalg.norm(both - a - b) < 0.005 * np.linalg.norm(both)


@pytest.mark.parametrize(
    "options",
    [
        dict(views="random:3"),
        dict(views="so3:1"),
        dict(views="roll:7", intrinsics="420,370,88,50"),
        dict(views="random:3", orthographic=True, distance="5:9", offset=0.3),
        dict(views="random:3", distance="2:4", offset=0.4),
        dict(views="ring:2@0"),
        dict(views="ring:2@180", up="y"),
    ],
    ids=str,
)
def test_a_ray_caster_reproduces_mask_depth_and_normals(render, options, tmp_path):
    lopsided().export(tmp_path / "part.stl")
    mesh = trimesh.load_mesh(tmp_path / "part.stl")
    dataset = render(tmp_path / "part.stl", size="160x120", passes="depth,normals", **options)
    for view in range(0, dataset.n_views, 1 + dataset.n_views // 8):
        origin, direction = (array.reshape(-1, 3) for array in rays(dataset, view))
        points, ray, face = mesh.ray.intersects_location(origin, direction, multiple_hits=False)
        pose = dataset.camera_from_object[view]
        depth, normals = np.zeros(160 * 120), np.zeros((160 * 120, 3))
        depth[ray] = points @ pose[2, :3] + pose[2, 3]
        normals[ray] = mesh.face_normals[face] @ pose[:3, :3].T
        item = dataset[view]
        mask = item["mask"].ravel()
        certain = mask != 0.5
        covered, hit = mask[certain] > 0.5, depth[certain] > 0
        assert (covered & hit).sum() / (covered | hit).sum() > 0.98
        assert (np.abs(item["depth"].ravel() - depth) > 1e-3).sum() <= 3
        assert (np.abs(item["normals"].reshape(-1, 3) - normals).max(1) > 1e-3).sum() <= 3
        assert not item["image"].ravel()[mask == 0].any()


@pytest.mark.parametrize(("colatitude", "down"), [(0, 1), (180, -1)])
def test_views_from_the_poles_continue_those_near_them(render, colatitude, down):
    model = model_of(lopsided())
    pole = render(model, views=f"ring:1@{colatitude}", size=48)
    near = render(model, views=f"ring:1@{abs(colatitude - 0.01)}", size=48)
    expected = [[0, 1, 0], [down, 0, 0], [0, 0, -down]]
    np.testing.assert_allclose(pole.camera_from_object[0, :3, :3], expected, atol=1e-12)
    assert np.linalg.norm(image(pole) - image(near)) < 0.03 * np.linalg.norm(image(near))


def test_textures_and_vertex_colours_land_in_place_and_in_linear_light(render):
    texels = np.uint8([[[255, 0, 0], [0, 128, 0]], [[0, 0, 200], [90, 90, 90]]])
    sheet = square(1)
    uv = (sheet.vertices[sheet.faces][..., :2] + 1) / 2
    model = replace(
        model_of(sheet),
        colors=np.tile([1.0, 0.5, 1.0], (2, 3, 1)),
        uv=uv,
        texture_ids=np.zeros(2, int),
        textures=(Texture(texels.repeat(32, 0).repeat(32, 1)),),
    )
    options = dict(views="ring:1@0", lights="dir:0,0,-1", ambient=1, size=64)
    colour, grey = render(model, color=True, **options), render(model, **options)
    pose = colour.camera_from_object[0]
    for row, y in enumerate((0.5, -0.5)):
        for column, x in enumerate((-0.5, 0.5)):
            u, v = colour.lens.project(pose[:3] @ (x, y, 0, 1)).round().astype(int)
            expected = linear_from_srgb(texels[row, column]) * (1, 0.5, 1)
            np.testing.assert_allclose(image(colour)[v, u], expected, atol=2e-3)
            assert image(grey)[v, u] == pytest.approx(expected @ (0.2126, 0.7152, 0.0722), abs=2e-3)


@pytest.mark.parametrize("closed", [True, False])
def test_a_fine_mesh_has_no_cracks_and_no_acne(render, closed):
    ball = trimesh.creation.icosphere(6)
    if not closed:
        ball.update_faces(np.arange(1, len(ball.faces)))
    dataset = render(model_of(ball), views="healpix:1", size=64, distance=4)
    inner = np.hypot(*(np.indices((64, 64)) - 31.5)) < 29
    masks, images = dataset.read("mask"), dataset.read("images")[:, 0].astype(float)
    assert (masks[:, inner] == 1).all()
    spoiled = np.abs(images - np.median(images, axis=0))[:, inner] > 0.04
    assert spoiled.sum() <= (0 if closed else 12)  # the one missing face may show


@pytest.mark.parametrize("samples", [1, 2, 4, 5, 16, 64])
def test_the_mask_measures_area(samples):
    # Off the pixel grid's symmetry, so that the outline cuts pixels in every proportion.
    options = dict(views="ring:1", samples=samples, size=140, intrinsics=[508, 508, 69.13, 70.29])
    dataset = render_dataset(make_scene(model_of(trimesh.creation.icosphere(5)), **options))
    assert dataset.read("mask").sum(dtype=float) == pytest.approx(np.pi * 64**2, rel=3e-3)
    assert len(np.unique(dataset.read("mask"))) > min(samples, 30)


def test_large_images_have_no_seams_between_bands():
    model, options = model_of(lopsided()), dict(views="ring:1", lights="dir:1,1,1")
    large = image(render_dataset(make_scene(model, size=1024, **options)))
    small = image(render_dataset(make_scene(model, size=64, samples=64, **options)))
    difference = large.reshape(64, 16, 64, 16).mean(axis=(1, 3)) - small
    assert np.abs(difference).max() < 0.04


@pytest.mark.parametrize(("samples", "tolerance"), [(4, 0.03), (64, 0.012)])
@pytest.mark.parametrize("options", [{}, dict(lights="dir:1,0,1", color=True, size="120x90")])
def test_resampled_rolls_match_traced_ones(samples, tolerance, options):
    scene = make_scene("sample:bracket", views="roll:7", samples=samples, **options)
    rolled = render_dataset(scene).read("images").astype(float)
    poses = scene.camera_from_object
    lights = scene.lighting.in_object_frame(poses[:, :3, :3])
    traced = DirectEngine(scene).shoot(Shots(scene.lens, poses, lights, 256)).images
    assert np.linalg.norm(rolled.ravel() - traced.ravel()) < tolerance * np.linalg.norm(traced)


def test_a_light_fixed_to_the_camera_stays_on_its_side_as_the_camera_rolls(render):
    ball = model_of(trimesh.creation.icosphere(3))
    dataset = render(ball, views="roll:8", lights="dir:1,0,0", lights_frame="camera", size=32)
    images = dataset.read("images")[:, 0].astype(float)
    assert (images[:, :, 18:].sum(axis=(1, 2)) > 20 * images[:, :, :14].sum(axis=(1, 2))).all()


def test_each_light_of_a_sphere_gives_the_image_of_that_light_alone(render):
    model = model_of(lopsided())
    sphere = render(model, views="ring:2", lights="healpix:1", size=32)
    for light in (0, 4):
        alone = "dir:{},{},{}".format(*sphere.read("lights")[light, 0])
        expected = image(render(model, views="ring:2", lights=alone, size=32))
        assert np.linalg.norm(image(sphere, 0, light) - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "views", ["ring:3", "roll:6", "gl:2", "ea:1", "healpix:1", "hemisphere:1", "so3:1", "random:2"]
)
def test_every_grid_renders_with_the_model_framed(render, views):
    dataset = render(model_of(lopsided()), views=views, size=24)
    masks = dataset.read("mask").astype(float)
    assert masks.sum(axis=(1, 2)).min() > 50
    assert masks[:, [0, -1]].max() < 1 and masks[:, :, [0, -1]].max() < 1
    assert dataset.read("images").max(axis=(1, 2, 3)).min() > 0.3


@pytest.mark.parametrize("lights", ["head", "dir:1,1,0.5"])
def test_skipping_faces_of_a_dense_mesh_changes_no_sample(lights):
    ring = trimesh.creation.torus(1, 0.4, 300, 120)
    ring.vertices *= 1 + 0.1 * np.sin(6 * ring.vertices[:, ::-1])
    options = dict(views="random:4", lights=lights, samples=1)
    # The larger image has more samples than the mesh has faces, and every ninth is the same ray.
    small, large = (
        render_dataset(make_scene(model_of(ring), size=s, **options)) for s in (40, 360)
    )
    assert np.array_equal(small.read("mask"), large.read("mask")[:, 4::9, 4::9])
    difference = small.read("images") - large.read("images")[..., 4::9, 4::9]
    assert np.abs(difference).max() < 0.01 < small.read("images").mean()


def test_vertices_that_no_face_uses_change_nothing():
    model = model_of(lopsided())
    stray = replace(model, vertices=np.vstack([model.vertices, [[1e6, -1e6, 0], [40, -25, 40]]]))
    a, b = (render_dataset(make_scene(m, views="ring:2@0", size=32)) for m in (model, stray))
    assert np.array_equal(a.read("images"), b.read("images")) and a.read("images").any()


@pytest.mark.parametrize("options", [{}, dict(color=True, ambient=0.2, orthographic=True)])
def test_layers_are_the_means_of_a_finer_geometry_and_end_with_the_image(options):
    scene = make_scene("sample:mug", views="random:1", size="40x30", **options)
    engine, poses, light = DirectEngine(scene), scene.camera_from_object, np.array([0.6, 0, 0.8])
    layers = engine.layers(scene.lens, poses[0], 64, light)
    image, mask = engine.shoot(Shots(scene.lens, poses, light[None, None, None], 64))
    depth, normals, color = (
        each[0] for each in engine.geometry(scene.lens.resized(640, 480), poses)
    )
    middle = poses[0, 2] @ (*scene.model.center, 1)
    relief = np.where(depth > 0, depth - middle, 0) / scene.model.radius
    means = np.dstack([depth > 0, normals, relief, color]).reshape(30, 16, 40, 16, -1).mean((1, 3))
    n = means.shape[2]
    assert (
        np.abs(layers[:n] - means.transpose(2, 0, 1)).max() < 0.1 < np.abs(layers).max((1, 2)).min()
    )
    assert np.array_equal(layers[0], mask[0])
    assert np.array_equal(layers[n:], image[0, 0].transpose(2, 0, 1))
    assert np.array_equal(engine.layers(scene.lens, poses[0], 64), layers[:n])
