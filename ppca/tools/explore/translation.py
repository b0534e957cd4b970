"""Say on one machine what packets of another do.

Every word register becomes a variable. A flag, a predicate or a truth value becomes the expression that set
it, and is read back as a comparison where something tests it. Conditional work is jumped over; the new
machine's own passes may make it conditional again.
"""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import NoReturn

from isa.assembly.program import Hint, Label, Packet, Statement
from isa.diagnostics import Diagnostic, Error, Span
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.select.covering import Inexpressible
from isa.select.expansions import as_choice, is_truth
from isa.semantics import TRUE, Expr, Jump, Read, Store, Write, const, negate, substitute, walk
from isa.values import NOTHING, Register, Unit, Units
from ppca.ir.builder import Builder
from ppca.ir.routine import Bundle, Routine


def refuse(message: str, at: Span | None) -> NoReturn:
    raise Error(Diagnostic(message, at))


class Translator:
    def __init__(self, old: Machine, new: Machine, classes: Mapping[Unit, str]) -> None:
        """`classes` says which register file each unit of the source goes to; by default, the largest."""
        new = new.roomiest_first
        self.old, self.new, self.classes = old, new, classes
        self.builder = Builder(Routine("", ()), new, NOTHING)
        self.largest = new.kinds(new.word)[0]
        self.homes: dict[Unit, Register] = {}
        self.known: dict[Hashable, Expr] = {}  # by register; and the conditions of pending jumps, by operation
        self.statements: list[Statement] = []
        self._labels = (f"skip{number}" for number in count())
        counts = units_of([controller.count for controller in old.controllers])
        self._unneeded = old.sticky.union(*(c.closer.read_units - counts for c in old.controllers))

    @contextmanager
    def carrying(self, op: Op) -> Iterator[None]:
        self.builder.at = op.at
        try:
            yield
        except Inexpressible as fault:
            lacking = self.builder.coverer().lacking(*fault.args)
            needed = f"{lacking}, which `{op}` needs" if lacking else f"`{op}`"
            refuse(f"{self.new.name} has no instructions for {needed}", op.at)
        self._flush()

    def _flush(self) -> None:
        self.statements += (Packet(ops, ops[0].at) for ops in self.builder.take())

    def home(self, register: Register) -> Register:
        if register == self.old.convention.stack and self.new.convention.stack:
            return self.new.convention.stack
        if len(register.units) != 1 or register.width != self.new.word:
            refuse(f"`{register}` is not a word, and is not set in this block", self.builder.at)
        (unit,) = register.units
        if unit not in self.homes:
            name = "v_" + register.name.replace(".", "_")
            self.homes[unit] = self.builder.variable(name, self.classes.get(unit, self.largest))
        return self.homes[unit]

    def tree(self, node: Expr) -> Expr:
        def meaning(read: Read) -> Expr:
            if read.new:
                raise Inexpressible
            if not read.register.units:
                return const(0, read.width)
            return self.known.get(read.register) or Read(self.home(read.register))

        return substitute(node, {read: meaning(read) for read in walk(node) if isinstance(read, Read)})

    def packet(self, ops: Bundle, live: Units, live_out: Units) -> None:
        """Everything but its jumps, whose conditions are left in `known`."""
        effects = [effect for op in ops if not op.form.settings.closer for effect in op.effects]
        self.known |= {op: self.tree(op.jump.guard) for op in ops if op.jump and not op.form.settings.closer}
        writes = [(e.target.register, e) for e in effects if isinstance(e, Write) and isinstance(e.target, Read)]
        writes = [(r, write) for r, write in writes if not (live - self._unneeded).isdisjoint(r.units)]
        if len({register for register, _ in writes}) < len(writes):
            raise Inexpressible
        words, truths = [], {}
        for register, write in writes:
            value = self.tree(write.value)
            if register.width == self.new.word and not (is_truth(value) and live_out.isdisjoint(register.units)):
                words.append((register, value, self.tree(write.guard)))
            elif write.guard == TRUE:
                truths[register] = value
            else:
                raise Inexpressible
        stores = [Store(*map(self.tree, (s.address, s.value, s.guard))) for s in effects if isinstance(s, Store)]
        self.known = {k: v for k, v in self.known.items() if not (isinstance(k, Register) and live.isdisjoint(k.units))}
        self.known |= truths.items()
        self._perform(words, stores)

    def _perform(self, words: list[tuple[Register, Expr, Expr]], stores: list[Store]) -> None:
        """All values are computed before any variable changes, unless there is only one."""
        results = []
        for register, value, guard in words:
            home = self.home(register)
            self.known.pop(register, None)
            needed = any(node == Read(home) for node in walk(*self.known.values()))
            alone = len(words) == 1 and not (stores or needed)
            result = home if alone else self.builder.variable(home.name, home.kind or self.largest)
            if guard != TRUE and not alone:
                self.assign(result, Read(home))
            with self.only_if(guard):
                self.assign(result, value)
            if guard == TRUE and not alone:
                self._rephrase(value, Read(result))
            results.append((home, result))
        for store in stores:
            with self.only_if(store.guard):
                self.builder.store(replace(store, guard=TRUE))
        for home, result in (pair for pair in results if pair[0] != pair[1]):
            if any(node == Read(home) for node in walk(*self.known.values())):
                self.assign(earlier := self.builder.variable(home.name, result.kind), Read(home))
                self._rephrase(Read(home), Read(earlier))
            self.assign(home, Read(result))

    def _rephrase(self, old: Expr, new: Expr) -> None:
        self.known = {key: substitute(value, {old: new}) for key, value in self.known.items()}

    def assign(self, target: Register, value: Expr) -> None:
        """A choice that cannot be computed is made by a branch."""
        try:
            self.builder.assign(target, value)
        except Inexpressible:
            if not (choice := as_choice(value)):
                raise
            test, then, otherwise = choice
            chosen = self.builder.variable(target.name, target.kind or self.largest)
            self.assign(chosen, otherwise)
            with self.only_if(test):
                self.assign(chosen, then)
            self.builder.assign(target, Read(chosen))

    @contextmanager
    def only_if(self, guard: Expr) -> Iterator[None]:
        if guard == TRUE:
            yield
            return
        self.builder.branch(negate(guard), label := next(self._labels))
        yield
        self._flush()
        self.statements.append(Label(label))

    def leave(self, guard: Expr, exit_hint: Hint) -> None:
        if (link := self.new.convention.link) is None:
            raise Inexpressible
        with self.only_if(guard):
            self.builder.perform(lambda: [Jump(Read(link))])
            self._flush()
            self.statements.append(exit_hint)
