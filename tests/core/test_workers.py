"""Sharing a machine and a process with others."""

import math
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from eigenpose.core import workers
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene

V1 = "cpu/{}cpu.cfs_quota_us", "cpu/{}cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "200000 100000\n", "a/b/cpu.max": "max 100000\n"}, 2),
        ("0::/a/b", {"a/cpu.max": "200000 100000\n", "a/b/cpu.max": "50000 100000\n"}, 0.5),
        ("4:cpu,cpuacct:/docker/1f", {V1[0].format(""): "300000\n", V1[1].format(""): "100000"}, 3),
        ("4:cpu:/job", {V1[0].format("job/"): "100000\n", V1[1].format("job/"): "50000\n"}, 2),
        ("4:cpu:/", {V1[0].format(""): "-1\n", V1[1].format(""): "100000\n"}, math.inf),
        ("0::/", {}, math.inf),
    ],
)
def test_a_containers_quota_is_read_from_either_kind_of_control_group(
    tmp_path, groups, files, cores
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups + "\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert workers.cpu_quota(tmp_path) == cores


@pytest.mark.parametrize(("quota", "threads"), [(0.5, 1), (2.5, 3), (math.inf, 64)])
def test_the_thread_count_follows_the_quota(monkeypatch, quota, threads):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(workers, "cpu_quota", lambda: quota)
    assert workers.thread_count() == threads


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_is_restored_when_the_first_caller_in_is_not_the_last_out():
    with threadpool_limits(2, "blas"):
        if (before := blas_threads()) <= {1}:
            pytest.skip("this BLAS has one thread only")
        first, second = workers.one_blas_thread(), workers.one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_rendering_from_threads_never_touches_the_hosts_warning_filters(tmp_path, monkeypatch):
    scene = make_scene("sample:bracket", views="ring:2", size=8)
    render_dataset(scene, tmp_path / "warm.zarr")  # Numba's compiler, under its lock, does
    entered, enter = [], warnings.catch_warnings.__enter__
    monkeypatch.setattr(
        warnings.catch_warnings,
        "__enter__",
        lambda self: entered.append(threading.current_thread()) or enter(self),
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: render_dataset(scene, tmp_path / f"{i}.zarr"), range(4)))
    assert not entered


LOOP = """
import sys, tempfile
if "read-only" in sys.argv:  # Numba learns whether it may write in a folder by trying this
    real = tempfile.TemporaryFile
    def refusing(dir):
        if "eigenpose-cache" not in str(dir):
            raise PermissionError(dir)
        return real(dir=dir)
    tempfile.TemporaryFile = refusing
from eigenpose.core.compiling import exact
@exact
def double(x):
    return 2 * x
print(double(21), len(double.stats.cache_hits))
"""


@pytest.fixture
def loop(tmp_path):
    """Runs a compiled loop in a new process, and gives its answer and its hits in the cache."""
    (tmp_path / "loop.py").write_text(LOOP)
    environment = os.environ | {"TMPDIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, tmp_path / "loop.py"]
    return lambda *words: subprocess.check_output([*command, *words], env=environment).split()


def test_a_truncated_cache_is_compiled_again_and_mended(loop, tmp_path):
    assert loop() == [b"42", b"0"]
    for kind in ("nbi", "nbc"):
        [file] = tmp_path.rglob(f"*.{kind}")
        os.truncate(file, file.stat().st_size // 2)
        assert loop() == [b"42", b"0"]
    assert loop() == [b"42", b"1"]


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")
def test_a_read_only_install_and_home_cache_in_a_folder_that_only_the_user_can_write(
    loop, tmp_path
):
    assert [loop("read-only"), loop("read-only")] == [[b"42", b"0"], [b"42", b"1"]]
    next(tmp_path.glob("eigenpose-cache-*")).chmod(0o777)
    assert loop("read-only") == [b"42", b"0"]
