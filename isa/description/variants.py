"""Descriptions that build on another (`extends`) and take parameters, so that a variant is a few lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from isa.description.tree import (
    Alternative,
    Attributes,
    Declaration,
    Definition,
    Entry,
    Mode,
    Node,
    Word,
    fault,
)

# Gives the entries of the description that an `extends` line names, and its resolved path.
Finder = Callable[[Declaration], tuple[list[Entry], str]]
Parameters = Mapping[str, Word]


def with_bases(entries: Sequence[Entry], file: str, find: Finder, chain: tuple[str, ...] = ()) -> list[Entry]:
    """A base's entries come first, so that a later line of the same name overrules them."""
    inherited: list[Entry] = []
    own: list[Entry] = []
    for entry in entries:
        if not (isinstance(entry, Declaration) and entry.keyword == "extends"):
            own.append(entry)
        elif len(entry.words) != 1 or inherited:
            raise fault(entry.at, "a description extends one other, by its name or its file in quotes")
        else:
            base, found = find(entry)
            if found in (*chain, file):
                raise fault(entry.at, "`extends` goes round in a circle: " + ", ".join((*chain, file, found)))
            inherited = with_bases(base, found, find, (*chain, file))
    return inherited + own


def declared_parameters(entries: Sequence[Entry]) -> dict[str, Word]:
    found = {}
    for entry in entries:
        if isinstance(entry, Declaration) and entry.keyword == "parameter":
            if not entry.name or len(entry.words) != 1:
                raise fault(entry.at, "write `parameter NAME = DEFAULT`")
            found[entry.name] = entry.words[0]
    return found


def with_values(entries: Sequence[Entry], values: Parameters) -> list[Entry]:
    """Put each parameter's value wherever a word, an attribute's value or a rule names it."""

    def words(given: Sequence[Word]) -> tuple[Word, ...]:
        return tuple(values.get(word, word) if isinstance(word, str) else word for word in given)

    def attributes(given: Attributes) -> Attributes:
        return {name: words(each) for name, each in given.items()}

    def alternative(given: Alternative) -> Alternative:
        return replace(given, attributes=attributes(given.attributes))

    def node(given: Node) -> Node:
        if given.head == "name" and isinstance(value := values.get(str(given.word)), int):
            return given._replace(head="number", word=value)
        return given._replace(parts=tuple(map(node, given.parts)))

    def entry(given: Entry) -> Entry:
        match given:
            case Declaration():
                return given._replace(words=words(given.words), attributes=attributes(given.attributes))
            case Mode():
                return given._replace(alternatives=tuple(map(alternative, given.alternatives)))
            case Alternative():
                return alternative(given)
            case Definition():
                return given
        return given._replace(condition=node(given.condition))

    return list(map(entry, entries)) if values else list(entries)
