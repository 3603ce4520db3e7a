"""Files that are easy to misread: odd names, hidden things, parts in other files, rare forms."""

import io
import re
import struct
import warnings
import zipfile
from pathlib import Path

import model_files as files
import numpy as np
import pytest
from model_files import part, png, save

from eigenpose.render.direct import DirectEngine
from eigenpose.scenes import (
    EigenposeError,
    EigenposeWarning,
    linear_from_srgb,
    load_model,
    make_scene,
)

pytestmark = pytest.mark.filterwarnings("error::eigenpose.scenes.EigenposeWarning")

FAULTS = Path(__file__).with_name("faults")
RED, GREEN, BLUE = np.eye(3).tolist()
TRIANGLE = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])
ONE = [[0, 1, 2]]


def area(model):
    a, b, c = model.vertices[model.faces.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def face_colors(model):
    colors = model.colors.mean(axis=1)
    for i, texture in enumerate(model.textures):
        own = model.texture_ids == i
        colors[own] *= linear_from_srgb(texture.at(model.uv[own].mean(axis=1)))
    return colors


@pytest.mark.parametrize(
    ("name", "triangles", "extents", "surface", "colors"),
    [
        ("hash_names.obj", 4, [2, 1, 0], 2, [RED, RED, BLUE, BLUE]),
        ("Part #2.obj", 2, [1, 1, 0], 1, GREEN),
        ("no_newline.obj", 4, [1, 2, 3], 9, None),
        ("hole.dae", 10, [6, 4, 0], 13, None),
        ("uv_set1.dae", 2, [1, 1, 0], 1, GREEN),
        ("item_path.3mf", 8, [0.03, 0.02, 0.03], None, None),
        ("multiproperties.3mf", 4, [0.01] * 3, None, [RED, RED, BLUE, BLUE]),
        ("hidden.step", 12, [0.01, 0.02, 0.03], None, GREEN),
        ("hidden_node.gltf", 2, [1, 1, 0], 1, None),
        ("node_weights.gltf", 2, [3, 1, 0], 3, None),
        ("cutout.gltf", 3, [0.5, 1, 0], 0.5, GREEN),
        ("colored.stl", 4, [1, 1, 1], None, [RED, RED, GREEN, BLUE]),
        ("mixed_endings.ply", 4, [1, 2, 3], 9, None),
    ],
)
def test_a_file_gives_its_known_result(name, triangles, extents, surface, colors):
    model = load_model(FAULTS / name)
    assert (len(model.faces), model.extents) == (triangles, pytest.approx(extents, rel=1e-4))
    if surface:
        assert area(model) == pytest.approx(surface, rel=1e-4)
    if colors:
        np.testing.assert_allclose(face_colors(model), np.broadcast_to(colors, (triangles, 3)))


def test_the_colour_of_a_hidden_half_does_not_tint_the_other():
    scene = make_scene(FAULTS / "cutout.gltf", views="ring:1@0", size=64, color=True, up="z")
    color = DirectEngine(scene).geometry(scene.lens, scene.camera_from_object).color[0]
    assert color.max(axis=(0, 1)) == pytest.approx(GREEN, abs=0.001)


def test_a_nearest_texture_is_drawn_as_sharp_squares():
    scene = make_scene(FAULTS / "nearest.gltf", views="ring:1@0", size=64, color=True, up="z")
    color = DirectEngine(scene).geometry(scene.lens, scene.camera_from_object).color[0]
    red, blue = color[..., 0] > 0.01, color[..., 2] > 0.01
    assert min(red.sum(), blue.sum()) > 500
    assert (red & blue).sum() < 0.1 * (red | blue).sum()


def two_triangles(folder, first, second, library, encoding="utf-8"):
    points = files.rows("v ", np.vstack([TRIANGLE, TRIANGLE + 1])) + "vt 0.5 0.5\n"
    faces = f"usemtl {first}\nf 1/1 2/1 3/1\nusemtl {second}\nf 4/1 5/1 6/1\n"
    save(folder / "a.mtl", library.encode(encoding))
    return save(folder / "a.obj", f"mtllib a.mtl # colours\n{points}{faces}".encode(encoding))


@pytest.mark.parametrize(
    ("first", "second", "encoding"),
    [("matière", "matiére", "cp1252"), ("赤", "青", "cp932"), ("сталь", "стена", "cp1251")],
)
def test_names_in_a_windows_code_page_stay_apart_and_find_their_files(
    tmp_path, first, second, encoding
):
    save(tmp_path / f"{second}.png", png([[[0, 0, 255]]]))
    library = f"newmtl {first}\nKd 1 0 0\nnewmtl {second}\nmap_Kd {second}.png\n"
    model = load_model(two_triangles(tmp_path, first, second, library, encoding))
    assert face_colors(model).tolist() == [RED, BLUE]


def test_comments_after_names_and_commas_in_an_mtl(tmp_path):
    save(tmp_path / "skin #2.png", png([[[0, 0, 255]]]))
    library = "newmtl a # first\nKd 0,5 0,25 0 # brown\nnewmtl b\nmap_Kd skin #2.png # blue\n"
    model = load_model(two_triangles(tmp_path, "a", "b #second", library))
    assert face_colors(model).tolist() == [[0.5, 0.25, 0], BLUE]


def test_an_mtl_in_another_folder_finds_the_textures_beside_it(tmp_path):
    save(tmp_path / "looks" / "skin.png", png([[[0, 255, 0]]]))
    save(tmp_path / "looks" / "a.mtl", "newmtl a\nmap_Kd skin.png\n")
    text = f"mtllib looks/a.mtl\n{files.rows('v ', TRIANGLE)}vt 0 0\nusemtl a\nf 1/1 2/1 3/1\n"
    assert face_colors(load_model(save(tmp_path / "a.obj", text))).tolist() == [GREEN]


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("d 1", "d 0", 1),
        ("Tr 0", "Tr 1", 1),
        ("d 1", "d 0.3", 2),
        ("d 1\nTr 1", "d 1\nTr 1", 2),
        ("Tr 1", "Tr 0.5", 2),  # as MeshLab writes opacity
        ("d 0", "d 0", 2),
    ],
)
def test_fully_transparent_obj_materials_are_left_out(tmp_path, first, second, shown):
    library = f"newmtl a\n{first}\nnewmtl b\n{second}\n"
    assert len(load_model(two_triangles(tmp_path, "a", "b", library)).faces) == shown


def test_an_obj_may_colour_only_some_vertices_and_mix_forms_of_corners(tmp_path):
    text = files.rows("v ", np.c_[TRIANGLE, [RED] * 3]) + files.rows("  v  ", TRIANGLE + 1)
    text += "vt 0 0\nvn 0 0 1\nf 1//1 2/1/1 3 # one\nf 4/1 \\\n5/1 6/1\n"
    model = load_model(save(tmp_path / "a.obj", text))
    np.testing.assert_allclose(face_colors(model), [RED, [0.8] * 3])
    assert model.vertices[model.faces[1]].tolist() == (TRIANGLE + 1).tolist()


@pytest.mark.parametrize("name", ["part.obj", "part.off", "text.ply", "text.stl"])
def test_utf_16_is_refused_by_name(tmp_path, name):
    with pytest.raises(EigenposeError, match="UTF-16"):
        load_model(save(tmp_path / name, files.WRITERS[name](*part()).encode("utf-16")))


def stl(title, *words, count=None):
    facets = (struct.pack("<12x9fH", *(TRIANGLE + i).ravel(), word) for i, word in enumerate(words))
    return struct.pack("<80sI", title, len(words) if count is None else count) + b"".join(facets)


@pytest.mark.parametrize(
    ("title", "words", "colors"),
    [
        (b"COLOR=\0\xff\0\xff", [31, 31 << 10, 0x8000], [RED, BLUE, GREEN]),
        (b"COLOR=\0\xff\0\xff", [0, 0], [GREEN, GREEN]),
        (b"COLOR=\0\xff\0\xff,MATERIAL=\0\0\xff\xff", [0xFFFF], [BLUE]),
        (b"VisCAM", [0x8000 | 31, 31], [BLUE, [0.8] * 3]),
    ],
)
def test_both_colour_conventions_of_binary_stl(tmp_path, title, words, colors):
    model = load_model(save(tmp_path / "a.stl", stl(title, *words)))
    np.testing.assert_allclose(face_colors(model), colors)


def test_blanks_in_an_stl_are_no_colour_and_a_count_of_zero_is_no_count(tmp_path):
    model = load_model(save(tmp_path / "a.stl", stl(b"part", 0x2020, 0x2020, count=0)))
    assert (len(model.faces), model.colors) == (2, None)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_a_binary_ply_header_may_have_any_line_ends_and_comments(tmp_path, ending):
    vertices, faces = part()
    whole = files.binary_ply(vertices, faces, comment="comment pièce, see end_header\n")
    header, body = whole.split(b"\nend_header\n")
    header = (header + b"\nend_header\n").replace(b"\n", ending)
    model = load_model(save(tmp_path / "a.ply", header + body))
    np.testing.assert_array_equal(model.vertices[model.faces], vertices[faces])


def edited_3mf(folder, old="", new="", **options):
    with zipfile.ZipFile(io.BytesIO(files.threemf(TRIANGLE, ONE, "meter", **options))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["3D/3dmodel.model"] = parts["3D/3dmodel.model"].replace(old.encode(), new.encode())
    with zipfile.ZipFile(folder / "a.3mf", "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return load_model(folder / "a.3mf")


def test_a_3mf_object_placed_twice_under_one_part_number_is_there_twice(tmp_path):
    item = '<item objectid="1" partnumber="7" transform="1 0 0 0 1 0 0 0 1 0 0 {}"/>'
    model = edited_3mf(tmp_path, '<item objectid="1"/>', item.format(0) + item.format("2,5"))
    assert (len(model.faces), model.extents.tolist()) == (2, [1, 1, 2.5])


def test_a_3mf_object_inside_itself_is_refused(tmp_path):
    loop = '<object id="2"><components><component objectid="2"/></components></object>'
    with pytest.raises(EigenposeError, match="component of itself"):
        edited_3mf(tmp_path, 'item objectid="1"', 'item objectid="2"', resources=loop)


BASES = """<m:pbmetallicdisplayproperties id="9"><m:pbmetallic metallicness="1" roughness="0.25"/>
    <m:pbmetallic/></m:pbmetallicdisplayproperties><basematerials id="2" displaypropertiesid="9">
    <base displaycolor="#FF0000"/><base displaycolor="#0000FF"/></basematerials>"""
LAYERS = '<m:multiproperties id="3" pids="2 4"><m:multi pindices="0"/></m:multiproperties>'


@pytest.mark.parametrize(
    ("resources", "color"),
    [
        (
            '<m:compositematerials id="3" matid="2" matindices="1 0"><m:composite values=".1 .3"/>'
            "</m:compositematerials>",
            [0.75, 0, 0.25],
        ),
        (
            '<m:colorgroup id="4"><m:color color="#00FF0033"/></m:colorgroup>' + LAYERS,
            [0.8, 0.2, 0],
        ),
        (
            '<m:texture2d id="5" path="/3D/d%C3%A9cor.png"/><m:texture2dgroup id="4" texid="5">'
            '<m:tex2coord u="0" v="0"/></m:texture2dgroup>' + LAYERS,
            [0.8, 0.2, 0],
        ),
    ],
)
def test_3mf_mixtures_and_layers_blend_in_linear_light(tmp_path, resources, color):
    image = [("3D/décor.png", png([[[0, 255, 0, 0x33]]]))]
    model = edited_3mf(tmp_path, resources=BASES + resources, paint='pid="3" p1="0"', files=image)
    np.testing.assert_allclose(face_colors(model), [color], atol=0.004)


def test_3mf_display_properties_give_roughness_and_metalness(tmp_path):
    model = edited_3mf(tmp_path, resources=BASES, paint='pid="2" p1="0"')
    assert (*model.roughness.per_face, *model.metalness.per_face) == (0.25, 1)


def dae_with(nodes):
    return files.dae(TRIANGLE, ONE).replace("</visual_scene>", f"{nodes}</visual_scene>")


@pytest.mark.parametrize("use", ['geometry url="{}#g"', 'node url="{}#inner"', 'node url="{}#w"'])
def test_a_dae_places_parts_from_another_file_in_that_files_unit(tmp_path, use):
    other = files.dae(TRIANGLE, ONE).replace('meter="0.01"', 'meter="0,05"')
    other = other.replace("<node>", '<node><node id="inner">').replace("</node>", "</node></node>")
    use = use.format("parts/b%20c.dae")
    path = save(
        tmp_path / "a.dae", dae_with(f"<node><translate>0 0 3</translate><instance_{use}/></node>")
    )
    with pytest.raises(EigenposeError, match="put that file beside it"):
        load_model(path)
    save(tmp_path / "parts" / "b c.dae", other)
    assert load_model(path).extents == pytest.approx([0.05, 0.05, 0.03])


def test_a_hidden_dae_node_is_left_out_and_lines_and_comments_do_no_harm(tmp_path):
    flag = '<extra><technique profile="FCOLLADA"><visibility>0</visibility></technique></extra>'
    text = dae_with(f'<node><translate>0 0 3</translate><instance_geometry url="#g"/>{flag}</node>')
    text = text.replace("</mesh>", "<!-- edges --><linestrips><p>0 1</p></linestrips></mesh>")
    assert len(load_model(save(tmp_path / "a.dae", text)).faces) == 1


def test_a_dae_accessor_may_skip_values(tmp_path):
    spaced = files.words(np.r_[7, np.c_[TRIANGLE, [9] * 3].ravel()])
    text = files.dae(TRIANGLE, ONE).replace(files.words(TRIANGLE), spaced)
    text = text.replace("<accessor>", '<accessor offset="1" stride="4" count="3">', 1)
    assert load_model(save(tmp_path / "a.dae", text), "m").vertices.tolist() == TRIANGLE.tolist()


@pytest.mark.parametrize(
    ("mode", "color", "scale", "shown"),
    [
        ("A_ONE", "1 1 1 0", 1, 1),
        ("A_ONE", "1 1 1 1", 0, 2),
        ("RGB_ZERO", "1 1 1 1", 1, 1),
        ("RGB_ZERO", "1 1 1 1", 0, 2),
    ],
)
def test_a_fully_transparent_dae_material_is_left_out(tmp_path, mode, color, scale, shown):
    save(tmp_path / "a.png", png([[[0, 0, 0]]]))
    clear = f"""<transparent opaque="{mode}"><color>{color}</color></transparent>
        <transparency><float>{scale}</float></transparency></lambert>"""
    text = files.dae(TRIANGLE, ONE, "a.png").replace("</lambert>", clear)
    text = text.replace(
        "</visual_scene>", '<node><instance_geometry url="#g"/></node></visual_scene>'
    )
    assert len(load_model(save(tmp_path / "a.dae", text)).faces) == shown


@pytest.mark.parametrize(("opacity", "shown"), [(0, 1), (1, 2)])
def test_an_fbx_material_is_left_out_only_if_its_opacity_is_zero(tmp_path, opacity, shown):
    save(tmp_path / "a.png", png([[[0, 0, 0]]]))
    clear = f"""::m", "" {{\nProperties70: {{\nP: "TransparencyFactor", "Number", "", "A",1
        P: "TransparentColor", "Color", "", "A",1,1,1
        P: "Opacity", "double", "Number", "",{opacity}\n}}"""
    text = files.fbx(TRIANGLE, ONE, "a.png").replace('::m", "" {', clear)
    plain = 'Material: 7, "Material::n", "" {\n}\nModel: 6, "Model::plain", "Mesh" {\n}\nModel: 2,'
    text = text.replace("Model: 2,", plain)
    text = text.replace('C: "OO",2,0', 'C: "OO",2,0\nC: "OO",6,0\nC: "OO",1,6\nC: "OO",7,6')
    assert len(load_model(save(tmp_path / "a.fbx", text)).faces) == shown


def test_an_fbx_mesh_placed_many_times_takes_each_placings_material(tmp_path):
    nodes = links = ""
    for i in range(10, 40):
        color = f'P: "DiffuseColor", "Color", "", "A",{i / 40},0,0'
        nodes += f'Material: {i}, "Material::m{i}", "" {{\nProperties70: {{\n{color}\n}}\n}}\n'
        nodes += f'Model: 1{i}, "Model::n{i}", "Mesh" {{\n}}\n'
        links += f'C: "OO",1{i},0\nC: "OO",1,1{i}\nC: "OO",{i},1{i}\n'
    text = files.fbx(TRIANGLE, ONE).replace("Model: 2,", f"{nodes}Model: 2,")
    text = text.replace('C: "OO",1,2\nC: "OO",2,0', links)
    reds = face_colors(load_model(save(tmp_path / "a.fbx", text)))[:, 0]
    assert sorted(reds) == pytest.approx(np.arange(10, 40) / 40)


def test_the_children_of_a_hidden_fbx_node_are_left_out(tmp_path):
    nodes = """Model: 5, "Model::group", "Null" {
        Properties70: {\nP: "Visibility", "Visibility", "", "A",0\n}\n}
        Model: 6, "Model::child", "Mesh" {\n}\nModel: 2,"""
    text = files.fbx(TRIANGLE, ONE).replace("Model: 2,", nodes)
    text = text.replace('C: "OO",2,0', 'C: "OO",2,0\nC: "OO",5,0\nC: "OO",6,5\nC: "OO",1,6')
    assert len(load_model(save(tmp_path / "a.fbx", text)).faces) == 1
    assert len(load_model(save(tmp_path / "a.fbx", text.replace('"A",0', '"A",1'))).faces) == 2


@pytest.mark.parametrize(
    "hiding",
    [
        "INVISIBILITY((#900));\n#900 = PRESENTATION_LAYER_ASSIGNMENT('it''s #15;','',(#179))",
        "INVISIBILITY( /* not #10; */ (#178))",
    ],
)
def test_hidden_step_layers_and_shapes_are_left_out(tmp_path, hiding):
    text = (FAULTS / "hidden.step").read_text().replace("INVISIBILITY((#336))", hiding)
    assert load_model(save(tmp_path / "a.step", text)).extents == pytest.approx([0.01, 0.02, 0.03])


def test_one_placing_of_a_step_part_can_be_hidden():
    """Open CASCADE wrote this: one 10 mm cube at x = 0, 20 and, hidden, 40."""
    model = load_model(FAULTS / "hidden_instance.step")
    assert (len(model.faces), model.extents) == (24, pytest.approx([0.03, 0.01, 0.01]))


def test_a_step_assembly_reads_its_parts_from_other_files(tmp_path):
    """Open CASCADE wrote these: one 10 mm cube at x = 0, 20 and 40."""
    model = load_model(FAULTS / "row.stp")
    assert (len(model.faces), model.extents) == (36, pytest.approx([0.05, 0.01, 0.01]))
    assert (model.colors == GREEN).all()
    with pytest.raises(EigenposeError, match=r"cube\.stp; put that file beside it"):
        load_model(save(tmp_path / "row.stp", (FAULTS / "row.stp").read_bytes()))


def test_a_blanked_iges_entity_is_left_out(tmp_path):
    text = files.iges(np.vstack([TRIANGLE + 5, TRIANGLE]), np.array([[0, 1, 2], [3, 4, 5]]))
    text = re.sub("00000000D", "01000000D", text, count=1)
    assert load_model(save(tmp_path / "a.igs", text)).extents == pytest.approx([0.001, 0.001, 0])


def with_a_stray(folder, distance):
    vertices, faces = part()
    stray = np.vstack([faces, len(vertices) + np.arange(3)])
    return save(folder / "a.obj", files.obj(np.vstack([vertices, TRIANGLE + distance]), stray))


def test_a_stray_far_triangle_is_named(tmp_path):
    with pytest.raises(EigenposeError, match=r"a\.obj: 1 stray face lies far .*\(500., 500., 5000"):
        load_model(with_a_stray(tmp_path, 5000))
    with pytest.warns(EigenposeWarning, match="1 stray face"):
        load_model(with_a_stray(tmp_path, 500))
    with warnings.catch_warnings(action="error"):
        load_model(with_a_stray(tmp_path, 80))


@pytest.mark.parametrize("size", [(9000, 9000, 0), (3000, 30, 0)])
def test_a_small_part_on_a_large_plate_or_a_long_pole_has_no_strays(tmp_path, size):
    vertices, faces = part()
    both = np.vstack([faces, len(vertices) + np.arange(3)])
    text = files.obj(np.vstack([vertices, TRIANGLE * size]), both)
    assert len(load_model(save(tmp_path / "a.obj", text)).faces) == len(both)
