"""The publications' experiments. Each is a function from a `Lab` to `Findings`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.digests import digest
from bench.errors import UserError, unknown
from bench.files import user_path
from bench.geometry.precision import full_precision
from bench.reports.findings import Findings, checked_files
from bench.reports.protocols import describe
from bench.reports.stored import run_path
from bench.studies import anchors, cascade, classifier, masks
from bench.studies.lab import Lab

STUDIES: Mapping[str, tuple[str, Callable[[Lab], Findings]]] = {
    "box-ceiling": ("tangent_frcnn", masks.box_ceiling),
    "anchors": ("tangent_frcnn", anchors.anchors),
    "proposals": ("tangent_frcnn", masks.proposals),
    "classifier": ("tangent_frcnn", classifier.classifier),
    "signals": ("tangent_frcnn", masks.signals),
    "uncertainty": ("dbscan_epn", cascade.uncertainty),
    "merge-radius": ("dbscan_epn", cascade.merge_radius),
    "epn": ("dbscan_epn", cascade.epn),
}
"""By name: the method, and the experiment."""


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
    method, experiment = STUDIES[name]
    lab = Lab(
        method,
        data,
        root,
        preset,
        settings or {},
        splits,
        objects,
        objects_root,
        out,
        device,
        workers,
    )
    config, protocol = lab.config(), lab.split.protocol()
    if config.settings.train.init or config.settings.train.stages:
        raise UserError("A study chooses train.init and train.stages itself. Leave them out.")
    seed = config.settings.seed
    about = {"preset": config.preset, "overrides": config.overrides, "protocol": protocol}
    about |= {"objects": objects} if name == "classifier" else {}
    about |= {"content": lab.split.content} if lab.split.content else {}
    label = f"{name}-{config.preset}-{digest(about)[:6]}"
    folder = run_path(user_path(out) / "studies", config.data.name, label, seed)
    checked_files(folder)
    with full_precision():
        findings = experiment(lab)
    title = f"{name} on {describe(protocol)}"
    title += "" if name == "box-ceiling" else f", preset {config.preset}, seed {seed}"
    findings.write(folder, title, {"study": name, "seed": seed, **about})
    return Study(title, folder, findings)
