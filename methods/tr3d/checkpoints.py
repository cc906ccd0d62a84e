"""The authors' checkpoints, and MMDetection3D's copies of them."""

from typing import Any

import torch

from bench.geometry.sparse import KERNEL_VOLUME
from bench.methods.importer import Importer

# In MinkowskiEngine's kernels x runs fastest, and in ours z.
_OFFSETS = torch.arange(KERNEL_VOLUME).view(3, 3, 3).permute(2, 1, 0).flatten()
_HEADS = (
    ("head.bbox_conv", "head.cls_conv"),
    ("head.conv_reg", "head.conv_cls"),
    ("bbox_head.conv_reg", "bbox_head.conv_cls"),
)


class Tr3dImporter(Importer):
    source = "TR3D"
    mark = "neck.up_block_"
    datasets = {18: "scannet", 10: "sunrgbd", 5: "s3dis"}

    def class_count(self) -> tuple[str, int | None]:
        name = f"{self._head[1]}.kernel"
        return name, next(reversed(self.shape(name)), None)

    def convert(self, detector: Any) -> None:
        if self.checkpoint.clockwise:
            raise ValueError("it is TR3D's, whose yaw is counterclockwise. Leave out --clockwise")
        self._layer("backbone.stem", "backbone.conv1", "backbone.norm1")
        for stage, count in enumerate(detector.config.backbone.blocks):
            for block in range(count):
                ours, theirs = (
                    f"backbone.stages.{stage}.{block}",
                    f"backbone.layer{stage + 1}.{block}",
                )
                self._layer(f"{ours}.first", f"{theirs}.conv1", f"{theirs}.norm1")
                self._layer(f"{ours}.second", f"{theirs}.conv2", f"{theirs}.norm2")
                if not block:
                    self._numbered(f"{ours}.shortcut", f"{theirs}.downsample")
        for level in 0, 1:
            step = f"neck.steps.{1 - level}"
            self._numbered(f"{step}.up", f"neck.up_block_{level + 1}")
            # Their transposed convolution writes to each offset, where ours reads from it.
            self.weights[f"{step}.up.conv.weight"] = self.weights[f"{step}.up.conv.weight"].flip(0)
            self._numbered(f"{step}.merge", f"neck.lateral_block_{level}")
            self._numbered(f"neck.outputs.{level}", f"neck.out_block_{level}")
        for ours, theirs in zip(("head.boxes", "head.classes"), self._head, strict=True):
            outputs, inputs = self.weights[f"{ours}.weight"].shape
            self.weights[f"{ours}.weight"] = self.take(f"{theirs}.kernel", inputs, outputs).T
            # OpenMMLab's file is reported to have no class bias.
            if theirs.endswith("conv_cls") and f"{theirs}.bias" not in self.tensors:
                self.weights[f"{ours}.bias"] = torch.zeros(outputs)
            else:
                self.copy(f"{ours}.bias", f"{theirs}.bias")

    @property
    def _head(self) -> tuple[str, str]:
        """This file's names for the layers of boxes and of classes."""
        return max(_HEADS, key=lambda names: sum(key.startswith(names) for key in self.tensors))

    def _numbered(self, ours: str, theirs: str) -> None:
        self._layer(ours, f"{theirs}.0", f"{theirs}.1")

    def _layer(self, ours: str, conv: str, norm: str) -> None:
        kernel = self.take(f"{conv}.kernel", *self.weights[f"{ours}.conv.weight"].shape)
        self.weights[f"{ours}.conv.weight"] = kernel[_OFFSETS] if len(kernel) > 1 else kernel
        self.copy_norm(f"{ours}.norm", f"{norm}.bn")
