"""What `bench list` shows."""

import inspect
import json
from typing import Any

from bench import registry
from bench.reports.terminal import console, show_table
from bench.settings import walk


def show_installed() -> None:
    """Lists the plugins from their entry points alone, so a broken one cannot stop it."""
    rows = [
        (kind, entry.name, registry.provider(entry))
        for kind in registry.KINDS
        for entry in registry.installed(kind)
    ]
    show_table(("kind", "name", "from"), rows, numeric=range(0))
    console.print("`bench list NAME` shows presets and settings.")


def show_plugin(name: str) -> None:
    kind = registry.kind_of(name)
    plugin = registry.load(kind, name, allow_file=True)
    console.print(f"{plugin.name}: {inspect.cleandoc(plugin.cls.__doc__ or kind)}\n")
    if kind == "dataset":
        if classes := getattr(plugin.cls, "classes", None):
            console.print(f"Classes: {', '.join(classes)}\n")
        _show_settings("dataset.", {"default": plugin.cls.defaults})
        _show_settings("augment.", {"default": plugin.cls.augmentation})
        return
    from bench.config import Training

    console.print(f"Presets: {', '.join(plugin.cls.presets)}. The first is the default.\n")
    _show_settings("model.", plugin.cls.presets)
    _show_settings("train.", {"default": Training()})


def _show_settings(path: str, presets: dict[str, Any]) -> None:
    for values in zip(*(walk(settings, path) for settings in presets.values()), strict=True):
        name, _, field = values[0]
        shown = [json.dumps(value, default=str).replace('"', "") for _, value, _ in values]
        if len(set(shown)) > 1:
            pairs = zip(shown, presets, strict=True)
            shown = ["; ".join(f"{text} ({preset})" for text, preset in pairs)]
        mark = "  [test-time]" * (field.metadata.get("affects") == "detection")
        console.print(f"{name} = {shown[0]}{mark}", style="bold")
        if meaning := field.metadata.get("meaning"):
            console.print(f"    {meaning}")
    console.print()
