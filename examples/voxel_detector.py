from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bench.geometry.boxes import axis_aligned, points_in_boxes
from bench.geometry.iou import nms
from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload_like
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.tangent_encoder import Encoder, EncoderConfig, Signals
from bench.methods.detector import Detector, Schedule, Stage, Task


class VoxelDetector(Detector):
    """Each coarse voxel names the object that it is on, and gives its box."""

    presets = {"default": Schedule(3, learning_rate=4e-3, decay="cosine")}

    def __init__(self, config: Schedule, task: Task) -> None:
        super().__init__(config, task)
        layers = EncoderConfig(0.08, ((32,), (64,), (64, 64, 64)), "upright", batch_norm=True)
        self.encoder = Encoder(layers, Signals())
        self.head = nn.Linear(64, 6 + len(task.classes) + 1)

    def stages(self) -> list[Stage]:
        return [Stage("all", self, self.config, self.loss)]

    def forward(self, scene: Scene) -> tuple[Tensor, Tensor, Tensor]:
        """Each voxel's point, its box, and its logits with background last."""
        voxels, features = self.encoder(Surfaces.of([scene], self.device))
        points, out = voxels.clouds.points, self.head(features).float()
        boxes = torch.cat([points + out[:, :3], out[:, 3:6].abs(), out[:, :1] * 0], 1)
        return points, boxes, out[:, 6:]

    def loss(self, scenes: Sequence[Scene]) -> dict[str, Tensor]:
        class_loss, box_loss = torch.zeros(2, device=self.device)
        for scene in scenes:
            points, boxes, logits = self(scene)
            truth = upload_like(points, axis_aligned(scene.labelled.boxes))
            rows, counts = points_in_boxes(points, truth)
            assigned = torch.repeat_interleave(counts)
            labels = rows.new_full((len(points),), len(self.task.classes))
            labels[rows] = upload_like(rows, scene.labelled.labels)[assigned]
            class_loss = class_loss + nn.functional.cross_entropy(logits, labels).nan_to_num()
            box_loss = box_loss + (boxes[rows] - truth[assigned]).abs().sum() / max(len(rows), 1)
        return {"class": class_loss / len(scenes), "box": box_loss / len(scenes)}

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        found = []
        for scene in scenes:
            _, boxes, logits = (each.cpu() for each in self(scene))
            scores, labels = logits.softmax(1)[:, :-1].max(1)
            kept = nms(boxes, scores, 0.15)[:50]
            found.append(Detections(*(each[kept].numpy() for each in (boxes, labels, scores))))
        return found
