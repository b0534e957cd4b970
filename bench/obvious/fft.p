// The twin of fft.c.
        .target hexagon
        .text
        .globl fft
        .reg r x, twiddles, half, groups, a, b, w, stride, wr, wi, ar, ai, br, bi, tr, ti, t
        .reg p more
fft:    x = r0
        twiddles = r1
        .restrict twiddles
        half = #1
        groups = asr(r2,#1)
.Lstage:
        a = x
        stride = asl(groups,#2)
        loop1(.Lgroup,groups)
.Lgroup:
        b = addasl(a,half,#2)
        w = twiddles
        loop0(.Lfly,half)
.Lfly:  wr = memh(w+#0)
        wi = memh(w+#2)
        br = memh(b+#0)
        bi = memh(b+#2)
        tr = mpyi(br,wr)
        tr -= mpyi(bi,wi)
        tr = asr(tr,#15)
        ti = mpyi(br,wi)
        ti += mpyi(bi,wr)
        ti = asr(ti,#15)
        ar = memh(a+#0)
        ai = memh(a+#2)
        t = add(ar,tr)
        t = asr(t,#1)
        memh(a+#0) = t
        t = add(ai,ti)
        t = asr(t,#1)
        memh(a+#2) = t
        t = sub(ar,tr)
        t = asr(t,#1)
        memh(b+#0) = t
        t = sub(ai,ti)
        t = asr(t,#1)
        memh(b+#2) = t
        a = add(a,#4)
        b = add(b,#4)
        { w = add(w,stride) }:endloop0
        { a = b }:endloop1
        half = asl(half,#1)
        groups = asr(groups,#1)
        more = cmp.gt(groups,#0)
        if (more) jump .Lstage
        jumpr r31
