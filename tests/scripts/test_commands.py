"""`run`, `render` and `info` as users type them."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from runs import EIGENPOSE

from eigenpose.render import open_dataset
from eigenpose.scripts.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_itself(cli, command):
    ran = cli(command, "--help")
    assert ran.status == 0 and "--json" in ran.out


def test_run_takes_the_sample_from_nothing_to_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("run", "--json").json
    assert result["images"] == 9000 and result["evaluation"]["queries"] == 300
    assert result["evaluation"]["median_deg"] < 1 and result["evaluation"]["within_5_deg"] >= 0.95
    assert "data:image" in (tmp_path / "eigenpose-bracket" / "report.html").read_text("utf-8")
    with np.load(result["eigenspace"], allow_pickle=False) as space:
        assert len(space["eigenimages"]) == result["k"]
    assert cli("info", result["eigenspace"], "--json").json["kind"] == "eigenspace"


@pytest.mark.parametrize(
    "options",
    [
        "--views ring:36",
        "--views healpix:4 --method harmonic --k 20",
        "--views ring:24 --lights healpix:1 --ambient 0.2",
        "--views roll:24 --color --orthographic",
    ],
)
def test_run_tests_on_views_that_its_grid_covers(cli, tmp_path, options):
    ran = cli("run", "-o", tmp_path, "--size", "64", *options.split())
    assert ran.status == 0, ran.err
    assert float(re.search(r"median error ([0-9.]+)", ran.out)[1]) < 3


def test_run_spares_a_report_that_is_not_ours(cli, tmp_path):
    (tmp_path / "report.html").write_text("my own page")
    assert cli("run", "-o", tmp_path, "--overwrite").status == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my own page"]


def test_a_folder_gives_a_dataset_per_model_and_goes_on_past_a_bad_one(cli, tmp_path):
    models = tmp_path / "models"
    for name in ("a/part.stl", "b/part.stl", "b/Part.ply", "c é.STL"):
        (models / name).parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box((1, 2, len(name))).export(models / name)
    (models / "bad.stl").write_bytes(b"")
    ran = cli("render", models, "-o", tmp_path / "out", "--views", "ring:2", "--json")
    assert ran.status == 1 and "bad.stl" in ran.err
    assert sum("error" in entry for entry in json.loads(ran.out)) == 1
    names = sorted(open_dataset(path).name for path in (tmp_path / "out").iterdir())
    assert names == ["Part_ply", "a_part_stl", "b_part_stl", "c é"]


def test_flags_override_a_scene_file(cli, tmp_path):
    scene = tmp_path / "Scene.TOML"
    scene.write_text('model = "sample:mug"\nviews = "ring:3"\nsize = 16\ncolor = true\n')
    assert cli("render", scene, "-o", tmp_path / "a.zarr", "--size", "8", "--no-color").status == 0
    assert open_dataset(tmp_path / "a.zarr").arrays["images"].shape == (3, 1, 8, 8)


def test_info_describes_a_model(cli, tmp_path):
    trimesh.creation.box((10, 20, 30)).export(tmp_path / "box.stl")
    plain = cli("info", tmp_path / "box.stl", "--json").json
    assert (plain["triangles"], plain["extents"], plain["unit"]) == (12, [10, 20, 30], None)
    in_metres = cli("info", tmp_path / "box.stl", "--unit", "MM", "--json").json
    assert in_metres["extents"] == pytest.approx([0.01, 0.02, 0.03]) and in_metres["unit"] == "m"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("info nothing.stl", "nothing.stl"),
        ("info nothing.zarr", "does not exist"),
        ("render sample:mug", "--output"),
        ("render sample:mug -o a.zarr --shard 4/3", "4/3"),
        ("render sample:mug -o a.zarr --engine eevee", "direct or cycles"),
        ("render sample:mug -o a.zarr --bounces 2", "--engine cycles"),
        ("run --views healpix", "KIND:N"),
    ],
)
def test_a_mistake_gets_a_short_message_and_no_output(cli, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    ran = cli(*words.split(), "--json")
    assert ran.status != 0 and ran.out == "" and not any(tmp_path.iterdir())
    assert cause in ran.err and len(ran.err.splitlines()) <= 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_long_step_shows_a_progress_bar_only_on_a_terminal(tmp_path):
    import termios

    words = [*EIGENPOSE, "render", "sample:mug", "--views", "healpix:8", "--samples", "16", "-o"]
    slowed = os.environ | {"NUMBA_NUM_THREADS": "1"}  # so that it is long on any machine
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([*words, tmp_path / "a.zarr"], stderr=theirs, check=True, env=slowed)
    os.write(theirs, b"end")
    shown = os.read(ours, 4000)
    os.close(ours), os.close(theirs)
    assert b"render:" in shown and b"%|" in shown
    assert subprocess.run([*words, tmp_path / "a.zarr"], capture_output=True).stderr == b""


def test_run_explains_the_large_angles_of_a_symmetric_part(cli, tmp_path):
    trimesh.creation.cone(1, 3, sections=64).export(tmp_path / "cone.stl")
    ran = cli("run", tmp_path / "cone.stl", "-o", tmp_path, "--views", "so3:3", "--size", "48")
    assert float(re.search(r"symmetric part; median surface error ([0-9.]+)", ran.out)[1]) < 1
