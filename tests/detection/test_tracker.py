"""`Tracker` on rendered frames whose poses are known."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from moving_scenes import FACING, LENS, course, errors, is_right, model, prepared, shoot

from eigenpose.core import EigenposeError, Rigid
from eigenpose.detection.tracking import Tracker
from eigenpose.detection.tracking.search import angles_rad
from eigenpose.detection.tracking.starts import read_starts

START = course(1)[0]


def follow(name, truth, lens=LENS, with_depth=False, **options):
    tracker = Tracker(prepared(name), lens, **{"start": truth[0], **options})
    frames = (shoot({name: pose}, index, lens) for index, pose in enumerate(truth))
    return [tracker.update(*frame[: 1 + with_depth])[0].camera_from_object for frame in frames]


@pytest.mark.parametrize("distortion", [(), (-0.4, 0.15, 0.004, -0.003)])
def test_every_frame_of_a_tumbling_part_is_right(distortion):
    truth = course(16, start=(0.1, 0.08, 0.75), shift=(0.006, 0.002, 0))
    poses = follow("bracket", truth, replace(LENS, distortion=distortion))
    degrees, metres = errors(Rigid.stack(poses), truth)
    assert degrees.max() < 5 and np.median(metres) < 0.008


def test_depth_fixes_the_distance_to_two_millimetres():
    truth = course(10)
    poses = Rigid.stack(follow("bracket", truth, with_depth=True))
    assert np.median(errors(poses, truth)[1]) < 0.002


def test_it_starts_by_itself():
    truth = course(4)
    assert is_right(follow("bracket", truth, start=None)[-1], truth[-1])


def test_a_rough_start_is_mended():
    truth = course(3)
    rough = Rigid.from_rotvec_rad([0.15, -0.1, 0.1]).rotation @ FACING, START.translation + 0.012
    assert all(map(is_right, follow("bracket", truth, start=Rigid(*rough)), truth))


def test_a_jump_of_forty_degrees_is_caught_in_that_frame():
    truth = course(11)[[0, 1, 2, 3, 9, 10]]
    assert errors(truth[3], truth[4])[0] > 40
    assert all(map(is_right, follow("bracket", truth), truth))


def test_an_absent_object_is_lost_and_is_found_again_elsewhere():
    tracker, elsewhere = Tracker(prepared("bracket"), LENS, start=START), course(25)[22:]
    for pose in course(4):
        assert not tracker.update(shoot({"bracket": pose})[0])[0].lost
    for index in range(6):
        keys = tracker.update(shoot({}, index)[0])[0].as_dict()
        assert [keys.pop(key) for key in ("frame", "object", "lost")] == [
            4 + index,
            "bracket",
            True,
        ]
        assert set(keys.values()) == {None}
    found = [tracker.update(shoot({"bracket": pose})[0])[0] for pose in elsewhere]
    assert is_right(found[-1].camera_from_object, elsewhere[-1])


def test_an_object_that_leaves_the_frame_is_never_reported_wrongly():
    out = course(14, start=(0.16, 0, 0.75), shift=(0.024, 0, 0), turn=(0.02, 0.03, 0))
    truth = out[[*range(14), *range(13, -1, -1)]]
    poses = follow("bracket", truth)
    assert poses[13] is None and is_right(poses[-1], truth[-1])
    assert all(errors(pose, true)[0] < 20 for pose, true in zip(poses, truth, strict=True) if pose)


def test_two_objects_are_followed_while_one_hides_the_other():
    truths = {
        "bracket": course(18, (0, 0, 0.85), (0, 0, 0), (0.02, 0.03, 0)),
        "brick": course(18, (-0.15, 0.055, 0.62), (0.018, 0, 0), (0.03, 0, 0.02)),
    }
    start = [
        {"object": name, "rotation": FACING, "translation": truths[name].translation[0]}
        for name in ("brick", "bracket")
    ]
    tracker, shares = Tracker([prepared(name) for name in truths], LENS, start=start), []
    for index in range(18):
        found = tracker.update(shoot({name: each[index] for name, each in truths.items()})[0])
        assert [each.object for each in found] == ["bracket", "brick"]
        assert all(is_right(each.camera_from_object, truths[each.object][index]) for each in found)
        shares.append(found[0].visible_fraction)
    assert min(shares) < 0.75 and shares[-1] > 0.9


def test_a_symmetric_part_keeps_to_one_of_its_equivalent_poses():
    truth = course(24)[[*range(8), *range(12, 24)]]
    assert all(map(is_right, follow("brick", truth), truth))


def test_a_round_part_does_not_spin_about_its_axis():
    poses = Rigid.stack(follow("drum", course(12, turn=(0, 0, 0))))
    assert errors(poses, poses[0])[0].max() < 3


def test_a_still_object_does_not_jitter_under_noise():
    poses = Rigid.stack(follow("bracket", course(1)[[0] * 25]))[5:]
    degrees, metres = errors(poses[1:], poses[:-1])
    assert degrees.max() < 0.05 and metres.max() < 0.0002


def test_memory_is_flat_and_a_frame_may_be_overwritten():
    truth, tracker = course(6), Tracker(prepared("bracket"), LENS, start=START)
    frames, buffer = [shoot({"bracket": pose})[0] for pose in truth], np.empty((240, 320, 3), "u1")

    def held_after(rounds):
        for index in [*range(6), *range(5, -1, -1)] * rounds:
            buffer[:] = frames[index]
            assert is_right(tracker.update(buffer)[0].camera_from_object, truth[index])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(2)
    tracemalloc.start()
    try:
        first, second = held_after(2), held_after(8)
    finally:
        tracemalloc.stop()
    assert second - first < 100_000  # one frame's evidence is several times this


GOOD = {"rotation": np.eye(3).tolist(), "translation": [0, 0, 0.7]}


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"rotation": GOOD["rotation"]}, "needs a rotation"),
        ({**GOOD, "rotation": np.diag([1, 1, -1])}, "not a rotation matrix"),
        ({**GOOD, "rotation": np.full((3, 3), np.nan)}, "not a rotation matrix"),
        ({**GOOD, "translation": [0, 0, -0.7]}, "z pointing away"),
        ({**GOOD, "translation": [0, 0, 700]}, "must be in metres"),
        ({**GOOD, "unit": "mm"}, "gives lengths in mm"),
        ([GOOD, GOOD], "which model"),
        ([{**GOOD, "object": "a"}, {**GOOD, "object": "b"}], "no pose for brick"),
        ([{"image": "a.png", "detections": []}], "no pose for brick"),
        ([1, 2, 3], "must hold a rotation"),
    ],
)
def test_a_bad_start_is_explained(start, message):
    with pytest.raises(EigenposeError, match=message):
        read_starts(start, [model("brick")])


def test_a_start_may_be_all_that_detect_printed_with_rounded_numbers():
    best = {"object": "brick", "rotation": FACING.round(3).tolist(), "translation": [0, 0, 0.7]}
    printed = [{"image": "a.png", "detections": [best, {**GOOD, "object": "brick"}]}]
    (pose,) = read_starts(printed, [model("brick"), model("drum")]).values()
    np.testing.assert_allclose(pose.rotation, FACING, atol=1e-3)
    np.testing.assert_allclose(pose.rotation @ pose.rotation.T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("name", ["bracket", "brick", "drum"])
def test_the_quick_angle_between_poses_is_the_symmetries_own(name):
    rotations = Rigid.from_quaternion_xyzw(np.random.default_rng(0).normal(size=(20, 4))).rotation
    symmetries = prepared(name).symmetries
    wanted = np.radians(symmetries.rotation_error_deg(rotations, FACING))
    np.testing.assert_allclose(angles_rad(rotations, FACING, symmetries), wanted, atol=1e-3)
