"""A model as its file holds it: triangles in the file's own axes, with their colours."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ..core.color import DEFAULT_COLOR, linear_from_srgb

Wrap = Literal["repeat", "clamp", "mirror"]

# Exporters' default greys, in linear light, run from trimesh's 102/255 in sRGB up to white.
_DARKEST_DEFAULT, _GREY_SPREAD = 0.1, 0.02
_SOLIDWORKS_DEFAULT = np.array([202, 209, 238], np.uint8)  # sRGB
# Barycentric: the middles of the 9 equal triangles that a face divides into.
_THIRDS = np.array(
    [(i + s, j + s, 3 - i - j - 2 * s) for s in (1 / 3, 2 / 3) for i in range(3) for j in range(3)]
)
_FACE_SAMPLES = (_THIRDS[_THIRDS[:, 2] > 0] / 3).astype(np.float32)


def wrapped(texels: np.ndarray, size: int, wrap: Wrap) -> np.ndarray:
    """Texel numbers along one axis, brought into an image of `size` texels."""
    if wrap == "clamp":
        return texels.clip(0, size - 1)
    if wrap == "repeat":
        return texels % size
    return np.minimum(texels % (2 * size), (-1 - texels) % (2 * size))


@dataclass(frozen=True, eq=False)
class Texture:
    """A base-colour image. Texture coordinate (0, 0) is its bottom left corner."""

    srgb: np.ndarray  # (height, width, 3) uint8, row 0 on top
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")  # along u, along v
    nearest: bool = False  # magnified, its texels are sharp squares and are not interpolated

    def at(self, uv: np.ndarray) -> np.ndarray:
        """The texels (..., 3) that coordinates (..., 2) fall in."""
        height, width = self.srgb.shape[:2]
        columns = wrapped(np.floor(uv[..., 0] * width).astype(int), width, self.wrap[0])
        rows = wrapped(np.floor((1 - uv[..., 1]) * height).astype(int), height, self.wrap[1])
        return self.srgb[rows, columns]


class Channel(NamedTuple):
    """One channel of an image that holds numbers: a byte of 255 is 1, with no sRGB curve."""

    texture: Texture
    number: int


@dataclass(frozen=True, eq=False)
class Parameter:
    """A material parameter over the faces: a factor, times the face's map if any."""

    factors: np.ndarray  # (n_faces,) float32, NaN where the file gives none
    uv: np.ndarray | None = None  # (n_faces, 3 corners, 2)
    map_ids: np.ndarray | None = None  # (n_faces,) index into `maps`, -1 for none
    maps: tuple[Channel, ...] = ()

    @cached_property
    def per_face(self) -> np.ndarray:
        """Its mean over each face, (n_faces,) float32, NaN where the file gives none."""
        values = self.factors.copy()
        if self.uv is not None:
            for i, (texture, number) in enumerate(self.maps):
                own = self.map_ids == i
                values[own] *= texture.at(_FACE_SAMPLES @ self.uv[own])[..., number].mean(1) / 255
        return values

    def resampled(
        self, sources: np.ndarray, at_corners: Callable[[np.ndarray], np.ndarray]
    ) -> "Parameter":
        """It on new faces, cut from `sources`; `at_corners` carries corners' values over."""
        if self.uv is None or self.map_ids is None:
            return Parameter(self.factors[sources])
        uv = at_corners(self.uv).astype(np.float32, copy=False)
        return Parameter(self.factors[sources], uv, self.map_ids[sources], self.maps)


@dataclass(frozen=True, eq=False)
class Model:
    """Triangles in the object frame. Base colour is `colors` times the face's texture, if any."""

    vertices: np.ndarray  # (n_vertices, 3) float64
    faces: np.ndarray  # (n_faces, 3) int, as in the file, before any clean-up
    colors: np.ndarray | None = None  # (n_faces, 3 corners, 3) linear RGB; None is plain grey
    uv: np.ndarray | None = None  # (n_faces, 3 corners, 2)
    texture_ids: np.ndarray | None = None  # (n_faces,) index into `textures`, -1 for none
    textures: tuple[Texture, ...] = ()
    unit: str | None = None  # "m", or None where the lengths are the file's own numbers
    up: str = "z"
    name: str = "model"
    path: Path | None = None
    scale: float = 1.0  # `vertices` are the numbers in the file times this
    source: str | None = None  # for `load_model` to read it again: an absolute path, or a sample
    roughness: Parameter | None = None  # 0 to 1, as in glTF: the slope alpha is its square
    metalness: Parameter | None = None  # 0 to 1
    coverage: Parameter | None = None  # `load_model` cuts away where it is under 0.5, leaving None
    cut: bool = False  # whether it has; `vertices` then still span the shape before the cut

    default_engine: ClassVar[str] = "direct"

    @cached_property
    def used(self) -> np.ndarray:
        """Which vertices belong to a face, (n_vertices,) bool. The rest count for nothing."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces] = True
        return used

    def colors_at(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Linear base colours (n, 3) at points of `faces`, by barycentric `weights` (n, 3)."""
        colors = np.full((len(faces), 3), DEFAULT_COLOR)
        if self.colors is not None:
            colors = np.einsum("nc,nci->ni", weights, self.colors[faces])
        if self.uv is not None and self.texture_ids is not None:
            ids = self.texture_ids[faces]
            for index in np.unique(ids[ids >= 0]):
                uv = np.einsum("nc,nci->ni", weights[ids == index], self.uv[faces[ids == index]])
                colors[ids == index] *= linear_from_srgb(self.textures[index].at(np.nan_to_num(uv)))
        return colors

    def _used_coordinates(self) -> Iterator[np.ndarray]:
        """Of the used vertices, in pieces (3, n) that stay in the processor's cache."""
        vertices = self.vertices if self.used.all() else self.vertices[self.used]
        return (vertices[i : i + 2**14].T.copy() for i in range(0, len(vertices), 2**14))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner of the bounding box, (2, 3)."""
        ends = np.array([(each.min(axis=1), each.max(axis=1)) for each in self._used_coordinates()])
        return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    @property
    def extents(self) -> np.ndarray:
        return self.bounds[1] - self.bounds[0]

    @property
    def center(self) -> np.ndarray:
        """The middle of the bounding box, which is the centre of the bounding sphere."""
        return self.bounds.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        center = self.center[:, None]
        squares = [((each - center) ** 2).sum(axis=0).max() for each in self._used_coordinates()]
        return float(np.sqrt(np.max(squares)))

    @cached_property
    def has_colors(self) -> bool:
        """False if it has no colours, or all over the one grey that an exporter fills in."""
        if self.textures or self.colors is None:
            return bool(self.textures)
        color = self.colors[0, 0]
        if not (self.colors == color).all():
            return True
        grey = np.ptp(color) <= _GREY_SPREAD and color.min() >= _DARKEST_DEFAULT
        defaults = linear_from_srgb(_SOLIDWORKS_DEFAULT), _SOLIDWORKS_DEFAULT / 255
        return not (grey or any(np.allclose(color, each, atol=0.005) for each in defaults))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of its shape and base colours, so a changed texture or MTL changes it too."""
        arrays = [self.vertices, self.faces, self.colors, self.uv, self.texture_ids]
        samplers = [t.wrap + ("nearest",) * t.nearest for t in self.textures]
        return _sha256(samplers, [*arrays, *(texture.srgb for texture in self.textures)])

    @cached_property
    def full_digest(self) -> str:
        """As `digest`, with roughness and metalness: for pictures that show those."""
        settings, arrays = [self.digest], []
        for parameter in (self.roughness, self.metalness):
            settings.append(repr(parameter and [(t.wrap, t.nearest, i) for t, i in parameter.maps]))
            if parameter:
                arrays += [parameter.factors, parameter.uv, parameter.map_ids]
                arrays += [texture.srgb for texture, _ in parameter.maps]
        return _sha256(settings, arrays)


def _sha256(settings: list, arrays: list[np.ndarray | None]) -> str:
    sha = hashlib.sha256(repr(settings).encode())
    for array in arrays:
        if array is not None:
            sha.update(repr(array.shape).encode())
            sha.update(np.ascontiguousarray(array).data)
    return sha.hexdigest()
