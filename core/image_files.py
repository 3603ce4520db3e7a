"""Image files: listing a folder of them, decoding one, and encoding PNG."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .color import linear_from_srgb
from .errors import EigenposeError
from .limits import check_limit

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
MAX_PHOTOGRAPH_PIXELS = 80_000_000


def natural_key(name: str) -> list[Any]:
    """Sorts `a5` before `a10`, `a7.25` before `a7.5`, and `a_-10` before `a_-5`."""
    parts = re.split(r"((?:(?<![^_ ])-)?[0-9]+(?:\.[0-9]+)?)", name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def list_images(folder: Path) -> list[Path]:
    """The image files of one folder in natural order, without hidden ones."""
    if not folder.is_dir():
        raise EigenposeError(f"{folder} is not a folder; name one that holds images.")
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
    ]
    if not files:
        raise EigenposeError(f"{folder} holds no PNG or JPEG images; name the folder that does.")
    return sorted(files, key=lambda file: (natural_key(file.stem), file.name))


class Picture(NamedTuple):
    """An image file's pixels, upright, before anything is picked out."""

    pixels: np.ndarray  # (y, x) or (y, x, 3): uint8 sRGB, or linear float32
    alpha: np.ndarray | None  # (y, x) float32; None if the whole picture is opaque
    lossy: bool


@contextmanager
def open_image(path: str | Path) -> Iterator["Image"]:
    """Pillow's image, whose faults inside the block become errors that name the file."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            check_limit(f"pixels in {path}", image.width * image.height, MAX_PHOTOGRAPH_PIXELS)
            yield image
    except EigenposeError:
        raise
    except FileNotFoundError:
        raise EigenposeError(f"{path} does not exist; check the path.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise EigenposeError(
            f"{path} cannot be read as an image ({error}); give a whole PNG or JPEG file."
        ) from None


def read_picture(path: str | Path, least_side: int | None = None) -> Picture:
    """Decode an image file. Whole numbers, of 8 or 16 bits, are sRGB; floats are linear.

    A JPEG decodes faster at a fraction of its size, down to `least_side` if that is given.
    """
    from PIL import ImageOps

    with open_image(path) as image:
        lossy = image.format in ("JPEG", "MPO", "WEBP")
        if least_side:
            image.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            return Picture(np.array(image), None, lossy)
        if image.mode.startswith("I"):
            return Picture(linear_from_srgb(np.asarray(image) / np.float32(65535)), None, lossy)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if not image.has_transparency_data:
            return Picture(
                np.asarray(image if image.mode == mode else image.convert(mode)), None, lossy
            )
        image = image.convert(f"{mode}A")
        alpha = np.asarray(image.getchannel("A"))
        share = alpha / np.float32(255) if alpha.min() < 255 else None
        return Picture(np.asarray(image.convert(mode)), share, lossy)


def encode_png(pixels: np.ndarray) -> bytes:
    """A PNG of uint16 grey pixels, or of uint8 grey, RGB or RGBA ones, packed for speed."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return file.getvalue()
