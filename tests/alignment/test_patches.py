"""Patches against known shifts, and the close-up against known poses."""

import numpy as np
import pytest
from detection_scenes import errors, sample, scene
from scipy import ndimage

from eigenpose.alignment.aspects import AspectRenderer
from eigenpose.alignment.closeup import Closeup, agreement
from eigenpose.alignment.patches import fit_patches, patch_jacobian, patch_picture
from eigenpose.alignment.steps import move
from eigenpose.core import Lens, Rigid

LENS, POSE = Lens.centered(128, 128, 400), Rigid.from_rotvec_rad([2.0, 0.5, -0.4], [0.1, 0, 8])


def layers_at(lens, pose=POSE):
    renderer = AspectRenderer(sample("bracket"))
    return renderer.engine.layers(lens, renderer.camera_from_object(pose).as_matrix(), 16)


@pytest.mark.parametrize("shift", [(0.3, -0.2), (-0.15, 0.0)])
@pytest.mark.parametrize("background", [0.02, 0.9])
def test_a_shift_is_measured_under_a_light_that_is_not_known(shift, background):
    cover, *normal = layers_at(LENS.cropped(-shift[0], -shift[1], 128, 128))[:4]
    lit = 0.25 * cover + np.tensordot([0.12, -0.1, -0.15], normal, 1) + background * (1 - cover)
    picture = patch_picture(ndimage.gaussian_filter(lit, 0.55)[None], gamma=1.0)
    patches = fit_patches(layers_at(LENS), picture)
    clear = patches.variances[0] < 0.3**2
    assert clear.sum() > 50
    misses = (patches.shifts[0] - shift @ patches.directions)[clear]
    assert np.median(np.abs(misses)) < 0.05


def test_the_jacobian_says_how_a_step_moves_each_patch():
    layers = layers_at(LENS)
    patches, matrix = fit_patches(layers, layers[:1] + 0.3 * layers[1:2]), POSE.as_matrix()
    step = np.array([1, -2, 1.5, 2, 1, -1]) * 1e-3
    move(matrix, step)
    pixels = patches.places[:2].T
    points = POSE.inverse() @ LENS.unproject(pixels, patches.places[2] + POSE.translation[2])
    x, y = (LENS.project(Rigid.from_matrix(matrix) @ points) - pixels).T
    cos, sin = patches.directions
    expected = np.concatenate([cos * x + sin * y, cos * y - sin * x])
    np.testing.assert_allclose(step @ patch_jacobian(patches, LENS, POSE), expected, atol=2e-3)


def test_a_closeup_makes_the_distance_exact_and_agrees_only_with_the_right_pose():
    capture, [(_, truth, _, _)] = scene("bracket", objects=1)
    renderer = AspectRenderer(sample("bracket"))
    right = renderer.camera_from_unit(truth)
    corners = (renderer.model.vertices - renderer.model.center) / renderer.model.radius
    closeup = Closeup.of(capture.srgb, capture.lens, right @ corners, 1)
    rough = right.scaled(1.012) @ Rigid.from_rotvec_rad([0.01, -0.015, 0.01])
    pose, patches = closeup.align(renderer, rough, 4)
    before, after = (
        errors("bracket", capture.lens, renderer.camera_from_object(each), truth).mssd
        for each in (rough, pose)
    )
    assert before > 0.04 and after < 0.015
    turned = closeup.align(renderer, right @ Rigid.from_rotvec_rad([0, 0, np.pi]), 4)[1]
    assert agreement(patches) > 1.4 * agreement(turned)
    aside = Rigid.from_translation([9, 0, 0]) @ right
    stays, nothing = closeup.align(renderer, aside, 2)
    assert agreement(nothing) == 0 and np.allclose(stays.as_matrix(), aside.as_matrix())
