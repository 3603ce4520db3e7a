"""Texture images, decoded by Pillow. A large PNG is decoded while the program gets on."""

import io
import re
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from ...core import EigenposeError
from ...core.limits import MAX_TEXTURE_SIDE, check_limit
from ...core.processes import ChildProcess

Pixels = Callable[[], np.ndarray]  # waits for an image, (height, width, 3) uint8

_PLUGINS = ("Jpeg", "Bmp", "Gif", "Ppm", "Tiff", "Dds", "WebP", "Tga")  # TGA has no signature
_SLOW_PIXELS = 2**20
_JPEG_FRAME = re.compile(rb"(?s)\xff[\xc0-\xc2]\0[\x0b\x11\x14]\x08(....)")  # its height and width


class _Png(PngImageFile):
    def load_read(self, read_bytes: int) -> bytes:
        # Fed chunk by chunk, the decoder would queue for the interpreter's lock hundreds of times.
        return b"".join(iter(partial(super().load_read, 2**30), b""))


def _is_large_jpeg(data: bytes) -> bool:
    """Whether Pillow's JPEG plugin would warn of its size."""
    if not data.startswith(b"\xff\xd8") or not Image.MAX_IMAGE_PIXELS:
        return False
    sizes = (struct.unpack(">HH", frame) for frame in _JPEG_FRAME.findall(data))
    return any(height * width > Image.MAX_IMAGE_PIXELS for height, width in sizes)


def _pixels_without_limit(data: bytes, what: str) -> np.ndarray:
    Image.MAX_IMAGE_PIXELS = None
    image = _open(data, what)
    return np.asarray(image) if image.mode == "RGBA" else _rgb(image)


def _by_plugin(data: bytes) -> Image.Image:
    if data.startswith(b"\x89PNG"):
        return _Png(io.BytesIO(data))
    for name in _PLUGINS:
        with suppress(SyntaxError, OSError, ValueError, NotImplementedError):
            plugin = import_module(f"PIL.{name}ImagePlugin")
            return getattr(plugin, f"{name}ImageFile")(io.BytesIO(data))
    raise SyntaxError("not an image")


def _identify(data: bytes, what: str) -> Image.Image:
    # Not through `Image.open`, whose limit on pixels is below our stated one.
    with suppress(Image.DecompressionBombError):
        if not _is_large_jpeg(data):
            return _by_plugin(data)
    # Two plugins apply that limit themselves. Lifting it here would lift it for the caller.
    with closing(ChildProcess("Pillow", "decoding a texture")) as child:
        return Image.fromarray(child.call(__name__, "_pixels_without_limit", data, what))


def _open(data: bytes, what: str) -> Image.Image:
    image = _identify(data, what)
    check_limit(f"pixels a side in {what}", max(image.size), MAX_TEXTURE_SIDE, "scale it down")
    return image


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB warns of transparency
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _late_rgb(image: Image.Image, what: str) -> np.ndarray:
    try:
        return _rgb(image)
    except (OSError, SyntaxError) as error:
        raise EigenposeError(f"Cannot decode {what}; save it again.") from error


def decode(data: bytes, what: str) -> Pixels:
    """Begin to decode an image file. Raises OSError or SyntaxError if it is damaged."""
    image = _open(data, what)
    if image.format != "PNG" or image.width * image.height < _SLOW_PIXELS:
        pixels = _rgb(image)
        return lambda: pixels
    PngImageFile(io.BytesIO(data)).verify()  # its checksums show damage at once
    thread = ThreadPoolExecutor(1)
    future = thread.submit(_late_rgb, image, what)
    thread.shutdown(wait=False)
    return future.result


def decode_on_demand(data: bytes, what: str) -> Pixels:
    """As `decode`, for an image that most commands never look at."""
    _open(data, what)
    return cache(lambda: _late_rgb(_identify(data, what), what))


def decode_alpha(data: bytes, what: str) -> Pixels | None:
    """An image file's alpha, in all three channels; None if it has none."""
    image = _open(data, what)
    if not image.has_transparency_data:
        return None
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    return lambda: np.broadcast_to(alpha[..., None], (*alpha.shape, 3))
