from dataclasses import dataclass, make_dataclass, replace
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from bench import registry
from bench.config import assignments, configure
from bench.data import open_splits
from bench.datasets.augmentation import Augmentation
from bench.engine.batches import Batches
from bench.errors import UserError
from bench.settings import updated


def with_sets(*texts, **arguments):
    return configure("tangent_frcnn", "demo", settings=assignments(texts), **arguments)


def test_text_takes_the_type_of_its_setting():
    rpn = with_sets(
        "model.rpn.schedule.learning_rate=3e-4",
        "model.rpn.encoder.widths=[[8, 8], [16]]",
        "model.rpn.encoder.batch_norm = Yes",
        "model.rpn.anchors.count=9",
        "model.rpn.vote_iou=none",
        preset="quick",
    ).settings.model.rpn
    assert (rpn.schedule.learning_rate, rpn.encoder.widths) == (3e-4, ((8, 8), (16,)))
    assert (rpn.encoder.batch_norm, rpn.anchors.count, rpn.vote_iou) == (True, 9, None)


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (float, ".5", 0.5),
        (float, np.float32(0.5), 0.5),
        (float, "2", 2.0),
        (int, " +1_000", 1000),
        (bool, "0", False),
        (str, "010", "010"),
        (str, "No", "No"),
        (str | None, Path("run"), "run"),
        (str | None, "None", None),
        (Literal["none", "Adam"], "adam", "Adam"),
        (Literal["none", "Adam"], "NONE", "none"),
        (Literal[0.25, 0.5], "0.5", 0.5),
        (Literal[0.25, 0.5] | None, "0.5", 0.5),
        (Literal[0.25, 0.5] | None, "none", None),
        (Literal["none", "Adam"] | None, "adam", "Adam"),
        (Literal["none", "Adam"] | None, None, None),
        (Literal["v1", "v2"] | None, "V1", "v1"),
        (tuple[str, ...], ["1", "on"], ("1", "on")),
        (list[int], ["1", "2"], [1, 2]),
    ],
)
def test_a_value_is_read_as_people_spell_it(kind, typed, value):
    settings = make_dataclass("Settings", [("it", kind)])(None)
    assert repr(updated(settings, {"it": typed}).it) == repr(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train.epochs=true", "whole number"),
        ("augment.enabled=2", "true or false"),
        ("augment.enabled", "KEY=VALUE"),
        ("augment=false", "such as augment.enabled"),
        ("augment.enabled=maybe", "true or false"),
        ("augment.scale=0,1", "decimal point"),
        ("augment.scale=nan", "finite"),
        ("augment.scale.more=1", "cannot be"),
        ("train.epochs=1.5", "whole number"),
        ("model.rpn.nms_iou=5", "from 0 to 1"),
        ("model.rpn.anchors.count=4", "one of 1, 5, 9"),
        ("model.rpn.encoder.widths=[8", "write a list"),
        ("model.rpn.encoder.widths=[8, 8]", "list in brackets"),
        ("model.rpn.encoder.widths=[]", "one to eight scales"),
        ("model.rpn.matching.negative_iou=0.9", "not be above positive_iou"),
        ("enabled=false", "Did you mean 'augment.enabled'"),
    ],
)
def test_a_bad_setting_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        with_sets(text)


def test_the_name_has_a_hash_only_when_settings_differ_from_the_preset():
    assert with_sets("seed=3", "model.rpn.nms_iou=0.050").default_name == "tangent_frcnn-paper"
    a, b = "augment.scale=0", "train.epochs=2"
    assert with_sets(a, b).default_name == with_sets(b, a).default_name != with_sets(a).default_name


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_a_written_configuration_reads_back_equal(preset, tmp_path):
    config = with_sets("model.rpn.schedule.learning_rate=1e-7", "seed=4", preset=preset)
    (tmp_path / "c.yaml").write_text(config.to_yaml())
    assert configure(file=tmp_path / "c.yaml") == config
    other = {"paper": "quick", "quick": "paper"}[preset]
    with pytest.raises(UserError, match="Leave out --preset"):
        configure(preset=other, file=tmp_path / "c.yaml")


def test_the_command_line_wins_over_a_file_as_people_type_it(tmp_path):
    text = "\ufeff# mine\nseed: 010\naugment.scale: 2e-1\naugment:\n  mirror: off\n  shift: 1\n"
    (tmp_path / "c.yaml").write_text(text, "utf-8", newline="\r\n")
    settings = with_sets("augment.shift=0", file=tmp_path / "c.yaml").settings
    assert (settings.seed, settings.augment) == (10, Augmentation(mirror=False, scale=0.2, shift=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "more than once"),
        ("augment.scale: 0\naugment: {scale: 1}", "more than once"),
        ("augment:\n\tscale: 0", "line 2"),
        ("- seed", "name: value"),
        ("", "name: value"),
        ("sed: 1", "Did you mean 'seed'"),
        ("a: &a {b: *a}", "Cannot read"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message) as refusal:
        with_sets(file=tmp_path / "c.yaml")
    assert "c.yaml" in str(refusal.value)


def test_a_broken_plugin_fails_alone_and_a_clash_is_an_error(bench, monkeypatch):
    real = registry.entry_points
    extra = [("broken", "lost_module:A"), ("twin", "a:A"), ("twin", "b:B")]

    def entry_points(group):
        return [
            *real(group=group),
            *(EntryPoint(*each, group) for each in extra if "method" in group),
        ]

    monkeypatch.setattr(registry, "entry_points", entry_points)
    assert "broken" in bench("list").out
    assert (
        "model.rpn.nms_iou = 0.05 (paper); 0.2 (tuned); 0.2 (quick)"
        in bench("list", "tangent_frcnn").out
    )
    assert "dataset.aligned = true" in bench("list", "scannet").out
    assert bench("list", "broken").refused("No module named 'lost_module'")
    assert bench("list", "twin").refused("Both a and b")


def test_every_epoch_sees_each_scene_once_and_no_two_draws_repeat():
    [split] = open_splits("demo", split="train", settings={"dataset.rooms": 1})
    copies = replace(split, entries=[replace(split.entries[0], id=str(k)) for k in range(4)])

    def draws(seed):
        batches = Batches(copies, Augmentation(), 3, seed)
        return [(scene.id, scene.points[0, 0]) for step in range(4) for scene in batches[step]]

    ids, xs = zip(*draws(0), strict=True)
    assert sorted(ids[:4]) == sorted(ids[4:]) == list("0123")
    assert len(np.unique(xs)) == 8
    assert draws(0) == draws(0) != draws(1)


def test_a_settings_type_may_be_an_alias():
    type Scale = Literal[0.5, 2.0]

    @dataclass(frozen=True)
    class Own:
        scale: Scale | None = None

    assert updated(Own(), {"scale": "0.5"}) == Own(0.5)
    with pytest.raises(UserError, match=r"one of 0\.5, 2\.0, or none"):
        updated(Own(), {"scale": "1"})
