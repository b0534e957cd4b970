"""Write a command's files whole or not at all, and never over an input or over one another."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from isa.diagnostics import Diagnostic, Error

STANDARD_OUTPUT = "-"
_MOST_LINKS = 40


def encode(text: str) -> bytes:
    """Bytes of a source that were not UTF-8 come back as they were."""
    return text.encode("utf-8", "surrogateescape")


def make_rule(target: str, sources: Sequence[str]) -> str:
    """Each source also gets an empty rule, so that Make survives its removal."""
    first, *names = (re.sub(r"([ #:])", r"\\\1", name).replace("$", "$$") for name in (target, *sources))
    return f"{first}: {' '.join(names)}\n" + "".join(f"{name}:\n" for name in names)


def check_outputs(inputs: Iterable[str | Path], outputs: Iterable[str | None]) -> None:
    """Refuse an output that cannot be reached, is an input, or is the same as another."""
    names = list(filter(None, outputs))
    files = []
    for each in inputs:
        with suppress(OSError):  # whoever reads it reports that
            files.append(Path(each).stat())
    for name in names:
        with _writing(name):
            found = _status(name)
        if found and stat.S_ISREG(found.st_mode) and any(os.path.samestat(found, file) for file in files):
            raise Error(Diagnostic(f"{_called(name, 'the output ')} is an input", help="choose another name"))
    for first, second in combinations(names, 2):
        if _collide(first, second):
            message = f"two outputs go to {_called(first)}" + f", since {_called(second)} is the same" * (
                first != second
            )
            raise Error(Diagnostic(message, help="give each output a name of its own"))


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(Diagnostic(f"cannot make `{folder}`: {error.strerror}")) from None


def write_all(texts: Mapping[str, str]) -> None:
    """No file is replaced until all have been written beside their places, and every stream has taken its text."""
    staged: dict[str, tuple[Path, Path]] = {}
    try:
        for name, text in texts.items():
            with _writing(name):
                found = _status(name)
                if _descriptor(name) is None and (found is None or stat.S_ISREG(found.st_mode)):
                    path = Path(os.path.realpath(name))
                    temporary = path.with_name(f".ppca.{os.getpid()}.{len(staged)}.tmp")
                    staged[name] = temporary, path
                    temporary.write_bytes(encode(text))
                    if found:
                        shutil.copymode(path, temporary)
        for name in (name for name in texts if name not in staged):
            with _writing(name):
                _stream(name, encode(texts[name]))
        for name, (temporary, path) in staged.items():
            with _writing(name):
                temporary.replace(path)
    finally:
        for temporary, _ in staged.values():
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has gone, which needs no message
    except OSError as error:
        raise Error(Diagnostic(f"cannot write {_called(name)}: {error.strerror}")) from None


def _called(name: str, prefix: str = "") -> str:
    return "standard output" if name == STANDARD_OUTPUT else f"{prefix}`{name}`"


def _descriptor(name: str) -> int | None:
    """The open descriptor that a name such as /dev/stdout means. Opening it anew would lose `>>` and its offset."""
    if name == STANDARD_OUTPUT:
        return 1
    path = Path(name)
    for _ in range(_MOST_LINKS):
        if re.fullmatch("[0-9]{1,9}", path.name) and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _status(name: str) -> os.stat_result | None:
    """None for a file that is yet to be made."""
    descriptor = _descriptor(name)
    try:
        return Path(name).stat() if descriptor is None else os.fstat(descriptor)
    except FileNotFoundError:
        return None


def _collide(first: str, second: str) -> bool:
    ours, theirs = _status(first), _status(second)
    if ours is None or theirs is None:
        return os.path.realpath(first) == os.path.realpath(second)
    if _descriptor(first) is not None and _descriptor(second) is not None:
        return _descriptor(first) == _descriptor(second)  # `2>&1` is the user's own doing
    return os.path.samestat(ours, theirs) and not stat.S_ISCHR(ours.st_mode)  # /dev/null takes any number


def _stream(name: str, content: bytes) -> None:
    descriptor = _descriptor(name)
    if descriptor == 1:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif descriptor is None:
        Path(name).write_bytes(content)  # a device or a named pipe
    else:
        with os.fdopen(descriptor, "wb", closefd=False) as stream:
            stream.write(content)
