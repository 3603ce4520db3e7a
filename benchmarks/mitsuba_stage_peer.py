"""Mitsuba 3 on a stage: `llvm_ad_rgb`, with direct light from the environment map.

Its materials are its nearest to ours: `roughplastic` and `roughconductor`, with Beckmann facets.
It is lent our cleaned surfaces, so both sides trace the same triangles and normals.
"""

from functools import cache

import mitsuba as mi
import numpy as np

from eigenpose.core import linear_from_srgb
from eigenpose.render.direct.staged import world_from_units
from eigenpose.render.reflectance import clip_roughness, face_finishes
from eigenpose.scenes.surface import prepare_surface

mi.set_variant("llvm_ad_rgb")

_SAMPLES_AT_ONCE = 64


@cache
def _pieces(model):
    """For each texture: corners (position, normal, uv, colour), faces, its image and its finish."""
    surface, pieces = prepare_surface(model), []
    for texture in np.unique(surface.texture_ids):
        chosen = surface.texture_ids == texture
        columns = surface.vertices[surface.faces], surface.normals, surface.uv, surface.colors
        corners = np.concatenate(columns, 2)[chosen].reshape(-1, 11)
        _, first, faces = np.unique(corners.view("V44"), return_index=True, return_inverse=True)
        color = {"type": "rgb", "value": corners[0, 8:].tolist()}
        if texture >= 0:
            color = _bitmap(surface.textures[texture], corners[:, 8:].mean(axis=0))
        elif np.ptp(corners[:, 8:], axis=0).any():
            color = {"type": "mesh_attribute", "name": "vertex_color"}
        pieces.append((corners[first], faces, color, face_finishes(surface)[chosen].mean(axis=0)))
    return pieces


def _bitmap(texture, tint=1):
    texels = mi.TensorXf((linear_from_srgb(texture.srgb[::-1]) * tint).astype(np.float32))
    bitmap = {"type": "bitmap", "data": texels, "raw": True, "wrap_mode": texture.wrap[0]}
    return mi.load_dict(bitmap)


def _mesh(corners, faces, color, roughness, metalness):
    facets = {"distribution": "beckmann", "alpha": float(clip_roughness(roughness))}
    bsdf = {"type": "roughplastic", "int_ior": 1.5, "ext_ior": 1.0, "diffuse_reflectance": color}
    if metalness > 0.5:
        bsdf = {"type": "roughconductor", "specular_reflectance": color}
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict({"type": "twosided", "bsdf": bsdf | facets})
    mesh = mi.Mesh("part", len(corners), faces.size // 3, properties, True, True)
    mesh.add_attribute("vertex_color", 3, corners[:, 8:].ravel())
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = corners[:, :3].ravel()
    buffers["faces"] = faces.ravel().astype(np.uint32)
    buffers["vertex_texcoords"] = corners[:, 6:8].ravel()
    buffers.update()
    buffers["vertex_normals"] = corners[:, 3:6].ravel()
    buffers.update()
    return mesh


def _floor(floor, radius):
    edges = radius * np.array([-1e4, -300, -20, -2, 2, 20, 300, 1e4])
    x, y = (axis.ravel() for axis in np.meshgrid(edges, edges))
    corners = np.ones((64, 11), np.float32)
    corners[:, :2], corners[:, 2:5] = np.transpose([x, y]), 0
    corners[:, 6:8] = np.transpose(floor.uv_from_world @ [x, y, np.ones(64)])
    faces = np.arange(64).reshape(8, 8)[:-1, :-1].reshape(-1, 1) + np.array([0, 1, 9, 0, 9, 8])
    return _mesh(corners, faces, _bitmap(floor.texture), floor.roughness, 0)


def _environment(radiance):
    """Mitsuba's first and last rows lie on the poles, so ours are interpolated to twice as many."""
    padded = np.pad(radiance, ((1, 1), (0, 0), (0, 0)), mode="edge")
    rows = np.empty((2 * len(radiance) + 1, *radiance.shape[1:]), np.float32)
    rows[::2], rows[1::2] = (padded[1:] + padded[:-1]) / 2, radiance
    world_from_map = [[0, 0, -1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    return {
        "type": "envmap",
        "bitmap": mi.Bitmap(rows),
        "to_world": mi.ScalarTransform4f(world_from_map),
    }


def load(stage, bounces=0):
    """Mitsuba's scene of a stage."""
    integrator = {"type": "path", "max_depth": bounces + 2} if bounces else {"type": "direct"}
    parts = {"type": "scene", "integrator": integrator, "sky": _environment(stage.environment)}
    matrices = world_from_units(stage)
    for instance, matrix in zip(stage.instances, matrices, strict=True):
        finish = instance.finish
        for corners, faces, color, (roughness, metalness) in _pieces(instance.model):
            placed = corners.copy()
            placed[:, :3] = corners[:, :3] @ matrix[:3, :3].T + matrix[:3, 3]
            placed[:, 3:6] = corners[:, 3:6] @ instance.world_from_object.rotation.T
            parts[f"part{len(parts)}"] = _mesh(
                placed,
                faces,
                color if finish.color is None else {"type": "rgb", "value": list(finish.color)},
                roughness if finish.roughness is None else finish.roughness,
                metalness if finish.metalness is None else finish.metalness,
            )
    if stage.floor:
        parts["floor"] = _floor(stage.floor, np.abs(matrices[:, :3]).sum(axis=2).max())
    return mi.load_dict(parts)


def shade(world, lens, camera_from_world, samples):
    """Linear radiance (y, x, 3), through a lens with square pixels and no distortion."""
    pose = camera_from_world.inverse().as_matrix() @ np.diag([-1, -1, 1, 1])
    at_once, distance = min(samples, _SAMPLES_AT_ONCE), float(np.linalg.norm(pose[:3, 3]))
    film = {"type": "hdrfilm", "width": lens.width, "height": lens.height}
    sensor = {
        "type": "perspective",
        "fov": float(np.degrees(2 * np.arctan(lens.width / 2 / lens.fx))),
        "principal_point_offset_x": ((lens.width - 1) / 2 - lens.cx) / lens.width,
        "principal_point_offset_y": ((lens.height - 1) / 2 - lens.cy) / lens.height,
        "near_clip": 1e-3 * distance,
        "far_clip": 1e5 * distance,
        "to_world": mi.ScalarTransform4f(pose.tolist()),
        "film": film | {"rfilter": {"type": "box"}},
        "sampler": {"type": "multijitter", "sample_count": at_once},
    }
    sensor, rounds = mi.load_dict(sensor), range(samples // at_once)
    return np.mean([np.array(mi.render(world, sensor=sensor, seed=n)) for n in rounds], axis=0)
