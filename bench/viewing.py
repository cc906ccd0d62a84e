"""Shows a scan with a file's boxes, or runs' scenes with their detections, or training scenes."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import registry
from bench.datasets.cache import cached
from bench.datasets.formats.labels import read_any_boxes
from bench.datasets.formats.raw import extra
from bench.datasets.formats.reader import scene_of
from bench.datasets.formats.sources import Intrinsics, ScanSource
from bench.engine.framing import NoFrame, framed
from bench.errors import UserError
from bench.files import user_path
from bench.files.names import Names
from bench.files.outputs import checked, output
from bench.geometry.boxes import moved
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene
from bench.geometry.storeys import floors_of, levels, storey_floors
from bench.metrics.formats.box_files import read_boxes
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.reports.figures import FIGURE_SUFFIXES
from bench.reports.row_names import row_names
from bench.reports.scene_figure import DatasetView, write_scenes
from bench.reports.scene_view import Layer, View, class_layers, write_views
from bench.reports.splatting import Viewpoint
from bench.reports.window import show_window
from bench.results.paths import RunPaths
from bench.results.result import Result
from bench.settings import updated

log = logging.getLogger(__name__)

_KIND = "scene views"
_TRUTH = "ground truth"


def view_scan(
    scan: Path | str,
    boxes: Path | str | None = None,
    units: str | float | None = None,
    up: str | None = None,
    intrinsics: Intrinsics | None = None,
    color: Path | str | None = None,
) -> View:
    """Loads a scan and its `boxes`, which are in the scan's coordinates and may state its frame.

    Without boxes, the frame is found as in `bench detect`.
    """
    path = user_path(scan)
    source = ScanSource.of(path, units, up, intrinsics, color)
    if not boxes:
        return _view(path.name, _levelled(source), [])
    file = read_any_boxes(user_path(boxes), path)
    names = Names("scan", file.scenes)
    typed = next((key for key in (str(path), path.name) if key in names), path.stem)
    try:
        own = file.scenes[names[typed]]
    except ValueError as error:
        raise UserError(f"{boxes} has no boxes for {path}. {error}") from None
    raw = source.read()
    usual = source.assumed(raw)
    stated = own.coordinates or replace(usual, units=file.units or usual.units)
    if file.up and not own.coordinates:
        stated = Coordinates(stated.units, file.up)
    # A file of boxes may be in metres with z up, whatever its scan is in.
    scans = usual if source.up and not stated.rotation else stated
    scans = replace(scans, units=raw.units or stated.units)
    own = replace(own, boxes=stated.standard_boxes(own.boxes), coordinates=None)
    layers = class_layers(own, sorted(set(own.names)), file.thresholds)
    return _view(path.name, scene_of(raw, scans, source.name), layers)


def view_run(
    run: Path | str, scene: str | None = None, root: Path | str | None = None
) -> list[View]:
    """Loads the stored best, median and worst scene, or any scored `scene` from the dataset."""
    return view_runs([run], [scene] if scene else [], root)


def view_runs(
    runs: Sequence[Path | str], scenes: Sequence[str] = (), root: Path | str | None = None
) -> list[View]:
    """Loads `scenes` with the boxes of every run. By default, they are the first run's stored ones.

    A scene that none of the runs stored is read from the dataset.
    """
    results = _titled([_finished(run) for run in runs])
    first, *others = results.values()
    for other in others:
        if not other.record.has_the_objects_of(first.record):
            raise UserError(
                f"{first.folder} and {other.folder} were scored on different scenes or labels. "
                "View them apart, or score both on the same data with `bench eval`."
            )
    truths = read_boxes(first.paths.gt)
    try:
        ids = [Names("scene of this run", truths.scenes)[scene] for scene in scenes]
    except ValueError as error:
        raise UserError(str(error)) from None
    stored = next((run.samples for run in results.values() if run.samples), [])
    if not (ids := ids or [sample.scene.id for sample in stored]):
        raise UserError(f"{first.folder} stores no scenes. Name one of its dataset with --scene.")
    found = {title: read_boxes(run.paths.pred) for title, run in results.items()}
    views: list[View] = []
    for id in dict.fromkeys(ids):
        scene, values = _points(results, id, root)
        classes, truth = truths.class_names(), Layer(_TRUTH, truths.scenes[id], None)
        layers = [
            Layer.of(title, found[title].scenes[id], k, run.thresholds)
            for k, (title, run) in enumerate(results.items())
        ]
        panels = {layer.name: [layer] for layer in (truth, *layers)}
        if not others:
            # On a page, colour tells methods apart if there are several, and else classes.
            layers = class_layers(layers[0].boxes, classes, first.thresholds)
        views.append(
            DatasetView(id, scene, [truth, *layers], values, classes=classes, panels=panels)
        )
    return views


def view_training(
    data: str,
    root: Path | str | None = None,
    method: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    scenes: int = 6,
) -> list[View]:
    """Loads the first scenes that `bench run` would train on, after augmentation."""
    from bench.engine.preview import training_scenes

    augmented, classes = training_scenes(data, root, method, preset, settings or {}, scenes)
    views: list[View] = []
    for scene in augmented:
        truth = NamedBoxes.of(scene.labelled, classes)
        layers = class_layers(replace(truth, boxes=moved(truth.boxes, scene.origin)), classes)
        views.append(
            DatasetView(scene.id, scene, layers, classes=classes, panels={scene.id: layers})
        )
    return views


def checked_output(out: Path | str) -> Path:
    """Refuses a path that `show` would, before the views are loaded."""
    return checked(out, _KIND, [".html", *FIGURE_SUFFIXES])


def show(
    views: list[View],
    out: Path | str | None = None,
    min_score: float | None = None,
    viewpoint: Viewpoint | None = None,
) -> None:
    """Writes the page or the figure `out`, or without one opens each view in Open3D's window."""
    if out is None:
        open3d = extra("open3d", "open3d", "Without --out view.html, the window")
        for view in views:
            show_window(open3d, view, min_score)
        return
    with output(checked_output(out), _KIND) as draft:
        if draft.suffix.lower() in FIGURE_SUFFIXES:
            write_scenes(draft, views, min_score, viewpoint or Viewpoint())
        else:
            write_views(draft, views[0].name if len(views) == 1 else "Scenes", views, min_score)


def _finished(run: Path | str) -> Result:
    folder = RunPaths(user_path(run))
    if folder.pred.is_file():
        return Result.read(folder.path)
    if scored := sorted(folder.path.glob("evals/*/")):
        raise UserError(
            f"{run} has no boxes of its own. Give an evaluation: {', '.join(map(str, scored))}."
        )
    raise UserError(f"{run} is not a finished run's folder, such as runs/<data>/<name>/seed0.")


def _titled(runs: Sequence[Result]) -> dict[str, Result]:
    """Names each run as its row in a table, and where runs share that, by seed or folder too."""
    runs = list({run.folder.resolve(): run for run in runs}.values())
    names = row_names(run.content for run in runs)
    labels = Counter([_TRUTH, *(names[run.content.label] for run in runs)])
    seeds = Counter((names[run.content.label], run.content.seed) for run in runs)

    def title(run: Result) -> str:
        label, seed = names[run.content.label], run.content.seed
        if labels[label] == 1:
            return label
        return f"{label}, seed {seed}" if seeds[label, seed] == 1 else f"{label}, {run.folder}"

    return {title(run): run for run in runs}


def _points(
    runs: Mapping[str, Result], id: str, root: Path | str | None
) -> tuple[Scene, dict[str, np.ndarray]]:
    """Returns the scene, and the values that the runs which stored it have for its points."""
    samples = {title: s for title, run in runs.items() for s in run.samples if s.scene.id == id}
    if not samples:
        return _from_dataset(next(iter(runs.values())).paths, id, root), {}
    scene = next(iter(samples.values())).scene
    return scene, {
        f"{title}: " * (len(runs) > 1) + kind: values
        for title, sample in samples.items()
        for kind, values in sample.point_values.items()
        if len(values) == len(scene.points)
    }


def _levelled(source: ScanSource) -> Scene:
    raw = source.read()
    try:
        return framed(source, raw).scene
    except NoFrame as error:
        log.warning(f"{error} It is shown as it lies.")
        return scene_of(raw, source.assumed(raw), source.name)


def _view(name: str, scene: Scene, layers: list[Layer]) -> View:
    for note in scene.notes:
        log.warning(note)
    floors = [floor + scene.origin[2] for floor in floors_of(levels(scene.points))]
    return View(name, scene, layers, floors=storey_floors(floors))


def _from_dataset(folder: RunPaths, scene_id: str, root: Path | str | None) -> Scene:
    from bench.config import read_yaml
    from bench.data import open_dataset

    protocol = Result.read(folder.path).content.protocol
    plugin = registry.load("dataset", protocol["dataset"])
    changes = read_yaml(folder.config).get("dataset", {}) if folder.config.exists() else {}
    changes |= {name: protocol[name] for name in ("aligned", "units", "up") if name in protocol}
    dataset = open_dataset(plugin, root, updated(plugin.cls.defaults, changes, "dataset."))
    if not any(scene_id in ids for ids in dataset.splits().values()):
        raise UserError(f"{dataset.root} has no scene {scene_id}. Give the run's data with --root.")
    return cached(plugin.name, dataset, [scene_id], "Reading")[0].load()
