"""Opens what `torch.save` wrote, in either of its formats, without running anything in it."""

import io
import pickle
from collections import OrderedDict
from types import SimpleNamespace
from typing import IO, Any
from zipfile import ZipFile

import torch

from bench import limits
from bench.errors import InvalidData

_BUILT = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}


class _Inert(dict[Any, Any]):
    """Stands for every other class and function that a pickle names, and for what they give."""

    def __init__(self, first: object = None, *_: object, **__: object) -> None:
        """Keeps the items of a dictionary, such as MMEngine's `ConfigDict`, and nothing else."""
        super().__init__(first if isinstance(first, dict) else {})

    def __call__(self, *_: object, **__: object) -> None:
        """Does nothing, as do the calls with which pickle fills an object."""

    __setstate__ = append = extend = add = __call__
    __hash__ = object.__hash__  # type: ignore[assignment]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _BUILT.get((module, name), _Inert)


def _load(file: IO[bytes], **options: Any) -> Any:
    return _Unpickler(file, **options).load()


def load_tensors(content: bytes) -> Any:
    """Tensors, built-in containers and plain values. Any other object becomes a dictionary.

    torch's own `weights_only` refuses a whole file for one such object, as MMEngine's files have.
    """
    try:
        if content.startswith(b"PK"):
            _check_archive(content)
        pickling = SimpleNamespace(__name__=__name__, Unpickler=_Unpickler, load=_load)
        # From memory, since torch would unpack a file on disk that is a tar archive.
        return torch.load(io.BytesIO(content), "cpu", pickling, weights_only=False, mmap=False)
    except MemoryError, InvalidData:
        raise
    # Damage shows as any exception, from within the unpickler.
    except Exception as error:
        raise ValueError("it is damaged, or no checkpoint that torch.save wrote") from error


def _check_archive(content: bytes) -> None:
    archive = ZipFile(io.BytesIO(content))
    size = sum(each.file_size for each in archive.infolist())
    limits.check(size, limits.PARSED_BYTES, "unpacked bytes")
    # That name marks TorchScript, whose code torch would load. Nor does torch test checksums.
    if b"constants.pkl" in content or archive.testzip():
        raise ValueError
