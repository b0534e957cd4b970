// The twin of columns.c.
        .target hexagon
        .text
        .globl columns
        .reg r image, width, height, gains, end, stride, gain, p, v
        .reg p more
columns:
        image = r0
        width = r1
        height = r2
        gains = r3
        .restrict gains
        stride = asl(width,#2)
        end = mpyi(stride,height)
        end = add(image,end)
        loop1(.Lcolumn,width)
.Lcolumn:
        gain = memh(gains++#2)
        p = image
.Lnext: v = memw(p+#0)
        v = mpyi(v,gain)
        v = add(v,#128)
        v = asr(v,#8)
        memw(p+#0) = v
        p = add(p,stride)
        more = cmp.gtu(end,p)
        if (more) jump .Lnext
        { image = add(image,#4) }:endloop1
        jumpr r31
