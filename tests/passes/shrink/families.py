"""Seeded programs made of near-identical regions: switches, cascades, tails and scattered repeats.

Each is a routine `main(selector, value, record)`. Its calls go to `LIBRARY`, whose routines fold their
arguments into the result and overwrite what the convention lets them.
"""

from random import Random

KINDS = ("switch", "cascade", "tails", "repeats")
CALLEES = ("first", "second", "third")
CASES = 8


class Hexagon:
    target, selector, value, record, result = "hexagon", "r0", "r1", "r2", "r0"
    temporaries = ("r6", "r7", "r8", "r13")
    changes = (
        "{t} = add({t},#{any})",
        "{t} = and({t},#{any})",
        "{t} = setbit({t},#{bit})",
        "{t} = asl({t},#{bit})",
        "{t} = asr({t},#{bit})",
        "{t} ^= lsr(r17,#{bit})",
        "{t} = extractu({t},#{width},#{bit})",
        "{t} = extract({t},#{width},#{bit})",
        "{t} = insert(r17,#{width},#{bit})",
        "{t} = mpyi({t},#{byte})",
        "{{ {t} = r17; r17 = {t} }}",
        "{{ {t} = add({t},#{byte}); memw(r16+#{word}) = {t}.new }}",
        "memw(r16+#{word}) = {t}",
        "memb(r16+#{byte}) = #{small}",
        "memw(r16+#{word}) += {t}",
        "r9 = memh(r16+#{word})\n{t} = sub({t},r9)",
        "r9 = memub(##bytes+{bit})\n{t} = add({t},r9)",
        "p1 = cmp.gt({t},#{any})\nif (p1) {t} = add({t},#{small})",
        "p0 = tstbit({t},#{bit})\nif (p0) jump {skip}\n{t} = xor({t},r17)\nmemh(r16+#{word}) = {t}\n{skip}:",
        "p0 = cmp.eq({t},#{small})\nif (p0) jump done",
    )
    call = "r1:0 = combine(#{small},r17)\nr2 = #{any}\ncall {callee}\nr17 = r0"
    first, last = "{t} = memw(r16+#{word})", "r17 = add(r17,{t})"
    jump, branch = "jump {}", "p0 = cmp.eq(r18,#{})\nif (p0) jump {}"
    dispatch = f"p0 = cmp.gtu(r18,#{CASES - 1})\nif (p0) jump done\nr9 = memw(r18<<#2+##cases)\njumpr r9"
    other = "r17 = add(r17,r18)", "r17 = brev(r17)", "memw(r16+#4) = r17"
    opening = "allocframe(#16)\nmemd(r29+#0) = r17:16\nmemd(r29+#8) = r19:18\nr16 = r2\nr17 = r1\nr18 = r0"
    closing = "r0 = r17\nr17:16 = memd(r29+#0)\nr19:18 = memd(r29+#8)\ndealloc_return\n.uexit r0"
    start, constants = ".globl main\nmain:", ".section .rodata\n.p2align 2"
    callee = (
        ".globl {name}\n{name}:\nr0 += mpyi(r1,#{number})\nr0 = xor(r0,r2)\nr7:6 = combine(#1,#2)\n"
        "r9:8 = combine(#3,#4)\nr13 = #5\np0 = cmp.eq(r0,r0)\njumpr r31"
    )


class C80:
    target, selector, value, record, result = "c80", "d1", "d6", "a12", "d6"
    temporaries = ("d2", "d3", "d4")
    changes = (
        "{t} = {t} + {any}",
        "{t} = {t} & {any}",
        "{t} = {t} << {bit}",
        "{t} = {t} >>u {bit}",
        "{t} = {t} ^ d6",
        "{t} = d6 || d6 = {t}",
        "*(a12 + {word}) = {t}",
        "*(a12 + {byte}) =b {t}",
        "d5 =h *(a12 + {word})\n{t} = {t} - d5",
        "a15 = {t} - {any}\n{t} =[lt] {t} + d6",
        "a15 = {t} - {byte}\nbr =[gt] {skip}\n{t} = {t} ^ d6\n*(a12 + {word}) =h {t}\n{skip}:",
        "a15 = {t} - {byte}\nbr =[eq] done",
    )
    call = "d1 = d6\nd2 = {any}\ncall = {callee}\nd6 = d5"
    first, last = "{t} = *(a12 + {word})", "d6 = d6 + {t}"
    jump, branch = "br = {}", "a15 = d7 - {}\nbr =[eq] {}"
    dispatch = f"a15 = d7 - {CASES - 1}\nbr =[hi] done\na8 = cases\nx8 = d7\nbr = *(a8 + [x8])"
    other = "d6 = d6 + d7", "d6 = ~d6", "*(a12 + 4) = d6"
    opening = ".entry d1, d6, a12\n*--sp = iprs\nd7 = d1"
    closing = "iprs = *sp++\nbr = iprs\n.uexit d6"
    start, constants = ".linear\n.global main, first, second, third\nmain:", '.sect ".const"'
    callee = (
        ".linear\n.global {name}\n{name}:\nd5 = d1 + {number}\nd5 = d5 ^ d2\nd3 = 1\nd4 = 2\na0 = 3\na8 = 4\nbr = iprs"
    )


TARGETS = {each.target: each for each in (Hexagon, C80)}


class Pattern:
    """Code in which some of the constants are drawn anew for each copy."""

    def __init__(self, dialect, random, labels):
        self.dialect, self.random, self.labels = dialect, random, labels
        changes = random.choices(dialect.changes, k=random.randint(1, 5))
        self.lines = [dialect.first, *changes, dialect.last, *[dialect.call] * (random.random() < 0.4)]
        self.fixed = [{k: v for k, v in self._draw().items() if random.random() < 0.5} for _ in self.lines]

    def _draw(self):
        between, pick = self.random.randint, self.random.choice
        return {
            "any": pick([between(0, 31), between(-500, 500), between(-(2**31), 2**31 - 1)]),
            "small": between(-3, 31),
            "byte": between(0, 63),
            "word": 4 * between(0, 15),
            "bit": between(0, 15),
            "width": between(1, 16),
            "callee": pick(CALLEES),
        }

    def copy(self):
        temporary = self.random.choice(self.dialect.temporaries)
        return [
            line.format(t=temporary, skip=f"skip{next(self.labels)}", **self._draw() | fixed)
            for line, fixed in zip(self.lines, self.fixed, strict=True)
        ]


def program(target, kind, seed):
    dialect, random = TARGETS[target], Random(f"{target} {kind} {seed}")
    labels = iter(range(10_000))
    patterns = [Pattern(dialect, random, labels) for _ in range(random.choice([1, 1, 2, 3]))]
    heads, body = [f"case{number}" for number in range(CASES)], []
    if kind == "switch":
        body.append(dialect.dispatch)
    elif kind == "tails":
        body += [dialect.branch.format(number, head) for number, head in enumerate(heads)]
    for head in heads:
        copy = random.choice(patterns[: 1 if kind == "cascade" else None]).copy()
        other = [random.choice(dialect.other)] * (kind in ("tails", "repeats"))
        ends = [dialect.jump.format("done")] * (kind in ("switch", "tails") and random.random() < 0.95)
        body += [f"{head}:"] * (kind in ("switch", "tails")) + other + copy + ends
    data = [dialect.constants, f"cases:\n.word {', '.join(heads)}" * (kind == "switch")]
    data.append(f"bytes:\n.byte {', '.join(str(random.randrange(256)) for _ in range(16))}")
    return _text(target, [dialect.start, dialect.opening, *body, "done:", dialect.closing, *data])


def library(target):
    return _text(target, [TARGETS[target].callee.format(name=n, number=3 + i) for i, n in enumerate(CALLEES)])


def _text(target, parts):
    lines = (line for part in (f".target {target}", *parts) for line in part.split("\n") if line)
    return "".join(f"{line}\n" if line.endswith(":") else f"        {line}\n" for line in lines)
