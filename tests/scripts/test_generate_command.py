"""`eigenpose generate`, as a user calls it."""

import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from eigenpose.render import open_dataset
from eigenpose.scenes.staging.recipe import OPTIONS

TINY = ["--images", "2", "--size", "48x36", "--litter", "0"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def box(path, side=40):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(side * np.array([1, 0.6, 0.4])).export(path)


def test_bop_names_keep_their_ids_and_others_count_in_natural_order(cli):
    for name in ("part10.stl", "part9.stl", "obj_000002.ply", "obj_000007.ply", "a.stl", "a.ply"):
        box(f"parts/{name}")
    made = cli("generate", "parts", "parts/a.stl", "-o", "a.zarr", *TINY, "--json").json
    names = {each["id"]: each["name"] for each in made["classes"]}
    expected = ["a.ply", "obj_000002", "a.stl", "part9", "part10", "obj_000007"]
    assert names == dict(zip((1, 2, 3, 4, 5, 7), expected, strict=True))


def test_a_unit_is_for_the_files_that_state_none(cli):
    box("box.stl")
    words = ["generate", "box.stl", "sample:mug", "-o", "a.zarr", *TINY]
    refused = cli(*words)
    assert refused.status == 1 and "different units" in refused.err and "box.stl" in refused.err
    assert cli(*words, "--unit", "mm", "--json").json["unit"] == "m"
    dataset = open_dataset("a.zarr")
    assert dataset.model(1).extents[0] == pytest.approx(0.04)
    assert dataset.model(2).extents[2] == pytest.approx(0.097, abs=0.001)


def test_no_model_is_both_a_class_and_a_distractor(cli):
    box("parts/box.stl")
    box("parts/others/crate.stl", 60)
    words = ["-o", "a.zarr", *TINY, "--overwrite", "--json", "--distractor-models"]
    for models, others in (("parts", "parts/others"), ("parts/box.stl", "parts")):
        assert cli("generate", models, *words, others).json["classes"] == [{"id": 1, "name": "box"}]
        assert len(open_dataset("a.zarr").attrs["scene"]["distractor_models_hash"]) == 1
    assert "is a class" in cli("generate", "parts", *words, "parts").err


def test_inches_beside_millimetres_get_a_warning(cli):
    box("parts/inches.stl", 2)
    box("parts/millimetres.stl", 50.8)
    ran = cli("generate", "parts", "-o", "a.zarr", *TINY)
    assert ran.status == 0 and "sizes differ 25 times" in ran.err


def test_a_scene_file_gives_the_same_as_flags_and_flags_win(cli):
    box("job/parts/box.stl")
    box("job/others/crate.stl", 60)
    Path("job/scene.toml").write_text(
        'models = ["parts"]\nimages = 2\nsize = "48x36"\nseed = 5\n'
        '[arrangement]\nobjects = [2, 3]\ndistractor-models = "others"\n'
        '[camera]\nroll = "-40:-30"\n[sensor]\nexposure = -1\n[floor]\nlitter = 0\n'
    )
    assert cli("generate", "job/scene.toml", "-o", "a.zarr", "--seed", 1).status == 0
    flags = "--objects 2:3 --distractor-models job/others --roll -40:-30 --exposure -1 --seed 1"
    assert cli("generate", "job/parts", "-o", "b.zarr", *TINY, *flags.split()).status == 0
    assert np.array_equal(*(open_dataset(name).read("images") for name in ("a.zarr", "b.zarr")))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("empty", "holds no model file"),
        ("missing.stl", "does not exist"),
        ("sample:mug --environments empty", "holds no file"),
        ("sample:mug --backgrounds nowhere", "does not exist"),
        ("sample:mug --distractor-models empty", "holds no model file"),
        ("sample:mug --distractor-models parts", "different units"),
        ("sample:mug --objects 100000000", "over the limit of 1,000"),
        ("sample:mug --objects 0", "nothing would be labelled"),
        ("sample:mug --objects 5:2", "lower end"),
        ("sample:mug --images 0", "out of range"),
        ("sample:mug --size 0", "size must be"),
        ("sample:mug --size 8000x8000 --objects 500", "over the limit"),
        ("sample:mug --layout heap", "table|pile|floating"),
        ("sample:mug --passes flow", "depth,normals,nocs"),
        ("sample:mug --elevation -20:20", "from 0 to 90"),
        ("sample:mug --distance 0.5:1.2", "add its unit"),
        ("sample:mug --distance 5cm", "cannot fit the frame"),
        ("sample:mug --distance 2 --intrinsics 5000,5000,24,18", "cannot fit the frame"),
        ("sample:mug --distance 500m", "pixels across"),
        ("parts --distance 1m", "--unit"),
        ("parts --unit m --distance 0.5:1.2m", "cannot fit the frame"),
        ("sample:mug --intrinsics 500,500,320,240", "principal point"),
        ("sample:mug --device cuda", "--engine cycles"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, words, cause):
    Path("empty").mkdir()
    box("parts/box.stl")
    ran = cli("generate", "-o", "a.zarr", *TINY, *words.split())
    assert ran.status == 1 and cause in ran.err, ran.err
    assert sorted(path.name for path in Path().iterdir()) == ["empty", "parts"]


def test_one_shard_of_a_long_run_makes_only_its_own_images(cli):
    words = ["--images", 10_000, "--shard", "1999/2000", "--json"]
    assert cli("generate", "sample:mug", "-o", "a.zarr", *TINY, *words).json["images_done"] == 5


def test_every_option_is_documented():
    text = (Path(__file__).parents[2] / "docs" / "generate.md").read_text(encoding="utf-8")
    assert [name for name in OPTIONS if f"`--{name.replace('_', '-')}" not in text] == []


def test_info_and_the_report_count_what_is_seen(cli):
    box("parts/<b>box.stl" if sys.platform != "win32" else "parts/box.stl")
    assert cli("generate", "parts", "-o", "a.zarr", *TINY, "--objects", 4).status == 0
    seen = int((open_dataset("a.zarr").read("pixels_visible") > 0).sum())
    facts = cli("info", "a.zarr", "--json").json
    assert facts["instances"] == 8 and [each["seen"] for each in facts["classes"].values()] == [
        seen
    ]
    assert cli("report", "a.zarr", "-o", "a.html").status == 0
    page = Path("a.html").read_text(encoding="utf-8")
    assert f"box is seen {seen} times" in page and "<b>box" not in page
    assert page.count("<img") == 2 and page.count("<svg") == 6
