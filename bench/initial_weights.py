"""Starting from another run: `--init`, and `--stages` to keep some of its stages as they are."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from bench.checkpoint import Checkpoint
from bench.config import Config
from bench.digests import digest
from bench.errors import UserError, unknown
from bench.files import reading, user_path
from bench.methods.detector import Detector
from bench.run_folder import RunFolder, TrainingData

log = logging.getLogger(__name__)


def initial_run(config: Config) -> RunFolder | None:
    """A folder of several seeds stands for the one with this run's seed."""
    train = config.settings.train
    if train.afresh and train.stages is None:
        raise UserError("train.afresh needs --stages: the ones that start from random weights.")
    if train.init is None:
        if train.stages is not None:
            raise UserError("--stages needs --init: a run from which to keep the other stages.")
        return None
    own_seed = user_path(train.init) / f"seed{config.settings.seed}"
    source = RunFolder.finished(own_seed if own_seed.is_dir() else train.init)
    if (method := source.read_results()["method"]) != config.method.name:
        raise UserError(
            f"{source.path} is a run of {method}. Start from one of {config.method.name}."
        )
    if train.stages is not None:
        _require_same_settings(config, source, train.stages)
    return source


def _require_same_settings(config: Config, source: RunFolder, learning: Sequence[str]) -> None:
    """Weights mean nothing under another voxel size or radius, although their shapes would fit."""
    free = tuple(f"model.{stage}." for stage in learning)
    for name, theirs, own in config.changes(source.config):
        if name.startswith("model.") and not name.startswith(free) and ".schedule." not in name:
            raise UserError(
                f"The stages to keep were trained with {name}={theirs}, not {own}. Give "
                f"--config {source.config}, or leave out --stages."
            )


def learning_stages(config: Config, detector: Detector) -> Sequence[str]:
    names, chosen = [stage.name for stage in detector.stages()], config.settings.train.stages
    if chosen is None:
        return names
    for name in chosen or [""]:
        if name not in names:
            raise UserError(unknown(f"stage of {config.method.name}", name, names))
    return chosen


def initialise(
    detector: Detector, source: RunFolder, learning: Sequence[str], afresh: bool
) -> Checkpoint:
    """Loads what fits, and returns the steps and seconds that the kept stages took.

    A stage that learns takes parameters alone: its buffers, such as anchors, follow its own data
    and settings. A kept stage takes everything, and must fit whole.
    """
    stored, figures, start = source.read_weights(), source.read_results()["stages"], Checkpoint()
    own = detector.state_dict(keep_vars=True)
    fitting = {name for name in own if name in stored and stored[name].shape == own[name].shape}
    parameters = dict(detector.named_parameters())
    taken = set() if afresh else fitting & parameters.keys()
    kept = [stage for stage in detector.stages() if stage.name not in learning]
    if kept and tuple(source.read_training_data().task.classes) != tuple(detector.task.classes):
        raise UserError(
            f"{source.path} has other classes, so every stage must learn. Leave out --stages."
        )
    prefixes = {module: name and name + "." for name, module in detector.named_modules()}
    for stage in kept:
        names = {
            name for name in (*own, *stored) if name.startswith(prefixes.get(stage.module, ""))
        }
        if stage.name not in figures or names - fitting:
            raise UserError(
                f"The stage {stage.name} of {source.path} does not fit these settings. Use that "
                "run's settings for it, or add it to --stages."
            )
        taken |= names
        start.steps[stage.name] = figures[stage.name]["steps"]
        start.seconds[stage.name] = figures[stage.name]["seconds"]
    if not taken:
        raise UserError(f"None of the weights of {source.path} fit these settings.")
    detector.load_state_dict({name: stored[name] for name in taken}, strict=False)
    if not afresh and (fresh := [name for name in parameters if name not in taken]):
        log.warning(
            f"{len(fresh)} of {len(parameters)} weight tensors are not in {source.path} with this "
            f"shape, and start afresh: {', '.join(fresh[:4])}{', ...' * (len(fresh) > 4)}"
        )
    return start


def with_history(data: TrainingData, source: RunFolder) -> TrainingData:
    """Scenes that the first weights saw count as trained on."""
    with reading(source.model):
        weights = digest(source.model.read_bytes())
    return replace(data, init=weights, earlier_scenes=source.read_training_data().seen())
