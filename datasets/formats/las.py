"""LAS and LAZ files. Their libraries trust a file's counts, and hang or abort on wrong ones."""

from pathlib import Path

import numpy as np

from bench import limits
from bench.datasets.formats.colors import any_colors
from bench.datasets.formats.las_units import stated_units
from bench.datasets.formats.raw import RawScan, extra

_RECORD_COUNT_AT, _RECORD_BYTES = 100, 54


def read_las(path: Path) -> RawScan:
    laspy, size = extra("laspy", "las", path), path.stat().st_size
    if _whole(path, _RECORD_COUNT_AT, 4) not in range(size // _RECORD_BYTES):
        raise ValueError("its header is damaged, or it is not LAS")
    # The parallel decompressor would allocate whatever a chunk claims to hold.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as file:
        limits.check(announced := file.header.point_count, limits.POINTS, "points")
        if file.header.are_points_compressed:
            extra("lazrs", "las", path)
            _check_chunks(path, file.header.offset_to_point_data, size)
        try:
            cloud = file.read_points(announced)
        except BaseException as error:
            if type(error).__name__ != "PanicException":
                raise
            raise ValueError("its compressed points are damaged") from error
        if len(cloud) != announced:
            raise ValueError(f"it announces {announced} points but has {len(cloud)}")
        # Extended records follow the points, and may hold the coordinate system.
        if file.header.number_of_evlrs * _RECORD_BYTES <= size - file.header.start_of_first_evlr:
            file.read_evlrs()
    has_color = "red" in cloud.point_format.dimension_names
    colors = np.column_stack([cloud.red, cloud.green, cloud.blue]) if has_color else None
    points = np.column_stack([cloud.x, cloud.y, cloud.z])
    # Many formats have colour fields whether or not anything fills them.
    colors = any_colors(colors) if colors is not None and colors.any() else None
    return RawScan(points, colors, units=stated_units(file.header, points, path))


def _check_chunks(path: Path, points_at: int, size: int) -> None:
    """The points begin with the place of the chunk table. A streaming writer puts it last."""
    table = _whole(path, points_at, 8)
    table = table if table > points_at else _whole(path, size - 8, 8)
    if points_at < table < size and _whole(path, table + 4, 4) not in range(size):
        raise ValueError("its table of chunks is damaged")


def _whole(path: Path, at: int, length: int) -> int:
    with path.open("rb") as file:
        file.seek(at)
        return int.from_bytes(file.read(length), "little", signed=True)
