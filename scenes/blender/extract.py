"""The helper Blender's side of reading: from a file to a Model."""

from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError
from ...core.color import DEFAULT_COLOR
from ...core.limits import MAX_TRIANGLES, check_limit
from ..model import Channel, Model, Wrap
from ..readers.assembly import Finish, blended, joined_parameters, share, with_parameters
from ..readers.textures import stencil
from .api import bpy
from .baking import bake
from .evaluating import evaluate
from .importing import open_file
from .library import displacements, fingerprint, settle_images, values, write_library
from .native import BlenderModel, Instance, NativeScene
from .paint import Computed, Paint, image_channel, image_texture, read_number, read_paint
from .reading import Request

_MOST_BAKED_SIDE = 1024  # texels across a mesh as large as the whole model
_SOCKETS = {"roughness": "Roughness", "metalness": "Metallic", "coverage": "Alpha"}


class _Part(NamedTuple):
    vertices: np.ndarray  # (n_vertices, 3), in the mesh's own frame
    faces: np.ndarray  # (n_faces, 3)
    loops: np.ndarray  # (n_faces, 3): Blender's numbers for the corners
    slots: np.ndarray  # (n_faces,) material slots


class _Document:
    """The visible meshes of a file, and their triangles in the file's axes."""

    def __init__(self, request: Request) -> None:
        axes = open_file(request.file, request.label)
        scene = bpy.data.scenes[request.scene] if request.scene else bpy.context.scene
        self.frame, self.instances = scene.frame_current, evaluate(scene, request)
        if not self.instances:
            raise EigenposeError(
                f"{request.label} has no faces that a render would show; check that the objects "
                "are surfaces and are not hidden from renders."
            )
        self.meshes = {each.mesh: bpy.data.meshes[each.mesh] for each in self.instances}
        self.parts = {name: _triangles(mesh) for name, mesh in self.meshes.items()}
        count = sum(len(self.parts[each.mesh].faces) for each in self.instances)
        check_limit(f"triangles in {request.label}", count, MAX_TRIANGLES)
        settle_images(list(self.meshes.values()), request)

        units = scene.unit_settings
        scale = (axes.metres or 1.0) * (1.0 if units.system == "NONE" else units.scale_length)
        self.file_from_world = scale * axes.file_from_world
        vertices, faces, start = [], [], 0
        for instance in self.instances:
            part, matrix = self.parts[instance.mesh], instance.world_from_mesh
            placed = part.vertices @ matrix[:3, :3].T + matrix[:3, 3]
            vertices.append(placed @ self.file_from_world.T)
            faces.append(part.faces[:, _corner_order(instance)] + start)
            start += len(placed)
        self.shape = Model(
            np.concatenate(vertices),
            np.concatenate(faces),
            unit="m" if axes.metres else None,
            up=axes.up,
            scale=scale,
        )
        if not (np.isfinite(self.shape.bounds).all() and self.shape.radius > 0):
            raise EigenposeError(f"{request.label} has NaN or infinite coordinates, or no size.")

    def native(self) -> NativeScene:
        meshes, shape = list(self.meshes.values()), self.shape
        world_from_file = np.linalg.inv(self.file_from_world)
        world_from_unit = np.eye(4)
        world_from_unit[:3, :3] = shape.radius * world_from_file
        world_from_unit[:3, 3] = world_from_file @ shape.center
        points = (shape.vertices[np.unique(shape.faces)] - shape.center) / shape.radius
        colors = [instance.color for instance in self.instances]
        return NativeScene(
            write_library(meshes),
            tuple(self.instances),
            self.frame,
            world_from_unit,
            points.astype(np.float32),
            fingerprint(meshes, colors),
            displacements(meshes),
        )

    def paints(self, instance: Instance) -> list[Paint]:
        """One for each material slot of an instance's mesh."""
        mesh, paints, computed = self.meshes[instance.mesh], [], []
        for slot, material in enumerate(mesh.materials or [None]):
            try:
                paints.append(read_paint(material))
            except Computed:
                paints.append(Paint())
                computed.append(slot)
        if computed:
            placed = self.parts[instance.mesh].vertices @ instance.world_from_mesh[:3, :3].T
            span = np.ptp(placed @ self.file_from_world.T, axis=0).max() / self.shape.extents.max()
            side = int(np.clip(_MOST_BAKED_SIDE * span, 64, _MOST_BAKED_SIDE))
            baked = bake(mesh, instance.world_from_mesh, computed, side)
            paints = [baked if slot in computed else each for slot, each in enumerate(paints)]
        return paints


def _triangles(mesh: Any) -> _Part:
    mesh.calc_loop_triangles()
    triangles = mesh.loop_triangles
    slots = values(triangles, "material_index", 1, np.int32)[:, 0]
    return _Part(
        values(mesh.vertices, "co", 3).astype(float),
        values(triangles, "vertices", 3, np.int32).astype(int),
        values(triangles, "loops", 3, np.int32),
        slots.clip(0, max(len(mesh.materials) - 1, 0)),
    )


def _corner_order(instance: Instance) -> list[int]:
    return [0, 2, 1] if np.linalg.det(instance.world_from_mesh[:3, :3]) < 0 else [0, 1, 2]


def _corner_colors(mesh: Any, part: _Part, name: str) -> Any:
    layers = mesh.color_attributes
    if not layers or (name and name not in layers):
        return DEFAULT_COLOR
    layer = layers[name or max(layers.render_color_index, 0)]
    where = part.faces if layer.domain == "POINT" else part.loops
    return values(layer.data, "color", 4)[where, :3]


def _corner_uv(mesh: Any, part: _Part, paint: Paint) -> np.ndarray:
    default = next((layer for layer in mesh.uv_layers if layer.active_render), None)
    layer = mesh.uv_layers.get(paint.uv_map) or default
    uv = values(layer.data, "uv", 2)[part.loops] if layer else np.zeros((*part.loops.shape, 2))
    return uv if paint.mapping is None else uv @ paint.mapping[:2, :2].T + paint.mapping[:2, 3]


def _colored(
    mesh: Any, part: _Part, paints: list[Paint], textures: dict[tuple[Any, Wrap, bool], int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mesh's corner colours, texture coordinates and texture numbers. Adds to `textures`."""
    count = len(part.faces)
    colors, uv = np.zeros((count, 3, 3), np.float32), np.zeros((count, 3, 2), np.float32)
    texture_ids = np.full(count, -1)
    for slot in np.unique(part.slots):
        paint, own = paints[slot], part.slots == slot
        colors[own] = paint.factor
        if paint.attribute is not None:
            colors[own] = np.broadcast_to(
                _corner_colors(mesh, part, paint.attribute), colors.shape
            )[own]
        if paint.image:
            uv[own] = _corner_uv(mesh, part, paint)[own]
            key = paint.image, paint.wrap, paint.nearest
            texture_ids[own] = textures.setdefault(key, len(textures))
    return colors, uv, texture_ids


def _parameters(document: _Document) -> dict[str, Any]:
    """The roughness, metalness and coverage of all the instances."""
    channel_of, stencil_of = cache(image_channel), cache(stencil)

    def finish(mesh: Any, part: _Part, material: Any) -> Finish:
        settings: dict[str, Any] = {}
        for name, socket in _SOCKETS.items():
            if paint := read_number(material, socket):
                channel: Channel | None = None
                if paint.image:
                    channel = channel_of(paint.image, paint.wrap, paint.nearest, paint.channel)
                uv = _corner_uv(mesh, part, paint) if channel else None
                if name == "coverage":
                    settings[name] = blended(paint.factor, channel and stencil_of(channel), uv=uv)
                else:
                    settings[name] = share(paint.factor, channel, uv=uv)
        return Finish(**settings)

    meshes = {}
    for name, mesh in document.meshes.items():
        part = document.parts[name]
        finishes = [finish(mesh, part, material) for material in mesh.materials or [None]]
        meshes[name] = with_parameters(Model(part.vertices, part.faces), finishes, part.slots)
    placed = [(meshes[each.mesh], each.world_from_mesh[None]) for each in document.instances]
    return joined_parameters(placed, mirrored_order=[0, 2, 1])


def read_native(request: Request) -> NativeScene:
    return _Document(request).native()


def read_model(request: Request) -> Model:
    document = _Document(request)
    # Before the colours are read, since baking them alters the materials.
    native = document.native() if request.file.suffix.lower() == ".blend" else None
    parameters = _parameters(document)
    textures, colored, rows = {}, {}, []
    for instance in document.instances:
        name, order = instance.mesh, _corner_order(instance)
        if name not in colored:
            paints = document.paints(instance)
            colored[name] = _colored(document.meshes[name], document.parts[name], paints, textures)
        colors, uv, texture_ids = colored[name]
        rows.append((colors[:, order], uv[:, order], texture_ids))
    colors, uv, texture_ids = (np.concatenate(column) for column in zip(*rows, strict=True))
    model = replace(document.shape, colors=colors, **parameters)
    if textures:
        images = tuple(image_texture(*key) for key in textures)
        model = replace(model, uv=uv, texture_ids=texture_ids, textures=images)
    if native is None:
        return model
    return BlenderModel(**{f.name: getattr(model, f.name) for f in fields(model)}, native=native)
