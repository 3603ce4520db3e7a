"""Writing PNG files several times faster than Pillow does, at about the same size."""

import struct

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels
_SUB = 1  # the filter that takes from each byte the same one of the pixel to its left


def encode_png(pixels: np.ndarray) -> bytes:
    """A PNG of uint8 or uint16 pixels, which are grey (y, x), RGB or RGBA."""
    from isal import isal_zlib

    def chunk(kind: bytes, data: bytes) -> list[bytes]:
        checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
        return [len(data).to_bytes(4, "big"), kind, data, checksum.to_bytes(4, "big")]

    if pixels.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"A PNG holds uint8 or uint16, not {pixels.dtype}.")
    height, width, channels = (*pixels.shape, 1)[:3]
    stored = np.ascontiguousarray(pixels, f">u{pixels.itemsize}")
    rows, step = stored.reshape(height, -1).view(np.uint8), channels * pixels.itemsize
    lines = np.empty((height, 1 + width * step), np.uint8)
    lines[:, 0], lines[:, 1 : 1 + step] = _SUB, rows[:, :step]
    np.subtract(rows[:, step:], rows[:, :-step], out=lines[:, 1 + step :])
    header = struct.pack(">2I2B3x", width, height, 8 * pixels.itemsize, _COLOR_TYPES[channels])
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", isal_zlib.compress(lines.data, 1))
    return b"".join([_SIGNATURE, *chunks, *chunk(b"IEND", b"")])
