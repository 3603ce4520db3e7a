import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from eigenpose.decomposition import build_eigenspace, estimate, evaluate, load_eigenspace
from eigenpose.render import export_dataset, import_images, render_dataset
from eigenpose.scenes import EigenposeError, load_model, make_scene

VERSION_1 = Path(__file__).parents[1] / "formats" / "version1.npz"


@pytest.fixture(scope="module")
def datasets():
    return [
        render_dataset(make_scene("sample:bracket", views="ring:12", size=24)),
        render_dataset(make_scene("sample:mug", views="healpix:1", lights="healpix:1", size=24)),
    ]


@pytest.fixture(scope="module")
def space(datasets):
    return build_eigenspace(datasets, k=10)


@pytest.fixture
def saved(space, tmp_path):
    space.save(tmp_path / "space.npz")
    return tmp_path / "space.npz"


def test_numpy_opens_the_file_without_pickle(saved, datasets):
    with np.load(saved, allow_pickle=False) as file:
        arrays = dict(file)
    assert (arrays["eigenimages"].shape, arrays["mean"].shape) == ((10, 24, 24), (24, 24))
    assert (arrays["singular_values"].shape, arrays["coordinates"].shape) == ((10,), (156, 10))
    assert (arrays["format_version"], arrays["normalization"]) == (1, "full")
    poses = np.concatenate([dataset.camera_from_object for dataset in datasets])
    np.testing.assert_array_equal(arrays["camera_from_object"], poses)


def test_a_loaded_eigenspace_answers_as_the_one_that_was_saved(space, saved, datasets):
    loaded, images = load_eigenspace(saved), datasets[0].read("images")[:3, 0]
    assert loaded.summary() == space.summary()
    before, after = (
        estimate(each, images, intrinsics=(90, 90, 11, 12)) for each in (space, loaded)
    )
    assert [each.as_dict() for each in after] == [each.as_dict() for each in before]


def test_all_the_eigenimages_reconstruct_the_training_images(datasets):
    space = build_eigenspace(datasets[0], k=11, normalize="none", method="svd")
    images = datasets[0].read("images")[:, 0]
    np.testing.assert_allclose(space.reconstruct(space.coordinates), images, atol=1e-3)


@pytest.mark.parametrize("fault", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(space, saved, monkeypatch, fault):
    def fail_midway(file, **_):
        file.write(b"PK half a file")
        raise fault

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail_midway)
    for path in (saved, saved.with_name("new.npz")):
        with pytest.raises(EigenposeError if isinstance(fault, OSError) else type(fault)):
            space.save(path)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_only_an_eigenspace_is_replaced(space, saved, tmp_path):
    space.truncated(3).save(saved)
    assert load_eigenspace(saved).k == 3
    np.savez(tmp_path / "results.npz", eigenimages=np.ones(3))
    (tmp_path / "notes.npz").write_text("mine")
    (tmp_path / "folder").mkdir()
    for name in ("results.npz", "notes.npz", "folder"):
        with pytest.raises(EigenposeError, match=f"{name} exists and is not an eigenspace"):
            space.save(tmp_path / name)
    assert (tmp_path / "notes.npz").read_text() == "mine"


def test_a_newer_format_is_refused_by_name(saved):
    with np.load(saved) as file:
        arrays = {**file, "format_version": 7}
    np.savez(saved, **arrays)
    with pytest.raises(EigenposeError, match=r"space\.npz has eigenspace format version 7"):
        load_eigenspace(saved)


@pytest.mark.parametrize("damage", ["cut short", "damaged", "does not exist"])
def test_a_broken_file_is_named(saved, damage):
    whole = saved.read_bytes()
    middle = whole.index(b"eigenimages.npy") + 1000
    saved.unlink()
    if damage != "does not exist":
        saved.write_bytes(
            whole[:middle] + (b"\xff" * 8 + whole[middle + 8 :]) * (damage == "damaged")
        )
    with pytest.raises(EigenposeError, match=rf"space\.npz.*{damage}"):
        load_eigenspace(saved)


def test_two_objects_cannot_share_a_name(datasets):
    namesake = replace(load_model("sample:mug"), name=datasets[0].name)
    other = render_dataset(make_scene(namesake, views="ring:4", size=24))
    with pytest.raises(EigenposeError, match="both called bracket"):
        build_eigenspace([datasets[0], other])


def test_a_file_of_version_1_still_finds_poses(tmp_path):
    """It holds the sample bracket at `ring:18`, 24 pixels, with k = 4."""
    space = load_eigenspace(shutil.copy(VERSION_1, tmp_path))
    queries = render_dataset(make_scene("sample:bracket", views="ring:7", size=24))
    assert np.median(evaluate(space, queries).error_deg) < 1.5


def test_two_imports_with_one_name_do_not_merge(datasets, tmp_path):
    mug, imports = render_dataset(make_scene("sample:mug", views="ring:12", size=24)), []
    for folder, dataset in (("a", datasets[0]), ("b", mug)):
        photographs = export_dataset(dataset, tmp_path / folder / "photographs")
        imports.append(import_images(photographs, tmp_path / folder / "part.zarr", views="ring:12"))
    with pytest.raises(EigenposeError, match="both called part"):
        build_eigenspace(imports)


@pytest.mark.parametrize("length", [0, 3, 35, 200, 300, 9000, -1])
def test_a_file_that_was_cut_short_is_built_again(space, saved, length):
    saved.write_bytes(saved.read_bytes()[:length])
    space.save(saved)
    assert load_eigenspace(saved).k == space.k


@pytest.mark.parametrize("length", [100, 300, -1, None])
def test_a_users_own_archive_is_kept_even_if_it_is_cut_short(space, tmp_path, length):
    for arrays in ({"results": np.arange(99)}, {"format": "mine", "results": np.arange(99)}):
        np.savez(mine := tmp_path / "mine.npz", **arrays)
        mine.write_bytes(content := mine.read_bytes()[:length])
        if "format" in arrays and length == 100:  # nothing but a header is left
            continue
        with pytest.raises(EigenposeError, match="never replaced"):
            space.save(mine)
        assert mine.read_bytes() == content


def stored_paths(file):
    with np.load(file) as arrays:
        return [each["path"] for each in json.loads(str(arrays["metadata"]))["objects"]]


def test_the_file_names_its_dataset_without_the_users_home(tmp_path, monkeypatch):
    home = tmp_path / "home" / "alice"
    monkeypatch.setenv("HOME", str(home))
    scene = make_scene("sample:bracket", views="ring:6", size=16)
    space = build_eigenspace(render_dataset(scene, home / "work" / "sets" / "a.zarr"))
    for folder, expected in (("home/alice/work/out", "../sets/a.zarr"), ("public", "a.zarr")):
        space.save(file := tmp_path / folder / "a.npz")
        assert stored_paths(file) == [expected]


@pytest.mark.parametrize("path", ["/home/bob/sets/a.zarr", "C:\\Users\\bob\\a.zarr"])
def test_saving_an_old_file_again_drops_its_absolute_path(tmp_path, path):
    with np.load(VERSION_1) as file:
        arrays = dict(file)
    facts = json.loads(str(arrays["metadata"]))
    facts["objects"][0]["path"] = path
    np.savez(tmp_path / "old.npz", **arrays | {"metadata": json.dumps(facts)})
    load_eigenspace(tmp_path / "old.npz").save(tmp_path / "new.npz")
    assert stored_paths(tmp_path / "new.npz") == ["a.zarr"]


def test_a_distorting_lens_is_stored(space, tmp_path):
    first = space.objects[0]
    lens = replace(first.lens, distortion=(-0.2, 0.05, 0.001))
    replace(space, objects=(replace(first, lens=lens), space.objects[1])).save(tmp_path / "a.npz")
    loaded = load_eigenspace(tmp_path / "a.npz")
    assert (loaded.objects[0].lens, loaded.format_version) == (lens, 2)


def test_a_notebook_shows_a_summary_with_pictures(space):
    named = replace(space, objects=(replace(space.objects[0], name="<b>"), space.objects[1]))
    shown = named._repr_html_()
    assert shown.count("data:image/png") == 8 and "&lt;b&gt;, mug" in shown and "ring:12" in shown
