"""ScanNet as its download script leaves it."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.instances import bounded_instances
from bench.datasets.layouts import Layout
from bench.datasets.scannet.scans import SCAN_ID, aligned, read_alignment
from bench.errors import UserError
from bench.files import read_json, read_text, reading
from bench.geometry.scene import GroundTruth, Scene
from bench.metrics.formats.mask_files import benchmark_labels

_LABEL_TABLE = "scannetv2-labels.combined.tsv"


class Download(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        self._parents = {
            folder.name: parent
            for parent in (root, root / "scans_test", root / "scans")
            for folder in parent.glob(f"{SCAN_ID}/")
        }

    def ids(self) -> Sequence[str]:
        return list(self._parents)

    def variant(self) -> Mapping[str, Any]:
        return {"aligned": self.settings.aligned, "points": "full"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        """The mesh and the description, then for a labelled scan segments, objects and table."""
        endings = "_vh_clean_2.ply", ".txt", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"
        scan = self._parents[scene_id] / scene_id
        mesh, description, *labels = (scan / (scene_id + ending) for ending in endings)
        if not any(path.exists() for path in labels):
            return mesh, description
        for folder in self.root, self.root / "meta_data", self.root.absolute().parent:
            if (folder / _LABEL_TABLE).exists():
                return mesh, description, *labels, folder / _LABEL_TABLE
        raise UserError(
            f"{self.root / _LABEL_TABLE} is missing. It is a separate download of ScanNet "
            "(the label map): put it there."
        )

    def read(self, scene_id: str) -> Scene:
        mesh, description, *labels = self.sources(scene_id)
        scan = read_raw(mesh)
        points, colors = scan.points.astype(np.float64), scan.colors
        if self.settings.aligned:
            points = aligned(points, read_alignment(description))
        return Scene(scene_id, points, colors, _read_truth(points, *labels) if labels else None)


def _read_truth(points: np.ndarray, segments: Path, objects: Path, table: Path) -> GroundTruth:
    with reading(table, TypeError):
        rows = csv.DictReader(read_text(table).splitlines(), delimiter="\t")
        nyu40_ids = {row["raw_category"]: int(row["nyu40id"]) for row in rows}
    with reading(segments, TypeError):
        names, segment_of = np.unique(read_json(segments)["segIndices"], return_inverse=True)
        if len(segment_of) != len(points):
            raise ValueError(f"it lists {len(segment_of)} vertices, the mesh {len(points)}")
    with reading(objects, TypeError):
        groups = read_json(objects)["segGroups"]
        object_ids = sorted({group["objectId"] for group in groups})
        instance_ids, categories = np.full(len(names), -1), np.zeros(len(object_ids), int)
        # A later group takes over its segments, which removes scene0217_00's repeated objects.
        for group in groups:
            if group["label"] not in nyu40_ids:
                raise ValueError(f"the label {group['label']!r} is not in {table}")
            k = object_ids.index(group["objectId"])
            instance_ids[np.isin(names, group["segments"])] = k
            categories[k] = nyu40_ids[group["label"]]
    return bounded_instances(points, instance_ids[segment_of], benchmark_labels(categories))
