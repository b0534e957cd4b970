"""Use that only the low bits of a value are needed: drop masks and extensions, and keep factors short.

LLVM narrows a sum whose upper bits no result needs, so that it would have to be extended again. It also clears those
bits of a factor, which makes -3 a long constant.
"""

from isa.semantics import Apply, Const, Expr, Store, Write, inputs, signed
from isa.values import Register
from ppca.frontend.llvm.selection import word
from ppca.frontend.llvm.ssa import Graph, variables_in
from ppca.frontend.llvm.syntax import WORD


def ignore_unneeded_bits(graph: Graph) -> None:
    needed: dict[Register, int] = {}

    def need(bits: int, *trees: Expr) -> None:
        needed.update({each: max(needed.get(each, 0), min(bits, WORD)) for each in variables_in(*trees)})

    graph.prune()
    for block in graph.blocks:
        need(WORD, block.condition, *(value for incoming in block.phis.values() for value in incoming.values()))
    for step in (step for block in reversed(graph.blocks) for step in reversed(block.steps)):
        bits = needed.get(step.target, WORD) if step.target and step.target.width == WORD else 0
        match step.effect:
            case Store(address, value):
                need(WORD, address)
                need(value.width, value)
            case Write(target, Apply("sext" | "zext", (Apply("slice", (value, Const(0)), kept),))) if bits:
                step.effect = Write(target, value) if bits <= kept else step.effect
                need(min(bits, kept), value)
            case Write(target, Apply("and", (value, Const(mask)))) if bits:
                step.effect = step.effect if ~mask % (1 << bits) else Write(target, value)
                need(min(bits, mask.bit_length()), value)
            case Write(_, Apply("lsr" | "asr", (value, Const(places)))) if bits:
                need(bits + places, value)
            case Write(target, Apply("mul", (value, Const(factor)))) if bits:
                step.effect = Write(target, Apply("mul", (value, word(signed(factor % (1 << bits), bits))), WORD))
                need(bits, value)
            case Write(_, Apply("add" | "sub" | "mul" | "and" | "or" | "xor" | "not", args)) if bits:
                need(WORD if any(isinstance(arg, Apply) for arg in args) else bits, *args)
            case effect:
                need(WORD, *inputs(effect))
