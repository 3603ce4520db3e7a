"""Reading .blend and USD files."""

import shutil

import numpy as np
import pytest
from blender_support import QUARTERS, needs_bpy, quarter_colors, quarters_png, saved

from eigenpose.render import render_dataset
from eigenpose.scenes import (
    EigenposeError,
    EigenposeWarning,
    linear_from_srgb,
    load_model,
    make_scene,
)
from eigenpose.scenes.blender import read_with_blender

pytestmark = needs_bpy

BASE_COLOR = {"engine": "direct", "lights": "dir:0,0,-1", "ambient": 1}
TETRAHEDRON = """#usda 1.0
({header})
def Xform "part" {{
    double3 xformOp:translate = (10, 0, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]
    def Mesh "mesh" {{
        point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)]
        int[] faceVertexCounts = [3, 3, 3, 3]
        int[] faceVertexIndices = [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]
        color3f[] primvars:displayColor = [(0.2, 0.4, 0.6)]
    }}
}}
"""


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("blend") / "pièce 1.blend", "assembly")


def test_a_file_from_blender_2_76(data):
    model = load_model(data / "formats/blend/BlenderDefault_276.blend")
    assert (len(model.faces), model.unit) == (12, "m")
    assert model.extents == pytest.approx([2, 2, 2], rel=1e-5)


def test_modifiers_and_instances_are_applied_as_in_a_render(assembly):
    model = load_model(assembly)
    assert len(model.faces) == 48 + 36 + 24
    assert model.bounds == pytest.approx(np.array([[-0.5, -0.5, -0.5], [4.5, 4.5, 0.5]]))


@pytest.mark.parametrize(
    ("choice", "triangles"),
    [
        ({"objects": ["row"]}, 36),
        ({"objects": ["hidden", "copy4"]}, 24),
        ({"collection": "pair"}, 24),
        ({"collection": "pair", "objects": ["rounded"]}, 72),
    ],
)
def test_objects_and_collections_can_be_chosen(assembly, choice, triangles):
    assert len(read_with_blender(assembly, **choice).faces) == triangles


def test_a_misspelt_object_is_refused_with_the_nearest_name(assembly):
    with pytest.raises(EigenposeError, match="did you mean 'rounded'"):
        read_with_blender(assembly, ["Round"])


def test_text_and_curves_count_once(tmp_path):
    path = saved(tmp_path / "curves.blend", "curves")
    model = load_model(path)
    middles = model.vertices[model.faces].mean(axis=1)
    assert len(np.unique(middles.round(6), axis=0)) == len(middles)
    assert (middles[:, 2] == 0).any() and (middles[:, 2] > 4).any()


def test_a_file_saved_in_edit_mode_holds_the_edits(tmp_path):
    assert len(load_model(saved(tmp_path / "a.blend", "being_edited")).faces) == 48


def test_the_unit_scale_gives_metres(tmp_path):
    model = load_model(saved(tmp_path / "small.blend", "in_millimetres"))
    assert model.center == pytest.approx([0.01, 0.02, 0.03])
    assert model.extents == pytest.approx([0.001] * 3)


@pytest.mark.parametrize(
    ("header", "scale", "unit", "up"),
    [
        ('upAxis = "Y"\nmetersPerUnit = 0.01', 0.01, "m", "y"),
        ('upAxis = "Z"\nmetersPerUnit = 1', 1, "m", "z"),
        ('doc = "declares nothing"', 1, None, "y"),
    ],
)
def test_usd_keeps_its_axes_unit_and_colour(tmp_path, header, scale, unit, up):
    path = tmp_path / "part.USDA"
    path.write_text(TETRAHEDRON.format(header=header))
    model = load_model(path)
    assert (model.unit, model.up) == (unit, up)
    assert model.bounds / scale == pytest.approx(np.array([[10, 0, 0], [11, 2, 3]]), abs=1e-5)
    assert np.allclose(model.colors, [0.2, 0.4, 0.6], atol=0.01)


@pytest.mark.parametrize("name", ["a.blend", "a.usdc", "a.usdz"])
def test_an_image_texture_lands_in_place(tmp_path, name):
    path = saved(tmp_path / name, "textured", quarters_png(tmp_path / "label.png"))
    colors = quarter_colors(path, **BASE_COLOR)
    assert colors == pytest.approx(linear_from_srgb(QUARTERS), abs=0.002)


def test_vertex_colours_and_computed_colours_show(tmp_path):
    colors = quarter_colors(saved(tmp_path / "a.blend", "vertex_colored"), **BASE_COLOR)
    expected = [[[x, y, 0.5] for x in (0.25, 0.75)] for y in (0.75, 0.25)]
    assert colors == pytest.approx(np.array(expected), abs=0.03)
    checkers = saved(tmp_path / "b.blend", "procedural")
    baked, own = quarter_colors(checkers, **BASE_COLOR), quarter_colors(checkers)
    assert np.sort(baked, axis=2) == pytest.approx(np.tile([0, 0, 1], (2, 2, 1)), abs=0.01)
    assert (baked.argmax(axis=2) == own.argmax(axis=2)).all()
    assert baked[0, 0].argmax() == baked[1, 1].argmax() != baked[0, 1].argmax()


def test_a_moved_texture_is_found_and_a_missing_one_is_named(tmp_path):
    path = saved(tmp_path / "a.blend", "textured", quarters_png(tmp_path / "old" / "label.png"))
    (tmp_path / "old").rename(tmp_path / "textures")
    assert len(load_model(path).textures) == 1
    shutil.rmtree(tmp_path / "textures")
    with pytest.warns(EigenposeWarning, match=r"label\.png is missing"):
        colors = quarter_colors(path)
    assert np.ptp(colors, axis=2).max() < 0.01  # grey, not Blender's magenta


def test_embedded_scripts_never_run(tmp_path):
    marker = tmp_path / "ran"
    path = saved(tmp_path / "a.blend", "scripted", str(marker))
    dataset = render_dataset(make_scene(path, views="ring:2", size=8))
    assert dataset.read("images").max() > 0
    assert not marker.exists()


def test_the_hash_follows_the_materials_and_nothing_else(tmp_path):
    def digest(name, kind):
        return load_model(saved(tmp_path / name, "plain", kind, (0.5, 0.5, 0.5))).digest

    assert digest("a.blend", "Emission") == digest("b.blend", "Emission")
    assert digest("a.blend", "Emission") != digest("c.blend", "BsdfDiffuse")


@pytest.mark.parametrize(("builder", "cause"), [("nothing", "no faces"), ("not_a_number", "NaN")])
def test_a_scene_without_a_usable_shape_is_refused(tmp_path, builder, cause):
    with pytest.raises(EigenposeError, match=rf"a\.blend.*{cause}"):
        load_model(saved(tmp_path / "a.blend", builder))


@pytest.mark.parametrize("suffix", [".blend", ".usda", ".usdc", ".usdz"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = saved(tmp_path / f"cut{suffix}", "assembly")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EigenposeError, match=rf"cut\{suffix}.*damaged"):
        load_model(path)
