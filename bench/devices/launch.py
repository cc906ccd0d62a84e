"""Starts other `bench` processes, and leaves none behind."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import torch

from bench.devices import machine, ranks
from bench.errors import UserError

# -P keeps the working folder's own modules from shadowing installed ones.
_BENCH = sys.executable, "-P", "-m", "bench"
_SECONDS_TO_LEAVE = 30
_LIFELINE = "BENCH_LIFELINE"
"""The variable that names a pipe which closes when the main process ends."""


def status_of(arguments: Sequence[str]) -> int:
    """Runs the command. If this process is stopped, that one gets the time to save its work."""
    with subprocess.Popen([*_BENCH, *arguments], stdout=sys.__stderr__) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # On Windows this would kill it, and the console has given it the Ctrl-C already.
            if sys.platform != "win32":
                process.terminate()
            process.wait()
            raise


def check_devices(count: int, device: str) -> None:
    if (started := ranks.launched().size) > 1:
        if started % count:
            raise UserError(f"{started} processes were started, not {count}. Leave out --devices.")
    elif count > 1 and sys.platform == "win32":
        raise UserError("On Windows a run has one device. Leave out --devices, or use WSL.")
    elif machine.choose_device(device).type == "cuda" and count > torch.cuda.device_count():
        raise UserError(f"Give --devices {torch.cuda.device_count()}: there are no more GPUs here.")


@contextmanager
def as_main_process(count: int, device: str, arguments: Sequence[str]) -> Iterator[None]:
    """Makes this the first of `count` processes. The others run the command `arguments`."""
    check_devices(count, device)
    if lifeline := os.environ.pop(_LIFELINE, None):
        Thread(target=_end_with_main, args=[int(lifeline)], daemon=True).start()
    if count == 1 or ranks.launched().size > 1:
        yield
        return
    with ExitStack() as stack:
        # They meet in a private file and talk over loopback, so no other machine can reach them.
        meeting = Path(stack.enter_context(TemporaryDirectory()), "ranks")
        stack.callback(_restore_variables, dict(os.environ))
        os.environ[ranks.RENDEZVOUS] = f"file://{meeting}"
        for name in "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME":
            os.environ.setdefault(name, "lo" if sys.platform == "linux" else "lo0")
        os.environ["WORLD_SIZE"] = os.environ["LOCAL_WORLD_SIZE"] = str(count)
        os.environ["RANK"] = os.environ["LOCAL_RANK"] = "0"
        stack.callback(ranks.leave)
        for rank in range(1, count):
            stack.enter_context(_following(rank, arguments))
        yield
        # NCCL's processes wait for each other to leave.
        ranks.leave()


def _restore_variables(before: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(before)


@contextmanager
def _following(rank: int, arguments: Sequence[str]) -> Iterator[None]:
    """Runs the process of `rank` in its own session, so that Ctrl-C reaches only the main one."""
    (theirs, ours), over = os.pipe(), Event()
    process = subprocess.Popen(
        [*_BENCH, *arguments],
        env=os.environ | {"RANK": str(rank), "LOCAL_RANK": str(rank), _LIFELINE: str(theirs)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[theirs],
        start_new_session=True,
    )
    os.close(theirs)
    Thread(target=_end_with_follower, args=[process, over], daemon=True).start()
    try:
        yield
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_LEAVE)
    finally:
        over.set()
        os.close(ours)
        process.kill()
        process.wait()


# While they meet, and within NCCL, processes would not notice that another has gone.


def _end_with_main(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(2)


def _end_with_follower(process: subprocess.Popen[bytes], over: Event) -> None:
    if process.wait() and not over.wait(_SECONDS_TO_LEAVE):
        print(f"Error: {ranks.LOST}", file=sys.stderr, flush=True)
        os._exit(2)
