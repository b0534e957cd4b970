// The twin of dither.c.
        .target hexagon
        .text
        .globl dither
        .reg r in, out, n, error, v
        .reg p c
dither: in = r0
        out = r1
        n = r2
        error = #0
        c = cmp.gt(n,#0)
        if (!c) jumpr r31
.Lnext: v = memub(in++#1)
        error = add(error,v)
        c = cmp.gt(error,#127)
        if (!c) jump .Lblack
        v = #255
        memb(out+#0) = v
        error = add(error,#-255)
        jump .Lon
.Lblack:
        memb(out+#0) = #0
.Lon:   out = add(out,#1)
        n = add(n,#-1)
        c = cmp.gt(n,#0)
        if (c) jump .Lnext
        jumpr r31
