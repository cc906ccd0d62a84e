"""Which settings a trained model can be given anew, without training it again."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from bench.config import Config, nested
from bench.datasets.demo import Demo
from bench.engine.transfer import built
from bench.errors import UserError
from bench.geometry.channels import with_channels
from bench.methods.detector import Detector, total_loss
from bench.settings import updated, walk
from bench.store.run_folder import RunFolder

log = logging.getLogger(__name__)

_REASONS = {
    "training": "acts only in training",
    "weights": "changes what the weights mean",
    "layers": "changes the model's layers",
    "loss": "changes the training loss, so the weights may depend on it",
}
_TRIAL_POINTS = 20_000


def with_test_settings(config: Config, changes: Mapping[str, object], run: RunFolder) -> Config:
    """Returns the run's `config` with `changes`, or refuses one that needs another training."""
    for name in changes:
        if name.partition(".")[0] in ("seed", "train", "augment"):
            raise _refusal(name, _REASONS["training"], config)
        if name.partition(".")[0] == "dataset":
            raise UserError(f"Only settings named model.NAME apply here, not {name}.")
    wanted = replace(config, settings=updated(config.settings, nested(changes)))
    pairs = zip(walk(wanted.settings), walk(config.settings), strict=True)
    for (name, value, field), (_, old, _) in pairs:
        if value == old:
            continue
        effect = field.metadata.get("affects")
        if effect is None and config.is_of_a_schedule(name):
            effect = "training"
        if effect is None:
            alone = replace(config, settings=updated(config.settings, nested({name: value})))
            effect = _found_effect(name, config, alone, run)
        if effect != "detection":
            raise _refusal(name, _REASONS[effect], config)
        unused = built(
            wanted, wanted.settings.model, run.read_training_data().task
        ).unused_in_detection()
        if name in unused:
            raise UserError(f"{name} does nothing in this model: {unused[name]}. Leave it out.")
    return wanted


def _refusal(name: str, reason: str, config: Config) -> UserError:
    free = [
        each
        for each, _, field in walk(config.settings)
        if field.metadata.get("affects") == "detection"
    ]
    others = f"The test-time settings of {config.method.name} are {', '.join(free)}."
    if reason == _REASONS["loss"]:
        others = 'If they do not, declare it with setting(..., affects="detection").'
    elif not free:
        others = ""
    return UserError(
        f"{name} {reason}. To change it, train a new run with `bench run --set`. {others}".strip()
    )


def _found_effect(name: str, before: Config, after: Config, run: RunFolder) -> str:
    """Finds out what a setting affects that does not say, by building the model both ways."""
    models = [
        built(each, each.settings.model, run.read_training_data().task) for each in (before, after)
    ]
    old, new = ({k: getattr(v, "shape", ()) for k, v in m.state_dict().items()} for m in models)
    if old != new:
        return "layers"
    first, second = (model.state_dict() for model in models)
    # Loading would put the stored buffers, such as anchors, in place of the new ones.
    buffers = first.keys() & dict(models[0].named_buffers())
    if any(not torch.equal(first[key], second[key]) for key in buffers):
        return "weights"
    if not models[0].stages():
        return "detection"
    if (resolution := models[0].resolution) and resolution[1] == name:
        return "weights"
    for model in models:
        run.load_model(model)
    try:
        one, other = map(_Trial.of, models)
    # A plugin may need what this room or the CPU lacks. If it has a fault, detecting will show it.
    except Exception:
        log.warning(f"Whether the weights depend on {name} could not be checked.")
        return "detection"
    same_detections = one.detections == other.detections
    if one.losses != other.losses:
        return "training" if same_detections else "loss"
    if same_detections:
        log.warning(f"{name} changes nothing in a generated room. It may act only in training.")
    return "detection"


@dataclass(frozen=True)
class _Trial:
    """A model's output on one generated room, as bytes, so that NaN equals NaN."""

    detections: list[bytes]
    losses: list[bytes]

    @classmethod
    def of(cls, model: Detector) -> _Trial:
        room = Demo(Path(), Demo.defaults).read("train_0000").thinned(_TRIAL_POINTS)
        truth = replace(room.labelled, labels=room.labelled.labels % len(model.task.classes))
        room = with_channels(replace(room, truth=truth), model.required_channels)
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            [found] = model.eval().detect([room.without_truth()])
            losses = []
            for stage in model.stages():
                torch.default_generator.manual_seed(0)
                stage.module.train()
                rooms = [room, room]
                batch = stage.prepare(rooms, np.random.default_rng(0)) if stage.prepare else rooms
                losses.append(total_loss(stage.loss(batch)).numpy(force=True).tobytes())
        return cls([each.tobytes() for each in (found.boxes, found.labels, found.scores)], losses)
