"""A stage's pictures: its lights and shadow maps are made once, and serve every camera."""

import numpy as np

from ....core import Rigid
from ....core.compiling import exact, f32
from ...reflectance import clip_roughness
from ..kernels import empty_points
from ..rays import Tracer
from ..textures import mean_colors, pack_textures
from .backdrop import list_backdrop
from .highlights import find_highlights
from .lighting import light_stage
from .occlusion import Occlusion
from .panoramas import blur, bordered
from .shadow_maps import draw_shadow_maps
from .stage import PackedStage, Sight, corner_rays
from .surfaces import shade_points
from .tuning import TUNING

_BATCH = 8192  # points shaded at once: they stay in the cache
_BAND_SAMPLES = 2**21  # traced at once


class Shader:
    """For one thread. With `indirect`, it estimates the light off the floor and the objects."""

    def __init__(self, packed: PackedStage, samples: int, indirect: bool) -> None:
        stage, lens = packed.stage, packed.stage.lens
        self._packed, self._samples = packed, samples
        self._pixel_rad = 1 / max(lens.fx, lens.fy)
        self._floor = pack_textures((stage.floor.texture,) if stage.floor else (), color=True)
        colors = [
            model.mean_color if each.finish.color is None else each.finish.color
            for model, each in zip(packed.models, stage.instances, strict=True)
        ]
        floor_color = indirect * mean_colors(self._floor)[0] if stage.floor else None
        lighting = light_stage(stage.environment, floor_color)
        self._floor_roughness = clip_roughness(stage.floor.roughness if stage.floor else 1)
        around = (
            indirect * lighting.mean_radiance,
            np.array(colors or [(0, 0, 0)]).mean(0).clip(0, 1),
        )
        highlights = find_highlights(lighting.radiance)
        on_objects, on_floor = blur(lighting.radiance, highlights, self._floor_roughness)
        lamps = np.pad(
            np.hstack(lighting.lamps), ((0, 0), (0, 1)), constant_values=TUNING.lamp_width_rad
        )
        wide = np.column_stack([*highlights.lights, highlights.widths_rad])
        own = np.array([*around, (TUNING.own_shade,) * 3], f32)
        self._on_objects = *on_objects, np.vstack([lamps, wide]).astype(f32), own
        self._on_floor = *on_floor, lamps.astype(f32), np.array([*around, (0, 0, 0)], f32)
        self._sky = bordered(stage.environment[None])

        pixel = self._pixel_side()
        soft = max(TUNING.soft_texel * pixel, 2 / TUNING.most_soft_texels)
        sharp = max(TUNING.sharp_texel * pixel, 2 / TUNING.most_sharp_texels)
        self._shadows = draw_shadow_maps(packed, lighting.lamps.directions, sharp)
        soft_shadows = draw_shadow_maps(packed, lighting.soft.directions, soft)
        self._occlusion = Occlusion(lighting.soft, soft_shadows, lens.shape)

        rows = max(_BAND_SAMPLES // (lens.width * samples), 1)
        self._bands = [
            (row, lens.cropped(0, row, lens.width, min(rows, lens.height - row)))
            for row in range(0, lens.height, rows)
        ]
        self._tracer = Tracer(lens, samples, _BATCH) if len(self._bands) == 1 else None
        size = max(_BATCH, lens.width)
        self._listed = empty_points(size), np.empty(size, np.uint32), np.empty(size, np.float32)

    def _pixel_side(self) -> float:
        """What a pixel spans on a typical object, for a typical one of the stage's cameras."""
        packed = self._packed
        eyes = packed.stage_from_camera(packed.stage.camera_from_world).translation
        centers = packed.stage_from_units[..., 3] if packed.models else np.zeros((1, 3))
        return float(np.median(np.linalg.norm(eyes[:, None] - centers, axis=2))) * self._pixel_rad

    def shade(self, sight: Sight) -> np.ndarray:
        """Linear radiance (y, x, 3)."""
        packed, lens, pose = self._packed, self._packed.stage.lens, sight.stage_from_camera
        eye, image = pose.translation.astype(np.float32), np.zeros((*lens.shape, 3), np.float32)
        shares = self._occlusion.shares(sight.surfaces, eye, self._pixel_rad)
        surfaces = sight.surfaces.reshape(len(sight.surfaces), -1)
        scene = eye, f32(self._pixel_rad), surfaces, shares, *self._shadows[:3], image

        lift = f32(TUNING.sharp_lift * self._shadows.texel)
        weights = np.full(_BATCH, 1 / self._samples, np.float32)
        missed = np.full(lens.shape, self._samples, np.float32)
        for row, band in self._bands:
            tracer = self._tracer or Tracer(band, self._samples, _BATCH)
            hits = packed.cast(tracer, sight.camera_from_units)
            for points in packed.place(tracer.visible(hits, sight.floor)):
                pixels = points.pixels + np.uint32(row * lens.width)
                shade_points(points.fields, pixels, weights, lift, *self._on_objects, *scene)
                _count_down(missed.reshape(-1), pixels)
        missed /= self._samples

        (fields, pixels, weights), rays = self._listed, corner_rays(lens)
        backdrop = missed, pose.rotation.astype(np.float32), eye, *self._floor_from(pose)
        backdrop += *self._floor, self._sky, image, *self._listed
        step = len(pixels) // lens.width
        for row in range(0, lens.height, step):
            count = list_backdrop(rays, row, min(step, lens.height - row), *backdrop)
            shade_points(fields, pixels[:count], weights, f32(0), *self._on_floor, *scene)
        return image

    def _floor_from(self, stage_from_camera: Rigid) -> tuple[float, np.ndarray, float]:
        """The eye's height over the floor, `uv_from_ray`, and the floor's roughness."""
        packed, floor = self._packed, self._packed.stage.floor
        if floor is None:
            return f32(0), np.zeros((3, 3), np.float32), f32(0)
        x, y, height = stage_from_camera.translation * packed.radius + packed.center
        place_from_ray = np.array([[height, 0, -x], [0, height, -y], [0, 0, -1]])
        uv_from_ray = np.vstack([floor.uv_from_world, (0, 0, 1)]) @ place_from_ray
        uv_from_ray = (uv_from_ray @ stage_from_camera.rotation).astype(np.float32)
        return f32(height / packed.radius), uv_from_ray, f32(self._floor_roughness)


@exact
def _count_down(counts: np.ndarray, pixels: np.ndarray) -> None:
    for n in range(len(pixels)):
        counts[pixels[n]] -= 1
