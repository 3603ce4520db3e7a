"""Shuffled `dataset[i]` beside Pillow reading the same images and masks as PNG, on one thread.

python benchmarks/reading.py [--quick]

Pillow only decodes to bytes. A dataset's item is also checksummed and widened to float32. Each
timing is of a newly opened dataset, so it includes the first check of every chunk.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import OBJECTS, print_header, print_row
from PIL import Image

from eigenpose.core import srgb_from_linear
from eigenpose.render import open_dataset, render_dataset
from eigenpose.scenes import make_scene

CASES = {
    "128 x 128, grey": ("drill", dict(views="so3:3")),
    "128 x 128, grey, a CAD part": ("featuretype", dict(views="healpix:8")),
    "128 x 128, 48 lights": ("mustard", dict(views="ring:16", lights="healpix:2")),
    "64 x 64, grey": ("bevel gear", dict(views="so3:3", size=64)),
    "256 x 256, colour": ("mustard", dict(views="random:200", size=256, color=True)),
    "640 x 480, colour": ("drill", dict(views="random:60", size="640x480", color=True)),
}


def write_pngs(dataset, folder):
    files = []
    for index, item in enumerate(dataset):
        files.append((folder / f"{index}.png", folder / f"{index}-mask.png"))
        Image.fromarray(srgb_from_linear(item["image"])).save(files[-1][0])
        Image.fromarray(np.rint(255 * item["mask"]).astype(np.uint8)).save(files[-1][1])
    return files


def read_dataset(path, order):
    dataset = open_dataset(path)
    for index in order:
        dataset[index]


def read_pngs(files, order):
    for index in order:
        for file in files[index]:
            with Image.open(file) as image:
                np.asarray(image)


def cpu_seconds(function, *args):
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def main(repeats):
    print_header("Images", "`dataset[i]`, a second", "Pillow, a second", "Ratio")
    for title, (name, options) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "a.zarr")
            files = write_pngs(
                render_dataset(make_scene(OBJECTS[name], **options), path), path.parent
            )
            order = np.random.default_rng(0).permutation(len(files)).tolist()
            timings = [
                (cpu_seconds(read_dataset, path, order), cpu_seconds(read_pngs, files, order))
                for _ in range(repeats)
            ]
        ours, pillow = len(files) / np.min(timings, axis=0)
        print_row(title, round(ours), round(pillow), ours / pillow)


if __name__ == "__main__":
    main(2 if "--quick" in sys.argv else 7)
