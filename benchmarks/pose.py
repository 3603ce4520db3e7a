"""Pose accuracy and speed, on seeds and frames that no constant was tuned on.

python benchmarks/pose.py [SECTION...] [--objects NAME...] [--polished N] [--quick]
"""

import argparse
import shutil
import sys
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
from common import DATA, EIGENPOSE, command_seconds, print_header, print_row, seconds
from PIL import Image

from eigenpose.decomposition import Estimator, build_eigenspace, estimate, evaluate
from eigenpose.render import import_images, render_dataset
from eigenpose.scenes import (
    angle_between_deg,
    find_symmetries,
    load_model,
    make_scene,
    srgb_from_linear,
)
from eigenpose.scenes.readers import find_models

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from pose_scenes import INTRINSICS, cluttered_photos, distance_error, lmo_photos, spoilt

SEED = 2027
FEW = ("featuretype", "toy_airplane", "ycb_power_drill")
UNTUNED = ("milk_truck", "motorcycle", "sailing_ship")
FAULTS = ("exact", "fat", "thin", "ragged", "spill", "blob", "hidden")


def model_of(name):
    return load_model(find_models(DATA / "objects" / name)[0])


def rendered(model, **options):
    return render_dataset(make_scene(model, **options))


def angles(errors):
    return f"{np.median(errors):.2f}, {100 * np.mean(np.asarray(errors) <= 5):.1f} %"


def objects(args):
    print_header(
        *("Object", "Nearest view", "Default", "Surface error", "Ambiguous", "`--model`"),
        *("Clutter", "Clutter, `--model`", "Distance error"),
    )
    for name in args.objects or sorted(path.name for path in (DATA / "objects").iterdir()):
        model = model_of(name)
        space = build_eigenspace(rendered(model))
        queries = rendered(model, views=f"random:{args.queries}", seed=SEED)
        default = evaluate(space, queries)
        fewer = rendered(model, views=f"random:{args.polished}", seed=SEED)
        plain, polished, distances = [], [], []
        for photo in cluttered_photos(model, args.polished // 3, SEED):
            for errors, given in ((plain, None), (polished, model)):
                options = {"masks": photo.mask, "intrinsics": INTRINSICS, "model": given}
                (found,) = estimate(space, photo.image, **options)
                errors.append(angle_between_deg(found.rotation, photo.camera_from_object[:3, :3]))
            distances.append(distance_error(found, photo.camera_from_object))
        print_row(
            name,
            angles(evaluate(space, queries, search="nearest").error_deg),
            angles(default.error_deg),
            f"{100 * np.median(default.surface_error):.2f} %",
            f"{100 * default.ambiguous.mean():.0f} %",
            angles(evaluate(space, fewer, model=model).error_deg),
            angles(plain),
            angles(polished),
            f"{100 * np.median(distances):.2f} %",
        )


def masks(args):
    """A pose is confidently wrong if it is over 15 degrees off at a confidence over 0.5."""
    print_header("Mask", "Cases", "`--model`", "Distance error", "Confidently wrong")
    cases = []
    for model in map(model_of, UNTUNED):
        estimator = Estimator(build_eigenspace(rendered(model)), model)
        cases += [(estimator, each) for each in cluttered_photos(model, args.polished // 15, SEED)]
    for fault in FAULTS:
        rows = []
        for index, (estimator, photo) in enumerate(cases):
            image, mask, pose = spoilt(photo, fault, SEED + index)
            found = estimator.estimate(image, INTRINSICS, mask=mask)
            degrees = angle_between_deg(found.rotation, pose[:3, :3])
            rows.append((degrees, distance_error(found, pose), found.confidence))
        degrees, distances, confidences = np.transpose(rows)
        wrong = np.count_nonzero((degrees > 15) & (confidences > 0.5))
        print_row(fault, len(rows), angles(degrees), f"{100 * np.median(distances):.2f} %", wrong)


def dimensions(_):
    ks = (8, 16, 32, 64, 128)
    print_header("Nearest view: over 15 degrees off", *(f"k = {k}" for k in ks))
    for model in map(model_of, FEW):
        space = build_eigenspace(rendered(model), k=ks[-1])
        queries = rendered(model, views="random:300", seed=SEED)
        errors = (evaluate(space, queries, k=k, search="nearest").error_deg for k in ks)
        print_row(model.name, *(f"{100 * np.mean(each > 15):.1f} %" for each in errors))


def lights(_):
    print_header("Object", "Views", "One light", "Two lights", "Three lights")
    grids = {"ring:90": "ring:13", "healpix:5": "random:13"}
    for model in map(model_of, FEW):
        for views, unseen in grids.items():
            space, cells = build_eigenspace(rendered(model, views=views, lights="healpix:2")), []
            for count in (1, 2, 3):
                options = {"views": unseen, "lights": f"random:{count}"}
                sets = (rendered(model, seed=SEED + draw, **options) for draw in range(8))
                cells.append(angles(np.concatenate([evaluate(space, s).error_deg for s in sets])))
            print_row(model.name, views, *cells)


def coil(_):
    folders = sorted((DATA / "photos/coil-100").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        for folder in folders:
            Path(scratch, folder.name).mkdir()
            for file in folder.glob("*0.png"):
                shutil.copy(file, Path(scratch, folder.name))
        space = build_eigenspace(
            [import_images(Path(scratch, folder.name), views="ring:36") for folder in folders]
        )
    print_header("COIL-100", "Recognised", "Median error", "Worst error")
    for folder in folders:
        true = np.arange(5, 360, 10)
        found = estimate(space, [folder / f"{folder.name}__{angle}.png" for angle in true])
        errors = np.abs(([each.azimuth_deg for each in found] - true + 180) % 360 - 180)
        named = sum(each.object == folder.name for each in found)
        print_row(folder.name, f"{named} of 36", f"{np.median(errors):.2f}", f"{errors.max():.1f}")


def lmo(args):
    print_header("LM-O mask", "Cases", "Default", "Distance error", "`--model`", "Distance error")
    cases = []
    for object_id in (9,) if args.quick else (5, 8, 9, 10):
        model, lens, photos = lmo_photos(DATA / "photos/lmo", object_id)
        space = build_eigenspace(rendered(model))
        estimators = Estimator(space), Estimator(space, model)
        symmetries = find_symmetries(model, colors=False)
        cases += [(estimators, lens, symmetries, each) for each in photos[: args.polished // 3]]
    for fault in FAULTS:
        errors = np.empty((2, 2, len(cases)))
        for index, (estimators, lens, symmetries, photo) in enumerate(cases):
            image, mask, pose = spoilt(photo, fault, SEED + index)
            for way, estimator in enumerate(estimators):
                found = estimator.estimate(image, lens, mask=mask)
                errors[way, :, index] = (
                    symmetries.rotation_error_deg(found.rotation, pose[:3, :3]),
                    np.linalg.norm(found.translation - pose[:3, 3]),
                )
        cells = [(angles(degrees), f"{np.median(shifts):.1f} mm") for degrees, shifts in errors]
        print_row(fault, len(cases), *cells[0], *cells[1])


def speed(_):
    model = model_of("ycb_power_drill")
    space, queries = build_eigenspace(rendered(model)), rendered(model, views="random:300")
    images, covers = (queries.read(name).astype(np.float32) for name in ("images", "mask"))
    images = images[:, 0]
    estimate(space, images[0], model=model)
    print_header("Work", "Time")
    batch = min(seconds(estimate, space, images, masks=covers) for _ in range(3)) / len(images)
    print_row("A 128 x 128 query in a batch of 300", f"{1000 * batch:.2f} ms")
    polishes = [
        seconds(estimate, space, image, masks=mask, model=model)
        for image, mask in islice(zip(images, covers, strict=True), 20)
    ]
    usual, slowest = 1000 * np.quantile(polishes, [0.5, 1])
    print_row("One polish: median, slowest", f"{usual:.0f} ms, {slowest:.0f} ms")
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "drill.npz"), Path(scratch, "query.png")
        space.save(files[0])
        Image.fromarray(srgb_from_linear(images[0])).save(files[1])
        times = [command_seconds(*EIGENPOSE, "estimate", *files) for _ in range(5)]
    print_row("One `eigenpose estimate` command", f"{np.median(times):.2f} s")


def main(argv=()):
    every = objects, masks, dimensions, lights, coil, lmo, speed
    sections = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)} (all)")
    parser.add_argument("--objects", nargs="+", help="folder names (all twenty)")
    parser.add_argument(
        "--polished", type=int, default=300, help="views to polish; a third as many over clutter"
    )
    parser.add_argument("--queries", type=int, default=300, help="views to estimate")
    parser.add_argument("--quick", action="store_true", help="three objects, and few views")
    args = parser.parse_args(argv)
    if args.quick:
        args.sections = args.sections or ["objects", "coil", "lmo", "speed"]
        args.objects, args.polished, args.queries = args.objects or FEW, 15, 60
    warnings.simplefilter("ignore")  # missing materials in the downloaded models
    for name in args.sections or sections:
        sections[name](args)


if __name__ == "__main__":
    main(sys.argv[1:])
