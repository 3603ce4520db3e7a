"""The Blender scene that photographs a model: one camera, one sun, and nothing else."""

import tempfile
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Lens
from ...core.color import LUMINANCE
from ...scenes.blender.api import bpy
from ...scenes.blender.native import NativeScene
from .camera import Window, aim
from .cook_torrance import cook_torrance_mesh, tell_light
from .engine import Setup
from .meshes import add_camera, add_object
from .nodes import Graph, Number
from .sampling import SHARED_SAMPLES, SharedSides, WholePixels
from .settings import configure, expose, set_bounces, set_samples

_SHADOW_SETBACK = 1e-4  # radii
_NUMBERS = count()  # Blender is slow to find a free name among thousands of objects
_FAR_OFF = 100  # radii from the origin, past which float32 positions start to show
_Plan = SharedSides | WholePixels


def blender_version() -> str:
    return bpy.app.version_string


def _never_a_lamp(material: Any) -> None:
    """Aim no shadow rays at what glows: the shadow copies are set back from the sun alone."""
    if hasattr(material.cycles, "emission_sampling"):
        material.cycles.emission_sampling = "NONE"
    else:  # before Blender 3.5
        material.cycles.sample_as_light = False


def _z_towards(direction: np.ndarray) -> np.ndarray:
    """A rotation (4, 4) that takes the z axis to `direction`."""
    x = np.cross(np.eye(3)[np.abs(direction).argmin()], direction)
    x /= np.linalg.norm(x)
    rotation = np.eye(4)
    rotation[:3, :3] = np.stack([x, np.cross(direction, x), direction], axis=1)
    return rotation


class Studio:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._scene = setup, bpy.context.scene
        self._file = Path(tempfile.gettempdir(), "frame.exr")
        configure(self._scene, self._file, setup.device, setup.threads)
        self._scene.camera = add_camera()
        self._sun = add_object(bpy.data.lights.new("sun", "SUN"))
        self._sun.data.angle = 0
        self._sun.data.energy = np.pi  # a white matt surface that faces it then shows as 1
        self._sun.data.cycles.use_multiple_importance_sampling = False
        self._origin, self._shadows = add_object(None), add_object(None)
        self._shaded, self._switches = None, []
        if isinstance(setup.subject, NativeScene):
            self._stage_native(setup.subject)
        else:
            mesh, self._switches = cook_torrance_mesh(setup.subject, setup)
            self._shaded = self._place([(mesh, np.eye(4))], (1, 1, 1, 1))
            self._points, self._world_from_unit = setup.subject.vertices, np.eye(4)
            if setup.bounces:
                self._switches.append(self._indirect_sun())
        for material in bpy.data.materials:
            _never_a_lamp(material)

    def _place(self, parts: list[tuple[Any, np.ndarray]], color: tuple[float, ...]) -> Any:
        """Add meshes at their matrices twice: to be seen, and only to cast shadows.

        The second copy stands a hair further from the sun, or faces that coincide would shadow
        each other black. With two users, a mesh also keeps its BVH when the sun moves.
        """
        group = bpy.data.collections.new("parts")
        for mesh, matrix in parts:
            thing = bpy.data.objects.new(f"part {next(_NUMBERS)}", mesh)
            group.objects.link(thing)
            thing.parent = self._origin
            thing.matrix_parent_inverse = matrix.T.tolist()  # the one matrix that may have shear
        seen, shadows = add_object(None), add_object(None)
        for copy in (seen, shadows):
            copy.instance_type, copy.instance_collection, copy.color = "COLLECTION", group, color
        seen.visible_shadow, shadows.parent = False, self._shadows
        for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter"):
            setattr(shadows, f"visible_{ray}", False)
        return seen

    def _stage_native(self, native: NativeScene) -> None:
        library = self._file.with_name("library.blend")
        library.write_bytes(native.library)
        names = sorted({instance.mesh for instance in native.instances})
        with bpy.data.libraries.load(str(library)) as (_, wanted):
            wanted.meshes = list(names)
        meshes = dict(zip(names, wanted.meshes, strict=True))
        self._scene.frame_current = native.frame
        # Textures may depend on position, so the model stays where it is unless that is far off.
        shift, center = np.eye(4), native.world_from_unit[:3, 3]
        if np.linalg.norm(center) > _FAR_OFF * np.linalg.norm(native.world_from_unit[:3, 0]):
            shift[:3, 3] = -center
        self._world_from_unit = shift @ native.world_from_unit
        by_color = defaultdict(list)  # an instance shows the object colour of its holder
        for instance in native.instances:
            by_color[instance.color].append(
                (meshes[instance.mesh], shift @ instance.world_from_mesh)
            )
        for color, parts in by_color.items():
            self._place(parts, color)
        self._points = None if native.displaced else native.points
        self._scene.world = bpy.data.worlds.new("ambient")
        self._scene.world.cycles.sampling_method = "NONE"
        graph = Graph(self._scene.world)
        graph.add("OutputWorld", graph.add("Background", (1, 1, 1, 1), self._setup.ambient)[0])
        set_bounces(self._scene, self._setup.bounces, through_glass=True)

    def _indirect_sun(self) -> Any:
        """A switch that hides the sun from the surfaces that the camera sees."""
        graph = Graph(self._sun.data)
        switch = graph.add("Value")[0]
        switch.default_value = 0
        depth = graph.add("LightPath")["Ray Depth"]
        strength = graph.math("GREATER_THAN", depth, Number(graph, switch).times_plus(2.5, -1))
        graph.add("OutputLight", graph.add("Emission", (1, 1, 1, 1), strength)[0])
        return switch

    def shoot(
        self, lens: Lens, camera_from_unit: np.ndarray, lights: np.ndarray, samples: int
    ) -> list[tuple[Window, np.ndarray, np.ndarray]]:
        """For each pose and its lights (n_at_once, 3): a window, its pixels and its mask."""
        # A file's own materials may be noisy, or may look at the camera's axes.
        shared = self._shaded is not None and samples in SHARED_SAMPLES
        set_samples(self._scene, 1 if shared else samples, shared)
        poses, pose_of = np.unique(camera_from_unit, axis=0, return_inverse=True)
        plans = [(SharedSides if shared else WholePixels)(lens, p, self._points) for p in poses]
        shots = [(plans[n], each) for n, each in zip(pose_of.ravel(), lights, strict=True)]
        glows = self._shaded is None or self._setup.ambient > 0
        frames = [self._under_lights(*shot, glows) for shot in shots]
        if self._switches and self._setup.bounces:
            # Indirect light is a pass of its own: the highlight must not weigh on the bounce.
            set_samples(self._scene, 2 if shared else samples, shared)
            self._show_indirect(True)
            for frame, shot in zip(frames, shots, strict=True):
                frame[..., :3] += self._under_lights(*shot, False)[..., :3]
            self._show_indirect(False)
        patches = []
        for window, frame in zip((plan.window for plan, _ in shots), frames, strict=True):
            frame = frame[: lens.height - window[0].start, : lens.width - window[1].start]
            image = np.maximum(frame, 0)[..., :3]
            if not self._setup.color:
                image = sum(weight * image[..., k, None] for k, weight in enumerate(LUMINANCE))
            patches.append((window, image, frame[..., 3].clip(0, 1)))
        return patches

    def _show_indirect(self, shown: bool) -> None:
        for switch in self._switches:
            switch.default_value = shown
        set_bounces(self._scene, self._setup.bounces * shown)

    def _under_lights(self, plan: _Plan, lights: np.ndarray, glows: bool) -> np.ndarray:
        """One frame a light: given several, Cycles would pick one at random for each sample."""
        total, *others = (self._under_light(plan, light) for light in lights)
        for frame in others:
            total[..., :3] += frame[..., :3]
        if others and glows:  # what shines without the sun was counted in every frame
            self._sun.data.energy = 0
            total[..., :3] -= len(others) * self._under_light(plan, lights[0])[..., :3]
            self._sun.data.energy = np.pi
        return total

    def _under_light(self, plan: _Plan, light: np.ndarray) -> np.ndarray:
        """Linear RGBA (y, x, 4) of the plan's window."""
        direction = self._world_from_unit[:3, :3] @ light
        self._sun.matrix_world = _z_towards(direction / np.linalg.norm(direction)).T.tolist()
        self._shadows.location = -_SHADOW_SETBACK * direction
        if self._shaded:
            tell_light(self._shaded, light)
        traced = []
        for frame in plan.frames:
            aim(self._scene, *frame, self._world_from_unit)
            traced.append(expose(self._scene, frame.window))
        return plan.pixels(traced)
