"""Makes a finished run of a checkpoint that another codebase has trained."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch import Tensor

from bench import limits, registry
from bench.config import Config, RunOptions, configure
from bench.datasets.layouts.mmdet3d import plain_class_name
from bench.errors import UserError, unknown
from bench.files import reading, user_path, write_text
from bench.files.torch_files import load_tensors
from bench.methods.detector import Detector
from bench.methods.importer import ForeignCheckpoint, Importer
from bench.results.content import Imported
from bench.store.identity import REMEDY
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

_WEIGHTS_UNDER = "model_state_dict", "state_dict", "model"


def import_checkpoint(
    checkpoint: Path | str,
    data: str | None = None,
    name: str | None = None,
    out: Path | str = "runs",
    clockwise: bool | None = None,
) -> Path:
    """Returns the run's folder. The tensors tell the method and the dataset.

    `clockwise` says which way a VoteNet's heading turns, where the file would be taken wrongly.
    """
    path = user_path(checkpoint)
    with reading(path, most=limits.PARSED_BYTES):
        content = path.read_bytes()
        tensors, meta = _tensors_and_meta(load_tensors(content))
        sha256 = hashlib.sha256(content).hexdigest()
        method, kind = _importer_of(tensors)
        importer = kind(ForeignCheckpoint(tensors, meta, path.name, sha256, clockwise))
        config = configure(method, _dataset(importer, data), importer.preset)
        imported = Imported(name or path.stem, importer.source, path.name, sha256)
        training = _training_data(config, imported)
        _check_classes(meta, training.classes)
        detector = config.method.cls(config.settings.model, training.task)
        importer.load_into(detector)
    folder = RunFolder(RunOptions(out=out, name=imported.name).folder_of(config))
    with folder.locked():
        if folder.holds_any() and not _holds_the_same(folder, imported, detector):
            raise UserError(f"{folder.path} holds another run, or other files. {REMEDY}")
        folder.write_training_data(training)
        if not folder.config.exists():
            write_text(folder.config, config.to_yaml())
        folder.save_model(detector)
    return folder.path


def _tensors_and_meta(content: Any) -> tuple[dict[str, Tensor], dict[str, Any]]:
    whole = content if isinstance(content, Mapping) else {}
    weights = next((whole[key] for key in _WEIGHTS_UNDER if key in whole), whole)
    if not (isinstance(weights, Mapping) and weights):
        raise ValueError("it holds no weights")
    if others := [name for name, each in weights.items() if not isinstance(each, Tensor)]:
        raise ValueError(f"its entry {others[0]!r} is no tensor")
    meta = whole.get("meta")
    # DataParallel puts that before every name.
    tensors = {str(name).removeprefix("module."): each for name, each in weights.items()}
    return tensors, dict(meta) if isinstance(meta, Mapping) else {}


def _importer_of(tensors: Mapping[str, Tensor]) -> tuple[str, type[Importer]]:
    importers: dict[type[Importer], str] = {}
    for entry in registry.installed("method"):
        # A broken plugin harms no other, and one that inherits an importer has no claim to it.
        with suppress(UserError):
            own = vars(registry.load("method", entry.name).cls).get("importers", ())
            importers |= dict.fromkeys(own, entry.name)
    for kind, method in importers.items():
        if any(name.startswith(kind.mark) for name in tensors):
            return method, kind
    raise ValueError(
        f"its tensors, such as {next(iter(tensors))!r}, are not those of "
        + " or ".join(kind.source for kind in importers)
    )


def _dataset(importer: Importer, given: str | None) -> str:
    if given and given not in importer.datasets.values():
        raise UserError(unknown(f"dataset of {importer.source}", given, importer.datasets.values()))
    tensor, count = importer.class_count()
    found = importer.datasets.get(count or 0)
    if not (found or given) or (found and given not in (None, found)):
        known = [given] if given else importer.datasets.values()
        raise ValueError(
            f"its tensor {tensor!r} has the shape {importer.shape(tensor)}, which is not for the "
            f"classes of {' or '.join(known)}"
        )
    return found or str(given)


def _check_classes(meta: Mapping[str, Any], classes: Sequence[str]) -> None:
    """Other classes, or another order, would fit the tensors just as well."""
    about = meta.get("dataset_meta")
    names = meta.get("CLASSES") or (about.get("classes") if isinstance(about, Mapping) else None)
    if isinstance(names, list | tuple):
        theirs = [plain_class_name(str(name)) for name in names]
        if theirs != list(map(plain_class_name, classes)):
            raise ValueError(
                f"it was trained on the classes {', '.join(map(str, names))}, not on "
                + ", ".join(classes)
            )


def _training_data(config: Config, imported: Imported) -> TrainingData:
    with TemporaryDirectory() as empty:
        dataset = config.data.cls(Path(empty), config.settings.dataset)
    name, classes = config.data.name, list(dataset.classes)
    return TrainingData(
        classes=tuple(classes),
        oriented=dataset.oriented,
        # Datasets whose boxes have no yaw are aligned with their walls.
        square=not dataset.oriented,
        protocol={
            "dataset": name,
            "split": "val",
            "scenes": 0,
            "official": None,
            "classes": classes,
        },
        digest=imported.sha256[:16],
        method_file=None,
        config=config.as_stored(),
        imported=imported,
        official_training=[name],
        scenes=[],
        labels=[],
        sizes=[],
    )


def _holds_the_same(folder: RunFolder, imported: Imported, detector: Detector) -> bool:
    """Whether it holds this import, whole or cut short."""
    if not (folder.task.exists() and folder.read_training_data().imported == imported):
        return False
    own = detector.state_dict()
    stored = folder.read_weights() if folder.model.exists() else own
    return stored.keys() == own.keys() and all(stored[name].equal(own[name]) for name in own)
