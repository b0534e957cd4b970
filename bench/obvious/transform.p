// The twin of transform.c.
        .target hexagon
        .text
        .globl transform
        .reg r matrix, in, out, n, m, x, row, sum, u, v
        .reg p c
transform:
        matrix = r0
        in = r1
        out = r2
        n = r3
        .restrict matrix, in, out
        c = cmp.gt(n,#0)
        if (!c) jumpr r31
        loop1(.Lpoint,n)
.Lpoint:
        m = matrix
        row = #3
.Lrow:  x = in
        sum = #0
        loop0(.Lcolumn,#3)
.Lcolumn:
        u = memh(m++#2)
        v = memh(x++#2)
        { sum += mpyi(u,v) }:endloop0
        sum = asr(sum,#12)
        memh(out++#2) = sum
        row = add(row,#-1)
        c = cmp.gt(row,#0)
        if (c) jump .Lrow
        { in = add(in,#6) }:endloop1
        jumpr r31
