"""The publications' experiments. Each is a function from a `Lab` to `Findings`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.config import RunOptions
from bench.digests import digest
from bench.errors import UserError, unknown
from bench.files import user_path
from bench.geometry.precision import full_precision
from bench.reports.findings import Findings, checked_files
from bench.reports.protocols import describe
from bench.results.paths import run_path
from bench.studies import anchors, cascade, classifier, masks
from bench.studies.lab import Lab


@dataclass(frozen=True)
class Experiment:
    method: str
    carry_out: Callable[[Lab], Findings]
    trains: bool = True
    uses_objects: bool = False
    """Whether its findings depend on the dataset of single objects."""


STUDIES = {
    "box-ceiling": Experiment("tangent_frcnn", masks.box_ceiling, trains=False),
    "anchors": Experiment("tangent_frcnn", anchors.anchors),
    "proposals": Experiment("tangent_frcnn", masks.proposals),
    "classifier": Experiment("tangent_frcnn", classifier.classifier, uses_objects=True),
    "signals": Experiment("tangent_frcnn", masks.signals),
    "uncertainty": Experiment("dbscan_epn", cascade.uncertainty),
    "merge-radius": Experiment("dbscan_epn", cascade.merge_radius),
    "epn": Experiment("dbscan_epn", cascade.epn),
}


@dataclass(frozen=True)
class Study:
    title: str
    folder: Path
    findings: Findings


def run_study(
    name: str,
    data: str | None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    root: Path | str | None = None,
    splits: Sequence[str] = ("val",),
    objects: str = "demo_objects",
    objects_root: Path | str | None = None,
    out: Path | str = "runs",
    device: str = "auto",
    workers: int | None = None,
) -> Study:
    """Trains what is missing as ordinary runs in `out`, then measures and writes the findings."""
    if name not in STUDIES:
        raise UserError(unknown("study", name, STUDIES))
    experiment, options = STUDIES[name], RunOptions(root, out, device=device, workers=workers)
    lab = Lab(
        experiment.method, data, preset, settings or {}, splits, objects, objects_root, options
    )
    config, protocol = lab.config(), lab.split.protocol()
    if config.settings.train.init or config.settings.train.stages:
        raise UserError("A study chooses train.init and train.stages itself. Leave them out.")
    seed = config.settings.seed
    about = {"preset": config.preset, "overrides": config.overrides, "protocol": protocol}
    about |= {"objects": objects} if experiment.uses_objects else {}
    about |= {"content": lab.split.content} if lab.split.content else {}
    label = f"{name}-{config.preset}-{digest(about)[:6]}"
    folder = run_path(user_path(out) / "studies", config.data.name, label, seed)
    checked_files(folder)
    with full_precision():
        findings = experiment.carry_out(lab)
    title = f"{name} on {describe(protocol)}"
    title += f", preset {config.preset}, seed {seed}" if experiment.trains else ""
    findings.write(folder, title, {"study": name, "seed": seed, **about})
    return Study(title, folder, findings)
