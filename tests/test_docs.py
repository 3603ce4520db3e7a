"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from eigenpose.scenes.options import OPTIONS
from eigenpose.scripts.cli import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch, request):
    if "coil-100" in page.read_text(encoding="utf-8"):
        (tmp_path / "coil-100").symlink_to(request.getfixturevalue("data") / "photos" / "coil-100")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "toml":
            if named := re.match(r"# (\S+\.toml)", code):
                Path(named[1]).write_text(code, encoding="utf-8")
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("eigenpose "):
                    ran = cli(*shlex.split(line, comments=True)[1:])
                    assert ran.status == 0, f"{line}\n{ran.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_command_and_scene_option_is_documented():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    wanted = [f"`{name}" for name in COMMANDS] + [f"--{o.replace('_', '-')}" for o in OPTIONS]
    assert [word for word in wanted if word not in text] == []
