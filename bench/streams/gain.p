// Samples times a Q12 gain, clipped. The twin of gain.c.
        .target hexagon
        .text
        .globl gain
        .reg r in, out, n, factor, v
        .reg p some
gain:
        in = r0
        out = r1
        n = r2
        factor = r3
        .restrict in, out
        factor = sxth(factor)
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: v = memh(in++#2)
        v = mpyi(v,factor)
        v = asr(v,#12)
        v = sath(v)
        { memh(out++#2) = v }:endloop0
.Ldone: jumpr r31
        .uexit
