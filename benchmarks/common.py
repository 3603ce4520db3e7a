"""What the benchmarks share: the data, timing and tables."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
EIGENPOSE = [sys.executable, "-m", "eigenpose.scripts"]
# Three CAD parts and three textured scans.
OBJECTS = {
    "featuretype": DATA / "objects/featuretype/featuretype.STL",
    "bevel gear": DATA / "objects/bevel_gear/diff_side.stl",
    "wheel": DATA / "objects/husky_wheel/wheel.stl",
    "drill": DATA / "objects/ycb_power_drill/power_drill.obj",
    "mustard": DATA / "objects/ycb_mustard/006_mustard_bottle_textured.obj",
    "banana": DATA / "objects/ycb_banana/textured_simple_reoriented.obj",
}


def seconds(function, *args, **keywords):
    start = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - start


def command_seconds(*words, **keywords):
    words = [str(word) for word in words]
    return seconds(subprocess.run, words, check=True, stdout=subprocess.DEVNULL, **keywords)


def measure_command(*words, **keywords):
    """A command's seconds and peak resident megabytes."""
    # A child's peak starts from its parent's size, so a fresh, small process is put between.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    said = subprocess.check_output([sys.executable, "-c", probe, *map(str, words)], **keywords)
    elapsed, kilobytes = said.split()
    return float(elapsed), int(kilobytes) * 1024 // 10**6


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def relative_rms(images, reference):
    images, reference = np.asarray(images, float), np.asarray(reference, float)
    return float(np.linalg.norm(images - reference) / np.linalg.norm(reference))


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
