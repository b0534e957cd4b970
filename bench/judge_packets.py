"""Hexagon's packet rules and sizes against llvm-mc, on generated packets.

    python -m bench.judge_packets [--packets N] [--seed N] [--vectors]

Half of the operations are of the kinds that form duplexes and compounds, on few registers, so that most
packets lie near a rule. With `--vectors` most are HVX's. Every form is also tried alone.
 The exit status is 1 if llvm-mc refuses a packet
that we call legal, if a size differs, or if we refuse 2% of what it takes.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from bench import toolchain
from bench.instances import Operands, all_forms
from bench.judge_vectors import vector_forms
from isa.assembly.program import Packet, Unmodelled
from isa.assembly.reader import read_text
from isa.diagnostics import Error
from isa.forms import Form, ImmediateOperand, Op
from isa.targets import load_machine
from isa.values import Immediate, Register

MOST_REFUSED = 0.02
LABEL = "here"
FAVOURITES = {"r0", "r1", "r2", "r3", "r7", "r8", "r16", "r23", "r24", "r29", "r31", "p0", "p1", "p2"}
FAVOURITES |= {"v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9"}
SHORT = re.compile(
    r"(if \(!?<P>(\.new)?\) )?(<R> = #?#?<\w+>|jumpr?\S* <\w+>|dealloc\S*)|allocframe.*|<Rp> = (#|combine).*"
    r"|<R> = (add|and|[sz]xt[bh])\(<R>(,#*<\w+>)?\)|<P> = (cmp\.\w+|tstbit)\(<R>.*"
    r"|<Rp?> = memu?[bhwd]\(<Base>(\+#<\w+>)?\)|mem[bhwd]\(<Base>(\+#<\w+>)?\) = #?<\w+>"
)
ENDINGS = (":endloop0", ":endloop1", ":mem_noshuf")


class Verdicts(NamedTuple):
    accepted: int  # by llvm-mc
    refused: int
    wrong: list[str]  # legal for us and refused, or of another size
    stricter: dict[str, list[str]]  # what only we refuse, by our reason


class _Crowded(Operands):
    def register(self, choices: Sequence[Register]) -> Register:
        favourites = [register for register in choices if register.units[0] in FAVOURITES]
        return self.random.choice(favourites if favourites and self.random.random() < 0.9 else choices)

    def immediate(self, form: Form, kind: ImmediateOperand) -> Immediate:
        small = Immediate(kind.scale * self.random.choice((0, 0, 1, 1, -1, 3, 7, 8, 15, 16, 31, 32, 255)))
        if kind.symbolic and self.random.random() < 0.5:
            return Immediate.address_of("datum")
        return (
            small
            if kind.accepts(small) and not kind.symbolic and self.random.random() < 0.7
            else super().immediate(form, kind)
        )


def generate(count: int, seed: int, vectors: bool = False) -> list[str]:
    random = Random(seed)
    operands = _Crowded(random, LABEL)
    forms = [form for form in all_forms(load_machine("hexagon")) if not form.settings.suffix]
    wide = defaultdict(list)
    for form in vector_forms() if vectors else ():
        wide[form.family, form.settings.new, form.settings.bypass].append(form)
    by_rule = defaultdict(list)
    for form in forms:
        by_rule[form.at].append(form)
    short = [kept for rule in by_rule.values() if (kept := [f for f in rule if SHORT.fullmatch(str(f))])]
    special = [rule for rule in by_rule.values() if rule[0].family not in ("xtype", "xtype2", "mpy", "float")]

    def operation() -> Op:
        pool = random.choices((short, special, list(by_rule.values()), list(wide.values())), (6, 3, 1, 25 * vectors))[0]
        return operands.op(random.choice(random.choice(pool)))

    def packet() -> str:
        ops = [operation() for _ in range(random.choice((2, 2, 3, 3, 3, 4)))]
        for wanted in [read.register for op in ops for read in op.reads if read.new]:
            producers = (op for op in iter(operation, None) if wanted.units[0] in op.written_units)
            if not any(wanted.units[0] in op.written_units for op in ops):
                ops.insert(random.randint(0, len(ops)), next(producers))
        return _text(ops) + "".join(ending for ending in ENDINGS if random.random() < 0.05)

    forms = vector_forms() if vectors else forms
    alone = [_text([operands.op(form)]) for form in forms if not (form.settings.new or form.settings.hidden)]
    return alone + [packet() for _ in range(count)]


def _text(ops: Sequence[Op]) -> str:
    return "{ " + "; ".join(map(str, ops)) + " }"


def our_size(packet: str, target: str = "hexagon") -> int | str:
    """Its bytes, or why it is illegal."""
    try:
        program = read_text(f"{LABEL}:\n{packet}\n", "packet.s", target)
    except Error as error:
        return error.diagnostics[0].message
    if unread := [statement.why.message for statement in program.statements if isinstance(statement, Unmodelled)]:
        return unread[0]
    (ops,) = (statement.ops for statement in program.statements if isinstance(statement, Packet))
    return program.machine.packing.size(ops)


def their_sizes(packets: Sequence[str]) -> list[int | None]:
    """None for a packet that llvm-mc refuses. A run that reports any yields no sizes, so it is repeated."""
    refused: set[int] = set()
    while True:
        lines = [
            f"at{n}: .Lat{n}: {'' if n in refused else packet.replace(LABEL, f'.Lat{n}')}"
            for n, packet in enumerate(packets)
        ]
        try:
            at = toolchain.symbols(toolchain.assemble("\n".join([*lines, f"at{len(packets)}:\n"])))
        except toolchain.ToolError as error:
            if not (found := re.findall(r"^<stdin>:(\d+):\d+: error", str(error), re.MULTILINE)):
                raise
            refused |= {int(line) - 1 for line in found}
        else:
            return [None if n in refused else at[f"at{n + 1}"] - at[f"at{n}"] for n in range(len(packets))]


def judge(packets: Sequence[str], target: str = "hexagon") -> Verdicts:
    theirs = their_sizes(packets)
    wrong, stricter = [], defaultdict(list)
    for packet, ours, size in zip(packets, (our_size(each, target) for each in packets), theirs, strict=True):
        if isinstance(ours, int) and ours != size:
            wrong.append(f"{packet}: we give {ours} bytes, llvm-mc {size or 'refuses it'}")
        elif isinstance(ours, str) and size:
            stricter[re.sub("`.*?`", "..", ours)].append(packet)
    return Verdicts(len(packets) - theirs.count(None), theirs.count(None), wrong, stricter)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--packets", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--vectors", action="store_true")
    args = parser.parse_args()
    verdicts = judge(generate(args.packets, args.seed, args.vectors), "hexagon-hvx" if args.vectors else "hexagon")
    stricter = sum(map(len, verdicts.stricter.values()))
    print("\n".join(verdicts.wrong))
    print(f"llvm-mc takes {verdicts.accepted} packets and refuses {verdicts.refused}")
    print(f"we are wrong on {len(verdicts.wrong)}")
    print(f"we refuse {stricter} that it takes ({stricter / verdicts.accepted:.2%}):")
    for reason, packets in verdicts.stricter.items():
        print(f"{len(packets):6}  {reason}, as in {min(packets, key=len)}")
    return bool(verdicts.wrong) or stricter >= MOST_REFUSED * verdicts.accepted


if __name__ == "__main__":
    sys.exit(main())
