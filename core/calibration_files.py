"""Camera calibration files, as OpenCV, ROS and BOP write them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import EigenposeError
from .limits import check_limit

_MAX_BYTES = 4_000_000
# Names are compared in lower case, without underscores. The first of each are those of OpenCV's
# samples and of ROS; the single letters are those of a CameraInfo message.
_MATRIX = ("cameramatrix", "k", "camk", "mtx", "intrinsicmatrix")
_DISTORTION = ("distortioncoefficients", "distcoeffs", "distcoefs", "d", "dist", "distortion")
_WIDTH, _HEIGHT = ("imagewidth", "width"), ("imageheight", "height")
_SIZE = ("cameraresolution", "imagesize", "resolution")
_MODELS = ("plumbbob", "rationalpolynomial", "pinhole", "radtan", "opencv", "none", "")
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")


class CameraFile(NamedTuple):
    K: np.ndarray  # (3, 3)
    distortion: tuple[float, ...]
    size: tuple[int, int] | None  # width and height


def read_camera_file(path: Path) -> CameraFile:
    """The camera in a YAML, XML or JSON file."""
    entries = _Entries(path)
    entries.refuse_other_models()
    if (K := entries.numbers(_MATRIX, 9)) is None:
        four = [entries.numbers((name,), 1) for name in ("fx", "fy", "cx", "cy")]
        if len(given := [each[0] for each in four if each is not None]) < 4:
            raise EigenposeError(
                f"{path} has neither a camera_matrix nor fx, fy, cx and cy; give one camera's "
                "calibration as OpenCV, ROS or BOP (camera.json) writes it."
            )
        K = matrix_from_intrinsics(*given)
    return CameraFile(K.reshape(3, 3), entries.distortion(), entries.size())


def matrix_from_intrinsics(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


class _Entries:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = {_plain(name): value for name, value in _parse(path).items()}

    def numbers(self, names: tuple[str, ...], *counts: int) -> np.ndarray | None:
        """The first of `names` that is present: a number, a list, or a matrix with its `data`."""
        name = next((name for name in names if name in self._values), None)
        if name is None:
            return None
        value = self._values[name]
        value = value.get("data") if isinstance(value, dict) else value
        try:
            numbers = np.array(value.split() if isinstance(value, str) else value, float).ravel()
        except (TypeError, ValueError):
            numbers = np.array([np.nan])
        if len(numbers) not in counts or not np.isfinite(numbers).all():
            raise EigenposeError(
                f"{self._path}: {name} must hold {' or '.join(map(str, counts))} finite numbers, "
                f"not {str(value)[:80]}."
            )
        return numbers

    def refuse_other_models(self) -> None:
        named = [self._values.get(key, "") for key in ("distortionmodel", "cameramodel")]
        if _plain(self._values.get("fisheyemodel", "0")) not in ("0", "false"):
            named.append("fisheye")
        if others := [name for name in named if _plain(name) not in _MODELS]:
            raise EigenposeError(
                f"{self._path} uses the {others[0]} lens model. eigenpose takes OpenCV's pinhole "
                "model (plumb_bob or rational_polynomial), and no fisheye; undistort the images "
                "first, and give the camera matrix that results."
            )

    def distortion(self) -> tuple[float, ...]:
        if (listed := self.numbers(_DISTORTION, 0, 4, 5, 8, 12, 14)) is not None:
            return tuple(listed.tolist())
        # Leaving out coefficients that are there under another name would be silent.
        for name in self._values:
            if name.startswith("dist") and not name.endswith(("model", "stddev")):
                raise EigenposeError(
                    f"{self._path}: {name} is not understood; call the coefficients "
                    "distortion_coefficients."
                )
        singly = (self.numbers((name,), 1) for name in _COEFFICIENTS)
        return tuple(0.0 if each is None else float(each[0]) for each in singly)

    def size(self) -> tuple[int, int] | None:
        width, height = self.numbers(_WIDTH, 1), self.numbers(_HEIGHT, 1)
        size = self.numbers(_SIZE, 2) if width is None or height is None else [*width, *height]
        if size is None:
            return None
        if min(size) < 1 or np.mod(size, 1).any():
            raise EigenposeError(f"{self._path}: {size[0]:g}x{size[1]:g} is not an image size.")
        return int(size[0]), int(size[1])


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _parse(path: Path) -> dict[str, Any]:
    """The file's top-level entries, with every number still as text."""
    import yaml
    from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

    try:
        check_limit(f"bytes in {path}", path.stat().st_size, _MAX_BYTES, "give a calibration file")
        text = path.read_text(encoding="utf-8-sig").strip()
        if text.startswith("<"):
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            root = etree.fromstring(text.encode(), parser)
            return {node.tag: node.findtext("data", node.text or "") for node in root}
        # OpenCV's first line is not YAML, nor are its comments JSON. Without them, YAML reads both.
        text = re.sub(r"(?m)^%YAML[: ].*|^\s*//.*", "", text).replace("\t", " ")
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.BaseLoader)):
            raise yaml.YAMLError("it has aliases, which can stand for any amount of data")
        entries = next(yaml.load_all(text, yaml.BaseLoader), None)
    except FileNotFoundError:
        raise EigenposeError(f"{path} does not exist; check the camera file's path.") from None
    except (OSError, UnicodeError, RecursionError, yaml.YAMLError, etree.XMLSyntaxError) as error:
        cause = " ".join(str(error).split())[:160]
        raise EigenposeError(
            f"{path} cannot be read as a calibration in UTF-8 YAML, XML or JSON ({cause})."
        ) from None
    return entries if isinstance(entries, dict) else {}
