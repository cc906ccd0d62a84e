"""Options and output that several commands share."""

import gc
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

Data = Annotated[str | None, Option(help="A name from `bench list`, or file.py:Class.")]
Root = Annotated[
    Path | None, Option(help="The dataset's folder. [default: $BENCH_DATA/NAME or data/NAME]")
]
MethodFile = Annotated[str | None, Option(help="file.py:Class, if the run used one.")]
Units = Annotated[
    str | None,
    Option(help="m, cm, mm, in, ft, or the metres in one unit. [default: found in each scan]"),
]
Up = Annotated[
    str | None, Option(help="auto, or the nearest axis: x, y, z, -x, -y or -z. [default: auto]")
]
Intrinsics = Annotated[
    str | None, Option(metavar="FX,FY,CX,CY", help="A depth image's camera, in pixels.")
]
MinScore = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        help="Leave out weaker detections. 0 keeps every class of every box, for scoring. "
        "[default: the run's threshold for each class]",
    ),
]
Wandb = Annotated[str | None, Option(metavar="PROJECT", help="Send it to Weights & Biases too.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Epochs = Annotated[int | None, Option(help="Epochs of each stage.")]
Out = Annotated[Path, Option(help="The folder that holds runs.")]
Workers = Annotated[
    int | None, Option(min=0, max=256, help="Loader processes. [default: up to 8 on CUDA]")
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting; `bench list NAME` shows them."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]


def listed(text: str | None) -> list[str]:
    """Splits a comma-separated option into its names, without blanks or repeats."""
    return [*dict.fromkeys(filter(None, map(str.strip, (text or "").split(","))))]


def stdout_kept_clear() -> AbstractContextManager[object]:
    """Whatever a plugin prints goes to standard error, so that JSON output stays JSON."""
    return redirect_stdout(sys.stderr)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


@contextmanager
def quick_imports() -> Iterator[None]:
    """Keeps the garbage collector off torch's many objects, which last as long as the process."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
