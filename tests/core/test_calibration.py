import json

import cv2
import numpy as np
import pytest
from PIL import Image

from eigenpose.core import EigenposeError, Lens, lens_for, load_calibration, load_capture

K = np.array([[612.5, 0, 322.25], [0, 610, 236.5], [0, 0, 1]])
DISTORTION = np.array([[-0.21, 0.08, 1e-3, -2e-5, 0.01]])
LENS = Lens.from_K(640, 480, K, distortion=DISTORTION[0])
ROS = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [612.5,   0.     , 322.25,
           0.     , 610, 236.5,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.21, 0.08, 0.001, -2e-05, 0.01]
projection_matrix:
  rows: 3
  cols: 4
  data: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]
"""
MESSAGE = """header:
  frame_id: camera
height: 480
width: 640
distortion_model: "plumb_bob"
D: [-0.21, 0.08, 0.001, -2e-05, 0.01]
K: [612.5, 0.0, 322.25, 0.0, 610.0, 236.5, 0.0, 0.0, 1.0]
---
"""


def by_opencv(path, **entries):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon Jan 4 10:00:00 2027")
    storage.writeComment("flags: +fix_k4")
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    return path


def written(tmp_path, text):
    (tmp_path / "camera.yaml").write_bytes(text.encode())
    return tmp_path / "camera.yaml"


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_files_that_opencv_writes_are_read_and_its_fisheye_refused(tmp_path, suffix):
    path = tmp_path / f"camera.{suffix}"
    sample = {"image_width": 640, "image_height": 480, "camera_matrix": K}
    by_opencv(path, **sample, fisheye_model=0, distortion_coefficients=DISTORTION.T)
    assert lens_for(path, 640, 480) == LENS
    by_opencv(path, cameraResolution=(640, 480), cameraMatrix=K, dist_coeffs=DISTORTION)
    assert lens_for(str(path), 640, 480) == LENS
    by_opencv(path, **sample, fisheye_model=1, distortion_coefficients=DISTORTION[:, :4])
    with pytest.raises(EigenposeError, match="the fisheye lens model"):
        load_calibration(path)


@pytest.mark.parametrize("text", [ROS, MESSAGE, "\ufeff" + ROS.replace("\n", "\r\n")])
def test_ros_files_are_read(tmp_path, text):
    assert lens_for(written(tmp_path, text), 640, 480) == LENS


def test_bops_camera_is_rescaled_to_the_same_shape_and_refused_for_another(tmp_path):
    bop = {"cx": 322.25, "cy": 236.5, "fx": 612.5, "fy": 610, "height": 480, "width": 640}
    path = written(tmp_path, json.dumps({**bop, "depth_scale": 0.1}, indent="\t"))
    assert lens_for(path, 1280, 960) == Lens(1280, 960, 1225, 1220, 645, 473.5)
    assert lens_for(path, 333, 250).width == 333
    with pytest.raises(EigenposeError, match=r"640x480.*1280x720"):
        lens_for(path, 1280, 720)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (ROS.replace("plumb_bob", "equidistant"), "the equidistant lens model"),
        (ROS.replace("coefficients", "coefficents"), "not understood"),
        (ROS.replace("322.25,", ""), "must hold 9"),
        (ROS.replace("0.08", ".Nan"), "finite numbers"),
        (ROS[:150], "cannot be read"),
        ("<opencv_storage><a>", "cannot be read"),
        ("", "neither a camera_matrix"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, text, reason):
    with pytest.raises(EigenposeError, match=reason):
        load_calibration(written(tmp_path, text))


def test_bare_intrinsics_must_suit_the_image_unless_it_is_cropped():
    for given in (K, K.tolist(), (612.5, 610, 322.25, 236.5), "612.5, 610, 322.25, 236.5"):
        assert lens_for(given, 640, 480) == LENS.pinhole
    with pytest.raises(EigenposeError, match=r"another resolution, about 646x474.*--cropped"):
        lens_for(K, 1280, 960)
    assert lens_for(K, 1280, 960, cropped=True).cx == 322.25
    with pytest.raises(EigenposeError, match="transposed"):
        lens_for(K.T, 640, 480, cropped=True)
    with pytest.raises(EigenposeError, match=r"3 x 3.*\(3, 4\)"):
        lens_for(np.eye(3, 4), 640, 480)


@pytest.mark.parametrize(
    "size", [(800, 600), (768, 576), (512, 384), (560, 420), (640, 360), (848, 480), (640, 640)]
)
def test_intrinsics_for_a_nearby_resolution_are_refused(size):
    with pytest.raises(EigenposeError, match="another resolution"):
        load_capture(np.zeros(size[::-1], np.uint8), (572.4, 573.6, 325.3, 242.0))


@pytest.mark.parametrize(
    ("intrinsics", "size"),
    [
        ((572.4, 573.6, 325.3, 242.0), (640, 480)),  # LM-O
        ((1066.8, 1067.5, 313.0, 241.3), (640, 480)),  # YCB-Video's two cameras
        ((1077.8, 1078.2, 323.8, 279.7), (640, 480)),
        ((1075.7, 1073.9, 396.1, 235.7), (720, 540)),  # frames of T-LESS
        ((1075.7, 1073.9, 214.1, 167.7), (400, 400)),
    ],
)
def test_real_cameras_intrinsics_pass(intrinsics, size):
    assert load_capture(np.zeros(size[::-1], np.uint8), intrinsics).lens == Lens(*size, *intrinsics)


def test_a_render_may_have_its_principal_point_farther_off_than_a_photograph():
    assert lens_for((330, 190, 40, 30), 64, 48).cx == 40


@pytest.mark.parametrize(("orientation", "axes"), [(6, (-1, 1)), (8, (1, -1))])
def test_a_calibration_of_the_sensor_turns_with_the_photograph(tmp_path, orientation, axes):
    point = np.array([0.4, -0.3, 1])
    stored, exif = np.zeros((480, 640), np.uint8), Image.Exif()
    x, y = np.rint(LENS.project(point)).astype(int)
    stored[y, x], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    capture = load_capture(tmp_path / "a.png", LENS)
    ray = capture.lens.rays(np.argwhere(capture.pixels)[0, ::-1])
    assert np.allclose(ray[:2], LENS.rays([x, y])[1::-1] * axes, atol=1e-9)
    with pytest.raises(EigenposeError, match=r"EXIF tag turns it upright: 610,612\.5,"):
        load_capture(tmp_path / "a.png", K)
