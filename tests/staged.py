"""Checks on arrangements, by trimesh, which shares no code with how they are made."""

from itertools import combinations

import numpy as np
import trimesh


def world_meshes(stage):
    return [
        trimesh.Trimesh(
            each.world_from_object @ (each.scale * each.model.vertices), each.model.faces
        )
        for each in stage.instances
    ]


def sizes(stage):
    """The longest side of each instance's own bounding box."""
    return np.array([each.scale * each.model.extents.max() for each in stage.instances])


def _winding_number(point, mesh):
    """About 1 or -1 within a mesh and 0 outside, even if it has holes, which mislead a ray test."""
    a, b, c = np.moveaxis(mesh.triangles - point, 1, 0)
    a, b, c = (each / np.linalg.norm(each, axis=1, keepdims=True).clip(1e-30) for each in (a, b, c))
    halves = np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return halves.sum() / (2 * np.pi)


def _depth_inside(points, mesh):
    points = points[trimesh.bounds.contains(mesh.bounds, points)]
    points = points[mesh.contains(points)][:300] if len(points) else points
    if not mesh.is_watertight:
        points = points[[abs(_winding_number(point, mesh)) > 0.5 for point in points]]
    return trimesh.proximity.closest_point(mesh, points)[1].max() if len(points) else 0.0


def deepest_overlap(stage):
    """How far any object is in the floor or in another, as a share of the smaller one's size."""
    meshes, size = world_meshes(stage), sizes(stage)
    points = [
        np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 1500, seed=0)[0]])
        for mesh in meshes
    ]
    depths = [-mesh.bounds[0, 2] / size[i] for i, mesh in enumerate(meshes)]
    for i, j in combinations(range(len(meshes)), 2):
        depth = max(_depth_inside(points[i], meshes[j]), _depth_inside(points[j], meshes[i]))
        depths.append(depth / min(size[i], size[j]))
    return max(depths)
