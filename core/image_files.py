"""Image files: listing a folder of them, decoding one, and encoding PNG."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .errors import EigenposeError
from .limits import check_limit
from .profiles import in_standard_colors

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".heic",
    ".heif",
    ".pgm",
    ".ppm",
)
MAX_PHOTOGRAPH_PIXELS = 80_000_000
UPRIGHT = 1
# For each EXIF orientation: whether to transpose, and then the directions of x and of y.
_TURNS = {
    1: (False, 1, 1),
    2: (False, -1, 1),
    3: (False, -1, -1),
    4: (False, 1, -1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}


def natural_key(name: str) -> list[Any]:
    """Sorts `a5` before `a10`, `a7.25` before `a7.5`, and `a_-10` before `a_-5`."""
    parts = re.split(r"((?:(?<![^_ ])-)?[0-9]+(?:\.[0-9]+)?)", name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def list_images(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The image files of one folder in natural order, without hidden ones."""
    if not folder.is_dir():
        raise EigenposeError(f"{folder} is not a folder; name one that holds images.")
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in suffixes and not file.name.startswith(".")
    ]
    if not files:
        raise EigenposeError(f"{folder} holds no PNG or JPEG images; name the folder that does.")
    return sorted(files, key=lambda file: (natural_key(file.stem), file.name))


class Picture(NamedTuple):
    """An image file's pixels, upright, before anything is picked out."""

    pixels: np.ndarray  # (y, x) or (y, x, 3): uint8 sRGB, or linear float32
    alpha: np.ndarray | None  # (y, x) float32; None if the whole picture is opaque
    lossy: bool
    orientation: int = UPRIGHT  # the EXIF turn that was undone


def upright_axes(orientation: int) -> np.ndarray:
    """The matrix that takes a step (x, y) in a stored image to that in the upright one."""
    transposed, across, down = _TURNS.get(orientation, _TURNS[UPRIGHT])
    return np.array([[0, across], [down, 0]] if transposed else [[across, 0], [0, down]])


def turned_upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """Pixels (y, x, ...) as a viewer shows them under that EXIF orientation."""
    transposed, across, down = _TURNS.get(orientation, _TURNS[UPRIGHT])
    return np.ascontiguousarray((stored.swapaxes(0, 1) if transposed else stored)[::down, ::across])


@contextmanager
def open_image(path: str | Path) -> Iterator["Image"]:
    """Pillow's image, whose faults inside the block become errors that name the file."""
    from PIL import Image

    try:
        with _opened(path) as image:
            check_limit(f"pixels in {path}", image.width * image.height, MAX_PHOTOGRAPH_PIXELS)
            yield image
    except EigenposeError:
        raise
    except FileNotFoundError:
        raise EigenposeError(f"{path} does not exist; check the path.") from None
    except (
        *(OSError, SyntaxError, ValueError, EOFError, RuntimeError),
        Image.DecompressionBombError,
    ) as error:
        raise EigenposeError(
            f"{path} cannot be read as an image ({str(error).strip()}); give a whole PNG, JPEG or "
            "HEIC file."
        ) from None


def _opened(path: str | Path) -> "Image":
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(path)
    except UnidentifiedImageError:
        import pillow_heif  # used directly: registering it would change the host's Pillow

        if not pillow_heif.is_supported(path):
            raise
        return pillow_heif.HeifImageFile(path)


def _turn_upright(image: "Image") -> int:
    """Returns the orientation that the file had. libheif has turned a HEIC already."""
    from PIL import ExifTags, ImageOps

    turn = image.info.get("original_orientation") or image.getexif().get(ExifTags.Base.Orientation)
    ImageOps.exif_transpose(image, in_place=True)
    return turn if turn in _TURNS else UPRIGHT


def read_picture(
    path: str | Path, least_side: int | None = None, white: int | None = None
) -> Picture:
    """Decode an image file. Floats are linear; whole numbers are sRGB, unless a profile says not.

    A JPEG decodes faster at a fraction of its size, down to `least_side` if that is given.
    `white` is the level of white in a 16-bit file, by default its own `white_level`.
    """
    with open_image(path) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        stored = _decode(image, path)
        pixels = stored.pixels
        if pixels.dtype.kind != "f":
            if pixels.dtype != np.uint8:
                pixels = pixels / np.float32(white or white_level(pixels))
            pixels = in_standard_colors(pixels, image)
        return stored._replace(pixels=pixels)


def read_levels(path: str | Path) -> Picture:
    """The numbers that a file stores, upright, for masks and depth: no colour is meant by them."""
    with open_image(path) as image:
        return _decode(image, path)


def white_level(levels: np.ndarray) -> int:
    """Cameras of 10, 12 and 14 bits fill only the low bits of a 16-bit file."""
    top = int(levels.max(initial=0))
    return next((2**bits - 1 for bits in (8, 10, 12, 14) if top < 2**bits), 65535)


def _decode(image: "Image", path: str | Path) -> Picture:
    lossy, wide = image.format in ("JPEG", "MPO", "WEBP", "HEIF", "AVIF"), _wide_color(image)
    orientation, alpha = _turn_upright(image), None
    if image.mode == "F" or image.mode.startswith("I"):
        return Picture(np.array(image), None, lossy, orientation)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert(f"{mode}A")
        levels = np.asarray(image.getchannel("A"))
        alpha = levels / np.float32(255) if levels.min() < 255 else None
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    if wide and pixels.max() < 64:
        pixels = pixels.astype(np.uint16) << 8 | _low_bytes(path)
    return Picture(pixels, alpha, lossy, orientation)


def _wide_color(image: Any) -> bool:
    """Whether the file has 16 bits of colour, of which Pillow keeps the high 8."""
    tiles = image.tile if image.format in ("PNG", "TIFF") else []
    return any(re.search("RGBA?;16[BLN]", str(tile.args)) for tile in tiles)


def _low_bytes(path: str | Path) -> np.ndarray:
    """Pillow keeps the low bytes if it is told that they come in the other order."""
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

    def swapped(args: Any) -> Any:
        return (
            args[:-1] + other[args[-1]] if isinstance(args, str) else (swapped(args[0]), *args[1:])
        )

    image: Any
    with _opened(path) as image:
        image.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
        _turn_upright(image)
        return np.asarray(image)[..., :3]


def made_by(software: str, path: Path) -> bool:
    """Whether `path` is a PNG file that names that software as its maker."""
    with suppress(EigenposeError), open_image(path) as image:
        return image.info.get("Software") == software
    return False
