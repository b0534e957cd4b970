// The twin of clip.c.
        .target hexagon
        .text
        .globl clip
        .reg r x, n, low, high, v
        .reg p c
clip:   x = r0
        n = r1
        low = r2
        high = r3
.Lnext: c = cmp.gt(n,#0)
        if (!c) jump .Ldone
        v = memh(x+#0)
        c = cmp.gt(low,v)
        if (!c) jump .Lupper
        v = low
        jump .Lstore
.Lupper:
        c = cmp.gt(v,high)
        if (!c) jump .Lstore
        v = high
.Lstore:
        memh(x++#2) = v
        n = add(n,#-1)
        jump .Lnext
.Ldone: jumpr r31
