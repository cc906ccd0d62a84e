"""Every installed method and preset, so that a new one is tested without being listed."""

from bench import registry

PRESETS = {entry.name: list(entry.load().presets) for entry in registry.installed("method")}
METHODS = list(PRESETS)
EVERY_PRESET = [(method, preset) for method in METHODS for preset in PRESETS[method]]
