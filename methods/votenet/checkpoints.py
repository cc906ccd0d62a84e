"""The checkpoints of the authors' code and of MMDetection3D, which differ mostly in their names."""

import logging
from abc import abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor

from bench.methods.importer import Importer

log = logging.getLogger(__name__)

_COUNTERCLOCKWISE_FILE = "bf11f014"
"""The start of the digest of MMDetection3D's SUN RGB-D file, made for 1.0 before its release."""


class _VoteNetImporter(Importer):
    datasets = {18: "scannet", 10: "sunrgbd"}
    norm: ClassVar[str]
    """The name of the batch norm in a layer of PointNet++."""

    @abstractmethod
    def mlps(self) -> tuple[list[str], list[str]]:
        """The five set abstractions, of which the last pools votes, and the two propagations."""

    @abstractmethod
    def hidden_layers(self) -> list[tuple[str, str]]:
        """The convolution and the batch norm of two layers that vote, and of two that propose."""

    @abstractmethod
    def outputs(self, classes: int, box_rows: int) -> tuple[str, list[Tensor]]:
        """The layer that gives votes, and the proposals' `rows` of objectness, box and classes."""

    @abstractmethod
    def is_clockwise(self) -> bool: ...

    def convert(self, detector: Any) -> None:
        abstractions, propagations = self.mlps()
        levels = [*(f"voting.down.{k}" for k in range(4)), "proposals.cluster"]
        for ours, theirs in zip(levels, abstractions, strict=True):
            self._abstraction(ours, theirs)
        for k, theirs in enumerate(propagations):
            for j in 0, 1:
                self._layer(f"voting.up.{k}", j, f"{theirs}.layer{j}")
        for k, (conv, norm) in enumerate(self.hidden_layers()):
            self._hidden(f"{'voting' if k < 2 else 'proposals'}.hidden", k % 2, conv, norm)
        self._heads(len(detector.task.classes), detector.proposals.coder.bins)

    def rows(self, layer: str, *counts: int) -> list[Tensor]:
        """A last layer's weights with its bias as one more column, split into so many rows."""
        total, width = sum(counts), self.weights["proposals.classes.weight"].shape[1]
        parts = self.take(f"{layer}.weight", total, width), self.take(f"{layer}.bias", total, 1)
        return list(torch.cat(parts, 1).split(list(counts)))

    def _abstraction(self, ours: str, theirs: str) -> None:
        width, inputs = self.weights[f"{ours}.from_features.weight"].shape
        first = self.take(f"{theirs}.layer0.conv.weight", width, 3 + inputs)
        self.weights[f"{ours}.from_offsets.weight"] = first[:, :3]
        self.weights[f"{ours}.from_features.weight"] = first[:, 3:]
        self.copy_norm(f"{ours}.mlp.0", f"{theirs}.layer0.{self.norm}")
        for j in 0, 1:
            self._layer(f"{ours}.mlp.2", j, f"{theirs}.layer{j + 1}")

    def _layer(self, mlp: str, number: int, theirs: str) -> None:
        self.copy(f"{mlp}.{3 * number}.weight", f"{theirs}.conv.weight")
        self.copy_norm(f"{mlp}.{3 * number + 1}", f"{theirs}.{self.norm}")

    def _hidden(self, mlp: str, number: int, conv: str, norm: str) -> None:
        """A bias before a batch norm only moves that norm's mean."""
        self.copy(f"{mlp}.{3 * number}.weight", f"{conv}.weight")
        self.copy_norm(ours := f"{mlp}.{3 * number + 1}", norm)
        mean = self.weights[f"{ours}.running_mean"]
        self.weights[f"{ours}.running_mean"] = mean - self.take(f"{conv}.bias", len(mean))

    def _heads(self, classes: int, bins: int) -> None:
        counts = [3, bins, bins, classes, 3 * classes]
        votes, (objectness, box, labels) = self.outputs(classes, sum(counts))
        for name in "weight", "bias":
            self.copy(f"voting.output.{name}", f"{votes}.{name}")
        centre, headings, turns, templates, sizes = box.split(counts)
        stated = self.checkpoint.clockwise
        if bins > 1 and (self.is_clockwise() if stated is None else stated):
            mirrored = -torch.arange(bins) % bins
            headings, turns = headings[mirrored], -turns[mirrored]
        box = torch.cat([templates, headings, centre, sizes, turns])
        for name, rows in ("objectness", objectness), ("boxes", box), ("classes", labels):
            self.weights[f"proposals.{name}.weight"] = rows[:, :-1]
            self.weights[f"proposals.{name}.bias"] = rows[:, -1]

    def _classes_of_one_layer(self, layer: str) -> tuple[str, int | None]:
        """Its rows are 5, then 2 for each of the 1 or 12 heading bins and 5 for each class."""
        name = f"{layer}.weight"
        return name, {97: 18, 79: 10}.get(next(iter(self.shape(name)), 0))


class AuthorsImporter(_VoteNetImporter):
    source = "VoteNet"
    mark = "vgen."
    norm = "bn.bn"

    def class_count(self) -> tuple[str, int | None]:
        return self._classes_of_one_layer("pnet.conv3")

    def mlps(self) -> tuple[list[str], list[str]]:
        levels = [*(f"backbone_net.sa{k}" for k in range(1, 5)), "pnet.vote_aggregation"]
        return [f"{each}.mlp_module" for each in levels], [f"backbone_net.fp{k}.mlp" for k in "12"]

    def hidden_layers(self) -> list[tuple[str, str]]:
        return [(f"{part}.conv{k}", f"{part}.bn{k}") for part in ("vgen", "pnet") for k in "12"]

    def outputs(self, classes: int, box_rows: int) -> tuple[str, list[Tensor]]:
        return "vgen.conv3", self.rows("pnet.conv3", 2, box_rows, classes)

    def is_clockwise(self) -> bool:
        return True


class MMDetection3DImporter(_VoteNetImporter):
    source = "VoteNet (MMDetection3D's)"
    preset = "mmdet3d"
    mark = "bbox_head.vote_module."
    norm = "bn"
    _HEAD = "bbox_head.conv_pred"

    def class_count(self) -> tuple[str, int | None]:
        if self._is_early:
            return self._classes_of_one_layer(f"{self._HEAD}.conv_out")
        name = f"{self._HEAD}.conv_cls.weight"
        return name, next(iter(self.shape(name)), 0) - 2

    def mlps(self) -> tuple[list[str], list[str]]:
        levels = [*(f"backbone.SA_modules.{k}" for k in range(4)), "bbox_head.vote_aggregation"]
        return [f"{each}.mlps.0" for each in levels], [
            f"backbone.FP_modules.{k}.mlps" for k in "01"
        ]

    def hidden_layers(self) -> list[tuple[str, str]]:
        proposing = f"{self._HEAD}." if self._is_early else f"{self._HEAD}.shared_convs.layer"
        layers = (
            part + k for part in ("bbox_head.vote_module.vote_conv.", proposing) for k in "01"
        )
        return [(f"{each}.conv", f"{each}.bn") for each in layers]

    def outputs(self, classes: int, box_rows: int) -> tuple[str, list[Tensor]]:
        votes = "bbox_head.vote_module.conv_out"
        if self._is_early:
            return votes, self.rows(f"{self._HEAD}.conv_out", 2, box_rows, classes)
        objectness, labels = self.rows(f"{self._HEAD}.conv_cls", 2, classes)
        return votes, [objectness, *self.rows(f"{self._HEAD}.conv_reg", box_rows), labels]

    def is_clockwise(self) -> bool:
        """The heading was clockwise before version 1.0. No tensor tells, so the notice says."""
        if _COUNTERCLOCKWISE_FILE in self.checkpoint.file + self.checkpoint.sha256[:8]:
            return False
        version = self.checkpoint.meta.get("mmdet3d_version")
        clockwise = self._is_early or str(version).startswith("0.")
        if clockwise:
            log.warning(
                "The file seems to be from before MMDetection3D 1.0, so its heading is taken to be "
                "clockwise. If it is not, import it with --counterclockwise."
            )
        elif not (version or "mmengine_version" in self.checkpoint.meta):
            log.warning(
                "The file does not name its version of MMDetection3D. If that is before 1.0, "
                "import it with --clockwise."
            )
        return clockwise

    @property
    def _is_early(self) -> bool:
        """Whether it is from before version 0.6, when one layer gave all outputs."""
        return any(name.startswith(f"{self._HEAD}.0.") for name in self.tensors)
