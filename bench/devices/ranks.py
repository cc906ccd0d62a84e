"""The processes that share one run, and how they exchange results and errors."""

import atexit
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from bench.devices import machine, slurm
from bench.errors import Echo, UserError
from bench.progress import console

log = logging.getLogger(__name__)

RENDEZVOUS = "BENCH_RENDEZVOUS"
"""The variable that says where the processes meet, if not at MASTER_ADDR."""
LOST = "Another process of this run stopped. The same command resumes."
_NETWORK_REMEDY = (
    "Check that all have started and can reach MASTER_ADDR. Where a machine's name resolves to "
    "loopback, set GLOO_SOCKET_IFNAME to the network interface that joins them, such as eth0."
)
# Some wait while another prepares a whole dataset.
_PATIENCE = timedelta(days=2)


@dataclass(frozen=True)
class Ranks:
    """One process's place among them. Rank 0 is the main one: it alone prints and writes files."""

    rank: int = 0
    size: int = 1
    local: int = 0
    """The local rank: its number among the processes on this machine."""
    group: Any = None

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def shard[T](self, items: Sequence[T]) -> Sequence[T]:
        """Returns this process's part of `items`. Each item goes to exactly one process."""
        return items[self.rank :: self.size]

    def fault(self, message: str) -> UserError:
        """Makes an error for every process to raise, which only the main one reports."""
        return (UserError if self.is_main else Echo)(message)

    def all_gather[T](self, work: Callable[[], T]) -> list[T]:
        """Runs `work` in each process and returns all results. A `UserError` is raised in all."""
        if self.size == 1:
            return [work()]
        outcomes, own = [None] * self.size, _outcome(work)
        return self._exchanged(outcomes, distributed.all_gather_object, own)

    def broadcast[T](self, work: Callable[[], T]) -> T:
        """Only rank 0 does the `work`, and all processes get its result."""
        if self.size == 1:
            return work()
        outcomes = [_outcome(work) if self.is_main else None]
        return self._exchanged(outcomes, distributed.broadcast_object_list, 0)[0]

    def _exchanged(self, outcomes: list[Any], exchange: Any, argument: object) -> list[Any]:
        try:
            exchange(outcomes, argument, self.group)
        except RuntimeError as error:
            raise self.fault(LOST) from error
        for outcome in outcomes:
            if isinstance(outcome, UserError):
                raise self.fault(str(outcome))
        return outcomes

    def after_one_per_machine[T](self, work: Callable[[], T]) -> T:
        """Each machine's first process does the `work` before its others, and fills the caches."""
        own: list[T] = []
        self.all_gather(lambda: None if self.local else own.append(work()))
        self.all_gather(lambda: own.append(work()) if self.local else None)
        return own[0]


ALONE = Ranks()


def _outcome[T](work: Callable[[], T]) -> T | UserError:
    try:
        return work()
    except UserError as error:
        return error


def launched() -> Ranks:
    """Returns this process's rank if torchrun or srun started several, and else `ALONE`."""
    get = os.environ.get
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        place = get("RANK"), get("WORLD_SIZE"), get("LOCAL_RANK")
    elif slurm.is_task():
        tasks = get("SLURM_STEP_NUM_TASKS") or get("SLURM_NTASKS")
        place = get("SLURM_PROCID"), tasks, get("SLURM_LOCALID")
    else:
        return ALONE
    rank, size, local = (int(each or 0) for each in place)
    return Ranks(rank, size, local) if size > 1 else ALONE


def join(device: torch.device) -> Ranks:
    """Meets the other processes, if there are any, and takes this one's GPU and cores."""
    if (place := launched()) is ALONE:
        return place
    console.quiet = not place.is_main
    machine.share_cores()
    if device.type == "cuda":
        if machine.processes() > (gpus := torch.cuda.device_count()):
            raise place.fault(f"This machine has {gpus} GPUs. Start one process for each.")
        # SLURM may show each task only its own GPU.
        torch.cuda.set_device(place.local % gpus)
    try:
        if not distributed.is_initialized():
            log.info(f"Waiting for all {place.size} processes.")
            backend = "nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(
                backend, _meeting_point(), world_size=place.size, rank=place.rank
            )
            atexit.register(leave)
        group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    except (RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        # A ValueError is about the variables, and names the one that is missing.
        remedy = "" if isinstance(error, ValueError) else f" {_NETWORK_REMEDY}"
        raise UserError(
            f"The {place.size} processes of this run cannot meet: {cause}.{remedy}"
        ) from error
    return Ranks(place.rank, place.size, place.local, group)


def leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _meeting_point() -> str:
    variables = os.environ
    if "RANK" not in variables:
        from pytorch_lightning.plugins.environments import SLURMEnvironment

        nodes = variables.get("SLURM_STEP_NODELIST") or variables.get("SLURM_NODELIST", "localhost")
        variables.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
        step = 16 * int(variables.get("SLURM_JOB_ID", 0)) + int(variables.get("SLURM_STEP_ID", 0))
        variables.setdefault("MASTER_PORT", str(15_000 + step % 15_000))
    return variables.get(RENDEZVOUS, "env://")
