"""OpenCV's LINEMOD and point-pair matching, set up to give one pose of one model."""

import cv2
import numpy as np
import trimesh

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


class PointPairs:
    """Drost's point-pair features, then ICP, on what is left once the floor is removed."""

    def __init__(self, model):
        mesh = trimesh.Trimesh(model.vertices, model.faces)
        points, faces = trimesh.sample.sample_surface(mesh, 4000, seed=0)
        self.points = np.float32(np.hstack([points, mesh.face_normals[faces]]))
        self.size = 2 * model.radius
        self.detector = cv2.ppf_match_3d.PPF3DDetector(0.08, 0.05)
        self.detector.trainModel(self.points)

    def __call__(self, capture, count):
        from eigenpose.alignment.palette import OFF_PLANE
        from eigenpose.detection.ground import find_ground

        raised = find_ground(capture.depth, capture.lens).heights == OFF_PLANE
        cloud = np.float32(capture.lens.unproject(None, capture.depth)[::2, ::2][raised[::2, ::2]])
        _, scene = cv2.ppf_match_3d.computeNormalsPC3d(cloud, 20, True, (0, 0, 0))
        step = 0.08 * self.size / np.linalg.norm(np.ptp(cloud, axis=0))
        found = self.detector.match(scene, 1 / 10, max(step, 0.008))[: 4 + count]
        _, found = cv2.ppf_match_3d.ICP(50, 0.005, 2.5, 4).registerModelToScene(
            self.points, scene, found
        )
        found = sorted(found, key=lambda pose: pose.residual)[:count]
        return [Rigid.from_matrix(each.pose) for each in found]
