"""The scans that a user hands over, as files or arrays, with what the user says of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.formats.depth import Camera, parse_intrinsics
from bench.datasets.formats.point_arrays import from_array
from bench.datasets.formats.raw import RawScan
from bench.errors import UserError, unknown
from bench.files import user_path
from bench.geometry.coordinates import AXES, Coordinates, parse_units

type Scan = Path | str | np.ndarray
type Intrinsics = str | Sequence[float]


@dataclass(frozen=True, eq=False)
class ScanSource:
    scan: Path | np.ndarray
    name: str
    """What messages call it."""
    units: str | float | None
    up: str | None
    """A name in `AXES`."""
    camera: Camera | None

    @classmethod
    def of(
        cls,
        scan: Scan,
        units: str | float | None = None,
        up: str | None = None,
        intrinsics: Intrinsics | None = None,
        color: Path | str | None = None,
    ) -> ScanSource:
        """`auto` is the same as None."""
        units = None if units in (None, "auto") else parse_units(units)
        if (up := (up or "auto").strip().lower().replace("−", "-").removeprefix("+")) not in _UPS:
            raise UserError(unknown("up axis", up, _UPS))
        camera = None
        if intrinsics is not None:
            unit = Coordinates(units).metres if units else None
            camera = Camera(parse_intrinsics(intrinsics), user_path(color) if color else None, unit)
        elif color:
            raise UserError("--color is for a depth image, which needs --intrinsics FX,FY,CX,CY.")
        own = user_path(scan) if isinstance(scan, Path | str) else scan
        name = str(own) if isinstance(own, Path) else "the array"
        return cls(own, name, units, None if up == "auto" else up, camera)

    def read(self) -> RawScan:
        """The scan. Its `units` are the user's, or else the header's, if either says."""
        if isinstance(self.scan, Path):
            raw = read_raw(self.scan, self.camera)
        else:
            try:
                raw = from_array(self.scan, self.camera)
            except (ValueError, TypeError, RuntimeError) as error:
                raise UserError(f"Cannot read {self.name}: {error}.") from error
        # The camera has already turned a depth image's values into metres.
        return raw if raw.is_depth_image else replace(raw, units=self.units or raw.units)

    def assumed(self, raw: RawScan) -> Coordinates:
        """Its frame, if nothing is found out: metres with z up, unless it or the user says else."""
        return Coordinates.along(self.up or raw.up or "z", raw.units or "m")


_UPS = "auto", *AXES


def named_sources(
    scans: Scan | Iterable[Scan],
    units: str | float | None = None,
    up: str | None = None,
    intrinsics: Intrinsics | None = None,
    colors: Path | str | Sequence[Path | str] = (),
) -> dict[str, ScanSource]:
    """A file is named by its stem, or by its path where stems clash, and an array by its place."""
    listed: list[Any] = [scans] if _is_one(scans) else list(cast(Iterable[Scan], scans))
    colors = [colors] if isinstance(colors, Path | str) else list(colors or ())
    if not listed:
        raise UserError("Give at least one scan.")
    if colors and len(colors) != len(listed):
        raise UserError(
            f"There are {len(listed)} scans, and {len(colors)} colour images. Give --color once "
            "for each, in their order."
        )
    sources = [
        ScanSource.of(scan, units, up, intrinsics, color)
        for scan, color in zip_longest(listed, colors)
    ]
    stems = Counter(path.stem for path in {s.scan for s in sources if isinstance(s.scan, Path)})
    named = {}
    for place, source in enumerate(sources):
        if isinstance(path := source.scan, Path):
            named[path.stem if stems[path.stem] == 1 else str(path)] = source
        else:
            named[f"array {place}"] = replace(source, name=f"array {place}")
    return named


def _is_one(scans: Any) -> bool:
    """A path, an array or a tensor, or a list of points."""
    first = scans[0] if isinstance(scans, list | tuple) and scans else None
    is_point = isinstance(first, list | tuple) and all(isinstance(each, Real) for each in first)
    return is_point or isinstance(scans, Path | str) or hasattr(scans, "shape")
