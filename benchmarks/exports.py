"""`export` in every format, beside a script that writes the `png` format's pictures, with OpenCV.

python benchmarks/exports.py [--only INPUT...]

The peer reads the dataset with Zarr, and writes its images and masks on as many threads. It writes
no poses and no checksums.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from common import DATA, EIGENPOSE, command_seconds, print_header, print_row, seconds

from eigenpose.render import export_dataset

SOFA, TRUCK = (
    DATA / "objects" / f for f in ("sofa/sofa_03_1k.gltf", "milk_truck/CesiumMilkTruck.glb")
)
BOTTLE = DATA / "objects/fuze_bottle/fuze.obj"
INPUTS = {
    "small": ("render", SOFA, "--views", "ring:24"),
    "many": ("render", SOFA, "--views", "so3:5"),
    "large": ("render", TRUCK, "--views=random:200", "--size=640x480", "--color", "--samples=1"),
    "scenes": ("generate", "sample:bracket", "sample:mug", BOTTLE, "--unit", "m", "--images", 40),
}
FORMATS = "png", "coco", "yolo", "nerf", "bop"
PEER = """
import os, sys, cv2, numpy, zarr
from concurrent.futures import ThreadPoolExecutor
group = zarr.open_group(sys.argv[1], mode="r")
images, masks = group["images"], group["mask" if "mask" in group else "instances"]
os.mkdir(sys.argv[2])
x = numpy.nan_to_num(numpy.arange(2**16, dtype="u2").view("f2")).astype("f4").clip(0, 1)
srgb = numpy.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
srgb, cover, step = *numpy.rint(255 * numpy.array([srgb, x])).astype("u1"), images.chunks[0]
def write(first):
    some = slice(first, first + step)
    for i, (image, mask) in enumerate(zip(images[some], masks[some]), first):
        if image.dtype == "f2":
            image, mask = srgb.take(image[0].view("u2")), cover.take(mask.view("u2"))
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
        cv2.imwrite(f"{sys.argv[2]}/{i:06}.png", image)
        cv2.imwrite(f"{sys.argv[2]}/{i:06}-mask.png", mask)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(write, range(0, images.shape[0], step)))
"""


def table(names, folder):
    output = folder / "export"

    def timed(function, *args, **keywords):
        elapsed = function(*args, **keywords)
        shutil.rmtree(output)
        return elapsed

    print_header(
        "Input", "The peer's command, s", *(f"`{form}`: command; Python" for form in FORMATS)
    )
    for name in names:
        if not (dataset := folder / f"{name}.zarr").exists():
            command_seconds(*EIGENPOSE, *INPUTS[name], "-o", dataset)
        cells = [timed(command_seconds, sys.executable, "-c", PEER, dataset, output)]
        for form in FORMATS:
            if (name, form) == ("scenes", "nerf"):
                cells.append("")
                continue
            words = *EIGENPOSE, "export", dataset, "-o", output, "--format", form
            in_python = timed(seconds, export_dataset, dataset, output, form)
            cells.append(f"{timed(command_seconds, *words):.2g}; {in_python:.2g}")
        print_row(name, *cells)
    if "small" in names:
        print_header("The first `export` ever, of `small`", "Seconds")
        for form in ("png", "bop"):  # only bop has loops to compile
            words = *EIGENPOSE, "export", folder / "small.zarr", "-o", output, "--format", form
            empty = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache-{form}")}
            print_row(form, timed(command_seconds, *words, env=empty))
            shutil.rmtree(empty["NUMBA_CACHE_DIR"], ignore_errors=True)


def main(argv=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--folder", type=Path, help="keep the datasets here for the next run")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        table(args.only, args.folder or Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
