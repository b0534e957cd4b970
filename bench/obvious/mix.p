// The twin of mix.c.
        .target hexagon
        .text
        .globl mix
        .reg r y, x, n, gain, u, v
        .reg p c
mix:    y = r0
        x = r1
        n = r2
        gain = r3
        c = cmp.gt(n,#0)
        if (!c) jumpr r31
        loop0(.Lnext,n)
.Lnext: u = memh(x++#2)
        u = mpyi(u,gain)
        u = asr(u,#15)
        v = memh(y+#0)
        v = add(v,u)
        { memh(y++#2) = v }:endloop0
        jumpr r31
