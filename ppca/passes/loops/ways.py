"""Write the way that takes the place of an open loop: its guards, and its loops."""

from collections.abc import Sequence
from dataclasses import replace

from isa.assembly.program import Hint
from isa.forms import Op
from isa.machine import Controller, Machine
from isa.select.covering import Inexpressible
from isa.select.expansions import of
from isa.semantics import FALSE, TRUE, Apply, Expr, Read, const, equal, negate, plus
from ppca.analysis.liveness import Liveness, packet_step
from ppca.ir.builder import Builder
from ppca.ir.editing import appended, without
from ppca.ir.routine import Block, Bundle, Routine
from ppca.passes.loops.controllers import install
from ppca.passes.loops.counting import CountedLoop


def bare_body(routine: Routine, counted: CountedLoop, machine: Machine) -> Block:
    """Without what closes it, and without the comparison that only that reads."""
    block, live_in = routine.blocks[counted.latch], Liveness(routine).live_in
    body = without(block, [counted.closing, *(op for op in block.ops if op.form is machine.packing.nop.form)])
    live, unread = live_in[counted.latch] | live_in[counted.latch + 1], list[Op]()
    for packet in reversed(body.packets):
        dead = [
            op for op in packet if not (op.memory or op.form.settings.defines) and live.isdisjoint(op.written_units)
        ]
        unread += dead if not any(op.form.settings.new or op.form.settings.inseparable for op in packet) else ()
        live = packet_step(tuple(op for op in packet if op not in unread)).live_before(live)
    return without(body, unread)


def without_promises(block: Block) -> Block:
    """`.trip` speaks of the source's loop, and of none that is written in its place."""
    header = tuple(each for each in block.header if not (isinstance(each, Hint) and each.kind == "trip"))
    return replace(
        block, header=header, footer=tuple(each for each in block.footer if not isinstance(each, Hint)), trip=None
    )


class Way:
    """Blocks written one after another, each falling into the next."""

    def __init__(self, builder: Builder, stem: str, first: Block) -> None:
        self.builder, self.stem, self.blocks, self.locked = builder, stem, [first], first.locked

    def start(self, label: str | None = None) -> None:
        self.add(())
        self.blocks.append(Block(label or f"{self.stem}_{len(self.blocks)}", (), locked=self.locked))

    def add(self, packets: Sequence[Bundle]) -> None:
        self.blocks[-1] = appended(self.blocks[-1], (*self.builder.take(), *packets))

    def branch(self, test: Expr, label: str) -> None:
        if test != FALSE:
            self.builder.branch(test, label)
            self._jumped(label, falls=test != TRUE)

    def branch_on_any(self, tests: Sequence[Expr], label: str, at_once: bool) -> None:
        """Tests that are joined before one branch can be hoisted from a loop together."""
        self.add(())
        if at_once and len(tests) > 1:
            try:
                self.builder.branch_on_any(tests, label)
                self._jumped(label, falls=True)
                return
            except Inexpressible:
                self.builder.take()
        for test in tests:
            self.branch(test, label)

    def _jumped(self, label: str, falls: bool) -> None:
        self.blocks[-1] = replace(self.blocks[-1], targets=(label,), falls=falls)
        self.start()

    def loop(self, body: Block, controller: Controller | None, passes: Expr, step: Expr | None = None) -> None:
        self.nest([body], controller, passes, step)

    def nest(
        self, body: Sequence[Block], controller: Controller | None, passes: Expr, step: Expr | None = None
    ) -> None:
        start = body[0].label
        if controller:
            body = install(self.builder, controller, passes, body)
            self.add(())
        else:
            counter = Read(self.builder.hold(passes, "passes"))
            self.add(())
            zero = const(0, counter.width)
            self.builder.assign(counter.register, of("sub", counter, step) if step else plus(counter, -1))
            self.builder.branch(Apply("slt", (zero, counter), 1) if step else negate(equal(counter, zero)), start)
            body = [*body[:-1], replace(appended(body[-1], self.builder.take()), targets=(start,))]
        self.blocks += body
        self.start()

    def finish(self) -> list[Block]:
        """Without the blocks that stayed empty, and that nothing jumps to."""
        targets = {target for block in self.blocks for target in block.targets}
        first, *rest = self.blocks
        return [first, *(block for block in rest if block.packets or block.label in targets)]
