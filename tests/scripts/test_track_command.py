"""`eigenpose track`, from files to files."""

import csv
import json
import shutil
from contextlib import closing

import numpy as np
import pytest
import trimesh
from moving_scenes import LENS, course, is_right, model, shoot
from PIL import Image

from eigenpose.core import Rigid
from eigenpose.core.video import Footage, VideoWriter
from eigenpose.detection.tracking import track_video

TRUTH = course(8)
CAMERA = "--intrinsics", f"{LENS.fx},{LENS.fy},{LENS.cx},{LENS.cy}"
PART = "--model", "=brick.stl", "--unit", "mm", *CAMERA, "--start", "start.json"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Eight frames of a brick and one without, as a video and as a folder with depth."""
    folder, brick = tmp_path_factory.mktemp("track"), model("brick")
    trimesh.Trimesh(1000 * brick.vertices, brick.faces).export(folder / "=brick.stl")
    start = {"rotation": TRUTH.rotation[0].tolist(), "translation": TRUTH.translation[0].tolist()}
    (folder / "start.json").write_text(json.dumps(start), encoding="utf-16")
    for name in ("rgb", "depth"):
        (folder / name).mkdir()
    with closing(VideoWriter(folder / "clip.mp4")) as writer:
        for index, poses in enumerate([*({"brick": pose} for pose in TRUTH), {}]):
            image, depth = shoot(poses, index)
            writer.write(image, 0.04 * index)
            Image.fromarray(image).save(folder / f"rgb/{index + 5}.png")
            Image.fromarray(np.rint(1e4 * depth).astype("u2")).save(folder / f"depth/{index}.png")
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))
    return tmp_path / "here"


def test_a_video_becomes_a_table_and_an_overlay(cli, here):
    for _ in range(2):  # its own files are replaced
        ran = cli("track", "clip.mp4", *PART, "-o", "out/poses.csv", "--video", "out/overlay.mp4")
        assert "seen in 8 of 9 frames" in ran.out, ran.err
    *rows, last = csv.DictReader((here / "out/poses.csv").read_text().splitlines())
    for index, row in enumerate(rows):
        xyzw, place = (
            [float(row[k + a]) for a in axes] for k, axes in (("q", "xyzw"), ("t", "xyz"))
        )
        assert is_right(Rigid.from_quaternion_xyzw(np.array(xyzw), place), TRUTH[index])
        assert float(row["time"]) == pytest.approx(0.04 * index) and float(row["confidence"]) > 0.5
    assert list(last.values()) == ["8", "0.320000", "'=brick", "1", *[""] * 8]
    pairs = zip(Footage("clip.mp4"), Footage("out/overlay.mp4"), strict=True)
    drawn = [(abs(a.capture.srgb - b.capture.srgb.astype(int)) > 80).sum() for a, b in pairs]
    assert min(drawn[:8]) > 300 and drawn[8] == 0


def test_a_folder_with_depth_is_printed_as_json(cli, here):
    entries = cli("track", "rgb", *PART, "--depth", "depth", "--depth-scale", 1e-4, "--json").json
    assert [(each["frame"], each["lost"]) for each in entries] == [(i, i == 8) for i in range(9)]
    found = np.array([each["translation"] for each in entries[:8]])
    assert abs(found - TRUTH.translation).max() < 0.003
    assert entries[0]["unit"] == "m" and entries[8]["rotation"] is None


def test_each_row_is_on_disk_before_the_next_frame_is_read(here):
    options = {"unit": "mm", "start": "start.json", "output": "poses.csv"}
    for count, _ in enumerate(track_video("clip.mp4", "=brick.stl", LENS, **options), 1):
        assert (here / "poses.csv").read_text().count("\n") == 1 + count


def test_a_broken_frame_ends_the_run_with_the_results_so_far(cli, here):
    (here / "rgb/8.png").write_bytes(b"")
    ran = cli("track", "rgb", *PART, "--json", "-o", "poses.csv")
    assert ran.status == 1 and "8.png" in ran.err
    assert len(json.loads(ran.out)) == 3 == (here / "poses.csv").read_text().count("\n") - 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-o", "start.json"), "never replaced"),
        (("--video", "clip.mp4"), "different files"),
        (("--video", "overlay.gif"), "must end in"),
        (("--start", "=brick.stl"), "not valid JSON"),
        (("--intrinsics", "800,800,640,480", "-o", "old.csv"), "far from the centre"),
    ],
)
def test_a_mistake_is_explained_and_costs_no_file(cli, here, words, message):
    (here / "old.csv").write_text("frame,time,object,lost,tx,ty,tz,qx,qy,qz,qw,confidence\n0\n")
    before = {file: file.read_bytes() for file in here.glob("*.*")}
    ran = cli("track", "clip.mp4", *PART, *words)
    assert ran.status == 1 and message in ran.err
    assert {file: file.read_bytes() for file in here.glob("*.*")} == before
