"""A program that follows the manual of release 0.1.0 still works.

The files that it wrote are held by the tests of each format.
"""

import re
import shutil
import tomllib
from importlib import import_module
from pathlib import Path

import examples
import numpy as np
import pytest
from blender_support import needs_bpy
from examples import PAGES, blocks, commands, read
from model_files import step
from PIL import Image

from eigenpose.core import srgb_from_linear
from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import angle_between_deg, load_model, make_scene
from eigenpose.scripts.cli import _parser

FOLDER = Path(__file__).parent / "released_manual"
OFFERED = tomllib.loads(read(FOLDER / "names.toml"))
_, *_PARTS = re.split(r"^## (\S+\.md)\n", read(FOLDER / "examples.md"), flags=re.MULTILINE)
RELEASED = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def changed_pages():
    """Those whose examples no page of today's manual begins with: test_docs.py runs the rest."""
    today = [blocks(read(page)) for page in PAGES]
    for name, text in RELEASED.items():
        old = blocks(text)
        if not any(new[: len(old)] == old for new in today):
            yield pytest.param(name, marks=[needs_bpy] * ("--engine cycles" in text))


def console_commands(page):
    codes = [code for _, code in blocks(RELEASED[page], ["console"])]
    return commands("".join(codes).replace("$SLURM_ARRAY_TASK_ID", "1"))


def save_view(view, image, mask):
    Image.fromarray(srgb_from_linear(view["image"])).save(image, quality=95)
    Image.fromarray(view["mask"] > 0.5).save(mask)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(changed_pages()))
def test_its_examples_run_unchanged(page, cli):
    examples.run(blocks(RELEASED[page]), cli)


def test_its_readme_finds_a_part_in_a_photograph(cli):
    bracket = load_model("sample:bracket")
    Path("part.step").write_text(step(1000 * bracket.vertices, bracket.faces), encoding="utf-8")
    camera = {"size": "1280x720", "intrinsics": "1100,1100,640,360"}
    view = render_dataset(make_scene("part.step", views="ring:7", ambient=0.2, **camera))[1]
    save_view(view, "photo.jpg", "mask.png")
    run, estimate = console_commands("README.md")
    assert cli(*run).status == 0
    [found] = cli(*estimate, "--json").json
    truth = view["camera_from_object"]
    assert angle_between_deg(np.array(found["rotation"]), truth[:3, :3]) < 5
    assert np.linalg.norm(found["translation"] - truth[:3, 3]) < 0.02 * truth[2, 3]
    assert Path("found.png").exists()


def test_its_turntable_photographs_are_imported(cli):
    for folder in ("photos/mug", "cutouts"):
        Path(folder).mkdir(parents=True)
    turn = render_dataset(make_scene("sample:mug", views="ring:72@65", size=64, ambient=0.3))
    for i in range(72):
        save_view(turn[i], f"photos/mug/mug_{5 * i:03}.jpg", f"cutouts/mug_{5 * i:03}.png")
    [(_, angles)] = blocks(RELEASED["import-export.md"], ["csv"])
    Path("angles.csv").write_text(angles, encoding="utf-8")
    for words, n_views in zip(console_commands("import-export.md"), (72, 2), strict=True):
        ran = cli(*words)
        assert ran.status == 0, ran.err
        assert open_dataset("mug.zarr").n_views == n_views
        shutil.rmtree("mug.zarr")


def test_its_commands_for_clusters_and_blender_are_still_understood():
    every = [words for page in RELEASED for words in console_commands(page)]
    assert {"blender-install", "render", "build", "reproduce"} <= {words[0] for words in every}
    for words in every:
        _parser(words).parse_args(words)


@pytest.mark.parametrize(("module", "names"), OFFERED["modules"].items(), ids=OFFERED["modules"])
def test_its_names_import_from_the_same_place(module, names):
    found = import_module(module)
    public = getattr(found, "__all__", dir(found))
    assert [name for name in names.split() if not (name in public and hasattr(found, name))] == []


@pytest.mark.parametrize(("command", "flags"), OFFERED["commands"].items(), ids=OFFERED["commands"])
def test_its_flags_are_still_taken(command, flags, cli):
    listed = re.findall(r"(?<![\w-])--?[\w-]+", cli(command, "--help").out)
    assert set(flags.split()) <= set(listed)
