"""The command line as a whole process, and what `run` and `info` make of their words."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pytest
import trimesh
from PIL import Image
from runs import EIGENPOSE

from eigenpose.core import srgb_from_linear
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene

# The two ways in which compiling defeats Python's own handling of Ctrl-C.
BUSY = """
import ctypes, sys, threading, time
from pathlib import Path
from eigenpose.core.replacing import drafting
from eigenpose.scripts import cli

def wait():
    print(flush=True)
    time.sleep(60)

def main():
    with drafting(Path(sys.argv[2])) as draft:
        draft.write_text("half")
        if sys.argv[1] == "callback":
            ctypes.CFUNCTYPE(None)(wait)()
            time.sleep(60)
        else:
            (thread := threading.Thread(target=wait)).start()
            threading.Event().wait(60)

cli.main = main
cli.program()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("where", ["callback", "thread"])
def test_ctrl_c_ends_a_program_that_would_not_heed_it(tmp_path, where):
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command, pipe = [sys.executable, "-c", BUSY, where, tmp_path / "out"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, preexec_fn=heed) as run:
        run.stdout.readline()
        time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=30)[1]
    assert run.returncode == 130 and said.count("Interrupted") == 1 and "Traceback" not in said
    assert not any(tmp_path.iterdir())


def test_a_console_that_lacks_a_names_letters_gets_them_escaped(tmp_path):
    words = "render", "sample:mug", "--views", "ring:1", "--size", "4", "-o", "齿轮.zarr"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    said = subprocess.check_output([*EIGENPOSE, *words], cwd=tmp_path, env=environment)
    assert said.startswith(rb"\u9f7f\u8f6e.zarr: 1 images")


@pytest.mark.parametrize(
    "words", ["--energy 90", "--k 0", "--views random:9 --method harmonic", "--energy-step -1"]
)
def test_run_refuses_a_bad_build_before_it_renders(cli, tmp_path, words):
    refused = cli("run", "-o", tmp_path / "out", *words.split())
    assert refused.status == 1 and not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["render", "run"])
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--views ring:10000000", "in one turn"),
        ("--views random:10000000", "GB free"),
        ("--views ring:1 --lights ring:10000000", "values in one view"),
    ],
)
def test_ten_million_images_that_cannot_fit_are_refused_before_they_are_planned(
    cli, tmp_path, monkeypatch, command, option, cause
):
    # Room for the images, were there no masks.
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 2e10}))
    cli(command, "absent.stl", "-o", tmp_path / "a")  # so that importing is not counted
    tracemalloc.start()
    refused = cli(command, "sample:bracket", "-o", tmp_path / "a", *option.split())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in refused.err and peak < 50e6 and not any(tmp_path.iterdir())


def test_run_builds_as_its_scene_file_says_unless_a_flag_says_otherwise(cli, tmp_path):
    file = tmp_path / "a.toml"
    file.write_text("model = 'sample:mug'\nviews = 'ring:12'\nsize = 24\n[build]\nenergy = 90")
    assert "energy" in cli("run", file, "-o", tmp_path / "out").err
    assert cli("run", file, "-o", tmp_path / "out", "--k", "3", "--json").json["k"] == 3


def test_info_names_a_models_symmetries(cli, tmp_path):
    trimesh.creation.box((1, 2, 3)).export(tmp_path / "box.stl")
    assert len(cli("info", tmp_path / "box.stl", "--json").json["symmetries_discrete"]) == 3
    assert "2-fold" in cli("info", tmp_path / "box.stl").out


def test_info_saves_a_sheet_of_a_datasets_images(cli, tmp_path):
    dataset = render_dataset(make_scene("sample:mug", views="ring:3", size=16), tmp_path / "a.zarr")
    assert cli("info", tmp_path / "a.zarr", "--picture", tmp_path / "a.png").status == 0
    sheet = np.asarray(Image.open(tmp_path / "a.png"))
    last = np.asarray(Image.fromarray(sheet).resize((48, 16), Image.Resampling.BOX))[:, 32:, 0]
    assert np.abs(last - srgb_from_linear(dataset[2]["image"]).astype(float)).mean() < 5
