"""Roughness, metalness, cut-outs, and whether a model has colours of its own."""

import pickle

import model_files as files
import numpy as np
import pytest
from blender_support import needs_bpy, saved
from model_files import Gltf, part, png, save
from PIL import Image

from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, Model, linear_from_srgb, load_model, make_scene
from eigenpose.scenes.blender import own_materials_digest
from eigenpose.scenes.surface import prepare_surface

SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
FROM_THE_MIDDLE = np.hypot(*np.mgrid[:128, :128] - 63.5) / 128
RING = np.dstack([np.full((128, 128, 3), 200), 255 * (abs(FROM_THE_MIDDLE - 0.3) < 0.1)])
RING_AREA = np.pi * (0.4**2 - 0.2**2)


def areas(model):
    """Positive for a face that looks along +z."""
    a, b, c = model.vertices[model.faces.T]
    return np.cross(b - a, c - a)[:, 2] / 2


def square(material, image=None, repeats=1, sampler=None):
    gltf = Gltf(SQUARE, HALVES)
    gltf.attributes["TEXCOORD_0"] = gltf.add(np.float32([[0, 1], [1, 1], [1, 0], [0, 0]]) * repeats)
    gltf.primitive["material"], gltf.tree["materials"] = 0, [material]
    if image is not None:
        gltf.tree |= {"textures": [{"source": 0, "sampler": 0}], "samplers": [sampler or {}]}
        gltf.tree["images"] = [{"uri": gltf.uri(png(image))}]
    return gltf


def obj_square(folder, material):
    save(folder / "a.mtl", f"newmtl a\n{material}\n")
    mapping = files.rows("vt ", SQUARE[:, :2]) + "usemtl a\nf 1/1 2/2 3/3 4/4\n"
    return save(folder / "a.obj", f"mtllib a.mtl\n{files.rows('v ', SQUARE)}{mapping}")


def means(thing):
    return [each and float(each.per_face.mean()) for each in (thing.roughness, thing.metalness)]


@pytest.mark.parametrize(
    ("material", "expected"),
    [
        ({}, [1, 1]),
        ({"pbrMetallicRoughness": {"roughnessFactor": 0.25}}, [0.25, 1]),
        ({"pbrMetallicRoughness": {"metallicFactor": 0}}, [1, 0]),
        (
            {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"glossinessFactor": 1}}},
            [0, None],
        ),
    ],
)
def test_gltf_factors_and_their_defaults(tmp_path, material, expected):
    assert means(load_model(save(tmp_path / "a.gltf", square(material)))) == expected


def test_a_gltf_map_follows_its_faces_through_mirroring_and_clean_up(tmp_path):
    x, y = np.mgrid[:64, :64][::-1]
    image = np.dstack([0 * x, 0 * x + 51, 255 * (x + y > 63)])  # metal below the diagonal
    pbr = {"roughnessFactor": 0.5, "metallicRoughnessTexture": {"index": 0}}
    gltf = square({"pbrMetallicRoughness": pbr}, image)
    gltf.node["scale"] = [-1, 1, 1]
    model = pickle.loads(pickle.dumps(load_model(save(tmp_path / "a.gltf", gltf))))
    surface = prepare_surface(model)
    corners = surface.vertices[surface.faces] * surface.radius + surface.center
    below = -corners[..., 0].mean(axis=1) > corners[..., 1].mean(axis=1)
    assert surface.metalness.per_face.tolist() == below.tolist()
    assert surface.roughness.per_face == pytest.approx([0.1, 0.1])
    np.testing.assert_allclose(surface.metalness.uv, corners[..., :2] * [-1, 1], atol=1e-6)


def test_mtl_values_and_maps_change_only_the_full_digest(tmp_path):
    save(tmp_path / "metal.png", png([[[204] * 3]]))
    plain = load_model(obj_square(tmp_path, "Kd 1 0 0"))
    shiny = load_model(obj_square(tmp_path, "Kd 1 0 0\nPr 0.25\nmap_Pm metal.png"))
    assert (means(plain), means(shiny)) == ([None, None], pytest.approx([0.25, 0.8]))
    assert plain.digest == shiny.digest and plain.full_digest != shiny.full_digest


def test_a_step_file_is_not_given_gltfs_default_metal(tmp_path):
    assert means(load_model(save(tmp_path / "a.step", files.step(*part())))) == [None, None]


@pytest.mark.parametrize(
    ("srgb", "own"),
    [
        *[([level] * 3, False) for level in (102, 192, 231, 255)],
        ([202, 209, 238], False),
        ([20] * 3, True),
        ([200, 180, 160], True),
    ],
)
def test_an_exporters_grey_is_no_colour(srgb, own):
    colors = np.tile(linear_from_srgb(np.uint8(srgb)), (2, 3, 1))
    assert prepare_surface(Model(SQUARE, HALVES, colors)).has_colors == own
    assert Model(SQUARE, HALVES, colors * [[[1]], [[0.5]]]).has_colors
    assert not Model(SQUARE, HALVES).has_colors


TEXTURED = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}


@pytest.mark.parametrize(
    ("mode", "repeats", "sampler", "area"),
    [
        ("MASK", 1, {}, RING_AREA),
        ("BLEND", 1, {}, RING_AREA),
        ("MASK", -3, {"wrapS": 33648}, RING_AREA),
        ("MASK", 2, {"wrapS": 33071, "wrapT": 33071, "magFilter": 9728}, RING_AREA / 4),
        ("OPAQUE", 1, {}, 1),
    ],
)
def test_alpha_cuts_a_ring_from_a_square(tmp_path, mode, repeats, sampler, area):
    gltf = square(TEXTURED | {"alphaMode": mode}, RING, repeats, sampler)
    model = load_model(save(tmp_path / "a.gltf", gltf))
    assert areas(model).sum() == pytest.approx(area, rel=0.01)
    assert areas(model).min() > -1e-12
    expected = model.vertices[model.faces, :2] * repeats + [0, 1 - repeats]
    np.testing.assert_allclose(model.uv, expected, atol=1e-5)


def test_an_mtl_cuts_by_its_opacity_map_and_not_by_the_colours_alpha(tmp_path):
    save(tmp_path / "ring.png", png(RING))
    save(tmp_path / "grey.png", png(RING[..., 3]))
    for material, area in [
        ("map_d grey.png", RING_AREA),
        ("map_Kd ring.png\nmap_d ring.png", RING_AREA),
        ("map_Kd ring.png", 1),
    ]:
        assert areas(load_model(obj_square(tmp_path, material))).sum() == pytest.approx(area, 0.01)


def test_the_alpha_of_vertex_colours_is_cut_at_the_cutoff(tmp_path):
    gltf = square({"alphaMode": "MASK", "alphaCutoff": 0.3})
    gltf.attributes["COLOR_0"] = gltf.add(np.float32(np.c_[np.ones((4, 3)), SQUARE[:, 0]]))
    bounds = load_model(save(tmp_path / "a.gltf", gltf)).bounds
    np.testing.assert_allclose(bounds, [[0.3, 0, 0], [1, 1, 0]], atol=1e-4)


def test_a_gltf_that_is_all_transparent_is_refused(tmp_path):
    clear = {"alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0]}}
    with pytest.raises(EigenposeError, match="fully transparent"):
        load_model(save(tmp_path / "a.gltf", square(clear)))


def test_a_texture_past_pillows_own_limit_is_read_and_that_limit_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for name in ("a.png", "a.jpg", "a.tga", "a.bmp", "a.webp"):
        Image.new("RGB", (64, 64), "white").save(tmp_path / name)
        assert load_model(obj_square(tmp_path, f"map_Kd {name}")).textures[0].srgb.min() == 255
    assert Image.MAX_IMAGE_PIXELS == 100


@needs_bpy
@pytest.mark.parametrize("suffix", [".blend", ".fbx"])
def test_a_principled_bsdf_gives_roughness_metalness_and_a_cut(tmp_path, suffix):
    ring = str(save(tmp_path / "ring.png", png(RING)))
    saved(tmp_path / "a.blend", "washer", ring, str(tmp_path / "a.fbx"))
    model = load_model(tmp_path / f"a{suffix}")
    assert means(model) == pytest.approx([0.25, 0.75])
    assert areas(model).sum() == pytest.approx(4 * RING_AREA, rel=0.01)


@needs_bpy
def test_own_materials_stand_where_the_cut_model_does(tmp_path):
    off_centre = RING * (np.arange(128) < 80)[:, None]
    path = save(tmp_path / "a.gltf", square(TEXTURED | {"alphaMode": "MASK"}, off_centre))
    options = {"views": "ring:1@0", "size": 32, "up": "z", "samples": 64}
    own = render_dataset(make_scene(path, engine="cycles", materials="own", **options))
    direct = render_dataset(make_scene(path, **options)).read("mask")
    assert np.abs(own.read("mask") - direct).sum() < 0.1 * direct.sum()


@needs_bpy
def test_the_digest_of_own_materials_covers_what_only_blender_reads(tmp_path):
    def digests(glow, bump):
        save(tmp_path / "bump.png", png([[[bump, 128, 255]]]))
        model = load_model(obj_square(tmp_path, f"Kd 1 0 0\nKe {glow} 0 0\nmap_Bump bump.png"))
        return model.digest, own_materials_digest(model)

    plain, own = zip(digests(0, 9), digests(0, 9), digests(1, 9), digests(0, 99), strict=True)
    assert len(set(plain)) == 1
    assert own[0] == own[1] and len(set(own)) == 3
