"""Chooses a scan file's reader by its suffix. Each reader raises whatever its library does."""

from collections.abc import Callable
from pathlib import Path

from bench.datasets.formats.depth import IMAGE_SUFFIXES, Camera, read_depth_image
from bench.datasets.formats.draco import read_drc
from bench.datasets.formats.e57 import read_e57
from bench.datasets.formats.float_columns import read_bin
from bench.datasets.formats.gltf import read_gltf
from bench.datasets.formats.las import read_las
from bench.datasets.formats.obj import read_obj
from bench.datasets.formats.pcd import read_pcd
from bench.datasets.formats.ply import read_ply
from bench.datasets.formats.point_arrays import read_npy
from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.splats import PACKED_REMEDY, PACKED_SUFFIXES
from bench.datasets.formats.text import read_text_scan
from bench.errors import UserError, unknown
from bench.files import reading

READERS: dict[str, Callable[[Path], RawScan]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    ".obj": read_obj,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".drc": read_drc,
    ".npy": read_npy,
    ".bin": read_bin,
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".asc"), read_text_scan),
}
"""Depth images are left out, since a picture in a folder of scans is seldom a scan."""


def check_format(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the scan files, as in {path / '*.ply'}.")
    if path.suffix.lower() in PACKED_SUFFIXES:
        raise UserError(f"Cannot read {path}: {PACKED_REMEDY}.")
    if path.suffix.lower() not in (known := [*READERS, *IMAGE_SUFFIXES]):
        raise UserError(f"{path}: {unknown('scan format', path.suffix, known)}")
    with reading(path):
        if not path.stat().st_size:
            raise ValueError("it is empty")


def read_raw(path: Path, camera: Camera | None = None) -> RawScan:
    """The scan as its file has it. Only a depth image uses the `camera`."""
    check_format(path)
    suffix = path.suffix.lower()
    with reading(path):
        try:
            if suffix in IMAGE_SUFFIXES:
                raw = read_depth_image(path, camera)
            else:
                raw = read_npy(path, camera) if suffix == ".npy" else READERS[suffix](path)
        except UserError, OSError, ValueError, MemoryError:
            raise
        except Exception as error:
            # Several libraries, each with exceptions of its own for a damaged file.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise ValueError(
                f"it is damaged, or not {path.suffix[1:].upper()} ({cause})"
            ) from error
        faces, count = raw.faces, len(raw.points)
        if raw.points.shape[1:] != (3,) or (faces is not None and faces.shape[1:] != (3,)):
            raise ValueError("a vertex or a face is cut short")
        if faces is not None and (faces.min(initial=0) < 0 or faces.max(initial=0) >= count):
            raise ValueError("a face names a vertex that is not there")
    return raw
