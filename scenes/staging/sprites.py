"""Small pictures of shapes, which are drawn on a floor in any colours.

Were the objects the only shaded things in an image, a network would box whatever is shaded.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..model import Model
from .layouts import random_rotation

N_PAINTS = 3
_RADIUS, _MARGIN = 100, 28  # pixels: of the shape, and around it for its shadow
_N_LEVELS = 256 // (1 + N_PAINTS)  # of the shadow, and of each paint
_BRIGHTEST_MATT = 0.8  # of a paint's levels; those above it are a highlight


@dataclass(frozen=True, eq=False)
class Sprite:
    """Its pixels index a table: first the depths of its shadow, then the shades of each paint."""

    indices: Image.Image

    def painted(
        self, pixels_from_radii: np.ndarray, colors: np.ndarray, gloss: float, shadow: float
    ) -> Image.Image:
        """As RGBA, under a map (2, 2), in sRGB `colors` (N_PAINTS, 3). The rest are 0 to 1."""
        forward, size = pixels_from_radii / _RADIUS, np.array(self.indices.size)
        width, height = sides = np.ceil(np.abs(forward) @ size).astype(int).tolist()
        backward = np.linalg.inv(forward)
        matrix = np.column_stack([backward, (size - backward @ sides) / 2]).ravel().tolist()
        image = self.indices.transform((width, height), Image.Transform.AFFINE, matrix)
        image.putpalette(_color_table(colors, gloss, shadow).tobytes(), "RGBA")
        return image.convert("RGBA")


def _color_table(colors: np.ndarray, gloss: float, shadow: float) -> np.ndarray:
    levels = np.linspace(0, 1, _N_LEVELS)[:, None]
    highlight = gloss * np.maximum(levels - _BRIGHTEST_MATT, 0) / (1 - _BRIGHTEST_MATT)
    matt = colors[:, None] * np.minimum(levels / _BRIGHTEST_MATT, 1)
    table = np.full((1 + N_PAINTS, _N_LEVELS, 4), 255, np.uint8)
    table[0] = shadow * levels * (0, 0, 0, 255)
    table[1:, :, :3] = 255 * (matt + highlight * (1 - matt))
    return table


def _shades(normals: np.ndarray, heights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1, under a lamp towards +x. What lies low is in the shade of its neighbours."""
    slant = rng.uniform(0.3, 1.1)
    lamp, halfway = (normals @ (np.sin(angle), 0, np.cos(angle)) for angle in (slant, slant / 2))
    ambient = rng.uniform(0.03, 0.25)
    light = (ambient + (1 - ambient) * lamp.clip(0)) * np.clip(0.8 + 0.7 * heights, 0.2, 1)
    shades = _BRIGHTEST_MATT * np.minimum(1.15 * light, 1) ** (1 / 2.2)
    return shades + (1 - shades) * halfway.clip(0) ** 80


def draw_sprite(shape: Model, rng: np.random.Generator) -> Sprite:
    """A closed shape from any side, its faces drawn from the back to the front."""
    corners = ((shape.vertices - shape.center) / shape.radius @ random_rotation(rng))[shape.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    front = np.flatnonzero(normals[:, 2] > 0)
    front = front[np.argsort(corners[front, :, 2].min(axis=1), kind="stable")]
    corners, normals = corners[front], normals[front]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    indices = _N_LEVELS + (_N_LEVELS - 1) * _shades(normals, corners[..., 2].mean(axis=1), rng)
    if shape.colors is not None:
        paints = np.unique(shape.colors[front, 0, 0], return_inverse=True)[1]
        indices += paints % N_PAINTS * _N_LEVELS
    side = 2 * (_RADIUS + _MARGIN)
    image = Image.new("L", (side, side))
    outlines = (_RADIUS * (corners[..., :2] + 1) + _MARGIN).reshape(-1, 6)
    draw = ImageDraw.Draw(image)
    for outline, index in zip(outlines.tolist(), indices.astype(int).tolist(), strict=True):
        draw.polygon(outline, index)
    pixels = np.asarray(image)
    shadow = np.roll(pixels > 0, -_MARGIN // 3, axis=1) * np.uint8(2 * _N_LEVELS)
    shadow = Image.fromarray(shadow).filter(ImageFilter.GaussianBlur(_MARGIN / 3))
    image = Image.fromarray(np.maximum(pixels, np.minimum(np.asarray(shadow), _N_LEVELS - 1)))
    return Sprite(image.crop(image.getbbox()))
