"""The discriminative subspace, k from the folds, and drawings, on the twenty objects.

python benchmarks/eigenspaces.py [--objects N]

None of the figures is a time. The constants of the subspace and of the folds were fitted on every
second object, so the others are reported apart.
"""

import argparse
import sys

import numpy as np
from common import DATA, print_header, print_row

from eigenpose.decomposition import build_eigenspace, k_from_folds
from eigenpose.decomposition.studies.nearest import errors_against_k
from eigenpose.render import render_dataset
from eigenpose.scenes import find_models, load_model, make_scene

KS = (2, 4, 8, 16, 32, 64)
SUBSPACES = ("principal", "discriminative")
SIZE, AMBIENT, NOISE, DRAWINGS = 40, 0.05, 0.01, 24


def render(model, views, lights="head", size=SIZE):
    return render_dataset(make_scene(model, views=views, lights=lights, size=size, ambient=AMBIENT))


def noisy(dataset):
    arrays = {name: dataset.read(name) for name in dataset.arrays}
    noise = np.random.default_rng(0).normal(0, NOISE, arrays["images"].shape)
    images = arrays["images"] + noise * arrays["mask"][:, None]
    return dataset.changed(arrays | {"images": images.astype(np.float32)})


def right(space, test, ks, within_deg):
    return 100 * np.mean(errors_against_k(space, [test], ks, 1000) <= within_deg, axis=1)


def folds(space, test, within_deg):
    """The k that is chosen, and the percentage right with it and with all the eigenimages."""
    k = k_from_folds(space)
    return k, *right(space, test, [k, space.k], within_deg)


def drawing(space, training, test):
    """The median relative error of the drawing, and of the nearest training image, in per cent."""
    errors, lights = [], training.read("lights")[:, 0]
    for index in np.random.default_rng(0).permutation(len(test))[:DRAWINGS].tolist():
        item = test[index]
        rotation, light = item["camera_from_object"][:3, :3], test.read("lights")[item["light"], 0]
        view = np.sum(space.objects[0].rotations * rotation, axis=(1, 2)).argmax()
        images = (
            space.render(rotation, light if training.n_lights > 1 else None),
            training[view * training.n_lights + (lights @ light).argmax()]["image"],
        )
        errors.append(
            [
                np.linalg.norm(each - item["image"]) / np.linalg.norm(item["image"])
                for each in images
            ]
        )
    return 100 * np.median(errors, axis=0).astype(float)


def study(model):
    lit, lit_test = render(model, "ring:36", "healpix:2"), render(model, "ring:61", "gl:2")
    found, spoilt = {}, noisy(lit_test)
    spaces = {name: build_eigenspace(lit, subspace=name) for name in SUBSPACES}
    for name, space in spaces.items():
        found["right", name] = right(space, spoilt, KS, 10)
        found["folds", f"ring:36 x healpix:2, {name}"] = folds(space, spoilt, 10)
    found["drawing", "ring:36 x healpix:2"] = drawing(spaces["principal"], lit, lit_test)
    for views, unseen, step_deg, size in (
        ("ring:36", "ring:61", 10, 128),
        ("so3:4", "random:150", 15, SIZE),
    ):
        training, test = render(model, views, size=size), render(model, unseen, size=size)
        space = build_eigenspace(training)
        found["folds", views] = folds(space, noisy(test), step_deg)
        found["drawing", views] = drawing(space, training, test)
    return found


def main(argv=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=20, help="use the first N, at least 2")
    paths = list({path.with_suffix(""): path for path in find_models(DATA / "objects")}.values())
    studies = [study(load_model(path)) for path in paths[: parser.parse_args(argv).objects]]
    found = {key: np.array([each[key] for each in studies]) for key in studies[0]}

    print_header("% within one step", *(f"k = {k}" for k in KS))
    for first, objects in enumerate(("used in fitting", "left out")):
        for name in SUBSPACES:
            print_row(f"{name}, objects {objects}", *found["right", name][first::2].mean(axis=0))
    gains = found["right", SUBSPACES[1]] - found["right", SUBSPACES[0]]
    counts = zip((gains > 0).sum(axis=0), (gains < 0).sum(axis=0), strict=True)
    print_row("objects that gain / lose", *(f"{gain} / {loss}" for gain, loss in counts))
    print_header(
        "k from the folds, objects left out",
        "least",
        "median",
        "most",
        "% right",
        "% right with all",
        "largest loss",
    )
    for name in [name for kind, name in found if kind == "folds"]:
        ks, chosen, whole = found["folds", name][1::2].T
        print_row(
            name,
            *np.percentile(ks, (0, 50, 100)),
            chosen.mean(),
            whole.mean(),
            (whole - chosen).max(),
        )
    print_header("relative error, %", "drawing", "nearest training image", "objects drawn better")
    for name in [name for kind, name in found if kind == "drawing"]:
        errors = found["drawing", name]
        print_row(name, *np.median(errors, axis=0), int(np.sum(errors[:, 0] < errors[:, 1])))


if __name__ == "__main__":
    main(sys.argv[1:])
