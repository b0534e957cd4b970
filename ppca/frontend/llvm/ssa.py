"""A function in static single assignment form, on the machine's words and in the trees of its instructions.

An atom is a variable, a constant or a symbol's address. A step begins as one operator on atoms, and grows only where
one instruction does more. A shift's amount is below the word's width, or else the result does not matter.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from isa.diagnostics import Span
from isa.machine import Machine
from isa.semantics import (
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Read,
    Symbolic,
    Write,
    inputs,
    map_inputs,
    registers_read,
    transform,
)
from isa.values import Register
from ppca.analysis.loops import Loop, natural_loops
from ppca.ir.graphs import post_order, propagate, transposed

Range = tuple[int, int]  # the least and the greatest value, as signed numbers


def variables_in(*trees: Expr) -> list[Register]:
    return list(dict.fromkeys(register for register in registers_read(*trees) if register.virtual))


def replaced(tree: Expr, values: Mapping[Register, Expr]) -> Expr:
    """Nothing is folded, since a constant may be in a variable for an instruction's sake."""
    return transform(tree, lambda node: values.get(node.register, node) if isinstance(node, Read) else node)


@dataclass(eq=False)
class Step:
    effect: Effect  # a jump is a call
    at: Span | None
    pinned: bool = False  # it reads a register or a place on the stack that later steps change
    observed: bool = False
    _known: tuple[Effect | None, list[Register]] = field(default_factory=lambda: (None, []))  # an effect, and its reads

    @property
    def target(self) -> Register | None:
        """The variable that it defines."""
        written = self.effect.target if isinstance(self.effect, Write) else None
        return written.register if isinstance(written, Read) and written.register.virtual else None

    @property
    def value(self) -> Expr:
        assert isinstance(self.effect, Write)
        return self.effect.value

    @property
    def reads(self) -> list[Register]:
        if self._known[0] is not self.effect:
            self._known = self.effect, variables_in(*inputs(self.effect))
        return self._known[1]

    def reading(self, values: Mapping[Register, Expr]) -> Effect:
        return map_inputs(self.effect, lambda tree: replaced(tree, values))


@dataclass(eq=False)
class Block:
    """It returns if it has no targets. Of two, it takes the first where `condition` holds."""

    phis: dict[Register, dict["Block", Expr]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    targets: list["Block"] = field(default_factory=list)
    condition: Expr = TRUE
    at: Span | None = None  # of its branch
    assumed: list[Expr] = field(default_factory=list)
    trip: tuple[int, ...] = ()  # as for `.trip`
    known: dict[Expr, Expr] = field(default_factory=dict)  # the atom for each pure tree that it has computed


class Graph:
    """The first block takes the arguments and makes the frame, and the entry's promises stand at its end."""

    def __init__(self, name: str, machine: Machine) -> None:
        self.name, self.machine = name, machine
        self.blocks = [Block()]
        self.ranges: dict[Register, Range] = {}
        self.tests: dict[Register, Expr] = {}  # the condition under which a truth value is 1
        self.definitions: dict[Register, Step] = {}
        self.names: dict[Register, str] = {}  # in the C
        self.kinds: dict[Register, str] = {}  # of the variables that leave the class in which they were made
        self.restricted: list[Register] = []
        self.aligned: dict[Register, int] = {}
        self.made: list[Register] = []

    def variable(self, kind: str, name: str = "") -> Register:
        self.made.append(made := self.machine.variable(f"t{len(self.made)}", kind))
        self.names |= {made: name} if name else {}
        return made

    def defining(self, atom: Expr) -> Expr | None:
        step = self.definitions.get(atom.register) if isinstance(atom, Read) else None
        return step.value if step and not step.pinned else None

    def array_of(self, address: Expr | None) -> str:
        """The name in the C of what an address is computed from, if it has one."""
        while isinstance(address, Read) and address.register not in self.names:
            source = self.defining(address)
            address = source.args[0] if isinstance(source, Apply) else source
        if isinstance(address, Symbolic):
            return address.value.symbol or ""
        return self.names[address.register] if isinstance(address, Read) else ""

    def multiples(self, fact: Expr) -> Iterator[tuple[Expr, int]]:
        """The value whose low bits `fact` says are zero, with the power of two that it is then a multiple of."""
        match fact:
            case Apply("eq", (masked, Const(0))):
                match self.defining(masked):
                    case Apply("and", (value, Const(mask))):
                        yield value, (mask + 1) & ~mask

    @property
    def successors(self) -> list[list[int]]:
        position = {block: index for index, block in enumerate(self.blocks)}
        return [[position[target] for target in block.targets] for block in self.blocks]

    @property
    def predecessors(self) -> list[list[int]]:
        return transposed(self.successors)

    def loops(self) -> Sequence[Loop]:
        """Inner ones first."""
        return sorted(natural_loops(self.successors, self.predecessors, [0]), key=lambda loop: len(loop.blocks))

    def depths(self) -> list[int]:
        loops = self.loops()
        return [sum(index in loop.blocks for loop in loops) for index in range(len(self.blocks))]

    def lay_out(self) -> None:
        """In reverse post-order with each loop in one piece, and without the blocks that nothing reaches."""
        self.blocks, reached = self.blocks[:1], set(self.blocks[:1])
        for block in self.blocks:
            self.blocks += (each for each in dict.fromkeys(block.targets) if each not in reached)
            reached.update(block.targets)
        order = list(post_order([each[::-1] for each in self.successors], [0]))[::-1]
        self.blocks = [self.blocks[index] for index in order]
        loops = self.loops()[::-1]
        nests = {b: [*(loop.header for loop in loops if i in loop.blocks), i] for i, b in enumerate(self.blocks)}
        self.blocks.sort(key=nests.__getitem__)
        for block in self.blocks:
            for target, incoming in block.phis.items():
                block.phis[target] = {b: v for b, v in incoming.items() if b in reached and block in b.targets}

    def trees(self) -> Iterator[Sequence[Expr]]:
        """What each step, branch and way into a phi reads."""
        for block in self.blocks:
            yield from ([value] for incoming in block.phis.values() for value in incoming.values())
            yield from (inputs(step.effect) for step in block.steps)
            yield [block.condition]

    def uses(self) -> Counter[Register]:
        return Counter(variable for trees in self.trees() for variable in variables_in(*trees))

    def substitute(self, values: Mapping[Register, Expr]) -> None:
        """Wherever they are read."""
        for block in self.blocks if values else ():
            block.condition = replaced(block.condition, values)
            for incoming in block.phis.values():
                incoming |= {before: replaced(value, values) for before, value in incoming.items()}
            for step in block.steps:
                step.effect = step.reading(values)

    def liveness(self) -> Iterator[tuple[Block, Step, set[Register]]]:
        """Each step with what is live after it, the last of a block first. Needs a graph without phis."""
        accesses = [[(step, step.target, step.reads) for step in reversed(block.steps)] for block in self.blocks]

        def backwards(index: int, live: set[Register]) -> Iterator[Step]:
            live.update(variables_in(self.blocks[index].condition))
            for step, target, reads in accesses[index]:
                yield step
                live.difference_update([target])
                live.update(reads)

        def live_in(index: int, live_out: frozenset[Register]) -> frozenset[Register]:
            deque(backwards(index, live := set(live_out)), maxlen=0)
            return frozenset(live)

        seeds = dict.fromkeys(reversed(range(len(self.blocks))), frozenset[Register]())
        for index, live_out in propagate(self.predecessors, seeds, live_in, frozenset.union, backwards=True).items():
            live = set(live_out)
            yield from ((self.blocks[index], step, live) for step in backwards(index, live))

    def needed(self) -> set[Register]:
        sources = {t: variables_in(*each.values()) for block in self.blocks for t, each in block.phis.items()}
        pending = [variable for block in self.blocks for variable in variables_in(block.condition)]
        for step in (step for block in self.blocks for step in block.steps):
            if step.target and not step.observed:
                sources[step.target] = step.reads
            else:
                pending += [*step.reads, *filter(None, [step.target])]
        needed = set()
        while pending:
            if (variable := pending.pop()) not in needed:
                needed.add(variable)
                pending += sources.get(variable, ())
        return needed

    def prune(self) -> None:
        needed = self.needed()
        for block in self.blocks:
            block.phis = {target: incoming for target, incoming in block.phis.items() if target in needed}
            block.steps = [step for step in block.steps if step.target is None or step.target in needed]
            block.known = {}
