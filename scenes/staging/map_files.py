"""Decoding the two formats of environment maps: OpenEXR and Radiance's HDR."""

import re
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ...core.compiling import exact
from ...core.limits import check_limit

MAP_SUFFIXES = (".hdr", ".exr")
MAX_MAP_SIDE = 16_384
_HDR_HEADER = re.compile(rb"#\?(?:.+\n)+\n([-+])Y (\d+) ([-+])X (\d+)\n")


@exact
def _unpack_rows(data: np.ndarray, rgbe: np.ndarray) -> bool:
    """Fill `rgbe` (y, 4, x) from rows that are plain or run-length coded. False if they are cut."""
    at, width = 0, rgbe.shape[2]
    for row in rgbe:
        if at + 4 > len(data):
            return False
        if width < 8 or data[at] != 2 or data[at + 1] != 2 or data[at + 2] > 127:
            if at + 4 * width > len(data):
                return False
            for i in range(4 * width):
                row[i % 4, i // 4] = data[at + i]
            at += 4 * width
            continue
        at += 4
        for plane in row:
            x = 0
            while x < width:
                code = np.int64(data[at]) if at < len(data) else 0
                count, stride = (code - 128, 0) if code > 128 else (code, 1)
                last = at + 1 + stride * (count - 1)
                if count == 0 or x + count > width or last >= len(data):
                    return False
                for i in range(count):
                    plane[x + i] = data[at + 1 + stride * i]
                x, at = x + count, last + 1
    return True


def _check_size(path: Path, width: int, height: int) -> None:
    check_limit(f"pixels a side in {path}", max(width, height), MAX_MAP_SIDE, "use a smaller map")
    if not height or abs(width - 2 * height) > 2:
        raise EigenposeError(
            f"{path} is {width}x{height}, and an environment map is twice as wide as it is high; "
            "give an equirectangular panorama."
        )


def _read_hdr(path: Path) -> list[np.ndarray]:
    data = path.read_bytes()
    if not (header := _HDR_HEADER.match(data)):
        raise ValueError("it has no Radiance header")
    if b"32-bit_rle_xyze" in header[0]:
        raise ValueError("its colours are XYZ, not RGB")
    height, width = int(header[2]), int(header[4])
    _check_size(path, width, height)
    rgbe = np.empty((height, 4, width), np.uint8)
    if not _unpack_rows(np.frombuffer(data, np.uint8, offset=header.end()), rgbe):
        raise ValueError("it is truncated or damaged")
    rgbe = rgbe[:: 1 if header[1] == b"-" else -1, :, :: 1 if header[3] == b"+" else -1]
    steps = np.exp2(np.arange(256) - 136.0).astype(np.float32) * (np.arange(256) > 0)
    return [rgbe[:, channel] * steps[rgbe[:, 3]] for channel in range(3)]


def _read_exr(path: Path) -> list[np.ndarray]:
    import OpenEXR

    try:
        low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
        _check_size(path, *(high - low + 1).tolist())
        channels = OpenEXR.File(str(path), separate_channels=True).channels()
    except EigenposeError:
        raise
    except (RuntimeError, ValueError, IndexError):
        raise ValueError("it is truncated, damaged or not OpenEXR") from None
    names = "YYY" if channels.keys() <= {"Y", "A"} else "RGB"
    if not channels.keys() >= {*names}:
        raise ValueError("it has no channels called R, G and B")
    return [channels[name].pixels for name in names]


def read_map(path: Path) -> list[np.ndarray]:
    """The red, green and blue planes (y, 2 y) of a panorama, in linear light."""
    try:
        return _read_hdr(path) if path.suffix.lower() == ".hdr" else _read_exr(path)
    except EigenposeError:
        raise
    except OSError as error:
        raise EigenposeError(f"{path} cannot be opened: {error.strerror}.") from None
    except ValueError as error:
        raise EigenposeError(
            f"{path} cannot be read as an environment map: {error}. Copy or export it again."
        ) from None
