// Coefficients times their reciprocal steps, with a dead zone. The twin of quantize.c.
        .target hexagon
        .text
        .globl quantize
        .reg r in, scale, out, n, zone, v, step, size
        .reg p some, kept
quantize:
        in = r0
        scale = r1
        out = r2
        n = r3
        zone = r4
        .restrict in, scale, out
        zone = zxtb(zone)
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: v = memh(in++#2)
        step = memh(scale++#2)
        size = abs(v)
        v = mpyi(v,step)
        v = add(v,##0x8000)
        v = asr(v,#16)
        kept = cmp.gt(size,zone)
        v = mux(kept,v,#0)
        { memh(out++#2) = v }:endloop0
.Ldone: jumpr r31
        .uexit
