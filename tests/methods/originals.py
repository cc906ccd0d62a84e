"""Checkpoints with seeded weights, and what the authors' code computed with them."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from bench.geometry.scene import GroundTruth, Scene

GOLDEN = Path(__file__).parents[1] / "golden/originals"


@dataclass
class Case:
    name: str

    @cached_property
    def expected(self):
        return json.loads((GOLDEN / self.name / "expected.json").read_text())

    @cached_property
    def arrays(self):
        return dict(np.load(GOLDEN / self.name / "expected.npz"))

    @cached_property
    def scene(self):
        given = np.load(GOLDEN / self.name / "input.npz")
        truth = GroundTruth(given["boxes"], given["labels"], given["instances"])
        return Scene(self.name, given["points"], given["colors"] / 255, truth)

    def tensors(self):
        recipe, tensors = json.loads((GOLDEN / self.name / "tensors.json").read_text()), {}
        for key, each in recipe["tensors"].items():
            rng = np.random.default_rng([recipe["seed"], zlib.crc32(key.encode())])
            value = each["mean"] + np.array(each["scale"]) * rng.uniform(-1, 1, each["shape"])
            tensors[key] = torch.tensor(np.asarray(value, np.float32).astype(each["dtype"]))
        whole = b"".join(each.numpy().tobytes() for each in tensors.values())
        assert hashlib.sha256(whole).hexdigest() == recipe["sha256"]
        return tensors

    def save(self, path, tensors=None, **more):
        """In the container that its code writes."""
        tensors = self.tensors() if tensors is None else tensors
        if authors := self.name in ("votenet_scannet", "votenet_sunrgbd"):
            content = {"epoch": 180, "loss": 1.0, "model_state_dict": tensors}
        else:
            content = {"meta": {}, "state_dict": tensors}
        torch.save(content | more, path, _use_new_zipfile_serialization=not authors)
        return path

    def assert_detected(self, found):
        tolerance = self.expected["tolerance"]
        boxes, labels, scores = (
            self.arrays[f"detection_{k}"] for k in ("boxes", "labels", "scores")
        )
        assert np.bincount(found.labels).tolist() == np.bincount(labels).tolist()
        period = np.pi if self.expected["yaw_period"] == "pi" else 2 * np.pi
        for label in np.unique(labels):
            own, wanted = found[found.labels == label], labels == label
            nearest = np.abs(boxes[wanted, None, :6] - own.boxes[:, :6]).max(2).argmin(1)
            assert len(set(nearest)) == len(own)
            errors = own.boxes[nearest] - boxes[wanted]
            assert np.abs(errors[:, :3]).max() <= tolerance["centre"]
            assert np.abs(errors[:, 3:6]).max() <= tolerance["size"]
            assert (
                np.abs((errors[:, 6] + period / 2) % period - period / 2).max() <= tolerance["yaw"]
            )
            assert np.abs(own.scores[nearest] - scores[wanted]).max() <= tolerance["score"]


CASES = {path.name: Case(path.name) for path in sorted(GOLDEN.iterdir())}
