"""Views of a program that was read, for the reader's tests."""

import pytest

from isa.assembly.layout import link
from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from isa.diagnostics import Error


def of_kind(program, kind):
    return [statement for statement in program.statements if isinstance(statement, kind)]


def packets(program):
    return [[str(op) for op in packet.ops] for packet in of_kind(program, Packet)]


def data(program, section=".data"):
    return b"".join(segment.content for segment in link([program]).segments if segment.name == section)


def faults(text, target=None, name="k.p"):
    with pytest.raises(Error) as caught:
        read_text(text, name, target)
    return caught.value.diagnostics
