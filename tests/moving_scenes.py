"""Short videos of models in front of a patchwork, with their true poses."""

from dataclasses import replace
from functools import cache

import numpy as np
import trimesh

from eigenpose.core import Lens, Rigid, srgb_from_linear
from eigenpose.detection.preparation import prepare
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import Model, Scene, load_model

LENS = Lens.centered(320, 240, 400)
FACING = Rigid.from_rotvec_rad([1.9, 0.5, -0.4]).rotation


def _painted(mesh, name, color):
    colors = np.tile(np.float32(color), (len(mesh.faces), 3, 1))
    return Model(np.array(mesh.vertices), np.array(mesh.faces), colors, unit="m", name=name)


@cache
def model(name):
    """Each is about 0.1 m in radius, and off its own origin."""
    if name == "brick":
        mesh = trimesh.creation.box((0.15, 0.1, 0.06))
        return _painted(mesh.apply_translation((0.02, 0, 0.01)), name, (0.1, 0.6, 0.1))
    if name == "drum":
        return _painted(trimesh.creation.cylinder(0.06, 0.14, sections=96), name, (0.8, 0.5, 0.05))
    sample = load_model("sample:bracket")
    vertices = (sample.vertices - sample.center) * 0.1 / sample.radius + (0.01, 0.02, 0)
    return replace(sample, vertices=vertices, unit="m", name=name, source=None)


@cache
def prepared(name):
    return prepare(model(name))


@cache
def _engine(name):
    return DirectEngine(Scene(model(name), color=True, ambient=0.3))


def course(n, start=(-0.08, 0, 0.75), shift=(0.008, 0.002, 0.003), turn=(0.07, 0.09, 0.03)):
    """Poses (n,) that turn about 7 degrees a frame."""
    steps = np.arange(n)[:, None]
    return Rigid(Rigid.from_rotvec_rad(steps * turn).rotation @ FACING, start + steps * shift)


def shoot(poses, seed=0, lens=LENS):
    """An sRGB frame and its depth, with the models that `poses` names. `seed` decides the noise."""
    patches = np.random.default_rng(5).uniform(0.03, 0.5, (20, 27, 3))
    light = np.kron((patches + patches[..., :1]) / 2, np.ones((12, 12, 1)))[:240, :320]
    depth = np.full(lens.shape, 1.5, np.float32)
    for name, pose in sorted(poses.items(), key=lambda item: -item[1].translation[2]):
        lamp = np.array([0.36, -0.48, -0.8]) @ pose.rotation
        frames = _engine(name).shoot(Shots(lens, pose.as_matrix()[None], lamp[None, None, None], 4))
        light = light * (1 - frames.mask[0, ..., None]) + 0.75 * frames.images[0, 0]
        own = _engine(name).geometry(lens, pose.as_matrix()[None]).depth[0]
        depth = np.where(own > 0, own, depth)
    noise = np.random.default_rng(seed).normal(0, 3, light.shape)
    return (srgb_from_linear(light.clip(0, 1)) + noise).clip(0, 255).astype(np.uint8), depth


def errors(pose, truth):
    """Degrees and metres, with no allowance for symmetry."""
    turn = np.linalg.norm((pose.inverse() @ truth).as_rotvec_rad(), axis=-1)
    return np.degrees(turn), np.linalg.norm(pose.translation - truth.translation, axis=-1)


def is_right(pose, truth):
    return pose is not None and all(np.less(errors(pose, truth), (5, 0.03)))
