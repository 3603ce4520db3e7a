"""Mitsuba 3 on our workloads: `llvm_ad_mono`, a batch sensor and the `direct` integrator.

The material is `roughplastic`, its nearest to Cook-Torrance. One batch has one emitter, so the
peer is let off moving the head light: it lights each batch from its first view's direction.
It reads the model with our reader, so both sides trace the same triangles and normals.

As a script, this is the peer's whole command: `mitsuba_peer.py MODEL VIEWS LIGHTS OUT.npy`.
"""

import sys
from functools import reduce

import drjit as dr
import mitsuba as mi
import numpy as np

from eigenpose.core.color import LINEAR_FROM_BYTE, LUMINANCE
from eigenpose.scenes import make_scene
from eigenpose.scenes.surface import prepare_surface

mi.set_variant("llvm_ad_mono")

BATCH = 96
SAMPLER = "multijitter"


def _shared_vertices(surface, chosen):
    """Faces, and the positions, normals and texture coordinates of the vertices that they index."""
    faces = surface.faces[chosen].ravel()
    corners = [surface.normals[chosen].reshape(-1, 3), surface.uv[chosen].reshape(-1, 2)]
    sources = np.zeros(len(surface.vertices), np.intp)
    sources[faces] = np.arange(len(faces))
    # Most corners agree with all the others at their vertex. Only the rest need sorting.
    same = sources.take(faces)
    differ = (column != column.take(same) for each in corners for column in each.T)
    apart = np.flatnonzero(reduce(np.logical_or, differ))
    rows = np.hstack([surface.vertices[faces[apart]], *(each[apart] for each in corners)])
    _, first, copies = np.unique(rows.view("V32"), return_index=True, return_inverse=True)
    numbers = faces.astype(np.uint32)
    numbers[apart] = len(sources) + copies.ravel()
    sources = np.r_[sources, apart[first]]
    values = (each.take(sources, axis=0) for each in corners)
    return numbers, surface.vertices.take(faces.take(sources), axis=0), *values


def _mesh(surface, texture_id):
    chosen = surface.texture_ids == texture_id
    chosen = slice(None) if chosen.all() else chosen
    faces, positions, normals, uv = _shared_vertices(surface, chosen)
    grey = float(surface.colors[chosen][:, 0].mean(axis=0, dtype=float) @ LUMINANCE)
    reflectance = {"type": "uniform", "value": grey}
    if texture_id >= 0:
        import PIL.Image

        luma = np.asarray(PIL.Image.fromarray(surface.textures[texture_id].srgb).convert("L"))
        texels = (LINEAR_FROM_BYTE * grey)[luma[::-1, :, None]]
        reflectance = {"type": "bitmap", "data": mi.TensorXf(texels), "raw": True}
    properties = mi.Properties()
    # Beckmann facets over a diffuse base; an index of 1.5 reflects 0.04 head on.
    plastic = {"type": "roughplastic", "distribution": "beckmann", "alpha": 0.3, "int_ior": 1.5}
    plastic["diffuse_reflectance"] = reflectance
    two_sided = {"type": "twosided", "bsdf": plastic}
    properties["bsdf"] = mi.load_dict(plastic if surface.closed.all() else two_sided)
    mesh = mi.Mesh("part", len(positions), len(faces) // 3, properties, True, True)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = positions.ravel()
    buffers["faces"] = faces
    buffers["vertex_texcoords"] = uv.ravel()
    buffers.update()
    buffers["vertex_normals"] = normals.ravel()
    buffers.update()
    return mesh


class BatchSensor(mi.Sensor):
    """Views side by side on one film, with their poses in an array.

    Mitsuba's own `batch` sensor gives the same images, but spends as long again setting up a
    camera object for each view.
    """

    def __init__(self, scene, n_views, sampler):
        lens, properties = scene.lens, mi.Properties()
        film = {"type": "hdrfilm", "pixel_format": "luminance", "rfilter": {"type": "box"}}
        size = {"width": lens.width * n_views, "height": lens.height}
        properties["film"] = mi.load_dict(film | size)
        properties["sampler"] = mi.load_dict({"type": sampler, "sample_count": scene.samples})
        super().__init__(properties)
        self.model, self.n_views, self.spread = scene.model, n_views, lens.width / lens.fx

    def aim(self, poses):
        rotations = poses[:, :3, :3]
        eyes = -np.einsum("nij,ni->nj", rotations, poses[:, :3, 3])
        eyes = (eyes - self.model.center) / self.model.radius
        self.vectors = mi.Float(np.concatenate([rotations, eyes[:, None]], 1).ravel())

    def sample_ray_differential(self, time, sample1, position, sample3, active=True):
        across = position.x * self.n_views
        view = dr.minimum(mi.UInt32(across), self.n_views - 1)
        right, down, forward, eye = (
            dr.gather(mi.Vector3f, self.vectors, 4 * view + i) for i in range(4)
        )
        sideways = right * (across - mi.Float(view) - 0.5) + down * (position.y - 0.5)
        ray = mi.Ray3f(mi.Point3f(eye), dr.normalize(forward + self.spread * sideways))
        return mi.RayDifferential3f(ray), mi.Spectrum(1)


def render(scene, views=slice(None), batch=BATCH, sampler=SAMPLER):
    """The scene's images (view, light, y, x)."""
    surface = prepare_surface(scene.model)
    world = mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0},
            "light": {"type": "directional", "irradiance": {"type": "uniform", "value": np.pi}},
            **{f"part{i + 1}": _mesh(surface, i) for i in np.unique(surface.texture_ids)},
        }
    )
    light = mi.traverse(world.emitters()[0])
    poses = scene.camera_from_object[views]
    images = np.empty((len(poses), *scene.image_shape), np.float32)
    sensor = None
    for start in range(0, len(poses), batch):
        some = poses[start : start + batch]
        if sensor is None or sensor.n_views != len(some):
            sensor = BatchSensor(scene, len(some), sampler)
        sensor.aim(some)
        for i, towards in enumerate(scene.lighting.in_object_frame(some[:1, :3, :3])[0, :, 0]):
            up = np.eye(3)[np.abs(towards).argmin()]
            light["to_world"] = mi.ScalarTransform4f().look_at([0, 0, 0], list(-towards), list(up))
            light.update()
            strip = np.asarray(mi.render(world, sensor=sensor, seed=start + i))
            images[start : start + batch, i] = strip.reshape(len(strip), len(some), -1).swapaxes(
                0, 1
            )
    return images


if __name__ == "__main__":
    model, views, lights, output = sys.argv[1:]
    np.save(output, render(make_scene(model, views=views, lights=lights)))
