"""A glTF or GLB file's JSON, and the bytes and arrays that it refers to."""

import base64
import json
import re
import struct
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import msgspec
import numpy as np

from bench import limits
from bench.datasets.formats.gltf_schema import COMPONENT_TYPES, Accessor, Document, SparsePart

_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_DECODED = "KHR_draco_mesh_compression", "KHR_mesh_quantization"
_APPEARANCE = re.compile(r"[A-Z]+_(materials|texture|lights|techniques?|animation|xmp)_")
_NEVER_OPTIONAL = "EXT_mesh_gpu_instancing", "KHR_gaussian_splatting"
"""A file may call these optional, but without them it would lose objects or keep floaters."""


class GltfFile:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent.resolve()
        text, self._binary = _chunks(memoryview(path.read_bytes()))
        self.document = _document(text)
        self._buffer = cache(self._read_buffer)

    def resource(self, uri: str) -> bytes:
        """What is embedded in `uri`, or the file that it names in or below this file's folder."""
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = (self._folder / unquote(uri).replace("\\", "/")).resolve()
        if re.match(r"[a-z][a-z\d+.-]*:", uri, re.I) or not path.is_relative_to(self._folder):
            raise ValueError(f"it refers to {uri[:200]!r}, which is outside its folder")
        if not path.is_file():
            raise ValueError(f"it needs the file {uri[:200]!r} beside it")
        limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")
        return path.read_bytes()

    def view(self, index: int) -> memoryview:
        view = self.document.buffer_views[index]
        content = self._buffer(view.buffer)[view.byte_offset :][: view.byte_length]
        if len(content) < view.byte_length:
            raise ValueError(f"its buffer {view.buffer} is cut short")
        return content

    def array(self, index: int) -> np.ndarray:
        """An accessor's (count, width) values, in the type that they are stored in."""
        accessor = self.document.accessors[index]
        kind, shape = accessor.component_type, (accessor.count, _WIDTHS[accessor.type])
        if accessor.buffer_view is not None:
            values = self._rows(accessor, kind, shape)
        elif accessor.sparse:
            limits.check(accessor.count, limits.POINTS, "points")
            values = np.zeros(shape, COMPONENT_TYPES[kind])
        else:
            raise ValueError(f"its accessor {index} has no data")
        if sparse := accessor.sparse:
            rows = self._rows(sparse.indices, sparse.indices.component_type, (sparse.count, 1))
            values = values.copy()
            values[rows[:, 0]] = self._rows(sparse.values, kind, (sparse.count, shape[1]))
        return values

    def _rows(self, place: Accessor | SparsePart, kind: int, shape: tuple[int, int]) -> np.ndarray:
        assert place.buffer_view is not None
        dtype = np.dtype(COMPONENT_TYPES[kind])
        content, row = self.view(place.buffer_view)[place.byte_offset :], shape[1] * dtype.itemsize
        stride = self.document.buffer_views[place.buffer_view].byte_stride or row
        if (shape[0] - 1) * stride + row > len(content):
            raise ValueError(f"its buffer view {place.buffer_view} is too short for its accessor")
        return np.ndarray(shape, dtype, content, strides=(stride, dtype.itemsize))

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.document.buffers[index].uri
        return self._binary if uri is None else memoryview(self.resource(uri))


def _chunks(content: memoryview) -> tuple[memoryview, memoryview]:
    """The JSON and the binary chunk of a GLB. Any other file is JSON alone."""
    if content[:4] != b"glTF":
        return content, content[:0]
    version, size, length = struct.unpack_from("<III", content, 4)
    if version != 2:
        raise ValueError(f"it is glTF {version}. Export it as glTF 2.0")
    if len(content) < size:
        raise ValueError("it is cut short")
    return content[20 : 20 + length], content[28 + length :]


def _document(text: memoryview) -> Document:
    limits.check(len(text), limits.PARSED_BYTES, "bytes of JSON")
    try:
        document = msgspec.convert(json.loads(bytes(text)), Document, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from error
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not glTF 2.0 ({error})") from error
    needed = document.extensions_required + [
        name for name in document.extensions_used if name in _NEVER_OPTIONAL
    ]
    for name in needed:
        if name not in _DECODED and not _APPEARANCE.match(name):
            raise ValueError(
                f"it needs the extension {name}, which scanbench cannot decode. Export it without "
                "that, as plain or Draco glTF, or as PLY"
            )
    return document
