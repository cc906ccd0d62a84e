"""The metrics at the size of ScanNet's validation split, and reading text. All on the CPU."""

import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.datasets.s3dis.rows import read_rows
from bench.geometry.boxes import points_in_boxes
from bench.metrics.box_ap import box_scores
from bench.metrics.formats.box_files import write_detections, write_truths
from bench.metrics.formats.mask_files import NYU40_IDS, benchmark_labels
from bench.metrics.mask_ap import MaskAP
from bench.metrics.ranking import by_class
from bench.scoring import Row, score_boxes, score_masks
from perf import inputs, peers
from perf.timing import Case

_SCENES, _CLASSES = 312, list(NYU40_IDS)


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        yield from _boxes(Path(folder), rng)
        yield from _masks(Path(folder), rng)
        if real := os.environ.get("BENCH_TEST_DATA"):
            yield from _real_masks(Path(real), Path(folder) / "real", rng)
        yield _text(Path(folder) / "wall_1.txt", rng)


def _boxes(folder: Path, rng: np.random.Generator) -> Iterator[Case]:
    truths, found = inputs.box_case(_SCENES, 256, rng)
    size = "312 scenes × 4,608"
    yield Case(
        "Box AP in memory",
        size,
        lambda: box_scores(_CLASSES, list(truths.values()), list(found.values())),
    )
    write_truths(folder / "gt.json", _CLASSES, truths)
    write_detections(folder / "pred.json", _CLASSES, found)
    yield Case(
        "Box AP from JSON", size, lambda: score_boxes(folder / "pred.json", folder / "gt.json")
    )

    for method, seed in product("abc", range(3)):
        rescored = {id: replace(each, scores=rng.random(4608)) for id, each in found.items()}
        write_detections(folder / "pred.json", _CLASSES, rescored)
        score_boxes(folder / "pred.json", folder / "gt.json", Row(folder / "runs", method, seed))
    command = [
        sys.executable,
        "-m",
        "bench",
        "compare",
        folder / "runs",
        "--out",
        folder / "page.html",
    ]
    work = partial(subprocess.run, command, check=True, capture_output=True)
    yield Case("`bench compare`, 3 methods × 3 seeds", size, work)


def _masks(folder: Path, rng: np.random.Generator) -> Iterator[Case]:
    """One room, tripled to the 150,000 vertices of a ScanNet scan, stands for every scene."""
    room = inputs.DEMO.read("test_0000")
    truth, points = room.labelled, np.tile(room.points, (3, 1))
    instances = np.tile(np.asarray(truth.instances), 3)
    indices, counts = points_in_boxes(points, inputs.jittered(truth.boxes, 100, rng))
    masks = np.split(indices, counts.cumsum()[:-1])
    labels, scores = rng.choice(truth.labels, 100), rng.random(100)

    def in_memory() -> object:
        evaluator = MaskAP(_CLASSES)
        for _ in range(_SCENES):
            evaluator.add(instances, truth.labels, masks, labels, scores)
        return evaluator.scores()

    yield Case("Mask AP in memory", "312 scenes × 100", in_memory)

    nyu40 = np.array(list(NYU40_IDS.values()))
    ids = np.where(instances < 0, 0, nyu40[truth.labels[instances]] * 1000 + instances)
    (folder / "pred/masks").mkdir(parents=True)
    (folder / "gt").mkdir()
    for k, mask in enumerate(masks):
        lines = np.where(np.isin(np.arange(len(points)), mask), b"1\n", b"0\n")
        lines.tofile(folder / f"pred/masks/{k}.txt")
    listing = "".join(f"masks/{k}.txt {nyu40[labels[k]]} {scores[k]}\n" for k in range(100))
    column = "\n".join(map(str, ids))
    for k in range(_SCENES):
        (folder / f"gt/{k}.txt").write_text(column)
        (folder / f"pred/{k}.txt").write_text(listing)
    yield Case(
        "Mask AP from text", "312 scenes × 100", lambda: score_masks(folder / "pred", folder / "gt")
    )


def _real_masks(data: Path, folder: Path, rng: np.random.Generator) -> Iterator[Case]:
    """ScanNet's 312 validation files. A mask is part of an instance, with some stray vertices."""
    with tarfile.open(data / "scannet_val_instances.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    scenes = []
    for path in sorted(folder.rglob("*.txt")):
        ids, id_of_vertex = np.unique(np.loadtxt(path, int), return_inverse=True)
        labels = benchmark_labels(ids // 1000)
        instances = np.where(labels >= 0, np.cumsum(labels >= 0) - 1, -1)[id_of_vertex]
        members = by_class(id_of_vertex, len(ids))
        chosen = rng.integers(len(ids), size=100)
        masks = [
            np.concatenate([own[: int(len(own) * rng.uniform(0.3, 1))], stray[:200]]).astype(
                np.int32
            )
            for k in chosen
            for own, stray in [(members[k], members[k - 1])]
        ]
        scenes.append((instances, labels[labels >= 0], masks, labels[chosen] % 18, rng.random(100)))

    def in_memory() -> object:
        evaluator = MaskAP(_CLASSES)
        for scene in scenes:
            evaluator.add(*scene)
        return evaluator.scores()

    yield Case("Mask AP in memory", f"{len(scenes)} real scenes × 100", in_memory)


def _text(path: Path, rng: np.random.Generator) -> Case:
    rows = np.column_stack([rng.uniform(-20, 20, (10**6, 3)), rng.integers(256, size=(10**6, 3))])
    np.savetxt(path, rows, "%.3f %.3f %.3f %d %d %d")
    return Case(
        "Reading S3DIS text",
        "a million rows",
        lambda: read_rows(path),
        {
            "pyarrow": lambda: peers.pyarrow_rows(path),
            "numpy.loadtxt": lambda: lambda: np.loadtxt(path),
        },
    )
