"""Carry a kernel to another machine by what its operations mean.

A hardware loop becomes a counted branch, which the new machine's passes may turn into one of its own. A first
attempt, with every variable in the largest register file, shows which file each would rather be in.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from isa.assembly.program import Data, Hint, Item, Label, Packet, Program
from isa.forms import Op, RegisterOperand
from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.semantics import Read, Symbolic, Write, apply, const, plus
from isa.values import Register, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import weights
from ppca.frontend.assembly import lift
from ppca.ir.graphs import reachable
from ppca.ir.routine import Block, Port
from ppca.tools.explore.translation import Translator, refuse


def input_name(name: str) -> str:
    return f"in_{name}"


def result_name(name: str) -> str:
    return f"out_{name}"


def carry(source: Program, machine: Machine) -> Program:
    """Inputs and results get new names, as the old may be registers here. Raises `Error` if it cannot."""
    lifted = lift(source)
    if data := next((statement for statement in source.statements if isinstance(statement, Data)), None):
        refuse("data is not carried to another machine", data.at)
    entries = sum(bool(block.entry) for routine in lifted.routines for block in routine.blocks)
    if entries != 1 or lifted.untouched:
        refuse("only a file of one routine, with one entry, is carried to another machine", None)
    liveness = Liveness(lifted.routines[0])
    first = _Carrier(liveness, Translator(source.machine, machine, {}))
    second = _Carrier(liveness, Translator(source.machine, machine, first.preferred_classes()))
    return Program(machine, tuple(second.translator.statements), serial=True, file=source.file)


class _Carrier:
    def __init__(self, liveness: Liveness, translator: Translator) -> None:
        self.liveness, self.routine, self.translator = liveness, liveness.routine, translator
        self.weighted: list[tuple[int, Op]] = []
        for index, weight in enumerate(weights(self.routine)):
            start = len(translator.statements)
            self._block(index, self.routine.blocks[index])
            packets = (s for s in translator.statements[start:] if isinstance(s, Packet))
            self.weighted += [(weight, op) for packet in packets for op in packet.ops]

    def preferred_classes(self) -> dict[Unit, str]:
        """Each use votes for the files that it accepts, and each copy for the file at its other end."""
        translator = self.translator
        unit_of = {home: unit for unit, home in translator.homes.items()}
        votes: dict[Unit, Counter[str]] = defaultdict(Counter)
        for weight, op in self.weighted:
            copies = isinstance(op.effects[-1], Write) and isinstance(op.effects[-1].value, Read)
            ends = {arg.kind for arg in op.args if isinstance(arg, Register) and arg not in unit_of}
            for kind, arg in zip(op.form.operands, op.args, strict=True):
                if isinstance(kind, RegisterOperand) and isinstance(arg, Register) and arg in unit_of:
                    votes[unit_of[arg]].update(dict.fromkeys(ends if copies else kind.kinds, weight))
        kinds = translator.new.kinds(translator.new.word)
        roomy = [kind for kind in kinds if len(translator.new.classes[kind].registers) > 1] or kinds
        return {unit: max(roomy, key=votes[unit].__getitem__) for unit in translator.homes}

    def _block(self, index: int, block: Block) -> None:
        translator, convention = self.translator, self.translator.old.convention
        if block.call:
            refuse("a call is not carried to another machine", block.terminators[0].at)
        translator.known = {}
        labels = [block.label, *(s.name for s in block.header if isinstance(s, Label))]
        translator.statements += map(Label, dict.fromkeys(labels))
        if entry := block.entry:
            inputs = entry.items if entry.hint else _among(convention.arguments, self.liveness.live_in[index])
            translator.statements.append(Hint("entry", self._items(inputs, input_name)))
            translator.statements.append(Hint("restrict", self._items(entry.restricted, input_name)))
        live_out = self.liveness.after_packets(index)
        for step, live in self.liveness.forwards(index)[: len(block.packets)]:
            with translator.carrying(step.ops[0]):
                translator.packet(step.ops, live, live_out)
        for op in (op for op in block.terminators if op.jump):
            with translator.carrying(op):
                self._transfer(index, block, op)
        if block.exit and not any(op.jump for op in block.terminators):
            translator.statements.append(self._exit_hint(block.exit))

    def _exit_hint(self, port: Port) -> Hint:
        results = port.items if port.hint else _among(self.translator.old.convention.results[:1], port.implied)
        return Hint("uexit", self._items(results, result_name))

    def _items(self, items: Iterable[Item], renamed: Callable[[str], str]) -> tuple[Item, ...]:
        return tuple(Item(renamed(item.name), self.translator.home(item.register)) for item in items)

    def _transfer(self, index: int, block: Block, op: Op) -> None:
        translator, jump = self.translator, op.jump
        assert jump
        if op.form.settings.closer:
            self._close_loop(index, block, op)
        elif isinstance(jump.target, Symbolic) and not (block.exit and block.exit.tail):
            translator.builder.branch(translator.known[op], str(jump.target.value.symbol))
        elif block.exit and not block.exit.tail:
            translator.leave(translator.known[op], self._exit_hint(block.exit))
        else:
            raise Inexpressible

    def _close_loop(self, index: int, block: Block, closer: Op) -> None:
        translator = self.translator
        controller = next(c for c in translator.old.controllers if c.start.units[0] in closer.read_units)
        if len(block.terminators) != 1 or len(block.targets) != 1:
            raise Inexpressible
        count = controller.count.units[0]
        set_ups = {i for i, each in enumerate(self.routine.blocks) if any(count in op.killed_units for op in each.ops)}
        if index in reachable(self.routine.successors, {index + 1} - set_ups, fence=set_ups):
            refuse("a hardware loop that reloads its own count is not carried to another machine", closer.at)
        counter = translator.home(controller.count)
        translator.assign(counter, plus(Read(counter), -1))
        last = const(-controller.extra_passes, counter.width)
        translator.builder.branch(apply("slt", (last, Read(counter)), 1), block.targets[0])


def _among(registers: Iterable[Register], units: Units) -> tuple[Item, ...]:
    return tuple(Item(register.name, register) for register in registers if units.issuperset(register.units))
