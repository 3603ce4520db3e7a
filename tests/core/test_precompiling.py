"""Helpers that compile ahead. Whatever becomes of them, the command gives its result."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

from eigenpose.core import precompiling
from eigenpose.scripts.cli import LOOPS
from eigenpose.scripts.commands import Outcome

LISTING = {
    "tasks": {"test": ["core.half:_narrow_all", "core.half:gone", "core.half:_widen_all"]},
    "signatures": {
        "core.half:_narrow_all": [["float32 1 C", "uint16 1 C"]],
        "core.half:gone": [["int64"]],
        "core.half:_widen_all": [["int64"], ["uint16 1 C", "float32 1 C"]],
    },
}
PROGRAM = """
import pathlib, signal, sys, time, numpy
from eigenpose.core import half
from eigenpose.core.precompiling import compiling_ahead
from eigenpose.scripts.interrupting import heed_ctrl_c
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
heed_ctrl_c()
with compiling_ahead(pathlib.Path("loops.json"), "test") as schedule:
    narrow = half.to_half(numpy.float32([1.5]))
    helpers = [helper._process for helper in schedule._helpers]
    print(*(helper.pid for helper in helpers), flush=True)
    if "kill" in sys.argv:
        helpers[0].kill()
    while "stay" in sys.argv or any(helper.poll() is None for helper in helpers):
        time.sleep(0.02)
    print(half.to_single(narrow)[0], len(half._widen_all.stats.cache_hits))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "loops.json").write_text(json.dumps(LISTING))
    usual = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2", "TMPDIR": str(tmp_path)}

    def begin(*words, **settings):
        command, env = [sys.executable, "-c", PROGRAM, *words], os.environ | usual | settings
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return begin


def outcome(process):
    """The number of helpers, the result, and the later loop's hits in the cache."""
    helpers, last = process.communicate(timeout=120)[0].splitlines()
    return len(helpers.split()), *last.split()


def test_a_helper_compiles_what_follows_and_none_starts_once_it_is_cached(start):
    assert outcome(start()) == (1, "1.5", "1")
    assert outcome(start()) == (0, "1.5", "1")


def test_one_core_has_no_helper(start):
    assert outcome(start(NUMBA_NUM_THREADS="1")) == (0, "1.5", "0")


def test_a_helper_that_dies_is_not_waited_for(start):
    assert outcome(start("kill"))[:2] == (1, "1.5")


@pytest.mark.skipif(not hasattr(numba.config, "CACHE_LOCATOR_CLASSES"), reason="an older Numba")
def test_a_helper_finds_the_private_cache_of_a_read_only_install(start, tmp_path):
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert outcome(start(**nowhere)) == (1, "1.5", "1")
    assert len(list(tmp_path.glob("eigenpose-cache*/*/*.nbc"))) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_no_helper_outlives_the_command(start, tmp_path, ending):
    with start("stay") as process:
        state = Path("/proc", process.stdout.readline().strip(), "cmdline")
        process.send_signal(getattr(signal, ending))
        try:
            process.wait(120)
        finally:
            process.kill()

    def running():
        try:
            return bool(state.read_bytes())
        except OSError:
            return False

    deadline = time.monotonic() + 120
    while running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running() and not list(tmp_path.glob("eigenpose-*"))


def test_types_come_back_from_plain_data():
    frozen = np.zeros((2, 3), bool)
    frozen.flags.writeable = False
    arrays = frozen, np.zeros((4, 4), np.uint8).T, np.zeros((4, 4))[:, 1]
    for value in (*arrays, (1, 2), (np.float32(1), True, None), Outcome(arrays, 2.0)):
        kind = numba.typeof(value)
        data = json.loads(json.dumps(precompiling.type_as_data(kind)))
        assert precompiling.type_from_data(data) == kind


@pytest.mark.parametrize("task", json.loads(LOOPS.read_bytes())["tasks"])
def test_the_list_of_loops_is_not_far_out_of_date(task):
    """If this fails, run benchmarks/list_loops.py."""

    def fits(name, signatures):
        try:
            return precompiling._find(name).py_func.__code__.co_argcount == len(signatures[0])
        except (AttributeError, ImportError):
            return False

    loops = precompiling.listed_loops(LOOPS, task)
    assert sum(map(fits, loops, loops.values())) > len(loops) / 2


def test_an_exact_loop_stays_exact_when_compiled_in_the_course_of_a_fast_one(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from eigenpose.core.compiling import exact, fast\n"
        "@exact\ndef lost(x, large):\n    return x + large - large\n"
        "@fast\ndef outer(x):\n    return lost(x, x)\n"
        "outer(1.0)\nprint(lost(1.0, 1e30))\n"
    )
    assert float(subprocess.check_output([sys.executable, tmp_path / "loops.py"])) == 0
