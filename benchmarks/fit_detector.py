"""Fit the detector's networks, and write alignment/fitted.json.

    python benchmarks/fit_detector.py WORK_FOLDER [--groups 32]

It generates scenes of random shapes and scanned models, searches them and the first 20 LM-O frames
with the present networks, and fits on the poses that those find hardest to tell apart. The poses
stay in WORK_FOLDER, so a change of features needs no new search. The fits that leave out each LM-O
object go to benchmarks/left_out, for benchmarks/detect.py. It needs PyTorch.
"""

import argparse
import json
import pickle
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA
from detection_cases import (
    FITTED_FRAMES,
    LEFT_OUT,
    as_jpeg,
    bent_depth,
    generated_cases,
    lmo_cases,
    noisy_depth,
)
from fit_networks import fit_confidence, fit_ranking
from PIL import Image

from eigenpose.alignment.features import FULL, QUICK
from eigenpose.alignment.scoring import FITTED, depth_inputs, fitted_networks
from eigenpose.core import Rigid
from eigenpose.detection.exploring import explore
from eigenpose.detection.finding import find, leads, paint_table
from eigenpose.detection.photo import Photo
from eigenpose.detection.pose_errors import pose_errors
from eigenpose.detection.preparation import prepare
from eigenpose.detection.sifting import PLAN, Pool, Sifter
from eigenpose.detection.surroundings import Surroundings
from eigenpose.render import generate_dataset
from eigenpose.scenes import diameter, find_models, load_model
from eigenpose.scenes.staging import random_shape

# The other real models are kept for testing.
SCANS = "ycb_mustard ycb_soup_can ycb_banana fuze_bottle ambulance milk_truck motorcycle sofa"
SCANS += " stool sailing_ship mug ycb_scissors bowl"
IMAGES_A_GROUP = 4
CALIBRATION_GROUPS = 6
DETAILS = "quick", "full"
LIST = 320  # poses of one model in one image that are kept for each network


class Lesson(NamedTuple):
    """The poses of one model in one image."""

    source: str  # "generated", or the name of a real object
    network: str
    features: np.ndarray
    trends: np.ndarray
    quality: np.ndarray  # 0 to 1


def painted(model, srgb):
    return replace(model, colors=np.broadcast_to(srgb**2.2, (len(model.faces), 3, 3)).copy())


def group_cases(group, floors):
    """Scenes of four models, whose colours the detector gets roughly, wrongly or not at all."""
    rng = np.random.default_rng([7, group])
    drawn, given = [], []
    for number in range(4):
        if number == 0 and group % 2:
            folder = DATA / "objects" / SCANS.split()[group // 2 % len(SCANS.split())]
            model = load_model(find_models(folder)[0])
            scale = rng.uniform(0.07, 0.11) / model.radius
            model = replace(model, vertices=(model.vertices - model.center) * scale, unit="m")
        else:
            model = random_shape(1000 + 4 * group + number)
        model = known = replace(model, name=f"model{number}", path=None, source=None)
        if not model.has_colors and rng.random() < 0.5:
            color = rng.uniform(0.2, 0.95) * (1 - rng.choice([0.15, 0.5, 0.9]) * rng.random(3))
            model = painted(model, color)
            rough = color * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
            known = painted(model, np.minimum(rng.random(3) if rng.random() < 0.12 else rough, 1))
        elif model.has_colors and rng.random() < 0.25:
            known = replace(model, colors=None, uv=None, texture_ids=None, textures=())
        drawn.append(model)
        given.append(known)
    dataset = generate_dataset(
        drawn,
        images=IMAGES_A_GROUP,
        seed=group,
        views_per_arrangement=2,
        layout=["table", "table", "pile", "table", "floating"][group % 5],
        objects="4:6",
        distractors="3:9",
        distance="0.75:1.4m" if group % 4 else "0.5:0.9m",
        backgrounds=floors if group % 3 else None,
        floor_size="3:5",
        blur="0.3:1.1",
    )
    for index, case in enumerate(generated_cases(f"group{group}", dataset, given)):
        pixels = as_jpeg(case.capture.srgb, int(rng.integers(80, 99)))
        capture = replace(case.capture, pixels=pixels)
        yield case._replace(capture=replace(capture, depth=None))
        if index % 2:
            depth = noisy_depth(capture.depth, rng, rng.uniform(0.3, 2))
            depth = bent_depth(depth, rng) if group % 4 else depth
            yield case._replace(name=f"{case.name}-depth", capture=replace(capture, depth=depth))


def quality(target, lens, poses, truths):
    """Half for being right, and half for BOP's recall of MSSD."""
    points, best = target.extremes, np.zeros(len(poses))
    symmetries, size = target.symmetries.transforms(10), diameter(target.extremes)
    for truth in truths:
        near = (
            np.linalg.norm(
                np.cross(poses.translation / poses.translation[:, 2:], truth.translation), axis=1
            )
            < 1
        )
        if near.any():
            errors = pose_errors(points, size, symmetries[:150], lens, poses[near], truth)
            right = np.clip((0.27 - errors.mspd_share) / 0.14, 0, 1)
            best[near] = np.maximum(best[near], right * (1 + errors.recalls[0]) / 2)
    return best


def photo_of(case):
    capture = case.capture
    return Photo.of(capture, capture.lens, np.array([0, 0, *capture.shape[::-1]]), 1)


def source_of(case, target):
    if case.name.startswith("lmo"):
        return target.model.name
    return "absent" if case.name == "absent" else "generated"


def truths_of(case, number, target, least_visible=0):
    shown = [i for i in case.instances if i.model == number and i.visible >= least_visible]
    return [target.renderer.camera_from_unit(each.camera_from_object) for each in shown]


def mine(case, networks):
    """By model and detail: the hardest poses, some others, and some from near the truth."""
    photo, targets = photo_of(case), [prepare(model) for model in case.models]
    rng, found = np.random.default_rng(0), {}
    for each in leads(targets, photo, None, [networks] * len(targets)):
        sifter = replace(
            each.sifter, surroundings=Surroundings.of(each.sifter.target, [], photo.plane)
        )
        rough = each._replace(sifter=sifter).rough(slice(PLAN.open_ended))
        number = targets.index(target := sifter.target)
        pools = {True: rough, False: explore(sifter, sifter.settle(rough, PLAN.settled, 1), 1)}
        for quick, pool in pools.items():
            stages = PLAN.rough if quick else PLAN.settling
            others = rough.select(rng.integers(len(rough.score), size=LIST // 8))
            marks = quality(target, photo.lens, pool.poses, truths_of(case, number, target))
            good = rng.permutation(np.flatnonzero(marks > 0.3))[:16]
            parts = [
                pool.leaders(LIST * 5 // 8, 0.12, 60),
                pool.select(np.append(good, rng.integers(len(pool.score), size=LIST // 8))),
                sifter.improve(others.poses, others.table, stages, quick),
            ]
            stages = stages if len(good) else [stage._replace(learn=1) for stage in stages]
            for truth in truths_of(case, number, target, 0.3)[:2]:
                shaken = Rigid.exp(rng.normal(0, [0.08] * 3 + [0.03] * 3, (8, 6)))
                tables = np.resize(pool.table[good], 8)
                parts.append(sifter.improve(truth @ shaken, tables, stages, quick))
            found[number, quick] = Pool.joined(parts).poses.as_matrix()
    return found


def lessons(case, found):
    """The features and qualities of the poses that `mine` found."""
    photo, targets = photo_of(case), [prepare(model) for model in case.models]
    for (number, quick), matrices in found.items():
        target, poses = targets[number], Rigid.from_matrix(matrices)
        sifter = Sifter(
            target, photo, np.zeros(0), paint_table(target, photo), None, {}, Surroundings(target)
        )
        features, *_, trends = sifter.measure(poses, QUICK if quick else FULL)
        yield Lesson(
            source_of(case, target),
            ("quick" if quick else "full") + "_depth" * photo.has_depth,
            features,
            trends,
            quality(target, photo.lens, poses, truths_of(case, number, target)),
        )


def write(path, networks):
    plain = {
        name: {
            field: np.round(array.astype(float), 4).tolist()
            for field, array in network._asdict().items()
        }
        for name, network in networks.items()
    }
    path.write_text(json.dumps(plain, separators=(",", ":")) + "\n")


def real_floors(work):
    (floors := work / "floors").mkdir(parents=True, exist_ok=True)
    for case in islice(lmo_cases(), 0, FITTED_FRAMES, 2):
        Image.fromarray(case.capture.srgb).save(floors / f"{case.name}.jpg", quality=98)
    return floors


def fit_networks(lessons):
    return {name: fit_ranking([e for e in lessons if e.network == name]) for name in DETAILS}


def fit_depth_networks(lessons, networks):
    """They weigh depth against the score that `networks` give the picture."""
    fitted = {}
    for name in DETAILS:
        weighed = [
            each._replace(
                features=depth_inputs(networks[name], each.features),
                trends=np.append(1, each.trends[len(networks[name].mean) :]),
            )
            for each in lessons
            if each.network == f"{name}_depth"
        ]
        fitted[f"{name}_depth"] = fit_ranking(
            weighed, units=8, noise=0.25, decay=0.03, listwise=0.4
        )
    return networks | fitted


def answers(case, networks):
    """What the confidence is computed from, and whether it was right, for two poses of each model.

    Two, so that the fit also sees what is found where there is no instance.
    """
    targets, lens = [prepare(model) for model in case.models], case.capture.lens
    for choice in find(targets, case.capture, lens, None, [2] * len(targets), networks):
        if len(choice.evidence):
            target = targets[choice.model]
            shape = (
                target.extremes,
                diameter(target.extremes),
                target.symmetries.transforms(5)[:400],
            )
            truths = truths_of(case, choice.model, target)
            right = any(pose_errors(*shape, lens, choice.camera_from_unit, t).right for t in truths)
            yield source_of(case, target), choice.evidence, right


def with_strangers(cases):
    """Each case, and then its photograph with a model from another group, which it lacks."""
    for number, case in enumerate(cases):
        stranger = cases[number - len(cases) // 2].models[number % 4]
        yield from (case, case._replace(name="absent", models=[stranger], instances=[]))


def calibrated(rows):
    """Real answers, generated ones and those for an absent model weigh the same in all."""
    sources, evidence, right = map(np.array, zip(*rows, strict=True))
    kinds = (sources == "generated") + 2 * (sources == "absent")
    return fit_confidence(evidence, right, len(kinds) / 3 / np.bincount(kinds)[kinds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--groups", type=int, default=32)
    args = parser.parse_args()
    floors = real_floors(args.work)
    real = [case for colors in (True, False) for case in islice(lmo_cases(colors), FITTED_FRAMES)]

    def generated(groups):
        return (case for group in groups for case in group_cases(group, floors))

    learnt = []
    for case in chain(real, generated(range(args.groups))):
        if not (path := args.work / f"{case.name}.pkl").exists():  # an interrupted run goes on
            path.write_bytes(pickle.dumps(mine(case, fitted_networks())))
        learnt += lessons(case, pickle.loads(path.read_bytes()))
    final = fit_depth_networks(learnt, fitted_networks() | fit_networks(learnt))
    left_out = {
        model.name: final | fit_networks([e for e in learnt if e.source != model.name])
        for model in real[0].models
    }
    rows = [row for case in real for row in answers(case, list(left_out.values()))]
    for case in with_strangers(
        list(generated(range(args.groups, args.groups + CALIBRATION_GROUPS)))
    ):
        rows += answers(case, [final] * len(case.models))
    write_all(final, left_out, rows)


def write_all(final, left_out, rows):
    write(FITTED, final | {"confidence": calibrated(rows)})
    for name, networks in left_out.items():
        others = [row for row in rows if row[0] != name]
        kept = {key: networks[key] for key in DETAILS}
        write(LEFT_OUT / f"{name}.json", kept | {"confidence": calibrated(others)})


if __name__ == "__main__":
    main()
