"""A tuned bpy loop: `cycles_peer.py MODEL VIEWS LIGHTS` prints its timings and error as JSON.

It keeps persistent data and has no denoising, adaptive sampling, light tree or bounces. Each
frame goes to an uncompressed OpenEXR file. It is lent our reader and our Cook-Torrance nodes, so
that both sides make the same picture.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np
from common import relative_rms, seconds
from mathutils import Matrix, Vector

from eigenpose.core.color import LUMINANCE
from eigenpose.render.cycles.cook_torrance import cook_torrance_mesh, tell_light
from eigenpose.render.cycles.engine import Setup
from eigenpose.scenes import make_scene
from eigenpose.scenes.surface import prepare_surface

TIMED_FRAMES, CONVERGED = 97, 128


def add(data):
    thing = bpy.data.objects.new(data.name, data)
    bpy.context.scene.collection.objects.link(thing)
    return thing


class Loop:
    def __init__(self, scene, folder):
        bpy.ops.wm.read_factory_settings(use_empty=True)
        setup = Setup(prepare_surface(scene.model), scene.material, 0, False, 0, "cpu", 0)
        self.model = add(cook_torrance_mesh(setup.subject, setup)[0])
        self.scene, self.blender = scene, bpy.context.scene
        self.blender.camera = add(bpy.data.cameras.new("camera"))
        self.blender.camera.data.lens = 36 * scene.lens.fx / scene.lens.width
        self.sun = add(bpy.data.lights.new("sun", "SUN"))
        self.sun.data.angle, self.sun.data.energy = 0, np.pi
        self.sun.data.cycles.use_multiple_importance_sampling = False
        render, cycles = self.blender.render, self.blender.cycles
        render.engine, render.use_persistent_data = "CYCLES", True
        render.resolution_x, render.resolution_y = scene.lens.width, scene.lens.height
        render.film_transparent, render.filepath = True, str(folder / "frame.exr")
        render.use_compositing = render.use_sequencer = False
        render.image_settings.file_format, render.image_settings.exr_codec = "OPEN_EXR", "NONE"
        cycles.samples, cycles.max_bounces, cycles.pixel_filter_type = scene.samples, 0, "BOX"
        cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False
        cycles.sampling_pattern = "TABULATED_SOBOL"

    def render(self, index):
        view, light = divmod(index, len(self.scene.lighting))
        rotation = self.scene.camera_from_object[view, :3, :3]
        turn = Matrix(rotation.T * (1, -1, -1)).to_4x4()
        back = Matrix.Translation((0, 0, self.scene.camera.distance))
        self.blender.camera.matrix_world = turn @ back
        direction = self.scene.lighting.in_object_frame(rotation[None])[0, light, 0]
        self.sun.rotation_euler = Vector(direction).to_track_quat("Z", "Y").to_euler()
        tell_light(self.model, direction)
        bpy.ops.render.render(write_still=True)

    def images(self, indices, samples):
        self.blender.cycles.samples = samples
        self.blender.update_tag()
        frames = []
        for index in indices:
            self.render(index)
            image = bpy.data.images.load(self.blender.render.filepath)
            frames.append(np.reshape(image.pixels[:], (-1, 4))[:, :3] @ LUMINANCE)
            bpy.data.images.remove(image)
        return frames


def spread(count, total):
    """Evenly spread image numbers, which do not keep step with the rolls or the lights."""
    return (np.arange(1, count + 1) * 0.6180339887 % 1 * total).astype(int)


def main(file, views, lights):
    scene = make_scene(file, views=views, lights=lights)
    total = scene.n_views * len(scene.lighting)
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = folder  # a large texture goes there too
        start = time.perf_counter()
        loop = Loop(scene, Path(folder))
        loop.render(0)
        setup, ready_at = time.perf_counter() - start, time.time()
        timed = sum(seconds(loop.render, index) for index in spread(TIMED_FRAMES, total))
        checked = spread(4, total)
        error = relative_rms(*(loop.images(checked, n) for n in (scene.samples, CONVERGED)))
    result = {"setup": setup, "ready_at": ready_at, "frames": timed * total / TIMED_FRAMES}
    return result | {"error": error, "checked": checked.tolist()}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])), file=sys.stderr)
