"""ScanNet as VoteNet's scripts export it: aligned, and thinned to 50,000 points."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.datasets.formats.arrays import read_array, read_integers
from bench.datasets.formats.colors import unit_colors
from bench.datasets.instances import masked_instances, with_instances_assigned
from bench.datasets.layouts import Layout, NotStoredError
from bench.datasets.scannet.scans import SCAN_ID
from bench.datasets.stored_classes import check_class_ids
from bench.files import reading
from bench.geometry.scene import GroundTruth, Scene
from bench.metrics.formats.mask_files import NYU40_IDS, benchmark_labels


class VoteNetLayout(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        inner = root / "scannet_train_detection_data"
        super().__init__(inner if inner.is_dir() else root, settings)

    def ids(self) -> Sequence[str]:
        ids = {path.name[:12] for path in self.root.glob(f"{SCAN_ID}_*.npy")}
        if ids and not self.settings.aligned:
            raise NotStoredError(
                f"{self.root} is in VoteNet's layout, which holds only aligned scans. "
                "dataset.aligned=false needs ScanNet as downloaded."
            )
        return list(ids)

    def variant(self) -> Mapping[str, Any]:
        return {"aligned": True, "points": "subsampled"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        kinds = "vert", "bbox", "ins_label", "sem_label"
        return [self.root / f"{scene_id}_{kind}.npy" for kind in kinds]

    def read(self, scene_id: str) -> Scene:
        vertex_file, box_file, *label_files = self.sources(scene_id)
        vertices, rows = read_array(vertex_file, None, 6), read_array(box_file, None, 7)
        instances, categories = (read_integers(path, len(vertices)) for path in label_files)
        with reading(box_file):
            check_class_ids(rows[:, 6], NYU40_IDS.values())
        boxes = GroundTruth(rows * [1, 1, 1, 1, 1, 1, 0], benchmark_labels(rows[:, 6]))
        seen = masked_instances(vertices[:, :3], instances - 1, benchmark_labels(categories))
        truth = with_instances_assigned(seen, boxes)
        return Scene(scene_id, vertices[:, :3], unit_colors(vertices[:, 3:]), truth)
