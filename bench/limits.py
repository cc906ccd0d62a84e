"""How much input is too much. Each limit is far above real use, and is checked before the work."""

from bench.errors import InvalidData

POINTS = 200_000_000
"""The most points in a scan."""
BOXES = 200_000
"""The most boxes in a scene, true or detected."""
BOX_PAIRS = 200_000_000
"""The most pairs of boxes in one IoU matrix."""
FILE_BYTES = 16 * 10**9
PARSED_BYTES = 4 * 10**9
"""The size limit of a file that is read whole, such as JSON, and of an unpacked archive."""
SETTINGS_BYTES = 10**6
SETTINGS_VALUES = 100_000
"""The most values in a YAML file, whose references can repeat a value without end."""


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidData(f"{count:,} {what} are more than the limit of {limit:,}")
