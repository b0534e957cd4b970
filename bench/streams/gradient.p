// The strength of edges along a row, from it and the next. The twin of gradient.c.
        .target hexagon
        .text
        .globl gradient
        .reg r row, below, out, n, here, right, down, white
        .reg p some
gradient:
        row = r0
        below = r1
        out = r2
        n = r3
        .restrict row, below, out
        white = #255
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: right = memub(row+#1)
        here = memub(row++#1)
        down = memub(below++#1)
        right = sub(right,here)
        right = abs(right)
        down = sub(down,here)
        down = abs(down)
        right = add(right,down)
        right = min(right,white)
        { memb(out++#1) = right }:endloop0
.Ldone: jumpr r31
        .uexit
