// The twin of peak.c.
        .target hexagon
        .text
        .globl peak
        .reg r x, n, best, place, i, v
        .reg p c
peak:   x = r0
        n = r1
        best = #0
        place = #0
        i = #0
        jump .Ltest
.Lnext: v = memh(x+i<<#1)
        c = cmp.gt(v,#-1)
        if (c) jump 1f
        v = neg(v)
1:      c = cmp.gt(v,best)
        if (!c) jump 1f
        best = v
        place = i
1:      i = add(i,#1)
.Ltest: c = cmp.gt(n,i)
        if (c) jump .Lnext
        r0 = place
        jumpr r31
