"""Resting poses against a box's faces, and the common plane against generated floors."""

import numpy as np
import pytest
import trimesh
from detection_scenes import sample

from eigenpose.core import Rigid
from eigenpose.detection.preparation import prepare
from eigenpose.detection.resting import Plane, Rests, Standing, common_plane
from eigenpose.detection.surroundings import Surroundings
from eigenpose.render import generate_dataset
from eigenpose.scenes import Model

FLOOR = Plane(np.array([0, -0.6, -0.8]), -6.0)


@pytest.fixture(scope="module")
def brick():
    box = trimesh.creation.box([2, 4, 4]).apply_translation([5, 0, 1])
    return Model(box.vertices, box.faces)


def test_a_box_rests_on_its_six_faces_and_most_often_on_the_largest(brick):
    ups, heights, chances = Rests.of(brick)
    np.testing.assert_allclose(np.abs(ups).sum(axis=0), 2, atol=1e-9)
    np.testing.assert_allclose(heights, np.array([1, 1, 2, 2, 2, 2]) / 3)
    # The solid angle of a rectangle of half sides a and b, from a distance d.
    a, b, d = 2, 2, 1
    assert chances[0] == pytest.approx(np.arctan(a * b / (d * np.linalg.norm([a, b, d]))) / np.pi)


def test_a_pose_is_set_down_along_its_line_of_sight(brick):
    rests, rng = Rests.of(brick), np.random.default_rng(0)
    poses = Rigid.from_quaternion_xyzw(
        rng.normal(size=(50, 4)), rng.normal([0, 0, 7], 0.3, (50, 3))
    )
    down = rests.set_down(poses, FLOOR)
    heights = down[:, None] @ ((brick.vertices - brick.center) / 3) @ FLOOR.up - FLOOR.level
    np.testing.assert_allclose(np.sort(heights, axis=1)[:, :4], 0, atol=1e-6)
    np.testing.assert_allclose(np.cross(down.translation, poses.translation), 0, atol=1e-9)
    assert rests.likeness(down, FLOOR).min() > 0.999 > 0.2 > np.median(rests.likeness(poses, FLOOR))


def arrangements(layout):
    targets = {name: prepare(sample(name)) for name in ("bracket", "mug")}
    options = {"objects": 4, "distractors": 0, "size": "64x48", "views_per_arrangement": 1}
    data = generate_dataset([*map(sample, targets)], images=8, layout=layout, **options)
    for labels in map(data.labels, range(len(data))):
        chosen = [targets[dict(data.classes)[number]] for number in labels.object_id]
        yield (
            labels.camera_from_world,
            [
                Standing(each.rests, each.renderer.camera_from_unit(pose), each.model.radius)
                for each, pose in zip(chosen, labels.camera_from_object, strict=True)
            ],
        )


def test_objects_on_a_table_show_it_and_floating_ones_seldom_show_any():
    for camera, instances in arrangements("table"):
        up, level = common_plane(instances)
        np.testing.assert_allclose(up, camera.rotation[:, 2], atol=0.03)
        assert level == pytest.approx(camera.rotation[:, 2] @ camera.translation, rel=0.03)
        assert common_plane(instances[:1]) is None
    assert sum(common_plane(each) is not None for _, each in arrangements("floating")) <= 2


def test_a_doubtful_pose_loses_by_floating_and_more_by_sinking_and_a_sure_one_loses_nothing():
    target = prepare(sample("bracket"))
    resting = target.rests.set_down(Rigid.from_translation([[0, 0, 7]]), FLOOR)
    poses = Rigid.from_translation(np.outer([0, 0.7, -0.7], FLOOR.up)) @ resting
    around = Surroundings(target, plane=FLOOR)
    rests, floats, sinks = around.rescored(poses, np.full(3, -2.0))
    assert rests > -2 > floats > sinks
    assert (around.rescored(poses, np.full(3, 2.0)) >= 2).all()
