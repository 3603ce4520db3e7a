"""Aspects against the model's own geometry, and refinement against known poses."""

from functools import cache

import cv2
import numpy as np
import pytest
import trimesh
from detection_scenes import errors, sample, scene

from eigenpose.alignment import aspects as rows
from eigenpose.alignment.aspects import AspectRenderer, aspects_of
from eigenpose.alignment.evidence import edge_of, gather_evidence
from eigenpose.alignment.features import measure
from eigenpose.alignment.least_squares import solve_weighted
from eigenpose.alignment.outlines import N_OUTLINE
from eigenpose.alignment.palette import Palette
from eigenpose.alignment.refinement import Stage, refine
from eigenpose.alignment.scoring import log_odds
from eigenpose.core import Lens, Rigid
from eigenpose.detection.preparation import prepare
from eigenpose.scenes import Model

STAGES = [Stage(step, 128, 64, learn=1) for step in (0.035, 0.025, 0.015, 0.01, 0.01)]


@cache
def bracket_scene():
    capture, [(_, truth, visible, _)] = scene("bracket", objects=1)
    assert visible > 0.7
    target = prepare(sample("bracket"))
    evidence = gather_evidence(capture.srgb, capture.lens, Palette.of(capture.srgb))
    return capture, target, evidence, target.renderer.camera_from_unit(truth), truth


def test_a_balls_outline_is_the_circle_where_the_rays_touch_it():
    ball = trimesh.creation.icosphere(5, radius=3).apply_translation([10, 0, 5])
    renderer = AspectRenderer(Model(ball.vertices, ball.faces))
    pose = Rigid.from_rotvec_rad([0.3, 1, -2], [0.8, -0.5, 4])
    aspect = renderer.as_seen(pose)
    points, normals = (aspect.edges[0, k : k + 3, :N_OUTLINE].T for k in (0, 3))
    rays = pose @ points
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    misses = np.linalg.norm(np.cross(rays, pose.translation), axis=1) - 1
    assert abs(misses.mean()) < 0.002 and abs(misses).max() < 0.008  # a pixel is 0.013
    assert (np.einsum("ij,ij->i", normals, points) > 0.9).all()
    assert not aspect.edges[0, rows.STRENGTH, N_OUTLINE:].max() > 0.5
    # Nothing shades a ball, and a light that grows along the normal gives two thirds.
    surface = aspect.surface[0, : int(aspect.sizes[0, rows.COUNT])]
    np.testing.assert_allclose(surface[:, rows.TRANSFER], 1, atol=0.06)
    np.testing.assert_allclose(surface[:, rows.TRANSFER + 1 :], 2 / 3 * surface[:, 3:6], atol=0.06)


def test_the_aspect_of_a_pose_is_near_its_line_of_sight():
    aspects, rng = prepare(sample("bracket")).aspects, np.random.default_rng(0)
    poses = Rigid.from_quaternion_xyzw(
        rng.normal(size=(500, 4)), rng.normal([0, 0, 6], 1, (500, 3))
    )
    eyes = poses.inverse().translation
    eyes = eyes / np.linalg.norm(eyes, axis=1, keepdims=True)
    cosines = -np.einsum("ij,ij->i", aspects.rotations[aspects_of(aspects, poses), 2], eyes)
    assert np.degrees(np.arccos(cosines)).max() < 7.5  # the grid's spacing is 7.3


def test_an_edges_direction_is_read_from_hue_alone():
    y, x = np.indices((64, 64)) - 31.5
    share = np.clip(x * np.cos(0.5) + y * np.sin(0.5) + 0.5, 0, 1)[..., None]
    image = np.uint8(share * [160, 100, 40] + (1 - share) * [40, 100, 160])
    evidence = gather_evidence(image, Lens.centered(64, 64, 60), Palette.of(image))
    marks = evidence.image(evidence.marks)
    strength, cos2, sin2 = edge_of(marks[32, 31])
    assert strength > 0.8 and np.arctan2(sin2, cos2) / 2 == pytest.approx(0.5, abs=0.06)
    assert edge_of(marks[32, 10])[0] == 0


def test_least_squares_agrees_with_numpy():
    rng = np.random.default_rng(0)
    basis, wanted, weights = (np.float32(rng.random(shape)) for shape in ((6, 50), 50, 50))
    ridge, found = rng.random(6), np.empty(6)
    solve_weighted(basis, wanted, weights, ridge, found)
    gram = basis * weights @ basis.T + np.diag(ridge)
    np.testing.assert_allclose(found, np.linalg.solve(gram, basis * weights @ wanted), atol=1e-4)


def test_rough_poses_come_onto_the_object_in_clutter():
    capture, target, evidence, unit, truth = bracket_scene()
    rng = np.random.default_rng(0)
    starts = unit @ Rigid.from_rotvec_rad(
        rng.normal(0, 0.08, (20, 3)), rng.normal(0, 0.04, (20, 3))
    )
    before, after = (
        errors("bracket", capture.lens, target.renderer.camera_from_object(poses), truth).mspd
        for poses in (starts, refine(target.aspects, evidence, starts, STAGES))
    )
    assert np.median(before) > 6 and np.median(after) < 1.5


def test_matches_alone_give_opencvs_pose():
    capture, target, _, unit, _ = bracket_scene()
    blank, lens = np.zeros_like(capture.srgb), capture.lens
    evidence = gather_evidence(blank, lens, Palette.of(blank), hidden=np.ones(lens.shape, bool))
    rng = np.random.default_rng(0)
    points = rng.uniform(-0.6, 0.6, (60, 3))
    pixels = lens.project(unit @ points) + rng.normal(0, 0.2, (60, 2))
    _, rotvec, translation = cv2.solvePnP(points, pixels, lens.K, None)
    start, matches = (
        unit @ Rigid.from_rotvec_rad([0.03, 0, 0.02]),
        np.c_[points, pixels, np.ones(60)],
    )
    found = refine(target.aspects, evidence, start, STAGES, matches=matches)
    theirs = Rigid.from_rotvec_rad(rotvec.ravel(), translation.ravel())
    np.testing.assert_allclose(found.as_matrix(), theirs.as_matrix(), atol=1e-3)


def test_depth_sets_the_distance_where_the_picture_shows_nothing():
    capture, target, _, unit, _ = bracket_scene()
    blank = np.zeros_like(capture.srgb)
    hidden = np.ones(capture.shape, bool)
    evidence = gather_evidence(
        blank, capture.lens, Palette.of(blank), depth=capture.depth, hidden=hidden
    )
    start = Rigid(unit.rotation, 1.01 * unit.translation)
    found = refine(target.aspects, evidence, start, STAGES, radius=target.model.radius)
    assert found.translation[2] == pytest.approx(unit.translation[2], rel=0.002)


def test_the_true_pose_is_likely_and_others_are_not():
    _, target, evidence, unit, _ = bracket_scene()
    turned = unit @ Rigid.from_rotvec_rad(np.pi / 2 * np.eye(3))
    elsewhere = Rigid.from_translation([[3, 0, 0], [0, -2.5, 0]]) @ unit
    poses = refine(
        target.aspects, evidence, Rigid.concatenate([unit[None], turned, elsewhere]), STAGES
    )
    right, *wrong = log_odds(measure(target.aspects, evidence, poses).features)
    assert right > 0 > max(wrong)
