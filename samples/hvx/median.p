// void median(const u8 *in, u8 *out, int stride, int n, int rows)
// The 3x3 median of `rows` rows of `n` vectors, both positive.
// Each reads three rows of n + 1 vectors, `stride` bytes apart.
// Columns are sorted once. The median is that of the greatest low, the median mid and the least high.
        .target hexagon
        .text
        .globl median
        .type median,@function
        .reg r in, out, stride, n, rows, top, middle, bottom, to
        .reg v a, b, c, t, u, low, mid, high, next_low, next_mid, next_high
median:
        in = r0
        out = r1
        stride = r2
        n = r3
        rows = r4
        .restrict in, out
        loop1(.Lrow,rows)
.Lrow:  top = in
        middle = add(top,stride)
        bottom = add(middle,stride)
        to = out
        a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        t.ub = vmin(a.ub,b.ub)
        a.ub = vmax(a.ub,b.ub)
        low.ub = vmin(t.ub,c.ub)
        t.ub = vmax(t.ub,c.ub)
        mid.ub = vmin(a.ub,t.ub)
        high.ub = vmax(a.ub,t.ub)
        loop0(.Lnext,n)
.Lnext: a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        t.ub = vmin(a.ub,b.ub)
        a.ub = vmax(a.ub,b.ub)
        next_low.ub = vmin(t.ub,c.ub)
        t.ub = vmax(t.ub,c.ub)
        next_mid.ub = vmin(a.ub,t.ub)
        next_high.ub = vmax(a.ub,t.ub)
        t = valign(next_low,low,#1)
        u = valign(next_low,low,#2)
        a.ub = vmax(low.ub,t.ub)
        a.ub = vmax(a.ub,u.ub)
        t = valign(next_high,high,#1)
        u = valign(next_high,high,#2)
        c.ub = vmin(high.ub,t.ub)
        c.ub = vmin(c.ub,u.ub)
        t = valign(next_mid,mid,#1)
        u = valign(next_mid,mid,#2)
        b.ub = vmax(mid.ub,t.ub)
        t.ub = vmin(mid.ub,t.ub)
        b.ub = vmin(b.ub,u.ub)
        b.ub = vmax(b.ub,t.ub)
        t.ub = vmin(a.ub,b.ub)
        a.ub = vmax(a.ub,b.ub)
        a.ub = vmin(a.ub,c.ub)
        a.ub = vmax(a.ub,t.ub)
        low = next_low
        mid = next_mid
        high = next_high
        { vmem(to++#1) = a }:endloop0
        in = add(in,stride)
        { out = add(out,stride) }:endloop1
        jumpr r31
        .uexit
        .size median, .-median
