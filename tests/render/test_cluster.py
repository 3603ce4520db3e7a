"""Rendering and building on a real Dask scheduler with two worker processes, on loopback."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from runs import EIGENPOSE, chunk_files, contents, wait_for

from eigenpose.decomposition import load_eigenspace

distributed = pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
RENDER = ["render", "sample:bracket", "--views", "so3:3", "--size", "160"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    file, processes = tmp_path / "scheduler.json", []

    def start(*words):
        processes.append(subprocess.Popen([*DASK, *words, *LOCAL], stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start(
                "worker",
                address,
                "--nthreads",
                "1",
                "--no-nanny",
                "--local-directory",
                str(tmp_path),
            )
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cli, cluster, tmp_path):
    address, workers = cluster
    local, remote = tmp_path / "local" / "a.zarr", tmp_path / "remote" / "a.zarr"
    assert cli(*RENDER, "-o", local).status == 0

    for method in ("auto", "harmonic"):
        words = ["build", local, "--k", "9", "--method", method]
        assert cli(*words, "-o", tmp_path / "local.npz").status == 0
        assert cli(*words, "-o", tmp_path / "remote.npz", "--scheduler", address).status == 0
        a, b = (load_eigenspace(tmp_path / name) for name in ("local.npz", "remote.npz"))
        np.testing.assert_allclose(a.energy, b.energy, atol=5e-4)
        spans = (space.eigenimages[:7].reshape(7, -1).T for space in (a, b))
        assert np.median(scipy.linalg.subspace_angles(*spans)) < 0.02

    with subprocess.Popen([*EIGENPOSE, *RENDER, "-o", remote, "--scheduler", address]) as run:
        wait_for(lambda: len(chunk_files(remote / "images")) >= 6)
        workers[0].kill()
        assert len(chunk_files(remote / "images")) < 54
    assert run.returncode == 0
    assert contents(remote) == contents(local)


def test_a_scheduler_that_does_not_answer_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("eigenpose.core.workers._CONNECT_S", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        failed = cli(*RENDER, "-o", tmp_path / "a.zarr", "--scheduler", address)
    assert failed.status == 1 and f"No Dask scheduler answers at {address}" in failed.err
