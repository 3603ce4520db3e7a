"""`build` beside scikit-learn, steerable PCA, PROPACK and a Gram matrix; `harmonic` beside an SVD.

python benchmarks/build.py [--objects N] [--only NAME...] [--dense]

In process, each side starts from a float32 array (`build_eigenspace` from a dataset in memory),
centres it, and ends with 50 eigenimages and the images' coordinates. The fastest of the general
peers counts only within 0.05 points of exact.
"""

import argparse
import os
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import (
    EIGENPOSE,
    OBJECTS,
    command_seconds,
    geometric_mean,
    measure_command,
    print_header,
    print_row,
    seconds,
)
from scipy.linalg import eigh
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from eigenpose.decomposition import HarmonicPCA, build_eigenspace, decompose
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene, parse_grid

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


def with_harmonic_pca(rows):
    pca = HarmonicPCA(K, views="so3:5")
    pca.fit_transform(rows)
    return pca.components_


def with_propack(rows):
    return svds(rows - rows.mean(axis=0), K, solver="propack", tol=1e-2, rng=0)[2]


def with_gram(rows):
    rows = rows - rows.mean(axis=0)
    values, left = eigh(rows @ rows.T, subset_by_index=(len(rows) - K, len(rows) - 1))
    return (left / np.sqrt(values)).T @ rows


class SteerablePCA:
    """With fle-2d: one image of each direction, and one small SVD for each angular frequency.

    The basis is prepared outside the timing, and the rolls' coordinates are phase shifts.
    """

    def __init__(self, side, n_rolls, bandlimit=40):
        from fle_2d import FLEBasis2D

        # Its centre is a pixel's, and that of our even frame lies between four.
        self.fle = FLEBasis2D(side - 1, bandlimit, 1e-4, mode="complex")
        self.side, self.n_rolls = side, n_rolls

    def __call__(self, rows):
        fle, images = self.fle, rows[:: self.n_rolls].reshape(-1, self.side, self.side)
        spectra, modes = fle.evaluate_t(between_pixels(images)), []
        for m in range(fle.ns.max() + 1):
            columns = np.flatnonzero(fle.ns == m)
            block = spectra[:, columns]
            block = block if m else block.real - block.real.mean(axis=0)
            left, values, right = np.linalg.svd(block, full_matrices=False)
            for i, value in enumerate(values[:K]):
                for phase in (1, 1j) if m else (1,):
                    modes.append((value, m, columns, phase * right[i], left[:, i] / phase))
        modes = sorted(modes, key=lambda mode: -mode[0])[:K]
        coefficients = np.zeros((K, fle.ne), complex)
        turns, self.coordinates = np.arange(self.n_rolls) / self.n_rolls, []
        for row, (value, m, columns, right, left) in zip(coefficients, modes, strict=True):
            row[columns] = right
            self.coordinates.append(np.outer(value * left, np.exp(2j * np.pi * m * turns)).real)
        padded = np.pad(fle.evaluate(coefficients), [(0, 0), (1, 1), (1, 1)])
        return between_pixels(padded).reshape(K, -1).astype(np.float32)


def between_pixels(images):
    rows = images[:, 1:] + images[:, :-1]
    return (rows[..., 1:] + rows[..., :-1]) / 4


def best_of(repeats, function):
    return min(seconds(function) for _ in range(repeats))


class Workload:
    def __init__(self, model, views, lights, folder):
        stored = render_dataset(make_scene(model, views=views, lights=lights), folder / "set.zarr")
        arrays = {name: stored.read(name) for name in stored.arrays}
        self.path, self.dataset = stored.path, stored.changed(arrays)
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


@contextmanager
def one_thread():
    with threadpool_limits(1), patch.dict(os.environ, NUMBA_NUM_THREADS="1"):
        yield


def against_steerable_pca(objects):
    columns = "steerable PCA s", "gap", "HarmonicPCA s", "gap", "ratio"
    print_header("so3:5", *columns, *(f"one thread: {title}" for title in columns))
    n_rolls, ratios = parse_grid("so3:5").n_rolls, []
    peers = {nullcontext: SteerablePCA(128, n_rolls)}
    with one_thread():  # its NUFFT plans keep the threads that they were made with
        peers[one_thread] = SteerablePCA(128, n_rolls)
    for name, work in workloads(objects, "so3:5"):
        row = []
        for threads, steerable in peers.items():
            with threads():
                peer, ours = work.run(steerable, 2), work.run(with_harmonic_pca, 2)
            row += [*peer, *ours, peer[0] / ours[0]]
        ratios.append(row[4::5])
        print_row(name, *row)
    first, second = map(geometric_mean, zip(*ratios, strict=True))
    print_row("geometric mean", *[""] * 4, first, *[""] * 4, second)


def large_images(model):
    print_header("healpix:8, 1024 pixels, --normalize none", "seconds", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        dataset, output = Path(folder, "set.zarr"), Path(folder, "space.npz")
        render_dataset(make_scene(model, views="healpix:8", size=1024, samples=1), dataset)
        for method in ("auto", "svd"):
            words = "build", dataset, "-o", output, "--normalize", "none", "--method", method
            print_row(method, *measure_command(*EIGENPOSE, *words))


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
    parts = {
        "sklearn": lambda: against_sklearn(objects),
        "steerable": lambda: against_steerable_pca(objects),
        "sphere": lambda: against_the_best(objects, "healpix:8", "head"),
        "lights": lambda: against_the_best(objects, "ring:90", "healpix:2"),
        "harmonic": lambda: against_a_dense_svd(next(iter(objects.values())), args.dense),
        "large": lambda: large_images(next(iter(objects.values()))),
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args(argv)
    objects = dict(list(OBJECTS.items())[: args.objects])
    for name in args.only:
        parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
