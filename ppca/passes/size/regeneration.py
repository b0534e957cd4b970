"""Write one body for a family of scripts, which takes the constants that they differ in from a table's row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.semantics import (
    TRUE,
    Apply,
    Const,
    Expr,
    Jump,
    Load,
    Operand,
    Read,
    Write,
    apply,
    children,
    inputs,
    map_inputs,
    rewrite,
    walk,
)
from isa.values import Register, Units
from ppca.ir.builder import address
from ppca.passes.size.editor import Editor
from ppca.passes.size.regions import Region, columns_of, differences
from ppca.passes.size.scripts import Access, Barrier, Branch, Event, Script, every_event, trees_of
from ppca.passes.size.sharing import cut, shared_body
from ppca.passes.size.steps import Step, as_steps
from ppca.passes.size.tables import Row

Held = dict[Expr, Register]  # the trees that are at hand in a register


def scripted_body(
    scripts: Sequence[Script], row: Row, at: Callable[[int], Expr], live: Units, editor: Editor
) -> list[Step]:
    """`at` gives the address of each byte of the row. `live` is what the cases start with."""
    writer = _Writer(scripts, row.unpack(at, lambda word: word), live, editor)
    writer.write(scripts[0].events, {Read(value): home for value, home in scripts[0].given.items()})
    return writer.steps


class _Writer:
    def __init__(self, scripts: Sequence[Script], fields: Sequence[Expr], live: Units, editor: Editor) -> None:
        self.editor, self.selector, self.machine, self.live = editor, editor.selector, editor.machine, live
        self.fields, self.field_of = set(fields), dict(zip(differences(scripts), fields, strict=True))
        self.fillings = [cut(self.field_of[c], c[0].width) if c in self.field_of else c[0] for c in columns_of(scripts)]
        alike = zip(*(every_event(script.events) for script in scripts), strict=True)
        self.twins = {id(each[0]): [e.step for e in each if not isinstance(e, Branch)] for each in alike}
        self.needs = {id(event): self._needs(event) for event in every_event(scripts[0].events)}
        self.steps: list[Step] = []

    def _needs(self, event: Event) -> list[Expr]:
        columns = zip(*(twin.shape.constants for twin in self.twins[id(event)]), strict=True)
        return [*map(self._filled, trees_of(event)), *(self.field_of[c] for c in columns if c in self.field_of)]

    def _filled(self, tree: Expr) -> Expr:
        (jump,) = rewrite([Jump(tree)], lambda leaf: self.fillings[leaf.index] if isinstance(leaf, Operand) else leaf)
        return inputs(jump)[0]

    def write(self, events: Sequence[Event], held: Held) -> None:
        for number, event in enumerate(events):
            later = [tree for each in list(every_event(events[number:]))[1:] for tree in self.needs[id(each)]]
            if isinstance(event, Access):
                self._access(event, later, held)
            elif isinstance(event, Barrier):
                self._barrier(event, later, held)
            else:
                label, condition = self.editor.label(), self._operand(self._filled(event.condition), later, held)
                code = self.selector.when(condition, Jump(address(label, self.machine)), self.live)
                self.steps += as_steps(code, Step(targets=(label,)))
                self.write(events[number + 1 :], dict(held))
                self.steps.append(Step(label=label))
                self.write(event.taken, held)
                return

    def _access(self, event: Access, later: list[Expr], held: Held) -> None:
        effect = map_inputs(event.effect, lambda tree: self._operand(self._filled(tree), later, held))
        if isinstance(effect, Write) and isinstance(effect.target, Read):
            held[effect.target] = variable = self.selector.variable(effect.target.register.kind)
            if event.otherwise:
                self._assign(variable, self._operand(self._filled(event.otherwise), later, held))
            effect = replace(effect, target=Read(variable))
        if effect.guard == TRUE:
            *first, last = self.selector.cover([effect], self.live, self.live)
        else:
            *first, last = self.selector.when(effect.guard, replace(effect, guard=TRUE), self.live)
        models = [twin.ops[0] for twin in self.twins[id(event)]]
        made, wanted = ([(each.size, each.stores) for each in op.memory] for op in (last, models[0]))
        if made != wanted or any(op.memory for op in first):
            raise Inexpressible
        last = replace(last, comments=models[0].comments, observed=any(op.observed for op in models))
        self.steps += as_steps([replace(op, at=models[0].at, line=models[0].line) for op in (*first, last)])

    def _barrier(self, event: Barrier, later: list[Expr], held: Held) -> None:
        """Its operands are all computed before any is put in place, as they may be made from each other."""
        needs, results = self.needs[id(event)], units_of([home for _, home in event.results])
        changed = results | units_of([register for register, _ in event.settings])
        sources = [self._hold(tree, [*later, *needs[n + 1 :]], held) for n, tree in enumerate(needs)]
        kept = list(self._kept(later, held)) if event.step.call else list(held.keys() & walk(*later))
        if results & units_of(self.machine.convention.saved):  # it may take back the register of the row's pointer
            kept += (node for node in walk(*later) if node in self.fields)
        lasting = {tree: self._safe(self._hold(tree, later, held), changed) for tree in sorted(kept, key=repr)}
        sources = [self._safe(each, changed) for each in sources]
        for (register, _), source in zip(event.settings, sources, strict=False):
            self._assign(register, Read(source))
        fetched = dict(zip(needs, map(Read, sources), strict=True))
        values = {column: fetched[field] for column, field in self.field_of.items() if field in fetched}
        self.steps += shared_body([Region((twin,)) for twin in self.twins[id(event)]], values, self.editor)
        homes = {tree: home for tree, home in held.items() if not home.virtual and changed.isdisjoint(home.units)}
        held.clear()
        held |= homes | lasting | {Read(value): home for value, home in event.results}

    def _kept(self, later: Iterable[Expr], held: Held) -> Iterator[Expr]:
        """As few trees as can be, from which all that is needed after a call can be made. Fields are fetched again."""
        by_leaves: dict[frozenset[Expr], set[Expr]] = defaultdict(set)
        for tree in (part for each in later for part in self._available(each, held)):
            by_leaves[self._leaves(tree)].add(tree)
        leaves = {
            leaf
            for own, trees in by_leaves.items()
            if len(own) == 1 and trees - held.keys() | own & trees
            for leaf in own
        }
        for own, trees in by_leaves.items():
            yield from own if own <= leaves or len(trees) > len(own) else trees

    def _available(self, tree: Expr, held: Held) -> Iterator[Expr]:
        """Its largest parts that could be computed now."""
        if tree in held or (
            tree.width == self.machine.word and self._is_pure(tree) and self._leaves(tree) <= held.keys()
        ):
            yield tree
        else:
            yield from (part for child in children(tree) for part in self._available(child, held))

    def _leaves(self, tree: Expr) -> frozenset[Expr]:
        if isinstance(tree, Read) or tree in self.fields:
            return frozenset([tree] if isinstance(tree, Read) else [])
        return frozenset().union(*map(self._leaves, children(tree)))

    def _is_pure(self, tree: Expr) -> bool:
        return tree in self.fields or (not isinstance(tree, Load) and all(map(self._is_pure, children(tree))))

    def _operand(self, tree: Expr, later: Sequence[Expr], held: Held, whole: Expr | None = None) -> Expr:
        """On registers. Fields, and parts that will be needed again, are computed first."""
        if tree in held:
            return Read(held[tree])
        if tree != whole and (tree in self.fields or self._recurs(tree, later)):
            return Read(self._hold(tree, later, held))
        if isinstance(tree, Read):
            raise Inexpressible
        parts = tuple(self._operand(child, later, held) for child in children(tree) if tree not in self.fields)
        if isinstance(tree, Apply) and parts:
            return apply(tree.op, parts, tree.width)
        return Load(parts[0], tree.width) if parts else tree

    def _recurs(self, tree: Expr, later: Sequence[Expr]) -> bool:
        """An offset costs nothing where it is used."""
        if not isinstance(tree, Apply) or tree.width != self.machine.word or not self._is_pure(tree):
            return False
        return not (tree.op == "add" and isinstance(tree.args[1], Const)) and tree in walk(*later)

    def _hold(self, tree: Expr, later: Sequence[Expr], held: Held) -> Register:
        if tree not in held:
            value, variable = self._operand(tree, later, held, whole=tree), self._variable(tree.width)
            self._assign(variable, value)
            held[tree] = variable
        return held[tree]

    def _safe(self, register: Register, changed: Units) -> Register:
        if changed.isdisjoint(register.units):
            return register
        self._assign(variable := self._variable(register.width), Read(register))
        return variable

    def _variable(self, width: int) -> Register:
        if not (kinds := self.machine.kinds(width)):
            raise Inexpressible
        return self.selector.variable(kinds[0])

    def _assign(self, register: Register, value: Expr) -> None:
        self.steps += as_steps(self.selector.assign(register, value, self.live))
