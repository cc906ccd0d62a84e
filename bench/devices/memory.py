"""What to change when a GPU runs out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import torch

from bench.errors import UserError
from bench.methods.detector import Schedule
from bench.settings import walk


@contextmanager
def within_gpu_memory(work: str, model: Any, schedule: Schedule | None = None) -> Iterator[None]:
    """Turns a GPU's out-of-memory error into advice on the `model` settings and `schedule`."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        remedies = [*_smaller_batch(model, schedule), *_fewer_points(model), "use --device cpu"]
        raise UserError(
            f"The GPU ran out of memory {work}. You can {', or '.join(remedies)}."
        ) from error


def _smaller_batch(model: Any, schedule: Schedule | None) -> Iterator[str]:
    if schedule is None or schedule.batch_size == 1:
        return
    for name, value, _ in walk(model):
        group, _, leaf = name.rpartition(".")
        if leaf == "batch_size" and (not group or attrgetter(group)(model) is schedule):
            yield f"lower model.{name} from {value}"
            yield f"split it by raising model.{name.removesuffix(leaf)}micro_batches"
    yield "share the batch with more --devices"


def _fewer_points(model: Any) -> Iterator[str]:
    for name, value, _ in walk(model, "model."):
        if value and name.endswith((".points", ".voxel_size")):
            yield f"{'lower' if name.endswith('points') else 'raise'} {name} from {value}"
