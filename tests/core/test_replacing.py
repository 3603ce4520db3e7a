"""Only what eigenpose wrote is replaced, whole or not at all; and references name no user."""

import errno
import os
from pathlib import Path

import pytest
from runs import contents

from eigenpose.core import EigenposeError
from eigenpose.core.references import candidates, reference_to
from eigenpose.core.replacing import Output, drafting

NOTE = Output("a note", lambda path: path.is_file() and path.read_text().startswith("ours"))
ALBUM = Output(
    "an album",
    lambda folder: (folder / "eigenpose-list").is_file(),
    lambda folder: (
        {"eigenpose-list", *(folder / "eigenpose-list").read_text().split()}.__contains__
    ),
)


def write_album(folder, *names):
    with ALBUM.replacing(folder) as draft:
        (draft / "images").mkdir()
        for name in names:
            (draft / name).write_text(name)
        (draft / "eigenpose-list").write_text(" ".join(names))


def test_a_file_of_ours_is_replaced_and_another_is_not(tmp_path):
    path = tmp_path / "new" / ("long" * 62)
    for text in ("ours 1", "ours 2"):
        with NOTE.replacing(path) as draft:
            draft.write_text(text)
    assert path.read_text() == "ours 2" and list(path.parent.iterdir()) == [path]
    path.write_text("a thesis")
    with pytest.raises(EigenposeError, match="is not a note"), NOTE.replacing(path):
        pass
    assert path.read_text() == "a thesis"


def test_what_the_user_saves_meanwhile_is_kept(tmp_path):
    with pytest.raises(EigenposeError), NOTE.replacing(tmp_path / "a") as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("a thesis")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a thesis"]


@pytest.mark.parametrize("kind", [NOTE, ALBUM])
def test_a_write_error_names_the_output_and_leaves_the_old_one_alone(tmp_path, kind):
    path = tmp_path / "out"
    path.write_text("ours") if kind is NOTE else write_album(path, "images/1.png")
    before = contents(tmp_path), sorted(tmp_path.rglob("*"))
    with pytest.raises(EigenposeError) as caught, kind.replacing(path) as draft:
        (draft if kind is NOTE else draft / "file").write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert str(caught.value) == f"Cannot write {path}: {os.strerror(errno.ENOSPC)}."
    assert (contents(tmp_path), sorted(tmp_path.rglob("*"))) == before


def test_a_folder_is_replaced_unless_it_holds_a_file_of_the_users(tmp_path):
    write_album(tmp_path, "images/000001.png", "images/000002.png")
    (tmp_path / "images/.DS_Store").touch()
    write_album(tmp_path, "images/000003.png")
    assert set(contents(tmp_path)) == {"eigenpose-list", str(Path("images/000003.png"))}
    (tmp_path / "images/20240517.png").write_text("a holiday")
    before = contents(tmp_path)
    with pytest.raises(EigenposeError, match=r"images/20240517\.png"):
        write_album(tmp_path, "images/000001.png")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("target", "holder", "stored"),
    [
        ("people/ada/work/cad/a.obj", "people/ada/work/out/a.zarr", "../cad/a.obj"),
        ("people/ada/cad/a.obj", "people/ada/a.zarr", "cad/a.obj"),
        ("people/ada/secret/a.obj", "people/ada/out/a.zarr", "a.obj"),
        ("people/ada/cad/a.obj", "scratch/a.zarr", "a.obj"),
        ("people/ada/cad/a.obj", "a.zarr", "a.obj"),
        ("disk/ada/cad/a.obj", "disk/out/a.zarr", "a.obj"),
        ("disk/Users/bo/a.obj", "disk/a.zarr", "a.obj"),
        ("disk/a.obj", "disk/1/2/3/4/a.zarr", "a.obj"),
    ],
)
def test_a_reference_is_relative_and_passes_no_home(tmp_path, monkeypatch, target, holder, stored):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "people/ada")
    assert reference_to(tmp_path / target, tmp_path / holder) == stored


def test_a_reference_is_followed_or_else_its_name_is_looked_for_nearby(tmp_path):
    for name in ("cad/a.obj", "b.obj"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    holder = tmp_path / "out/a.zarr"
    assert candidates("../cad/a.obj", holder) == [tmp_path / "cad/a.obj"]
    assert candidates(str(tmp_path / "cad/a.obj"), holder) == [tmp_path / "cad/a.obj"]
    assert candidates("C:\\gone\\b.obj", holder) == [tmp_path / "b.obj"]
    assert candidates("gone.obj", holder) == []


def test_a_file_where_a_folder_is_needed_is_named(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(EigenposeError, match="out is a file"), drafting(tmp_path / "out/a.npz"):
        pass
