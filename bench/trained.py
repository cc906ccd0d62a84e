"""Uses a finished run: loads its detector, or scores it on other data."""

from collections.abc import Mapping
from pathlib import Path

from bench import machine
from bench.config import PRETRAINED, Config, configure
from bench.data import dataset_settings, open_dataset
from bench.datasets.splits import Split, open_split
from bench.errors import UserError
from bench.evaluation import evaluate
from bench.methods.detector import Detector
from bench.reports.stored import Result, folder_name
from bench.run_folder import RunFolder


def load_detector(run: Path | str, method: str | None = None, device: str = "auto") -> Detector:
    """The run's detector, ready to `detect`. `method` is needed if it lives in a plugin file."""
    folder = RunFolder.finished(run)
    # The model needs no dataset, and the run's own may not be installed.
    return load_model(folder, configure(method, "demo", file=folder.config), device)


def evaluate_run(
    run: Path | str,
    data: str | None = None,
    root: Path | str | None = None,
    split: str = "val",
    settings: Mapping[str, object] | None = None,
    method: str | None = None,
    device: str = "auto",
) -> Result:
    """Scores a run's model into `evals/<data>-<split>/`. `settings` are named `dataset.NAME`."""
    # Loading a detector should not wait for these.
    from bench.reports.report_page import finish
    from bench.results import score_into

    folder = RunFolder.finished(run)
    config, detector, scored = open_on_split(run, data, root, split, settings, method, device)
    scored.truths()
    own, trained_on = folder.read_results(), folder.read_training_data()
    home = Path("runs", PRETRAINED) if folder.is_bundled else folder.path
    target = RunFolder(home / "evals" / folder_name(f"{scored.data}-{split}"))
    with target.locked():
        if target.results.exists() and target.read_results()["protocol"] != scored.protocol():
            raise UserError(
                f"{target.path} holds scores of other scenes or under another protocol. "
                "Rename or delete that folder."
            )
        evaluation = evaluate(detector, scored, config.settings.seed)
        results = score_into(
            detector, config, own["name"], scored, trained_on, target.path, evaluation
        )
        results |= {key: own[key] for key in ("overrides", "preset_version")}
        return finish(target.path, results)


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
    config = configure(method, data, file=folder.config)
    detector, data = load_model(folder, config, device), config.data.name
    dataset = open_dataset(config.data, root, dataset_settings(config.settings.dataset, settings))
    if not set(dataset.classes) & set(detector.task.classes):
        raise UserError(
            f"{data} has none of this run's classes: {', '.join(detector.task.classes)}."
        )
    return config, detector, open_split(data, dataset, split)


def load_model(folder: RunFolder, config: Config, device: str) -> Detector:
    detector = config.method.cls(config.settings.model, folder.read_training_data().task)
    folder.load_model(detector)
    return detector.to(machine.choose_device(device)).eval()
