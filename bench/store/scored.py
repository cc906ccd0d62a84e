"""Keeps scored detections in a folder, from which reports need nothing else."""

from collections.abc import Callable, Mapping

from msgspec import to_builtins

from bench.files import write_json
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.metrics.diagnosis import telling_scenes
from bench.metrics.formats.box_files import write_detections, write_truths
from bench.metrics.record import Record
from bench.reports.comparison import compare
from bench.reports.report_page import write_report
from bench.results.content import Results
from bench.results.paths import RunPaths
from bench.results.result import Result
from bench.results.samples import Sample, write_samples


def keep_scored(
    folder: RunPaths,
    results: Results,
    truths: Mapping[str, GroundTruth],
    found: Mapping[str, Detections],
    shown: Callable[[str], tuple[Scene, Detections]] | None,
) -> Result:
    """Writes all files of a scored run. `shown` loads a sample scene and its detections by id."""
    classes = results.protocol["classes"]
    subsets = {name: each["classes"] for name, each in results.box.get("subsets", {}).items()}
    write_truths(folder.gt, classes, truths, {"protocol": results.protocol, "subsets": subsets})
    write_detections(folder.pred, classes, found)
    record = Record.of(classes, truths, found)
    record.save(folder.matches)
    roles = telling_scenes(record).items()
    samples = [Sample.of(role, *shown(id)) for id, role in roles] if shown else []
    write_samples(folder.scenes, samples)
    folder.page.unlink(missing_ok=True)
    # After the files above, because it marks the run as finished.
    write_json(folder.results, to_builtins(results), indent=1)
    return with_page(folder)


def with_page(folder: RunPaths) -> Result:
    """Reads a finished run, and writes its report page if that is missing."""
    result = Result.read(folder.path)
    if not folder.page.exists():
        write_report(folder.page, compare([result]))
    return result
