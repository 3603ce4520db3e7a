"""The store: its chunks beside Zarr's own reader, its repair, and what it never loses or leaks."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
import zarr
from blender_support import needs_bpy
from runs import contents

from eigenpose.core import EigenposeError
from eigenpose.render import open_dataset, render_dataset
from eigenpose.render.dataset import writing
from eigenpose.render.dataset.chunks import StoredArray
from eigenpose.render.dataset.contents import SCENES_FORMAT, Contents, Streamed, Whole
from eigenpose.render.dataset.filling import fill_store
from eigenpose.render.direct import DirectEngine
from eigenpose.render.pipeline import Renderer
from eigenpose.scenes import Model, make_scene

RELEASED = Path(__file__).parents[1] / "formats" / "version1.zarr"
WORDS = "render", "sample:bracket", "--views", "ring:6", "--size", "16", "-o"


@pytest.fixture
def path(cli, tmp_path, monkeypatch):
    """A finished dataset of three chunks."""
    monkeypatch.setattr("eigenpose.render.dataset.layout._CHUNK_VALUES", 2 * 16 * 16)
    assert cli(*WORDS, tmp_path / "a.zarr").status == 0
    return tmp_path / "a.zarr"


@pytest.fixture
def no_rendering(monkeypatch):
    return lambda: monkeypatch.setattr(Renderer, "__call__", lambda *_: pytest.fail("rendered"))


def of_values(values, rows_per_chunk, path):
    streamed = Streamed(
        values.shape, str(values.dtype), ("a", "b", "c"), rows_per_chunk, values.dtype == np.float32
    )
    whole = {"models/000005/faces": Whole(np.arange(6).reshape(2, 3), ("face", "corner"))}
    plan = Contents(SCENES_FORMAT, {}, {"images": streamed}, whole, rows_per_chunk, {}, {})
    return fill_store(plan, lambda rows: {"images": values[rows]}, path).arrays["images"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "uint8", "bool"])
@pytest.mark.parametrize("most", [3, 2**16], ids=["compressible", "noise"])
def test_any_part_of_an_array_is_as_zarr_reads_it(tmp_path, dtype, most):
    # Rows that straddle Blosc's blocks, a short last block, and a last chunk that is not full.
    values = (np.random.default_rng(0).integers(most, size=(23, 3, 9001)) % 60_000).astype(dtype)
    ours = of_values(values, 9, tmp_path / "a.zarr")
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    assert np.array_equal(group["images"][:], values) and group["models/000005/faces"][1, 2] == 5
    keys = [*range(-1, 23), *np.ndindex(23, 3), *np.s_[:, 4:20, 5:5, ::-4, 21:99], (8, -1, 77)]
    for key in [*keys, np.s_[2:11, 1], np.s_[3, :, ::2], np.s_[..., 5], [4, 1]]:
        assert np.array_equal(ours[key], values[key]), key
    assert np.array_equal(pickle.loads(pickle.dumps(ours))[7], values[7])
    with pytest.raises(IndexError):
        ours[23]


def test_one_row_of_a_chunk_that_zarr_wrote_is_read(tmp_path):
    values = np.random.default_rng(0).integers(3, size=(64, 1, 16384)).astype(np.float16)
    codecs = [zarr.codecs.BloscCodec(cname="lz4", shuffle="noshuffle"), zarr.codecs.Crc32cCodec()]
    keys = {"name": "default", "separator": "."}
    options = dict(chunks=values.shape, compressors=codecs, chunk_key_encoding=keys)
    zarr.create_array(tmp_path / "images", data=values, **options)
    ours = StoredArray(tmp_path, "images")
    assert np.array_equal([ours[row] for row in range(64)], values)


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_damage_after_a_chunk_was_first_read_is_still_caught(tmp_path, harm):
    values = np.random.default_rng(0).integers(3, size=(16, 1, 2**15)).astype(np.float16)
    array, file = of_values(values, 16, tmp_path / "a"), tmp_path / "a/images/c.0.0.0"
    assert np.array_equal(array[0], values[0])
    data = bytearray(file.read_bytes())
    data[-100] ^= 1
    file.unlink() if harm == "delete" else file.write_bytes(data if harm == "flip" else data[:999])
    with pytest.raises(EigenposeError, match=r"images/c\.0\.0\.0 is lost or damaged"):
        array[15]


@pytest.mark.parametrize(
    "name", ["model/original.step", "images/c.1.png", "model/faces/a.partial", "labels/zarr.json"]
)
def test_a_users_file_in_the_datasets_folders_survives_overwriting_and_repair(cli, path, name):
    (path / name).parent.mkdir(exist_ok=True)
    (path / name).write_text("years of work")
    before = contents(path)
    refused = cli(*WORDS, path, "--overwrite")
    assert refused.status == 1 and name in refused.err and contents(path) == before
    for array in ("images", "model/faces"):
        (path / array / "zarr.json").write_text("{")
    assert cli(*WORDS, path).status == 0 and contents(path) == before


@pytest.mark.parametrize("harm", ["delete", "cut", "empty", "misspell"])
@pytest.mark.parametrize(
    "name", ["zarr.json", "model/zarr.json", "model/faces/zarr.json", "mask/zarr.json"]
)
def test_damaged_metadata_is_mended_without_rendering(cli, path, no_rendering, name, harm):
    before, file = contents(path), path / name
    text = file.read_text().replace('"attributes"', '"attribuxes"', 1)
    file.unlink() if harm == "delete" else file.write_text(
        text[: {"cut": 30, "empty": 0}.get(harm)]
    )
    said = cli("info", path)
    assert said.status == 1 and name in said.err + said.out
    no_rendering()
    assert cli(*WORDS, path).status == 0 and contents(path) == before


def test_a_lost_model_folder_is_mended(cli, path, no_rendering):
    before = contents(path)
    shutil.rmtree(path / "model")
    no_rendering()
    assert cli("info", path).status == 1
    assert cli(*WORDS, path).status == 0 and contents(path) == before


def test_a_damaged_root_does_not_let_another_scene_adopt_the_chunks(cli, path):
    os.truncate(path / "zarr.json", 100)
    before, other = contents(path), [*WORDS, path, "--roughness", "0.5"]
    refused = cli(*other)
    assert refused.status == 1 and "damaged" in refused.err and contents(path) == before
    assert cli(*other, "--overwrite").status == 0
    assert open_dataset(path).record.scene["material"]["roughness"] == 0.5


def test_info_fails_on_a_lost_chunk_but_not_on_one_yet_to_be_made(cli, path):
    (path / "mask/c.1.0.0").unlink()
    assert cli("info", path).status == 1
    assert cli(*WORDS, path.with_name("b.zarr"), "--shard", "1/2").status == 0
    said = cli("info", path.with_name("b.zarr"), "--json").json
    assert not said["complete"] and not said["damaged"]


def test_lost_images_show_in_a_dataset_that_was_never_marked_finished(cli, path):
    (path / "images/finished").unlink()  # as version 0.1.0 leaves it
    (path / "mask/c.1.0.0").rename(path.with_name("mask"))
    assert cli("info", path).status == 0  # killed between a job's two files
    path.with_name("mask").rename(path / "mask/c.1.0.0")
    (path / "images/c.1.0.0.0").unlink()
    assert cli("info", path).status == 1


def test_names_in_a_foreign_store_cannot_lead_out_of_it(cli, path):
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["arrays"].append("../outside")
    (path / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(EigenposeError, match="damaged"):
        open_dataset(path)


def test_another_drawing_version_opens_a_dataset_but_does_not_add_to_it(cli, path, monkeypatch):
    old = DirectEngine.drawing_version
    monkeypatch.setattr(DirectEngine, "drawing_version", old + 1)
    assert cli(*WORDS, path).status == 0 and len(list(open_dataset(path))) == 6
    (path / "images/c.1.0.0.0").unlink()
    before, refused = contents(path), cli(*WORDS, path)
    assert refused.status == 1 and contents(path) == before
    assert f"drawing version {old}, and this is drawing version {old + 1}" in refused.err
    assert cli(*WORDS, path, "--overwrite", "--shard", "1/1").status == 0
    assert open_dataset(path).record.versions["drawing"] == str(old + 1)


def test_chunks_are_not_added_under_other_poses_than_those_stored(cli, path):
    zarr.open_array(path / "camera_from_object", mode="r+")[0, 0, 3] = 7
    (path / "images/c.1.0.0.0").unlink()
    assert "its camera_from_object has other values" in cli(*WORDS, path).err


def test_a_worker_that_draws_differently_refuses_its_tasks(monkeypatch):
    sent = pickle.dumps(Renderer(make_scene("sample:bracket", views="ring:1", size=8)))
    monkeypatch.setattr(DirectEngine, "drawing_version", DirectEngine.drawing_version + 1)
    with pytest.raises(EigenposeError, match="same eigenpose everywhere"):
        pickle.loads(sent)(slice(0, 1))


@pytest.fixture
def released(tmp_path):
    """A dataset that the first release wrote, and its scene."""
    group = zarr.open_group(RELEASED, mode="r")
    model = Model(
        group["model/vertices"][:], group["model/faces"][:].astype(np.int64), name="wedge"
    )
    scene = make_scene(model, views="ring:4", size=16, passes="depth,normals")
    return shutil.copytree(RELEASED, tmp_path / "wedge.zarr"), scene


def test_a_released_dataset_reads_as_zarr_reads_it_and_is_still_the_same_scene(
    released, no_rendering
):
    (path, scene), group = released, zarr.open_group(RELEASED, mode="r")
    no_rendering()
    dataset = render_dataset(scene, path)
    assert contents(RELEASED).items() <= contents(path).items()
    for name in group.attrs["arrays"]:
        assert np.array_equal(dataset.read(name), group[name][:]), name
    assert np.array_equal(dataset[2]["image"], group["images"][2, 0])
    assert dataset.scene(scene.model).settings() == scene.settings()


def test_an_unfinished_released_dataset_is_resumed_or_refused_by_name(released, monkeypatch):
    path, scene = released
    (path / "depth/c.0.0.0").rename(path / f"depth/c.0.0.{'0' * 32}.partial")
    with monkeypatch.context() as patch:
        patch.setattr(DirectEngine, "drawing_version", 99)
        with pytest.raises(EigenposeError, match=r"eigenpose 0\.1\.0 with drawing version 1"):
            render_dataset(scene, path)
    if DirectEngine.drawing_version == 1:
        resumed, original = render_dataset(scene, path), open_dataset(RELEASED)
        for name in ("images", "mask", "depth", "normals"):
            np.testing.assert_allclose(resumed.read(name), original.read(name), atol=2e-3)
        assert not list(path.rglob("*.partial"))


def test_a_new_setting_away_from_its_default_is_another_scene(tmp_path):
    options = dict(views="random:2", size=8)
    render_dataset(make_scene("sample:bracket", **options), tmp_path)
    with pytest.raises(EigenposeError, match=r"elevation_deg is not set there"):
        render_dataset(make_scene("sample:bracket", **options, elevation="10:20"), tmp_path)


@pytest.mark.parametrize("near", [True, False], ids=["in the project", "elsewhere"])
def test_no_path_names_the_user_and_a_moved_project_finds_its_model(tmp_path, monkeypatch, near):
    home = tmp_path / "adalovelace"
    monkeypatch.setattr(Path, "home", lambda: home)
    project = home / "project" if near else tmp_path / "project"
    file = (project if near else home) / "cad/part.stl"
    file.parent.mkdir(parents=True)
    trimesh.creation.box((1, 2, 3)).export(file)
    scene = make_scene(file, views="ring:2", size=8, unit="mm")
    render_dataset(scene, project / "out/a.zarr")
    moved = project.rename(tmp_path / "moved")
    for text in map(Path.read_text, moved.rglob("zarr.json")):
        assert "adalovelace" not in text and tmp_path.name not in text
    if not near:
        assert open_dataset(moved / "out/a.zarr").original_model() is None
        file.rename(moved / "out/part.stl")
    assert open_dataset(moved / "out/a.zarr").original_model().digest == scene.model.digest


@pytest.mark.skipif(sys.platform != "linux", reason="learns from /proc which files are open")
def test_replacing_and_mending_keep_to_the_rules_of_windows(cli, path, monkeypatch):
    def rename(source, target, real=Path.rename):
        if any(source in link.resolve().parents for link in Path("/proc/self/fd").iterdir()):
            raise PermissionError(13, "The folder is being used by another process")
        return real(source, target)

    monkeypatch.setattr(Path, "rename", rename)
    monkeypatch.setattr(writing, "sys", type("Windows", (), {"platform": "win32"}))
    monkeypatch.setattr(writing, "_WAIT_FOR_OTHERS_S", 0)
    shutil.rmtree(path / "K")
    assert cli(*WORDS, path).status == 0
    with (path / "zarr.json").open("rb"):
        assert "Another run" in cli(*WORDS, path, "--f0", "0.5", "--overwrite").err
    assert cli(*WORDS, path, "--f0", "0.5", "--overwrite").status == 0
    assert open_dataset(path).record.scene["material"]["f0"] == 0.5
    assert list(path.parent.iterdir()) == [path]


def test_a_notebook_shows_facts_and_pictures_and_a_name_stays_text():
    dataset = render_dataset(make_scene("sample:mug", views="ring:20", size=16))
    page = dataset.changed(name="<b>mug")._repr_html_()
    assert page.count("data:image/png;base64,") == 8 and "ring:20" in page
    assert "&lt;b&gt;mug" in page and "<b>" not in page


@needs_bpy
def test_a_change_that_only_blender_reads_is_not_passed_over(cli, tmp_path):
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    words = ["render", tmp_path / "a.obj", "-o", tmp_path / "a.zarr", "--views", "ring:1"]
    words += ["--size", "8", "--engine", "cycles", "--materials", "own"]
    outcomes = []
    for glow in (0, 0, 1):
        (tmp_path / "a.mtl").write_text(f"newmtl m\nKd 0.5 0.5 0.5\nKe {glow} 0 0\n")
        outcomes.append(cli(*words))
    assert [each.status for each in outcomes] == [0, 0, 1]
    assert "the material library has changed" in outcomes[2].err
