"""Every feature through the command line, on small and large inputs, start-up included."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from common import DATA, EIGENPOSE, OBJECTS, measure_command, print_header, print_row

SCRIPT = Path(__file__).resolve().parents[1] / "scripts" / "blender_render.py"


def make_models():
    trimesh.creation.torus(1, 0.4, 10, 10).export("200.stl")
    torus = trimesh.creation.torus(1, 0.4, 1000, 1000)
    torus.vertices *= 1 + 0.02 * np.sin(20 * torus.vertices[:, ::-1])
    torus.export("2m.stl")


def row(label, *words, program=EIGENPOSE, **keywords):
    print_row(label, *measure_command(*program, *words, **keywords))


def renders():
    drill, sphere = OBJECTS["drill"], ("--views", "healpix:8")
    cases = {
        "200 triangles": ("200.stl", *sphere),
        "2 million triangles": ("2m.stl", *sphere),
        "Long thin triangles (bevel gear)": (OBJECTS["bevel gear"], *sphere),
        "Open mesh (sailing ship)": (DATA / "objects/sailing_ship/ship_decoded.glb", *sphere),
        "4096-pixel texture (banana)": (OBJECTS["banana"], *sphere),
        "STEP": (DATA / "objects/featuretype/featuretype.STEP", *sphere),
        "Drill": (drill, *sphere),
        "Drill, 64 pixels": (drill, *sphere, "--size", 64),
        "Drill, 1024 pixels": (drill, *sphere, "--size", 1024),
        "Drill, colour": (drill, *sphere, "--color"),
        "Drill, depth and normals": (drill, *sphere, "--passes", "depth,normals"),
    }
    print_header("`render`, `healpix:8` (768 views)", "Seconds", "Peak MB")
    for label, words in cases.items():
        row(label, "render", *words, "-o", "out.zarr")
        shutil.rmtree("out.zarr")
    if shutil.which("blender"):
        blender = ["blender", "--background", "--python", SCRIPT, "--"]
        for label in (None, "Drill, under `blender --background`"):  # the first run compiles
            words = *blender, drill, *sphere, "-o", "out.zarr", "--overwrite"
            figures = measure_command(*words, env=os.environ | {"PATH": os.defpath})
            if label:
                print_row(label, *figures)


def other_commands():
    print_header("Drill, `so3:5` (9000 views)", "Seconds", "Peak MB")
    row("`run`", "run", OBJECTS["drill"], "-o", "run", "--unit", "m")
    dataset, space = "run/power_drill.zarr", "run/power_drill.npz"
    for mode in ("full", "intensity", "none"):
        row(f"`build --normalize {mode}`", "build", dataset, "-o", "s.npz", "--normalize", mode)
    for form in ("png", "bop", "nerf"):
        row(f"`export --format {form}`", "export", dataset, "-o", form, "--format", form)
    row("`import` of that PNG export", "import", "png", "-o", "in.zarr", "--poses", "png/poses.csv")
    row("`info`, verifying every chunk", "info", dataset)
    row("`evaluate`, 300 views", "evaluate", space, "run/unseen/power_drill.zarr")
    row("`report`", "report", space, "-o", "report.html")
    image = min(Path("png/images").iterdir())
    row("`estimate`, one image", "estimate", space, image)
    row("`--help`", "--help")


def first_run():
    print_header("`eigenpose run`", "Seconds", "Peak MB")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    row("The first ever, which compiles", "run", "-o", "cold", env=cold)
    row("After that", "run", "-o", "warm", env=cold)


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_models()
        first_run()
        renders()
        other_commands()


if __name__ == "__main__":
    main()
