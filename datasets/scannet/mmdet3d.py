"""ScanNet as MMDetection3D prepares it: points as scanned, and boxes aligned."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.datasets.formats.colors import unit_colors
from bench.datasets.instances import masked_instances, with_instances_assigned
from bench.datasets.layouts import NotStoredError
from bench.datasets.layouts.mmdet3d import MMDetection3DLayout
from bench.datasets.scannet.scans import aligned, official_split
from bench.geometry.scene import Scene
from bench.metrics.formats.mask_files import NYU40_IDS, benchmark_labels


class MMDetection3D(MMDetection3DLayout):
    prefix = "scannet"
    stored_classes = tuple(NYU40_IDS)

    def ids(self) -> Sequence[str]:
        ids = super().ids()
        for id in () if self.settings.aligned else ids:
            unaligned = self.infos[id].alignment is not None and self.has_masks(id)
            if not unaligned and official_split(id) != "test":
                raise NotStoredError(
                    f"dataset.aligned=false needs the masks of {id} in {self.root}, and points "
                    "that were stored unaligned, as MMDetection3D does from version 0.14."
                )
        return ids

    def variant(self) -> Mapping[str, Any]:
        return {"aligned": self.settings.aligned, **super().variant()}

    def read(self, scene_id: str) -> Scene:
        info, cloud = self.infos[scene_id], self.read_cloud(scene_id)
        points, colors = cloud[:, :3], unit_colors(cloud[:, 3:])
        if official_split(scene_id) == "test":
            return Scene(scene_id, points, colors)
        if self.settings.aligned and info.alignment is not None:
            points = aligned(points, info.alignment)
        if not self.has_masks(scene_id):
            return Scene(scene_id, points, colors, info.truth)
        instances, categories = self.read_masks(scene_id, len(points))
        truth = masked_instances(points, instances, benchmark_labels(categories))
        if self.settings.aligned:
            truth = with_instances_assigned(truth, info.truth)
        return Scene(scene_id, points, colors, truth)
