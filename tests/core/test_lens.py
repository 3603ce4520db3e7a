"""`Lens` against OpenCV."""

import cv2
import numpy as np
import pytest

from eigenpose.core import EigenposeError, Lens

DISTORTIONS = [
    (0, 0, 0, 0),
    (-0.28, 0.07, 1e-3, -2e-3, 0),
    (0.2, -0.4, 0, 0, 0.3),
    (0.4, 0.1, 1e-3, 1e-3, 0.01, 0.7, 0.1, 0.02, 2e-3, -1e-3, 1e-3, 3e-3),
]


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_rays_project_to_their_pixels_here_and_in_opencv(distortion):
    lens = Lens(64, 48, 52.0, 51.0, 30.2, 25.1, distortion=distortion)
    points = lens.unproject(None, np.full(lens.shape, 2.5))
    theirs, _ = cv2.projectPoints(
        points.reshape(-1, 3), np.zeros(3), np.zeros(3), lens.K, np.array(distortion, float)
    )
    np.testing.assert_allclose(theirs.reshape(48, 64, 2), lens.pixels(), atol=1e-7)
    np.testing.assert_allclose(lens.project(points), lens.pixels(), atol=1e-7)


def test_a_point_far_outside_the_view_is_not_folded_back_into_the_frame():
    lens = Lens(640, 480, 500, 500, 320, 240, distortion=(-0.2,))
    assert lens.project(np.array([2.2, 0, 1]))[0] > 640  # the bare polynomial gives 355


def test_resizing_keeps_the_frames_edges_and_cropping_moves_the_origin():
    lens = Lens(640, 480, 500, 510, 315, 244, distortion=DISTORTIONS[1])
    corners = lens.rays([[-0.5, -0.5], [639.5, 479.5]])
    np.testing.assert_allclose(
        lens.resized(160, 120).project(corners), [[-0.5] * 2, [159.5, 119.5]]
    )
    np.testing.assert_allclose(lens.cropped(10, 20, 5, 5).project(corners[0]), [-10.5, -20.5])


def test_orthographic_rays_are_parallel():
    lens = Lens.centered(11, 11, 2.0, orthographic=True)
    np.testing.assert_allclose(lens.unproject([[9, 5], [9, 5]], [1, 7]), [[2, 0, 1], [2, 0, 7]])


def test_a_tilted_sensor_is_refused():
    with pytest.raises(EigenposeError, match="tilted"):
        Lens(8, 8, 1, 1, 4, 4, distortion=(0,) * 13 + (0.1,))
