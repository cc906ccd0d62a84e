"""NumPy's `.npz` archives, which may be damaged or someone else's."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

from numpy.lib.npyio import NpzFile

from bench import limits
from bench.files import reading

NUMPY_FAULTS = EOFError, SyntaxError, TokenError, BadZipFile, zlib.error, RuntimeError, TypeError


@contextmanager
def opened_archive(path: Path, most: int = limits.PARSED_BYTES) -> Iterator[NpzFile]:
    """Opens an archive without allowing pickles. Errors within the block name the file."""
    with reading(path, *NUMPY_FAULTS), path.open("rb") as file, NpzFile(file) as archive:
        assert archive.zip is not None
        limits.check(sum(each.file_size for each in archive.zip.infolist()), most, "unpacked bytes")
        yield archive
