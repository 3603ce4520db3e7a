"""The `direct` engine beside Mitsuba: 128 x 128, grey, 4 samples, with shadows."""

import sys
import tempfile
from dataclasses import replace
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

from eigenpose.render import render_dataset
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import load_model, make_scene

WORKLOADS = [("healpix:16", "head"), ("ring:90", "healpix:2"), ("so3:5", "head")]
CONVERGED = 256


def errors(scene, dataset, peer):
    """Each side's relative RMS error against its own converged images, on a spread of views."""
    count = 8 if len(scene.lighting) == 1 else 1
    views = slice(scene.n_views // (2 * count) + 1, None, scene.n_views // count + 1)
    poses = scene.camera_from_object[views]
    shots = Shots(scene.lens, poses, scene.lighting.in_object_frame(poses[:, :3, :3]), CONVERGED)
    traced = DirectEngine(scene).shoot(shots).images[..., 0]
    theirs = (peer.render(s, views, batch=1) for s in (scene, replace(scene, samples=CONVERGED)))
    return relative_rms(dataset.read("images")[views], traced), relative_rms(*theirs)


def whole_commands(file, views, lights, peer):
    with tempfile.TemporaryDirectory() as folder:
        options = "--views", views, "--lights", lights, "-o", Path(folder, "a.zarr")
        ours = command_seconds(*EIGENPOSE, "render", file, *options)
        arguments = file, views, lights, Path(folder, "a.npy")
        return ours, command_seconds(sys.executable, peer.__file__, *arguments)


def main():
    import mitsuba_peer as peer

    models = {name: load_model(file) for name, file in OBJECTS.items()}
    for views, lights in WORKLOADS:
        times = "ours, s", "Mitsuba, s", "ratio"
        print_header(
            f"`{views}`, `{lights}`",
            *times,
            "command: ours, s",
            *times[1:],
            "our error, %",
            "Mitsuba's, %",
        )
        rows = []
        for name, model in models.items():
            scene = make_scene(model, views=views, lights=lights)
            dataset = render_dataset(scene)  # this and `errors` warm both sides' compiled code
            our_error, their_error = errors(scene, dataset, peer)
            peer.render(scene, slice(peer.BATCH))
            del dataset
            ours, theirs = seconds(render_dataset, scene), seconds(peer.render, scene)
            our_command, their_command = whole_commands(OBJECTS[name], views, lights, peer)
            rows.append([ours, theirs, theirs / ours, our_command, their_command])
            rows[-1] += [their_command / our_command, 100 * our_error, 100 * their_error]
            print_row(name, *rows[-1])
        print_row("geometric mean", *map(geometric_mean, np.transpose(rows)))


if __name__ == "__main__":
    main()
