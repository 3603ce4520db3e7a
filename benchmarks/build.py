"""`build` beside scikit-learn, PROPACK and a Gram matrix, and `harmonic` beside a dense SVD.

python benchmarks/build.py [--objects N] [--dense]

In process, each side starts from a float32 array (`build_eigenspace` from a dataset in memory),
centres it, and ends with 50
eigenimages and the images' coordinates. A peer counts only within 0.05 points of exact.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    EIGENPOSE,
    OBJECTS,
    command_seconds,
    geometric_mean,
    print_header,
    print_row,
    seconds,
)
from scipy.linalg import eigh
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA

from eigenpose.decomposition import build_eigenspace, decompose
from eigenpose.render import Dataset, render_dataset
from eigenpose.scenes import make_scene

K = 50
SKLEARN_COMMAND = f"""
import sys, numpy, zarr
from sklearn.decomposition import PCA
images = zarr.open_array(sys.argv[1] + "/images")[:]
pca = PCA({K}, svd_solver="randomized", copy=False)
coordinates = pca.fit_transform(images.reshape(len(images), -1).astype("float32"))
numpy.savez(sys.argv[2], eigenimages=pca.components_, mean=pca.mean_, coordinates=coordinates)
"""


def with_sklearn(rows, **options):
    pca = PCA(K, svd_solver="randomized", random_state=0, **options)
    pca.fit_transform(rows)
    return pca.components_


def with_propack(rows):
    return svds(rows - rows.mean(axis=0), K, solver="propack", tol=1e-2, rng=0)[2]


def with_gram(rows):
    rows = rows - rows.mean(axis=0)
    values, left = eigh(rows @ rows.T, subset_by_index=(len(rows) - K, len(rows) - 1))
    return (left / np.sqrt(values)).T @ rows


def best_of(repeats, function):
    return min(seconds(function) for _ in range(repeats))


class Workload:
    def __init__(self, model, views, lights, folder):
        stored = render_dataset(make_scene(model, views=views, lights=lights), folder / "set.zarr")
        arrays = {name: stored.read(name) for name in stored.arrays}
        self.path, self.dataset = stored.path, Dataset(arrays, stored.attrs, stored.views_per_chunk)
        self.images = arrays["images"].reshape(-1, *stored.frame_shape).astype(np.float32)
        self.rows = self.images.reshape(len(self.images), -1)
        self.centered = self.rows - self.rows.mean(axis=0)
        self.total = np.einsum("ij,ij->", self.centered, self.centered, dtype=float)
        self.exact = decompose(self.images, method="svd", k=K).energy[-1]

    def run(self, solver, repeats):
        """Seconds, and points of energy short of exact."""
        found = []
        time = best_of(repeats, lambda: found.append(solver(self.rows)))
        basis = np.linalg.qr(found[0].T).Q
        return time, 100 * float(
            self.exact - np.sum((self.centered @ basis) ** 2, dtype=float) / self.total
        )

    def ours(self):
        return self.run(lambda _: decompose(self.images, k=K).basis, 3)

    def whole_build(self):
        return best_of(3, partial(build_eigenspace, self.dataset, k=K, normalize="none"))

    def best_peer(self):
        """The quickest that is accurate enough, with scikit-learn's iterations cut to suit."""
        repeats = 3 if len(self.rows) < 1000 else 1
        results = {"PROPACK": self.run(with_propack, repeats), "Gram": self.run(with_gram, repeats)}
        for steps in range(1, 8):
            solver = partial(with_sklearn, iterated_power=steps, n_oversamples=30)
            results[f"scikit-learn, {steps} iterations"] = result = self.run(solver, repeats)
            if result[1] <= 0.05:
                break
        return min((time, gap, name) for name, (time, gap) in results.items() if gap <= 0.05)


def workloads(objects, views, lights="head"):
    for name, model in objects.items():
        with tempfile.TemporaryDirectory() as folder:
            yield name, Workload(model, views, lights, Path(folder))


def against_sklearn(objects):
    print_header(
        *("so3:5", "scikit-learn s", "gap", "decompose s", "gap", "ratio", "build_eigenspace s"),
        *("ratio", "their command s", "our command s", "ratio"),
    )
    ratios = []
    for name, work in workloads(objects, "so3:5"):
        (peer, peer_gap), (ours, gap) = work.run(with_sklearn, 1), work.ours()
        whole, output = work.whole_build(), work.path.with_name("space.npz")
        theirs = command_seconds(
            sys.executable, "-c", SKLEARN_COMMAND, work.path, output.with_stem("pca")
        )
        words = *EIGENPOSE, "build", work.path, "-o", output, "--k", K, "--normalize", "none"
        command = min(command_seconds(*words) for _ in range(2))
        ratios.append((peer / ours, peer / whole, theirs / command))
        first, second, third = ratios[-1]
        print_row(name, peer, peer_gap, ours, gap, first, whole, second, theirs, command, third)
    first, second, third = map(geometric_mean, zip(*ratios, strict=True))
    print_row("geometric mean", *[""] * 4, first, "", second, "", "", third)


def against_the_best(objects, views, lights):
    print_header(
        *(f"{views}, {lights}", "fastest peer", "s", "gap", "decompose s", "gap", "ratio"),
        *("build_eigenspace s", "ratio"),
    )
    ratios = []
    for name, work in workloads(objects, views, lights):
        (peer, peer_gap, which), (ours, gap), whole = (
            work.best_peer(),
            work.ours(),
            work.whole_build(),
        )
        ratios.append((peer / ours, peer / whole))
        print_row(name, which, peer, peer_gap, ours, gap, peer / ours, whole, peer / whole)
    first, second = map(geometric_mean, zip(*ratios, strict=True))
    print_row("geometric mean", *[""] * 5, first, "", second)


def against_a_dense_svd(model, with_so3):
    """Under the published stopping rules. NumPy's SVD works in double precision."""
    print_header("harmonic", "k", "dense SVD s", "harmonic s", "ratio", "published ratio")
    for views, lights, options, published in [
        ("healpix:8", None, {"energy": 0.9, "center": False}, 3.5),
        ("ring:90", "healpix:2", {"energy": 0.8}, 200),
        *[("so3:5", None, {"energy_step": 0.01}, 40)] * with_so3,
    ]:
        dataset = render_dataset(make_scene(model, views=views, lights=lights))
        images = dataset.read("images").reshape(len(dataset), -1).astype(np.float32)
        run = partial(decompose, images, method="harmonic", views=views, lights=lights, **options)
        ours, rows = best_of(3, run), images - images.mean(axis=0) * options.get("center", True)
        dense = seconds(np.linalg.svd, rows.T, full_matrices=False)
        print_row(
            f"{views}, {lights or 'head'}", len(run().basis), dense, ours, dense / ours, published
        )


def main(argv=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=len(OBJECTS), help="use the first N")
    parser.add_argument("--dense", action="store_true", help="add the dense SVD of so3:5: minutes")
    args = parser.parse_args(argv)
    objects = dict(list(OBJECTS.items())[: args.objects])
    against_sklearn(objects)
    against_the_best(objects, "healpix:8", "head")
    against_the_best(objects, "ring:90", "healpix:2")
    against_a_dense_svd(next(iter(objects.values())), args.dense)


if __name__ == "__main__":
    main(sys.argv[1:])
