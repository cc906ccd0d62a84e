"""A small DETR for point clouds. Run with `--method examples/query_detector.py:QueryDetector`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from bench.geometry.iou import box_iou
from bench.geometry.iou_loss import diou_loss
from bench.geometry.sampling import ball_query, farthest_points
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.geometry.transfers import upload_like
from bench.methods.detector import Detector, Schedule, Stage, Task, total_loss
from bench.settings import setting

WIDTH, HEADS = 128, 4


@dataclass(frozen=True)
class BackboneSchedule(Schedule):
    backbone_factor: float = setting(0.5, "The backbone's share of the learning rate.", 0)

    def parameter_groups(self, parameters: Mapping[str, nn.Parameter]) -> list[dict[str, Any]]:
        backbone = [each for name, each in parameters.items() if name.startswith("backbone.")]
        others = [each for name, each in parameters.items() if not name.startswith("backbone.")]
        rate = self.learning_rate * self.backbone_factor
        return [{"params": others}, {"params": backbone, "lr": rate}]


@dataclass(frozen=True)
class Config:
    points: int = setting(8192, "Points sampled from each scene.", 1024, affects="detection")
    queries: int = setting(
        128, "The most objects that it can find in a scene.", 1, 512, affects="detection"
    )
    layers: int = setting(3, "Decoder layers. All but the last have an auxiliary loss.", 1)
    jitter: float = setting(
        0.005, "The noise on training points, in metres.", 0, affects="training"
    )
    schedule: BackboneSchedule = BackboneSchedule(
        10, 3000, learning_rate=1e-3, decay="cosine", gradient_limit=1.0, ema_decay=0.99
    )


def take(values: Tensor, indices: Tensor) -> Tensor:
    """The rows of (B, N, C) values at (B, ...) indices."""
    rows = values.take_along_dim(indices.flatten(1)[..., None], 1)
    return rows.unflatten(1, indices.shape[1:])


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class SetAbstraction(nn.Module):
    """PointNet++'s layer: each of a few centres pools the points in a ball around it."""

    def __init__(self, centres: int, radius: float, inputs: int, width: int) -> None:
        super().__init__()
        self.centres, self.radius = centres, radius
        self.mlp, self.norm = mlp(3 + inputs, width, width), nn.LayerNorm(width)

    def forward(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        centres = take(points, farthest_points(points, self.centres))
        near = ball_query(points, centres, self.radius, 16)
        offsets = (take(points, near) - centres[:, :, None]) / self.radius
        pooled = self.mlp(torch.cat([offsets, take(features, near)], 3)).max(2).values
        return centres, self.norm(pooled)


class QueryDetector(Detector):
    """Queries attend to a scene's points, and each becomes one object or none. It needs no NMS."""

    presets = {"default": Config()}
    required_channels = ("normal",)

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        self.backbone = nn.ModuleList(
            [SetAbstraction(1024, 0.2, 7, 64), SetAbstraction(512, 0.5, 64, WIDTH)]
        )
        self.position = mlp(3, WIDTH, WIDTH)
        self.decoder = nn.ModuleList(
            nn.TransformerDecoderLayer(WIDTH, HEADS, 2 * WIDTH, 0, batch_first=True)
            for _ in range(config.layers)
        )
        self.boxes, self.classes = mlp(WIDTH, WIDTH, 7), nn.Linear(WIDTH, len(task.classes))
        nn.init.constant_(self.classes.bias, -4)

    def stages(self) -> list[Stage]:
        return [Stage("all", self, self.config.schedule, self.loss, prepare=self.prepare)]

    def prepare(self, scenes: Sequence[Scene], rng: np.random.Generator) -> dict[str, Any]:
        """Runs in the loader's workers: its own augmentation, then a batch of tensors."""
        jittered = [
            replace(each, points=each.points + rng.normal(0, self.config.jitter, each.points.shape))
            for each in scenes
        ]
        return {"clouds": self.collate(jittered, rng), "truths": [each.labelled for each in scenes]}

    def collate(self, scenes: Sequence[Scene], rng: np.random.Generator) -> Tensor:
        """(B, N, 10): each sampled point's place, height, colour and normal."""
        count = self.config.points
        clouds = np.zeros((len(scenes), count, 10), np.float32)
        for cloud, scene in zip(clouds, scenes, strict=True):
            if size := len(scene.points):
                own = scene.subset(rng.choice(size, count, replace=size < count))
                cloud[:, :3], cloud[:, 3] = own.points, own.points[:, 2] - scene.floor
                cloud[:, 4:7] = 0 if own.colors is None else own.colors - 0.5
                cloud[:, 7:] = own.channels["normal"]
        return torch.from_numpy(clouds)

    def forward(self, clouds: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each decoder layer, the queries' (B, Q, 7) boxes and (B, Q, classes) logits."""
        points, features = clouds[..., :3], clouds[..., 3:]
        for layer in self.backbone:
            points, features = layer(points, features)
        memory = features + self.position(points - points.mean(1, keepdim=True))
        # Farthest point sampling came in order, so its first points are spread evenly too.
        centres, queries = points[:, : self.config.queries], memory[:, : self.config.queries]
        outputs = []
        for layer in self.decoder:
            # A query attends mostly to what is near its box, which makes training much shorter.
            nearness = (-2 * torch.cdist(centres, points)).repeat_interleave(HEADS, 0)
            queries = layer(queries, memory, memory_mask=nearness)
            shift, size, yaw = self.boxes(queries).float().split([3, 3, 1], 2)
            boxes = torch.cat([centres + shift, size.exp() / 2, yaw * self.task.oriented], 2)
            outputs.append((boxes, self.classes(queries).float()))
            centres = boxes[..., :3].detach()
        return outputs

    def loss(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        """The harness sums these, and logs each."""
        outputs, truths = self(batch["clouds"]), batch["truths"]
        *earlier, last = (self.set_loss(boxes, logits, truths) for boxes, logits in outputs)
        return last | {f"auxiliary_{k}": total_loss(each) for k, each in enumerate(earlier)}

    def set_loss(
        self, boxes: Tensor, logits: Tensor, truths: list[GroundTruth]
    ) -> dict[str, Tensor]:
        """Each object teaches the one query that Hungarian matching gives it."""
        targets, matched, wanted = torch.zeros_like(logits), [], []
        for k, truth in enumerate(truths):
            own = boxes[k].numpy(force=True).astype(float)
            scores = logits[k].sigmoid().numpy(force=True)[:, truth.labels]
            distances = np.abs(own[:, None, :3] - truth.boxes[:, :3]).sum(2)
            cost = distances - 2 * box_iou(own, truth.boxes) - scores
            queries, objects = linear_sum_assignment(np.nan_to_num(cost))
            targets[k, queries, truth.labels[objects]] = 1
            matched.append(boxes[k, queries])
            wanted.append(upload_like(boxes, truth.boxes[objects]))
        found, true = torch.cat(matched), torch.cat(wanted)
        errors = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        sums = {
            "class": 2 * (errors * (logits.sigmoid() - targets).square()).sum(),
            "centre": (found[:, :3] - true[:, :3]).abs().sum(),
            "iou": 2 * diou_loss(found, true, self.task.oriented).sum(),
        }
        return {name: total / max(len(true), 1) for name, total in sums.items()}

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        clouds = self.collate(scenes, np.random.default_rng(0)).to(self.device)
        boxes, logits = (each.cpu() for each in self(clouds)[-1])
        scores, labels = logits.sigmoid().max(2)
        return [
            Detections(*(part.numpy(force=True) for part in parts))
            for parts in zip(boxes, labels, scores, strict=True)
        ]
