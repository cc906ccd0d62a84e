"""Seeded ways in which a file gets cut short or altered."""

import json
import os
import re
from itertools import chain
from pathlib import Path

import numpy as np

SEED, EFFORT = (int(os.environ.get(f"DAMAGE_{name}", 1)) for name in ("SEED", "EFFORT"))
_NUMBERS = b"0", b"-1", b"1e999", b"nan", b"99999999999999999999", b"4294967296", b"1e30", b""


def versions(path, count):
    content, count = path.read_bytes(), count * EFFORT
    edits = edited_json(content, count, SEED) if path.suffix == ".json" else ()
    for version in chain(damaged(content, count, SEED), edits):
        path.write_bytes(version)
        yield version


def assert_survives(bench, path, command, count):
    assert bench(*command).status == 0
    refusals = 0
    for _ in versions(Path(path), count):
        refusals += (done := bench(*command)).status != 0 and done.refused()
    assert refusals


def damaged(content, count, seed=0):
    rng = np.random.default_rng(seed)
    numbers = list(re.finditer(rb"\d+(\.\d+)?", content[:4096]))
    for k in range(count):
        # Half of the damage goes to the start, where formats have their headers.
        at = rng.integers(len(content) if rng.random() < 0.5 else min(len(content), 400))
        head, length = content[:at], rng.integers(1, 9)
        if k % 5 == 0:
            yield head
        elif k % 5 == 1:
            yield head + content[at + length :]
        elif k % 5 == 2:
            yield head + rng.bytes(length) + content[at + length :]
        elif k % 5 == 3 and numbers:
            start, end = numbers[rng.integers(len(numbers))].span()
            yield content[:start] + _NUMBERS[rng.integers(len(_NUMBERS))] + content[end:]
        else:
            yield head + bytes([content[at] ^ 1 << rng.integers(8)]) + content[at + 1 :]


def edited_json(content, count, seed=0):
    """Still JSON, with one value removed or replaced by one of another kind."""
    rng, strangers = np.random.default_rng(seed), (None, "a", -1, 10**30, 0.5, [], {}, [[]], True)
    for _ in range(count):
        holder = whole = json.loads(content)
        while True:
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            inner = holder[key := keys[rng.integers(len(keys))]]
            if not (inner and isinstance(inner, dict | list)) or rng.random() < 0.25:
                break
            holder = inner
        if (choice := rng.integers(len(strangers) + 2)) < len(strangers):
            holder[key] = strangers[choice]
        else:
            del holder[key]
        yield json.dumps(whole).encode()
