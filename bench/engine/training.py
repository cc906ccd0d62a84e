"""Trains a detector's stages in order, on one device or several."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pytorch_lightning as lightning
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from bench.devices.allocator import keep_freed_memory
from bench.devices.ranks import LOST, Ranks
from bench.devices.stopping import interruptible
from bench.engine.job import Job
from bench.engine.stage_module import StageModule
from bench.errors import require_private
from bench.geometry.precision import full_precision, has_fast_bfloat16
from bench.methods.detector import Detector, Stage
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import load_weights

log = logging.getLogger(__name__)


def train(job: Job) -> Checkpoint:
    """Trains the job's stages from its start, or from its folder's checkpoint if there is one."""
    keep_freed_memory()
    detector, ranks, state, path = job.detector, job.ranks, job.start, job.folder.checkpoint
    if stored := ranks.broadcast(lambda: Checkpoint.load(path) if path.exists() else None):
        state = stored
        ranks.all_gather(lambda: load_weights(detector, state.weights, path))
    for stage in detector.stages():
        module = StageModule(job, stage, state)
        if stage.name not in job.stages or module.first >= module.total:
            continue
        verb = f"Resuming at step {module.first}" if module.first else "Training"
        where = f"{ranks.size} × {job.device}" if ranks.size > 1 else job.device
        log.info(f"{verb}: stage {stage.name}, {module.total} steps on {where}.")
        if (size := stage.schedule.batch_size) < ranks.size:
            log.warning(
                f"The batch_size of stage {stage.name} is {size}, which leaves "
                f"{ranks.size - size} of {ranks.size} devices idle. Raise it to use them."
            )
        with _only_learning(detector, stage), _quiet_lightning(), module.progress, interruptible():
            _fit(job, module)
        if ranks.size > 1:
            # Each process has gathered normalisation statistics of its own.
            detector.load_state_dict(ranks.broadcast(detector.cpu().state_dict))
    detector.to(job.device).eval()
    return state


class _Started(LightningEnvironment):
    """Shows Lightning each running process as a node with one device, so that it starts none."""

    def __init__(self, ranks: Ranks) -> None:
        super().__init__()
        self._rank = ranks.rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return self._rank

    def teardown(self) -> None:
        """Leaves the launcher's variables for the next stage."""


def _fit(job: Job, module: StageModule) -> None:
    mixed = job.config.settings.train.precision == "mixed" and has_fast_bfloat16(job.device)
    shared = partial(DDPStrategy, find_unused_parameters=True, broadcast_buffers=False)
    trainer = lightning.Trainer(
        accelerator=job.device.type,
        strategy=shared() if job.ranks.size > 1 else "auto",
        devices=[torch.cuda.current_device()] if job.device.type == "cuda" else 1,
        num_nodes=job.ranks.size,
        precision="bf16-mixed" if mixed else "32-true",
        max_epochs=1,
        accumulate_grad_batches=module.parts,
        barebones=True,
        use_distributed_sampler=False,
        plugins=[_Started(job.ranks)],
    )
    require_private("pytorch-lightning", trainer, "_signal_connector.register_signal_handlers")
    # Lightning's SIGTERM handler would exchange messages between the processes out of turn.
    trainer._signal_connector.register_signal_handlers = module.stop.listen  # type: ignore[method-assign]
    try:
        with module.within_memory(), full_precision():
            trainer.fit(module)
    except SystemExit:
        # That is Lightning's answer to a KeyboardInterrupt.
        raise KeyboardInterrupt from None
    except RuntimeError as error:
        if "gloo/transport" in str(error) or isinstance(error, torch.distributed.DistError):
            raise job.ranks.fault(LOST) from error
        raise


@contextmanager
def _only_learning(detector: Detector, stage: Stage) -> Iterator[None]:
    own = set(stage.module.parameters())
    others = [each for each in detector.parameters() if each.requires_grad and each not in own]
    detector.eval()
    for parameter in others:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in others:
            parameter.requires_grad_(True)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Silences Lightning's banners and tips, which concern choices that the user cannot make."""
    for name in "pytorch_lightning", "lightning_fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        yield
