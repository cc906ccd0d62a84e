"""The `bench` command. Each command imports only what it needs, so that it starts quickly."""

import io
import logging
import sys
from typing import Annotated

import typer
from typer import Option

from bench import __version__
from bench.cli import doctor, plugins, runs, scans, scores, studies
from bench.devices.allocator import keep_freed_memory
from bench.devices.stopping import interruptible
from bench.errors import Echo, UserError

_OUT_OF_MEMORY = "This machine ran out of memory. Use fewer points or boxes at a time."

app = typer.Typer(
    help="Train, score and compare 3D object detectors on indoor point clouds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(runs.run)
app.command("eval")(runs.evaluate)
app.command("import")(runs.import_checkpoint)
app.command("score")(scores.score)
app.command("compare")(scores.compare)
app.command("study")(studies.study)
app.command("detect")(scans.detect)
app.command("view")(scans.view)
app.command("data")(scans.summarise)
app.command("list")(plugins.list_plugins)
app.command("doctor")(doctor.doctor)
plugin = typer.Typer(help="Start a method of your own, and check it.", no_args_is_help=True)
plugin.command("new")(plugins.new_plugin)
plugin.command("check")(plugins.check_plugin)
app.add_typer(plugin, name="plugin")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"scanbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    keep_freed_memory()


class _Notices(logging.Handler):
    """Prints log messages to standard error, each distinct message only once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from bench.progress import console

        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            console.print(("Note: " if record.levelno >= logging.WARNING else "") + message)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on standard error: a name may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("bench")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        with interruptible():
            app(arguments, prog_name="bench", obj=sys.argv[1:] if arguments is None else arguments)
    except Echo:
        sys.exit(2)
    except (UserError, MemoryError) as error:
        cause = error if isinstance(error, UserError) else _OUT_OF_MEMORY
        print(f"Error: {cause}", file=sys.stderr)
        sys.exit(2)
