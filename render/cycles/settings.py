"""Render settings under which Cycles returns plain, repeatable radiance."""

from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...scenes.blender.api import bpy
from .camera import Window

_GLASS_SURFACES = 8


def configure(scene: Any, frame_file: Path, device: str, threads: int) -> None:
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.use_persistent_data = True
    render.threads_mode, render.threads = "FIXED", threads
    render.use_border = render.use_crop_to_border = render.film_transparent = True
    render.use_compositing = render.use_sequencer = False
    render.filepath = str(frame_file)
    output = render.image_settings  # OpenEXR bypasses the view transform and dithering
    output.file_format, output.exr_codec = "OPEN_EXR", "NONE"
    output.color_mode, output.color_depth = "RGBA", "32"
    cycles.pixel_filter_type = "BOX"
    cycles.debug_use_spatial_splits = True
    cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_auto_tile = False
    cycles.sample_clamp_direct = cycles.sample_clamp_indirect = 0
    cycles.light_sampling_threshold = cycles.blur_glossy = 0
    if bpy.app.version >= (3, 5):
        cycles.use_light_tree = False
    if bpy.app.version >= (4, 2):  # the default, blue noise, stratifies a pixel less well
        cycles.sampling_pattern = "TABULATED_SOBOL"
    set_bounces(scene, 0)
    if device != "cpu":
        _use_gpu(device)
        cycles.device = "GPU"


def set_samples(scene: Any, samples: int, centered: bool) -> None:
    """They are spread over each pixel's square, or all `centered` in it."""
    cycles, kind = scene.cycles, "GAUSSIAN" if centered else "BOX"  # a box has only one width
    if (cycles.samples, cycles.pixel_filter_type) != (samples, kind):
        cycles.samples, cycles.pixel_filter_type, cycles.filter_width = samples, kind, 0
        # One such sample leaves nothing to chance, and a single sequence stays in the cache.
        cycles.scrambling_distance = 0 if centered and samples == 1 else 1
        scene.update_tag()


def set_bounces(scene: Any, bounces: int, through_glass: bool = False) -> None:
    """Glass would be black without bounces, so passing `through_glass` does not count as one."""
    cycles, passes = scene.cycles, _GLASS_SURFACES * through_glass
    cycles.diffuse_bounces = cycles.glossy_bounces = cycles.volume_bounces = bounces
    cycles.transmission_bounces = cycles.max_bounces = bounces + passes
    scene.update_tag()


def expose(scene: Any, window: Window) -> np.ndarray:
    """Linear RGBA (y, x, 4) of the window that the camera is aimed at."""
    file = Path(scene.render.filepath)
    bpy.ops.render.render(write_still=True)
    height, width = (side.stop - side.start for side in window)
    # Uncompressed OpenEXR ends in its rows: two words, then the A, B, G and R values of each.
    data = file.read_bytes()[-4 * height * (2 + 4 * width) :]
    file.unlink()
    rows = np.frombuffer(data, "<f4").reshape(height, -1)[:, 2:]
    return np.stack(np.split(rows, 4, axis=1)[::-1], axis=2)


def _use_gpu(device: str) -> None:
    """Select the named GPUs. Left to itself, Cycles would quietly use the CPU if none is there."""
    kind, _, number = device.upper().partition(":")
    preferences: Any = bpy.context.preferences.addons["cycles"].preferences
    try:
        preferences.compute_device_type = kind
        found = [gpu for gpu in preferences.get_devices_for_type(kind) if gpu.type == kind]
    except TypeError:  # this build of Blender does not know the kind
        found = []
    chosen = found[int(number) :][:1] if number else found
    if not chosen:
        present = ", ".join(f"{kind.lower()}:{i} ({gpu.name})" for i, gpu in enumerate(found))
        raise EigenposeError(
            f"Blender finds no device {device}; of that kind it has {present or 'none'}. "
            "Check the driver, or use --device cpu."
        )
    for candidate in preferences.devices:
        candidate.use = candidate in chosen
