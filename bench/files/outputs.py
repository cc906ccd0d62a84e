"""The rule for files that the user names: only an unedited output of the same kind is replaced.

An output holds a seal, which is a digest of its kind and its content. Tables, PLY and GLB have
no place for one at either end, so their seals are kept in the cache.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from bench import limits
from bench.digests import content_digest
from bench.errors import UserError
from bench.files import cache_folder, reading, replacing, user_path, writing

_SEALED = {
    ".html": "{body}<!-- scanbench {seal} -->\n",
    ".md": "{body}\n<!-- scanbench {seal} -->\n",
    ".tex": "% scanbench {seal} {body}",
    ".obj": "{body}# scanbench {seal}\n",
    ".png": "{body}scanbench {seal}",
    ".pdf": "{body}% scanbench {seal}\n",
    ".json": '{body}, "made_by": "scanbench {seal}"}\n',
}
"""Templates by suffix. LaTeX's body begins with a comment, and JSON's lacks its last brace."""


def checked(path: Path | str, kind: str, suffixes: Sequence[str] = ()) -> Path:
    """Refuses a path at which an output of `kind` would cost the user a file.

    With `suffixes`, it must also end in one of them.
    """
    if suffixes and Path(path).suffix.lower() not in suffixes:
        *others, last = suffixes
        raise UserError(f"The output {path} must end in {', '.join(others)} or {last}.")
    if not _is_free(target := user_path(path), kind):
        raise UserError(
            f"{target} exists, and is not an unedited file of {kind} from scanbench. Choose "
            "another name, or delete it."
        )
    return target


def free_name(path: Path, kind: str) -> Path:
    """Returns `path` if an output may be written there, and else a numbered name beside it."""
    names = (path.with_stem(f"{path.stem}-{k}") if k > 1 else path for k in count(1))
    return next(name for name in names if _is_free(name, kind))


def spare_inputs(path: Path | str, inputs: Iterable[Path]) -> None:
    """Refuses an output path that is one of the command's input files."""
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
        if suffix in _SEALED:
            body = content.rstrip()[:-1] if suffix == ".json" else content
            draft.write_bytes(body.join(_wrapping(suffix, kind, body)))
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
    if suffix not in _SEALED:
        return _note(kind, content).exists()
    before, after = map(len, _wrapping(suffix, kind, b""))
    body = content[before : len(content) - after]
    return content == body.join(_wrapping(suffix, kind, body))


def _wrapping(suffix: str, kind: str, body: bytes) -> list[bytes]:
    """Returns the bytes that go before and after `body`. Their lengths do not depend on it."""
    sealed = _SEALED[suffix].replace("{seal}", content_digest(kind.encode(), body))
    return sealed.encode().split(b"{body}")


def _note(kind: str, content: bytes) -> Path:
    return cache_folder() / "outputs" / content_digest(kind.encode(), content)
