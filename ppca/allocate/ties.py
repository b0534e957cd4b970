"""Insert the copies without which an instruction's companion, pair or tie cannot be met.

The constraint to blame is the first that makes the graph uncolourable. Its operation gets a private copy
of each constrained source; if that is not enough, it also writes a private destination.
"""

from bisect import bisect_left
from dataclasses import replace

from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.machine import Machine
from isa.semantics import TRUE
from isa.values import Register
from ppca.allocate.colouring import allocation_graph, find_colouring
from ppca.allocate.copies import make_copy
from ppca.allocate.interference import Graph
from ppca.flow.liveness import Liveness
from ppca.flow.renaming import new_variable
from ppca.flow.routine import Bundle, Routine


def loosen_constraints(routine: Routine, machine: Machine) -> Routine | None:
    """The routine with the copies that make it fit, or None if copies are not what it lacks."""
    loosened: dict[Op, int] = {}
    while find_colouring(graph := allocation_graph(routine, machine)) is None:
        op = _blame(routine, graph)
        if op is None or loosened.get(op, 0) == 2:
            return None
        isolated = _isolate(routine, machine, op, results=op in loosened)
        if isolated is None:
            return None
        routine, rewritten = isolated
        loosened[rewritten] = loosened.get(op, 0) + 1
    return routine


def _blame(routine: Routine, graph: Graph) -> Op | None:
    problem = graph.problem
    if starved := {unit for unit, domain in zip(graph.units, problem.domains, strict=True) if not domain}:
        return next(
            (op for op in routine.ops if any(starved & set(r.units) for _, r in _constrained(op))), None
        )
    paired = [r for r, op in zip(problem.relations, graph.sources, strict=True) if op is None]
    asked = [(r, op) for r, op in zip(problem.relations, graph.sources, strict=True) if op]

    def fails(count: int) -> bool:
        relations = (*paired, *(relation for relation, _ in asked[:count]))
        return find_colouring(graph, replace(problem, relations=relations)) is None

    count = bisect_left(range(len(asked)), True, key=fails)
    return asked[count - 1][1] if count else None


def _constrained(op: Op) -> list[tuple[int, Register]]:
    indices = dict.fromkeys(index for constraint in op.form.constraints for index in constraint.operands)
    return [(index, arg) for index in indices if isinstance(arg := op.args[index], Register) and arg.kind]


def _isolate(routine: Routine, machine: Machine, op: Op, results: bool) -> tuple[Routine, Op] | None:
    index, block = next((i, block) for i, block in enumerate(routine.blocks) if op in block.ops)
    number = next(number for number, packet in enumerate(block.packets) if op in packet)
    step, live_after = Liveness(routine).forwards(index)[number]
    writes = {access.operand: access for access in op.writes}
    args, notes = list(op.args), []
    before: list[Op | None] = []
    after: list[Op | None] = []
    for operand, register in _constrained(op):
        if (operand in writes) != results:
            continue
        args[operand] = private = new_variable(routine, machine, f"{register}_copy{operand}", register.kind)
        reads = any(access.operand == operand for access in op.reads)
        if reads or (writes[operand].guard != TRUE and not op.fresh):
            before.append(make_copy(machine, private, register, step.live_before(live_after)))
        if results:
            after.append(make_copy(machine, register, private, live_after))
        needs = "; ".join(constraint.text for constraint in op.form.constraints)
        notes.append(
            Diagnostic(f"inserted a copy of `{register}`: `{op}` needs {needs}", op.at, severity="note")
        )
    if None in before + after:
        return None

    def alone(copies: list[Op | None]) -> list[Bundle]:
        return [(replace(copy, at=op.at),) for copy in copies if copy]

    rewritten = op.with_args(args)
    packet = tuple(rewritten if other is op else other for other in block.packets[number])
    packets = (*block.packets[:number], *alone(before), packet, *alone(after), *block.packets[number + 1 :])
    blocks = (*routine.blocks[:index], block.with_packets(packets), *routine.blocks[index + 1 :])
    return routine.with_blocks(blocks).noting(*notes), rewritten
