"""What an export may replace, and how it goes on after a kill."""

import json
import re
import subprocess
import sys
import time

import pytest
from PIL import Image

from eigenpose.render import export_dataset, render_dataset
from eigenpose.render.export import FORMATS, folder
from eigenpose.render.export.views import Views
from eigenpose.scenes import EigenposeError, make_scene


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    scene = make_scene("sample:bracket", views="ring:6", size=24, samples=1)
    return render_dataset(scene, tmp_path_factory.mktemp("home of Ada") / "a.zarr")


@pytest.fixture
def one_view_a_task(monkeypatch):
    monkeypatch.setattr(Views, "tasks", [slice(i, i + 1) for i in range(6)])


def contents(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def as_first_released(out):
    """Version 0.1.0 listed patterns of names, and no checksums."""
    manifest = json.loads((out / folder.MANIFEST).read_bytes())
    names = manifest.pop("crc32")
    manifest["files"] = sorted({re.sub(r"[0-9]{6,}", "N", name) for name in names})
    (out / folder.MANIFEST).write_text(json.dumps(manifest))


def test_only_an_untouched_export_is_ever_replaced(tmp_path, stored):
    (mine := tmp_path / "thesis.tex").write_text("mine")
    for target in (tmp_path, mine):
        with pytest.raises(EigenposeError, match="never replaced"):
            export_dataset(stored, target, overwrite=True)
    out = export_dataset(stored, tmp_path / "out")
    with pytest.raises(EigenposeError, match="--overwrite"):
        export_dataset(stored, out)
    mine.rename(out / "images/thesis.tex")
    with pytest.raises(EigenposeError, match=r"images/thesis\.tex"):
        export_dataset(stored, out, overwrite=True)
    (out / "images/thesis.tex").rename(mine)
    with pytest.raises(EigenposeError, match="--unit"):
        export_dataset(stored.changed(unit=None), out, "bop", overwrite=True)
    assert len(list(out.glob("images/*"))) == 6
    export_dataset(stored, out, "nerf", overwrite=True)
    assert (out / "transforms_val.json").exists() and not (out / "images").exists()


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("png", "images/20240517.png"),
        ("png", "masks/000006.png"),
        ("bop", "train/000000/rgb/000006.png"),
        ("bop", "models/obj_000002.ply"),
        ("nerf", "train/r_20240517.png"),
    ],
)
def test_a_file_named_like_ours_is_not_taken_for_ours(tmp_path, stored, format, name, old):
    export_dataset(stored, tmp_path, format)
    if old:
        as_first_released(tmp_path)
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(EigenposeError, match=name):
        export_dataset(stored, tmp_path, "coco", overwrite=True)
    assert contents(tmp_path) == before
    (tmp_path / name).unlink()
    export_dataset(stored, tmp_path, "coco", overwrite=True)
    assert len(contents(tmp_path)) == 8


def test_a_corrected_label_is_the_users_work(tmp_path, stored):
    export_dataset(stored, tmp_path, "yolo")
    (tmp_path / "labels/train/000000.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    with pytest.raises(EigenposeError, match=r"000000\.txt"):
        export_dataset(stored, tmp_path, "yolo", overwrite=True)


def test_no_export_goes_inside_its_dataset(stored):
    with pytest.raises(EigenposeError, match="inside the dataset"):
        export_dataset(stored, stored.path / "out")


@pytest.mark.parametrize("format", FORMATS)
def test_no_export_holds_a_path_of_this_machine(tmp_path, stored, format):
    (pictures := stored.path.parent / f"pictures-{format}").mkdir()
    Image.new("RGB", (50, 50)).save(pictures / "a.png")
    export_dataset(stored, tmp_path, format, backgrounds=None if format == "nerf" else pictures)
    everything = b"".join(contents(tmp_path).values())
    assert b"Ada" not in everything and tmp_path.name.encode() not in everything


def interrupted(monkeypatch, stored, out, format, error=KeyboardInterrupt, **options):
    """Stop an export at its fifth view. Returns a list that gains each view read from then on."""
    read, views, stopping = [], Views.views, [True]

    def counted(self, task, **keywords):
        if stopping and task.start >= 4:
            raise error
        read.append(task.start)
        return views(self, task, **keywords)

    monkeypatch.setattr(Views, "views", counted)
    with pytest.raises((KeyboardInterrupt, EigenposeError)):
        export_dataset(stored, out, format, **options)
    stopping.clear()
    read.clear()
    return read


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_resumes_to_the_same_bytes(
    tmp_path, stored, monkeypatch, one_view_a_task, format
):
    whole = contents(export_dataset(stored, tmp_path / "whole", format))
    read = interrupted(monkeypatch, stored, out := tmp_path / "out", format)
    assert not list(out.glob("[!.]*"))
    (draft,) = out.iterdir()
    next(draft.rglob("*000001.png")).write_bytes(b"")  # as a power cut may leave it
    with (draft / "journal.jsonl").open("ab") as journal:
        journal.write(b'\n{"task": 4, "fi')
    export_dataset(stored.path, out, format)
    assert sorted(read) == [1, 4, 5] and contents(out) == whole


def test_another_job_does_not_go_on_from_a_draft(tmp_path, stored, monkeypatch, one_view_a_task):
    (pictures := tmp_path / "pictures").mkdir()
    Image.new("L", (50, 50), 50).save(pictures / "a.png")
    read = interrupted(monkeypatch, stored, tmp_path / "out", "png", backgrounds=pictures)
    Image.new("L", (60, 50), 200).save(pictures / "a.png")
    export_dataset(stored, tmp_path / "out", backgrounds=pictures)
    assert len(read) == 6 and not list((tmp_path / "out").glob(".*"))


def test_a_full_disk_leaves_nothing(tmp_path, stored, monkeypatch, one_view_a_task):
    interrupted(monkeypatch, stored, tmp_path / "out", "png", OSError(28, "No space left"))
    assert not list(tmp_path.iterdir())


def test_a_stop_while_files_move_into_place_is_mended_by_the_same_call(
    tmp_path, stored, monkeypatch
):
    def partly(draft, target):
        (draft / folder.MANIFEST).replace(target / folder.MANIFEST)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folder, "publish", partly)
        export_dataset(stored, tmp_path)
    assert len(list(export_dataset(stored, tmp_path).glob("images/*"))) == 6


def test_a_killed_export_shows_nothing_and_the_same_command_keeps_its_files(tmp_path, stored, cli):
    stalls = (
        "import sys, time; from eigenpose.render.export import export_dataset, png;"
        "png.write_pose_table = lambda *_: time.sleep(600); export_dataset(*sys.argv[1:])"
    )
    with subprocess.Popen([sys.executable, "-c", stalls, stored.path, tmp_path]) as process:
        while not list(tmp_path.glob(".*/model.ply")) and process.poll() is None:
            time.sleep(0.1)
        process.kill()
    assert not list(tmp_path.glob("[!.]*"))
    written = next(tmp_path.glob(".*/images/000003.png")).stat().st_mtime_ns
    assert cli("export", stored.path, "-o", tmp_path).status == 0
    assert (tmp_path / "images/000003.png").stat().st_mtime_ns == written
    assert len(list(tmp_path.glob("images/*"))) == 6 and not list(tmp_path.glob(".*"))
