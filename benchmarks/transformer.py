"""`HarmonicPCA` beside scikit-learn's `PCA` at its defaults, on inputs of many shapes and types.

python benchmarks/transformer.py
"""

import os
import sys
import tempfile

import numpy as np
from common import DATA, command_seconds, print_header, print_row, seconds
from sklearn.datasets import load_digits, load_sample_images
from sklearn.decomposition import PCA

from eigenpose.core import srgb_from_linear
from eigenpose.decomposition import HarmonicPCA
from eigenpose.render import render_dataset
from eigenpose.scenes import make_scene

PROGRAM = """
import numpy
from {} as PCA
PCA(20).fit_transform(numpy.random.default_rng(0).random((500, 40), "f4").repeat(100, axis=1))
"""


def rendered(**options):
    scene = make_scene(DATA / "objects/sofa/sofa_03_1k.gltf", **options)
    images = render_dataset(scene).read("images")
    return images.reshape(len(images), -1)


def inputs():
    """A label, the rows, `n_components`, and what else `HarmonicPCA` is told."""
    rng, photograph = np.random.default_rng(0), load_sample_images().images[0][..., 1]
    corners = rng.integers(np.subtract(photograph.shape, 64), size=(10_000, 2))
    patches = np.array([photograph[y : y + 64, x : x + 64].ravel() for y, x in corners])
    yield "Digits, float64", load_digits().data, 20, {}
    yield "Patches of a photograph, uint8", patches, 50, {}
    yield "Patches, float32", patches[:2000].astype(np.float32), 0.95, {}
    yield "Patches, float32", patches[:500].astype(np.float32), None, {}
    large = srgb_from_linear(rendered(views="ring:48", size="640x480", color=True, samples=1))
    yield "Sofa in colour, uint8", large, 10, {"image_shape": (480, 640, 3)}
    yield "Sofa, `so3:4`, float16", rendered(views="so3:4"), 50, {"views": "so3:4"}


def main(argv=()):
    print_header(
        "Input", "Shape", "`n_components`", "`PCA`, s", "Ours, s", "Ratio", "Points behind"
    )
    for label, rows, count, told in inputs():
        ours, theirs = HarmonicPCA(count, **told), PCA(count, random_state=0)
        own = min(seconds(ours.fit_transform, rows) for _ in range(2))
        peer = min(seconds(theirs.fit_transform, rows) for _ in range(1 + (rows.size < 1e7)))
        k = min(ours.n_components_, theirs.n_components_)
        behind = theirs.explained_variance_ratio_[:k] - ours.explained_variance_ratio_[:k]
        shape = "{} x {}".format(*rows.shape)
        print_row(label, shape, count, peer, own, peer / own, f"{100 * behind.sum():.3f}")
    print_header("A whole program, on 500 x 4000 values", "Seconds")
    program = sys.executable, "-c", PROGRAM.format("eigenpose.decomposition import HarmonicPCA")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("`HarmonicPCA`, the first ever, which compiles", "After that"):
            print_row(label, command_seconds(*program, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
    peer = PROGRAM.format("sklearn.decomposition import PCA")
    print_row("`PCA`", command_seconds(sys.executable, "-c", peer))


if __name__ == "__main__":
    main(sys.argv[1:])
