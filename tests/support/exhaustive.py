"""Small random blocks, and their shortest schedules by trying everything.

The search knows nothing of the compactor's dependence graph. It orders two operations whenever they share a
variable that one writes, or both touch memory and one stores, and asks the machine only about packets.
That is the order that `--ordinary` keeps.
"""

from dataclasses import replace
from functools import cache
from itertools import combinations, product
from random import Random

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from isa.select.matching import Equivalents
from ppca.driver.build import build
from ppca.driver.options import Options

# {d} is a new variable, {s} and {t} are earlier ones, and {p} is a pointer that no other access uses.
OPERATIONS = {
    "c80": [
        "{d} = {s} + {t}", "{d} = {s} - {t}", "{d} = {s} & {t}", "{d} = {s} * {t}", "{d} = {s} << 3",
        "{d} = {s} + 1000", "{d} = 7", "{d} =h *{p}++", "{d} = *({p} + 400)", "*{p} = {s}", "{d} =ub1 {s}",
    ],
    "vliw3": [
        "ADD {d},{s},{t}", "SUB {d},{s},4", "MUL {d},{s},{t}", "MVC {d},7", "LOAD {d},({p})",
        "STORE ({p}),{s}",
    ],
    "dsp2": ["LD {d},({p})", "MVC {d},7", "ST ({p}),{s}", "ADD total,total,{s}", "ST ({p}),total"],
    "hexagon": [
        "{d} = add({s},{t})", "{d} = asl({s},#2)", "{d} = mpyi({s},{t})", "{d} = ##100000",
        "{d} = memw({p}+#4)", "{d} = memh({p}++#2)", "memw({p}+#0) = {s}", "{d} = max({s},{t})",
    ],
}  # fmt: skip
CLASSES = {
    "c80": (["d"], ["la", "ga"]),
    "vliw3": (["r"], ["r"]),
    "dsp2": (["x", "y"], ["ar"]),
    "hexagon": (["r"], ["r"]),
}


def random_block(target, seed):
    random = Random(seed)
    data, pointers = CLASSES[target]
    kinds = {"u": data[0], "w": data[-1]} | ({"total": "a"} if target == "dsp2" else {})
    inputs, values, unread, lines = list(kinds), ["u", "w"], [], []
    for number in range(random.randint(4, 8)):
        pointers_left = sum(name.startswith("q") for name in kinds) < 6
        template = random.choice([each for each in OPERATIONS[target] if pointers_left or "{p}" not in each])
        names = {
            "d": f"v{number}",
            "s": random.choice(values[-4:]),
            "t": random.choice(values[-4:]),
            "p": f"q{number}",
        }
        lines.append(template.format(**names))
        unread = [name for name in unread if not any(f"{{{k}}}" in template and names[k] == name for k in "st")]
        if "{p}" in template:
            kinds[names["p"]] = pointers[sum(name.startswith("q") for name in kinds) % len(pointers)]
            inputs.append(names["p"])
        if "{d}" in template:
            kinds[names["d"]] = data[number % len(data)]
            values.append(names["d"])
            unread.append(names["d"])
    head = [f".reg {kind} {name}" for name, kind in kinds.items()] + [f".entry {', '.join(inputs)}"]
    return "".join(f"  {line}\n" for line in [*head, *lines, f".uexit {', '.join(unread)}"])


def compacted_cycles(source, target):
    result = build(replace(read_text(source, target=target), ordinary=True), Options(level="1", check=False))
    return sum(block["packets"] + block["stalls"] for block in result.report["routines"][0]["blocks"])


def fewest_cycles(source, target):
    program = read_text(source, target=target)
    machine = program.machine
    ops = [op for statement in program.statements if isinstance(statement, Packet) for op in statement.ops]
    forms = [Equivalents(machine).of(op, machine.flags) for op in ops]

    def gap(first, second):
        """The least distance from one chosen form to a later one; or None if they are unrelated."""
        gaps = []
        for write, read in product(first.writes, second.reads):
            if write.register == read.register:
                gaps.append(0 if read.new else machine.timing.distance(write.stage, read.stage))
        if (first.written_units & second.written_units) - machine.flags:
            gaps.append(1)
        if first.read_units & second.written_units:
            gaps.append(0)
        if first.memory and second.memory and (first.form.settings.store or second.form.settings.store):
            stores = first.form.settings.store and second.form.settings.store
            gaps.append(0 if stores and machine.properties.get("ordered_stores") else 1)
        return max(gaps, default=None)

    needs = [{i for i in range(j) if gap(ops[i], ops[j]) is not None} for j in range(len(ops))]

    @cache
    def remaining(left, recent):
        """`recent` holds the last packet, which is as far back as any latency here reaches."""
        if not left:
            return 0
        best = 1 + remaining(left, ()) if recent else len(ops) * 2
        for chosen in (c for size in range(1, 5) for c in combinations(sorted(left), size)):
            if all(needs[j] & left <= set(chosen) for j in chosen):
                for packet in product(*(forms[j] for j in chosen)):
                    together = all(not gap(a, b) for a, b in combinations(packet, 2))
                    ready = all((gap(a, b) or 0) <= 1 for a in recent for b in packet)
                    if together and ready and not machine.packing.fault(packet):
                        best = min(best, 1 + remaining(left - set(chosen), packet))
        return best

    return remaining(frozenset(range(len(ops))), ())


# Counted loops, whose operations set flags, hold long immediates, and update their variables in place.
LOOP_BODIES = {
    "c80": [
        "{d} = {s} + {t}", "{d} = {s} - {t}", "{d} =u {s} * {t}", "{d} = {s} * {t}", "{d} = {s} << 3",
        "{d} = {s} & 0xFFFF", "{d} = {s} + 100000", "{d} = {s} ^ 0x5A5A5A", "{d} = 0x12345", "{d} =h *p++",
        "{d} = *(q + 4000)", "*q++ = {s}", "{d} =ub1 {s}", "{d} = {s} - {t}; {d} =[n] {t}",
        "{d} = {s} + {t}; {t} =[c] {s}", "{d} = {s} - 70000; {s} =[gt] {t}",
    ],
    "vliw3": [
        "ADD {d},{s},{t}", "SUB {d},{s},100000", "MUL {d},{s},{t}", "MVC {d},0x12345", "LOAD {d},(p)",
        "STORE (q),{s}", "ADD p,p,4", "LESS {d},{s},{t}; SELECT {d},{d},{s},{t}",
    ],
    "dsp2": [
        "LD {d},(p)", "LD {d},(q+4000)", "MVC {d},0x12345", "ST (q),{s}", "MOVE {d},{s}",
        "ADD total,{s},100000; MOVE {d},total", "XOR total,{s},{t}; ST (p+8),total",
    ],
    "hexagon": [
        "{d} = add({s},{t})", "{d} = mpyi({s},{t})", "{d} = and({s},##65535)", "{d} = add({s},##100000)",
        "{d} = memw(q+##40000)", "{d} = memh(p++#2)", "memw(q++#4) = {s}", "{d} = add({s},{t}):sat",
        "c = cmp.gt({s},{t}); if (c) {d} = add({s},#1)", "c = cmp.eq({s},##70000); {d} = mux(c,{s},{t})",
    ],
}  # fmt: skip
CLOSINGS = {
    "c80": ([], "n = n - 1; br =[nz] next; br = iprs"),
    "vliw3": ([], "SUB n,n,1; BTRUE n,next; RETURN"),
    "dsp2": ([".reg a total"], "SUB total,n,1; MOVE n,total; BRANCH_NE total,0,next; RETURN"),
    "hexagon": ([".reg p c"], "n = add(n,#-1); c = cmp.gt(n,#0); if (c) jump next; jumpr r31"),
}
ONLY_SEARCHED = ["split", "fit", "coalesce", "search", "colour", "search"]


def random_loop(target, seed):
    random, (data, pointers), (declared, closing) = Random(seed), CLASSES[target], CLOSINGS[target]
    values = ["v0", "v1", "v2", "v3", "v4"]
    body = [
        random.choice(LOOP_BODIES[target]).format(**{name: random.choice(values) for name in "dst"})
        for _ in range(random.randint(2, 20))
    ]
    kinds = {name: data[number % len(data)] for number, name in enumerate([*values, "n"])}
    kinds |= {"p": pointers[0], "q": pointers[-1]}
    head = [
        ".linear",
        *declared,
        *(f".reg {kind} {name}" for name, kind in kinds.items()),
        f".entry {', '.join(kinds)}",
    ]
    lines = "; ".join([*body, closing, f".uexit {', '.join(values)}"]).split("; ")
    return "".join(f"  {line}\n" for line in head) + "next:" + "".join(f"  {line}\n" for line in lines)


def loop_cycles(source, target, **options):
    result = build(read_text(source, target=target), Options(check=False, **options))
    return result.report["routines"][0]["loops"][0]["cycles_per_iteration"]


def shortening(source, target):
    """Whether -O1 shortens the loop; None if the exact search, which owes nothing to it, cannot either."""
    serial = loop_cycles(source, target, level="0")
    if loop_cycles(source, target, level="1") < serial:
        return True
    return False if loop_cycles(source, target, passes=ONLY_SEARCHED) < serial else None
