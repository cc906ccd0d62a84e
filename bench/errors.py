"""Mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from operator import attrgetter


class UserError(Exception):
    """A wrong name, setting, path or file. The message gives the cause and the remedy."""


class InvalidData(UserError, ValueError):
    """Arrays that cannot be a scene, its ground truth or detections."""


class Echo(UserError):
    """In the other processes of a run, an error that its first process reports."""


def first_line(error: BaseException) -> str:
    """Returns the root cause of another library's error, short enough for a notice."""
    while error.__cause__:
        error = error.__cause__
    line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {line[:200].rstrip('.')}"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Words the error for a name that is not among `known`, with the likeliest correction."""
    by_lower_case = {choice.lower(): choice for choice in known}
    close = get_close_matches(str(name).lower(), by_lower_case, n=1)
    suggestion = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
    choices = list(by_lower_case.values())
    listed = ", ".join(choices[:24]) + (", ..." if len(choices) > 24 else "")
    return f"Unknown {kind} {name!r}.{suggestion} Choices: {listed or 'none'}."


def require_private(package: str, owner: object, name: str) -> None:
    """Checks that a library still has a private attribute that we are about to replace."""
    try:
        attrgetter(name)(owner)
    except AttributeError as error:
        from importlib.metadata import version

        installed = version(package)
        raise UserError(
            f"{package} {installed} has no {name}, which scanbench needs. Upgrade scanbench, or "
            f"run `pip install '{package}<{installed}'`."
        ) from error
