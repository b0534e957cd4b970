"""A description's entries, sorted by keyword, with the accessors that check their shape."""

from collections.abc import Sequence
from difflib import get_close_matches

from isa.description.tree import Alternative, Declaration, Definition, Entry, Mode, Rule, Word, fault
from isa.diagnostics import Span

KEYWORDS = (
    "machine", "syntax", "endian", "word", "timing", "encoder", "property", "parameter", "extension",
    "registers", "compose", "alias", "variables", "pairs", "flags", "sticky", "conjoined",
    "stack", "link", "arguments", "results", "saved", "control", "helper", "inline", "system", "controller", "split",
    "abi", "operand", "immediate", "class", "parallel", "apart", "group", "resource", "packet",
)  # fmt: skip


class Entries:
    def __init__(self, entries: Sequence[Entry], start: Span) -> None:
        self.start = start
        self.declarations = [entry for entry in entries if isinstance(entry, Declaration)]
        self.modes = [entry for entry in entries if isinstance(entry, Mode)]
        self.definitions = [entry for entry in entries if isinstance(entry, Definition)]
        self.rules = [entry for entry in entries if isinstance(entry, Rule)]
        self.instructions = [entry for entry in entries if isinstance(entry, Alternative)]
        for line in self.declarations:
            if line.keyword not in KEYWORDS:
                raise fault(line.at, f"unknown keyword `{line.keyword}`", suggestion(line.keyword, KEYWORDS))

    def all(self, keyword: str) -> list[Declaration]:
        return [line for line in self.declarations if line.keyword == keyword]

    def named(self, keyword: str) -> list[Declaration]:
        """A later line overrules an earlier one of the same name."""
        return list({line.name: line for line in self.all(keyword)}.values())

    def last(self, keyword: str, *default: Word) -> Declaration:
        """A keyword that is said once; a later line overrules an earlier one."""
        return (self.all(keyword) or [Declaration(keyword, "", default, {}, self.start)])[-1]

    def choice(self, keyword: str, *options: Word) -> Word:
        """One of `options`; the first, if the description is silent."""
        line = self.last(keyword, options[0])
        if len(line.words) != 1 or line.words[0] not in options:
            raise fault(line.at, f"`{keyword}` is one of " + ", ".join(map(str, options)))
        return line.words[0]


def subject(line: Declaration) -> str:
    """The name that a line declares, with or without `=`."""
    if not line.name and len(line.words) != 1:
        raise fault(line.at, f"`{line.keyword}` needs one name")
    return line.name or str(line.words[0])


def number(line: Declaration, attribute: str, default: int | None = None) -> int:
    words = line.attributes.get(attribute, (default,))
    if len(words) != 1 or not isinstance(words[0], int):
        raise fault(line.at, f"`{line.keyword}` needs `[{attribute}=NUMBER]`")
    return words[0]


def only_attributes(line: Declaration, *allowed: str) -> None:
    for name in line.attributes:
        if name not in allowed:
            raise fault(line.at, f"`{line.keyword}` has no attribute `{name}`", "it has " + ", ".join(allowed))


def suggestion(name: str, options: Sequence[str]) -> str:
    return "".join(f"did you mean `{near}`?" for near in get_close_matches(name, options, 1))
