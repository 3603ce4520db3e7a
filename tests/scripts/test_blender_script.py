"""Work inside Blender: under a real `blender` program, and under the bpy module."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from blender_support import QUARTERS, needs_bpy, quarters_png, saved

from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import linear_from_srgb, make_scene
from eigenpose.scenes.blender import installing
from eigenpose.scripts import blender_render

SCRIPT = blender_render.__file__
SMALL = ["--views", "ring:3", "--size", "24"]
PRELUDE = f"""
import sys
sys.path.append({str(Path(__file__).parents[1])!r})
import bpy, blender_scenes
bpy.ops.wm.read_factory_settings(use_empty=True)
"""
USER_SCRIPT = """
from eigenpose.render import render_open_scene

def state():
    kinds = [k for k in dir(bpy.data) if isinstance(getattr(bpy.data, k), type(bpy.data.meshes))]
    scene = bpy.context.scene
    return (
        {kind: getattr(bpy.data, kind).keys() for kind in kinds},
        [(o.hide_render, o.select_get(), o.matrix_world.copy()) for o in scene.objects],
        [(image.is_dirty, image.packed_file, image.filepath) for image in bpy.data.images],
        (scene.render.engine, scene.render.resolution_x, scene.camera, bpy.context.object),
        (bpy.data.filepath, bpy.data.is_dirty),
    )

blender_scenes.assembly()
blender_scenes.painted()
bpy.context.view_layer.update()
before = state()
dataset = render_open_scene(objects=[bpy.context.object], views="ring:1@0", size=9, color=True)
assert dataset.read("images")[0, 0, 4, 4].tolist() == [0, 1, 0]
assert dataset.read("mask")[0, 4, 4] == 1
assert state() == before
print("unchanged")
"""


def run(*command, **environment):
    words = [str(word) for word in command]
    env = os.environ | environment
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def program():
    if not (found := shutil.which("blender")):
        pytest.skip("no blender program is on PATH")
    return found


@pytest.fixture(scope="module")
def blender(program):
    """Runs `blender --background`, with the libraries of blender-install or else with ours."""
    path = os.pathsep.join([str(Path(program).parent), os.environ["PATH"]])
    ours = {"PYTHONPATH": os.pathsep.join(sys.path)}
    for flags, extra in (([], {}), (["--python-use-system-env"], ours)):
        start = [program, "--background", *flags]
        probe = ["--python-exit-code", 1, "--python-expr"]
        needs = "import numba, zarr" if flags else "import eigenpose, numba, zarr"
        if run(*start, *probe, needs, PATH=path, **extra).returncode == 0:
            return lambda *words: run(*start, *words, PATH=path, **extra)
    pytest.skip("Blender's Python lacks the libraries; run `eigenpose blender-install`")


@pytest.fixture(scope="module")
def labelled(blender, tmp_path_factory):
    """An assembly with a textured plate, saved by the Blender that will open it."""
    folder = tmp_path_factory.mktemp("scene")
    path, label = folder / "part.blend", quarters_png(folder / "label.png")
    build = "blender_scenes.assembly()\n"
    build += f"blender_scenes.save({str(path)!r}, 'textured', {label!r}, 'BsdfDiffuse')"
    blender("--python-expr", PRELUDE + build)
    return path


def test_the_open_scene_is_rendered_by_cycles(blender, labelled, tmp_path):
    flags = ["--views", "ring:1@0", "--size", 32, "--color", "--objects", "Plane"]
    ran = blender(labelled, "--python", SCRIPT, "--", *flags, "-o", tmp_path / "a.zarr")
    assert ran.returncode == 0, ran.stderr
    dataset = open_dataset(tmp_path / "a.zarr")
    assert dataset.attrs["engine"] == "cycles"
    middles = dataset.read("images")[0, 0, 10:22:11, 10:22:11].astype(float)
    assert np.rot90(middles) == pytest.approx(linear_from_srgb(QUARTERS), abs=0.003)


def test_shards_from_two_blenders_fill_one_dataset(blender, labelled, tmp_path):
    flags = [
        "--views",
        "healpix:1",
        "--size",
        16,
        "--collection",
        "pair",
        "-o",
        tmp_path / "a.zarr",
    ]
    for shard in ("0/2", "1/2"):
        ran = blender(labelled, "--python", SCRIPT, "--", *flags, "--shard", shard)
        assert ran.returncode == 0, ran.stderr
    assert open_dataset(tmp_path / "a.zarr").read("mask").sum(axis=(1, 2)).min() > 10


@pytest.mark.parametrize(
    ("engine", "samples", "reference"),
    # With few samples the engines' noise differs, so Cycles is held to the bpy wheel's Cycles.
    [("direct", 64, "direct"), ("cycles", 64, "direct"), ("cycles", 4, "cycles")],
)
def test_a_model_file_renders_as_it_does_outside(blender, tmp_path, engine, samples, reference):
    if reference == "cycles" and not find_spec("bpy"):
        pytest.skip("the bpy wheel is not installed")
    options = {"views": "ring:2", "size": "32x24", "samples": samples, "lights": "dir:1,2,3"}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    flags += ["--engine", engine, "-o", tmp_path / "a.zarr"]
    ran = blender("--python", SCRIPT, "--", "sample:bracket", *flags)
    assert ran.returncode == 0, ran.stderr
    inside = open_dataset(tmp_path / "a.zarr").read("images").astype(float)
    outside = (
        render_dataset(make_scene("sample:bracket", engine=reference, **options))
        .read("images")
        .astype(float)
    )
    assert np.linalg.norm(inside - outside) < 0.03 * np.linalg.norm(outside)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [(["--objects", "rows"], 1, "did you mean 'row'"), (["--colour"], 2, "--colour")],
)
def test_a_failure_exits_non_zero(blender, labelled, tmp_path, flags, status, message):
    ran = blender(labelled, "--python", SCRIPT, "--", *flags, "-o", tmp_path / "a.zarr")
    assert ran.returncode == status
    assert message in ran.stderr and "Traceback" not in ran.stderr


def test_any_command_runs_when_it_is_named(blender):
    ran = blender("--python", SCRIPT, "--", "info", "sample:mug", "--json")
    assert ran.returncode == 0, ran.stderr
    answer = next(line for line in ran.stdout.splitlines() if line.startswith("{"))
    assert json.loads(answer)["triangles"] > 1000


def test_a_script_in_blender_finds_its_scene_unchanged(blender):
    checkout = str(Path(SCRIPT).with_name("checkout"))  # not the copy that blender-install made
    ours = "import contextlib\nwith contextlib.suppress(ImportError): import eigenpose\n"
    ours += f"sys.modules.pop('eigenpose', None); sys.path.insert(0, {checkout!r})"
    ran = blender("--python-exit-code", 1, "--python-expr", PRELUDE + ours + USER_SCRIPT)
    assert ran.returncode == 0 and "unchanged" in ran.stdout, ran.stderr


@needs_bpy
def test_a_script_with_the_bpy_module_finds_its_scene_unchanged(tmp_path):
    ran = run(sys.executable, "-c", PRELUDE + USER_SCRIPT, BLENDER_USER_SCRIPTS=str(tmp_path))
    assert ran.returncode == 0 and "unchanged" in ran.stdout, ran.stderr


@needs_bpy
def test_the_script_also_runs_under_plain_python(tmp_path):
    path = saved(tmp_path / "a.blend", "assembly")
    flags = [*SMALL, "--objects", "row", "--json", "-o", tmp_path / "a.zarr"]
    ran = run(sys.executable, SCRIPT, path, *flags)
    assert json.loads(ran.stdout)["images"] == 3, ran.stderr
    ran = run(sys.executable, SCRIPT, *flags)
    assert ran.returncode == 1 and "No Blender scene is open" in ran.stderr


def test_a_scene_file_without_models_applies_to_the_open_scene(blender, labelled, tmp_path):
    (tmp_path / "a.toml").write_text('views = "ring:2"\nsize = 12\n')
    flags = [tmp_path / "a.toml", "--size", 10, "-o", tmp_path / "a.zarr"]
    ran = blender(labelled, "--python", SCRIPT, "--", *flags)
    assert ran.returncode == 0, ran.stderr
    assert open_dataset(tmp_path / "a.zarr").read("mask").shape == (2, 10, 10)


def test_blender_install_asks_for_no_second_bpy_and_keeps_numpy():
    wanted = installing._requirements("1.26.4")
    assert "numpy==1.26.*" in wanted and any(each.startswith("zarr") for each in wanted)
    assert not any(each.startswith(("bpy", "pytest", "dask")) for each in wanted)


def test_blender_install_lets_blender_import_the_package(cli, program, tmp_path, monkeypatch):
    wheel = tmp_path / "tiny-1-py3-none-any.whl"  # stands in for the real libraries
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    monkeypatch.setattr(installing, "_requirements", lambda numpy: [wheel])
    monkeypatch.setenv("BLENDER_USER_SCRIPTS", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(program).parent), os.environ["PATH"]]))
    (tmp_path / "modules" / "eigenpose").mkdir(parents=True)
    (theirs := tmp_path / "modules" / "eigenpose" / "notes.txt").touch()
    assert "never replaced" in cli("blender-install", program).err
    theirs.unlink()
    installed = cli("blender-install", program, "--json").json
    assert Path(installed["script"]).is_relative_to(tmp_path)
    packages = {path.parent.name for path in Path(SCRIPT).parents[1].glob("*/py.typed")}
    assert {"core", *packages} <= {path.name for path in Path(installed["folder"]).iterdir()}
    assert cli("blender-install", program, "--json").json == installed
    check = "import eigenpose.scripts.cli as c, tiny; print(c.__file__); c.main(['--version'])"
    ran = run(program, "--background", "--python-exit-code", 1, "--python-expr", check)
    assert ran.returncode == 0 and installed["folder"] in ran.stdout, ran.stderr
    assert "no program" in cli("blender-install", tmp_path / "absent").err
