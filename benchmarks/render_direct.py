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
from eigenpose.render.pipeline import Renderer
from eigenpose.scenes import load_model, make_scene

WORKLOADS = [("healpix:16", "head"), ("ring:90", "healpix:2"), ("so3:5", "head")]
CONVERGED = 256
SAMPLES = (4, 6, 8, 12, 16, 24, 32)  # ours; the peer always takes 4


def equal_quality(scene, peer):
    """The scene at the samples that make our error no larger than the peer's, and both errors.

    Each side's error is relative RMS against its own converged images, on a spread of views.
    """
    count, batch = (8, 1) if len(scene.lighting) == 1 else (4, 4)
    views = slice(scene.n_views // (2 * count) + 1, None, scene.n_views // count + 1)
    theirs = relative_rms(
        *(peer.render(s, views, batch) for s in (scene, replace(scene, samples=CONVERGED)))
    )
    poses = scene.camera_from_object[views]
    shots = Shots(scene.lens, poses, scene.lighting.in_object_frame(poses[:, :3, :3]), CONVERGED)
    traced = DirectEngine(scene).shoot(shots).images[..., 0]
    for samples in SAMPLES:
        scene = replace(scene, samples=samples)
        render = Renderer(scene)
        images = [
            render(slice(view, view + 1))["images"][0] for view in range(scene.n_views)[views]
        ]
        if (ours := relative_rms(images, traced)) <= theirs:
            break
    return scene, ours, theirs


def whole_commands(file, scene, peer):
    with tempfile.TemporaryDirectory() as folder:
        options = "--views", scene.views, "--lights", scene.lights, "--samples", scene.samples
        ours = command_seconds(*EIGENPOSE, "render", file, *options, "-o", Path(folder, "a.zarr"))
        arguments = file, scene.views, scene.lights, Path(folder, "a.npy")
        return ours, command_seconds(sys.executable, peer.__file__, *arguments)


def main(workloads=WORKLOADS):
    import mitsuba_peer as peer

    models = {name: load_model(file) for name, file in OBJECTS.items()}
    for views, lights in workloads:
        times = "ours, s", "Mitsuba, s", "ratio"
        quality = "our samples", "our error, %", "Mitsuba's, %"
        print_header(f"`{views}`, `{lights}`", *times, "command: ours, s", *times[1:], *quality)
        rows = []
        for name, model in models.items():
            scene = make_scene(model, views=views, lights=lights)
            equal, our_error, their_error = equal_quality(scene, peer)
            render_dataset(make_scene(model, views="roll:8"))  # compiled code is warm on both sides
            peer.render(scene, slice(peer.BATCH if lights == "head" else 2))
            ours, theirs = seconds(render_dataset, equal), seconds(peer.render, scene)
            our_command, their_command = whole_commands(OBJECTS[name], equal, peer)
            rows.append([ours, theirs, theirs / ours, our_command, their_command])
            rows[-1] += [
                their_command / our_command,
                equal.samples,
                100 * our_error,
                100 * their_error,
            ]
            print_row(name, *rows[-1])
        print_row("geometric mean", *map(geometric_mean, np.transpose(rows)))


if __name__ == "__main__":
    main()
