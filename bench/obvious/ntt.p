// The twin of ntt.c.
        .target hexagon
        .text
        .globl ntt
        .reg r poly, zetas, length, start, low, high, zeta, a, b, t, u, q, inverse
        .reg p more
ntt:    poly = r0
        zetas = add(r1,#2)
        .restrict zetas
        q = #3329
        inverse = #-3327
        length = #128
.Llayer:
        start = #0
.Lgroup:
        zeta = memh(zetas++#2)
        low = addasl(poly,start,#1)
        high = addasl(low,length,#1)
        loop0(.Lfly,length)
.Lfly:  b = memh(high+#0)
        t = mpyi(b,zeta)
        u = mpy(t.l,inverse.l)
        t -= mpy(u.l,q.l)
        t = asrh(t)
        a = memh(low+#0)
        b = sub(a,t)
        memh(high++#2) = b
        a = add(a,t)
        { memh(low++#2) = a }:endloop0
        start = addasl(start,length,#1)
        more = cmp.gt(start,#255)
        if (!more) jump .Lgroup
        length = asr(length,#1)
        more = cmp.gt(length,#1)
        if (more) jump .Llayer
        jumpr r31
