"""Faults injected into real runs: kills, a full disk, damage, rivals, shards and limits."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import trimesh
import zarr
from runs import EIGENPOSE, chunk_files, contents, wait_for

from eigenpose.render import open_dataset, render_dataset
from eigenpose.render.pipeline import Renderer
from eigenpose.scenes import EigenposeError, load_model, make_scene

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

OPTIONS = ["--views", "so3:3", "--size", "160", "--passes", "depth"]  # 1944 views, 54 chunks
SMALL = ["--views", "healpix:2", "--size", "256"]  # 3 chunks


def command(path, *more):
    return [*EIGENPOSE, "render", "sample:bracket", "-o", str(path), *OPTIONS, *more]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "a.zarr"
    subprocess.run(command(path), check=True)
    return contents(path)


@pytest.fixture
def small(cli, tmp_path):
    assert cli("render", "sample:bracket", "-o", tmp_path / "a.zarr", *SMALL).status == 0
    return tmp_path / "a.zarr"


@pytest.fixture
def rendered(monkeypatch):
    """The runs of views that get rendered in this process."""
    runs, render = [], Renderer.__call__
    monkeypatch.setattr(Renderer, "__call__", lambda *a: runs.append(a[1]) or render(*a))
    return runs


@pytest.mark.parametrize(
    ("how", "after"), [(signal.SIGKILL, 1), (signal.SIGKILL, 20), (signal.SIGINT, 5)]
)
def test_a_stopped_run_is_refused_then_finished(cli, tmp_path, whole, rendered, how, after):
    path = tmp_path / "a.zarr"
    # A test run in the background would otherwise pass on a shell's ignoring of Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command(path), stderr=subprocess.PIPE, text=True, preexec_fn=heed) as run:
        wait_for(lambda: len(chunk_files(path / "depth")) >= after)
        run.send_signal(how)
        assert "Traceback" not in run.communicate()[1] and run.returncode != 0
    info = cli("info", path, "--json").json
    assert not info["complete"] and 0 < info["views_done"] < info["views"]
    assert np.isnan(zarr.open_group(path, mode="r")["images"][-1]).all()
    for words in (
        ["build", path, "-o", tmp_path / "s.npz"],
        ["export", path, "-o", tmp_path / "e", "--format", "png"],
    ):
        refused = cli(*words)
        assert refused.status == 1 and "unfinished" in refused.err and "again" in refused.err
    assert cli("render", "sample:bracket", "-o", path, *OPTIONS).status == 0
    assert sum(run.stop - run.start for run in rendered) == info["views"] - info["views_done"]
    assert contents(path) == whole


def test_a_kill_while_the_store_is_made_leaves_nothing_in_the_way(cli, tmp_path, whole):
    path = tmp_path / "a.zarr"
    with subprocess.Popen(command(path)) as run:
        wait_for(lambda: any(tmp_path.iterdir()))
        run.kill()
    assert cli("render", "sample:bracket", "-o", path, *OPTIONS).status == 0
    assert contents(path) == whole


def test_a_full_disk_gives_a_message_and_the_run_resumes(cli, tmp_path, whole, monkeypatch):
    path, real_open, room = tmp_path / "a.zarr", Path.open, [40]

    def open_on_full_disk(self, mode="r", *args, **kwargs):
        file = real_open(self, mode, *args, **kwargs)
        if "w" in mode and path in self.parents:
            room[0] -= 1
            if room[0] < 0:
                with file:
                    file.write(b"half a chunk")
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return file

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_full_disk)
        failed = cli("render", "sample:bracket", "-o", path, *OPTIONS)
    assert failed.status == 1 and "No space left" in failed.err and str(path) in failed.err
    assert 0 < cli("info", path, "--json").json["views_done"] < 1944
    assert cli("render", "sample:bracket", "-o", path, *OPTIONS).status == 0
    assert contents(path) == whole


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    "chunk", ["images/c.1.0.0.0", "mask/c.2.0.0", "camera_from_object/c.0.0.0"]
)
@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        flip_a_bit,
        lambda file: os.truncate(file, 0),
        lambda file: os.truncate(file, 99),
    ],
    ids=["lost", "flipped", "empty", "cut"],
)
def test_a_harmed_chunk_is_named_and_repaired(cli, small, rendered, chunk, harm):
    before = contents(small)
    harm(small / chunk)
    ran = cli("info", small, "--json")
    assert ran.status == 1 and (info := json.loads(ran.out))["damaged"]
    assert not info["complete"] and info["missing_chunks"] + info["damaged_chunks"] == [chunk]
    with pytest.raises(EigenposeError, match=chunk):
        list(open_dataset(small))
    assert cli("render", "sample:bracket", "-o", small, *SMALL).status == 0
    assert contents(small) == before and len(rendered) <= 1


def test_a_lost_array_is_named_and_repaired(cli, small):
    before = contents(small)
    shutil.rmtree(small / "mask")
    with pytest.raises(EigenposeError, match="mask"):
        open_dataset(small)
    assert cli("render", "sample:bracket", "-o", small, *SMALL).status == 0
    assert contents(small) == before


def test_a_chunk_lost_after_opening_is_not_read_as_an_image(small):
    dataset = open_dataset(small)
    (small / "images/c.0.0.0.0").unlink()
    with pytest.raises(EigenposeError, match=r"images/c\.0"):
        dataset[0]


def test_another_scene_is_refused_by_name_unless_overwritten(cli, small):
    before, words = contents(small), ["render", "sample:bracket", "-o", small, *SMALL]
    refused = cli(*words, "--roughness", "0.5")
    assert refused.status == 1 and "roughness is 0.3 there and 0.5 here" in refused.err
    assert cli(*words, "--overwrite", "--device", "cuda").status == 1
    assert contents(small) == before
    assert cli(*words, "--roughness", "0.5", "--overwrite").status == 0
    assert open_dataset(small).attrs["scene"]["material"]["roughness"] == 0.5
    assert [entry.name for entry in small.parent.iterdir()] == ["a.zarr"]


def test_a_changed_model_file_is_refused(cli, tmp_path):
    words = ["render", tmp_path / "part.stl", "-o", tmp_path / "a.zarr", "--views", "ring:2"]
    trimesh.creation.box((1, 2, 3)).export(tmp_path / "part.stl")
    assert cli(*words).status == 0
    trimesh.creation.box((1, 2, 3.01)).export(tmp_path / "part.stl")
    refused = cli(*words)
    assert refused.status == 1 and "the model has changed" in refused.err


@pytest.mark.parametrize("kind", ["folder", "file", "other zarr", "notes in a dataset"])
def test_overwrite_spares_what_is_not_ours(cli, small, tmp_path, kind):
    path = small if kind == "notes in a dataset" else tmp_path / "thesis"
    if kind == "other zarr":
        zarr.create_group(path)
    elif kind == "file":
        path.write_text("years of work")
    else:
        path.mkdir(exist_ok=True)
        (path / "notes.txt").write_text("years of work")
    before = contents(tmp_path)
    refused = cli("render", "sample:mug", "-o", path, "--views", "ring:2", "--overwrite")
    assert refused.status == 1 and str(path) in refused.err
    assert contents(tmp_path) == before


def test_two_runs_at_once_give_one_right_dataset(tmp_path, whole):
    runs = [subprocess.Popen(command(tmp_path / "a.zarr")) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert contents(tmp_path / "a.zarr") == whole


def test_a_dataset_being_written_cannot_be_overwritten(cli, tmp_path, whole):
    path = tmp_path / "a.zarr"
    with subprocess.Popen(command(path)) as run:
        wait_for(lambda: chunk_files(path / "images"))
        run.send_signal(signal.SIGSTOP)
        refused = cli("render", "sample:mug", "-o", path, "--views", "ring:2", "--overwrite")
        run.send_signal(signal.SIGCONT)
    assert refused.status == 1 and "Another run" in refused.err
    assert contents(path) == whole


@pytest.mark.parametrize("first", [0, 1])
def test_shards_fill_one_dataset_even_over_an_old_one(small, whole, first):
    shards = [f"{i}/3" for i in range(first, first + 3)]
    runs = [subprocess.Popen(command(small, "--shard", s, "--overwrite")) for s in shards[:2]]
    assert [run.wait() for run in runs] == [0, 0]
    with pytest.raises(EigenposeError, match="1,296 of 1,944"):
        open_dataset(small)
    subprocess.run(command(small, "--shard", shards[2], "--overwrite"), check=True)
    assert contents(small) == whole


@pytest.mark.parametrize("threads", ["1", "5"])
def test_the_thread_count_changes_nothing(tmp_path, whole, threads):
    environment = os.environ | {"NUMBA_NUM_THREADS": threads}
    subprocess.run(command(tmp_path / "a.zarr"), check=True, env=environment)
    assert contents(tmp_path / "a.zarr") == whole


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        (["--views", "so3:5000"], "10,000,000"),
        (["--size", "1000000"], "8,192"),
        (["--views", "so3:50", "--size", "8192"], "GB free"),
    ],
)
def test_an_impossible_request_is_refused_before_anything_is_written(
    cli, tmp_path, options, figure
):
    refused = cli("render", "sample:bracket", "-o", tmp_path / "new" / "a.zarr", *options)
    assert refused.status == 1 and figure in refused.err and not any(tmp_path.iterdir())


def test_a_newer_format_is_refused_by_name(cli, small):
    metadata = json.loads((small / "zarr.json").read_text())
    metadata["attributes"]["format_version"] = 3
    (small / "zarr.json").write_text(json.dumps(metadata))
    for words in (["info", small], ["render", "sample:bracket", "-o", small, *SMALL]):
        assert "dataset format 3" in cli(*words).err


def test_shards_that_race_to_replace_a_dataset_lose_none_of_their_work(tmp_path, monkeypatch):
    monkeypatch.setattr("eigenpose.render.dataset.layout._CHUNK_VALUES", 64)
    model, path = load_model("sample:bracket"), tmp_path / "a.zarr"
    for turn in range(12):
        scene = make_scene(model, views="random:6", size=8, seed=turn)
        render = partial(render_dataset, scene, path, overwrite=True)
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda i, render=render: render(shard=(i, 6)), range(6)))
        assert np.array_equal(open_dataset(path).read("mask"), render_dataset(scene).read("mask"))
