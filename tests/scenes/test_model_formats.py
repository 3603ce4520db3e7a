"""Every format gives the same part, and every damaged file a reason."""

import csv
import re
import subprocess
import sys
from importlib.util import find_spec

import model_files as files
import numpy as np
import pytest
import trimesh
from blender_support import needs_bpy
from model_files import WRITERS, part, photograph, relative_rms, save

from eigenpose.scenes import EigenposeError, EigenposeWarning, Model, load_model
from eigenpose.scenes.readers import assembly, fbx, find_models
from eigenpose.scenes.surface import prepare_surface

CAD = ["part.step", "part.iges"]
MESHES = [name for name in WRITERS if name not in CAD]
DOUBLE_PRECISION = [name for name in MESHES if name not in ("binary.stl", "part.gltf", "part.glb")]


@pytest.fixture(scope="module")
def reference():
    vertices, faces = part()
    return photograph(Model(vertices / 1000, faces))


def assert_same_photographs(path, reference, **options):
    images, _, poses = photograph(path, **options)
    assert relative_rms(images, reference[0]) < 0.004
    np.testing.assert_allclose(poses, reference[2], atol=1e-6)


@pytest.mark.filterwarnings("ignore::eigenpose.scenes.EigenposeWarning")
def test_files_from_real_exporters_give_their_known_counts_and_sizes(data):
    with (data / "formats" / "expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len(rows) > 30
    for row in rows:
        path = data / "formats" / row["file"]
        if path.suffix == ".blend" and not find_spec("bpy"):
            continue
        if row["triangles"].startswith("refused"):
            with pytest.raises(EigenposeError, match="no faces"):
                load_model(path)
            continue
        model = load_model(path)
        extents = np.sort(model.extents) if row["axes"] == "sorted" else model.extents
        assert extents == pytest.approx([float(row[axis]) for axis in "xyz"], rel=1e-4), path
        assert row["triangles"] in ("", str(len(model.faces))), path
        assert model.unit == (row["unit"] or None), path


@pytest.mark.parametrize("name", MESHES)
def test_a_part_gives_the_same_poses_and_images_in_every_format(tmp_path, reference, name):
    assert_same_photographs(save(tmp_path / name, WRITERS[name](*part())), reference, unit="mm")


@pytest.mark.parametrize("name", CAD)
def test_cad_formats_give_them_too_and_keep_their_own_unit(tmp_path, reference, name):
    with pytest.warns(EigenposeWarning, match="unit they state"):
        assert_same_photographs(save(tmp_path / name, WRITERS[name](*part())), reference, unit="m")


@needs_bpy
def test_so_do_usd_and_the_files_that_blender_writes(tmp_path, reference):
    vertices, faces = part()
    script = f"""import bpy
bpy.ops.wm.read_factory_settings(use_empty=True)
mesh = bpy.data.meshes.new("part")
mesh.from_pydata({vertices.tolist()}, [], {faces.tolist()})
bpy.context.scene.collection.objects.link(bpy.data.objects.new("part", mesh))
bpy.ops.export_scene.fbx(filepath={str(tmp_path / "part.fbx")!r}, axis_forward="Y", axis_up="Z")
bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / "part.blend")!r})"""
    subprocess.run([sys.executable, save(tmp_path / "write.py", script)], check=True, timeout=600)
    save(tmp_path / "part.usda", files.usda(vertices, faces))
    for name in ("part.fbx", "part.blend", "part.usda"):
        assert_same_photographs(tmp_path / name, reference, unit="mm", engine="direct")


@pytest.mark.parametrize(
    ("name", "metres", "up"),
    [
        ("part.obj", None, "z"),
        ("part.glb", 1, "y"),
        ("part.3mf", 0.001, "z"),
        ("part.dae", 0.01, "y"),
        ("part.fbx", 0.01, "y"),
        ("part.step", 0.001, "z"),
    ],
)
def test_a_format_declares_its_unit_and_up_axis(tmp_path, name, metres, up):
    model = load_model(save(tmp_path / name, WRITERS[name](*part())))
    assert (model.unit, model.up) == (metres and "m", up)
    assert model.extents == pytest.approx(np.array([40, 24, 21]) * (metres or 1))


def test_a_unit_applies_once_however_often_it_is_given(tmp_path):
    model = load_model(save(tmp_path / "part.obj", files.obj(*part())), unit="in")
    assert load_model(model, unit="in").extents == pytest.approx([1.016, 0.6096, 0.5334])
    with pytest.raises(EigenposeError, match="m, cm, mm, in or ft"):
        load_model(model, unit="yard")


@pytest.mark.parametrize("name", MESHES)
@pytest.mark.parametrize("scale", [0.001, 1000])
def test_size_does_not_change_the_images(tmp_path, reference, name, scale):
    vertices, faces = part()
    images, *_ = photograph(save(tmp_path / name, WRITERS[name](vertices * scale, faces)))
    assert relative_rms(images, reference[0]) < 0.004


@pytest.mark.parametrize("name", [*MESHES, *CAD])
def test_nor_does_standing_far_from_the_origin(tmp_path, reference, name):
    vertices, faces = part()
    images, *_ = photograph(save(tmp_path / name, WRITERS[name](vertices + 100_000, faces)))
    # Single precision rounds the file's own coordinates to 1/128 there.
    assert relative_rms(images, reference[0]) < (0.004 if name in DOUBLE_PRECISION else 0.015)


@pytest.mark.parametrize(
    "name", ["part.obj", "part.off", "text.ply", "binary.ply", "part.dae", "part.fbx"]
)
def test_concave_polygons_keep_their_outline(tmp_path, name):
    ell = [[2, 0], [2, 1], [1, 1], [1, 2], [0, 2], [0, 0]]
    dart = [[5, 0], [6, 1], [7, 0], [6, 3]]
    vertices = np.insert(np.array(ell + dart, float), 1, 0, axis=1)
    model = load_model(
        save(tmp_path / name, WRITERS[name](vertices, [range(6), range(6, 10)])), "m"
    )
    mesh = trimesh.Trimesh(model.vertices, model.faces)
    assert (len(model.faces), mesh.area) == (6, pytest.approx(3 + 2))
    assert np.ptp(mesh.face_normals, axis=0).max() < 1e-9


@pytest.mark.parametrize("name", WRITERS)
def test_names_may_have_capitals_spaces_and_accents(tmp_path, name):
    path = save(tmp_path / "pièces détachées" / f"Équerre 2 {name.upper()}", WRITERS[name](*part()))
    assert find_models(tmp_path) == [path]
    assert load_model(str(path)).name == path.stem


@pytest.mark.parametrize(
    "name", ["part.obj", "part.off", "text.ply", "text.stl", "part.gltf", "part.fbx"]
)
@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace(" ", "\t"),
        str.strip,
    ],
)
def test_text_formats_are_read_however_an_editor_saved_them(tmp_path, name, retype):
    vertices, faces = part()
    model = load_model(save(tmp_path / name, retype(str(WRITERS[name](vertices, faces)))), "m")
    np.testing.assert_allclose(model.vertices[model.faces], vertices[faces], atol=1e-5)


def test_obj_references_that_lead_nowhere_are_harmless(tmp_path):
    path = save(
        tmp_path / "a.obj", "v 0 0 0\nv 1 0 0\nv 0 2 0\nusemtl\nf 1/1/1 2/2/1 3/3/1\nl 1 2\n"
    )
    assert load_model(path).extents.tolist() == [1, 2, 0]


def assert_refused(path, cause):
    with pytest.raises(EigenposeError, match=f"{re.escape(path.name)}.*({cause})") as refusal:
        load_model(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", WRITERS)
def test_empty_and_truncated_files_are_refused(tmp_path, name):
    assert_refused(save(tmp_path / name, b""), "empty")
    whole = save(tmp_path / name, WRITERS[name](*part())).read_bytes()
    for share in (0.03, 0.3, 0.5, 0.7, 0.85, 0.93):
        # An OBJ cut between two lines is a valid OBJ, and one cut early is a point cloud.
        cut = whole[: int(share * len(whole))].rstrip()
        assert_refused(save(tmp_path / name, cut), "truncated" + "|no faces" * (name == "part.obj"))


@pytest.mark.parametrize("name", MESHES)
def test_nan_coordinates_are_refused(tmp_path, name):
    vertices, faces = part()
    vertices[7, 1] = np.nan
    assert_refused(save(tmp_path / name, WRITERS[name](vertices, faces)), "NaN")


@pytest.mark.parametrize(
    "name",
    [
        "part.obj",
        "part.off",
        "text.ply",
        "binary.ply",
        "text.stl",
        "binary.stl",
        "part.gltf",
        "part.3mf",
    ],
)
def test_files_without_faces_or_area_are_refused(tmp_path, name):
    vertices, faces = part()
    assert_refused(save(tmp_path / name, WRITERS[name](vertices, faces[:0])), "no faces")
    assert_refused(save(tmp_path / name, WRITERS[name](vertices * [1, 0, 0], faces)), "any area")


@pytest.mark.parametrize(
    "name",
    [
        "part.obj",
        "part.off",
        "text.ply",
        "binary.ply",
        "part.gltf",
        "part.3mf",
        "part.dae",
        "part.fbx",
    ],
)
def test_a_face_on_a_missing_vertex_is_refused(tmp_path, name):
    vertices, faces = part()
    faces[3, 1] = len(vertices)
    assert_refused(
        save(tmp_path / name, WRITERS[name](vertices, faces)), "vertex|malformed|damaged"
    )


@pytest.mark.parametrize("name", ["part.obj", "part.off", "text.ply", "text.stl", "part.dae"])
def test_decimal_commas_are_read(tmp_path, name):
    text = WRITERS[name](*part())
    with_commas = re.sub(r"(?<![.\d])(\d+)\.(\d+)(?![.\d])", r"\1,\2", text)
    assert with_commas.count(",") >= part()[0].size
    clean = load_model(save(tmp_path / name, text))
    assert load_model(save(tmp_path / name, with_commas)).digest == clean.digest


def test_an_obj_cut_within_its_second_object_is_refused(tmp_path):
    vertices, faces = part()
    text = files.obj(vertices, faces) + "o second\n" + files.rows("v ", vertices[:30])
    assert_refused(save(tmp_path / "part.obj", text[:-2]), "truncated")


def test_what_is_no_model_is_refused(tmp_path):
    assert_refused(tmp_path / "absent.stl", "does not exist")
    assert_refused(tmp_path, "folder")
    assert_refused(save(tmp_path / "part.sldprt", "x"), r"\.step")
    assert_refused(save(tmp_path / "a.stl", "version https://git-lfs.github.com/spec/v1\n"), "LFS")


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "part.fbx"])  # not patchable
def test_too_many_triangles_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(assembly, "MAX_TRIANGLES", 50)
    assert_refused(save(tmp_path / name, WRITERS[name](*part())), "over the limit of 50")


def test_a_folder_is_searched_in_depth_and_in_order(tmp_path):
    for name in ("b.STL", "a/z.obj", "a/z.mtl", "a/._z.obj", ".git/c.ply", "d.glb/notes.txt"):
        save(tmp_path / name, "")
    assert find_models(tmp_path) == [tmp_path / "a/z.obj", tmp_path / "b.STL"]


def test_polygons_doubled_back_to_back_become_one_closed_solid(tmp_path):
    ring = [[np.cos(a), np.sin(a)] for a in np.arange(16) * np.pi / 8]
    vertices = np.array([[x, y, z] for z in (0, 1) for x, y in ring])
    walls = [[i, (i + 1) % 16, (i + 1) % 16 + 16, i + 16] for i in range(16)]
    faces = [*walls, list(range(16)), list(range(16, 32))]
    path = save(tmp_path / "a.obj", files.obj(vertices, faces + [face[::-1] for face in faces]))
    assert prepare_surface(load_model(path)).closed.tolist() == [True] * 60


def test_negative_obj_indices_count_back_from_their_own_line(tmp_path):
    text = "".join(f"v 0 0 {z}\nv 1 0 {z}\nv 0 1 {z}\nf -3 -2 -1\n" for z in (5, 7))
    model = load_model(save(tmp_path / "a.obj", text))
    assert model.vertices[model.faces, 2].tolist() == [[5] * 3, [7] * 3]


def test_a_crash_of_the_fbx_reader_is_only_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(fbx, "_READER", ("sys", "exit"))
    with pytest.raises(EigenposeError, match=r"stopped while reading .*part\.fbx.*damaged"):
        load_model(save(tmp_path / "part.fbx", files.fbx(*part())))


def test_common_formats_load_without_slow_libraries(tmp_path):
    names = ["part.fbx", "binary.stl", "binary.ply", "part.glb", "part.dae", "part.obj", "part.3mf"]
    paths = [str(save(tmp_path / name, WRITERS[name](*part()))) for name in names]
    script = f"""import sys
from eigenpose.scenes import load_model
from eigenpose.scenes.surface import prepare_surface
for path in {paths}:
    prepare_surface(load_model(path))
assert not {{"trimesh", "scipy", "numba", "bpy", "ufbx"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=600)


RELEASED_DIGESTS = {
    "part.obj": "a15c11e15853",
    "part.off": "636154249aff",
    "binary.ply": "636154249aff",
    "text.stl": "07fe038971a6",
    "binary.stl": "07fe038971a6",
    "part.gltf": "636154249aff",
    "part.3mf": "fef711ec3a4b",
    "part.dae": "ce76e7349fbc",
    "part.fbx": "ce76e7349fbc",
}


@pytest.mark.parametrize("name", RELEASED_DIGESTS)
def test_a_digest_is_what_version_0_1_gave_so_that_its_datasets_resume(tmp_path, name):
    vertices = np.array([[9.0, 9, 9], [0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 4]])
    faces = np.array([[4, 2, 3], [1, 3, 2], [1, 2, 4], [1, 4, 3]])
    model = load_model(save(tmp_path / name, WRITERS[name](vertices, faces)))
    assert model.digest.startswith(RELEASED_DIGESTS[name])
