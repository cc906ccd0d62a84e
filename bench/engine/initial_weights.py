"""Starting from another run: `--init`, and `--stages` to keep some of its stages as they are."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from bench.config import Config, is_schedule, read_config
from bench.digests import digest
from bench.engine.transfer import carried_over
from bench.errors import UserError, unknown
from bench.files import reading
from bench.files.names import places
from bench.methods.detector import Detector
from bench.settings import flattened
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)


def initial_run(config: Config) -> RunFolder | None:
    """Returns the run that `train.init` names, if any. Of several seeds, it takes this run's."""
    train = config.settings.train
    if train.afresh and train.stages is None:
        raise UserError("train.afresh needs --stages: the ones that start from random weights.")
    if train.init is None:
        if train.stages is not None:
            raise UserError("--stages needs --init: a run from which to keep the other stages.")
        return None
    source = RunFolder.finished(train.init, config.settings.seed)
    if (method := read_config(source.config).get("method")) != config.method.name:
        raise UserError(
            f"{train.init} is a run of {method}, whose weights do not fit {config.method.name}. "
            f"Leave out --init, or give it a run of {config.method.name}."
        )
    if train.stages is not None:
        _require_kept_settings(config, source, train.stages)
    return source


def _require_kept_settings(config: Config, source: RunFolder, learning: Sequence[str]) -> None:
    """Refuses changed settings of kept stages, such as a voxel size, even if the shapes fit."""
    free = tuple(f"model.{stage}." for stage in learning)
    for name, theirs, own in config.changes(read_config(source.config), source.config):
        if name.startswith("model.") and not name.startswith(free) and not is_schedule(name):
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
    detector: Detector, config: Config, source: RunFolder, learning: Sequence[str]
) -> Checkpoint:
    """Loads what fits, and returns the steps and seconds that the kept stages took.

    A kept stage takes everything, and must fit whole.
    """
    stored, start, afresh = source.read_weights(), Checkpoint(), config.settings.train.afresh
    figures = results.stages if (results := source.read_results()) else {}
    own = detector.state_dict(keep_vars=True)
    fitting = {name for name in own if name in stored and stored[name].shape == own[name].shape}
    parameters = dict(detector.named_parameters())
    taken = {} if afresh else carried_over(detector, config, source)
    kept = [stage for stage in detector.stages() if stage.name not in learning]
    if kept and source.read_training_data().classes != tuple(detector.task.classes):
        raise UserError(
            f"{source.path} has other classes, so every stage must learn. Leave out --stages."
        )
    prefixes = {module: name and name + "." for name, module in detector.named_modules()}
    for stage in kept:
        prefix = prefixes.get(stage.module, "")
        names = {name for name in (*own, *stored) if name.startswith(prefix)}
        if names - fitting:
            raise UserError(
                f"The stage {stage.name} of {source.path} does not fit these settings. Use that "
                "run's settings for it, or add it to --stages."
            )
        taken |= {name: stored[name] for name in names}
        # A model that was shared without its results does not say what it cost.
        cost = figures.get(stage.name, {})
        start.steps[stage.name] = int(cost.get("steps") or 0)
        start.seconds[stage.name] = cost.get("seconds") or 0
    if not taken.keys() & parameters.keys():
        raise UserError(f"None of the weights of {source.path} fit these settings.")
    detector.load_state_dict(taken, strict=False)
    if not afresh and (fresh := [name for name in parameters if name not in taken]):
        log.warning(
            f"{len(fresh)} of {len(parameters)} weight tensors are not in {source.path} with this "
            f"shape, and start afresh: {', '.join(fresh[:4])}{', ...' * (len(fresh) > 4)}"
        )
    return start


def with_classes(data: TrainingData, source: RunFolder) -> TrainingData:
    """Appends the other classes of `source`, so that the dataset's labels keep their numbers.

    Their boxes come too, since methods choose size templates and feature levels by them.
    """
    earlier = source.read_training_data()
    others = [k for k, place in enumerate(places(earlier.classes, data.classes)) if place < 0]
    labels = {old: new for new, old in enumerate(others, len(data.classes))}
    rows = [row for row, label in enumerate(earlier.labels) if label in labels]
    kept = [earlier.classes[k] for k in others]
    return replace(
        data,
        classes=(*data.classes, *kept),
        labels=data.labels + [labels[earlier.labels[row]] for row in rows],
        thresholds={name: own for name, own in (earlier.thresholds or {}).items() if name in kept},
        sizes=[*data.sizes, *(earlier.sizes[row] for row in rows)],
    )


def with_history(data: TrainingData, source: RunFolder) -> TrainingData:
    """Adds the history of the initial weights to `data`, so their scenes count as trained on."""
    with reading(source.model):
        weights = digest(source.model.read_bytes())
    earlier, config = source.read_training_data(), flattened(source.trained_config())
    marks = {
        name: sorted({*earlier.marks.get(name, ()), *data.marks.get(name, ())})
        for name in sorted({*earlier.marks, *data.marks})
        if name in earlier.marks or name not in earlier.seen()
    }
    settings = [(name, value) for name, value in config if name not in ("seed", "train.init")]
    code = earlier.code and earlier.code["source"]
    lineage = digest(settings, earlier.digest, earlier.scans, code, earlier.lineage)
    chosen_on = earlier.selection.split if earlier.selection else earlier.init_chosen_on
    data = replace(data, official_training=earlier.official_training, init_chosen_on=chosen_on)
    return replace(data, init=weights, earlier_scenes=earlier.seen(), marks=marks, lineage=lineage)
