"""Guards the places where another library's private attribute is replaced."""

from importlib.metadata import version
from operator import attrgetter

from bench.errors import UserError


def require_private(package: str, owner: object, name: str) -> None:
    """Assigning to an attribute that a release has renamed would do nothing, without a word."""
    try:
        attrgetter(name)(owner)
    except AttributeError as error:
        installed = version(package)
        raise UserError(
            f"{package} {installed} has no {name}, which scanbench needs. Upgrade scanbench, or "
            f"run `pip install '{package}<{installed}'`."
        ) from error
