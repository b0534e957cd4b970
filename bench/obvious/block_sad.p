// The twin of block_sad.c.
        .target hexagon
        .text
        .globl block_sad
        .reg r a, a_stride, b, b_stride, rows, sum, x, u, v, d
        .reg p c
block_sad:
        a = r0
        a_stride = r1
        b = r2
        b_stride = r3
        rows = r4
        sum = #0
        c = cmp.gt(rows,#0)
        if (!c) jump .Ldone
        loop1(.Lrow,rows)
.Lrow:  x = #0
        loop0(.Lpixel,#16)
.Lpixel:
        u = memub(a+x<<#0)
        v = memub(b+x<<#0)
        d = sub(u,v)
        c = cmp.gt(d,#-1)
        if (c) jump 1f
        d = neg(d)
1:      sum = add(sum,d)
        { x = add(x,#1) }:endloop0
        a = add(a,a_stride)
        { b = add(b,b_stride) }:endloop1
.Ldone: r0 = sum
        jumpr r31
