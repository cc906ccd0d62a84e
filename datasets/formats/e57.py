"""E57 files, whose lengths are always metres."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench import limits
from bench.datasets.formats.colors import any_colors
from bench.datasets.formats.raw import RawScan, as_integers_if_whole, extra, joined

_CHANNELS = "colorRed", "colorGreen", "colorBlue"


def read_e57(path: Path) -> RawScan:
    """All of its scans, each moved by its pose."""
    pye57 = extra("pye57", "e57", path)

    class Wide(pye57.E57):  # type: ignore[name-defined]
        def make_buffer(self, field: str, capacity: int, *_: Any, **__: Any) -> Any:
            """pye57's own buffers hold only eight bits of colour."""
            array = np.empty(capacity, np.float64)
            return array, pye57.libe57.SourceDestBuffer(
                self.image_file, field, array, capacity, True, True
            )

    parts = []
    with Wide(str(path)) as file:
        headers = [file.get_header(k) for k in range(file.scan_count)]
        limits.check(sum(each.point_count for each in headers), limits.POINTS, "points")
        for k, header in enumerate(headers):
            fields = file.read_scan(k, colors=True, ignore_missing_fields=True)
            colors = None
            if _CHANNELS[0] in fields:
                colors = _colors(np.column_stack([fields[c] for c in _CHANNELS]), header.node)
            parts.append(RawScan(np.column_stack([fields[f"cartesian{a}"] for a in "XYZ"]), colors))
    return replace(joined(parts), units="m")


def _colors(values: np.ndarray, scan: Any) -> np.ndarray:
    """Scaled by the scan's `colorLimits`, if it has them and keeps to them."""
    if scan.isDefined("colorLimits"):
        low, high = (
            np.array([_number(scan["colorLimits"][channel + end]) for channel in _CHANNELS])
            for end in ("Minimum", "Maximum")
        )
        if (low < high).all() and ((low <= values) & (values <= high)).all():
            return ((values - low) / (high - low)).astype(np.float32)
    return any_colors(as_integers_if_whole(values))


def _number(node: Any) -> float:
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())
