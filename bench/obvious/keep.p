// The twin of keep.c.
        .target hexagon
        .text
        .globl keep
        .reg r in, out, n, low, high, kept, v
        .reg p c
keep:   in = r0
        out = r1
        n = r2
        low = r3
        high = r4
        .restrict in, out
        kept = #0
        c = cmp.gt(n,#0)
        if (!c) jump .Ldone
        loop0(.Lnext,n)
.Lnext: v = memh(in++#2)
        c = cmp.gt(low,v)
        if (c) jump .Lkeep
        c = cmp.gt(v,high)
        if (!c) jump .Lskip
.Lkeep: memh(out+kept<<#1) = v
        kept = add(kept,#1)
.Lskip: { nop }:endloop0
.Ldone: r0 = kept
        jumpr r31
