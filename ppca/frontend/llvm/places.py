"""The C lines and names in a module's debugging metadata."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from isa.assembly.source import load
from isa.diagnostics import Error, Span

OUR_HEADERS = Path(__file__).parents[1] / "include"
_NODE = re.compile(r"^(!\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.M)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')


def unescaped(quoted: str) -> bytes:
    """LLVM writes a byte as a backslash and two digits."""
    return re.sub(rb"\\(\\|..)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), quoted[1:-1].encode())


def unquoted(word: str) -> str:
    return unescaped(word).decode("utf-8", "surrogateescape") if word.startswith('"') else word


class Places:
    def __init__(self, text: str) -> None:
        self._nodes = dict(_NODE.findall(text))
        self._fields = cache(self._read_fields)
        self._lines = cache(_lines_of)

    def _read_fields(self, node: str) -> Mapping[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, "")))

    def name(self, node: str) -> str:
        return unquoted(self._fields(node).get("name", ""))

    def span(self, node: str) -> Span | None:
        """None for code that the compiler made up. Code from ppca's headers stands where it is used."""
        fields = self._fields(node)
        if "var" in fields:
            return self.span(fields["var"])
        file = self._fields(fields.get("file") or self._fields(fields.get("scope", "")).get("file", ""))
        if fields.get("line", "0") == "0" or not file:
            return None
        name, line = unquoted(file["filename"]), int(fields["line"])
        path = Path(unquoted(file["directory"]), name)
        if path.parent == OUR_HEADERS:
            return self.span(fields.get("inlinedAt", ""))
        lines = self._lines(path)
        return Span(name, line, max(1, int(fields.get("column", 1))), lines[line - 1] if line <= len(lines) else "")


def _lines_of(path: Path) -> list[str]:
    with suppress(Error):  # IR may outlive its source, and `#line` may name any file
        return re.split(r"\r\n?|\n", load(path).removeprefix("\ufeff")) if path.is_file() else []
    return []
