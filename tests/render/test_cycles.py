"""What is particular to the cycles engine. test_engines.py holds it to formulas and geometry."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import model_files
import numpy as np
import psutil
import pytest
import trimesh
from blender_support import QUARTERS, needs_bpy, quarter_colors, quarters_png, saved
from PIL import Image

from eigenpose.render import render_dataset
from eigenpose.render.cycles import CyclesEngine
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import (
    EigenposeError,
    Model,
    Texture,
    linear_from_srgb,
    load_model,
    make_scene,
)
from eigenpose.scenes.blender import pool, process


def images(model, **options):
    return render_dataset(make_scene(model, **options)).read("images").astype(float)


def shots(scene, views=slice(None)):
    poses = scene.camera_from_object[views]
    return Shots(scene.lens, poses, scene.lighting.in_object_frame(poses[:, :3, :3]), 4)


def disagreement(model, **options):
    options = {"views": "random:3", "size": 48, "samples": 64, "color": True} | options
    direct, cycles = (images(model, engine=name, **options) for name in ("direct", "cycles"))
    return np.linalg.norm(direct - cycles) / np.linalg.norm(cycles)


def decorated(kind):
    model = load_model("sample:bracket")
    place = (model.vertices[model.faces] - model.bounds[0]) / model.extents
    if kind == "vertex-coloured":
        return Model(model.vertices, model.faces, colors=place)
    if kind == "plain":
        return Model(model.vertices, model.faces)
    texture = Texture(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8), kind)
    uv, ids = 3 * place[..., :2] - 1, np.zeros(len(place), int)
    return Model(model.vertices, model.faces, np.ones_like(place), uv, ids, (texture,))


@needs_bpy
@pytest.mark.parametrize(
    "kind", ["plain", "vertex-coloured", ("repeat", "repeat"), ("mirror", "clamp")], ids=str
)
def test_the_engines_agree(kind):
    assert disagreement(decorated(kind), lights="head+random:2", ambient=0.1) < 0.03


@needs_bpy
@pytest.mark.parametrize(
    "name",
    [
        "objects/ycb_power_drill/power_drill.obj",
        "objects/featuretype/featuretype.STL",
        "photos/lmo/models/obj_000009.ply",
    ],
)
def test_the_engines_agree_on_real_models(data, name):
    assert (
        disagreement(load_model(data / name), lights="head+dir:1,2,3", size=128, views="random:2")
        < 0.03
    )


@needs_bpy
@pytest.mark.parametrize("bounces", [0, 2])
def test_an_image_does_not_depend_on_threads_order_or_company(monkeypatch, bounces):
    scene = make_scene("sample:mug", views="ring:12", lights="healpix:1", size=16, bounces=bounces)
    results = []
    for threads, groups in (("2", [slice(0, 3)]), ("1", [slice(2, 3), slice(0, 2)])):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        engine = CyclesEngine(scene)
        with ThreadPoolExecutor(1) as elsewhere:
            frames = elsewhere.map(engine.shoot, [shots(scene, group) for group in groups])
            results.append(np.concatenate([each.images for each in frames][::-1]))
        engine.close()
    assert results[0].max() > 0.5
    assert np.array_equal(*results)


@needs_bpy
@pytest.mark.parametrize("f0", [0, 1])
def test_one_bounce_matches_the_form_factor_of_a_lit_wall(f0):
    """A floor in grazing shadow, beside a wall that faces the light."""
    corners = [[0, -1, 0], [1, -1, 0], [1, 1, 0], [0, 1, 0], [0, -1, 1], [0, 1, 1]]
    model = Model(np.array(corners, float), np.array([[0, 1, 2], [0, 2, 3], [0, 3, 5], [0, 5, 4]]))
    options = {"views": "ring:1@0", "lights": "dir:1,0,0", "size": 5, "orthographic": True}
    options |= {"intrinsics": (100, 100, 2, 2), "samples": 512, "engine": "cycles", "f0": f0}
    y, z = np.meshgrid(np.linspace(-1, 1, 401)[:-1] + 0.0025, np.linspace(0, 1, 201)[:-1] + 0.0025)
    form_factor = (0.5 * z / (np.pi * (0.25 + y**2 + z**2) ** 2)).sum() * 0.005**2
    assert images(model, **options).max() == 0
    assert images(model, bounces=1, **options).mean() == pytest.approx(0.64 * form_factor, rel=0.02)


@needs_bpy
def test_faces_that_coincide_do_not_shadow_each_other(tmp_path):
    corners = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0.3], [0, 1, 0.3]])
    doubled = Model(corners, np.array([[0, 1, 2], [0, 2, 3], [3, 2, 1], [3, 1, 0]]))
    assert disagreement(doubled) < 0.03
    own = quarter_colors(saved(tmp_path / "a.blend", "doubled"))
    assert np.allclose(own, 0.5, atol=0.003)


@needs_bpy
def test_bounces_add_nothing_to_a_convex_model():
    box = trimesh.creation.box()
    model = Model(np.array(box.vertices), np.array(box.faces))
    options = {"views": "random:2", "size": 16, "engine": "cycles", "ambient": 0.2}
    assert images(model, bounces=3, **options) == pytest.approx(images(model, **options), abs=1e-3)


@needs_bpy
def test_a_blender_scene_keeps_its_materials_unless_told_otherwise(tmp_path):
    glowing = load_model(saved(tmp_path / "a.blend", "plain", "Emission", (0.2, 0.4, 0.6)))
    from_behind = {"lights": "dir:0,0,-1+dir:1,0,-1"}
    assert np.allclose(quarter_colors(glowing, **from_behind), [0.2, 0.4, 0.6], atol=1e-3)
    assert quarter_colors(glowing, materials="cook-torrance", **from_behind).max() == 0
    assert quarter_colors(glowing, roughness=0.5, **from_behind).max() == 0


@needs_bpy
def test_own_materials_get_the_same_lights_and_camera(tmp_path):
    label = quarters_png(tmp_path / "label.png")
    model = load_model(saved(tmp_path / "a.blend", "textured", label, "BsdfDiffuse"))
    colors = quarter_colors(model, lights="dir:0,0,1+dir:0,3,4", ambient=0.1)
    assert colors == pytest.approx(linear_from_srgb(QUARTERS) * (1 + 0.8 + 0.1), abs=0.003)
    scene = replace(make_scene(model, views="random:2", size="40x24", samples=16), engine=None)
    own = render_dataset(scene).read("mask")
    direct = render_dataset(replace(scene, engine="direct")).read("mask")
    assert np.abs(own - direct).sum() < 0.02 * direct.sum()


@needs_bpy
def test_a_gltf_file_can_keep_its_materials(tmp_path):
    plate = trimesh.Trimesh(
        [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], [[0, 1, 2], [0, 2, 3]]
    )
    glow = trimesh.visual.material.PBRMaterial(
        emissiveTexture=Image.open(quarters_png(tmp_path / "label.png")), emissiveFactor=[1, 1, 1]
    )
    plate.visual = trimesh.visual.TextureVisuals((plate.vertices[:, :2] + 1) / 2, glow)
    plate.export(tmp_path / "a.glb")
    options = {"up": "z", "engine": "cycles", "materials": "own", "lights": "dir:0,0,-1"}
    colors = quarter_colors(tmp_path / "a.glb", **options)
    assert colors == pytest.approx(linear_from_srgb(QUARTERS), abs=0.003)


def gltf_with_a_hidden_copy(folder, vertices, faces):
    for name, content in trimesh.exchange.gltf.export_gltf(
        trimesh.Trimesh(vertices, faces)
    ).items():
        (folder / name).write_bytes(content)
    tree = json.loads((file := folder / "model.gltf").read_text())
    hiding = {"KHR_node_visibility": {"visible": False}}
    tree["scenes"][0]["nodes"].append(first := len(tree["nodes"]))
    tree["nodes"].append({"extensions": hiding, "children": [first + 1]})
    tree["nodes"].append({"mesh": 0, "translation": [0.5, 0, 0]})
    file.write_text(
        json.dumps(tree | {"extensionsUsed": [*hiding], "extensionsRequired": [*hiding]})
    )
    return file


def fbx_with_a_hidden_copy(folder, vertices, faces):
    nodes = """Model: 5, "Model::group", "Null" {
        Properties70: {\nP: "Visibility", "Visibility", "", "A",0
        P: "Lcl Translation", "Lcl Translation", "", "A",0.5,0,0\n}\n}
        Model: 6, "Model::child", "Mesh" {\n}\nModel: 2,"""
    text = model_files.fbx(vertices, faces).replace("Model: 2,", nodes)
    text = text.replace('C: "OO",2,0', 'C: "OO",2,0\nC: "OO",5,0\nC: "OO",6,5\nC: "OO",1,6')
    axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0}
    axes |= {f"{name}Sign": 1 for name in axes}
    rows = "".join(f'P: "{name}", "int", "Integer", "",{value}\n' for name, value in axes.items())
    settings = f"GlobalSettings: {{\nProperties70: {{\n{rows}}}\n}}\nObjects:"
    (folder / "a.fbx").write_text(text.replace("Objects:", settings))
    return folder / "a.fbx"


@needs_bpy
@pytest.mark.parametrize("write", [gltf_with_a_hidden_copy, fbx_with_a_hidden_copy])
def test_hidden_nodes_stay_hidden_under_a_files_own_materials(tmp_path, write):
    (folder := tmp_path / "Teil #2 50%").mkdir()
    box = trimesh.creation.box([1, 2, 3])
    file, options = write(folder, box.vertices, box.faces), {"views": "random:2", "size": 24}
    own = render_dataset(make_scene(file, engine="cycles", materials="own", **options)).read("mask")
    direct = render_dataset(make_scene(file, **options)).read("mask")
    assert np.abs(own - direct).sum() < 0.05 * direct.sum()


@needs_bpy
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "cuda:99"], "no device cuda:99"),
        (["--device", "gpu"], "Choose cpu, cuda"),
        (["--bounces", "-1"], "bounces must be"),
        (["--materials", "shiny"], "own or cook-torrance"),
        (["--materials", "own"], "no materials to keep"),
        (["--materials", "own", "--f0", "0.5"], "belong to Cook-Torrance"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(cli, tmp_path, options, message):
    ran = cli("render", "sample:mug", "-o", tmp_path / "a.zarr", "--engine", "cycles", *options)
    assert ran.status == 1 and message in ran.err
    assert not list(tmp_path.iterdir())


def test_a_missing_blender_says_what_to_install(monkeypatch):
    monkeypatch.setattr(pool, "_spares", [])
    monkeypatch.setattr(process, "find_spec", lambda name: None)
    with pytest.raises(EigenposeError, match="pip install bpy"):
        images("sample:mug", views="ring:1", engine="cycles")


def test_a_missing_system_library_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "bpy.py").write_text("raise ImportError('libXi.so.6: cannot open shared object')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(pool, "_spares", [])
    with pytest.raises(EigenposeError, match=r"libXi\.so\.6.*apt install .*libxi6"):
        images("sample:mug", views="ring:1", engine="cycles")


@needs_bpy
def test_a_blender_that_dies_is_an_error_and_is_not_used_again():
    with pool.borrow_blender("counting") as blender:
        os.kill(blender.call("os", "getpid"), signal.SIGTERM)
        with pytest.raises(EigenposeError, match="stopped while counting"):
            blender.call("time", "sleep", 5)
    assert images("sample:mug", views="ring:1", size=8, engine="cycles").max() > 0


@pytest.fixture
def megabytes(monkeypatch):
    """What this process and the helpers that a test starts hold."""
    monkeypatch.setattr(pool, "_spares", [])
    ours = psutil.Process()
    earlier = set(ours.children())
    return lambda: sum(p.memory_info().rss for p in {ours, *ours.children()} - earlier) / 1e6


@needs_bpy
def test_memory_stays_flat_over_2000_frames(megabytes):
    scene = make_scene(decorated(("repeat", "repeat")), views="random:2200", size=8)
    engine = CyclesEngine(scene)
    engine.shoot(shots(scene, slice(200)))
    before = megabytes()
    engine.shoot(shots(scene, slice(200, None)))
    grown = megabytes() - before
    engine.close()
    assert grown < 10


@needs_bpy
def test_memory_stays_flat_over_100_models(megabytes):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        ball = trimesh.creation.icosphere(2)
        texture = Texture(rng.integers(0, 256, (256, 256, 3), np.uint8))
        corners = ball.vertices[ball.faces]
        ids = np.zeros(len(corners), int)
        model = Model(
            np.array(ball.vertices), np.array(ball.faces), None, corners[..., :2], ids, (texture,)
        )
        images(model, views="ring:1", size=8, engine="cycles")
        held.append(megabytes())
    assert max(held[50:]) - max(held[:50]) < 20


@needs_bpy
def test_a_dask_worker_renders_the_same_images(tmp_path):
    distributed = pytest.importorskip("distributed")
    scene = make_scene("sample:bracket", views="healpix:1", size=16, engine="cycles")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        remote = render_dataset(scene, tmp_path / "a.zarr", scheduler=cluster.scheduler_address)
    assert np.array_equal(remote.read("images"), render_dataset(scene).read("images"))


def side_means(scene):
    """Image and mask as the means over the middles of each pixel's sides, traced by `direct`."""
    engine, lens = DirectEngine(scene), scene.lens
    sides = [
        engine.shoot(replace(shots(scene), lens=lens.cropped(x, y, *lens.shape[::-1]), samples=1))
        for x, y in ((-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5))
    ]
    return [np.mean(each, axis=0) for each in zip(*sides, strict=True)]


@needs_bpy
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"orthographic": True, "offset": 0.8, "distance": "5:9"},
        {"intrinsics": (330, 190, 40, 24), "distance": 9},
        {"intrinsics": (25, 25, 32, 24), "distance": "1.2:2", "offset": 0.8},
        {"distance": 300},
    ],
    ids=str,
)
def test_four_samples_lie_on_the_middles_of_a_pixels_sides(options):
    rod = trimesh.creation.box([6, 1, 0.6])  # which is framed by every slant in turn
    model = Model(np.array(rod.vertices), np.array(rod.faces))
    scene = make_scene(model, views="random:24", size="72x48", **options)
    engine = CyclesEngine(scene)
    frames = engine.shoot(shots(scene))
    engine.close()
    for ours, expected in zip(frames, side_means(scene), strict=True):
        assert (np.abs(ours - expected) > 0.01).sum() < 0.003 * np.count_nonzero(expected)
