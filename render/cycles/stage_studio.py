"""The Blender scene of a stage: instances, a floor and an environment."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Lens
from ...scenes.blender.api import bpy
from ..reflectance import DIELECTRIC_F0, N_COSINES, N_ROUGHNESSES, lobes
from .camera import aim, whole_frame
from .meshes import add_camera, add_object, base_color, float_image, painted_mesh, shading_normal
from .nodes import Graph, Number
from .settings import configure, expose, set_bounces
from .staged import Part, StageSetup

_GLASS_INDEX = 1.5
_CONVERGED_SAMPLES = 256  # from here on, a picture is not denoised
_BRIGHTEST_BOUNCE = 6.0  # clamps the rare paths that would leave specks
_MARGIN = 6  # pixels drawn round the frame, since the denoiser spoils its outermost ones
_CLIP = 1e-4, 1e6


class StageStudio:
    def __init__(self, bounces: int, device: str, threads: int) -> None:
        self._scene, self._bounces = bpy.context.scene, bounces
        configure(self._scene, Path(tempfile.gettempdir(), "frame.exr"), device, threads)
        self._scene.render.film_transparent = False
        self._scene.cycles.debug_use_spatial_splits = False
        self._scene.cycles.sample_clamp_indirect = _BRIGHTEST_BOUNCE
        self._scene.cycles.blur_glossy = 1  # widens highlights after a rough bounce, likewise
        self._scene.camera = add_camera()
        self._scene.world = bpy.data.worlds.new("environment")
        self._albedos = float_image(np.dstack([*lobes()[:2], lobes().fixed])[::-1])
        self._meshes: dict[int, Any] = {}

    def shoot(
        self, setup: StageSetup, lens: Lens, camera_from_stage: np.ndarray, samples: int
    ) -> list[np.ndarray]:
        """Linear RGB (y, x, 3) for each pose."""
        import _cycles  # pyright: ignore[reportMissingImports]

        scene, images = self._scene, []
        # Cycles then starts afresh, so that no picture depends on the stages before it.
        scene.render.use_persistent_data = False
        self._build(setup)
        scene.render.use_persistent_data = True
        scene.cycles.samples = samples
        scene.cycles.use_denoising = _cycles.with_openimagedenoise and samples < _CONVERGED_SAMPLES
        set_bounces(scene, self._bounces, through_glass=any(each.glass for each in setup.instances))
        lens = lens.cropped(-_MARGIN, -_MARGIN, *np.add(lens.shape[::-1], 2 * _MARGIN).tolist())
        for pose in camera_from_stage:
            window = whole_frame(lens)
            aim(scene, lens, window, pose, np.eye(4))
            scene.camera.data.clip_start, scene.camera.data.clip_end = _CLIP
            images.append(expose(scene, window)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN, :3].clip(0))
        return images

    def _build(self, setup: StageSetup) -> None:
        bpy.data.batch_remove([thing for thing in bpy.data.objects if thing.type == "MESH"])
        self._meshes = {n: mesh for n, mesh in self._meshes.items() if n in setup.kept_parts}
        self._meshes |= {n: self._mesh(part) for n, part in setup.new_parts.items()}
        for number, matrix, overrides, glass in setup.instances:
            self._add(self._meshes[number], matrix, overrides, glass)
        if setup.floor:
            self._add(self._mesh(setup.floor), np.eye(4), np.full(5, -1.0), False)
        # Blender's maps run clockwise from -x.
        turned = np.roll(setup.environment[:, ::-1], setup.environment.shape[1] // 2, axis=1)
        graph = Graph(self._scene.world)
        light = graph.add("TexEnvironment", image=float_image(turned))[0]
        graph.add("OutputWorld", graph.add("Background", light, 1)[0])
        kept = {*self._meshes.values(), self._albedos}
        for kind in (bpy.data.meshes, bpy.data.materials, bpy.data.images):
            bpy.data.batch_remove([each for each in kind if not each.users and each not in kept])

    @staticmethod
    def _add(mesh: Any, matrix: np.ndarray, overrides: np.ndarray, glass: bool) -> None:
        thing = add_object(mesh)
        thing.matrix_world = matrix.T.tolist()
        thing["given_color"] = overrides[:3].tolist()
        thing["given_finish"] = [*overrides[3:].tolist(), float(glass)]

    def _mesh(self, part: Part) -> Any:
        mesh, slots = painted_mesh(part.surface)
        finishes = np.pad(part.finishes, ((0, 0), (0, 1))).astype(np.float32)
        attribute = mesh.attributes.new("finish", "FLOAT_VECTOR", "FACE")
        attribute.data.foreach_set("vector", finishes.ravel())
        for material, texture in slots:
            graph = Graph(material)
            self._shade(graph, base_color(graph, part.surface, texture))
        return mesh

    def _shade(self, graph: Graph, own_color: Any) -> None:
        given_color, given = (graph.attribute(f"given_{n}", "OBJECT") for n in ("color", "finish"))
        (*given, glass), own = graph.components(given), graph.components(graph.attribute("finish"))
        roughness, metal = (
            graph.math("LESS_THAN", a, 0).times_plus(b + 1, a)  # -1 stands for its own
            for a, b in zip(given, own, strict=False)
        )
        keeps = graph.math("LESS_THAN", graph.components(given_color)[0], 0)
        color = graph.mix(keeps, given_color, own_color)
        geometry = graph.add("NewGeometry")
        normal = graph.add(
            "VectorTransform",
            shading_normal(graph, geometry),
            vector_type="NORMAL",
            convert_from="OBJECT",
            convert_to="WORLD",
        )[0]
        # Blender's roughness is the root of the slope, and so is the table's.
        root, n_v = graph.math("SQRT", roughness), graph.dot(normal, geometry["Incoming"])
        place = (
            t.times_plus(1 - 1 / n, 0.5 / n) for t, n in ((n_v, N_COSINES), (root, N_ROUGHNESSES))
        )
        place = graph.add("CombineXYZ", *place)[0]
        albedos = graph.add("TexImage", place, image=self._albedos, extension="EXTEND")[0]
        per_f0, fixed, _ = graph.components(albedos)
        f0 = graph.mix(metal, (DIELECTRIC_F0,) * 3, color)
        fresnel = graph.mix(fixed / (per_f0 + fixed), f0, (1, 1, 1))
        facets = graph.add("BsdfAnisotropic", fresnel, root, 0, 0, normal, distribution="BECKMANN")
        left = metal.times_plus(-1, 1) * per_f0.times_plus(DIELECTRIC_F0, fixed).times_plus(-1, 1)
        matt = graph.add("BsdfDiffuse", graph.scale(color, left), 0, normal)
        opaque = graph.add("AddShader", facets[0], matt[0])[0]

        # Light passes straight through glass to what lies in its shadow: caustics are mostly noise.
        clear = graph.add("BsdfGlass", color, root, _GLASS_INDEX, normal, distribution="BECKMANN")
        path = graph.add("LightPath")
        passes = graph.math("MAXIMUM", Number(graph, path["Is Shadow Ray"]), path["Is Diffuse Ray"])
        through = graph.add("BsdfTransparent", graph.scale(color, 0.9))[0]
        clear = graph.add("MixShader", passes, clear[0], through)[0]
        graph.add("OutputMaterial", graph.add("MixShader", glass, opaque, clear)[0])
