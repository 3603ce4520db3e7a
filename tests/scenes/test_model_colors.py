"""Vertex, face and texture colours, and the files that hold them."""

import pickle
import socket

import model_files as files
import numpy as np
import pytest
from model_files import Gltf, png, save
from PIL import Image

from eigenpose.render.direct import DirectEngine
from eigenpose.scenes import EigenposeError, EigenposeWarning, load_model, make_scene

SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
ORANGE, LINEAR_ORANGE = [255, 128, 51], [1, 0.21586, 0.03310]
QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], ORANGE]])
LINEAR_QUARTERS = np.array([[[1, 0, 0], [0, 1, 0]], [[0, 0, 1], LINEAR_ORANGE]])
PICTURE = png(QUARTERS.repeat(16, 0).repeat(16, 1))
RGB = "property uchar red\nproperty uchar green\nproperty uchar blue\n"


def quarters(model):
    """The base colour rendered at the middle of each quarter of the square, top left first."""
    scene = make_scene(model, views="ring:1@0", size=64, color=True, up="z", unit="m")
    color = DirectEngine(scene).geometry(scene.lens, scene.camera_from_object).color[0]
    points = np.array([[[x, y, 0, 1] for x in (0.25, 0.75)] for y in (0.75, 0.25)])
    pixels = np.rint(scene.lens.project(points @ scene.camera_from_object[0, :3].T)).astype(int)
    return color[pixels[..., 1], pixels[..., 0]]


def assert_shows(model, colors):
    np.testing.assert_allclose(quarters(model), np.broadcast_to(colors, (2, 2, 3)), atol=0.004)


def square_ply(point="", polygon="", **header):
    points = "".join(f"{x} {y} 0 {point.format(x=x, y=y)}\n" for x, y, _ in SQUARE)
    return f"{files.ply_header(4, 1, **header)}{points}4 0 1 2 3 {polygon}\n"


def square_off(keyword, point="", polygon=""):
    return f"{keyword}\n# a square\n4 1 0\n" + square_ply(point, polygon).split("end_header\n")[1]


def square_obj(folder, material, library="square.mtl"):
    save(folder / library, f"newmtl my paint\n{material}\n")
    mapping = files.rows("vt ", SQUARE[:, :2]) + "usemtl my paint\nf 1/1 2/2 3/3 4/4\n"
    return save(folder / "square.obj", f"mtllib {library}\n{files.rows('v ', SQUARE)}{mapping}")


def square_gltf(image=None, **texture):
    gltf = Gltf(SQUARE, HALVES)
    gltf.attributes["TEXCOORD_0"] = gltf.add(np.float32([[0, 1], [1, 1], [1, 0], [0, 0]]))
    gltf.primitive["material"] = 0
    gltf.tree["materials"] = [
        {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, **texture}}}
    ]
    gltf.tree |= {"textures": [{"source": 0}], "images": [{"uri": image or gltf.uri(PICTURE)}]}
    return gltf


def painted_gltf():
    gltf = Gltf(SQUARE, HALVES)
    colors = np.rint(np.tile(LINEAR_ORANGE, (4, 1)) * 65535).astype(np.uint16)
    gltf.attributes["COLOR_0"] = gltf.add(colors, normalized=True)
    return gltf


ORANGE_SQUARES = {
    "vertex.ply": square_ply("255 128 51", vertex=RGB),
    "float.ply": square_ply("1 0.502 0.2", vertex=RGB.replace("uchar", "float")),
    "face.ply": square_ply(polygon="255 128 51", face=RGB),
    "both.ply": square_ply("255 255 255", "255 128 51", vertex=RGB, face=RGB),
    "vertex.off": square_off("COFF", "255 128 51 255"),
    "face.off": square_off("OFF", polygon="1.0 0.502 0.2"),
    "vertex.obj": files.obj(np.hstack([SQUARE, [[1, 0.502, 0.2]] * 4]), HALVES),
    "vertex.gltf": painted_gltf(),
    "face.3mf": files.threemf(
        SQUARE,
        HALVES,
        resources='<basematerials id="2"><base displaycolor="#000000"/>'
        '<base displaycolor="#FF8033FF"/></basematerials>',
        paint='pid="2" p1="1"',
    ),
}


@pytest.mark.parametrize("name", ORANGE_SQUARES)
def test_vertex_and_face_colours_show_in_linear_light(tmp_path, name):
    assert_shows(save(tmp_path / name, ORANGE_SQUARES[name]), LINEAR_ORANGE)


def test_material_colours_are_linear_and_grey_is_the_default(tmp_path):
    assert_shows(square_obj(tmp_path, "Kd 0.1 0.2 0.3"), [0.1, 0.2, 0.3])
    assert_shows(square_obj(tmp_path, "Ns 10"), 0.8)
    assert_shows(save(tmp_path / "plain.gltf", Gltf(SQUARE, HALVES)), 0.8)


def textured_squares(folder, name):
    """The same square in each format that can name a texture file."""
    comment = f"comment TextureFile {name}\n"
    by_vertex = "property float s\nproperty float t\n"
    by_corner = "property list uchar float texcoord\n"
    contents = {
        "vertex.ply": square_ply("{x} {y}", vertex=by_vertex, comment=comment),
        "corner.ply": square_ply("", "8 0 0 1 0 1 1 0 1", face=by_corner, comment=comment),
        "square.gltf": square_gltf(name.replace(" ", "%20")),
        "square.dae": files.dae(SQUARE, HALVES, name),
        "square.fbx": files.fbx(SQUARE, HALVES, name),
    }
    obj = square_obj(folder, f"Kd 0.8 0.8 0.8\nmap_Kd -bm 1 {name}", "my library.mtl")
    return [obj, *(save(folder / file, content) for file, content in contents.items())]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("skin.png", "skin.png"),
        ("peau d'été 2.png", "peau d'été 2.png"),
        ("Maps\\SKIN.PNG", "maps/skin.png"),
        ("C:\\Users\\Zoë\\My Pictures\\skin.png", "skin.png"),
        ("D:\\work\\skin.png", "Textures/skin.png"),
        ("../images/skin.png", "../images/skin.png"),
        ("model://suv/materials/textures/skin.png", "../materials/textures/skin.png"),
        ("{folder}/far/skin.png", "../far/skin.png"),
        ("file://{folder}/far/skin.png", "../far/skin.png"),
    ],
)
def test_textures_are_found_and_land_upright(tmp_path, written, stored):
    (tmp_path / "model").mkdir()
    save(tmp_path / "model" / stored, PICTURE)
    for path in textured_squares(tmp_path / "model", written.format(folder=tmp_path)):
        assert_shows(path, LINEAR_QUARTERS)


def test_a_3mf_texture_lands_upright(tmp_path):
    points = "".join(f'<m:tex2coord u="{u}" v="{v}"/>' for u, v in [(0, 0), (2, 0), (0, 2)])
    content = files.threemf(
        np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0]]) + 0.0,
        [[0, 1, 2]],
        resources='<m:texture2d id="2" path="/3D/Skin.png"/>'
        f'<m:texture2dgroup id="3" texid="2">{points}</m:texture2dgroup>',
        paint='pid="3" p1="0" p2="1" p3="2"',
        files=[("3D/Skin.png", PICTURE)],
    )
    assert_shows(save(tmp_path / "a.3mf", content), LINEAR_QUARTERS)


@pytest.mark.parametrize("content", [None, b"no image", PICTURE[:60]])
def test_a_missing_or_damaged_texture_is_named_and_left_out(tmp_path, content):
    if content:
        save(tmp_path / "skin.png", content)
    for path in textured_squares(tmp_path, "skin.png"):
        with pytest.warns(EigenposeWarning, match=r"skin\.png"):
            model = load_model(path)
        assert not model.textures
        assert quarters(model).min() > 0.79


def test_a_missing_mtl_is_named_and_a_missing_buffer_refused(tmp_path):
    path = square_obj(tmp_path, "Kd 1 0 0")
    (tmp_path / "square.mtl").unlink()
    with pytest.warns(EigenposeWarning, match=r"square\.mtl"):
        assert_shows(path, 0.8)
    gltf = Gltf(SQUARE, HALVES)
    gltf.tree["buffers"][0]["uri"] = "shape.bin"
    with pytest.raises(EigenposeError, match=r"shape\.bin"):
        load_model(save(tmp_path / "a.gltf", gltf))


def test_a_texture_is_never_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/skin.png"
        for path in textured_squares(tmp_path, url):
            with pytest.warns(EigenposeWarning, match="missing"):
                load_model(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_sixteen_bit_and_palette_textures_keep_their_values(tmp_path):
    path = square_obj(tmp_path, "map_Kd skin.png")
    Image.fromarray(np.full((4, 4), 128 * 257, np.uint16)).save(tmp_path / "skin.png")
    assert_shows(path, LINEAR_ORANGE[1])
    Image.new("RGBA", (4, 4), (*ORANGE, 100)).quantize().save(tmp_path / "skin.png")
    assert_shows(path, LINEAR_ORANGE)


def test_a_large_texture_arrives_whole_and_can_be_sent_to_another_process(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1024, 1100, 3), np.uint8)
    whole = save(tmp_path / "skin.png", png(pixels)).read_bytes()
    path = square_obj(tmp_path, "map_Kd skin.png")
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(load_model(path))).textures[0].srgb, pixels
    )
    save(tmp_path / "skin.png", whole[: len(whole) // 2])
    with pytest.warns(EigenposeWarning, match="cannot be read"):
        load_model(path)


def test_too_large_a_texture_is_refused(tmp_path):
    Image.new("L", (16_385, 1)).save(tmp_path / "skin.png")
    with pytest.raises(EigenposeError, match=r"skin\.png.*16,384"):
        load_model(square_obj(tmp_path, "map_Kd skin.png"))


def test_an_mtl_can_move_its_texture(tmp_path):
    save(tmp_path / "skin.png", PICTURE)
    assert_shows(square_obj(tmp_path, "map_Kd -o 0.5 0 skin.png"), LINEAR_QUARTERS[:, ::-1])
    assert_shows(square_obj(tmp_path, "map_Kd -s 0.5 0.5 1 skin.png"), LINEAR_QUARTERS[1, 0])


@pytest.mark.parametrize(
    ("change", "wrap", "expected"),
    [
        ({"scale": [0.5, 0.5], "offset": [0.5, 0]}, 10497, LINEAR_QUARTERS[0, 1]),
        ({"rotation": np.pi / 2}, 10497, np.rot90(LINEAR_QUARTERS, -1)),
        ({"offset": [1, 0]}, 33648, LINEAR_QUARTERS[:, ::-1]),
        ({"offset": [1, 0]}, 33071, LINEAR_QUARTERS[:, 1:]),
    ],
)
def test_gltf_texture_transforms_and_wrapping(tmp_path, change, wrap, expected):
    gltf = square_gltf(extensions={"KHR_texture_transform": change})
    gltf.tree |= {"samplers": [{"wrapS": wrap}], "textures": [{"source": 0, "sampler": 0}]}
    assert_shows(save(tmp_path / "a.gltf", gltf), expected)


def test_gltf_multiplies_texture_factor_and_vertex_colour(tmp_path):
    gltf = square_gltf(texCoord=1)
    gltf.attributes["TEXCOORD_1"] = gltf.attributes.pop("TEXCOORD_0")
    gltf.attributes["COLOR_0"] = gltf.add(np.full((4, 4), 0.5, np.float32))
    gltf.tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] = [1, 0.5, 0.2, 1]
    assert_shows(save(tmp_path / "a.gltf", gltf), LINEAR_QUARTERS * [0.5, 0.25, 0.1])
