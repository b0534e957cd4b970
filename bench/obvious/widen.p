// The twin of widen.c.
        .target hexagon
        .text
        .globl widen
        .reg r in, out, n, offset, gain, i, v
        .reg p c
widen:  in = r0
        out = r1
        n = r2
        offset = r3
        gain = r4
        i = #0
.Lnext: c = cmp.gt(n,i)
        if (!c) jump .Ldone
        v = memub(in+i<<#0)
        v = sub(v,offset)
        v = mpyi(v,gain)
        memh(out+i<<#1) = v
        i = add(i,#1)
        jump .Lnext
.Ldone: jumpr r31
