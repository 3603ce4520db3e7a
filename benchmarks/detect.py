"""`detect` on real LM-O frames and on path-traced colourless parts, beside OpenCV.

    python benchmarks/detect.py [lmo] [parts] [speed] [--peers] [--images 16]

Each LM-O object is scored by a fit that never saw it. The parts were in no network's fit, and
nothing was tuned on their images.
"""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from common import DATA, EIGENPOSE, measure_command, print_header, print_row, seconds
from detection_cases import (
    FITTED_FRAMES,
    LEFT_OUT,
    LMO,
    as_jpeg,
    generated_cases,
    lmo_cases,
    lmo_models,
    noisy_depth,
)
from PIL import Image

from eigenpose.alignment.networks import read_networks
from eigenpose.core import Rigid
from eigenpose.detection import Detector, finding
from eigenpose.detection.pose_errors import add_s_error, pose_errors
from eigenpose.render import generate_dataset
from eigenpose.render.importing.bop import read_models_info
from eigenpose.scenes import diameter, load_model

PARTS = ["featuretype/featuretype.STEP", "toy_airplane/airplane.stl", "bevel_gear/diff_side.stl"]
CURVE = Path(__file__).resolve().parents[1] / "docs" / "images" / "reliability.png"


def lmo_errors(case, instance, poses):
    """By BOP's own diameters and symmetries."""
    info = list(read_models_info(LMO).values())[instance.model]
    turns = np.reshape([np.eye(4).ravel(), *info.get("symmetries_discrete", [])], (-1, 4, 4))
    points = case.models[instance.model].vertices[:: 150 if poses.shape else 5]
    shape = points, info["diameter"] / 1000, Rigid.from_matrix(turns).scaled(0.001)
    return pose_errors(*shape, case.capture.lens, poses, instance.camera_from_object)


def lmo_rows(colors, frames=slice(None), alone=False):
    """For each target: frame, object, visibility, recall, confidence, and whether a right pose is
    the answer, is among the finished poses, and is among the rough ones. Models are searched
    together, or else each `alone`."""
    detector, rows, pools = Detector(lmo_models(colors)), [], {}
    detector.networks = [read_networks(LEFT_OUT / f"{m.name}.json") for m in lmo_models(colors)]
    explore, settle = finding.explore, finding.Sifter.settle

    def noted_settle(sifter, rough, *args):
        pools.setdefault(sifter.target, []).append(rough.poses)
        return settle(sifter, rough, *args)

    def noted_explore(sifter, *args, **options):
        pool = explore(sifter, *args, **options)
        pools[sifter.target] = [pool.poses, Rigid.concatenate(pools[sifter.target])]
        return pool

    for frame, case in list(enumerate(lmo_cases(colors)))[frames]:
        pools.clear()
        counts = np.bincount([each.model for each in case.instances], minlength=len(case.models))
        with (
            mock.patch.object(finding, "explore", noted_explore),
            mock.patch.object(finding.Sifter, "settle", noted_settle),
        ):
            asked = [each for each in np.diag(counts) if each.any()] if alone else [counts]
            found = {d.object: d for n in asked for d in detector.detect(case.capture, count=n)}
        for instance in case.instances:
            target = detector.targets[instance.model]
            answer, stages = found[target.model.name], []
            errors = lmo_errors(case, instance, answer.camera_from_object)
            middle = target.renderer.camera_from_unit(instance.camera_from_object).translation
            for poses in pools[target]:
                near = (
                    np.linalg.norm(
                        np.cross(poses.translation / poses.translation[:, 2:], middle), axis=1
                    )
                    < 0.6
                )
                poses = target.renderer.camera_from_object(poses[near])
                stages.append(lmo_errors(case, instance, poses).right.any())
            rows.append(
                (
                    frame,
                    instance.model,
                    instance.visible,
                    errors.recalls.mean(),
                    answer.confidence,
                    errors.right,
                    *stages,
                )
            )
    return np.array(rows, float)


def print_lmo(name, rows):
    _, model, visible, recall, confidence, right, finished, rough = rows.T
    sure = confidence > 0.8
    by_object = " ".join(f"{recall[model == n].mean():.2f}" for n in np.unique(model))
    stages = " ".join(f"{each.mean():.2f}" for each in (rough, finished, right))
    print_row(
        name,
        len(rows),
        recall.mean(),
        recall[visible < 0.7].mean(),
        by_object,
        f"{right[sure].sum():.0f} of {sure.sum()}",
        stages,
    )


def lmo_header():
    print_header(
        "LM-O",
        "Targets",
        "Mean recall",
        "Under 70 % visible",
        "Objects 5, 8, 9, 10",
        "Right, of those over 0.8",
        "A right pose: searched, refined, chosen",
    )


def draw_reliability(results):
    from matplotlib.figure import Figure

    figure = Figure((4.4, 4.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Confidence", "ylabel": "Share that is right"})
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, rows in results.items():
        bins = np.digitize(rows[:, 4], [0.2, 0.5, 0.8, 0.95])
        groups = [rows[bins == each, 4:6] for each in np.unique(bins)]
        confidence, right = np.array([group.mean(axis=0) for group in groups]).T
        [line] = axes.plot(confidence, right, "o-", label=name)
        for x, y, group in zip(confidence, right, groups, strict=True):
            place = {
                "xytext": (-4, 6) if "with " in name else (5, -11),
                "textcoords": "offset points",
            }
            axes.annotate(len(group), (x, y), color=line.get_color(), fontsize=8, **place)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(CURVE, dpi=110)


def lmo(args):
    lmo_header()
    results = {}
    for colors, name in ((True, "with colours"), (False, "colours withheld")):
        results[name] = rows = lmo_rows(colors)
        print_lmo(f"{name}, all 40 frames", rows)
        print_lmo(f"{name}, last 20", rows[rows[:, 0] >= FITTED_FRAMES])
    draw_reliability(results)
    print_lmo("with colours, alone, last 20", lmo_rows(True, slice(FITTED_FRAMES, None), True))
    if args.peers:
        from detection_peers import Linemod

        cases, recalls, times = list(lmo_cases()), [], []
        for number, model in enumerate(cases[0].models):
            peer = Linemod(model, cases[0].capture.lens, 0.65, 1.25)
            for case in cases[FITTED_FRAMES:]:
                for instance in (each for each in case.instances if each.model == number):
                    start, pose = time.process_time(), peer(case.capture)
                    times.append(time.process_time() - start)
                    recalls.append(lmo_errors(case, instance, pose).recalls.mean())
        print(f"\nLINEMOD, last 20: recall {np.mean(recalls):.3f}, {np.mean(times):.2f} s a model")


def part_cases(images):
    """Four colourless parts of 13 to 17 cm among other objects, as JPEG with noisy depth."""
    models = [load_model(DATA / "objects" / name) for name in PARTS] + [
        load_model("sample:bracket")
    ]
    plain = {"colors": None, "unit": "m", "path": None, "source": None}
    models = [
        replace(model, vertices=model.vertices * radius / model.radius, **plain)
        for model, radius in zip(models, (0.075, 0.085, 0.065, 0.075), strict=True)
    ]
    options = {"objects": 4, "distractors": "3:6", "distance": "0.6:0.95m", "elevation": "30:80"}
    options |= {"gap": "0.05:0.3", "litter": "30:60", "glass": 0, "views_per_arrangement": 2}
    dataset = generate_dataset(
        models, images=images, seed=700, engine="cycles", samples=16, **options
    )
    rng = np.random.default_rng(0)
    for case in generated_cases("parts", dataset, models):
        pixels, depth = as_jpeg(case.capture.srgb, 92), noisy_depth(case.capture.depth, rng)
        yield case._replace(capture=replace(case.capture, pixels=pixels, depth=depth))


def part_rows(cases, answer, boxed=False):
    """Whether each instance that is 70 % visible is found to 4 % in ADD-S, and the time taken.

    `answer(case, model, count, box)` gives poses. Boxes are off by 5 % of their size.
    """
    hits, times, rng = [], [], np.random.default_rng(1)
    for case in cases:
        for number, model in enumerate(case.models):
            shown = [each for each in case.instances if each.model == number and each.visible > 0.1]
            wanted = [each for each in shown if each.visible >= 0.7]
            points = model.vertices[:: 1 + len(model.vertices) // 3000]
            for group in [[each] for each in wanted] if boxed else [wanted] * bool(wanted):
                box = group[0].box_xywh + 0.05 * rng.normal(size=4) * np.tile(
                    group[0].box_xywh[2:], 2
                )
                start = time.process_time()
                poses = answer(case, number, 1 if boxed else len(shown), box if boxed else None)
                times.append(time.process_time() - start)
                for each in group:
                    gap = min(add_s_error(points, pose, each.camera_from_object) for pose in poses)
                    hits.append(gap < 0.04 * diameter(points))
    return f"{sum(hits)} of {len(hits)}", f"{np.mean(hits):.0%}", float(np.median(times))


def parts(args, cases=None):
    cases = cases or list(part_cases(args.images))
    flat = [case._replace(capture=replace(case.capture, depth=None)) for case in cases]
    detectors = [Detector(model) for model in cases[0].models]

    def ours(case, number, count, box):
        found = detectors[number].detect(case.capture, count=count, box=box)
        return [each.camera_from_object for each in found]

    print_header("Colourless parts", "Found", "Share", "Processor seconds a model")
    print_row("with noisy depth", *part_rows(cases, ours))
    print_row("with a box", *part_rows(flat, ours, boxed=True))
    print_row("with nothing", *part_rows(flat, ours))
    if args.peers:
        from detection_peers import Linemod, PointPairs

        voters = [PointPairs(model) for model in cases[0].models]
        row = part_rows(cases, lambda case, n, count, _: voters[n](case.capture, count))
        print_row("Point pairs and ICP, with noisy depth", *row)
        peers = [Linemod(model, cases[0].capture.lens, 0.55, 1.05) for model in cases[0].models]
        for name, boxed in (("with a box", True), ("with nothing", False)):
            row = part_rows(flat, lambda case, n, _, box: [peers[n](case.capture, box)], boxed)
            print_row(f"LINEMOD, {name}", *row)


def speed(_):
    print_header("One frame", "In Python, s", "Whole command, s", "Peak MB")
    cases, files = list(lmo_cases())[20:30], sorted((LMO / "models").glob("*.ply"))
    captures, with_depth = [case.capture for case in cases], next(lmo_cases(split="test")).capture
    with TemporaryDirectory() as folder:
        Image.fromarray(cases[0].capture.srgb).save(small := Path(folder, "small.png"))
        Image.open(small).resize((4000, 3000), Image.Resampling.BICUBIC).save(
            large := Path(folder, "large.jpg"), quality=92
        )
        for name, models, images, path in (
            ("one model", lmo_models(True)[:1], captures, small),
            ("four", lmo_models(True), captures, small),
            ("one, colourless", lmo_models(False)[:1], captures, None),
            ("four, colourless", lmo_models(False), captures, None),
            ("four, with depth", lmo_models(True), [with_depth] * 3, None),
            ("one, 12 megapixels", lmo_models(True)[:1], [large] * 3, large),
        ):
            detector, lens = Detector(models), captures[0].lens
            lens = lens.resized(4000, 3000) if path == large else lens
            times = [seconds(detector.detect, each, lens) for each in images]
            words = [word for file in files[: len(models)] for word in ("--model", file)]
            words += ["--intrinsics", f"{lens.fx},{lens.fy},{lens.cx},{lens.cy}", "--unit", "mm"]
            whole = measure_command(*EIGENPOSE, "detect", path, *words) if path else ("", "")
            print_row(name, float(np.median(times)), *whole)
        for name, caches in (
            ("model", ["EIGENPOSE_CACHE"]),
            ("ever", ["EIGENPOSE_CACHE", "NUMBA_CACHE_DIR"]),
        ):
            with mock.patch.dict(os.environ, {each: f"{folder}/{name}" for each in caches}):
                print_row(
                    f"the first, {name}", "", *measure_command(*EIGENPOSE, "detect", large, *words)
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["speed", "lmo", "parts"])
    parser.add_argument(
        "--peers", action="store_true", help="also run OpenCV's LINEMOD and point pairs"
    )
    parser.add_argument("--images", type=int, default=16, help="of the parts")
    arguments = parser.parse_args()
    for section in arguments.sections:
        getattr(sys.modules[__name__], section)(arguments)
