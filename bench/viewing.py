"""Shows a scan with a file's boxes, or a run's scenes with its detections."""

import logging
from dataclasses import replace
from pathlib import Path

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
from bench.files.outputs import output
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene
from bench.geometry.storeys import levels, storey_floors
from bench.metrics.formats.box_files import read_boxes
from bench.reports.scene_view import Layer, View, class_layers, write_views
from bench.reports.window import show_window
from bench.results.paths import RunPaths
from bench.results.result import Result
from bench.results.samples import read_samples
from bench.settings import updated

log = logging.getLogger(__name__)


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
    folder = RunPaths(user_path(run))
    if not folder.pred.is_file():
        if scored := sorted(user_path(run).glob("evals/*/")):
            raise UserError(
                f"{run} has no boxes of its own. Give an evaluation: {', '.join(map(str, scored))}."
            )
        raise UserError(f"{run} is not a finished run's folder, such as runs/<data>/<name>/seed0.")
    truths, found = read_boxes(folder.gt), read_boxes(folder.pred)
    stored = {each.scene.id: each for each in read_samples(folder.scenes)}
    try:
        ids = [Names("scene of this run", truths.scenes)[scene]] if scene else list(stored)
    except ValueError as error:
        raise UserError(str(error)) from None
    views, thresholds = [], Result.read(folder.path).thresholds
    for id in ids:
        layers = [Layer("ground truth", truths.scenes[id], None)]
        layers += class_layers(found.scenes[id], truths.class_names(), thresholds)
        if id in stored:
            views.append(View(id, stored[id].scene, layers, stored[id].point_values))
        else:
            views.append(View(id, _from_dataset(folder, id, root), layers))
    return views


def show(views: list[View], out: Path | str | None = None, min_score: float | None = None) -> None:
    """Writes the page `out`, or without one opens each view in Open3D's window."""
    if out is None:
        open3d = extra("open3d", "open3d", "Without --out view.html, the window")
        for view in views:
            show_window(open3d, view, min_score)
    elif (page := user_path(out)).suffix.lower() == ".html":
        with output(page, "scene views") as draft:
            write_views(draft, views[0].name if len(views) == 1 else "Scenes", views, min_score)
    else:
        raise UserError(f"The output {out} must end in .html.")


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
    floors = [
        each.floor + scene.origin[2] for each in levels(scene.points) if each.floor is not None
    ]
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
