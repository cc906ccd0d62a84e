"""Gaussian splats in a PLY, as the points at their centres (Kerbl et al., 2023)."""

from collections.abc import Mapping

import numpy as np

from bench.datasets.formats.raw import RawScan, from_named

PACKED_SUFFIXES = ".splat", ".ksplat", ".spz", ".sog"
PACKED_REMEDY = "it holds compressed Gaussian splats. Export them as an uncompressed PLY"

_HARMONICS = "f_dc_0", "f_dc_1", "f_dc_2"
_CONSTANT_HARMONIC = 0.5 / np.sqrt(np.pi)
_LEAST_OPACITY = 0.1


def are_splats(columns: Mapping[str, np.ndarray]) -> bool:
    marks = {"f_dc_0"}, {"opacity", "scale_0"}, {"packed_position"}
    return any(mark <= columns.keys() for mark in marks)


def from_splats(columns: Mapping[str, np.ndarray]) -> RawScan:
    """The centres of the splats that can be seen, in their colour averaged over all directions."""
    if "packed_position" in columns:
        raise ValueError(PACKED_REMEDY)
    if "f_offset_0" in columns:
        raise ValueError(
            "it holds Scaffold-GS's anchors, whose Gaussian splats only its network can give. "
            "Export plain splats or a point cloud"
        )
    scan = from_named(columns, list(columns))
    colors = scan.colors
    if columns.keys() >= set(_HARMONICS):
        harmonics = np.nan_to_num(np.column_stack([columns[name] for name in _HARMONICS]))
        colors = (0.5 + _CONSTANT_HARMONIC * harmonics).clip(0, 1).astype(np.float32)
    if "opacity" not in columns or not (faint := _are_faint(columns["opacity"])).any():
        return RawScan(scan.points, colors)
    if faint.all():
        raise ValueError("all of its Gaussian splats are nearly transparent")
    note = f"{np.count_nonzero(faint):,} nearly transparent Gaussian splats were dropped"
    return RawScan(scan.points[~faint], None if colors is None else colors[~faint], notes=(note,))


def _are_faint(opacity: np.ndarray) -> np.ndarray:
    """Opacity is a logit, but converters also store it as a byte, or from 0 to 1."""
    if opacity.dtype == np.uint8:
        return opacity < 255 * _LEAST_OPACITY
    if ((opacity >= 0) & (opacity <= 1)).all() and opacity.any():
        return opacity < _LEAST_OPACITY
    return opacity < np.log(_LEAST_OPACITY / (1 - _LEAST_OPACITY))
