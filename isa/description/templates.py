"""An instruction with `[for=(..)]` stands for one for each row, with `$1`, `$2`.. replaced by that row's words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.description.tree import Alternative, Node, fault
from isa.diagnostics import Span

_PLACE = re.compile(r"\$(\d)")


def instances(template: Alternative) -> Iterator[Alternative]:
    if "for" not in template.attributes:
        yield template
        return
    attributes = {name: words for name, words in template.attributes.items() if name != "for"}
    for row in (str(each).split() for each in template.attributes["for"]):
        spellings = tuple(
            tuple(_filled(piece, row, template.at) if isinstance(piece, str) else piece for piece in spelling)
            for spelling in template.spellings
        )
        action, where = (node and _node(node, row) for node in (template.action, template.where))
        yield replace(template, spellings=spellings, attributes=attributes, action=action, where=where)


def _filled(text: str, row: Sequence[str], at: Span) -> str:
    if any(not 0 < int(place) <= len(row) for place in _PLACE.findall(text)):
        raise fault(at, f"`{text.strip()}` needs a word that the row `{' '.join(row)}` lacks")
    return _PLACE.sub(lambda found: row[int(found[1]) - 1], text)


def _node(node: Node, row: Sequence[str]) -> Node:
    word = _filled(node.word, row, node.at) if isinstance(node.word, str) else node.word
    if node.head == "name" and str(word).isdecimal():
        return node._replace(head="number", word=int(word))
    return node._replace(parts=tuple(_node(part, row) for part in node.parts), word=word)
