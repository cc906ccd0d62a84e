"""What `results.json` holds. Fields that an earlier release did not write have a default."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from msgspec import UNSET, Struct, UnsetType, ValidationError, convert

from bench.errors import UserError
from bench.files import read_json, reading
from bench.metrics.scores import MEASURES, ByClass, Scores
from bench.provenance import Code
from bench.settings import assignments_of

FORMAT = 1


class Timing(Struct, frozen=True, omit_defaults=True):
    latency_ms: float | None = None
    peak_memory_gb: float | None = None
    train_seconds: float | None = None


class Imported(Struct, frozen=True):
    """The checkpoint that a run was made of, whose weights were trained elsewhere."""

    name: str
    source: str
    """The codebase that wrote it."""
    file: str
    sha256: str


class Selection(Struct, frozen=True):
    """How weights were chosen among a training's validations, in place of the last ones."""

    split: str
    scenes: int
    stage: str
    step: int
    mAP25: float


class Results(Struct, kw_only=True):
    """A run's results. Predictions scored from a file have no model, and no fields about one."""

    format: int = FORMAT
    name: str
    method: str
    preset: str | None = None
    preset_version: int = 1
    overrides: dict[str, Any] = {}
    overridden: dict[str, Any] = {}
    seed: int
    protocol: dict[str, Any]
    generated: bool = False
    trained_on: str | None = None
    training_data: str | None = None
    training_scans: str | UnsetType | None = UNSET
    """A digest of the training scans. It is None for our generators, and unset in older runs."""
    lineage: str | None = None
    imported: Imported | None = None
    selection: Selection | None = None
    init_chosen_on: str | None = None
    method_file: list[str | None] | None = None
    code: Code | None = None
    scenes_trained_on: int | None = None
    evaluation: str | None = None
    edited: dict[str, Any] = {}
    unknown_classes: list[str] = []
    box: Scores
    mask: Scores | None = None
    thresholds: dict[str, float] | None = None
    stages: dict[str, dict[str, float | None]] = {}
    parameters: int | None = None
    flops: float | None = None
    """Of the matrix products and convolutions in detecting one scene."""
    timing: Timing = Timing()
    environment: dict[str, Any] | None = None

    @property
    def label(self) -> str:
        """What it shares with its other seeds, and with nothing else."""
        return " ".join([self.name, *assignments_of(self.edited)]) + self.origin

    @property
    def hardware(self) -> list[object]:
        return [(self.environment or {}).get(key) for key in ("gpu", "cpu", "cores")]

    @property
    def origin(self) -> str:
        """Follows its name, unless it has the last weights of a training here on this dataset."""
        other = self.trained_on not in (None, self.protocol["dataset"])
        places = ["elsewhere"] * bool(self.imported) + [f"on {self.trained_on}"] * other
        facts = [f"trained {', '.join(places)}"] * bool(places)
        facts += ["continued"] * bool(self.overrides.get("train.continued"))
        if self.selection:
            facts.append(f"weights chosen on {self.selection.split}")
        elif self.init_chosen_on:
            facts.append(f"from weights chosen on {self.init_chosen_on}")
        return f" ({'; '.join(facts)})" * bool(facts)

    def __post_init__(self) -> None:
        """Checks what reports rely on in the fields whose other keys are free."""
        classes = set(convert(self.protocol, Protocol)["classes"])
        convert(self.environment, _Hardware | None)
        for kind, scores in ("box", self.box), ("mask", self.mask):
            if scores is None:
                continue
            subsets = convert(scores.get("subsets", {}), dict[str, Scores]).values()
            for name in MEASURES[kind]:
                convert([each[f"m{name}"] for each in (scores, *subsets)], list[float | None])
                if convert(scores[name], ByClass).keys() != classes:
                    raise ValueError(f"its {kind} {name} is of other classes than its protocol")
            convert([each["classes"] for each in subsets], list[list[str]])


class Protocol(TypedDict):
    """The keys that every protocol has. A dataset adds its own."""

    dataset: str
    split: str
    scenes: int
    official: bool | None
    classes: list[str]


class _Hardware(TypedDict):
    gpu: str | None
    cpu: str
    cores: int
    devices: NotRequired[int]


def read_versioned[T](path: Path, kind: type[T]) -> tuple[T, dict[str, Any]]:
    """Reads one of a run's JSON files, and returns it both as a checked `kind` and as stored."""
    stored = read_json(path)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UserError(f"{path} is not a file of a scanbench run: it has no format number.")
    if stored["format"] > FORMAT:
        raise UserError(f"{path} has format {stored['format']}. Upgrade scanbench to open it.")
    with reading(path, ValidationError):
        return convert(stored, kind), stored
