import json
import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from eigenpose.scripts.cli import main

ROOT = Path(__file__).resolve().parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real models, format samples and photographs."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real-world data folder ../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Prepared models stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EIGENPOSE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def torch():
    """PyTorch, which users need not install, and CI must."""
    if os.environ.get("CI") == "true":
        return import_module("torch")
    return pytest.importorskip("torch", reason='PyTorch is absent: pip install -e ".[torch]"')


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run the command line in this process: cli("info", path, "--json").json."""

    def run(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capfd.readouterr())

    return run
