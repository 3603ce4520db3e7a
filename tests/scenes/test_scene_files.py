"""Scene files, as the examples and as users write them."""

from pathlib import Path

import numpy as np
import pytest
from model_files import obj, part, save

import eigenpose.scenes
from eigenpose.render import open_dataset
from eigenpose.scenes import EigenposeError, make_scene
from eigenpose.scenes.scene_file import read_scene_file

EXAMPLES = Path(eigenpose.scenes.__file__).parent
SHAPES = {
    "sphere_healpix": (768, 1),
    "sphere_gauss_legendre": (512, 1),
    "sphere_equiangular": (1024, 1),
    "so3": (9000, 1),
    "illumination": (90, 48),
    "several_lights": (90, 1),
    "own_camera": (200, 1),
}


@pytest.fixture
def read(tmp_path):
    return lambda text: read_scene_file(save(tmp_path / "scene.toml", text))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_examples_have_the_published_numbers_of_views_and_lights(path):
    (model,), options = read_scene_file(path)
    scene = make_scene(model, **options)
    assert (len(scene.camera_from_object), len(scene.lighting)) == SHAPES[path.stem]


@pytest.mark.parametrize(
    "text",
    [
        'size = "64x48"\nintrinsics = "70,71,32,24"\nlights_frame = "camera"',
        '\ufeffSize = [64, 48]\r\nLights-Frame = "Camera"\r\nintrinsics = [70, 71.0, 32, 24]',
        "[Camera]\nwidth = 64\nheight = 48\nfx = 70\nfy = 71\ncx = 32\ncy = 24\n"
        '[lights]\nframe = "camera"',
        "camera.size = [64, 48]\ncamera.K = [[70, 0, 32], [0, 71, 24], [0, 0, 1]]\n"
        'lights.frame = "camera"',
        '[material]\nsize = "64x48"\nlights_frame = "camera"\n'
        "[camera.intrinsics]\nfx = 70\nfy = 71\ncx = 32\ncy = 24",
    ],
)
def test_spellings_of_one_scene_agree(read, text):
    assert read(text)[1] == {
        "size": (64, 48),
        "intrinsics": (70, 71, 32, 24),
        "lights_frame": "camera",
    }


@pytest.mark.parametrize(
    "text",
    [
        'lights = ["head", "dir:1,0,2"]',
        '[[lights]]\ngrid = "head"\n[[lights]]\ndirection = [1, 0, 2]',
    ],
)
def test_several_lights_shine_at_once(read, text):
    assert read(text)[1] == {"lights": "head+dir:1,0,2"}


def test_models_are_found_from_the_file_s_own_folder(read, tmp_path):
    stls = [save(tmp_path / "parts" / name, "") for name in ("a.stl", "b.stl")]
    models, _ = read("""models = ['sub\\x.obj', "sample:mug", "parts/*.stl", "parts/a.stl"]""")
    assert models == [tmp_path / "sub" / "x.obj", "sample:mug", *stls]
    assert read('[model]\npath = "a.stl"\nunit = "MM"') == ([tmp_path / "a.stl"], {"unit": "mm"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[material]\nroughnes = 0.2", r"\[material\].*'roughnes'.*'roughness'"),
        ("[camra]\nsize = 64", "'camra'.*'camera'"),
        ('modle = "a.stl"', "'modle'.*'model'"),
        ('[lights]\nfram = "camera"', "'fram'.*'frame'"),
        ('samples = "many"', "samples takes"),
        ("[material]\ncolor = [1, 0, 0]", "color takes true"),
        ("size = 64\n[camera]\nsize = 32", "keep one"),
        ('[[models]]\npath = "a"\nunit = "m"\n[[models]]\npath = "b"\nunit = "mm"', "keep one"),
        ("[camera]\nfx = 500\nfy = 500", "without cx or cy"),
        ("K = [[70, 0, 0], [0, 70, 0], [32, 24, 1]]", "transposed"),
        ('model = "parts\\new.stl"', "backslash"),
        ('model = "C:\\Users\\a.stl"', "line 1"),
        ('model = "*.step"', "No file matches"),
        ("model = 3", "in quotes"),
        ("views = so3:5", "not valid TOML"),
        ("size = 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_mistakes_are_refused_with_the_cause(read, text, message):
    with pytest.raises(EigenposeError, match=rf"scene\.toml.*{message}"):
        read(text)


def test_flags_override_the_file_and_a_bad_model_stops_no_other(cli, tmp_path):
    save(tmp_path / "parts" / "good.obj", obj(*part()))
    save(tmp_path / "parts" / "bad.stl", "")
    text = 'model = "parts"\nviews = "ring:9"\n[camera]\n'
    text += "size = [32, 24]\nintrinsics = [90, 91, 15, 12]"
    ran = cli(
        "render", save(tmp_path / "a.toml", text), "--views", "ring:3", "-o", tmp_path / "out"
    )
    assert ran.status != 0
    assert "bad.stl is empty" in ran.err
    dataset = open_dataset(tmp_path / "out" / "good.zarr")
    assert dataset.read("images").shape == (3, 1, 24, 32)
    np.testing.assert_array_equal(dataset.read("K"), [[90, 0, 15], [0, 91, 12], [0, 0, 1]])
