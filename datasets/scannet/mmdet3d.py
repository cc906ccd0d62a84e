"""ScanNet as MMDetection3D prepares it: points as scanned, and boxes aligned."""

from collections.abc import Mapping
from typing import Any

from bench.datasets.formats.colors import unit_colors
from bench.datasets.instances import masked_instances, with_instances_assigned
from bench.datasets.layouts.mmdet3d import MMDetection3DLayout
from bench.datasets.scannet.scans import aligned, official_split
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.metrics.formats.mask_files import NYU40_IDS, benchmark_labels


class MMDetection3D(MMDetection3DLayout):
    prefix = "scannet"
    stored_classes = tuple(NYU40_IDS)

    def variant(self) -> Mapping[str, Any]:
        return {"aligned": self.settings.aligned, **super().variant()}

    def read(self, scene_id: str) -> Scene:
        info, cloud = self.infos[scene_id], self.read_cloud(scene_id)
        points, colors = cloud[:, :3], unit_colors(cloud[:, 3:])
        if official_split(scene_id) == "test":
            return Scene(scene_id, points, colors)
        if self.settings.aligned:
            points = points if info.alignment is None else aligned(points, info.alignment)
        elif info.alignment is None or not self.has_masks(scene_id):
            raise UserError(
                f"dataset.aligned=false needs the masks of {scene_id} in {self.root}, and points "
                "that were stored unaligned, as MMDetection3D does from version 0.14."
            )
        if not self.has_masks(scene_id):
            return Scene(scene_id, points, colors, info.truth)
        instances, categories = self.read_masks(scene_id, len(points))
        truth = masked_instances(points, instances, benchmark_labels(categories))
        if self.settings.aligned:
            truth = with_instances_assigned(truth, info.truth)
        return Scene(scene_id, points, colors, truth)
