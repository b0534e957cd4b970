"""Write a command's files whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from isa.diagnostics import Diagnostic, Error


def encode(text: str) -> bytes:
    """Bytes of a source that were not UTF-8 come back as they were."""
    return text.encode("utf-8", "surrogateescape")


def make_rule(target: str, sources: Sequence[str]) -> str:
    """Each source also gets an empty rule, so that Make survives its removal."""
    first, *names = (re.sub(r"([ #:])", r"\\\1", name).replace("$", "$$") for name in (target, *sources))
    return f"{first}: {' '.join(names)}\n" + "".join(f"{name}:\n" for name in names)


def protect_inputs(inputs: Sequence[str], outputs: Iterable[str | None]) -> None:
    for output in filter(None, outputs):
        if Path(output).exists() and any(Path(each).exists() and Path(each).samefile(output) for each in inputs):
            raise Error(Diagnostic(f"the output `{output}` is an input", help="choose another name"))


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(Diagnostic(f"cannot make `{folder}`: {error.strerror}")) from None


def write_all(texts: Mapping[str, str]) -> None:
    """No file is replaced until all have been written beside their places."""
    staged: dict[Path, Path] = {}
    try:
        for name, text in texts.items():
            path = Path(name)
            if path.exists() and not path.is_file():
                path.write_bytes(encode(text))  # a device or a pipe
                continue
            path = path.resolve()
            staged[path] = path.with_name(f".{path.name}.{os.getpid()}.tmp")
            staged[path].write_bytes(encode(text))
            if path.exists():
                shutil.copymode(path, staged[path])
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise Error(Diagnostic(f"cannot write `{name}`: {error.strerror}")) from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
