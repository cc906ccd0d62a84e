"""How a batch travels from a loader's worker to the training process."""

import pickle
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import get_worker_info

_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Parcel:
    """A pickle whose arrays lie in one block of shared memory. None is copied on arrival."""

    head: bytes
    block: Tensor
    spans: list[slice]

    @classmethod
    def of(cls, content: object) -> "Parcel":
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(content, protocol=5, buffer_callback=buffers.append)
        arrays = [each.raw() for each in buffers]
        padded = (len(each) + -len(each) % _ALIGNMENT for each in arrays)
        *starts, size = accumulate(padded, initial=0)
        spans = [slice(at, at + len(each)) for at, each in zip(starts, arrays, strict=True)]
        block = torch.empty(size, dtype=torch.uint8).share_memory_()
        for span, array in zip(spans, arrays, strict=True):
            block.numpy().data[span] = array
        return cls(head, block, spans)

    def pin_memory(self) -> "Parcel":
        """The loader calls this in a thread of its own. A GPU then reads the arrays in place."""
        return replace(self, block=self.block.pin_memory())


def packed(batch: object) -> object:
    """Where shared memory is short, as in a container's 64 MB, a batch takes the loader's pipe."""
    if not get_worker_info():
        return batch
    try:
        return Parcel.of(batch)
    except RuntimeError:
        return batch


def unpacked(batch: object) -> Any:
    if not isinstance(batch, Parcel):
        return batch
    block = batch.block.numpy()
    return pickle.loads(batch.head, buffers=[block[span] for span in batch.spans])
