"""Texture images, decoded by Pillow. A large PNG is decoded while the program gets on."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.limits import MAX_TEXTURE_SIDE, check_limit
from ..model import Texture, Wrap

Pixels = Callable[[], np.ndarray]  # waits for an image, (height, width, 3) uint8

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "DDS", "TGA")
_SLOW_PIXELS = 2**20


class Decoding(Texture):
    """A texture whose `srgb` is waited for when it is first used."""

    _pixels: Pixels

    def __init__(self, pixels: Pixels, wrap: tuple[Wrap, Wrap]) -> None:
        vars(self).update(_pixels=pixels, wrap=wrap)

    @property
    def srgb(self) -> np.ndarray:  # type: ignore
        return self._pixels()

    def __reduce__(self) -> tuple:
        return Texture, (self.srgb, self.wrap)


def _open(data: bytes) -> Any:
    from PIL import Image

    # Our own limit is stated and higher than Pillow's.
    their_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    finally:
        Image.MAX_IMAGE_PIXELS = their_limit


def _rgb(image: Any) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB warns of transparency
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _png_rgb(image: Any, what: str) -> np.ndarray:
    # Fed chunk by chunk, the decoder would queue for the interpreter's lock hundreds of times.
    read_chunk = partial(image.load_read, 2**30)
    image.load_read = lambda _: b"".join(iter(read_chunk, b""))
    try:
        return _rgb(image)
    except (OSError, SyntaxError) as error:
        raise EigenposeError(f"Cannot decode {what}; save it again.") from error
    finally:
        del image.load_read


def decode(data: bytes, what: str) -> Pixels:
    """Begin to decode an image file. Raises OSError or SyntaxError if it is damaged."""
    image = _open(data)
    check_limit(f"pixels a side in {what}", max(image.size), MAX_TEXTURE_SIDE, "scale it down")
    if image.format != "PNG" or image.width * image.height < _SLOW_PIXELS:
        pixels = _rgb(image)
        return lambda: pixels
    _open(data).verify()  # its checksums show damage at once
    thread = ThreadPoolExecutor(1)
    future = thread.submit(_png_rgb, image, what)
    thread.shutdown(wait=False)
    return future.result
