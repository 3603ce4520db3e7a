"""Mitsuba 3 on a stage: `llvm_ad_rgb`, with direct light from the environment map.

It is timed with its own `roughplastic` and `roughconductor`. Errors are measured with our material,
written out again here, so that both sides converge to one picture.
It is lent our cleaned surfaces, so both sides trace the same triangles and normals.
"""

from functools import cache

import drjit as dr
import mitsuba as mi
import numpy as np

from eigenpose.core import linear_from_srgb
from eigenpose.render.direct.staged import world_from_units
from eigenpose.render.reflectance import clip_roughness, face_finishes, lobes
from eigenpose.scenes.surface import prepare_surface

mi.set_variant("llvm_ad_rgb")

_SAMPLES_AT_ONCE = 64


class CookTorrance(mi.BSDF):
    def __init__(self, color, roughness, metalness):
        super().__init__(mi.Properties())
        self.m_flags = mi.BSDFFlags.GlossyReflection | mi.BSDFFlags.FrontSide
        self.m_components = [self.m_flags]
        self.color = mi.load_dict(color) if isinstance(color, dict) else color
        self.metal = float(metalness)
        self.facets = mi.MicrofacetDistribution(mi.MicrofacetType.Beckmann, mi.Float(roughness))
        taken = 0.04 * lobes().per_f0 + lobes().fixed
        taken = taken[round(roughness**0.5 * (len(taken) - 1))]
        self.left = mi.Float(
            1 - np.interp(np.linspace(0, len(taken) - 1, 1025), range(len(taken)), taken)
        )

    def base(self, si, active):
        """The base colour, the matt layer's albedo, and the chance of sampling the facets."""
        color = self.color.eval(si, active)
        left = dr.gather(mi.Float, self.left, mi.UInt32(dr.clip(si.wi.z, 0, 1) * 1024))
        matt = color * (1 - self.metal) * left
        return color, matt, (1 - left) / (1 - left + dr.mean(matt))

    def eval_pdf(self, context, si, wo, active=True):
        half, (color, matt, chance) = dr.normalize(si.wi + wo), self.base(si, active)
        n_v, n_l, v_h = si.wi.z, wo.z, dr.dot(si.wi, half)
        masking = dr.minimum(1, 2 * half.z * dr.minimum(n_v, n_l) / v_h)
        f0 = dr.lerp(0.04, color, self.metal)
        facets = self.facets.eval(half) * masking * dr.lerp(f0, 1, (1 - v_h) ** 5) / (4 * n_v)
        value = facets + matt * n_l / dr.pi
        density = dr.lerp(n_l / dr.pi, self.facets.pdf(si.wi, half) / (4 * v_h), chance)
        above = (n_v > 0) & (n_l > 0)
        return dr.select(above, value, 0), dr.select(above, density, 0)

    def eval(self, *arguments):
        return self.eval_pdf(*arguments)[0]

    def pdf(self, *arguments):
        return self.eval_pdf(*arguments)[1]

    def sample(self, context, si, choice, square, active=True):
        mirrored = mi.reflect(si.wi, self.facets.sample(si.wi, square)[0])
        drawn = dr.zeros(mi.BSDFSample3f)
        drawn.wo = dr.select(
            choice < self.base(si, active)[2], mirrored, mi.warp.square_to_cosine_hemisphere(square)
        )
        value, drawn.pdf = self.eval_pdf(context, si, drawn.wo, active)
        drawn.eta, drawn.sampled_type = 1.0, +mi.BSDFFlags.GlossyReflection
        return drawn, dr.select(drawn.pdf > 0, value / drawn.pdf, 0)


def own_material(color, roughness, metalness):
    if isinstance(color, dict) and color["type"] == "mesh_attribute":
        color = {"type": "rgb", "value": 0.5}  # `roughplastic` refuses those, and this is cheaper
    facets = {"distribution": "beckmann", "alpha": roughness}
    if metalness > 0.5:
        return facets | {"type": "roughconductor", "specular_reflectance": color}
    return facets | {"type": "roughplastic", "int_ior": 1.5, "diffuse_reflectance": color}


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


def _mesh(corners, faces, material, color, roughness, metalness):
    bsdf = material(color, float(clip_roughness(roughness)), metalness)
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict({"type": "twosided", "bsdf": bsdf})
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


def _floor(floor, material, radius):
    edges = radius * np.array([-1e4, -300, -20, -2, 2, 20, 300, 1e4])
    x, y = (axis.ravel() for axis in np.meshgrid(edges, edges))
    corners = np.ones((64, 11), np.float32)
    corners[:, :2], corners[:, 2:5] = np.transpose([x, y]), 0
    corners[:, 6:8] = np.transpose(floor.uv_from_world @ [x, y, np.ones(64)])
    faces = np.arange(64).reshape(8, 8)[:-1, :-1].reshape(-1, 1) + np.array([0, 1, 9, 0, 9, 8])
    return _mesh(corners, faces, material, _bitmap(floor.texture), floor.roughness, 0)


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


def load(stage, material):
    """Mitsuba's scene of a stage."""
    sky = _environment(stage.environment)
    parts = {"type": "scene", "integrator": {"type": "direct"}, "sky": sky}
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
                material,
                color if finish.color is None else {"type": "rgb", "value": list(finish.color)},
                roughness if finish.roughness is None else finish.roughness,
                metalness if finish.metalness is None else finish.metalness,
            )
    if stage.floor:
        parts["floor"] = _floor(stage.floor, material, np.abs(matrices[:, :3]).sum(axis=2).max())
    return mi.load_dict(parts)


def shade(world, lens, camera_from_world, samples, first_seed=0):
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
    sensor, rounds = mi.load_dict(sensor), range(first_seed, first_seed + samples // at_once)
    return np.mean([np.array(mi.render(world, sensor=sensor, seed=n)) for n in rounds], axis=0)
