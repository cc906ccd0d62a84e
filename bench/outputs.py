"""The rule for files that the user names: only an unedited output of the same kind is replaced.

An output ends in a seal, which is a digest of its kind and its content. A table has no place for
one, so its seal is kept in the cache.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from bench import limits
from bench.digests import content_digest
from bench.errors import UserError
from bench.files import cache_folder, reading, replacing, user_path, writing

_COMMENT = "<!-- scanbench {} -->\n"
_ENDINGS = {
    ".html": _COMMENT,
    ".md": "\n" + _COMMENT,
    ".tex": "% scanbench {}\n",
    ".json": ', "made_by": "scanbench {}"}}\n',
}
"""By suffix. JSON's takes the place of the closing brace."""
_SEAL_BYTES = 16


def checked(path: Path | str, kind: str) -> Path:
    """Refuses a path at which an output of `kind` would cost the user a file."""
    if not _is_free(target := user_path(path), kind):
        raise UserError(
            f"{target} exists, and is not an unedited file of {kind} from scanbench. Choose "
            "another name, or delete it."
        )
    return target


def free_name(path: Path, kind: str) -> Path:
    """For an output that the user did not name: `path`, or else its stem with a number."""
    names = (path.with_stem(f"{path.stem}-{k}") if k > 1 else path for k in count(1))
    return next(name for name in names if _is_free(name, kind))


def spare_inputs(path: Path | str, inputs: Iterable[Path]) -> None:
    """A command never writes over what it reads, whoever made that."""
    target = user_path(path)
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise UserError(f"{target} is an input of this command. Choose another name.")


@contextmanager
def output(path: Path | str, kind: str) -> Iterator[Path]:
    """Yields a draft with the same suffix, which is then sealed and takes the place of `path`."""
    with replacing(target := checked(path, kind)) as draft:
        try:
            yield draft
        except UserError as error:
            raise UserError(str(error).replace(str(draft), str(target))) from error
        content, suffix = draft.read_bytes(), target.suffix.lower()
        if suffix in _ENDINGS:
            body = content.rstrip()[:-1] if suffix == ".json" else content
            draft.write_bytes(body + _ending(suffix, content_digest(kind.encode(), body)))
        else:
            # Without the note, the file is only refused the next time.
            with suppress(UserError), writing(note := _note(kind, content)):
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()
        checked(target, kind)


def _is_free(target: Path, kind: str) -> bool:
    if not target.is_file():
        # Writing names a folder or a device as the cause.
        return True
    if target.stat().st_size > limits.PARSED_BYTES:
        return False
    with reading(target):
        content, suffix = target.read_bytes(), target.suffix.lower()
    if not content:
        return True
    if suffix not in _ENDINGS:
        return _note(kind, content).exists()
    body = content[: -len(_ending(suffix, "0" * _SEAL_BYTES))]
    return content == body + _ending(suffix, content_digest(kind.encode(), body))


def _ending(suffix: str, seal: str) -> bytes:
    return _ENDINGS[suffix].format(seal).encode()


def _note(kind: str, content: bytes) -> Path:
    return cache_folder() / "outputs" / content_digest(kind.encode(), content)
