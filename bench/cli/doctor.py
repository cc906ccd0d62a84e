"""The command that checks this machine."""

import typer

from bench.cli.options import Device, Json, print_json, stdout_kept_clear


def doctor(device: Device = "auto", as_json: Json = False) -> None:
    """Check that the operators and the built-in methods compute right on this machine."""
    from bench.doctor import diagnose
    from bench.reports import terminal

    with stdout_kept_clear():
        report = diagnose(device)
    if as_json:
        print_json(report)
    else:
        terminal.show_diagnosis(report)
    raise typer.Exit(0 if report["ok"] else 1)
