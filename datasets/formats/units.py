"""The one unit of a scan whose header states a unit for each axis."""

from collections.abc import Iterable

from bench.files.dialects import UNIT_SYMBOLS
from bench.geometry.coordinates import METRES

IN_DEGREES = (
    "its x and y are degrees of longitude and latitude. Export it in a projected coordinate "
    "system, such as UTM"
)


def common_unit(symbols: Iterable[str | None]) -> str | None:
    """A key of `METRES`, or None if no symbol is a unit.

    Mixed units are refused, because boxes are given in the scan's own coordinates, where a turned
    box would be sheared.
    """
    units = list(dict.fromkeys(each for each in symbols if each in UNIT_SYMBOLS))
    if "deg" in units:
        raise ValueError(IN_DEGREES)
    if len(units) > 1:
        raise ValueError(
            f"its header gives its axes different units, {units[0]} and {units[1]}. Export it with "
            "one unit for x, y and z"
        )
    if units and units[0] not in METRES:
        raise ValueError(f"its header says {units[0]}. Export it in one of {', '.join(METRES)}")
    return units[0] if units else None
