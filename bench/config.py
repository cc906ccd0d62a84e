"""Everything that decides a run's result, from presets, files and `--set`."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, asdict, dataclass, is_dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import yaml

from bench import limits, registry
from bench.datasets.augmentation import Augmentation
from bench.digests import digest
from bench.errors import UserError, unknown
from bench.files import read_text, reading, unique_keys, user_path
from bench.registry import Plugin
from bench.results.paths import RunPaths, run_path
from bench.settings import flattened, setting, updated, walk

log = logging.getLogger(__name__)

PRETRAINED = "pretrained"
"""Stands for the bundled model where a run's weights are asked for."""
BUNDLED = Path(__file__).with_name(PRETRAINED)
_NAMES = "method", "preset", "data"
_COMPLETE = "complete"
"""In a file, this key gives the number of settings. Once read, it says if all are there."""


@dataclass(frozen=True)
class Training:
    epochs: int | None = setting(None, "Epochs of every stage, in place of its own length.", 1)
    precision: Literal["mixed", "full"] = setting(
        "mixed", "Mixed is bfloat16 on a GPU that has it, and float32 elsewhere."
    )
    validations: int = setting(4, "How often each stage is validated while it trains.", 0)
    validation_scenes: int = setting(20, "Those validations use at most so many scenes.", 1)
    init: str | None = setting(None, "A finished run, whose weights are the first ones.")
    stages: tuple[str, ...] | None = setting(None, "Train only these, and keep the rest of init.")
    afresh: bool = setting(False, "Those stages start from random weights, not from init's.")
    keep_classes: bool = setting(
        False, "Keep init's classes that the dataset lacks. On by default for a folder.", since=3
    )
    continued: bool = setting(
        False, "Go on from init's last step, with its settings, log and cost.", since=3
    )
    keep_best: bool = setting(
        False, "Keep the weights with the best validation mAP@0.25 too, in best/.", since=3
    )


@dataclass(frozen=True)
class Settings:
    model: Any
    dataset: Any
    seed: int = setting(0, "Seeds weights, data order, augmentation and sampling.", 0, 2**32 - 1)
    augment: Augmentation = Augmentation()
    train: Training = Training()


@dataclass(frozen=True)
class Config:
    method: Plugin
    preset: str
    data: Plugin
    settings: Settings

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings, apart from the seed, that differ from the preset and the defaults."""
        plain = _defaults(self.method, self.preset, self.data)
        pairs = zip(walk(self.settings), walk(plain), strict=True)
        return {
            name: _identity(name, value)
            for (name, value, _), (_, default, _) in pairs
            if value != default and name != "seed"
        }

    @property
    def overridden(self) -> dict[str, Any]:
        """The values that `overrides` replace."""
        overrides, plain = self.overrides, _defaults(self.method, self.preset, self.data)
        return {name: _identity(name, value) for name, value, _ in walk(plain) if name in overrides}

    def is_of_a_schedule(self, name: str) -> bool:
        """Like `is_schedule`, whatever a plugin calls the field that holds one."""
        from bench.methods.detector import Schedule

        group = name.rpartition(".")[0]
        inner = group.startswith("model.") and attrgetter(group)(self.settings)
        return isinstance(inner, Schedule) or is_schedule(name)

    @property
    def default_name(self) -> str:
        name = f"{self.method.name}-{self.preset}"
        if overrides := self.overrides:
            name += "-" + digest(overrides)[:6]
        return name

    def differences(self, stored: Mapping[str, Any], source: Path) -> list[str]:
        """Where the `stored` configuration differs from this one, in words."""
        for key, own in self._names().items():
            if (theirs := stored.get(key)) != own:
                return [f"{key} {theirs}, not {own}"]
        return [f"{name}={theirs}, not {own}" for name, theirs, own in self.changes(stored, source)]

    def changes(self, stored: Mapping[str, Any], source: Path) -> list[tuple[str, Any, Any]]:
        """Each setting that `stored` gives another value, with that value and this one's."""
        ours = {key: stored[key] for key in stored if key not in _NAMES}
        if stored.get("data") != self.data.name:
            ours["dataset"] = asdict(self.settings.dataset)
        pairs = zip(walk(_applied(self.settings, ours, source)), walk(self.settings), strict=True)
        return [
            (name, theirs, own)
            for (name, theirs, _), (_, own, _) in pairs
            if _identity(name, theirs) != _identity(name, own)
        ]

    def with_only(self, overrides: Mapping[str, object]) -> Config:
        """The preset with these `overrides`, and no others."""
        plain = _defaults(self.method, self.preset, self.data)
        return replace(self, settings=updated(plain, nested(overrides)))

    def _names(self) -> dict[str, str]:
        return {"method": self.method.name, "preset": self.preset, "data": self.data.name}

    def as_stored(self) -> dict[str, Any]:
        return self._names() | {_COMPLETE: True} | asdict(self.settings)

    def to_yaml(self) -> str:
        stored = self.as_stored() | {_COMPLETE: len(list(walk(self.settings)))}
        return yaml.dump(stored, Dumper=_Dumper, sort_keys=False)

    def require_storable(self) -> None:
        """A run whose settings do not come back from its file could never be opened again."""
        for name, value, _ in walk(self.settings):
            try:
                text = yaml.dump({name: value}, Dumper=_Dumper)
                stored = nested(dict(flattened(yaml.load(text, _TextLoader))))
                back = attrgetter(name)(updated(self.settings, stored))
                # As JSON, a list is a tuple.
                if json.loads(json.dumps(back)) == json.loads(json.dumps(value)) != {}:
                    continue
            except yaml.YAMLError, UserError, TypeError, NameError:
                pass
            raise UserError(
                f"The setting {name} cannot be stored with the value {value!r}. Its type must be "
                "bool, int, float, str, a Literal or a tuple of these, perhaps with `| None`, and "
                "its value of that type. For a mapping, use a dataclass."
            )


@dataclass(frozen=True)
class RunOptions:
    """Where and how a run is done: the options of `bench run` that leave its result as it is."""

    root: Path | str | None = None
    out: Path | str = "runs"
    name: str | None = None
    device: str = "auto"
    workers: int | None = None
    wandb: str | None = None
    checkpoint_seconds: float = 30
    tensorboard: bool = False

    def folder_of(self, config: Config) -> Path:
        name = config.default_name if self.name is None else self.name
        return run_path(self.out, config.data.name, name, config.settings.seed)


def configure(
    method: str | None = None,
    data: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    file: Path | str | None = None,
) -> Config:
    """The preset, changed by the YAML `file` and then by `settings` with dotted names.

    `method`, `data` and `preset` replace the file's, and another dataset starts from its own
    defaults. Only the arguments may name a plugin's source file. With `train.init`, that run's
    method, preset and model settings are the defaults, apart from its schedules. With
    `train.continued` too, all of its settings are.
    """
    stored = read_config(Path(file)) if file else {}
    named = {key: str(stored.pop(key, "")) for key in _NAMES}
    given = dict(flattened(stored)) | dict(settings or {})
    if not _is_complete(stored) and _is_continued(given):
        return _continuation(method, data, preset, given)
    source = {} if _is_complete(stored) else _initial_config(given)
    method_name = method or named["method"] or source.get("method")
    for option, name in ("method", method_name), ("data", data or named["data"]):
        if not name:
            raise UserError(f"Give --{option}. `bench list` shows the choices.")
    method_plugin = registry.load("method", str(method_name), allow_file=bool(method))
    data_plugin = registry.load("dataset", data or named["data"], allow_file=bool(data))
    source = source if source.get("method") == method_plugin.name else {}
    first = next(iter(method_plugin.cls.presets))
    preset = preset or named["preset"] or str(source.get("preset", first))
    for key, chosen in ("method", method_plugin.name), ("preset", preset):
        if "model" in stored and named[key] not in ("", chosen):
            raise UserError(
                f"{file} holds the model settings of the {key} {named[key]}, which would replace "
                f"those of {chosen}. Leave out --{key}, or remove `model` from the file."
            )
    values = _defaults(method_plugin, preset, data_plugin)
    if named["data"] not in ("", data_plugin.name):
        # A finished model is scored on the dataset as it is, not as a recipe would train on it.
        plain = data_plugin.cls.defaults if _is_complete(stored) else values.dataset
        stored["dataset"] = asdict(plain)
    if source.get("preset") == preset:
        values = _inherited(values, source, method_plugin, given["train.init"])
    if source:
        values = _fine_tuning(values, source, data_plugin, given)
    wished = data_plugin.cls.wish
    if not _is_complete(stored):
        stored = nested(insisting(dict(flattened(stored)), wished))
    values = updated(_applied(values, stored, file), nested(insisting(settings or {}, wished)))
    return Config(method_plugin, preset, data_plugin, values)


def insisting(settings: Mapping[str, object], wish: str | None) -> Mapping[str, object]:
    """A recipe's value of the dataset's `wish` may give way to a folder's, but a user's may not."""
    return {"dataset.or_stored": False, **settings} if f"dataset.{wish}" in settings else settings


def model_folder(run: Path | str, seed: object = None) -> Path:
    """The folder that `run` stands for. In a folder of seeds, that is the one of `seed`."""
    path = user_path(run)
    if str(run) == PRETRAINED and not RunPaths(path).task.is_file():
        return BUNDLED
    return path / f"seed{seed}" if (path / f"seed{seed}").is_dir() else path


def assignments(texts: Iterable[str]) -> dict[str, object]:
    """`KEY=VALUE` texts as a mapping. A value in brackets is a list."""
    values: dict[str, object] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise UserError(f"--set takes KEY=VALUE, such as augment.enabled=false, not {text!r}.")
        try:
            values[key] = yaml.load(value, _TextLoader) if value.startswith("[") else value
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            raise UserError(f"{key} cannot be {value!r}: write a list such as [1, 2].") from error
    return values


def variations(texts: Iterable[str]) -> dict[str, list[object]]:
    """`KEY=A,B` texts as each key's values. Commas in brackets or quotes are part of a value."""
    varied: dict[str, list[object]] = {}
    for text in texts:
        key, _, listed = (part.strip() for part in text.partition("="))
        values, depth = [""], 0
        for token in re.findall(r"""'[^']*'|"[^"]*"|.""", listed):
            depth += (token == "[") - (token == "]")
            if token == "," and not depth:
                values.append("")
            else:
                values[-1] += token[1:-1] if len(token) > 1 and not depth else token
        if not key or depth or not all(map(str.strip, values)):
            raise UserError(
                "--vary takes KEY=A,B, such as train.epochs=2,4 or 'model.widths=[8,16],[16,32]', "
                f"not {text!r}."
            )
        if key in varied:
            raise UserError(f"--vary has {key} twice. Give all its values at once: {key}=A,B.")
        varied[key] = [assignments([f"{key}={value}"])[key] for value in values]
    return varied


def nested(flat: Mapping[str, object]) -> dict[str, Any]:
    """Dotted names as mappings within mappings."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *groups, leaf = name.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
            if not isinstance(branch, dict):
                break
        if not isinstance(branch, dict) or leaf in branch:
            raise UserError(f"{name} clashes with another of the settings given. Keep one.")
        branch[leaf] = value
    return tree


def read_config(path: Path) -> dict[str, Any]:
    """The file's content, in which `complete` says whether it has all of a run's settings."""
    content = read_yaml(path)
    settings = {key: content[key] for key in content if key not in (*_NAMES, _COMPLETE)}
    counted = content.get(_COMPLETE) == str(len(list(flattened(settings))))
    in_run = path == (run := RunPaths(path.parent)).config and run.task.is_file()
    return content | {_COMPLETE: counted or in_run}


def read_yaml(path: Path) -> dict[str, Any]:
    with reading(path, yaml.YAMLError, TypeError):
        content = yaml.load(read_text(path, limits.SETTINGS_BYTES), _TextLoader)
        if not isinstance(content, dict):
            raise ValueError("it must hold `name: value` lines, like a run's config.yaml")
        return nested(unique_keys(list(flattened(content))))


def _identity(name: str, value: Any) -> Any:
    """A run is known as `<data>/<name>` or `<data>/<name>/seed<k>`, wherever it lies."""
    if name != "train.init" or value in (None, PRETRAINED):
        return value
    path = user_path(value).resolve()
    within = re.search(r"/seed\d+(/best)?$", path.as_posix())
    return "/".join(path.parts[-2 - (within[0].count("/") if within else 0) :])


def _is_continued(given: Mapping[str, object]) -> bool:
    wish = {"continued": given.get("train.continued", False)}
    return updated(Training(), wish, "train.").continued


def _continuation(
    method: str | None, data: str | None, preset: str | None, given: Mapping[str, object]
) -> Config:
    """All settings of the run in `train.init`, changed by those `given`."""
    run = given.get("train.init")
    folder = model_folder(str(run), given.get("seed", 0))
    if not all(file.is_file() for file in (RunPaths(folder).config, RunPaths(folder).results)):
        raise UserError(
            "--continue takes a finished run with its results.json, such as "
            f"runs/<data>/<name>/seed0, which {run} is not. --init starts from weights alone."
        )
    file = RunPaths(folder).config
    config = configure(method, data, preset, {"train.afresh": False, **given}, file)
    if folder.name != f"seed{config.settings.seed}":
        return config
    # However each seed's folder was given, their continuations are seeds of one name.
    return replace(config, settings=updated(config.settings, {"train": {"init": folder.parent}}))


def _initial_config(given: Mapping[str, object]) -> dict[str, Any]:
    """The configuration of the run in `train.init`. If it is missing, starting the run says so."""
    if not (init := given.get("train.init")):
        return {}
    file = RunPaths(model_folder(str(init), given.get("seed", 0))).config
    return read_config(file) if file.is_file() else {}


def _inherited(
    settings: Settings, source: Mapping[str, Any], method: Plugin, run: object
) -> Settings:
    """Weights need the settings that they were trained and tested with.

    What only followed the source's dataset follows the new one. Of the schedules, only a lower
    rate is taken: a model that was fine-tuned gently would be lost at the preset's.
    """
    data = str(source.get("data"))
    known = any(entry.name == data for entry in registry.installed("dataset"))
    oriented = known and registry.load("dataset", data).cls.oriented
    recipe = nested(_recipe(method, source["preset"], data, oriented)).get("model", {})
    plain = replace(settings, model=updated(method.cls.presets[source["preset"]], recipe))
    theirs = _applied(
        plain, {key: source[key] for key in (_COMPLETE, "model") if key in source}, run
    )
    rows = zip(*(walk(each.model, "model.") for each in (theirs, plain, settings)), strict=True)
    carried = {}
    for (name, value, _), (_, usual, _), (_, own, _) in rows:
        gentler = is_schedule(name) and name.endswith(".learning_rate") and 0 < value < own
        if gentler or (value != usual and not is_schedule(name)):
            carried[name] = value
    return updated(settings, nested(carried))


def _fine_tuning(
    settings: Settings, source: Mapping[str, Any], data: Plugin, given: Mapping[str, object]
) -> Settings:
    """The defaults of a run that starts from the configuration `source`."""
    # A stage that is trained afresh is compared with the source's, as in a study.
    usual = data.name == "folder" and "train.afresh" not in given
    keep = given.get("train.keep_classes", usual)
    settings = updated(settings, {"train": {"keep_classes": keep}})
    if source != read_config(RunPaths(BUNDLED).config):
        return settings
    schedules = read_yaml(BUNDLED / "fine_tuning.yaml")
    return updated(settings, schedules["rehearsing" if settings.train.keep_classes else "plain"])


def is_schedule(name: str) -> bool:
    """Whether the setting only says how long and how fast a stage learns."""
    from bench.methods.detector import Schedule

    group, _, leaf = name.rpartition(".")
    return group.endswith(".schedule") or (group == "model" and leaf in Schedule.__annotations__)


def _applied(settings: Settings, stored: Mapping[str, object], file: object) -> Settings:
    try:
        values = {key: value for key, value in stored.items() if key != _COMPLETE}
        return updated(updated(settings, _later_settings(settings, stored)), values)
    except UserError as error:
        raise UserError(f"{file}: {error}") from error


def _is_complete(stored: Mapping[str, object]) -> bool:
    return stored.get(_COMPLETE) is True


def _later_settings(settings: Settings, stored: Mapping[str, object]) -> dict[str, Any]:
    """The plain values of the settings that came after `stored` was written, if it was whole.

    A file that does not say so counts as whole if it has all of some release's model settings.
    """
    given, complete = dict(flattened(stored)), _is_complete(stored)
    like_a_runs = stored.keys() >= {"model", "seed", "augment", "train"}
    since = {name: each.metadata.get("since", 1) for name, _, each in walk(settings)}
    known = {
        name: each
        for name, _, each in walk(settings)
        if complete or name.startswith("model.") or (like_a_runs and since[name] > 1)
    }
    release = max((since[name] for name in known if name in given), default=1)
    missing = [name for name in known if name not in given]
    if not complete and any(since[name] <= release for name in missing):
        if like_a_runs and 2 * len(missing) < len(known):
            log.warning(f"The file lacks these, which take the preset's: {', '.join(missing)}.")
        return {}
    if unsettled := [name for name in missing if known[name].default is MISSING]:
        raise UserError(f"it is from before {unsettled[0]}, which has no default. Give it one.")
    return nested({name: known[name].default for name in missing})


def _defaults(method: Plugin, preset: str, data: Plugin) -> Settings:
    if preset not in method.cls.presets:
        raise UserError(unknown(f"preset of {method.name}", preset, method.cls.presets))
    for plugin, values in (method, method.cls.presets[preset]), (data, data.cls.defaults):
        if not is_dataclass(values) or isinstance(values, type):
            raise UserError(f"The settings of {plugin.name} must be instances of a dataclass.")
    plain = Settings(method.cls.presets[preset], data.cls.defaults, augment=data.cls.augmentation)
    return updated(plain, nested(_recipe(method, preset, data.name, data.cls.oriented)))


def _recipe(method: Plugin, preset: str, data: str, oriented: bool) -> Mapping[str, object]:
    if (own := method.cls.recipes.get((preset, data))) is not None:
        return own
    nearest = method.cls.recipes.get((preset, method.cls.nearest_recipes.get(oriented)), {})
    return {name: value for name, value in nearest.items() if not name.startswith("dataset.")}


class _TextLoader(yaml.BaseLoader):
    """Leaves values as text for the setting's type to read. YAML takes 1e-3 for a string."""

    _values = 0

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        self._values += 1
        limits.check(self._values, limits.SETTINGS_VALUES, "values")
        # So that each reference counts in full.
        self.constructed_objects.pop(node, None)
        return super().construct_object(node, deep)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        return unique_keys(self.construct_pairs(node, deep))


class _Dumper(yaml.SafeDumper):
    """Writes groups as blocks and lists on one line."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)
