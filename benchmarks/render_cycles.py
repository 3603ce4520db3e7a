"""The `cycles` engine beside a tuned bpy loop: 128 x 128, grey, 4 samples, with shadows.

In full this would take an hour. A frame's cost does not depend on earlier frames, so each side's
time is its set-up plus an even sample of the workload, scaled up. Our whole command runs in full.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import (
    EIGENPOSE,
    OBJECTS,
    command_seconds,
    geometric_mean,
    print_header,
    print_row,
    relative_rms,
    seconds,
)

from eigenpose.core.workers import run_tasks
from eigenpose.render.engine import Shots
from eigenpose.render.pipeline import Renderer
from eigenpose.scenes import make_scene

# Views, lights, and the runs of views that are timed.
WORKLOADS = [
    ("healpix:16", "head", [slice(first, None, 64) for first in (0, 21, 42)]),
    ("ring:90", "healpix:2", [slice(view, view + 1) for view in (0, 22, 45, 67)]),
    ("so3:5", "head", [slice(30 * n, 30 * n + 60) for n in range(10, 300, 25)]),
]
CONVERGED = 128


def peer(file, views, lights):
    """The loop's seconds in process and as a command, its error and the images that is from."""
    script, started_at = Path(__file__).with_name("cycles_peer.py"), time.time()
    words = [sys.executable, script, file, views, lights]
    ran = subprocess.run(words, capture_output=True, check=True)
    result = json.loads(ran.stderr.splitlines()[-1])
    command = result["ready_at"] - started_at + result["frames"]
    return result["setup"] + result["frames"], command, result["error"], result["checked"]


def error(renderer, index):
    """One image as we store it, and traced until it has converged."""
    scene = renderer.scene
    view, light = divmod(index, len(scene.lighting))
    pose = scene.camera_from_object[view : view + 1]
    lights = scene.lighting.in_object_frame(pose[:, :3, :3])[:, light : light + 1]
    converged = renderer.engine().shoot(Shots(scene.lens, pose, lights, CONVERGED))
    return renderer(slice(view, view + 1))["images"][0, light], converged.images[0, 0, ..., 0]


def ours(scene, runs, checked):
    renderer = Renderer(scene)
    setup = seconds(renderer, runs[0]) - seconds(renderer, runs[0])
    timed = seconds(lambda: list(run_tasks(renderer, runs)))
    share = sum(len(range(scene.n_views)[run]) for run in runs) / scene.n_views
    pairs = [error(renderer, index) for index in checked]
    renderer.close()
    return setup + timed / share, relative_rms(*zip(*pairs, strict=True))


def whole_command(file, views):
    with tempfile.TemporaryDirectory() as folder:
        options = "--engine", "cycles", "--views", views, "-o", Path(folder, "a.zarr")
        return command_seconds(*EIGENPOSE, "render", file, *options)


def main(workloads=WORKLOADS, objects=OBJECTS):
    for views, lights, runs in workloads:
        times, rolled = ("ours, s", "bpy loop, s", "ratio"), views.startswith("so3")
        commands = ("command: ours, s", *times[1:]) if rolled else ()
        title = f"`{views}`, `{lights}` (scaled from a sample)"
        print_header(title, *times, *commands, "our error, %", "the loop's, %")
        rows = []
        for name, file in objects.items():
            theirs, their_command, their_error, checked = peer(file, views, lights)
            scene = make_scene(file, views=views, lights=lights, engine="cycles")
            our_time, our_error = ours(scene, runs, checked)
            row = [our_time, theirs, theirs / our_time]
            if rolled:
                our_command = whole_command(file, views)
                row += [our_command, their_command, their_command / our_command]
            rows.append([*row, 100 * our_error, 100 * their_error])
            print_row(name, *rows[-1])
        print_row("geometric mean", *map(geometric_mean, np.transpose(rows)))


if __name__ == "__main__":
    main()
