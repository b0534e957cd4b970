"""Generated HVX routines: `f(a, b, out, n)` has a loop of vector operations on variables or on registers."""

from random import Random

import numpy as np

SIZE, VECTORS = 128, 160  # bytes in a vector, and vectors in each buffer
STATEMENTS = [  # capitals are written, and the rest read
    "{V}.h = vadd({v}.h,{v}.h)",
    "{V}.ub = vsub({v}.ub,{v}.ub):sat",
    "{V} = vxor({v},{v})",
    "{V} = {v}",
    "{W} = {w}",
    "{W} = vcombine({v},{v})",
    "{W}.h = vadd({w}.h,{w}.h)",
    "{W}.uh = vmpy({v}.ub,{v}.ub)",
    "{W}.w += vmpy({v}.h,{v}.h)",
    "{V}.uw += vrmpy({v}.ub,{r}.ub)",
    "{V}.w = vasr({v}.w,{r})",
    "{V}.ub = vasr({v}.h,{v}.h,{r}):rnd:sat",
    "{V} = valign({v},{v},{r})",
    "{V} = vror({v},{r})",
    "{W} = vshuff({v},{v},{r})",
    "{V} = vsplat({r})",
    "{Q} = vcmp.gt({v}.ub,{v}.ub)",
    "{Q} |= vcmp.eq({v}.b,{v}.b)",
    "{V} = vmux({q},{v},{v})",
    "if ({q}) {V}.h += {v}.h",
    "if (p0) {V} = {v}",
    "{R} = add({r},#3)",
    "p0 = tstbit({r},#1)",
    *("{V} = vmem({p}++#1)", "{V} = vmem({p}+#{offset})") * 3,
    "{V} = vmemu({p}+#{offset})",
    "if (!p0) {V} = vmem({p}+#{offset})",
    *["vmem(r2++#1) = {v}"] * 3,
    "vmem({p}+#{offset}) = {v}",
    "vmemu(r2+#{offset}) = {v}",
    "if ({q}) vmem(r2+#{offset}) = {v}",
    "if (p0) vmem(r2++#1) = {v}",
    "{R} = memw({p}+#8)",
    "memw(r2+#4) = {r}",
]


class _Choices(dict):
    """Each use of a placeholder draws anew."""

    def __init__(self, random, **names):
        self.random, self.names = random, names

    def __missing__(self, key):
        return self.random.choice(self.names[key.lower()])


def routine(seed, most_vectors=8):
    random = Random(seed)
    count, named = random.randint(2, most_vectors), most_vectors > 24 or random.random() < 0.7
    singles = [f"x{n}" if named else f"v{n}" for n in range(count)]
    pairs = ["y0", "y1"] if named else ["v25:24", "v27:26"]
    halves = [f"{y}.{half}" for y in pairs for half in ("lo", "hi")] if named else ["v24", "v25", "v26", "v27"]
    masks, scalars = (["m", "k"], ["s", "t"]) if named else (["q0", "q1"], ["r4", "r5"])
    choices = _Choices(
        random, v=singles * 2 + halves, w=pairs, q=masks, r=scalars, p=["r0", "r0", "r1", "r1", "r2"], offset=range(4)
    )

    def block(most):
        return [random.choice(STATEMENTS).format_map(choices) for _ in range(random.randint(1, most))]

    body = block(14)
    if random.random() < 0.2:
        body += ["if (p0) jump .Lskip", *block(3), ".Lskip:"]
    lines = [
        ".target hexagon",
        ".globl f",
        *[f".reg v {', '.join(singles)}", ".reg w y0, y1", ".reg q m, k", ".reg r s, t"] * named,
        "f:",
        *[".restrict r0, r1, r2"] * (random.random() < 0.7),
        *(f"{name} = vmem(r1++#1)" for name in singles + halves),
        *(f"{name} = memw(r0+#{4 * n})" for n, name in enumerate(scalars)),
        *(f"{name} = vcmp.gt({singles[n]}.b,{halves[n]}.b)" for n, name in enumerate(masks)),
        f"p0 = tstbit({scalars[0]},#0)",
        *block(4),
        "loop0(.Lnext,r3)",
        ".Lnext:",
        *body,
        "{ nop }:endloop0",
        *block(4),
        *(f"vmem(r2++#1) = {name}" for name in singles + halves if random.random() < 0.6),
        "jumpr r31",
        ".uexit",
    ]
    return "\n".join(lines) + "\n"


def buffers(seed):
    return list(np.random.default_rng(seed).integers(0, 256, (3, VECTORS * SIZE), np.uint8))
