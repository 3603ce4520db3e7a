"""Shapes, materials, skies and floors."""

import numpy as np
import pytest
import trimesh
from PIL import Image

from eigenpose.core import EigenposeError
from eigenpose.scenes import Model, load_model
from eigenpose.scenes.staging import SHAPE_KINDS, Stager, load_catalog, make_recipe, random_shape
from eigenpose.scenes.staging.map_files import read_map
from eigenpose.scenes.staging.skies import read_environment
from eigenpose.scenes.staging.sprites import N_PAINTS, draw_sprite

MUG = load_model("sample:mug")


def stager(models=(MUG,), **options):
    recipe = make_recipe(**{"images": 100, "objects": 1, "distractors": 0} | options)
    return Stager(load_catalog(models, recipe), recipe)


@pytest.fixture
def write_map(monkeypatch):
    """OpenCV writes the files that are to be read."""
    monkeypatch.setenv("OPENCV_IO_ENABLE_OPENEXR", "1")
    cv2 = pytest.importorskip("cv2")

    def write(path, rgb, *options):
        assert cv2.imwrite(str(path), np.float32(rgb)[..., ::-1], options)
        return path

    return write


@pytest.mark.parametrize("kind", SHAPE_KINDS)
def test_random_shapes_are_closed_solids_that_differ(kind):
    fills = set()
    for seed in range(8):
        shape = random_shape(seed, kind, painted=bool(seed % 2))
        mesh = trimesh.Trimesh(shape.vertices, shape.faces, process=False)
        assert mesh.is_volume and mesh.body_count == 1 and 0.08 <= 2 * shape.radius <= 0.25
        assert shape.has_colors == bool(seed % 2)
        assert shape.colors is None or len(np.unique(shape.colors[:, 0], axis=0)) > 1
        fills.add(round(mesh.volume / shape.radius**3, 4))
    assert len(fills) == 8
    assert random_shape(7, kind).digest == random_shape(7, kind).digest


def test_only_a_colourless_model_is_painted_and_each_instance_anew():
    plain = Model(MUG.vertices, MUG.faces, unit="m", name="plain")
    instances = stager([MUG, plain], objects=40).stage(0).instances
    assert all(each.finish.color is None for each in instances if each.model.name == "mug")
    finishes = [each.finish for each in instances if each.model.name == "plain"]
    assert len({finish.color for finish in finishes}) > 8
    assert {finish.metalness for finish in finishes} == {0, 1}


def test_the_engines_get_the_same_materials_but_for_glass():
    direct, cycles = (
        stager([random_shape(0, painted=False)], objects=30, glass=0.3, engine=engine).stage(0)
        for engine in ("direct", "cycles")
    )
    pairs = [(a.finish, b.finish) for a, b in zip(direct.instances, cycles.instances, strict=True)]
    assert all(not a.glass and (a == b or b.glass) for a, b in pairs)
    assert 3 < sum(b.glass for _, b in pairs) < 16


def teal_box():
    box = trimesh.creation.box()
    return Model(box.vertices, box.faces, np.full((12, 3, 3), (0.01, 0.3, 0.3)), name="box")


def is_teal(colors):
    red, green, blue = np.moveaxis(np.array(colors, float), -1, 0)
    return (red < 0.3 * green) & (np.abs(blue - green) < 0.3 * green)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_share_of_the_distractors_takes_the_models_colours(share):
    labelled, *others = (
        stager([teal_box()], distractors=80, look_alikes=share, litter=0).stage(0).instances
    )
    assert labelled.finish.color is None
    colors = [each.finish.color or (1, 1, 1) for each in others]
    assert is_teal(colors).mean() == pytest.approx(share, abs=0.15)


def test_litter_takes_the_models_colours_too():
    none, all_ = (
        is_teal(stager([teal_box()], litter=200, look_alikes=share).stage(0).floor.texture.srgb)
        for share in (0, 1)
    )
    assert none.mean() < 0.1 and all_.mean() > 0.3


def test_the_users_distractors_keep_their_colours(tmp_path):
    box = trimesh.creation.box((1, 2, 1))
    box.visual.vertex_colors = (200, 0, 0, 255)
    box.export(tmp_path / "red.ply")
    stage = stager([teal_box()], distractors=5, distractor_models=tmp_path, look_alikes=1).stage(0)
    assert [each.finish.color for each in stage.instances] == [None] * 6


def test_a_drawn_ball_is_an_ellipse_that_is_lit_from_one_side_and_shadowed_on_the_other():
    ball = trimesh.creation.icosphere(3)
    sprite = draw_sprite(Model(ball.vertices, ball.faces), np.random.default_rng(0))
    pixels = np.asarray(sprite.painted(np.diag([60, 30]), np.ones((N_PAINTS, 3)), 0, 0.5))
    solid = pixels[..., 3] == 255
    assert solid.sum() == pytest.approx(np.pi * 60 * 30, rel=0.03)
    columns = np.indices(solid.shape)[1]
    lit, shadow = (
        np.average(columns, weights=each)
        for each in (solid * pixels[..., 0], ~solid * pixels[..., 3])
    )
    assert shadow + 5 < columns[solid].mean() < lit - 2


def test_lamps_give_their_share_from_where_they_are_told():
    sky = stager(lamps=1, lamp_share=1, lamp_size=6, lamp_elevation=30).stage(0).environment
    colatitude = np.pi * (np.arange(128) + 0.5) / 128
    power = sky.mean(axis=(1, 2)) * np.sin(colatitude)
    assert np.degrees(np.average(colatitude, weights=power)) == pytest.approx(60, abs=1)


def test_skies_and_floors_vary_and_light_alike():
    stages = list(map(stager().stage, range(12)))
    colatitude = np.pi * (np.arange(64) + 0.5) / 128
    for stage in stages:
        rows = stage.environment[:64].mean(axis=(1, 2))
        assert 0.6 < np.average(rows, weights=np.sin(2 * colatitude)) < 1.4
    floors = np.array([stage.floor.texture.srgb[::8, ::8] for stage in stages], float)
    assert floors.mean(axis=(1, 2)).std(axis=0).min() > 10
    assert floors.std(axis=(1, 2)).mean() > 15


@pytest.mark.parametrize("name", ["sky.hdr", "sky.exr", "half.exr", "SKY.HDR"])
def test_a_panorama_keeps_its_range_and_is_not_mirrored(write_map, tmp_path, name):
    pixels = np.full((256, 512, 3), 0.25)
    pixels[60:64, 100:104], pixels[60:64, 228:232] = (4096, 0, 0), (0, 1024, 0)
    radiance = read_environment(write_map(tmp_path / name, pixels, *[48, 1] * (name == "half.exr")))
    red, green = (np.unravel_index(radiance[..., c].argmax(), (128, 256)) for c in (0, 1))
    # Whoever faces the red lamp has the green on the right, which is clockwise from above.
    assert red[0] == green[0] == 30 and (red[1] - green[1]) % 256 == 64
    assert radiance[..., 0].max() / radiance[0, 0, 0] == pytest.approx(16384, rel=0.01)


@pytest.mark.parametrize("coded", [0, 1])
def test_radiance_files_read_as_opencv_reads_them(write_map, tmp_path, coded):
    import cv2

    pixels = np.exp(np.random.default_rng(0).normal(0, 4, (150, 300, 3)))
    pixels[:, 20:200] = 0.7
    path = write_map(tmp_path / "a.hdr", pixels, cv2.IMWRITE_HDR_COMPRESSION, coded)
    assert np.array_equal(np.dstack(read_map(path)), cv2.imread(str(path), -1)[..., ::-1])


@pytest.mark.parametrize("suffix", [".hdr", ".exr"])
def test_a_bad_map_is_named_before_any_work(write_map, tmp_path, suffix):
    noise = np.random.default_rng(0).random((64, 128, 3))
    whole = write_map(tmp_path / f"good{suffix}", noise).read_bytes()
    bad = tmp_path / f"bad{suffix}"
    for data in (b"", b"not a map", whole[: len(whole) // 2], whole[:-200]):
        bad.write_bytes(data)
        with pytest.raises(EigenposeError, match=f"bad{suffix} cannot be read"):
            stager(environments=tmp_path, images=1)
    for pixels, cause in ((noise[:, :64], "twice as wide"), (0 * noise, "black above")):
        write_map(bad, pixels)
        with pytest.raises(EigenposeError, match=cause):
            stager(environments=tmp_path, images=1)


def test_supplied_floors_are_all_used_and_not_stretched(tmp_path):
    (tmp_path / "more").mkdir()
    Image.new("RGB", (60, 20), (200, 0, 0)).save(tmp_path / "red.png")
    Image.new("L", (20, 20), 90).save(tmp_path / "more" / "grey.JPG")
    (tmp_path / "._red.png").write_bytes(b"a Mac's note")
    floors = [stager(backgrounds=tmp_path).stage(i).floor for i in range(2)]
    assert {tuple(floor.texture.srgb[0, 0]) for floor in floors} == {(200, 0, 0), (90, 90, 90)}
    for floor in floors:
        across, up = (
            np.linalg.norm(floor.uv_from_world[:, :2], axis=1) * floor.texture.srgb.shape[1::-1]
        )
        assert across == pytest.approx(up)
    (tmp_path / "cut.png").write_bytes((tmp_path / "red.png").read_bytes()[:50])
    with pytest.raises(EigenposeError, match=r"cut\.png"):
        stager(backgrounds=tmp_path)
