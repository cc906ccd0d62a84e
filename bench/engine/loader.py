"""The data loader, whose workers hand their batches over in memory that is shared and used again.

Through the loader's own pipe, or in a new block for each batch, arriving takes longer than a
GPU's step. This memory is anonymous, so a container's small `/dev/shm` does not limit it.
"""

import mmap
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import cloudpickle
import torch
from torch.utils.data import DataLoader, get_worker_info

from bench.devices.stopping import outlast_one_stop

_AHEAD = 2
"""Batches that each worker keeps ready."""
_SLOT_BYTES = 2**30
"""A slot's address space. Only what a batch fills takes memory."""


@dataclass(frozen=True)
class _Parcel:
    """A pickled batch. Its arrays lie between `bounds` in its step's slot, or else in `head`."""

    step: int
    head: bytes
    bounds: list[int]


class Loader(DataLoader[Any]):
    """Gives `batches[step]` for each step. Each must be `received` before the next but one."""

    def __init__(self, batches: Any, steps: range, workers: int) -> None:
        self._slots: list[mmap.mmap] = []
        if workers and sys.platform == "linux":
            # Where addresses are rationed, the pipe still works.
            with suppress(OSError):
                self._slots = [mmap.mmap(-1, _SLOT_BYTES) for _ in range(workers * _AHEAD + 2)]
        super().__init__(
            _Packing(batches, self._slots),  # type: ignore[arg-type]
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            collate_fn=_as_is,
            worker_init_fn=outlast_one_stop,
            prefetch_factor=_AHEAD if workers else None,
            # Only a forked worker inherits the slots.
            multiprocessing_context="fork" if self._slots else None,
        )

    def received(self, batch: object, pinned: bool) -> Any:
        """Unpacks a batch and copies its arrays out of the slot, into pinned memory if `pinned`."""
        if not isinstance(batch, _Parcel):
            return batch
        if not batch.bounds:
            return pickle.loads(batch.head)
        slot = torch.frombuffer(self._slots[batch.step % len(self._slots)], dtype=torch.uint8)
        arrays = (slot[start:end] for start, end in pairwise(batch.bounds))
        copies = [each.pin_memory().numpy() if pinned else each.numpy().copy() for each in arrays]
        return pickle.loads(batch.head, buffers=copies)


@dataclass(frozen=True)
class _Packing:
    batches: Any
    slots: list[mmap.mmap]

    def __getstate__(self) -> bytes:
        """Uses cloudpickle, since a spawned worker cannot import a dataset's plugin file."""
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __getitem__(self, step: int) -> object:
        batch = self.batches[step]
        if get_worker_info() is None:
            return batch
        buffers: list[pickle.PickleBuffer] = []
        # Plain pickle cannot name a class of a plugin file, which a prepared batch may hold.
        head = cloudpickle.dumps(batch, protocol=5, buffer_callback=buffers.append)
        bounds = list(accumulate((each.raw().nbytes for each in buffers), initial=0))
        if not self.slots or bounds[-1] > _SLOT_BYTES:
            return _Parcel(step, cloudpickle.dumps(batch), [])
        slot = self.slots[step % len(self.slots)]
        for array, (start, end) in zip(buffers, pairwise(bounds), strict=True):
            slot[start:end] = array.raw()
        _give_back(slot, beyond=2 * bounds[-1])
        return _Parcel(step, head, bounds)


def _give_back(slot: mmap.mmap, beyond: int) -> None:
    """Frees the slot's memory past `beyond`, or each slot would grow to the largest batch."""
    if (start := beyond + -beyond % mmap.PAGESIZE) < len(slot):
        with suppress(OSError):
            slot.madvise(mmap.MADV_REMOVE, start)


def _as_is(batch: object) -> object:
    return batch
