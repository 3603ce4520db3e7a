"""OpenCV's LINEMOD, set up to give one pose of one model."""

import cv2
import numpy as np

from eigenpose.core import Rigid, srgb_from_linear
from eigenpose.render.direct import DirectEngine
from eigenpose.render.engine import Shots
from eigenpose.scenes import Scene, parse_grid
from eigenpose.scenes.rotations import facing


class Linemod:
    """Colour-gradient templates of 108 directions x 18 rolls, at distances 15 % apart. It is told
    the range of distances, which eigenpose is not."""

    def __init__(self, model, lens, nearest, farthest):
        self.model, self.lens, self.poses = model, lens, []
        self.detector = cv2.linemod.getDefaultLINE()
        engine = DirectEngine(Scene(model, color=True, ambient=0.3))
        rotations = parse_grid("so3:3").rotations()
        for distance in np.geomspace(
            nearest, farthest, 1 + round(np.log(farthest / nearest) / 0.14)
        ):
            side = 16 * int(2.3 * lens.fx * model.radius / distance / 16 + 1)
            window = lens.cropped(lens.cx - side / 2, lens.cy - side / 2, side, side)
            poses = Rigid(rotations, np.array([0, 0, distance])) @ Rigid.from_translation(
                -model.center
            )
            for pose in poses:
                light = -pose.rotation[2].reshape(1, 1, 1, 3)
                images, masks = engine.shoot(Shots(window, pose.as_matrix()[None], light, 1))
                picture, mask = (
                    srgb_from_linear(0.15 + images[0, 0]) * (masks[0, ..., None] > 0),
                    np.uint8(255 * masks[0]),
                )
                number, (x, y, _, _) = self.detector.addTemplate([picture], "part", mask)
                if number >= 0:
                    self.poses.append((pose.rotation, distance, side / 2 - np.array([x, y])))

    def __call__(self, capture, box=None):
        masks = []
        if box is not None:
            x, y, width, height = np.maximum(np.rint(box), 0).astype(int)
            masks = [np.zeros(capture.shape, np.uint8)]
            masks[0][y : y + height, x : x + width] = 255
        for threshold in (85, 75, 60, 40):  # a low one floods it with matches
            if matches := self.detector.match([capture.srgb], threshold, masks=masks)[0]:
                rotation, distance, offset = self.poses[matches[0].template_id]
                ray = self.lens.rays(offset + np.array([matches[0].x, matches[0].y]))
                return Rigid(facing(ray).T @ rotation, distance * ray) @ Rigid.from_translation(
                    -self.model.center
                )
        return Rigid.from_translation([0, 0, 99])
