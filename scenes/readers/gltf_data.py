"""The arrays and images of a glTF document that pygltflib has parsed."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.limits import MAX_TRIANGLES, check_limit
from .textures import find_file

_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension(item: Any, name: str) -> dict[str, Any]:
    return (item.extensions or {}).get(name) or {}


def embedded(uri: str) -> bytes:
    """What a data URI holds; nothing for any other."""
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else b""


class Data:
    def __init__(self, document: Any, path: Path) -> None:
        self.document, self.path = document, path
        self._buffer, self.view = cache(self._read_buffer), cache(self._read_view)

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.document.buffers[index].uri
        if not uri:
            return memoryview(self.document.binary_blob() or b"")
        if uri.startswith("data:"):
            return memoryview(embedded(uri))
        if not (file := find_file(uri, self.path.parent)):
            raise EigenposeError(f"{self.path} keeps its shape in {uri}; put that file beside it.")
        return memoryview(file.read_bytes())

    def _slice(self, buffer: int, start: int | None, length: int) -> memoryview:
        data = self._buffer(buffer)[start or 0 :][:length]
        if len(data) < length:
            raise EOFError
        return data

    def _read_view(self, index: int) -> memoryview:
        view = self.document.bufferViews[index]
        packed = extension(view, "KHR_meshopt_compression") or extension(
            view, "EXT_meshopt_compression"
        )
        if not packed:
            return self._slice(view.buffer, view.byteOffset, view.byteLength)
        import meshopt

        data = self._slice(packed["buffer"], packed.get("byteOffset"), packed["byteLength"])
        count, stride = packed["count"], packed["byteStride"]
        if count * stride != view.byteLength:
            raise ValueError(f"buffer view {index} has another length than its compressed data")
        check_limit(f"values in a buffer of {self.path}", count, 3 * MAX_TRIANGLES, "simplify it")
        rows = meshopt.decode_gltf_buffer(
            bytes(data), count, stride, packed["mode"], packed.get("filter")
        )
        return rows.reshape(-1).view(np.uint8).data

    def _rows(self, place: Any, component: int, shape: tuple[int, int]) -> np.ndarray:
        dtype = np.dtype(_DTYPES[component])
        stride = self.document.bufferViews[place.bufferView].byteStride
        strides = (stride, dtype.itemsize) if stride else None
        return np.ndarray(shape, dtype, self.view(place.bufferView), place.byteOffset or 0, strides)

    def array(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """An accessor's values (count, width), which a decompressor may have `decoded` already."""
        accessor = self.document.accessors[index]
        component, width = accessor.componentType, _WIDTHS[accessor.type]
        if decoded is not None:
            values = decoded
        elif accessor.bufferView is None:
            values = np.zeros((accessor.count, width), _DTYPES[component])
        else:
            values = self._rows(accessor, component, (accessor.count, width))
        if sparse := accessor.sparse:
            rows = self._rows(sparse.indices, sparse.indices.componentType, (sparse.count, 1))
            values = values.copy()
            values[rows[:, 0]] = self._rows(sparse.values, component, (sparse.count, width))
        if accessor.normalized and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(_DTYPES[component]).max, -1)
        return values

    def primitive(self, primitive: Any) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """A primitive's vertex attributes by name, and its indices."""
        accessors = {k: v for k, v in vars(primitive.attributes).items() if v is not None}
        decoded, indices = {}, None
        if draco := extension(primitive, "KHR_draco_mesh_compression"):
            import DracoPy

            mesh: Any = DracoPy.decode(bytes(self.view(draco["bufferView"])))
            by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
            decoded = {name: by_id[number] for name, number in draco["attributes"].items()}
            indices = np.asarray(mesh.faces)
        attributes = {name: self.array(i, decoded.get(name)) for name, i in accessors.items()}
        if indices is None and primitive.indices is not None:
            indices = self.array(primitive.indices)
        if indices is None:
            indices = np.arange(len(attributes["POSITION"]))
        return attributes, indices.ravel().astype(np.int64)
