"""Questions about trip counts, put to z3 in linear integer arithmetic.

Counts are sums, shifts and comparisons, which take z3 far longer as bits than as integers. Every term
becomes an integer within its width, and a sum gets an unknown multiple of the modulus, so wrapping is exact.
What is not linear may be any value. Hence "impossible" is sure, and "possible" is not.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from isa.semantics import signed
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import as_quotient, as_test, bitwise
from ppca.check.symbolic.linear import parts
from ppca.check.symbolic.terms import Pool, Term, bottom_up

QUICK_EFFORT, FULL_EFFORT = 10_000, 2_000_000  # of z3, on one question
STEPS_PER_QUESTION = 200
SMALL = 1 << 12  # a coefficient that z3 copes with
_SERIAL = re.compile(r"(?<=\b[bnqsw])\d+")  # in a name


class Counts:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._unknowns: dict[Term, frozenset[Term]] = {}
        self._definitions: dict[Term, tuple[str, ...]] = {}
        self._answers: dict[str, bool] = {}

    def excludes(self, facts: Sequence[Term], condition: Term) -> bool:
        """Whether `condition` is shown to be false wherever all `facts` hold."""
        base = as_test(condition)[0]
        if self._is_free(base, [fact for fact in facts if as_test(fact)[0] is not base]):
            return bitwise("and", [condition, *(fact for fact in facts if as_test(fact)[0] is base)]) is self.pool.false
        question = self._text([*self._related(facts, condition), condition])
        if question not in self._answers:
            self._answers[question] = self._is_impossible(question)
        return self._answers[question]

    def is_exact(self, condition: Term) -> bool:
        """Whether nothing but variables and loads are taken as unknown in it."""
        return all(term.op in ("var", "load", "observed") for term in self._unknowns_of(condition))

    def _unknowns_of(self, term: Term) -> frozenset[Term]:
        def gather(term: Term) -> frozenset[Term]:
            below = [self._unknowns[operand] for operand in _operands(term)]
            return frozenset[Term]().union(*below) if below or term.op == "const" else frozenset({term})

        return bottom_up(term, self._unknowns, gather, _operands)

    def _is_free(self, term: Term, facts: Sequence[Term]) -> bool:
        """Whether an unknown of its own gives it any value, whatever `facts` say. Most distances of pointers are so."""
        atoms = dict(parts(term)[1])
        uses = Counter(unknown for each in (*atoms, *facts) for unknown in self._unknowns_of(each))
        return any(times % 2 and uses[atom] == 1 for atom, times in atoms.items())

    def _related(self, facts: Sequence[Term], condition: Term) -> list[Term]:
        unknowns, others, found = set(self._unknowns_of(condition)), list(facts), list[Term]()
        while near := [fact for fact in others if not unknowns.isdisjoint(self._unknowns_of(fact))]:
            found += near
            others = [fact for fact in others if fact not in near]
            unknowns.update(*map(self._unknowns_of, near))
        return found

    @cached_property
    def context(self) -> Any:
        import z3

        return z3.Context()

    def _text(self, conditions: Sequence[Term]) -> str:
        """Terms are numbered as they come, so that an inner loop asks the same each time that it is proved."""

        def define(term: Term) -> tuple[str, ...]:
            if term not in self._definitions:
                self._definitions[term] = _definition(term)
            return self._definitions[term]

        needed: dict[Term, tuple[str, ...]] = {}
        for condition in conditions:
            bottom_up(condition, needed, define, _operands)
        lines = dict.fromkeys(line for definition in needed.values() for line in definition)
        text = "".join((*lines, *(f"(assert {_truth(each)})" for each in conditions)))
        numbers: dict[str, int] = {}
        return _SERIAL.sub(lambda serial: str(numbers.setdefault(serial[0], len(numbers))), text)

    def _is_impossible(self, text: str) -> bool:
        import z3

        # The plain solver starts sooner, and the other preprocesses, which settles the hard questions.
        for make, effort in (z3.SimpleSolver, QUICK_EFFORT), (partial(z3.SolverFor, "QF_LIA"), FULL_EFFORT):
            solver = make(ctx=self.context)
            solver.set("rlimit", effort)
            solver.from_string(text)
            self.pool.steps += STEPS_PER_QUESTION
            if (answer := solver.check()) != z3.unknown:
                return bool(answer == z3.unsat)
        return False


def _operands(term: Term) -> Sequence[Term]:
    """None, of a term that is taken as unknown."""
    if division := as_quotient(term):
        return division[:1]
    is_logic = term.width == 1 and term.op in ("and", "xor", "not", "in", "ult", "slt")
    return term.args if is_logic or term.op in ("sum", "slice", "cat", "sext", "select") else ()


def _truth(term: Term) -> str:
    return f"b{term.serial}"


def _number(term: Term) -> str:
    return f"(ite {_truth(term)} 1 0)" if term.width == 1 else f"n{term.serial}"


def _signed(term: Term) -> str:
    number = _number(term)
    return f"(ite (< {number} {1 << term.width - 1}) {number} (- {number} {1 << term.width}))"


def _literal(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _definition(term: Term) -> tuple[str, ...]:
    """SMT-LIB commands that give the term its name."""
    if not _operands(term) and term.op != "const":
        return (f"(declare-const {_truth(term)} Bool)" if term.width == 1 else _word(_number(term), term.width),)
    if term.width == 1 and (logic := _logic(term)):
        return (f"(define-fun {_truth(term)} () Bool {logic})",)
    *helpers, value = _arithmetic(term)
    named = f"{_truth(term)} () Bool (= 1 {value})" if term.width == 1 else f"{_number(term)} () Int {value}"
    return *helpers, f"(define-fun {named})"


def _word(name: str, width: int) -> str:
    return f"(declare-const {name} Int)(assert (<= 0 {name} {(1 << width) - 1}))"


def _logic(term: Term) -> str | None:
    match term.op:
        case "const":
            return "true" if term.data else "false"
        case "and" | "xor" | "not":
            return f"({term.op} {' '.join(map(_truth, term.args))})"
        case "in":
            (value,) = term.args
            spans = (f"(<= {s.start} {_number(value)} {s.stop - 1})" for s in ranges.spans(term.data, value.width))
            return f"(or {' '.join(spans)})"
        case "ult" | "slt":
            return f"(< {' '.join(map(_number if term.op == 'ult' else _signed, term.args))})"
    return None


def _arithmetic(term: Term) -> tuple[str, ...]:
    """The value, after the commands that it needs."""
    match term.op:
        case "const":
            return (str(term.data),)
        case "select":
            return (f"(ite {_truth(term.args[0])} {_number(term.args[1])} {_number(term.args[2])})",)
        case "sext":
            value = _signed(term.args[0])
            return (f"(ite (< {value} 0) (+ {value} {1 << term.width}) {value})",)
        case "cat":
            pieces, low = [], 0
            for piece in term.args:
                pieces.append(f"(* {1 << low} {_number(piece)})")
                low += piece.width
            return (f"(+ {' '.join(pieces)})",)
        case "slice":
            whole, divisor = as_quotient(term) or (term.args[0], 1 << term.data)
            (first, kept), (second, cut) = _floor(whole, divisor), _floor(whole, divisor << term.width)
            return first, second, f"(- {kept} (* {1 << term.width} {cut}))"
    return _sum(term)


def _floor(term: Term, divisor: int) -> tuple[str, str]:
    """A command, and the quotient. Fields of one word share their quotients, which spares z3 relating them."""
    if divisor == 1 or divisor >> term.width:
        return "", _number(term) if divisor == 1 else "0"
    name = f"q{term.serial}_{divisor}"
    return f"(declare-const {name} Int)(assert (<= 0 (- {_number(term)} (* {divisor} {name})) {divisor - 1}))", name


def _sum(term: Term) -> tuple[str, ...]:
    """A count of odd strides multiplies by the stride's inverse. Times the stride, its coefficients are small."""
    width, (constant, atoms) = term.width, parts(term)

    def scaled(number: int, factor: int) -> int:
        return signed(number * factor % (1 << width), width)

    factors = (odd for odd in range(1, 256, 2) if all(abs(scaled(times, odd)) < SMALL for times in term.data[1]))
    factor, name, wraps = next(factors, 1), f"s{term.serial}", f"w{term.serial}"
    addends = " ".join(f"(* {_literal(scaled(times, factor))} {_number(atom)})" for atom, times in atoms)
    exact = f"(+ {_literal(scaled(constant, factor))} {addends} (* {1 << width} {wraps}))"
    return f"{_word(name, width)}(declare-const {wraps} Int)(assert (= (* {factor} {name}) {exact}))", name
