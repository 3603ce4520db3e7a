"""What a wheel holds and needs, and which way the packages import each other."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["core", "scenes", "render", "alignment", "decomposition", "detection", "scripts"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
MODULE_NAME = re.compile(r"(eigenpose\.|\.\.+)\w[\w.]*")  # for import_module, or a child process
# Where a library is installed under another name than it is imported by.
DISTRIBUTIONS = {
    "PIL": "pillow",
    "_cycles": "bpy",
    "collada": "pycollada",
    "distributed": "dask",
    "mujoco": "mujoco_core",
    "sklearn": "scikit_learn",
    "yaml": "pyyaml",
}


def test_a_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        f"eigenpose/{f.relative_to(source).as_posix()}" for f in source.rglob("*") if f.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("eigenpose/")} == expected
        wheel.extractall(tmp_path / "site")
    (tmp_path / "scenes.py").write_text("raise SystemExit('shadowed')")
    code = "import eigenpose.scenes as s; print(s.__file__, s.make_scene('sample:mug').n_views)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert said.startswith(str(tmp_path / "site")) and said.endswith(" 9000\n")


def imported_by(source, package):
    """The full names that a file of `package` imports, anywhere in it, or holds in a string."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and MODULE_NAME.fullmatch(str(node.value)):
            yield resolve_name(node.value, package)


def imported_in(package):
    return {
        name
        for file in (ROOT / package).rglob("*.py")
        for name in imported_by(
            file.read_bytes(), ".".join(("eigenpose", *file.parent.relative_to(ROOT).parts))
        )
    }


@pytest.mark.parametrize(
    "source",
    [
        "from ...detection import Detector",
        "from ... import detection",
        "import eigenpose.detection",
        "from eigenpose import detection",
        "def f():\n    from eigenpose.detection.bop import score_bop",
        "import_module('...detection', __package__)",
        "child.call('eigenpose.detection.bop', 'score_bop')",
    ],
)
def test_every_way_to_import_is_seen(source):
    [name] = imported_by(source, "eigenpose.render.direct")
    assert name.split(".")[:2] == ["eigenpose", "detection"]


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_those_before_it(package):
    reached = {name.split(".")[1] for name in imported_in(package) if name.startswith("eigenpose.")}
    assert package in reached
    assert reached <= set(PACKAGES[: PACKAGES.index(package) + 1])


def test_every_package_is_installed():
    assert list(PROJECT["tool"]["setuptools"]["package-dir"].values()) == PACKAGES
    assert {file.parent.name for file in ROOT.glob("*/__init__.py")} == set(PACKAGES)


def test_the_dependencies_are_the_libraries_that_are_imported():
    project = PROJECT["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {re.match(r"[\w-]+", each)[0].lower().replace("-", "_") for each in wanted}
    modules = {name.partition(".")[0] for package in PACKAGES for name in imported_in(package)}
    libraries = modules - set(sys.stdlib_module_names) - {"eigenpose"}
    used = {DISTRIBUTIONS.get(name, name.lower()) for name in libraries}
    # bpy is imported by its name, and the manual opens datasets with zarr.
    assert used | {"bpy", "zarr"} == declared


def test_the_benchmark_runner_names_every_benchmark():
    def runs_alone(file):
        return '__name__ == "__main__"' in file.read_text(encoding="utf-8")

    folder = ROOT / "benchmarks"
    programs = {file.stem for file in folder.glob("*.py") if runs_alone(file)}
    tools = {name for name in programs if re.fullmatch(r"run|list_loops|fit_\w+|\w+_peer", name)}
    runner = [sys.executable, folder / "run.py", "--list"]
    assert set(subprocess.check_output(runner, text=True).split()) == programs - tools


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import eigenpose.scripts.cli", "numpy"),
        ("import eigenpose.scripts.commands.run", "numba zarr scipy"),
        ("import eigenpose.decomposition", "bpy healpy zarr matplotlib sklearn"),
        ("import eigenpose.detection", "av bpy matplotlib mujoco OpenEXR sklearn"),
    ],
)
def test_slow_libraries_load_only_when_needed(code, unwanted):
    probe = f"{code}; import sys; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""
