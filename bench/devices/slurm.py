"""Tells the tasks that `srun` started together from the shells that SLURM starts."""

import os
from pathlib import Path

_INTERACTIVE_STEP = str(0xFFFFFFFA)
"""The step of the shell that `salloc` opens."""


def is_task() -> bool:
    """Whether the step's other tasks run the same command.

    A job script and an interactive shell have the variables of task 0 too. SLURM clears none, so
    a step or a job that is started from one of them inherits whatever it does not set itself.
    """
    get = os.environ.get
    if get("SLURM_PROCID") != "0":
        return "SLURM_PROCID" in os.environ
    if get("SLURM_STEP_ID") == _INTERACTIVE_STEP:
        return False
    return not (_in_job_script() or _in_interactive_shell())


def _in_job_script() -> bool:
    if os.environ.get("ENVIRONMENT") != "BATCH":
        return False
    if "SLURM_STEP_ID" not in os.environ:
        return True
    # The step may be that of the shell which submitted the job.
    try:
        command = Path("/proc", os.environ["SLURM_TASK_PID"], "cmdline").read_bytes()
    except KeyError, OSError:
        return False
    return b"/slurm_script\0" in command


def _in_interactive_shell() -> bool:
    """A step started from the shell inherits `SLURM_PTY_PORT`, but not the terminal."""
    get = os.environ.get
    if not get("SLURM_PTY_PORT") or get("SLURM_TASK_PID") == str(os.getpid()):
        return False
    return _has_terminal()


def _has_terminal() -> bool:
    """Whether the process has a terminal, even if its standard streams are redirected."""
    try:
        Path("/dev/tty").open("rb").close()
    except OSError:
        return os.isatty(0)
    return True
