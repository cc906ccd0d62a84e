"""Which of a run's weights mean the same in a new detector, perhaps one of other classes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from bench.config import Config, nested, read_config
from bench.files.names import places
from bench.methods.detector import Detector, Task
from bench.settings import updated
from bench.store.run_folder import RunFolder


def carried_over(detector: Detector, config: Config, source: RunFolder) -> dict[str, Tensor]:
    """Returns the weights and buffers of `source` that the detector can take, by name.

    Each class keeps the rows of the class of its name. Where it is not known which rows those
    are, a layer that depends on the classes is left out, as is a buffer that a changed setting
    decides, such as the anchors.
    """
    stored, own = source.read_weights(), detector.state_dict()
    theirs, classes = source.read_training_data().task, detector.task.classes
    # Under our spelling of their classes.
    found = zip(theirs.classes, places(theirs.classes, classes), strict=True)
    renamed = [classes[place] if place >= 0 else name for name, place in found]
    theirs = replace(theirs, classes=tuple(renamed))

    changes = config.changes(read_config(source.config), source.config)
    then = {name: old for name, old, _ in changes if name.startswith("model.")}
    model = updated(config.settings, nested(then)).model
    earlier = built(config, model, theirs)
    as_then = earlier.state_dict()
    as_now = built(config, config.settings.model, theirs).state_dict()
    buffers = dict(detector.named_buffers())
    names = [
        name
        for name in own.keys() & stored.keys() & as_then.keys() & as_now.keys()
        if name not in buffers or torch.equal(as_then[name], as_now[name])
    ]
    if renamed == list(classes):
        return {name: stored[name] for name in names if stored[name].shape == own[name].shape}

    wider = built(config, model, replace(theirs, classes=(*renamed, ""))).state_dict()
    old_rows, new_rows, taken = _rows(earlier), _rows(detector), {}
    for name in names:
        old, new, layer = stored[name], own[name], name.rpartition(".")[0]
        shapes = zip(old.shape, wider[name].shape if name in wider else (), strict=False)
        axes = [axis for axis, (size, more) in enumerate(shapes) if size != more]
        if not axes and old.shape == new.shape:
            taken[name] = old
        elif len(axes) == 1:
            labels = old_rows.get(layer, renamed), new_rows.get(layer, classes)
            if (merged := _merged(old, new, axes[0], *labels)) is not None:
                taken[name] = merged
    return taken


def built(config: Config, model: Any, task: Task) -> Detector:
    """An untrained detector with the settings `model`, whose random draws are always the same."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return config.method.cls(model, task)


def _rows(detector: Detector) -> Mapping[str, Sequence[Hashable]]:
    rows = detector.class_rows()
    return {name: rows[module] for name, module in detector.named_modules() if module in rows}


def _merged(
    old: Tensor, new: Tensor, axis: int, old_labels: Sequence[Hashable], labels: Sequence[Hashable]
) -> Tensor | None:
    """Returns `new` with the rows of `old` that have the same labels, or None if none fit."""
    old, merged = old.movedim(axis, 0), new.clone().movedim(axis, 0)
    shared = [label for label in labels if label in old_labels]
    labelled = len(old) == len(old_labels) and len(merged) == len(labels)
    if not (shared and labelled and old.shape[1:] == merged.shape[1:]):
        return None
    merged[list(map(labels.index, shared))] = old[list(map(old_labels.index, shared))]
    return merged.movedim(0, axis)
