// The squared error of two planes. The twin of error.c.
        .target hexagon
        .text
        .globl error
        .reg r a, b, n, x, y, sum
        .reg p some
error:
        a = r0
        b = r1
        n = r2
        .restrict a, b
        sum = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: x = memub(a++#1)
        y = memub(b++#1)
        x = sub(x,y)
        { sum += mpyi(x,x) }:endloop0
.Ldone: r0 = sum
        jumpr r31
        .uexit r0
