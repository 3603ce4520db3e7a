"""A whole frame, with its lens, mask and depth."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .calibration import CameraSource, load_calibration
from .color import as_linear, as_srgb, brightest, linear_from_srgb
from .errors import EigenposeError
from .image_files import UPRIGHT, Picture, read_levels, read_picture, turned_upright, white_level
from .lens import Lens
from .masks import bounds, coverage

ImageSource = str | Path | np.ndarray
METRES_PER_COUNT = 0.001
_FARTHEST_M = 100  # no depth camera's usual reading is farther


@dataclass(frozen=True, eq=False)
class Capture:
    """What a camera took, upright. The constructor checks nothing; `load_capture` does."""

    pixels: np.ndarray  # (y, x) or (y, x, 3): uint8 sRGB, or linear float32
    lens: Lens | None = None
    mask: np.ndarray | None = None  # (y, x) float32: the share of each pixel said to be the object
    depth: np.ndarray | None = None  # (y, x) float32: z in metres, 0 where unknown
    name: str = "the image"
    lossy: bool = False  # whether JPEG or its like has been at the pixels
    mask_is_alpha: bool = False  # if so, the pixels do not show what is behind the object
    is_cut_out: bool = False  # the object alone on black with its exact mask, as in a dataset

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def box(self) -> tuple[slice, slice] | None:
        """The rows and columns that the mask reaches; None if it is absent or empty."""
        return None if self.mask is None or not (inside := self.mask > 0).any() else bounds(inside)

    @cached_property
    def srgb(self) -> np.ndarray:
        """(y, x, 3) uint8, contiguous and writable, so that compiled loops meet one type."""
        return _three_channels(as_srgb(self.pixels))

    @cached_property
    def linear(self) -> np.ndarray:
        """(y, x, 3) float32 linear light, likewise."""
        return _three_channels(as_linear(self.pixels))


def load_capture(
    image: ImageSource | Picture | Capture,
    camera: CameraSource | None = None,
    *,
    mask: ImageSource | None = None,
    depth: ImageSource | None = None,
    depth_scale: float | None = None,
    cropped: bool = False,
    name: str | None = None,
) -> Capture:
    """From files or arrays. An image array is sRGB if of whole numbers, else linear; it is grey,
    RGB or RGBA, and is not copied. Without `mask`, an alpha channel serves as one.

    `depth_scale` is metres per count: by default 0.001 for whole numbers, and 1 for floats.
    A `Capture` keeps whatever is not given anew.
    """
    if isinstance(image, Capture):
        base, orientation, alpha = image, UPRIGHT, None
        name = name or image.name
    else:
        is_file = isinstance(image, str | Path)
        name = name or (str(image) if is_file else "the image")
        if not isinstance(image, Picture):
            image = read_picture(image) if is_file else _given(image, name)
        pixels, alpha, lossy, orientation = image
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise EigenposeError(f"{name} has pixels that are not finite numbers; mend them.")
        base = Capture(pixels, lossy=lossy)
    lens, shares, metres, by_alpha = base.lens, base.mask, base.depth, base.mask_is_alpha
    if camera is not None:
        lens = load_calibration(camera, cropped).lens(
            base.shape[1], base.shape[0], name, orientation
        )
    if mask is not None:
        layer, title = _layer(mask, "mask", name)
        levels = layer.pixels if layer.alpha is None else layer.alpha
        levels = _aligned(brightest(levels), layer, base, orientation, title)
        shares, by_alpha = coverage(levels, title, layer.lossy, base.pixels), False
    elif alpha is not None:
        shares, by_alpha = coverage(alpha, f"the alpha channel of {name}"), True
    if depth is not None:
        layer, title = _layer(depth, "depth image", name)
        metres = _aligned(_metres(layer, depth_scale, title), layer, base, orientation, title)
    is_cut_out = base.is_cut_out and mask is None
    return Capture(base.pixels, lens, shares, metres, name, base.lossy, by_alpha, is_cut_out)


def _three_channels(pixels: np.ndarray) -> np.ndarray:
    return np.require(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), None, ["C", "W"])


def _channels(array: Any, name: str) -> Picture:
    pixels = np.asarray(array)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if pixels.dtype.kind not in "buif":
        raise EigenposeError(f"{name} is a {type(array).__name__}; give a path, or numbers.")
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or min(pixels.shape) < 2:
        raise EigenposeError(f"{name} has shape {pixels.shape}; give (y, x) or (y, x, 3 or 4).")
    if pixels.shape[2:] != (4,):
        return Picture(pixels, None, False)
    alpha = pixels[..., 3]
    return Picture(pixels[..., :3], None if 0 < alpha.min() == alpha.max() else alpha, False)


def _given(array: Any, name: str) -> Picture:
    picture = _channels(array, name)
    if (pixels := picture.pixels).dtype.kind in "bf":
        return picture._replace(pixels=np.asarray(pixels, np.float32))
    if pixels.dtype == np.uint8:
        return picture
    return picture._replace(pixels=linear_from_srgb(pixels / np.float32(white_level(pixels))))


def _layer(source: ImageSource, kind: str, image: str) -> tuple[Picture, str]:
    """A mask's or depth image's numbers, and what to call it in an error."""
    if not isinstance(source, str | Path):
        return _channels(source, title := f"the {kind} of {image}"), title
    title = f"{source}, the {kind} of {image},"
    if Path(source).suffix.lower() != ".npy":
        return read_levels(source), title
    try:
        array = np.load(source)
    except (OSError, ValueError, EOFError) as error:
        raise EigenposeError(f"{title} cannot be read as an array ({error}).") from None
    return _channels(array, title), title


def _metres(layer: Picture, scale: float | None, title: str) -> np.ndarray:
    counts = layer.pixels
    if counts.ndim == 3 or counts.dtype.itemsize == 1:
        raise EigenposeError(
            f"{title} is a picture, in colour or of 8 bits; give the depth itself, as one channel "
            "of 16-bit counts or of floats."
        )
    if scale is not None and not 0 < scale < np.inf:
        raise EigenposeError(f"The depth scale is metres per count, such as 0.001, not {scale}.")
    scale = scale or (1 if counts.dtype.kind == "f" else METRES_PER_COUNT)
    metres = np.multiply(counts, scale, dtype=np.float32)
    metres[~((metres > 0) & (metres < np.inf))] = 0
    sample = metres[::8, ::8]
    if sample.any() and (usual := np.median(sample[sample > 0])) > _FARTHEST_M:
        raise EigenposeError(
            f"{title} puts the scene {usual:.0f} m away at {scale:g} metres per count; give the "
            "right depth scale, such as 0.001 for millimetres."
        )
    return metres


def _aligned(
    values: np.ndarray, layer: Picture, frame: Capture, orientation: int, title: str
) -> np.ndarray:
    """Some tools heed a photograph's EXIF turn and some do not, so a layer without a turn of its
    own may lie either way. Its shape tells which or, failing that, its edges."""
    ways = [values]
    if orientation != UPRIGHT and layer.orientation == UPRIGHT:
        ways.insert(0, turned_upright(values, orientation))
    ways = [way for way in ways if way.shape == frame.shape]
    if not ways:
        sizes = ["x".join(map(str, each[::-1])) for each in (values.shape, frame.shape)]
        raise EigenposeError(f"{title} is {sizes[0]} and the image {sizes[1]}; make them the same.")
    if len(ways) == 1:
        return ways[0]
    edges = _edges(brightest(as_srgb(frame.pixels)))
    return max(ways, key=lambda way: float((_edges(way) * edges).sum()))


def _edges(picture: np.ndarray) -> np.ndarray:
    step = 1 + min(picture.shape) // 256
    return np.hypot(*np.gradient(picture[::step, ::step].astype(np.float32)))
