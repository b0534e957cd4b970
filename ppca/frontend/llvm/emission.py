"""Write a graph without phis as a serial routine, under the names and with the lines of its C."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from math import inf
from typing import NoReturn

from isa.assembly.hints import GREATEST_ALIGNMENT
from isa.assembly.program import Hint, Item, Label, Packet, Statement
from isa.diagnostics import Diagnostic, Error, Span
from isa.select.expansions import as_choice
from isa.semantics import Apply, Const, Effect, Expr, Jump, Read, Write, inputs, negate
from isa.values import Register, Value
from ppca.analysis.pointers import readdressed
from ppca.frontend.llvm.banks import base_kinds
from ppca.frontend.llvm.covering import without_comparison
from ppca.frontend.llvm.induction import addresses
from ppca.frontend.llvm.lowering import call_effects
from ppca.frontend.llvm.selection import Selector
from ppca.frontend.llvm.ssa import Block, Graph, Step, variables_in
from ppca.frontend.llvm.symbols import Symbols, variable_stem
from ppca.ir.builder import address
from ppca.ir.emission import unused_name

LONGEST_QUOTE = 100


def emit_routine(graph: Graph, selector: Selector, symbols: Symbols, results: Sequence[Register]) -> list[Statement]:
    return _Emitter(graph, selector, symbols, results).emit()


class _Emitter:
    def __init__(self, graph: Graph, selector: Selector, symbols: Symbols, results: Sequence[Register]) -> None:
        self.graph, self.selector, self.symbols, self.machine = graph, selector, symbols, graph.machine
        self.exit = Hint("uexit", tuple(self._result_items(results)))
        self.statements: list[Statement | Block] = []  # a block stands for its label, if it comes to need one
        self.at: Span | None = None
        self._targeted: set[Block] = set()
        self._label = cache(self._new_label)
        self._device = cache(self._new_device)
        self._quoted: set[tuple[str, int]] = set()
        self._latches = {graph.blocks[loop.header]: graph.blocks[max(loop.blocks)] for loop in graph.loops()}
        self._numbers = count(1)

    def _result_items(self, results: Sequence[Register]) -> Iterator[Item]:
        whole = self.machine.by_units.get(tuple(unit for each in results for unit in each.units)) if results else None
        yield from [Item("result", whole)] if whole else map(Item, ("result", "result_high"), results)

    def emit(self) -> list[Statement]:
        blocks = self.graph.blocks
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            self.statements.append(block)
            self._quoted = set() if block in self._latches else self._quoted
            self.statements += [Hint("trip", numbers=block.trip, at=block.at)] * bool(block.trip)
            for step, effects in self._with_steps_in_accesses(block.steps):
                self.at = step.at or self.at
                self._step(step, effects)
            self.statements += self._promises() if block is blocks[0] else ()
            self.at = block.at or self.at
            self._leave(block, following)
        wanted = (each for each in self.statements if not isinstance(each, Block) or each in self._targeted)
        labelled = (Label(self._label(each), each.at) if isinstance(each, Block) else each for each in wanted)
        return self._declared([Label(self.graph.name, blocks[0].at), *labelled])

    def _new_label(self, block: Block | None) -> str:
        """A loop is named after its line."""
        at = self._latches[block].at if block in self._latches else None
        return self.symbols.label(
            f"{self.graph.name}_line{at.line}" if at else f"{self.graph.name}_{next(self._numbers)}"
        )

    def _new_device(self) -> Read:
        """The one `.volatile` pointer, through which every observed access goes."""
        made = self.graph.variable(base_kinds(self.selector)[0], "device")
        self.statements.append(Hint("volatile", (Item("device", made),)))
        return Read(made)

    def _promises(self) -> Iterator[Hint]:
        graph = self.graph
        given = {step.target for step in graph.blocks[0].steps}

        def items(variables: Sequence[Register]) -> tuple[Item, ...]:
            return tuple(Item("", each) for each in variables if each in given)

        if restricted := items(graph.restricted):
            yield Hint("restrict", restricted, at=graph.blocks[0].at)
        for size in sorted(set(graph.aligned.values()) - {1}):
            if aligned := items([variable for variable, own in graph.aligned.items() if own == size]):
                yield Hint("aligned", aligned, numbers=(min(size, GREATEST_ALIGNMENT),), at=graph.blocks[0].at)

    def _with_steps_in_accesses(self, steps: Sequence[Step]) -> Iterator[tuple[Step, list[Effect]]]:
        """The last access through a pointer also steps it, if the machine has such a form."""
        effects = {step: [step.effect] for step in steps}
        last: dict[Register, Step] = {}
        changed = {step.target for step in steps}
        for step in steps:
            match step.effect:
                case Write(Read(pointer), Apply("add", (Read(source), stride))) if pointer == source in last:
                    access = last[pointer]
                    both, steady = [access.effect, step.effect], isinstance(stride, Const | Read)
                    fits = addresses(access) == [Read(pointer)] and not access.observed and access.target != pointer
                    fits = fits and steady and changed.isdisjoint(variables_in(stride))
                    if fits and self.selector.is_single(both, self.graph.kinds, moving=isinstance(stride, Read)):
                        effects[access] = both
                        del effects[step]
            last |= dict.fromkeys([*step.reads, *filter(None, [step.target])], step)
        yield from effects.items()

    def _step(self, step: Step, effects: Sequence[Effect]) -> None:
        if isinstance(step.effect, Jump):
            direct = not isinstance(step.effect.target, Read)
            self._perform(call_effects(self.selector, step.effect.target), "a call" if direct else "a call by pointer")
        elif step.observed:
            self._assign(device := self._device(), addresses(step)[0])
            self._perform([readdressed(step.effect, lambda _: device)])
        elif len(effects) == 1 and isinstance(step.effect, Write) and isinstance(step.effect.target, Read):
            self._assign(step.effect.target, step.value)
        else:
            self._perform(effects)

    def _assign(self, target: Read, value: Expr) -> None:
        """A choice that cannot be computed is made by a branch."""
        if not (choice := as_choice(value)) or self.selector.cost(Write(target, value), self.graph.kinds) < inf:
            self._perform([Write(target, value)])
            return
        condition, then, otherwise = choice
        chosen, label = Read(self.graph.variable(self.selector.kind)), self._new_label(None)
        self._assign(chosen, otherwise)
        self._jump(negate(condition), label)
        self._assign(chosen, then)
        self.statements.append(Label(label, self.at))
        self._assign(target, chosen)

    def _perform(self, effects: Sequence[Effect], what: str = "") -> None:
        code = self.selector.code(effects, self.graph.kinds, self.graph.variable)
        if code is None:
            self._refuse(what or self.selector.lacking(*(tree for effect in effects for tree in inputs(effect))))
        for op in code:
            quotes = self._quote()
            match self.statements[-2:]:
                case [Packet((setter,)), Packet((comparison,))]:
                    if direct := without_comparison(self.machine, setter, comparison, op):
                        op, quotes, _ = direct, (*comparison.comments, *quotes), self.statements.pop()
            self.statements.append(Packet((replace(op, at=self.at, comments=quotes),), self.at))

    def _refuse(self, lacking: str) -> NoReturn:
        advice = f"`ppca targets {self.machine.origin}` lists the basic operations that it lacks"
        raise Error(
            Diagnostic(f"{self.machine.name} has no instructions for {lacking or 'this'}", self.at, help=advice)
        )

    def _quote(self) -> tuple[str, ...]:
        """A line of the C, for the first operation that it has in the routine or in a loop."""
        if not self.at or not self.at.text.strip() or (self.at.file, self.at.line) in self._quoted:
            return ()
        self._quoted.add((self.at.file, self.at.line))
        return (f"{self.at.line}: " + " ".join(self.at.text.split())[:LONGEST_QUOTE].rstrip("\\ "),)

    def _leave(self, block: Block, following: Block | None) -> None:
        if not block.targets:
            link = self.machine.convention.link
            if link is None:
                self._refuse("a return, since its description names no `link`")
            self._perform([Jump(Read(link))], "a return")
            self.statements.append(replace(self.exit, at=self.at))
        elif len(set(block.targets)) == 2:
            then, otherwise = block.targets
            condition = block.condition
            if then is following or self._latches.get(otherwise) is block:
                then, otherwise, condition = otherwise, then, negate(condition)
            self._jump(condition, self._target(then))
            if self._latches.get(then) is block and isinstance(last := self.statements[-1], Packet):
                self.statements[-1] = replace(last, ops=tuple(map(self.selector.likely, last.ops)))
            self._go(otherwise, following)
        else:
            self._go(block.targets[0], following)

    def _target(self, block: Block) -> str:
        self._targeted.add(block)
        return self._label(block)

    def _go(self, block: Block, following: Block | None) -> None:
        if block is not following:
            self._perform([Jump(address(self._target(block), self.machine))], "a jump")

    def _jump(self, condition: Expr, label: str) -> None:
        """Where `condition` holds, by a branch for each of its comparisons."""
        match condition:
            case Apply("not", (Apply("and" | "or" as op, parts),)):
                self._jump(Apply("or" if op == "and" else "and", tuple(map(negate, parts)), 1), label)
            case Apply("or", parts):
                for part in parts:
                    self._jump(part, label)
            case Apply("and", (first, second)):
                self._jump(negate(first), onward := self._new_label(None))
                self._jump(second, label)
                self.statements.append(Label(onward, self.at))
            case _ if not self._can_jump(condition) and self._can_jump(negate(condition)):
                self._jump(negate(condition), onward := self._new_label(None))
                self._perform([Jump(address(label, self.machine))], "a jump")
                self.statements.append(Label(onward, self.at))
            case _:
                self._perform([Jump(address(label, self.machine), condition)], "this comparison and its branch")

    def _can_jump(self, condition: Expr) -> bool:
        return self.selector.cost(Jump(address("label", self.machine), condition), self.graph.kinds) < inf

    def _declared(self, statements: Sequence[Statement]) -> list[Statement]:
        """With the variables under their final names, and apart from those of other routines."""
        graph, machine, taken = self.graph, self.machine, set(self.symbols.taken)
        made = {variable.units: variable for variable in graph.made}
        spelled: dict[tuple[str, ...], Register] = {}
        temporaries = (name for number in count(1) if (name := f"t{number}") not in graph.names.values())
        declared: dict[str, list[Item]] = defaultdict(list)

        def renamed(arg: Value) -> Value:
            if not (isinstance(arg, Register) and arg.virtual):
                return arg
            if arg.units not in spelled:
                whole = made.get(arg.units) or next(v for units, v in made.items() if arg.units[0] in units)
                name = unused_name(variable_stem(graph.names.get(whole) or next(temporaries), machine), taken)
                variable = machine.variable(name, graph.kinds.get(whole, whole.kind), f"{name}#{graph.name}")
                spelled[whole.units] = variable
                if len(whole.units) == 2:
                    spelled.update(
                        ((unit,), half) for unit, half in zip(whole.units, machine.halves(variable), strict=True)
                    )
                declared[variable.kind].append(Item(name, variable))
            return spelled[arg.units]

        def item(each: Item) -> Item:
            variable = renamed(each.register)
            return Item(variable.name, variable) if isinstance(variable, Register) and variable.virtual else each

        def finished(statement: Statement) -> Statement:
            if isinstance(statement, Packet):
                return replace(statement, ops=tuple(op.with_args(map(renamed, op.args)) for op in statement.ops))
            return (
                replace(statement, items=tuple(map(item, statement.items)))
                if isinstance(statement, Hint)
                else statement
            )

        body = list(map(finished, statements))
        declarations = [
            Hint("reg", tuple(items[start : start + 12]), (kind,))
            for kind, items in declared.items()
            for start in range(0, len(items), 12)
        ]
        return [*declarations, *body]
