"""OpenCV's LINEMOD and point-pair matching, set up to give poses of one model."""

import cv2
import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree

from eigenpose.alignment.palette import OFF_PLANE
from eigenpose.core import Rigid, srgb_from_linear
from eigenpose.detection.ground import find_ground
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
    """Drost's voting and then ICP, in each piece of the depth image that stands on its plane.

    OpenCV pools votes for poses that turn by one angle, about whatever axes, if they lie within an
    absolute distance. In millimetres that is nearly nothing, so each vote stays a pose. Its ICP
    pairs every model point with a scene point, so it gets only the points that face the camera.
    """

    STEP = 0.06  # of the model's size, between its points
    TRIED = 12  # poses of each piece

    def __init__(self, model):
        self.model = model
        mesh = trimesh.Trimesh(1000 * (model.vertices - model.center), model.faces, process=False)
        points, faces = trimesh.sample.sample_surface(mesh, 3000, seed=0)
        self.cloud = np.hstack([points, mesh.face_normals[faces]]).astype(np.float32)
        self.size = np.linalg.norm(mesh.extents)
        self.detector = cv2.ppf_match_3d_PPF3DDetector(self.STEP, self.STEP)
        self.detector.trainModel(self.cloud)
        self.icp = cv2.ppf_match_3d_ICP(30, 0.005, 2.5, 2)

    def pieces(self, capture):
        known = np.float32(capture.depth > 0)
        blurs = [cv2.GaussianBlur(each, (0, 0), 1.2) for each in (capture.depth, known)]
        depth = blurs[0] / (blurs[1] + 1e-6)
        points = 1000 * capture.lens.unproject(None, depth)
        normals = np.cross(*np.gradient(points, axis=(0, 1)))
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-9
        raised = find_ground(capture.depth, capture.lens).heights == OFF_PLANE
        raised &= np.abs(depth - capture.depth) < 0.006
        labels, count = ndimage.label(raised & (np.sum(normals * points, 2) < -200 * depth))
        for number in 1 + np.flatnonzero(np.bincount(labels.ravel(), minlength=count)[1:] > 400):
            yield np.hstack([each[labels == number] for each in (points, normals)]).astype("f4")

    def fitted(self, piece, matrix):
        """After ICP: the share of the model's facing points that lie on the piece, and the pose."""
        placed = cv2.ppf_match_3d.transformPCPose(self.cloud[::3].copy(), matrix)
        placed = placed[np.sum(placed[:, :3] * placed[:, 3:], axis=1) < 0]
        near = piece[np.linalg.norm(piece[:, :3] - matrix[:3, 3], axis=1) < 0.6 * self.size]
        if min(len(placed), len(near)) < 50:
            return 0.0, matrix
        correction = self.icp.registerModelToScene(placed, near)[2]
        if not np.isfinite(correction).all():
            return 0.0, matrix
        gaps = KDTree(near[:, :3]).query(Rigid.from_matrix(correction) @ placed[:, :3])[0]
        return np.mean(gaps < 0.015 * self.size), correction @ matrix

    def __call__(self, capture, count):
        found, poses = [], []
        for piece in self.pieces(capture):
            extent = np.linalg.norm(np.ptp(piece[:, :3], axis=0))
            if 0.3 < extent / self.size < 5:
                votes = self.detector.match(piece, 0.2, min(self.STEP * self.size / extent, 0.1))
                found += [self.fitted(piece, each.pose) for each in votes[: self.TRIED]]
        for _, matrix in sorted(found, key=lambda each: -each[0]):
            pose = Rigid.from_matrix(matrix).scaled(0.001)
            gaps = [np.linalg.norm(pose.translation - each.translation) for each in poses]
            if min(gaps, default=np.inf) > self.model.radius / 2 and len(poses) < count:
                poses.append(pose)
        back = Rigid.from_translation(-self.model.center)
        return [pose @ back for pose in poses] or [Rigid.from_translation([0, 0, 99])]
