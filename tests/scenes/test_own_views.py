"""The user's own camera and poses, and the ranges of random views and lights."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scipy.stats import kstest

import eigenpose.scenes
from eigenpose.core import EigenposeError, Rigid
from eigenpose.decomposition.options import BUILD_OPTIONS
from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import Scene, load_model, make_scene, read_scene_file
from eigenpose.scenes.lengths import Lengths, parse_lengths
from eigenpose.scenes.request import read_request
from eigenpose.scenes.scene_file import BUILD_SETTINGS, read_build_settings

K = np.array([[150, 0, 81.0], [0, 152, 58.5], [0, 0, 1]])
DISTORTION = np.array([-0.35, 0.1, 0.004, -0.003, 0])


@pytest.fixture(scope="module")
def bracket():
    return load_model("sample:bracket")


@pytest.fixture
def calibration(tmp_path):
    file = cv2.FileStorage(str(tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 160), file.write("image_height", 120)
    file.write("camera_matrix", K), file.write("distortion_coefficients", DISTORTION[None])
    file.release()
    return tmp_path / "camera.yaml"


def test_a_calibration_file_draws_the_model_where_opencv_projects_it(cli, calibration, bracket):
    path = calibration.with_name("a.zarr")
    options = "--views", "random:4", "--offset", "0.45:0.5", "--distance", "5", "--samples", "16"
    assert (
        cli("render", "sample:bracket", "-o", path, "--camera", calibration, *options).status == 0
    )
    dataset = open_dataset(path)
    assert np.array_equal(dataset.lens.K, K) and dataset.lens.distortion == tuple(DISTORTION[:4])
    assert dataset.record.format_version == 2  # which the first release refuses by name
    for item in dataset:
        points = Rigid.from_matrix(item["camera_from_object"]) @ bracket.vertices
        pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, DISTORTION)[0][:, 0]
        y, x = np.nonzero(item["mask"])
        box = [x.min(), y.min(), x.max(), y.max()]
        np.testing.assert_allclose(box, [*pixels.min(axis=0), *pixels.max(axis=0)], atol=1.1)


def test_a_calibration_is_rescaled_and_is_found_from_its_scene_file(calibration, bracket):
    file = calibration.with_name("a.toml")
    file.write_text("model = 'sample:mug'\n[camera]\nfile = 'camera.yaml'\nsize = '80x60'")
    lens = make_scene(bracket, **read_scene_file(file)[1]).lens
    assert (lens.shape, lens.fx, lens.cx) == ((60, 80), 75, 40.25) and lens.distortion
    flagged = read_request(file, {"intrinsics": "70,70,40,30"}).options
    assert make_scene(bracket, **flagged).lens.distortion == ()
    with pytest.raises(EigenposeError, match="another shape"):
        make_scene(bracket, camera=calibration, size=128)


def shifted(*translation):
    return Rigid.from_translation([translation])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(intrinsics="572,573,325,242"), "--size"),
        (dict(intrinsics="572,573,325,242", size="1280x960"), "another resolution"),
        (dict(intrinsics="572,573,325,242", cropped=True), "outside the 128x128 frame"),
        (dict(intrinsics=K.T, size="160x120"), "transposed"),
        (dict(intrinsics="0.9,0.9,64,64"), "under a pixel"),
        (dict(intrinsics=K, camera=K), "not both"),
        (dict(poses=shifted(0, 0, -1e3)), "behind the camera"),
        (dict(poses=shifted(0, 0, 1e6), intrinsics="99,99,64,64"), "under a pixel"),
        (dict(poses=shifted(0, 0, 1e3).as_matrix().swapaxes(1, 2)), "transposed"),
        (dict(poses=shifted(0, 0, 1e3), distance=5), "leave out --distance"),
        (dict(poses=shifted(0, 0, 1e3), views="ring:3"), "not both"),
        (dict(poses=[-np.eye(3)]), "mirrors"),
        (dict(poses=np.zeros((5, 7))), r"\(n, 4, 4\)"),
        (dict(poses="absent.csv"), "does not exist"),
        (dict(elevation="10:40"), "random:N"),
        (dict(views="random:3", elevation="10:100"), "-90 to 90"),
        (dict(views="random:3", distance="1.2:0.5m"), "lower end"),
        (dict(distance="1mm"), "does not suit bracket"),
        (dict(distance="5 miles"), "m, cm, mm"),
        (dict(lights_per_view=True), "random:3"),
    ],
)
def test_a_request_for_empty_or_wrong_images_is_refused(bracket, tmp_path, options, cause):
    with pytest.raises(EigenposeError, match=cause):
        render_dataset(make_scene(bracket, **options), tmp_path / "a.zarr")
    assert not any(tmp_path.iterdir())


def test_a_cropped_camera_is_taken_at_its_word(bracket):
    scene = make_scene(bracket, views="ring:1", size=64, intrinsics="99,99,14,15", cropped=True)
    y, x = np.nonzero(render_dataset(scene)[0]["mask"])
    assert abs(x.mean() - 14) < 4 and abs(y.mean() - 15) < 4
    assert Scene.from_settings(bracket, json.loads(json.dumps(scene.settings()))).lens == scene.lens


@pytest.mark.parametrize("form", ["matrices", "rotations", "rigid", "npy", "csv"])
def test_listed_poses_give_the_images_of_the_grid_that_they_came_from(bracket, tmp_path, form):
    grid = render_dataset(make_scene(bracket, views="random:5", size=24))
    matrices = grid.camera_from_object
    np.save(tmp_path / "poses.npy", matrices[:, :3])
    rows = np.hstack([Rotation.from_matrix(matrices[:, :3, :3]).as_quat(), matrices[:, :3, 3]])
    np.savetxt(
        tmp_path / "poses.csv", rows, "%.12f", ",", header="qx,qy,qz,qw,tx,ty,tz", comments=""
    )
    forms = dict(
        matrices=matrices, rotations=matrices[:, :3, :3], rigid=Rigid.from_matrix(matrices)
    )
    scene = make_scene(bracket, poses=forms.get(form, tmp_path / f"poses.{form}"), size=24)
    listed = render_dataset(scene, tmp_path / "a.zarr")
    np.testing.assert_allclose(listed.camera_from_object, matrices, atol=1e-9)
    np.testing.assert_allclose(listed.read("images"), grid.read("images"), atol=2e-3)
    assert listed.grid is None and listed.scene(bracket).n_views == 5
    with pytest.raises(EigenposeError, match="the pose list has changed"):
        render_dataset(make_scene(bracket, poses=matrices[::-1], size=24), tmp_path / "a.zarr")


def test_listed_poses_are_all_framed_and_tested_between_themselves(bracket):
    turns = Rigid.from_rotvec_rad(np.radians([[0, 0, 0], [0, 10, 0], [0, 40, 0]]))
    places = bracket.radius * np.array([[3, 0, 9], [0, -2, 12], [0, 0, 6]])
    scene = make_scene(bracket, poses=Rigid(turns.rotation, places - turns @ bracket.center))
    pixels = scene.lens.project(
        Rigid.from_matrix(scene.camera_from_object)[:, None] @ bracket.vertices
    )
    assert pixels.min() > -0.5 and 110 < pixels.max() < 127.5
    unseen = Rigid.from_matrix(scene.unseen().camera_from_object)
    np.testing.assert_allclose(np.degrees(unseen.as_rotvec_rad()[:, 1]), [5, 5, 25])


def test_random_views_fill_a_band_of_elevation_evenly_at_a_distance_in_metres(cli, tmp_path):
    trimesh.creation.box((60, 80, 100)).export(tmp_path / "box.stl")
    words = ["render", tmp_path / "box.stl", "-o", tmp_path / "a.zarr", "--size", "4"]
    words += ["--views", "random:400", "--elevation", "-10:40", "--roll", "0"]
    words += ["--distance", "0.5:1.2m", "--up", "y"]
    assert "--unit" in cli(*words).err
    assert cli(*words, "--unit", "mm").status == 0
    poses = Rigid.from_matrix(open_dataset(tmp_path / "a.zarr").camera_from_object)
    eyes, (low, high) = poses.inverse().translation, np.sin(np.radians([-10, 40]))
    distance = np.linalg.norm(eyes, axis=1)
    for values, start, end in ((eyes[:, 1] / distance, low, high), (distance, 0.5, 1.2)):
        assert start <= values.min() and values.max() <= end
        assert kstest(values, "uniform", (start, end - start)).pvalue > 0.01
    up_in_image = poses.rotation[:, :, 1]
    assert np.abs(up_in_image[:, 0]).max() < 1e-9 and up_in_image[:, 1].max() < 0


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("8", (8, 8, False)),
        ([6, 12], (6, 12, False)),
        ("1e1", (10, 10, False)),
        ("0.7:1.2m", (0.7, 1.2, True)),
        ("700 MM : 1.2 m", (0.7, 1.2, True)),
        ("70cm:120", (0.7, 1.2, True)),
        (["1ft", "24in"], (0.3048, 0.6096, True)),
    ],
)
def test_a_length_may_carry_a_unit(text, lengths):
    assert parse_lengths(text) == Lengths(*lengths)


def test_each_view_is_lit_by_its_own_stored_lights(bracket, monkeypatch):
    monkeypatch.setattr("eigenpose.render.dataset.layout._CHUNK_VALUES", 3 * 24 * 24)
    options = dict(size=24, lights_frame="camera")
    own = dict(lights="random:2", lights_per_view=True, ambient=0.1)
    scene = make_scene(bracket, views="roll:8", **own, **options)
    dataset = render_dataset(scene)
    lights = dataset.read("view_lights")[:, 0]
    assert len(np.unique(lights.reshape(-1, 3), axis=0)) == 16 and (lights[..., 2] < 0).all()
    for view in (1, 7):
        spec = "+".join("dir:{},{},{}".format(*light) for light in lights[view])
        alone = make_scene(
            bracket, poses=dataset.camera_from_object[view], lights=spec, ambient=0.2, **options
        )
        np.testing.assert_allclose(
            render_dataset(alone)[0]["image"] / 2, dataset[view]["image"], atol=2e-3
        )


def test_the_example_for_a_detector_lights_the_object():
    models, options = read_scene_file(Path(eigenpose.scenes.__file__).with_name("own_camera.toml"))
    options |= dict(views="random:12", ambient=0, passes=(), samples=1)
    dataset = render_dataset(make_scene(models[0], **options))
    brightness = dataset.read("images")[:, 0].max(axis=-1)[dataset.read("mask") == 1]
    assert (brightness == 0).mean() < 0.1 and (brightness > 1).mean() < 0.1


def test_the_models_of_a_folder_get_their_own_random_views_and_share_their_lights(cli, tmp_path):
    def render(output, *names):
        for name in names:
            trimesh.creation.box((1, 2, 3)).export(tmp_path / f"{name}.stl")
        words = "--views", "random:3", "--size", "4", "--lights", "random:2"
        assert cli("render", tmp_path, "-o", tmp_path / output, *words).status == 0
        return [open_dataset(tmp_path / output / f"{name}.zarr") for name in names]

    (b, c), (_, b_again) = render("first", "b", "c"), render("second", "a", "b")
    assert (
        np.abs(b.camera_from_object - c.camera_from_object)[:, :3, :3].max(axis=(1, 2)).min() > 0.1
    )
    assert np.array_equal(b.camera_from_object, b_again.camera_from_object)
    assert np.array_equal(b.read("lights"), c.read("lights"))
    np.testing.assert_allclose(b.grid.rotations(), b.camera_from_object[:, :3, :3])


def test_a_scene_file_holds_the_builds_settings_apart_from_the_scenes(tmp_path):
    file = tmp_path / "a.toml"
    file.write_text(f"K = {K.tolist()}\ncolor = false\n[build]\nk = 7\ncolour = true\nsize = 9")
    assert read_build_settings(file) == {"k": 7, "color": True}
    assert set(read_scene_file(file)[1]) == {"intrinsics", "color", "size"}
    assert {name.removesuffix("_eigenspace") for name in BUILD_SETTINGS} == set(BUILD_OPTIONS)


def test_a_spreadsheets_row_of_totals_is_not_rendered_as_a_pose(tmp_path):
    (tmp_path / "a.csv").write_text("name,azimuth_deg\nfront,10\nside,90\nTotal,100\n")
    with pytest.raises(EigenposeError, match="line 4: 'Total'"):
        make_scene("sample:bracket", poses=tmp_path / "a.csv")
