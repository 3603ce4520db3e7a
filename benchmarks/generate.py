"""`eigenpose generate` beside Mitsuba and Cycles, then its memory and its cost for other inputs.

python benchmarks/generate.py [--quick] [peers memory crowds inputs]

Scenes are 640 x 480, of eight objects with about 200 000 triangles. Our time is the whole
command's. The peers' is for shading alone, after they have loaded and compiled the scene.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from common import (
    DATA,
    EIGENPOSE,
    OBJECTS,
    command_seconds,
    measure_command,
    print_header,
    print_row,
    relative_rms,
    seconds,
)

from eigenpose.render import generate_dataset
from eigenpose.render.stages import StageEngine
from eigenpose.scenes.staging import Stager, load_catalog, make_recipe, random_shape

PEER_SAMPLES, CYCLES_SAMPLES = 16, 50
SEED = 11  # the engine's constants were set on other seeds
OPTIONS = {"objects": 8, "distractors": 0, "seed": SEED}


class Effort(NamedTuple):
    images: int = 200
    scenes: int = 8  # whose first camera the peers draw
    converged_samples: int = 1024
    cycles_scenes: int = 2
    memory_images: tuple[int, int] = (200, 2000)
    crowd_images: int = 20
    torus_segments: int = 1000


QUICK = Effort(40, 1, 128, 1, (20, 80), 5, 100)


def model_files(folder):
    """Six scans and two colourless parts, all in metres."""
    files = [OBJECTS["drill"], OBJECTS["mustard"]]
    scans = sorted((DATA / "photos/lmo/models").glob("*.ply"))
    for file in [*scans, OBJECTS["bevel gear"], DATA / "objects/mug/mug.obj"]:
        mesh = trimesh.load_mesh(file, process=False)
        if file not in scans:
            mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
        mesh.apply_scale(1e-3 if file in scans else 0.2 / mesh.scale)
        files.append(folder / f"{file.stem}.ply")
        mesh.export(files[-1])
    return files


def command(files, folder, images, usual=OPTIONS, **options):
    flags = [word for name, value in (usual | options).items() for word in (f"--{name}", value)]
    output = "-o", tempfile.mkdtemp(dir=folder) + "/scenes.zarr"
    return *EIGENPOSE, "generate", *files, "--images", images, *flags, *output


def stages(files, count, **options):
    recipe = make_recipe(images=10_000, **OPTIONS | options)
    return list(map(Stager(load_catalog(files, recipe), recipe).stage, range(count)))


def triangles(scenes):
    return int(np.mean([sum(len(i.model.faces) for i in each.instances) for each in scenes]))


def cycles_seconds(scenes):
    """An image's, from the difference between three cameras and one."""
    engine = StageEngine("cycles", CYCLES_SAMPLES)

    def draw(stage, count):
        return seconds(list, engine.draw(stage, cameras=slice(count)))

    try:
        draw(scenes[0], 0)
        if len(scenes) == 1:
            return draw(scenes[0], 1)
        return float(np.mean([(-draw(stage, 1) + draw(stage, 3)) / 2 for stage in scenes]))
    finally:
        engine.close()


def peers(files, folder, effort):
    import mitsuba_stage_peer as peer

    scenes, engine, rows = stages(files, effort.scenes), StageEngine(bounces=0), []
    print_header("Scene", "Triangles", "Our error", "Mitsuba's error", "Mitsuba, s")
    for number, stage in enumerate(scenes):
        view = stage.lens, stage.camera_from_world[0]
        world = peer.load(stage, peer.CookTorrance)
        converged = peer.shade(world, *view, effort.converged_samples, first_seed=1)
        pictures = next(engine.draw(stage)).radiance, peer.shade(world, *view, PEER_SAMPLES)
        world = peer.load(stage, peer.own_material)
        elapsed = min(seconds(peer.shade, world, *view, PEER_SAMPLES) for _ in range(3))
        rows.append([*(relative_rms(each, converged) for each in pictures), elapsed])
        print_row(number, triangles([stage]), *rows[-1])
    print_row("Mean", triangles(scenes), *np.mean(rows, axis=0))

    mitsuba, cycles = np.mean(rows, axis=0)[2], cycles_seconds(scenes[: effort.cycles_scenes])
    print_header("Layout", "Images a second", "Ratio to Mitsuba", "Ratio to Cycles")
    for layout in ("table", "pile", "floating")[: 1 if effort is QUICK else 3]:
        rate = effort.images / command_seconds(
            *command(files, folder, effort.images, layout=layout)
        )
        print_row(layout, rate, rate * mitsuba, rate * cycles)
    print(f"\nCycles at {CYCLES_SAMPLES} samples takes {cycles:.3g} s an image.")


def memory(files, folder, effort):
    print_header("Images", "Seconds", "Peak memory, MB")
    for images in effort.memory_images:
        print_row(images, *measure_command(*command(files, folder, images)))


def crowds(files, folder, effort):
    """Drawing alone is on one core. Its cost should grow more slowly than the triangles do."""
    titles = "Objects", "Triangles", "Covered", "Drawing, CPU s", "A million triangles"
    print_header(*titles, "Whole command, s", "Peak memory, MB")
    for count in (8, 50, 300):
        (stage,), engine = stages(files, 1, objects=count), StageEngine()
        next(engine.draw(stage))
        start = time.process_time()
        covered = [np.mean(each.labels.instances > 0) for each in engine.draw(stage)]
        each = (time.process_time() - start) / len(covered)
        whole, peak = measure_command(*command(files, folder, effort.crowd_images, objects=count))
        drawing = float(np.mean(covered)), each, each / triangles([stage]) * 1e6
        print_row(count, triangles([stage]), *drawing, whole / effort.crowd_images, peak)


def inputs(_, folder, effort):
    """Inputs that nothing was tuned to, with the defaults."""
    dense, shapes = folder / "dense.ply", folder / "shapes"
    torus = trimesh.creation.torus(1, 0.4, *(effort.torus_segments,) * 2)
    torus.vertices *= 1 + 0.02 * np.sin(20 * torus.vertices[:, ::-1])
    torus.export(dense)
    shapes.mkdir()
    for shape in map(random_shape, range(500, 520)):
        trimesh.Trimesh(shape.vertices, shape.faces).export(shapes / f"{shape.name}.stl")
    step, few = DATA / "objects/featuretype/featuretype.STEP", min(effort.crowd_images, 10)
    cases = {
        "One image, in a first run that compiles": ("sample:mug", 1, {}),
        "One image": ("sample:mug", 1, {}),
        "A STEP part": (step, 2 * effort.crowd_images, {}),
        "A STEP part, 1920 x 1080": (step, few, {"size": "1920x1080"}),
        "A folder of 20 models": (shapes, 2 * effort.crowd_images, {}),
        "A folder of 20 models, in piles": (shapes, 2 * effort.crowd_images, {"layout": "pile"}),
        f"A model of {len(torus.faces):,} triangles": (dense, few, {}),
    }
    print_header("Input", "Images", "Command, s", "Peak memory, MB")
    for number, (label, (model, images, options)) in enumerate(cases.items()):
        empty_cache = {} if number else {"NUMBA_CACHE_DIR": str(folder / "cache")}
        words = command([model], folder, images, {}, **options)
        print_row(label, images, *measure_command(*words, env=os.environ | empty_cache))
    print_header("In Python, to memory, on a second call", "Images", "Seconds")
    generate_dataset("sample:mug", images=1)
    for label in ("One image", "A STEP part"):
        model, images, _ = cases[label]
        print_row(label, images, seconds(generate_dataset, model, images=images, seed=SEED))


PARTS = {"peers": peers, "memory": memory, "crowds": crowds, "inputs": inputs}

if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word != "--quick"]
    if set(names) - set(PARTS):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        models = model_files(Path(scratch))
        command_seconds(*command(models, scratch, 1, objects=1))  # compiles the loops
        for name in names or PARTS:
            PARTS[name](models, scratch, QUICK if "--quick" in sys.argv else Effort())
