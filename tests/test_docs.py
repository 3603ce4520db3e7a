"""The manual's examples run, its links lead somewhere, and its reference pages are whole."""

import re
from importlib import import_module

import examples
import numpy as np
import pytest
from examples import PAGES, ROOT, blocks, commands, read

from eigenpose.core import Rigid
from eigenpose.render import open_dataset
from eigenpose.render.generating.samples import sample_stage
from eigenpose.scenes import angle_between_deg
from eigenpose.scenes.options import OPTIONS
from eigenpose.scripts.cli import COMMANDS, _parser

README, *MANUAL = PAGES


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(read(page))], ids=name_of)
def test_the_examples_run(page, cli, tmp_path, monkeypatch, request):
    if "coil-100" in read(page):
        (tmp_path / "coil-100").symlink_to(request.getfixturevalue("data") / "photos" / "coil-100")
    monkeypatch.chdir(tmp_path)
    examples.run(blocks(read(page)), cli)


def table(path):
    """A CSV file as records. NumPy renames the column `file` to `file_`."""
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def columns(rows, names):
    return np.stack([rows[name] for name in names.split()], axis=-1)


def test_the_readme_does_its_four_jobs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = examples.run(blocks(read(README)), cli)

    surest = np.array(re.search(r"translation(.*) m\n", printed["detect"])[1].split(), float)
    stage, tracked = sample_stage(), table("poses.csv")
    [bracket] = [each for each in stage.labelled if each.model.name == "bracket"]
    truth = stage.camera_from_world @ bracket.world_from_object
    assert np.linalg.norm(truth.translation[0] - surest) < 0.02

    rotations = Rigid.from_quaternion_xyzw(columns(tracked, "qx qy qz qw")).rotation
    assert angle_between_deg(rotations, truth.rotation).max() < 5
    assert np.abs(columns(tracked, "tx ty tz") - truth.translation).max() < 0.05
    assert len(open_dataset("scenes.zarr")) == 20

    for result in ("found.png", "tracked.mp4", "eigenpose-bracket/report.html"):
        assert (tmp_path / result).stat().st_size > 1000


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_for_the_readers_own_files_are_well_formed(page):
    for _, code in blocks(read(page), ["console"]):
        for words in commands(code.replace("$SLURM_ARRAY_TASK_ID", "1")):
            plain = words[: words.index(">")] if ">" in words else words
            _parser(plain).parse_args(plain)


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_files_and_headings(page):
    def leads(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page))
    assert [link for link in links if not leads(*link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in read(README)] == []


def test_every_command_and_scene_option_is_documented():
    text = read(ROOT / "docs" / "commands.md")
    wanted = [f"`{name}" for name in COMMANDS] + [f"--{o.replace('_', '-')}" for o in OPTIONS]
    assert [word for word in wanted if word not in text] == []


def test_the_names_on_the_python_page_are_where_it_says():
    rows = re.findall(r"^\| `(eigenpose[\w.]+)` \|(.*)", read(ROOT / "docs" / "python.md"), re.M)
    names = [(module, name) for module, cell in rows for name in re.findall(r"`(\w+)`", cell)]
    assert len(names) > 30
    assert [each for each in names if not hasattr(import_module(each[0]), each[1])] == []


def test_the_paths_on_the_architecture_page_exist():
    paths = re.findall(r"`([\w./]+(?:\.py|\.json|/))`", read(ROOT / "docs" / "architecture.md"))
    assert len(paths) > 50
    tops = [top for top in ROOT.iterdir() if top.is_dir() and top.name[0] not in "._"]
    known = [f"/{file.relative_to(ROOT).as_posix()}/" for top in tops for file in top.rglob("*")]
    assert [p for p in paths if not any(f"/{p.rstrip('/')}/" in each for each in known)] == []
