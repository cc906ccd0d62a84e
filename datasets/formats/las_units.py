"""The unit of length in a LAS file's coordinate system, which is WKT or GeoTIFF's keys."""

from contextlib import suppress
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.formats.raw import extra
from bench.datasets.formats.units import IN_DEGREES, common_unit
from bench.geometry.coordinates import METRES

_MODEL_TYPE, _GEOGRAPHIC = 1024, 2
_GEODETIC_CRS, _PROJECTED_CRS, _PROJECTED_UNITS = 2048, 3072, 3076
_VERTICAL_CRS, _VERTICAL_UNITS = 4096, 4099
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "ft", 1025: "mm", 1033: "cm", 9036: "km", 9096: "yd"}
"""EPSG's codes. The US survey foot, 9003, is longer than the foot by two parts in a million."""
_MOST_DEGREES = 0.5


def stated_units(header: Any, points: np.ndarray, path: Path) -> str | None:
    """The unit that laspy's `header` gives to `points`, if it has one that can be read."""
    records = [*header.vlrs, *(header.evlrs or ())]
    records = [each for each in records if each.user_id == "LASF_Projection"]
    if not records or not len(points):
        return None
    pyproj = extra("pyproj", "las", path)
    keys = {key.id: key.value_offset for each in records for key in getattr(each, "geo_keys", ())}
    texts = [each.string for each in records if getattr(each, "string", None)]
    units = (_axis_units(pyproj, texts[0]) if texts else []) or _key_units(pyproj, keys)
    if "deg" not in units:
        return common_unit(units)
    if np.ptp(points[:, :2], axis=0).max() < _MOST_DEGREES:
        raise ValueError(IN_DEGREES)
    # No building spans 50 km, so these are local coordinates under a writer's default system.
    return None


def _key_units(pyproj: Any, keys: dict[int, int]) -> list[str | None]:
    """A key for the unit overrides the unit that a system's code implies."""

    def unit(units_key: int, system: int) -> str | None:
        implied = next(iter(_axis_units(pyproj, system)), None)
        return _UNIT_CODES.get(keys.get(units_key, 0), implied)

    if keys.get(_MODEL_TYPE) == _GEOGRAPHIC:
        return ["deg"]
    return [
        unit(_PROJECTED_UNITS, keys.get(_PROJECTED_CRS, keys.get(_GEODETIC_CRS, 0))),
        unit(_VERTICAL_UNITS, keys.get(_VERTICAL_CRS, 0)),
    ]


def _axis_units(pyproj: Any, system: str | int) -> list[str | None]:
    """The unit of each axis of a system that is given as WKT or by its EPSG code."""
    # A system of the user's own, or a placeholder, states nothing.
    with suppress(pyproj.exceptions.CRSError):
        crs = (pyproj.CRS.from_wkt if isinstance(system, str) else pyproj.CRS.from_epsg)(system)
        if crs.is_geographic:
            return ["deg"]
        return [_symbol(axis.unit_conversion_factor) for axis in crs.axis_info]
    return []


def _symbol(metres: float) -> str | None:
    known = METRES | {"km": 1000, "yd": 0.9144}
    return next((key for key in known if isclose(known[key], metres, rel_tol=1e-4)), None)
