import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pose_scenes import INTRINSICS, cluttered_photos
from scipy.spatial.transform import Rotation

from eigenpose.decomposition import build_eigenspace
from eigenpose.render import render_dataset
from eigenpose.scenes import Lens, angle_between_deg, load_model, make_scene

MODEL = load_model("sample:bracket")
PINHOLE = ",".join(map(str, INTRINSICS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An eigenspace, and one photograph saved in several ways."""
    folder = tmp_path_factory.mktemp("estimate")
    dataset = render_dataset(make_scene(MODEL, views="healpix:5", size=64), folder / "part.zarr")
    build_eigenspace(dataset, k=8).save(folder / "space.npz")
    image, mask, pose = next(cluttered_photos(MODEL, 1, seed=3))
    np.save(folder / "pose.npy", pose)
    Image.fromarray(image).save(folder / "clutter.png")
    Image.fromarray(mask).save(folder / "mask.png")
    Image.fromarray(np.dstack([image, np.uint8(255) * mask])).save(folder / "alpha.png")
    dark = Image.fromarray(np.where(mask[..., None], image, np.uint8(6)))
    exif = Image.Exif()
    exif[0x0112] = 6
    dark.rotate(90, expand=True).save(folder / "sideways.jpg", exif=exif, quality=95)
    Image.new("L", (64, 64)).save(folder / "black.png")
    return folder


@pytest.fixture(autouse=True)
def _inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize(
    "words", [("clutter.png", "--mask", "mask.png"), ("alpha.png",), ("sideways.jpg",)]
)
def test_a_photograph_gives_its_pose_however_the_object_is_picked_out(cli, words):
    options = "--intrinsics", PINHOLE, "--model", "sample:bracket", "--json"
    (found,) = cli("estimate", "space.npz", *words, *options).json
    pose = np.load("pose.npy")
    assert (found["image"], found["object"], found["azimuth_deg"]) == (words[0], "part", None)
    assert angle_between_deg(np.array(found["rotation"]), pose[:3, :3]) < 1
    assert np.linalg.norm(found["translation"] - pose[:3, 3]) < 0.02 * pose[2, 3]
    assert 0.5 < found["confidence"] <= 1 and isinstance(found["alternatives"], list)


def test_a_bad_photograph_has_its_own_entry_and_costs_no_other(cli, tmp_path):
    (tmp_path / "cut.png").write_bytes(Path("alpha.png").read_bytes()[:200])
    words = "estimate", "space.npz", "alpha.png", tmp_path / "cut.png", "sideways.jpg"
    ran = cli(*words, "--json", "--picture", tmp_path / "found")
    first, bad, last = json.loads(ran.out)
    assert ran.status == 1 and set(bad) == {"image", "error"} and "cannot be read" in bad["error"]
    assert first["object"] == last["object"] == "part"
    assert {file.stem for file in (tmp_path / "found").iterdir()} == {"alpha-pose", "sideways-pose"}
    ran = cli(*words)
    assert ran.status == 1 and ran.out.count("confidence") >= 2 and "cut.png" in ran.err


def test_a_camera_file_or_cropped_intrinsics_give_every_key(cli, tmp_path):
    camera = dict(zip(("fx", "fy", "cx", "cy"), INTRINSICS, strict=True), width=640, height=480)
    (tmp_path / "camera.json").write_text(json.dumps(camera))
    Image.open("alpha.png").crop((0, 0, 1200, 480)).save(tmp_path / "wide.png")
    pose, (y, x) = np.load("pose.npy"), np.nonzero(Image.open("mask.png"))
    for words in (
        ("alpha.png", "--camera", tmp_path / "camera.json"),
        (tmp_path / "wide.png", "--intrinsics", PINHOLE, "--cropped"),
    ):
        (found,) = cli("estimate", "space.npz", *words, "--model", "sample:bracket", "--json").json
        assert np.allclose(found["camera_from_object"], pose, atol=0.01)
        turn = Rotation.from_quat(found["quaternion_xyzw"])
        assert np.allclose(turn.as_matrix(), found["rotation"]) and found["unit"] == MODEL.unit
        assert np.allclose(found["box_xywh"], [x.min(), y.min(), np.ptp(x), np.ptp(y)], atol=2.5)
        assert found["visible_fraction"] > 0.98


def test_without_intrinsics_there_is_no_translation(cli):
    found = cli("estimate", "space.npz", "alpha.png", "sideways.jpg", "--json").json
    assert [each["translation"] for each in found] == [None, None]
    assert "translation" not in cli("estimate", "space.npz", "alpha.png").out


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["clutter.png"], "dark background"),
        (["black.png"], "black.png is empty"),
        (["absent.png"], "absent.png does not exist"),
        (["clutter.png", "--mask", "black.png"], "64x64"),
        (["alpha.png"] * 3 + ["--mask", "mask.png"] * 2, "2 masks for 3 images"),
        (["alpha.png", "--intrinsics", "500,500"], "FX,FY,CX,CY"),
        (["alpha.png", "--intrinsics", "0,500,1,1"], "positive focal"),
        (["alpha.png", "--intrinsics", "1144,1148,650,484"], "another resolution"),
        (["alpha.png", "--model", "sample:mug"], "shape of none"),
        (["alpha.png", "--picture", "alpha.png"], "never replaced"),
    ],
)
def test_bad_input_is_refused_with_the_reason(cli, words, reason):
    ran = cli("estimate", "space.npz", *words)
    assert ran.status == 1 and reason in ran.err and not ran.out


@pytest.mark.parametrize("options", [(), ("--intrinsics", PINHOLE, "--model", "sample:bracket")])
def test_the_picture_has_the_axes_where_the_object_is(cli, tmp_path, options):
    for _ in range(2):  # its own picture may be replaced
        assert not cli("estimate", "space.npz", "alpha.png", "--picture", tmp_path, *options).status
    pose, picture = np.load("pose.npy"), np.asarray(Image.open(tmp_path / "alpha-pose.png"))
    on_x_axis = MODEL.center + np.array([0.4 * MODEL.radius, 0, 0])
    expected = Lens(640, 480, *INTRINSICS).project(pose[:3] @ [*on_x_axis, 1])
    red = np.argwhere((picture == (255, 64, 64)).all(axis=2))[:, ::-1]
    assert np.linalg.norm(red - expected, axis=1).min() < 3


def test_evaluate_reports_the_errors(cli, tmp_path):
    render_dataset(make_scene(MODEL, views="random:20", size=64), tmp_path / "unseen.zarr")
    figures = cli("evaluate", "space.npz", tmp_path / "unseen.zarr", "--json").json
    assert (figures["queries"], figures["within_15_deg"], figures["recognized"]) == (20, 1, 1)
    assert figures["median_deg"] < 1 and figures["median_surface_error"] < 0.005
    assert (
        "median error 0.00" in cli("evaluate", "space.npz", "part.zarr", "--search", "nearest").out
    )
    few = cli("evaluate", "space.npz", tmp_path / "unseen.zarr", "--k", 1, "--json").json
    assert (few["k"], figures["k"]) == (1, 8) and few["nearest_view"] != figures["nearest_view"]
    assert (
        "nearest view in 2 eigenimages" in cli("evaluate", "space.npz", "part.zarr", "--k", 2).out
    )
    assert "from 1 to 8" in cli("evaluate", "space.npz", "part.zarr", "--k", 9).err
