"""`detect` on generated scenes and on a real frame."""

import json
import shutil
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from detection_scenes import errors, sample, scene
from PIL import Image

from eigenpose.core import EigenposeError, Lens, Rigid
from eigenpose.detection import Detector, score_bop
from eigenpose.detection.bop import BopResult, read_results
from eigenpose.detection.preparation import CACHE_VARIABLE, prepare
from eigenpose.render.importing.bop import read_truth
from eigenpose.scenes import Model


@cache
def detector(*names):
    return Detector([sample(name) for name in names])


def assert_found(detections, instances, lens, mssd=0.1):
    """Every instance that is mostly visible is found once, and nothing else is."""
    matches = np.array(
        [
            [
                d.object == name and errors(name, lens, d.camera_from_object, truth).right
                for d in detections
            ]
            for name, truth, _, _ in instances
        ]
    ).reshape(len(instances), -1)
    assert (matches.sum(axis=0) == 1).all() and (matches.sum(axis=1) <= 1).all()
    clear = [(each, row) for each, row in zip(instances, matches, strict=True) if each[2] > 0.8]
    assert clear
    for (name, truth, _, _), row in clear:
        assert row.any()
        assert errors(name, lens, detections[row.argmax()].camera_from_object, truth).mssd < mssd


def test_several_instances_of_several_models_are_found_once_each():
    capture, instances = scene("bracket", "mug", objects=4, distractors=2)
    found = detector("bracket", "mug").detect(capture.srgb, capture.lens)
    assert_found(found, instances, capture.lens)
    assert [d.confidence for d in found] == sorted((d.confidence for d in found), reverse=True)


def test_depth_makes_the_distance_exact():
    capture, instances = scene("bracket", "mug", objects=4, distractors=2)
    millimetres = np.uint16(np.rint(1000 * capture.depth.clip(0, 60)))
    found = detector("bracket", "mug").detect(capture.srgb, capture.lens, depth=millimetres)
    assert_found(found, instances, capture.lens, mssd=0.03)


def test_a_photograph_without_the_model_gives_nothing_unless_a_count_asks():
    capture, _ = scene("mug", objects=1)
    for image in (capture.srgb, np.zeros((60, 80), np.uint8)):
        lens = capture.lens.resized(image.shape[1], image.shape[0])
        assert detector("bracket").detect(image, lens) == []
        forced = detector("bracket").detect(image, lens, count=3)
        assert len(forced) == 3 and max(each.confidence for each in forced) < 0.5


@pytest.mark.parametrize("kind", ["grey", "large", "cut"])
def test_other_kinds_of_photograph(kind):
    capture, instances = scene("bracket", objects=1)
    image, lens = Image.fromarray(capture.srgb), capture.lens
    if kind == "grey":
        image = image.convert("L")
    elif kind == "large":
        image, lens = image.resize((4000, 3000), Image.Resampling.BICUBIC), lens.resized(4000, 3000)
    else:
        x, _, width, _ = instances[0][3].tolist()
        left = x + width // 4
        image, lens = image.crop((left, 0, 640, 480)), lens.cropped(left, 0, 640 - left, 480)
    assert_found(detector("bracket").detect(np.array(image), lens, cropped=True), instances, lens)


def test_a_distorting_lens_is_read_from_its_calibration_file(tmp_path):
    capture, instances = scene("bracket", objects=1, aim="0.9:1")
    K, distortion, path = capture.lens.K, np.array([-0.35, 0.1, 0, 0]), tmp_path / "camera.yaml"
    places = cv2.undistortPoints(capture.lens.pixels().reshape(-1, 1, 2), K, distortion, P=K)
    image = cv2.remap(capture.srgb, np.float32(places).reshape(480, 640, 2), None, cv2.INTER_LINEAR)
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "camera_matrix": K}
    for name, value in (entries | {"distortion_coefficients": distortion}).items():
        file.write(name, value)
    file.release()
    assert_found(detector("bracket").detect(image, path), instances, capture.lens)


@pytest.mark.parametrize("kind", ["box", "point", "mask"])
def test_a_rough_hint_picks_its_instance(kind):
    capture, instances = scene("bracket", objects=3, distractors=1)
    for name, truth, _, box in [each for each in instances if each[2] > 0.8][:2]:
        x, y, width, height = box.tolist()
        mask = np.zeros(capture.shape, np.uint8)
        cv2.ellipse(
            mask, (x + width // 2, y + height // 2), (width // 2, height // 2), 0, 0, 360, 255, -1
        )
        point = capture.lens.project(truth @ np.array([-0.01, 0.02, 0.02]))
        hint = {"box": (x - 8, y + 3, width + 14, height), "point": point, "mask": mask}[kind]
        [found] = detector("bracket").detect(capture.srgb, capture.lens, count=1, **{kind: hint})
        assert errors(name, capture.lens, found.camera_from_object, truth).mssd < 0.1


def test_the_command_answers_a_folder_with_one_broken_file(cli, tmp_path):
    capture, [(_, truth, visible, box)] = scene("bracket", objects=1)
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(capture.srgb).save(folder / "10.png")
    (folder / "9.jpg").write_bytes(b"not a picture")
    lens = capture.lens
    camera = "--intrinsics", f"{lens.fx},{lens.fy},{lens.cx},{lens.cy}"
    ran = cli(
        "detect",
        folder,
        "--model",
        "sample:bracket",
        *camera,
        "--picture",
        tmp_path / "out",
        "--json",
    )
    broken, whole = json.loads(ran.out)
    assert ran.status == 1 and sorted(broken) == ["error", "image"] and "9.jpg" in broken["error"]
    [found] = whole["detections"]
    assert (found["object"], found["unit"]) == ("bracket", "m")
    np.testing.assert_allclose(found["camera_from_object"], truth.as_matrix(), atol=0.03)
    np.testing.assert_allclose(found["box_xywh"], box, atol=4)
    assert found["visible_fraction"] == pytest.approx(visible, abs=0.2)
    [picture] = (tmp_path / "out").iterdir()
    assert 0 < np.mean(np.array(Image.open(picture)) != capture.srgb) < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"camera": None}, "intrinsics"),
        ({"count": 0}, "whole number"),
        ({"count": 10**6}, "limit"),
        ({"box": "1,2,3"}, "X,Y,W,H"),
        ({"box": (700, 10, 20, 20)}, "outside"),
        ({"point": (5, 5), "box": (1, 1, 9, 9)}, "one of"),
        ({"mask": np.zeros((480, 640), np.uint8)}, "empty"),
        ({"depth": np.ones((480, 640), np.uint16)}, "--unit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, cause):
    unitless = Detector(replace(sample("bracket"), unit=None))
    with pytest.raises(EigenposeError, match=cause):
        unitless.detect(
            np.zeros((480, 640), np.uint8), **{"camera": Lens.centered(640, 480, 600)} | options
        )


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, monkeypatch):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], float)
    wedge = Model(corners, np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]))
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    first = prepare(wedge, "healpix:2")
    [file] = tmp_path.iterdir()
    size = file.stat().st_size
    file.write_bytes(file.read_bytes()[:1000])
    np.testing.assert_array_equal(
        prepare(wedge, "healpix:2").aspects.surface, first.aspects.surface
    )
    assert file.stat().st_size == size
    with monkeypatch.context() as patch:
        patch.delattr("eigenpose.alignment.aspects.AspectRenderer.all_round")
        np.testing.assert_array_equal(
            prepare(wedge, "healpix:2").aspects.edges, first.aspects.edges
        )
    monkeypatch.setenv(CACHE_VARIABLE, str(file / "below-a-file"))
    np.testing.assert_array_equal(prepare(wedge, "healpix:2").aspects.edges, first.aspects.edges)


def write_targets(path, rows):
    keys = "scene_id", "im_id", "obj_id", "inst_count"
    path.write_text(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    return path


def test_bop_finds_the_real_rgbd_frames_objects_without_opening_its_truth(cli, data, tmp_path):
    lmo, results = data / "photos" / "lmo", tmp_path / "results.csv"
    blind = shutil.copytree(
        lmo, tmp_path / "lmo", ignore=shutil.ignore_patterns("*_gt*", "mask*", "val*")
    )
    [key] = read_truth(lmo, "test")
    targets = write_targets(tmp_path / "targets.json", [(*key, n, 1) for n in (5, 8, 9, 10)])
    assert cli("detect", "--bop", blind, "-o", results, "--targets", targets).status == 0
    assert len({each.seconds for each in read_results(results)}) == 1  # as BOP demands
    scores = cli("detect", "--bop", lmo, "--score", results, "--targets", targets, "--json").json
    assert scores["targets"] == 4 and scores["objects"]["10"]["add_s"] == 1  # half under a car
    whole = [scores["objects"][number] for number in ("5", "8", "9")]
    assert all(each["add"] == each["mspd"] == 1 for each in whole)
    assert scores["objects"]["10"]["mspd"] >= 0.8
    (notes := tmp_path / "notes.csv").write_text("mine")
    assert cli("detect", "--bop", blind, "-o", notes, "--targets", targets).status == 1
    assert notes.read_text() == "mine"


def test_bop_scores_follow_from_known_errors(data, tmp_path):
    lmo = data / "photos" / "lmo"
    info = json.loads((lmo / "models" / "models_info.json").read_text())
    truth = {each.object_id: each.camera_from_object for each in read_truth(lmo, "val")[2, 3]}
    flip = Rigid.from_matrix(np.reshape(info["10"]["symmetries_discrete"][0], (4, 4)))
    aside = Rigid.from_translation([0.27 * info["8"]["diameter"], 0, 0])
    estimates = [
        (5, 0.9, truth[5]),
        (8, 0.9, aside @ truth[8]),
        (8, 0.1, truth[8]),
        (10, 0.5, truth[10] @ flip),
    ]
    targets = write_targets(tmp_path / "t.json", [(2, 3, n, 1) for n in (5, 8, 9, 10)])
    results = [BopResult(2, 3, *each, 1.0) for each in estimates]
    scores = score_bop(lmo, results, split="val", targets=targets)["objects"]
    assert [scores[n]["mssd"] for n in ("5", "8", "9", "10")] == [1, 0.5, 0, 1]
    assert [(scores[n]["add"], scores[n]["add_s"]) for n in ("5", "9", "10")] == [
        (1, 1),
        (0, 0),
        (0, 1),
    ]
