"""Training a finished run on to more epochs, as a new run: `--continue`."""

from collections.abc import Mapping

from bench.config import Config
from bench.errors import UserError
from bench.methods.detector import Detector
from bench.results.result import Result
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

_REMEDY = "To start a new training from its weights, give --init in place of --continue."


def carried_on(
    detector: Detector,
    config: Config,
    data: TrainingData,
    source: RunFolder,
    lengths: Mapping[str, int],
) -> Checkpoint:
    """Loads the weights of `source`, and returns how far it came, without an optimiser state.

    `lengths` has the steps that each stage to train is to end at.
    """
    _require_same_training(config, data, source)
    if not lengths:
        raise UserError(f"{config.method.name} does not learn, so there is nothing to continue.")
    source.load_model(detector)
    result = Result.read(source.path)
    start = Checkpoint(log=result.training_log())
    start.peak_memory_gb = result.content.timing.peak_memory_gb or 0
    for stage, cost in result.content.stages.items():
        start.steps[stage], start.seconds[stage] = int(cost["steps"] or 0), cost["seconds"] or 0
    for stage, length in lengths.items():
        if length <= (done := start.steps.get(stage, 0)):
            raise UserError(
                f"The stage {stage} of {source.path} has done {done} steps, and this would end it "
                f"at {length}. Give more --epochs: they count from the start of that run."
            )
    return start


def _require_same_training(config: Config, data: TrainingData, source: RunFolder) -> None:
    """Steps and epochs add up only if they are of one model, on the same batches."""
    earlier = source.read_training_data()
    if earlier.selection:
        raise UserError(f"{source.path} holds the best weights of a run, not its last. {_REMEDY}")
    if earlier.digest != data.digest or earlier.scans not in (None, data.scans):
        raise UserError(f"{source.path} was trained on other scenes or labels. {_REMEDY}")
    for name, theirs, own in config.changes(source.trained_config(), source.task):
        free = config.is_of_a_schedule(name) or name.startswith(("train.", "augment."))
        if not free or name.endswith(".batch_size"):
            raise UserError(f"{source.path} was trained with {name}={theirs}, not {own}. {_REMEDY}")
