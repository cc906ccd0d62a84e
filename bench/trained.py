"""Uses a finished run: loads its detector, or scores it on other data."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import registry
from bench.config import PRETRAINED, Config, configure, insisting, read_config
from bench.data import dataset_settings, open_dataset
from bench.datasets.splits import Split, open_split
from bench.devices import machine
from bench.digests import content_digest, digest
from bench.engine.evaluation import evaluate
from bench.engine.inference_settings import with_test_settings
from bench.errors import UserError
from bench.files import reading
from bench.files.names import places, unknown_classes
from bench.methods.detector import Detector
from bench.reports.protocols import differing_keys
from bench.results.content import Timing
from bench.results.paths import RunPaths, folder_name
from bench.results.result import Result
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)


def load_detector(
    run: Path | str,
    method: str | None = None,
    device: str = "auto",
    settings: Mapping[str, object] | None = None,
) -> Detector:
    """Loads the run's detector, ready to `detect`. `method` is needed for a plugin file.

    `settings` are test-time ones, named `model.NAME`. The score thresholds are then those of
    `evaluate_run` with the same settings, if that has been done.
    """
    folder = RunFolder.finished(run)
    # The model needs no dataset, and the run's own may not be installed.
    stored = _configured(folder, method, "demo")
    config = with_test_settings(stored, settings, folder) if settings else stored
    detector = load_model(folder, config, device)
    if not detector.task.thresholds and folder.results.is_file() and folder.matches.is_file():
        detector.task = replace(detector.task, thresholds=Result.read(folder.path).thresholds)
    if config != stored:
        if thresholds := _thresholds_with(folder, _edits(folder, stored, config)):
            detector.task = replace(detector.task, thresholds=thresholds)
        elif detector.task.thresholds:
            log.warning(
                "The score thresholds were chosen without these settings. `bench eval` on this "
                "run's validation split, with the same --set, chooses them anew."
            )
    return detector


def evaluate_run(
    run: Path | str,
    data: str | None = None,
    root: Path | str | None = None,
    split: str = "val",
    settings: Mapping[str, object] | None = None,
    method: str | None = None,
    device: str = "auto",
) -> Result:
    """Scores a run's model into `evals/<data>-<split>/`.

    `settings` are named `dataset.NAME` or, for test-time ones, `model.NAME`. With the latter the
    folder's name gets a suffix, as it does beside an evaluation of other scans, labels or code.
    """
    # Loading a detector should not wait for these.
    from bench.engine.scoring import keep_evaluation, results_of
    from bench.store.identity import evaluation_folder

    folder = RunFolder.finished(run)
    config, detector, scored = open_on_split(run, data, root, split, settings, method, device)
    scored.truths()
    own = folder.read_results()
    stored = _configured(folder, method, data)
    edited = _edits(folder, stored, config)
    if in_file := _edits(folder, stored, stored):
        listed = ", ".join(f"{name}={value}" for name, value in in_file.items())
        log.warning(f"{folder.config} has been edited since the training. This is with {listed}.")
    lacking = unknown_classes(detector.task.classes, scored.dataset.classes)
    if lacking:
        named = (name + f" (it has {like})" * bool(like) for name, like in lacking.items())
        log.warning(
            f"These classes score 0, since the model has none of that name: {', '.join(named)}."
        )
    with reading(folder.model):
        weights = content_digest(folder.model.read_bytes())
    data_facts = scored.protocol(), scored.content, scored.dataset.settings
    model_facts = weights, config.settings.model, config.settings.seed, config.method.code["source"]
    identity = digest(*data_facts, *model_facts, detector.device.type)
    trained_on = folder.read_training_data()
    name = earlier.name if (earlier := own or trained_on.imported) else config.default_name
    suffix = f"-{digest(edited)[:6]}" if edited else ""
    plain = _evaluations(folder) / folder_name(f"{scored.data}-{split}{suffix}")
    with evaluation_folder(plain, identity) as target:
        evaluation = evaluate(detector, scored, config.settings.seed)
        results = results_of(evaluation, config, name, trained_on)
        results.overridden = own.overridden if own else {}
        if own:
            results.overrides, results.seed = own.overrides, own.seed
            results.preset_version = own.preset_version
        if own and edited and own.hardware == results.hardware:
            # Its row stands beside the run's, and cost the same training.
            memory = max(each.timing.peak_memory_gb or 0 for each in (own, results))
            results.timing = Timing(results.timing.latency_ms, memory, own.timing.train_seconds)
        results.overrides |= {key: value for key, value in edited.items() if key != "seed"}
        results.evaluation, results.edited = identity, edited
        results.unknown_classes = list(lacking)
        if edited:
            # Other settings give other scores. Only the run's validation split may choose anew.
            if _is_validation(results.protocol, trained_on):
                results.thresholds = (results.thresholds or {}) | evaluation.thresholds()
            else:
                results.thresholds = _thresholds_with(folder, edited) or results.thresholds
        return keep_evaluation(target, results, evaluation)


def open_on_split(
    run: Path | str,
    data: str | None,
    root: Path | str | None,
    split: str,
    settings: Mapping[str, object] | None,
    method: str | None,
    device: str,
) -> tuple[Config, Detector, Split]:
    folder = RunFolder.finished(run)
    given = dict(settings or {})
    of_dataset = {name: given.pop(name) for name in list(given) if name.split(".")[0] == "dataset"}
    config = with_test_settings(_configured(folder, method, data), given, folder)
    detector, data = load_model(folder, config, device), config.data.name
    changes = insisting(of_dataset, config.data.cls.wish)
    dataset = open_dataset(
        config.data, root, dataset_settings(_as_trained(folder, config), changes)
    )
    if max(places(detector.task.classes, dataset.classes)) < 0:
        raise UserError(
            f"{data} has none of this run's classes: {', '.join(detector.task.classes)}."
        )
    scored = open_split(data, dataset, split).with_channels(detector.required_channels)
    return config, detector, scored


def _edits(folder: RunFolder, stored: Config, config: Config) -> dict[str, Any]:
    """Where `config` differs from what was trained, as `results.json` has it."""
    from bench.store.identity import edits

    changed = edits(folder, config)
    if not folder.read_training_data().config:
        # An earlier run may not say how it was trained, apart from its file.
        changes = config.changes(stored.as_stored(), folder.config)
        changed |= {name: own for name, _, own in changes}
    return json.loads(json.dumps(changed, sort_keys=True))


def _evaluations(folder: RunFolder) -> Path:
    return RunPaths(Path("runs", PRETRAINED) if folder.is_bundled else folder.path).evals


def _is_validation(protocol: Mapping[str, Any], data: TrainingData) -> bool:
    if data.imported:
        return (protocol["dataset"], protocol["split"]) == (data.protocol["dataset"], "val")
    return not differing_keys(protocol, data.protocol)


def _thresholds_with(folder: RunFolder, edited: Mapping[str, Any]) -> dict[str, float] | None:
    """The thresholds that an evaluation with these changes chose on the validation split."""
    data = folder.read_training_data()
    for path in sorted(_evaluations(folder).glob(f"*-{digest(edited)[:6]}*/")):
        results = RunFolder(path).read_results()
        if results and results.edited == edited and _is_validation(results.protocol, data):
            return results.thresholds
    return None


def _as_trained(folder: RunFolder, config: Config) -> Any:
    """The dataset's settings, without a recipe's wish that the training's folder did not meet."""
    settings, dataset = config.settings.dataset, config.data.cls
    if not (dataset.wish and settings.or_stored):
        return settings
    wished = getattr(settings, dataset.wish)
    if folder.read_training_data().protocol.get(dataset.wish, wished) == wished:
        return settings
    return replace(settings, **{dataset.wish: getattr(dataset.defaults, dataset.wish)})


def _configured(folder: RunFolder, method: str | None, data: str | None) -> Config:
    """Reads the run's configuration, and says what to install or give if its method is missing."""
    name = read_config(folder.config).get("method")
    if not method and name not in [entry.name for entry in registry.installed("method")]:
        stored = folder.read_training_data()
        if stored.method_file and str(name).isidentifier():
            raise UserError(
                f"The method of {folder.path} came from a file. Get that file from the run's "
                f"author, and give --method path/to/{stored.method_file[0]}:{name}."
            )
        if stored.code and stored.code["package"]:
            raise UserError(
                f"The method of {folder.path}, {name}, is a plugin that is not installed. Install "
                f"{stored.code['package']} {stored.code['version']}, from the run's author."
            )
    return configure(method, data, file=folder.config)


def load_model(folder: RunFolder, config: Config, device: str) -> Detector:
    return folder.detector(config).to(machine.choose_device(device)).eval()
