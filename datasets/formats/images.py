"""The pixels of depth and colour images, as they are stored."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bench.files import reading

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

PICTURE = (
    "it is an 8-bit or colour picture, not a depth image. Give the 16-bit depth image as the scan, "
    "and its picture with `--color`"
)


def read_depth(path: Path) -> np.ndarray:
    """(H, W) integers or floats."""
    with _opened(path, "a PNG, a PGM, or a TIFF of integers or 32-bit floats") as image:
        if not _is_deep(image):
            raise ValueError(PICTURE)
        if (frames := getattr(image, "n_frames", 1)) > 1:
            raise ValueError(f"it holds {frames} images. Save each in a file of its own")
        decoder, _, _, arguments = image.tile[0]
        depth = np.asarray(image)
    if decoder in ("ppm", "ppm_plain") and isinstance(arguments, tuple):
        # Pillow stretches a PGM so that the maximum in its header becomes 65535.
        return np.rint(depth * (arguments[-1] / 65535)).astype(np.uint16)
    return depth


def read_color(path: Path) -> np.ndarray:
    """(H, W, 3) bytes. Any EXIF orientation is ignored, as the sensor's depth has none."""
    with reading(path, SyntaxError), _opened(path, "a PNG, JPEG or other common image") as image:
        if _is_deep(image):
            raise ValueError("it looks like a depth image. Give `--color` the picture")
        return np.asarray(image.convert("RGB"))


def _is_deep(image: ImageFile) -> bool:
    return image.mode.startswith(("I", "F"))


@contextmanager
def _opened(path: Path, expected: str) -> Iterator[ImageFile]:
    from PIL import Image

    # Pillow warns of damaged tags, and of sizes that are half of what it refuses.
    with warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(path, formats=("PNG", "PPM", "TIFF", "JPEG", "BMP", "WEBP")) as image:
                yield image
        except Image.UnidentifiedImageError as error:
            raise ValueError(f"it is not {expected}") from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"it has too many pixels ({error})") from error
