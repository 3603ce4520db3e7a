"""What a wheel holds, and which way the packages import each other."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["core", "scenes", "render", "alignment", "decomposition", "detection", "scripts"]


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


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_those_before_it(package):
    reached = set()
    for file in (ROOT / package).rglob("*.py"):
        to_root = len(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == to_root:
                reached.add(node.module.partition(".")[0])
    assert reached <= set(PACKAGES[: PACKAGES.index(package)])


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import eigenpose.scripts.cli", "numpy"),
        ("import eigenpose.scripts.commands.run", "numba zarr trimesh scipy"),
        ("import eigenpose.decomposition", "bpy healpy zarr trimesh matplotlib"),
    ],
)
def test_slow_libraries_load_only_when_needed(code, unwanted):
    probe = f"{code}; import sys; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""
