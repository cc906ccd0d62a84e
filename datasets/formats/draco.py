"""Draco's compressed meshes and clouds, alone in a `.drc` file or inside glTF."""

import io
import struct
from pathlib import Path
from typing import Any

import numpy as np

from bench import limits
from bench.datasets.formats.colors import any_colors
from bench.datasets.formats.raw import RawScan

_HEADER = struct.Struct("<5sBB??H")
_HAS_METADATA = 0x8000


def read_drc(path: Path) -> RawScan:
    decoded = decode_draco(path.read_bytes())
    if decoded.points is None:
        raise ValueError("it has no points")
    colors, faces = decoded.colors, draco_faces(decoded)
    has_color = colors is not None and colors.shape[1] >= 3
    return RawScan(decoded.points, any_colors(colors[:, :3]) if has_color else None, faces)


def decode_draco(content: bytes) -> Any:
    """DracoPy's mesh or point cloud."""
    import DracoPy

    limits.check(_announced_points(io.BytesIO(content)), limits.POINTS, "points")
    try:
        return DracoPy.decode(content)
    except (DracoPy.FileTypeException, ValueError, RuntimeError) as error:
        raise ValueError("its Draco data is damaged") from error


def draco_faces(decoded: Any) -> np.ndarray | None:
    faces = getattr(decoded, "faces", ())
    return np.asarray(faces, np.int64) if len(faces) else None


def _announced_points(stream: io.BytesIO) -> int:
    """The decoder allocates for this many before it reads them, and does not tell the number."""
    magic, major, minor, is_mesh, is_edgebreaker, flags = _HEADER.unpack(
        stream.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    )
    if magic != b"DRACO":
        raise ValueError("its Draco data has no header")
    if flags & _HAS_METADATA:
        for _attribute in range(_varint(stream)):
            _varint(stream)
            _skip_metadata(stream)
        _skip_metadata(stream)
    if not is_mesh:
        return int.from_bytes(stream.read(4), "little")
    if (major, minor) < (2, 2):
        # The first releases laid a mesh's counts out in several ways.
        return 0
    if is_edgebreaker:
        stream.read(1)
        points, faces = _varint(stream), _varint(stream)
    else:
        faces, points = _varint(stream), _varint(stream)
    # A surface has about two triangles for each vertex.
    return max(points, faces // 2)


def _skip_metadata(stream: io.BytesIO) -> None:
    for _entry in range(_varint(stream)):
        stream.read(_byte(stream))
        stream.read(_varint(stream))
    for _nested in range(_varint(stream)):
        stream.read(_byte(stream))
        _skip_metadata(stream)


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        value |= ((byte := _byte(stream)) & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _byte(stream: io.BytesIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("its Draco data is cut short")
    return byte[0]
