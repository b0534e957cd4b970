"""Write the machine that has the elected instructions, and the kernels that use them."""

from collections.abc import Sequence
from dataclasses import replace

from isa.assembly.printer import print_program
from isa.assembly.program import Hint
from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import Machine
from isa.targets import split_target
from isa.values import Immediate, Scope
from ppca.ir.context import Context
from ppca.ir.emission import emit_module
from ppca.ir.routine import Block
from ppca.schedule.hazards import pad_hazards
from ppca.tools.suggest.candidates import Candidate, Field
from ppca.tools.suggest.selection import Instruction, Kernel, serialise


def extended_description(machine: Machine, elected: Sequence[Instruction]) -> str:
    """Each instruction is of the class of the last operation that it replaces, and issues where that does."""
    base, _ = split_target(machine.origin)
    lines = [f'extends "{base}"', f'machine {machine.name}_custom "{machine.name} with custom instructions"']
    lines += (f"parameter {name} = {value}" for name, value in machine.parameters.items())
    kinds = (r.kind for each in elected for r in each.example.outputs + each.example.inputs)
    lines += (f"operand Custom_{kind} = {kind}" for kind in dict.fromkeys(kinds))
    fields = dict.fromkeys(field for each in elected for field in each.example.fields)
    lines += (f"immediate {_kind(each)} [{'un' * (not each.is_signed)}signed={each.bits}]" for each in fields)
    for instruction in elected:
        cut, form = instruction.example, instruction.example.ops[-1].form
        holes = [
            f"{{{letter}{number}:Custom_{register.kind}}}"
            for letter, registers in (("o", cut.outputs), ("i", cut.inputs))
            for number, register in enumerate(registers)
        ]
        holes += (f"{{k{number}:{_kind(field)}}}" for number, field in enumerate(cut.fields))
        usual = machine.packing.families[form.family].settings
        latency = max(
            usual["latency"],
            usual.get("read", 0) + cut.latency * machine.timing.stages_per_cycle * (cut.latency > 1),
        )
        lines += ["", f'{form.family} "{instruction.name} {",".join(holes)}" [latency={latency}]']
        lines.append("    " + cut.semantics.replace("; ", ";\n    "))
    return "\n".join(lines) + "\n"


def _kind(field: Field) -> str:
    return f"Custom_{'S' if field.is_signed else 'U'}{field.bits}"


def rewritten_kernel(kernel: Kernel, elected: Sequence[Instruction], extended: Machine, target: str) -> str:
    """`target` is what the text calls the `extended` machine."""
    context = Context(extended)

    def rewritten(block: Block) -> Block:
        cuts = {s.cut.ops: (each.name, s.cut) for each in elected for s in each.sites if s.block is block}
        packets = serialise(kernel.source.machine, block, [cut for _, cut in cuts.values()]) if cuts else None
        if packets is None:
            return block
        return block.with_packets((_use(extended, *cuts[p]),) if p in cuts else p for p in packets)

    routines = [routine.with_blocks(map(rewritten, routine.blocks)) for routine in kernel.routines]
    routines = [each if n in kernel.lifted.untouched else pad_hazards(each, context) for n, each in enumerate(routines)]
    program = emit_module(
        replace(kernel.lifted, source=replace(kernel.source, machine=extended), routines=tuple(routines))
    )
    statements = (Hint("target", words=(target,)), *program.statements[1:])
    return print_program(replace(program, statements=statements, serial=True))


def _use(machine: Machine, name: str, cut: Candidate) -> Op:
    registers = {f"operand{number}": register for number, register in enumerate(cut.outputs + cut.inputs)}
    immediates = {f"immediate{number}": Immediate(value) for number, value in enumerate(cut.immediates)}
    scope = Scope(registers.get, lambda text: immediates.get(text.strip()))
    op, *_ = machine.instructions.read(
        f"{name} {','.join([*registers, *immediates])}", cut.ops[-1].at or Span("", 1), scope
    )
    return replace(op, comments=tuple(comment for each in cut.ops for comment in each.comments))
