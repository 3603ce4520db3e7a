"""The tracking benchmark's videos: one object tumbling over a cluttered floor, under a moving sky.

They are drawn as `generate` draws its scenes, and stored as H.264. A second version of each has
another object passing to and fro in front.
"""

from contextlib import closing
from dataclasses import replace
from functools import cached_property

import numpy as np
from common import DATA

from eigenpose.core import Lens, Rigid
from eigenpose.core.video import Footage, VideoWriter
from eigenpose.detection.tracking import Tracker
from eigenpose.render.generating.sensor import photograph
from eigenpose.render.stages import StageEngine
from eigenpose.scenes import Model, find_symmetries, load_model
from eigenpose.scenes.model import Texture
from eigenpose.scenes.staging import Finish, Floor, Instance, Stage, random_shape
from eigenpose.scenes.staging.finishes import random_finish
from eigenpose.scenes.staging.floors import random_floor
from eigenpose.scenes.staging.recipe import make_recipe
from eigenpose.scenes.staging.skies import random_sky

LENS = Lens.centered(640, 480, 620)
RADIUS_M, OCCLUDER_RADIUS_M = 0.11, 0.07
TURN_DEG, SHIFT_M = 7, 0.015  # a frame, on average
FULL_LENGTH = 300
RECIPE = make_recipe(
    images=1, exposure="0:0", white_balance="0:0", tint="0:0", vignette="0.1:0.1", blur="0.6:0.6",
    noise="0.008:0.008", saturation=0, contrast=0, lamps="1:4", lamp_share="0.25:0.85",
    lamp_elevation="20:88", lamp_warmth="-0.4:0.6",
)  # fmt: skip


def unseen_objects():
    """Three coloured and three colourless ones, on which nothing was tuned."""
    files = {
        "bottle": "fuze_bottle/fuze.obj",
        "motorcycle": "motorcycle/vehicle-motorcycle.glb",
        "sofa": "sofa/sofa_03_1k.gltf",
        "bowl": "bowl/evo_bowl.gltf",
        "ship": "sailing_ship/ship_decoded.glb",
    }
    models = {name: load_model(DATA / "objects" / file) for name, file in files.items()}
    for name in ("bowl", "ship"):
        models[name] = Model(models[name].vertices, models[name].faces, name=name)
    return models | {"machined part": random_shape(2027, "machined", painted=False)}


def sized(model, radius_m):
    vertices = (model.vertices - model.center) * radius_m / model.radius
    return replace(model, vertices=vertices, unit="m", path=None, source=None)


def wander(rng, period):
    """Three smooth random signals (FULL_LENGTH, 3), each within 1 of zero."""
    rates, phases = 2 * np.pi / period * rng.uniform(0.6, 1.6, (3, 3)), rng.uniform(0, 7, (3, 3))
    return np.tanh(np.sin(np.arange(FULL_LENGTH)[:, None, None] * rates + phases).sum(1) / 3**0.5)


def tumbling(rng):
    turns, centers = wander(rng, 45), wander(rng, 48) * (0.17, 0.11, 0.14)
    turns *= np.radians(TURN_DEG) / np.linalg.norm(turns, axis=1).mean()
    centers *= SHIFT_M / np.linalg.norm(np.diff(centers, axis=0), axis=1).mean()
    rotations = [Rigid.from_quaternion_xyzw(rng.normal(size=4)).rotation]
    for turn in Rigid.from_rotvec_rad(turns[1:]).rotation:
        rotations.append(turn @ rotations[-1])
    return Rigid(np.array(rotations), centers + np.array([0, 0, 0.68]))


class Clip:
    """A model, its true poses (camera from object), and its frames, drawn once into `folder`."""

    def __init__(self, source, seed, length, folder):
        self.model, rng = sized(load_model(source), RADIUS_M), np.random.default_rng(seed)
        self.seed, self.folder, self.poses = seed, folder, tumbling(rng)[:length]
        self.occluder = sized(random_shape([seed, 99], "compound", True), OCCLUDER_RADIUS_M)
        phase, centers = np.arange(length) * 2 * np.pi / 40 + 1.5, self.poses.translation
        passing = np.column_stack([0.16 * np.sin(phase), 0.05 * np.cos(0.6 * phase), 0 * phase])
        nearer = centers * (1 - 0.19 / centers[:, 2:])
        self.occluder_poses = Rigid(tumbling(rng).rotation[:length], nearer + passing)

    @cached_property
    def tracker(self):
        return Tracker(self.model, LENS)

    def errors(self, poses, indices=None):
        """Degrees and metres (n, 2) for the poses of some frames, infinite where there is none."""
        errors, symmetries = np.full((len(poses), 2), np.inf), find_symmetries(self.model)
        for row, pose, index in zip(errors, poses, indices or range(len(poses)), strict=True):
            if pose:
                true = self.poses[index]
                gap = np.linalg.norm(symmetries.nearest(pose, true).translation - true.translation)
                row[:] = symmetries.rotation_error_deg(pose, true), gap
        return errors

    @staticmethod
    def right(errors):
        return (errors[:, 0] < 5) & (errors[:, 1] < 0.05)

    def jumps(self, degrees):
        """Every fifth frame, with the first within eight more that has turned so far from it."""
        for before in range(4, len(self.poses) - 9, 5):
            turns = self.poses[before : before + 9] @ self.poses[before].inverse()
            far = np.linalg.norm(turns.as_rotvec_rad(), axis=1) >= np.radians(degrees)
            if far.any():
                yield before, before + int(far.argmax())

    def frames(self, occluded):
        kind = "occluded" if occluded else "clear"
        path = self.folder / f"{self.model.name}-{self.seed}-{len(self.poses)}-{kind}.mp4"
        if not path.exists():
            with closing(VideoWriter(draft := path.with_suffix(".part.mp4"))) as writer:
                for index, image in enumerate(self._draw(occluded)):
                    writer.write(image, index / 30)
            draft.rename(path)
        return [frame.capture.srgb for frame in Footage(path)]

    def _draw(self, occluded):
        rng, engine = np.random.default_rng([self.seed, 1]), StageEngine(samples=2, bounces=0)
        litter = []
        for number in range(14):
            shape = random_shape([self.seed, number])
            place = (*rng.uniform(-0.55, 0.55, 2), -shape.bounds[0, 2])
            pose = Rigid.from_rotvec_rad([0, 0, rng.uniform(0, 7)], place)
            litter.append(Instance(shape, pose, 0, self._finish(shape, rng)))
        texture = Texture(random_floor(rng, 45), ("mirror", "mirror"))
        floor = Floor(texture, np.array([[1.0, 0, 0.5], [0, 1, 0.5]]))
        sky, finish, sway = random_sky(RECIPE, rng), self._finish(self.model, rng), wander(rng, 70)
        for index, (pose, other) in enumerate(zip(self.poses, self.occluder_poses, strict=True)):
            x, y, spin = sway[index]
            looking_down = Rigid.from_rotvec_rad([2.6, 0, 0], [0.2 * x, 0.15 * y, 1.2])
            camera = looking_down @ Rigid.from_rotvec_rad([0, 0, 0.3 * spin])
            moving = [Instance(self.model, camera.inverse() @ pose, 1, finish)]
            moving += [Instance(self.occluder, camera.inverse() @ other)] * occluded
            light = np.roll(sky, 2 * index, axis=1)
            (picture,) = engine.draw(Stage((*moving, *litter), floor, light, LENS, camera[None]))
            yield photograph(picture.radiance, RECIPE, rng)

    @staticmethod
    def _finish(model, rng):
        return Finish() if model.has_colors else random_finish(rng, (0.15, 0.5), 0.25, 0)
