"""Optical flow against known motion, and crops against OpenCV."""

from dataclasses import replace

import numpy as np
import pytest
from moving_scenes import LENS, prepared
from scipy.ndimage import gaussian_filter, map_coordinates

from eigenpose.alignment.crops import crop_frame
from eigenpose.alignment.evidence import gather_evidence
from eigenpose.alignment.flow import Sighting, match_surface
from eigenpose.alignment.palette import Palette
from eigenpose.core import Rigid

TEXTURE = gaussian_filter(np.random.default_rng(0).normal(128, 260, (240, 320)), 2.5).clip(0, 255)


def as_image(grey):
    return np.dstack([np.rint(grey).astype(np.uint8)] * 3)


def test_flow_finds_a_roll_and_a_shift_under_a_change_of_light():
    # A roll of the camera turns the whole image, whatever the shape.
    before = Rigid.from_rotvec_rad([0.3, 0.2, 0], [0, 0, 5])
    roll, shift = Rigid.from_rotvec_rad([0, 0, 0.4]), np.array([2.6, -1.7])
    sources = LENS.project(roll.inverse() @ LENS.rays(LENS.pixels() - shift))
    later = 0.7 * map_coordinates(TEXTURE, np.moveaxis(sources[..., ::-1], -1, 0)) + 20
    images = as_image(TEXTURE), as_image(later)
    old, new = (gather_evidence(image, LENS, Palette.of(image)) for image in images)
    aspects = prepared("brick").aspects
    matches, sought = match_surface(aspects, Sighting(old, before), Sighting(new, roll @ before))
    gaps = matches[:, 3:5] - LENS.project(roll @ before @ matches[:, :3]) - shift
    assert len(matches) > 0.8 * sought > 30 and np.median(np.hypot(*gaps.T)) < 0.15


@pytest.mark.parametrize("factor", [1, 3])
def test_a_crop_is_opencvs_undistorted_image_through_the_crops_lens(factor):
    cv2 = pytest.importorskip("cv2")
    lens, depth = replace(LENS, distortion=(-0.3, 0.1, 0.003, -0.002)), TEXTURE.astype(np.float32)
    crop = crop_frame(as_image(TEXTURE), depth, lens, np.array([150, -20, 400, 130]), factor)
    fine = crop.lens.resized(factor * crop.lens.width, factor * crop.lens.height)
    maps = cv2.initUndistortRectifyMap(
        lens.K, np.array(lens.distortion), None, fine.K, fine.shape[::-1], cv2.CV_32FC1
    )
    whole = cv2.remap(depth, *maps, cv2.INTER_LINEAR)
    wanted = cv2.resize(whole, crop.lens.shape[::-1], interpolation=cv2.INTER_AREA)
    assert abs(crop.srgb[..., 0] - wanted).max() < 2
    assert abs(crop.depth - wanted).mean() < 4  # the nearest pixel, never a blend
