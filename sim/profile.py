"""Add up a run's packets and stalls by source line."""

from typing import NamedTuple

import numpy as np

from sim.processor import Processor


class LineProfile(NamedTuple):
    file: str
    line: int
    text: str
    packets: int
    stalls: int

    @property
    def cycles(self) -> int:
        return self.packets + self.stalls


def profile(processor: Processor) -> list[LineProfile]:
    """The lines on which a packet that ran begins, in the order of the code."""
    lines: dict[tuple[str, int], LineProfile] = {}
    for number in np.flatnonzero(processor.issued).tolist():
        packet = processor.executable.packets[number]
        file, line = (packet.at.file, packet.at.line) if packet.at else ("", 0)
        compiled = processor.executable.image.programs[packet.program].compiled
        text = packet.at.text.strip() if compiled and packet.at else " || ".join(map(str, packet.ops))
        so_far = lines.get((file, line), LineProfile(file, line, text, 0, 0))
        lines[file, line] = so_far._replace(
            packets=so_far.packets + processor.issued.item(number),
            stalls=so_far.stalls + processor.stalls.item(number),
        )
    return list(lines.values())
